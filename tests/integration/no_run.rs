//! `--no-run`.

use crate::rig::*;

#[test]
fn nothing_runs_and_code_is_still_code() {
    let project = Project::new();
    let node = fetch_under(
        "every: 10ms\nwebhook: true\npublic: true",
        "sh",
        "touch ran",
    );
    project.node("n", node.replace("## fetch", "Intro.\n## fetch"));
    project.node(
        "quote",
        "---\npublic: true\n---\n${n:fetch}\n\n${n:content}\n\n{{include:n}}\n",
    );
    project
        .run("render n --no-run")
        .success()
        .stdout_has("```sh\ntouch ran");
    assert_eq!(
        project.json("peek n:fetch --no-run").field("value"),
        "touch ran"
    );
    project
        .run("peek n:fetch --no-run --format markdown")
        .success();
    project
        .json("call n x=1 --persist --no-run")
        .error("forbidden");
    project.run("apply plan.json --no-run").exits(2);

    let command = project
        .command("serve --no-run")
        .env("MOONFENCE_TOKEN", "full");
    let mut server = command.serve();
    let post = |path, body: Value| {
        let request = server.request("POST", path).body(body.to_string());
        request.header("Authorization", "Bearer full").send()
    };
    post("/api/call/n", json!({}))
        .has("--no-run")
        .error("forbidden");
    let code = json!({"path": "fetch", "value": "true"});
    post("/api/poke/n", code)
        .has("--allow-code")
        .error("forbidden");
    assert_ne!(server.get("/hook/n").status, 200);
    post("/api/apply", json!({})).has("--no-run");
    for page in ["/view/n", "/view/quote"] {
        let page = server.get(page);
        assert!(!page.has("Intro").body.contains("touch ran"), "{page:?}");
    }
    server.stop(Signal::TERM);
    assert!(!project.path("ran").exists());
    assert!(!project.read("nodes/n.md").contains("config"));
}
