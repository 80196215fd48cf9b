//! Closed-loop load from wrk and h2load, with a browser's headers.

use std::{fs, process::Command};

use loggia_tests::{Port, Process};
use tempfile::NamedTempFile;

use crate::measure::{LOAD_CORE, cpu_micros, number_after, pinned};

const BROWSER_HEADERS: [&str; 9] = [
    "Accept: */*",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-US,en;q=0.9",
    "Sec-CH-UA: \"Chromium\";v=\"156\", \"Not_A Brand\";v=\"24\"",
    "Sec-CH-UA-Mobile: ?0",
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36",
];

/// One kind of request, sent again and again.
#[derive(Clone)]
pub struct Load {
    pub port: u16,
    pub host: String,
    pub path: String,
    /// `{unique}` in one stands for a new value in each request.
    pub headers: Vec<String>,
    /// They take turns.
    pub cookies: Vec<String>,
    /// A JSON body makes it a POST.
    pub body: Option<String>,
    pub connections: u32,
}

pub struct Cost {
    pub cpu_micros: f64,
    pub per_second: f64,
    pub requests: f64,
}

impl Load {
    pub fn get(port: &Port, host: &str, path: &str, cookie: &str) -> Self {
        Self {
            port: port.number(),
            host: format!("{host}:{}", port.number()),
            path: path.into(),
            headers: BROWSER_HEADERS.map(String::from).into(),
            cookies: vec![cookie.into()],
            body: None,
            connections: 64,
        }
    }

    /// The request as it goes on the wire.
    pub fn text(&self, cookie: &str) -> String {
        let Self { host, path, .. } = self;
        let headers = self.headers.join("\r\n");
        let cookie =
            if cookie.is_empty() { String::new() } else { format!("Cookie: {cookie}\r\n") };
        let head = format!("{path} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n{cookie}");
        match &self.body {
            None => format!("GET {head}\r\n"),
            Some(body) => format!(
                "POST {head}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        }
    }

    /// What `servers` spend on each request over HTTP/1.1.
    pub async fn cost(&self, servers: &[&Process], seconds: u32) -> Cost {
        let requests: Vec<_> =
            self.cookies.iter().map(|it| format!("{:?}", self.text(it))).collect();
        let script = NamedTempFile::new().unwrap();
        let lua = "local at = 0 function request() at = at % #all + 1 return all[at] end";
        let lua = match requests[0].contains("{unique}") {
            false => lua.to_owned(),
            true => format!(
                "{lua} local plain, count = request, 0 function request() count = count + 1
                 return (plain():gsub('{{unique}}', '{}-' .. count)) end",
                loggia_protocol::random_id()
            ),
        };
        fs::write(&script, format!("local all = {{{}}} {lua}", requests.join(","))).unwrap();
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", &format!("-c{}", self.connections), &format!("-d{seconds}"), "-s"]);
        wrk.arg(script.path()).arg(format!("http://127.0.0.1:{}", self.port));

        let (output, spent) = run(&wrk, servers).await;
        assert!(!output.contains("Non-2xx") && !output.contains("Socket errors"), "{output}");
        let total = output.lines().find(|line| line.contains(" requests in ")).unwrap();
        let requests = number_after(total, "");
        let per_second = number_after(&output, "Requests/sec:");
        Cost { cpu_micros: spent / requests, per_second, requests }
    }

    /// CPU microseconds for each request over TLS and HTTP/2.
    pub async fn cost_over_http2(&self, server: &Process) -> f64 {
        const REQUESTS: u32 = 120_000;
        let mut h2load = Command::new("h2load");
        h2load.args(["-c8", "-m8", &format!("-n{REQUESTS}")]);
        let own = [format!(":authority: {}", self.host), format!("cookie: {}", self.cookies[0])];
        h2load.args(self.headers.iter().chain(&own).flat_map(|header| ["-H", header]));
        h2load.arg(format!("https://127.0.0.1:{}{}", self.port, self.path));
        let (output, spent) = run(&h2load, &[server]).await;
        assert!(output.contains(&format!("status codes: {REQUESTS} 2xx")), "{output}");
        spent / f64::from(REQUESTS)
    }
}

/// The command's output, and the CPU microseconds that `servers` spent meanwhile.
pub async fn run(command: &Command, servers: &[&Process]) -> (String, f64) {
    let before = cpu_micros(servers);
    let finished = Process::run(pinned(LOAD_CORE, command)).await;
    assert!(finished.status.success(), "{}", finished.output);
    (finished.output, cpu_micros(servers) - before)
}
