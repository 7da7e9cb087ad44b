//! The form to sign in, and the cookie that stands for a key afterwards.

use crate::rig::*;

const KEYS: &str = "wall: {token: wall-token, view: [board], call: [echo, pump]}\n";

fn project() -> Project {
    let project = Project::new();
    let echo = "local name = context.request.query.name\n\
                result = {headers = {['Set-Cookie'] = {name and name .. '=x' or null, 'own=1'}},\n\
                          body = {context.caller or null, context.request.headers.cookie or null}}";
    let pump = "result = 'pressed ' .. state.incr('presses')";
    project
        .file("keys.yaml", KEYS)
        .node(
            "board",
            "# Board\n\n```graphnode:pump[button=\"Restart\"]\n```\n",
        )
        .node("pump", fetch("lua", pump))
        .node("payroll", "# Payroll\n")
        .node("echo", fetch_under("route: /echo", "lua", echo))
        .node("hook", fetch_under("webhook: true", "lua", echo));
    project
}

fn sign_in(server: &Server, fields: &str) -> Reply {
    server.request("POST", "/api/sign-in").body(fields).send()
}

/// Its name and value, as a browser sends them.
fn cookie_of(server: &Server) -> String {
    let reply = sign_in(server, "token=wall-token");
    let (cookie, _) = reply.header("set-cookie").unwrap().split_once(';').unwrap();
    cookie.to_owned()
}

#[test]
fn a_reader_signs_in_and_out_and_another_site_cannot_use_the_cookie() {
    let project = project();
    let server = project.serve("--keys keys.yaml -v");
    let url = &server.url;
    // Another port is the same site to a browser, which therefore sends it even a strict cookie.
    let page = format!(
        r#"<img src="{url}/api/call/pump?by=image"><a href="{url}/view/board">Board</a>
           <form method="post" action="{url}/api/call/pump"><button>Go</button></form>
           <script>fetch("{url}/api/call/pump", {{method: "POST", mode: "no-cors", credentials: "include"}})
             .finally(() => document.title = "sent")</script>"#
    );
    let other =
        Upstream::start(move |_| Response::new(200, &*page).header("Content-Type", "text/html"));
    let other = format!("http://{}/", other.address);

    let browser = Browser::start(&project);
    browser.open(&format!("{url}/view/board"));
    browser.sign_in("wrong");
    browser.sees(".problem", "no key");
    browser.sign_in("wall-token");
    browser.sees("h1", "Board");
    assert_eq!(browser.evaluate("document.cookie"), "");
    browser.click(".action button");
    browser.sees(".outcome", "pressed 1");

    browser.open(&other);
    browser.until("document.title === 'sent' && document.images[0].complete");
    browser.click("button");
    browser.sees("body", "another site");
    browser.open(&other);
    browser.click("a");
    browser.sees("h1", "Sign in");
    browser.click("article a");
    browser.sees("h1", "Board");
    browser.click(".action button");
    browser.sees(".outcome", "pressed 2");

    browser.click(".brand");
    browser.sees(".cards", "board");
    assert_eq!(browser.count(".cards li"), 1);
    browser.click("#sign-out button");
    browser.sees("h1", "Sign in");
    browser.open(&format!("{url}/view/board"));
    browser.sees("h1", "Sign in");
    assert!(!server.process.stderr().contains("wall-token"));
}

#[test]
fn the_cookie_holds_no_token_and_ends_with_any_change_of_its_key() {
    let project = project();
    let mut server = project.serve("--keys keys.yaml");
    let reply = sign_in(&server, "token=wall-token&next=/view/board%3Fa%3D1");
    assert_eq!(
        (reply.status, reply.header("location")),
        (303, Some("/view/board?a=1"))
    );
    let line = reply.header("set-cookie").unwrap();
    assert!(
        line.contains("HttpOnly") && !line.contains("wall"),
        "{line}"
    );
    for next in [
        "//other.test",
        "/%5Cother.test",
        "/%09/other.test",
        "https://other.test",
    ] {
        let reply = sign_in(&server, &format!("token=wall-token&next={next}"));
        assert_eq!(reply.header("location"), Some("/"), "{next}");
    }
    let foreign = server
        .request("POST", "/api/sign-in")
        .body("token=wall-token");
    foreign
        .header("Origin", "http://other.test")
        .send()
        .error("forbidden");

    let cookie = cookie_of(&server);
    let bearer = format!("Bearer {}", cookie.split_once('=').unwrap().1);
    let as_token = server
        .request("GET", "/view/board")
        .header("Authorization", &bearer);
    assert_eq!(as_token.send().status, 401);
    for (keys, status) in [
        (format!("{KEYS}other: {{token: other-token}}"), 200),
        (KEYS.replace("wall-token", "new-token"), 401),
        (KEYS.replace("[board]", "[board, payroll]"), 401),
        (String::new(), 401),
    ] {
        let reloads = |server: &Server| server.process.stderr().matches("reloaded").count();
        let before = reloads(&server);
        project.file("keys.yaml", &keys);
        server.process.signal(Signal::HUP);
        eventually("the reload", || (reloads(&server) > before).then_some(()));
        let request = server
            .request("GET", "/view/board")
            .header("Cookie", &cookie);
        assert_eq!(request.send().status, status, "{keys}");
    }
}

