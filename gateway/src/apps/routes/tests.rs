use super::*;
use crate::config::Config;

fn app(routes: &str) -> AppConfig {
    let text = format!(
        "public_url = 'http://loggia.localhost'
         signin.demo.personas.chen = {{ name = 'Chen', roles = ['employee'] }}
         apps.git = {{ upstream = 'http://git', roles = ['employee'] }}
         routes = [{routes}]"
    );
    Config::parse("", &text).unwrap().apps.remove(0)
}

/// `line` is a method, a target, and perhaps a header's name and value.
fn judge(line: &str, verdict: impl Fn(&Readings) -> bool) -> bool {
    let words: Vec<_> = line.split(' ').collect();
    let mut request = Request::builder().method(words[0]).uri(words[1]);
    if let [name, value] = words[2..] {
        request = request.header(name, value);
    }
    let request = request.body(()).unwrap();
    verdict(&Readings::of(&request, request.uri().path()))
}

fn assert_open(app: &AppConfig, is_open: bool, lines: &[&str]) {
    for line in lines {
        assert_eq!(judge(line, |it| it.is_open(app)), is_open, "{line}");
    }
}

fn assert_restricted(app: &AppConfig, is_restricted: bool, lines: &[&str]) {
    for line in lines {
        assert_eq!(judge(line, |it| it.any_matches(&app.routes[0])), is_restricted, "{line}");
    }
}

#[test]
fn a_path_is_open_only_if_every_reading_of_it_is() {
    let app = app("{ app = 'git', paths = ['/api/*', '/*.git/*', '/é'], session = 'optional' }");
    let open = [
        "GET /api/",
        "DELETE /api/v1/files/a%2Fb%23c;d%20e",
        "POST /chen/plans.git/git-receive-pack",
        "GET /chen/plans.git/info/refs?service=git-upload-pack",
        "GET /%C3%A9",
    ];
    assert_open(&app, true, &open);
    let closed = [
        "GET /api",
        "GET /API/x",
        "GET /%61pi/x",
        "GET /api%2Fx",
        "GET //api/x",
        "GET /admin?x.git/y",
        "GET /admin;.git/x",
        "GET /admin;/a.git/x",
        "GET /admin%3F/a.git/x",
        "GET /admin%2523/a.git/x",
        "GET /admin%00.git/x",
        "GET //a.git/admin",
        "GET /%2Fa.git/admin",
    ];
    assert_open(&app, false, &closed);
}

#[test]
fn a_method_is_open_only_if_every_reading_of_it_is_and_no_role_is_wanted() {
    let app = app("{ app = 'git', paths = ['/*'], methods = ['get'], session = 'optional' },
                   { app = 'git', paths = ['/admin/*'], roles = ['employee'] }");
    assert_open(&app, true, &["GET /metrics", "GET /metrics Upgrade h2c"]);
    let closed = [
        "POST /metrics",
        "get /metrics",
        "GET /metrics Upgrade WebSocket",
        "GET /metrics X_HTTP_Method_Override GET",
        "GET /metrics?a=1&%5Fmethod=delete",
        "GET /Admin",
    ];
    assert_open(&app, false, &closed);
}

#[test]
fn a_path_is_restricted_if_any_reading_of_it_is() {
    let app = app("{ app = 'git', paths = ['/admin/*', '/reset', '/É/*'], roles = ['employee'] }");
    let restricted = [
        "GET /admin",
        "GET /ADMIN/users",
        "GET //admin//users",
        "GET /./admin/users",
        "GET /%2561dmin%2Fusers",
        "GET /admin;x/users",
        "GET /admin.%20/users",
        "GET /admin%5Cusers",
        "GET //host/admin/users",
        "GET /admin%20./users",
        "GET /ad%09min/users",
        "GET /;%2Fx/%61dmin/users",
        "GET //a%2Fb@host/%61dmin/users",
        "GET /reset/",
        "GET /reset%3F/more",
        "GET /%c3%a9/x",
    ];
    assert_restricted(&app, true, &restricted);
    assert_restricted(&app, false, &["GET /", "GET /administer", "GET /a/admin/b", "GET /reset/x"]);
}

#[test]
fn a_method_is_restricted_if_any_reading_of_it_is() {
    let posts = app("{ app = 'git', methods = ['POST'], roles = ['employee'] }");
    let restricted = [
        "post /",
        "get /",
        "BREW /",
        "GET / Upgrade websocket",
        "GET / X-HTTP-Method PUT",
        "GET /?.method=x",
    ];
    assert_restricted(&posts, true, &restricted);
    assert_restricted(&posts, false, &["GET /?method=POST", "HEAD /", "OPTIONS /", "PUT /"]);

    let others = app("{ app = 'git', methods = ['GET', 'DELETE'], roles = ['employee'] }");
    let restricted = ["HEAD /", "POST /?_method=delete", "POST / X-Method-Override PUT,delete"];
    assert_restricted(&others, true, &restricted);
    assert_restricted(&others, false, &["POST /"]);
}
