//! From the central file to a [`Config`], or to every mistake in it.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use ipnet::IpNet;

use super::{
    Case, Config, Mistake, Mistakes, PublicUrl, Table, Value, exposure, flows,
    include::{KnownApps, Running},
    mcp_endpoint, operations, routes, rules, signin,
    source::{Source, still_open},
    surface, tls,
};

impl Config {
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Mistakes> {
        Self::whole(Source::read(path.as_ref())?)
    }

    /// Reads `store` alone, so that no mistake elsewhere keeps an operator from ending a session.
    pub fn load_store(path: &Path) -> Result<String, Mistakes> {
        let source = Source::read(path)?;
        let url = source.with_root(|root| {
            root.allow_any_key();
            store(root)
        });
        Mistakes::refuse(source.into_mistakes())?;
        Ok(url.expect("a reader that fails reports a mistake"))
    }

    /// Reads `text` as if it were the file `name`, which need not exist.
    pub fn parse(name: impl AsRef<Path>, text: &str) -> Result<Self, Mistakes> {
        Self::whole(Source::parse(name.as_ref(), text))
    }

    /// One team's mistake must not keep the gateway from starting, so an included file that has one
    /// leaves its app out, and the mistake is returned beside the config.
    pub fn load_for_serving(path: &Path) -> Result<(Self, Vec<Mistake>), Mistakes> {
        Self::from_source(Source::read(path)?, Running::default())
    }

    /// Reads the same files again, but for the `open_files` that are still being written. An
    /// included file that is among them, or has a mistake, leaves its app as it is.
    pub fn reload(&self, open_files: &[PathBuf]) -> Result<(Self, Vec<Mistake>), Mistakes> {
        let central = &self.sources.files[0];
        let needed =
            open_files.iter().filter(|it| *it == central || self.sources.named.contains_key(*it));
        Mistakes::refuse(needed.map(|path| still_open(path)).collect())?;
        Self::from_source(Source::read(central)?, Running { apps: &self.apps, open_files })
    }

    fn whole(source: Source) -> Result<Self, Mistakes> {
        let (config, elsewhere) = Self::from_source(source, Running::default())?;
        Mistakes::refuse(elsewhere).map(|()| config)
    }

    fn from_source(source: Source, running: Running) -> Result<(Self, Vec<Mistake>), Mistakes> {
        let mut elsewhere = Vec::new();
        let mut config = source.with_root(|root| read(&source, root, running, &mut elsewhere));
        if let Some(config) = &mut config {
            source.add_to(&mut config.sources);
        }
        match (config, source.into_mistakes()) {
            (Some(config), central) if central.is_empty() => Ok((config, elsewhere)),
            (_, central) => Err(Mistakes([central, elsewhere].concat())),
        }
    }
}

/// Every key is read before the first `?`, so that one mistake hides no other.
fn read(
    source: &Source,
    root: &Table,
    running: Running,
    elsewhere: &mut Vec<Mistake>,
) -> Option<Config> {
    let public_url = root.required("public_url", r#""https://work.example.com""#, public_url);
    let listen = root.or("listen", "'127.0.0.1:8080'", Value::socket_address);
    let store = store(root);
    let trusted_proxies = root.or("trusted_proxies", "[]", |value| value.list(network));
    let session = root.or("session", "{}", signin::session);
    let signin = signin::read(root);
    let approval = root.or("approval", "{}", operations::approval);
    let mut known = KnownApps::read(source.path(), root, running);
    root.or("routes", "[]", |list| routes::read(list, &mut known));
    let tls = root.optional("tls", |value| tls::read(value, public_url.as_ref(), &mut known));
    let admin = root.optional("admin", operations::admin);
    let log = root.or("log", "{}", operations::log);
    let rules = root.or("rules", "[]", |value| rules::read(value, &mut known));
    let cases = root.or("cases", "[]", |list| list.list(|value| Case::read(value, &mut known)));
    let audit = root.or("audit", "{}", operations::audit);
    let surface = root.or("surface", "{}", surface::read);
    let mcp = root.optional("mcp", |value| mcp_endpoint::read(value, public_url.as_ref()));
    let flows = root.or("flows", "[]", |list| flows::read(list, &mut known));
    let operator_roles = root.optional("operators", operations::operators);

    elsewhere.extend(known.mistakes);
    if let Some(signin) = &signin {
        let mentions = [source.roles.take(), known.roles].concat();
        known.loose_ends.extend(signin::ungranted_roles(signin, mentions));
    }
    let place = |key: &str| root.peek(key).map_or_else(|| root.place(), |value| value.place());
    for mistake in
        exposure::mistakes(public_url.as_ref(), listen, signin.as_ref(), &known.apps, place)
    {
        source.report(mistake);
    }
    Some(Config {
        public_url: public_url?,
        listen: listen?,
        store: store?,
        tls,
        admin: admin.map(|(listen, _)| listen),
        shutdown_delay: admin.map(|(_, delay)| delay).unwrap_or_default(),
        log: log?,
        trusted_proxies: trusted_proxies?,
        session: session?,
        signin: signin?,
        approval: approval?,
        apps: known.apps,
        rules: rules?,
        cases: cases?,
        flows: flows?,
        operator_roles: operator_roles.unwrap_or_default(),
        audit: audit?,
        surface: surface?,
        mcp,
        sources: known.sources,
        loose_ends: known.loose_ends,
    })
}

fn public_url(value: &Value) -> Option<PublicUrl> {
    value.parse(r#"write it like "https://work.example.com""#, str::parse)
}

fn store(root: &Table) -> Option<String> {
    root.or("store", "'sqlite:loggia.db'", store_url)
}

fn store_url(value: &Value) -> Option<String> {
    let url = value.secret()?;
    let fix = r#"write it like "sqlite:loggia.db" or "postgres://USER@HOST/NAME""#;
    match url.split_once(':') {
        Some(("sqlite", file)) => match file.strip_prefix("//").unwrap_or(file) {
            "" | ":memory:" => value.refuse("an SQLite store is a file", fix),
            file => Some(format!("sqlite:{}", value.resolve(file).display())),
        },
        Some(("postgres" | "postgresql", _)) => match url::Url::parse(&url) {
            Ok(_) => Some(url),
            Err(cause) => value.refuse(format!("it is not a URL: {cause}"), fix),
        },
        _ => value.refuse("the store is SQLite or PostgreSQL", fix),
    }
}

fn network(value: &Value) -> Option<IpNet> {
    value.parse(r#"write it like "10.0.0.0/8" or "10.0.0.7""#, |text| {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| format!("{text:?} is not an IP address or a network"))
    })
}