#[test]
fn what_a_browser_sends_unasked_counts_only_from_the_servers_own_pages() {
    let project = project();
    let server = project.serve("--keys keys.yaml --cors http://app.test");
    let cookie = cookie_of(&server);
    // "me:wall-token"
    for (name, value) in [
        ("Cookie", &*cookie),
        ("Authorization", "Basic bWU6d2FsbC10b2tlbg=="),
    ] {
        for (path, header, from, status) in [
            ("/view/board", "Sec-Fetch-Site", "same-origin", 200),
            ("/view/board", "Sec-Fetch-Site", "cross-site", 401),
            ("/echo", "Sec-Fetch-Site", "none", 200),
            ("/echo", "Sec-Fetch-Site", "same-site", 401),
            ("/api/nodes", "Origin", "http://app.test", 401),
        ] {
            let request = server.request("GET", path).header(name, value);
            assert_eq!(
                request.header(header, from).send().status,
                status,
                "{name} {path} {from}"
            );
        }
    }
}

#[test]
fn no_fence_sees_or_sets_the_cookie() {
    let project = project();
    let server = project.serve("--keys keys.yaml");
    let cookie = cookie_of(&server);
    let (name, _) = cookie.split_once('=').unwrap();
    for (path, caller) in [("/echo", json!("wall")), ("/hook/hook", Value::Null)] {
        let request = server.request("GET", &format!("{path}?name={name}"));
        let reply = request.header("Cookie", &format!("a=1; {cookie}")).send();
        assert_eq!(reply.json(), json!([caller, "a=1"]));
        let set = reply
            .headers
            .iter()
            .filter(|(name, _)| name == "set-cookie");
        assert_eq!(Vec::from_iter(set.map(|(_, line)| &**line)), ["own=1"]);
    }
}

#[test]
fn signing_out_ends_every_copy_of_that_cookie_and_no_other() {
    let project = project();
    let server = project.serve("--keys keys.yaml");
    let (own, other) = (cookie_of(&server), cookie_of(&server));
    let send = |line: &str, cookie: &str| {
        let (method, path) = line.split_once(' ').unwrap();
        server
            .request(method, path)
            .header("Cookie", cookie)
            .send()
            .status
    };
    assert_eq!(send("POST /api/sign-out", &own), 303);
    // The time of its start is signed, so a cookie can be neither renewed nor respelt.
    let (respelt, renewed) = (own.replacen('.', ".0", 1), other.replacen(".1", ".2", 1));
    let statuses = [&own, &other, &respelt, &renewed].map(|it| send("GET /view/board", it));
    assert_eq!(statuses, [401, 200, 401, 401]);
}

/// The status of a page, asked for with this cookie's value. Its name has the server's port.
fn status_with(server: &Server, line: &str, cookie: &str) -> u16 {
    let (method, path) = line.split_once(' ').unwrap();
    let port = server.address.rsplit(':').next().unwrap();
    let cookie = format!("moonfence-key-{port}={}", cookie.split_once('=').unwrap().1);
    let request = server.request(method, path).header("Cookie", &cookie);
    request.send().status
}

#[test]
fn a_sign_out_outlasts_a_crash_and_the_keys_absence() {
    let project = project();
    let mut server = project.serve("--keys keys.yaml");
    let (own, other) = (cookie_of(&server), cookie_of(&server));
    let statuses = |it: &Server| [&own, &other].map(|own| status_with(it, "GET /view/board", own));
    assert_eq!(status_with(&server, "POST /api/sign-out", &own), 303);
    for (keys, expected) in [("", [401, 401]), (KEYS, [401, 200])] {
        project.file("keys.yaml", keys);
        server.process.signal(Signal::HUP);
        eventually("the reload", || {
            (statuses(&server) == expected).then_some(())
        });
    }
    server.stop(Signal::KILL);
    let mut server = project.serve("--keys keys.yaml");
    assert_eq!(statuses(&server), [401, 200]);

    // With the record unreadable, no earlier cookie is trusted.
    server.stop(Signal::TERM).success();
    std::fs::remove_dir_all(project.path("nodes/.moonfence")).unwrap();
    project.file(
        "nodes/.moonfence/runs.db",
        "This is no database, but some text.",
    );
    let server = project.serve("--keys keys.yaml");
    assert_eq!(statuses(&server), [401, 401]);
    assert_eq!(
        status_with(&server, "GET /view/board", &cookie_of(&server)),
        200
    );
}

#[test]
fn past_a_thousand_sign_outs_all_of_that_keys_sessions_end() {
    let project = project();
    let mut server = project.serve("--keys keys.yaml");
    let kept = cookie_of(&server);
    let sign_out = |server: &Server| status_with(server, "POST /api/sign-out", &cookie_of(server));
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| (0..100).for_each(|_| assert_eq!(sign_out(&server), 303)));
        }
    });
    assert_eq!(status_with(&server, "GET /view/board", &kept), 200);
    sign_out(&server);
    let later = cookie_of(&server);
    let statuses = |it: &Server| [&kept, &later].map(|own| status_with(it, "GET /view/board", own));
    assert_eq!(statuses(&server), [401, 200]);
    server.stop(Signal::TERM).success();
    assert_eq!(statuses(&project.serve("--keys keys.yaml")), [401, 200]);
}
