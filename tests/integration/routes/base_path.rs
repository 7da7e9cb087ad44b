//! `--base-path`: a server under a path of someone else's nginx.

use crate::rig::*;

const HOME: &str = "# Home\n\n[[pump]] [style](/static/a.css) ![plan](plan.svg)\n\n\
                    ## Jobs\n\n- [ ] Sweep\n\n## Pump\n\n```graphnode:pump[button=\"Restart\"]\n```\n";

fn project() -> Project {
    let project = Project::new();
    let code = "result = context.request.path or 'restarted'";
    let plan = r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>"#;
    project
        .node("home", HOME)
        .node("pump", fetch_under("route: GET /pumps/{id}", "lua", code))
        .file("nodes/plan.svg", plan)
        .file("site/app/index.html", "App");
    project
}

#[test]
fn a_reader_signs_in_and_works_through_nginx() {
    let project = project();
    let command = project.command("serve --base-path /shop1");
    let server = command.env("MOONFENCE_TOKEN", "full").serve();
    let nginx = Nginx::before(&server, "proxy_set_header Host $http_host;");
    let browser = Browser::start(&project);
    browser.open(&format!("http://{}/shop1", nginx.address));
    browser.sign_in("full");
    browser.click("a[href='/shop1/view/home']");
    browser.until("document.images[0]?.naturalWidth === 9");
    browser.click(".action button");
    browser.sees(".outcome", "restarted");
    browser.click("#page input[type=checkbox]");
    browser.sees("#history", "Undo");
    assert!(project.read("nodes/home.md").contains("[x] Sweep"));
    browser.click("#history button");
    browser.sees("#history", "undone");
    browser.click("#page a[href='/shop1/view/pump']");
    browser.click("#call button");
    browser.sees("#result", "restarted");
    browser.click("#sign-out button");
    browser.sees("h1", "Sign in");
    assert_eq!(browser.evaluate("location.pathname"), "/shop1/");
}

#[test]
fn everything_answers_under_it_and_only_the_health_check_outside() {
    let project = project();
    let command = project.command("serve --base-path shop1/ --static site");
    let server = command.env("MOONFENCE_TOKEN", "full").serve();
    let get = |path: &str| {
        server
            .request("GET", path)
            .header("Authorization", "Bearer full")
            .send()
    };
    assert_eq!(get("/shop1/pumps/7").body, "/pumps/7");
    assert_eq!(
        get("/shop1/static/app?a").header("location"),
        Some("/shop1/static/app/?a")
    );
    assert_eq!(get("/shop1?q=a").header("location"), Some("/shop1/?q=a"));
    for (path, status) in [
        ("/healthz", 200),
        ("/shop1/healthz", 200),
        ("/", 404),
        ("/pumps/7", 404),
        ("/api/nodes", 404),
        ("/shop12/healthz", 404),
        ("/shop1/api/nodes", 401),
    ] {
        assert_eq!(server.get(path).status, status, "{path}");
    }
    for page in [
        "/shop1/",
        "/shop1/?q=sweep",
        "/shop1/view/home",
        "/shop1/view/absent",
    ] {
        let request = server.request("GET", page).header("Accept", "text/html");
        let html = request.header("Authorization", "Bearer full").send().body;
        for attribute in [" href=\"/", " src=\"/", " action=\"/"] {
            for rest in html.split(attribute).skip(1) {
                assert!(rest.starts_with("shop1/"), "{page}: {rest:.60}");
            }
        }
    }
    let paths = get("/shop1/openapi.json").field("paths");
    assert!(paths.get("/shop1/pumps/{id}").is_some());
    assert!(
        paths
            .as_object()
            .unwrap()
            .keys()
            .all(|path| path.starts_with("/shop1/"))
    );
    let signed_in = server
        .request("POST", "/shop1/api/sign-in")
        .body("token=full")
        .send();
    assert!(
        signed_in
            .header("set-cookie")
            .unwrap()
            .contains("Path=/shop1/")
    );

    let remote = project.command(&format!(
        "call pump --nodes absent --server {}/shop1/",
        server.url
    ));
    assert_eq!(
        remote.env("MOONFENCE_TOKEN", "full").json().data(),
        "restarted"
    );
    project
        .run("serve --base-path /a/../b")
        .exits(2)
        .stderr_has("/shop1");
}
