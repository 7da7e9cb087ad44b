//! The images and PDFs beside the nodes, and who gets them.

use crate::rig::*;

const PICTURE: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">
<script>document.documentElement.id = "ran"</script></svg>"#;

fn get_as(server: &Server, token: &str, path: &str) -> Reply {
    let request = server.request("GET", path);
    request
        .header("Authorization", &format!("Bearer {token}"))
        .send()
}

fn with_tokens(project: &Project) -> Server {
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    command.env("MOONFENCE_CALL_TOKEN", "call").serve()
}

#[test]
fn images_and_links_count_from_the_note_that_holds_them() {
    let project = Project::new();
    let plan = "![The plan](img/a%20plan.svg) [manual](manual.pdf#page=2) [next](next.md)";
    project
        .node(
            "n",
            "Before [top](top.md)\n\n> {{include:site/plan}}\n\n![[a plan.svg]] [[top.md]]\n\
                    ![far](http://127.0.0.1:1/far.png)\n",
        )
        .node("site/plan", format!("Words.\n\n{plan}\n"))
        .node("site/next", "")
        .node("top", "")
        .file("nodes/site/img/a plan.svg", PICTURE)
        .file("nodes/site/manual.pdf", "%PDF-".repeat(50_000));
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/n", server.url));
    let widths = browser.evaluate("[...document.images].map(it => it.naturalWidth)");
    assert_eq!(widths, json!([40, 40]));
    assert_eq!(
        browser.evaluate(
            "[...document.querySelectorAll('#page a')].map(it => it.getAttribute('href'))"
        ),
        json!([
            "/view/top",
            "/view/site/manual.pdf#page=2",
            "/view/site/next",
            "/view/top",
            "http://127.0.0.1:1/far.png"
        ])
    );
    server
        .get("/view/site/next")
        .has(r#"href="/view/site/plan""#);

    let manual = server.get("/view/site/manual.pdf");
    assert_eq!(manual.header("content-type"), Some("application/pdf"));
    assert!(manual.body == "%PDF-".repeat(50_000));
    let again = server.request("GET", "/view/site/manual.pdf");
    let again = again.header("If-None-Match", manual.header("etag").unwrap());
    assert_eq!(again.send().status, 304);

    browser.open(&format!("{}/view/site/img/a%20plan.svg", server.url));
    assert_eq!(
        browser.evaluate("document.documentElement.outerHTML.includes('id=\"ran\"')"),
        false
    );
}

#[test]
fn no_other_file_is_served() {
    let project = Project::new();
    for file in [
        "nodes/.a.png",
        "nodes/.git/a.png",
        "nodes/a.txt",
        "a.png",
        "nodes/plain.png",
    ] {
        project.file(file, "hush");
    }
    for (link, original) in [("out", "../a.png"), ("hidden", ".a.png"), ("text", "a.txt")] {
        std::os::unix::fs::symlink(original, project.path(&format!("nodes/{link}.png"))).unwrap();
    }
    let server = project.serve("");
    server.get("/view/plain.png").has("hush");
    let absolute = project.path("a.png").display().to_string();
    for path in [
        ".a.png",
        ".git/a.png",
        "a.txt",
        "../a.png",
        "%2e%2e%2fa.png",
        "out.png",
        "hidden.png",
        "text.png",
        &absolute,
    ] {
        let reply = server.get(&format!("/view/{path}"));
        assert!(
            reply.status >= 400 && !reply.body.contains("hush"),
            "{path}"
        );
    }
}

#[test]
fn others_get_only_the_files_that_an_open_pages_source_links_to() {
    let project = Project::new();
    let result = fetch("lua", "result = '![](result.png)'");
    project
        .node("open", format!("---\npublic: true\n---\n![](open.png) ![](${{:config.x}})\n\n\
            <!-- ![](comment.png) -->\n\n## config\n```yaml\nx: value.png\n```\n{result}\n## notes\n\nWords.\n"))
        .node("staff", "---\ncall_page: true\n---\n[](staff.png)\n")
        .node("closed", "![](closed.png)\n\n## notes\n\nWords.\n")
        .node("node.png", "hush");
    let files = ["open", "staff", "closed", "comment", "result", "value"];
    for name in files {
        project.file(&format!("nodes/{name}.png"), name);
    }
    let server = with_tokens(&project);
    let page = server.get("/view/open");
    assert_eq!(
        page.has(r#"<img src="/view/open.png?page=open""#)
            .body
            .matches("<img")
            .count(),
        1
    );
    for (token, allowed) in [
        ("", &files[..1]),
        ("call", &files[..2]),
        ("full", &files[..]),
    ] {
        for name in files {
            let gets = |page| {
                get_as(&server, token, &format!("/view/{name}.png?page={page}")).status == 200
            };
            let is_served = ["open", "staff", "closed", ""].into_iter().any(gets);
            assert_eq!(is_served, allowed.contains(&name), "{name} with `{token}`");
        }
    }
    for path in ["closed.png", "absent.png", "node.png"] {
        assert_eq!(
            server.get(&format!("/view/{path}")).body,
            server.get("/view/absent").body
        );
    }

    let poke = |slug: &str, text: &str| {
        let request = server.request("POST", &format!("/api/poke/{slug}"));
        let body = json!({"path": "notes", "value": text}).to_string();
        request
            .header("Authorization", "Bearer full")
            .body(body)
            .send()
    };
    poke("open", "![](closed.png)").error("forbidden");
    poke("open", "[it]\n\n[it]: closed.png").error("forbidden");
    assert_eq!(poke("open", "Again: ![](open.png)").status, 200);
    assert_eq!(poke("closed", "![](value.png)").status, 200);
}
