//! `--static`.

use std::os::unix::fs::symlink;

use crate::rig::*;

fn project() -> Project {
    let project = Project::new();
    project
        .file("site/index.html", "<h1>Top</h1>")
        .file("site/a b/index.html", "Inner");
    project
        .file("site/app.js", "0123456789")
        .file("token", "secret");
    project
}

#[test]
fn files_are_served_without_a_token_with_their_types_and_tags() {
    let project = project();
    project
        .file("site/logo.png", "")
        .file("site/LICENSE", "Text");
    let server = project.serve("--static site --token-file token");
    for (path, body, kind) in [
        ("", "<h1>Top</h1>", "text/html; charset=utf-8"),
        ("a%20b/", "Inner", "text/html; charset=utf-8"),
        ("app.js?v=2", "0123456789", "text/javascript; charset=utf-8"),
        ("logo.png", "", "image/png"),
        ("LICENSE", "Text", "application/octet-stream"),
    ] {
        let reply = server.get(&format!("/static/{path}"));
        assert_eq!(
            (&*reply.body, reply.header("content-type")),
            (body, Some(kind))
        );
    }
    for (path, moved) in [
        ("/static", "/static/"),
        ("/static/a%20b?x=1", "/static/a%20b/?x=1"),
    ] {
        assert_eq!(server.get(path).header("location"), Some(moved));
    }
    let head = server.request("HEAD", "/static/app.js").send();
    assert_eq!(head.header("content-length"), Some("10"));
    let again = || {
        server
            .request("GET", "/static/app.js")
            .header("If-None-Match", head.header("etag").unwrap())
            .send()
    };
    assert_eq!(again().status, 304);
    let etag = head.header("etag").unwrap();
    let only_if = |tags: &str| {
        let request = server.request("GET", "/static/app.js");
        request.header("If-Match", tags).send().status
    };
    assert_eq!(
        [etag, "*", &format!("\"a\", {etag}")].map(only_if),
        [200; 3]
    );
    assert_eq!(only_if(&format!("W/{etag}")), 412);
    project.file("site/app.js", "changed");
    assert_eq!(only_if(etag), 412);
    assert_eq!(again().body, "changed");
    assert_eq!(server.request("PUT", "/static/app.js").send().status, 405);
    project.serve("").get("/static/app.js").error("not_found");
}

#[test]
fn ranges_are_served_of_small_and_large_files() {
    let project = project();
    let large: String = (0..200_000).map(|number| format!("{number},")).collect();
    project.file("site/large.txt", &large);
    let server = project.serve("--static site");
    let asking = |name, range| {
        server
            .request("GET", &format!("/static/{name}"))
            .header("Range", range)
    };
    for (range, status, body, span) in [
        ("bytes=2-4", 206, "234", Some("bytes 2-4/10")),
        ("bytes=8-", 206, "89", Some("bytes 8-9/10")),
        ("bytes=-3", 206, "789", Some("bytes 7-9/10")),
        ("bytes=9-99", 206, "9", Some("bytes 9-9/10")),
        ("bytes=10-", 416, "", Some("bytes */10")),
        ("bytes=4-2", 200, "0123456789", None),
        ("bytes=0-1,4-5", 200, "0123456789", None),
    ] {
        let reply = asking("app.js", range).send();
        assert_eq!(
            (reply.status, &*reply.body, reply.header("content-range")),
            (status, body, span)
        );
    }
    assert_eq!(
        asking("app.js", "bytes=2-4")
            .header("If-Range", "\"old\"")
            .send()
            .status,
        200
    );
    assert!(server.get("/static/large.txt").body == large);
    assert!(asking("large.txt", "bytes=5-500004").send().body == large[5..500_005]);
}

#[test]
fn nothing_hidden_or_outside_is_served() {
    let project = project();
    project
        .file("site/.env", "secret")
        .file("site/.git/config", "secret");
    for (link, target) in [
        ("out", "../token"),
        ("up", ".."),
        ("env", ".env"),
        ("same.js", "app.js"),
    ] {
        symlink(target, project.path("site").join(link)).unwrap();
    }
    project.program("mkfifo").arg("site/pipe").run().success();
    symlink("site", project.path("current")).unwrap();
    let server = project.serve("--static current");
    let absolute = project.path("token").display().to_string();
    for path in [
        ".env",
        "%2Eenv",
        ".git/config",
        "../token",
        "a%20b/..%2F..%2Ftoken",
        &absolute,
        "out",
        "up/token",
        "up/",
        "env",
        "pipe",
        "app.js/",
        "app.js%00",
        "absent",
        "/",
    ] {
        server.get(&format!("/static/{path}")).error("not_found");
    }
    assert_eq!(server.get("/static/same.js").body, "0123456789");
}

#[test]
fn a_folder_that_would_give_secrets_away_is_refused() {
    let project = project();
    project
        .file("nodes/public/a", "")
        .file("site/token", "secret")
        .file("site/credentials.yaml", "{}");
    project.file(
        "credentials.yaml",
        "nodes: {n: {type: api_key, key: {file: site/token}}}",
    );
    project
        .program("chmod")
        .args("600 credentials.yaml site/credentials.yaml site/token")
        .run()
        .success();
    symlink("site/token", project.path("link")).unwrap();
    for (options, complaint) in [
        (".", "overlaps the nodes folder"),
        ("nodes/public", "overlaps the nodes folder"),
        ("site --data site/not/yet", "overlaps the data folder"),
        ("site --token-file link", "holds link"),
        (
            "site --tls-cert token --tls-key site/token",
            "holds site/token",
        ),
        (
            "site --credentials site/credentials.yaml",
            "holds site/credentials.yaml",
        ),
        (
            "site --credentials credentials.yaml",
            "site/token, which is secret",
        ),
        ("absent", "is not a folder"),
    ] {
        let run = project.run(&format!("serve --listen 127.0.0.1:0 --static {options}"));
        run.failure().stderr_has(complaint);
    }
}
