//! What a build without the default features says in their place.

use crate::rig::{Project, fetch, json};

#[test]
fn what_is_left_out_is_unavailable_by_name() {
    let project = Project::new();
    project.node(
        "n",
        fetch("lua", "result = 1") + "## template\n{{ data }}\n",
    );
    for (line, feature) in [
        ("call n --format markdown", "jinja"),
        (r#"call n TableConfig:={"array_path":"[?a]"}"#, "jmespath"),
        ("check", "tools"),
        ("test", "tools"),
        ("graph", "tools"),
        ("bench n", "tools"),
        ("schedule", "cron"),
        ("find a", "find"),
        ("runs", "database"),
        ("history --by agent", "database"),
        ("undo n", "database"),
        ("backup copy", "database"),
        ("call n --background", "database"),
        ("mcp", "mcp"),
        ("call n --mqtt mqtt://127.0.0.1:1", "mqtt"),
        ("serve --static site", "routes"),
        ("watch n:fetch", "watch"),
        ("plan draft.yaml", "plans"),
        ("apply plan.json", "plans"),
        ("worker --location edge", "nats"),
        ("call n --on edge", "nats"),
    ] {
        let run = project.run(line).failure().stderr_has("error[unavailable]");
        run.stderr_has(&format!("--features {feature}"));
    }
    let server = project.serve("");
    server.get("/view/n").has("`browser`").error("unavailable");
    server
        .get("/openapi.json")
        .has("`openapi`")
        .error("unavailable");
    server.post("/api/plan", json!({})).error("unavailable");
    assert_eq!(server.call("n", json!({})).data(), 1);
}
