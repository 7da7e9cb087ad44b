//! `If-None-Match` and `If-Match`.

use crate::rig::*;

const NODE: &str = "---\ntags: [x]\n---\n\
    ## config\n```yaml\nsize: 1\nown: ${:config.size}\nforeign: ${other:config.size}\n```\n\
    ## fetch\n```lua\nresult = 1\n```\n## plain\nText.\n## includes\n{{include:other}}\n\
    ## shows\n${:fetch}\n";

fn project() -> Project {
    let project = Project::new();
    project
        .node("n", NODE)
        .node("other", "## config\n```yaml\nsize: 2\n```\n");
    project
}

#[test]
fn a_peek_is_not_modified_only_if_the_file_alone_gives_its_value() {
    let project = project();
    let server = project.serve("");
    let etag = server.get("/api/peek/n").header("etag").unwrap().to_owned();
    let peek = |query: &str, tags: &str| {
        let request = server.request("GET", &format!("/api/peek/n?path={query}"));
        request.header("If-None-Match", tags).send()
    };
    for query in [
        "config.size",
        "config.own",
        "plain",
        ".meta.tags",
        "fetch&level=raw",
        "&level=raw",
    ] {
        let reply = peek(query, &etag);
        assert_eq!(
            (reply.status, reply.header("etag")),
            (304, Some(&*etag)),
            "{query}"
        );
    }
    for query in [
        "",
        "config",
        "config.foreign",
        "fetch",
        "fetch&format=markdown",
        "includes",
        "shows",
        ".links",
    ] {
        assert_eq!(peek(query, &etag).status, 200, "{query}");
    }
    for tags in [
        "*".to_owned(),
        format!("W/{etag}"),
        format!("\"old\", {etag}"),
    ] {
        assert_eq!(peek("plain", &tags).status, 304, "{tags}");
    }
    peek("absent", &etag).error("not_found");
    project.run("poke n:config.size 3").success();
    assert_eq!(peek("config.size", &etag).field("value"), 3);
}

#[test]
fn if_match_takes_a_star_or_a_list_on_any_number_of_lines() {
    let project = project();
    let server = project.serve("");
    let poke = |slug: &str, lines: &[&str]| {
        let request = server.request("POST", &format!("/api/poke/{slug}"));
        let request = lines
            .iter()
            .fold(request, |it, line| it.header("If-Match", line));
        request
            .body(r#"{"path": "config.size", "value": 5, "create": true}"#)
            .send()
    };
    let etag = poke("n", &["*"]).field("etag");
    let etag = etag.as_str().unwrap();
    assert_eq!(poke("n", &[&format!("\"old\" , {etag}")]).status, 200);
    assert_eq!(poke("n", &["\"old\"", etag]).status, 200);
    poke("n", &["\"old\", \"older\""]).error("stale");
    poke("absent", &["*"]).error("stale");
    assert!(!project.path("nodes/absent.md").exists());

    let peek = |tags| {
        server
            .request("GET", "/api/peek/n")
            .header("If-Match", tags)
            .send()
            .status
    };
    assert_eq!([etag, "*", "\"old\""].map(peek), [200, 200, 412]);
}
