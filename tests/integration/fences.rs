//! Oculus's fence routes.

use crate::rig::*;

const KIT: &str = "---
tags: shop
params:
  n: {type: integer, required: true}
  unit: string
---
## config
```yaml
unit: cm # of length
secret: hush
```
## Same
```lua[sample]
result = 'never'
```
```Lua[twice, execute=true, tags=\"maths,quick\"]
result = config.n * 2
```
## Same
```lua execute=true
result = config.n * 3
```
";

fn ids(reply: &Reply) -> Vec<String> {
    let fences = reply.field("fences");
    let fences = fences.as_array().unwrap();
    assert_eq!(reply.field("count"), fences.len());
    (fences
        .iter()
        .map(|it| it["id"].as_str().unwrap().to_owned()))
    .collect()
}

fn kit() -> Project {
    let project = Project::new();
    project
        .node("a/kit", KIT)
        .node("x-fence-1", fetch("py", "result = 1"));
    project
}

#[test]
fn fences_are_listed_read_and_run() {
    let project = kit();
    let server = project.serve("");
    let list = |path: &str| ids(&server.get(&format!("/api/oculus/{path}")));
    assert_eq!(list("fences").len(), 5);
    assert_eq!(list("nodes/a/kit/fences").len(), 4);
    assert_eq!(list("fences?type=python3"), ["x-fence-1-fence-0"]);
    assert_eq!(list("fences?tags=shop,maths"), ["a/kit-fence-2"]);
    assert!(list("fences?slug=none").is_empty());
    server.get("/api/nodes/none/fences").error("not_found");
    assert_eq!(
        server.get("/api/fences/a/kit:twice").json(),
        json!({
            "id": "a/kit-fence-2", "slug": "a/kit", "type": "lua", "label": "twice",
            "section": "same", "line": 16, "execute": true, "tags": ["maths", "quick", "shop"],
            "attributes": {"execute": "true", "tags": "maths,quick"}, "content": "result = config.n * 2",
        })
    );
    let run = |id: &str, body| server.post(&format!("/api/fences/{id}/execute"), body);
    assert_eq!(run("a/kit:twice", json!({"params": {"n": 2}})).data(), 4);
    assert_eq!(run("a/kit-fence-3", json!({"params": {"n": 2}})).data(), 6);
    assert_eq!(run("x-fence-1-fence-0", json!({})).data(), 1);
    run("a/kit:twice", json!({"n": 2})).error("bad_request");
    {
        let queued = run(
            "a/kit:twice",
            json!({"params": {"n": 2, "_background": true}}),
        );
        assert_eq!(queued.status, 202, "{queued:?}");
        assert_eq!(queued.field("run")["status"], "queued");
    }
    for id in ["a/kit:sample", "a/kit:same", "a/kit-fence-4", "a/kit"] {
        run(id, json!({})).error("not_found");
    }
}

#[test]
fn the_call_token_sees_no_source_and_no_hidden_default() {
    let project = kit();
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let send = |method, path: &str, body: &str| {
        let request = server.request(method, &format!("/api/fences{path}"));
        request
            .header("Authorization", "Bearer call")
            .body(body)
            .send()
    };
    assert_eq!(
        ids(&send("GET", "?slug=a/kit", "")),
        ["a/kit-fence-2", "a/kit-fence-3"]
    );
    send("GET", "/a/kit:twice", "").error("forbidden");
    send("GET", "/a/kit-fence-0/params", "").error("not_found");
    assert_eq!(
        send("GET", "/a/kit:twice/params", "").json(),
        json!({
            "fence_id": "a/kit-fence-2",
            "params": [
                {"name": "n", "type": "integer", "description": "", "optional": false},
                {"name": "unit", "type": "string", "description": "of length", "optional": true},
            ],
            "required": ["n"], "optional": ["unit"], "example_call": {"params": {"n": null, "unit": "cm"}},
        })
    );
    let run = |body| send("POST", "/a/kit:twice/execute", body);
    assert_eq!(run(r#"{"params": {"n": 1}}"#).data(), 2);
    run(r#"{"params": {"n": 1, "_persist": true}}"#).error("forbidden");
    assert_eq!(server.get("/api/fences").status, 401);
}
