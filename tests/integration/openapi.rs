//! `/openapi.json`, as a real validator reads it.

use crate::rig::*;

const STRICT: &str = "---
params:
  size: {type: integer, required: true}
  unit: {type: string, enum: [GB, TB]}
---
## config
```yaml
size: null
unit: GB # of the size
```
";

#[test]
fn the_document_is_valid_and_types_each_graphnode() {
    let project = Project::empty();
    project.run("init").success();
    let code = fetch("lua", "result = 1");
    project.node("ops/disk", format!("{STRICT}{code}"));
    project.node("ops__disk", &code).node("{é} x", &code);
    project.node("broken", fetch("lua", "result = ="));
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    assert_eq!(server.get("/openapi.json").status, 401);
    let request = server.request("GET", "/openapi.json");
    let reply = request.header("Authorization", "Bearer call").send();

    project.file("openapi.json", &reply.body);
    let validator = project
        .program("python3")
        .args("-m openapi_spec_validator openapi.json");
    validator.run().success().stdout_has("OK");

    let paths = reply.field("paths");
    let body = &paths["/api/call/ops/disk"]["post"]["requestBody"];
    let schema = &body["content"]["application/json"]["schema"];
    assert_eq!(
        (&body["required"], &schema["required"]),
        (&json!(true), &json!(["size"]))
    );
    assert_eq!(
        schema["properties"]["unit"],
        json!({"type": "string", "description": "of the size", "enum": ["GB", "TB"], "default": "GB"})
    );
    assert!(paths["/api/call/%7B%C3%A9%7D%20x"].is_object());
    assert!(paths["/api/call/broken"].is_null() && paths["/api/call/morning"].is_null());
}

/// Checks each file against the schema that its name begins with.
const VALIDATE: &str = r##"
import json, sys, jsonschema
api = json.load(open("openapi.json"))
for name in sys.argv[1:]:
    schema = {"$ref": "#/components/schemas/" + name.split("-")[0], "components": api["components"]}
    jsonschema.validate(json.load(open(name)), schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"steps": [{}]})
"##;

#[test]
fn real_drafts_plans_and_reports_fit_their_schemas() {
    let project = Project::new();
    project.node("n", fetch("lua", "print(1) result = config.x + 1"));
    let draft = json!({"steps": [
        {"id": "a", "tool": "n", "inputs": {"x": 1}},
        {"id": "b", "tool": "n", "execution": {"timeout": "5s"}},
        {"id": "c", "tool": "n", "depends_on": ["b"]},
    ]});
    project.file("Draft", draft.to_string());
    project.file(
        "Plan",
        project.plan(&draft["steps"].to_string()).to_string(),
    );
    project.file("Report", project.apply("").to_string());
    project.file("Report-dry", project.apply("--dry-run").to_string());
    let server = project.command("serve").serve();
    project.file("openapi.json", &server.get("/openapi.json").body);
    project.file("validate.py", VALIDATE);
    let python = project.program("python3");
    python
        .args("validate.py Draft Plan Report Report-dry")
        .run()
        .success();
}

#[test]
fn real_pokes_their_history_and_runs_fit_their_schemas() {
    let project = Project::new();
    project.node("n", fetch("lua", "print(1) error('no')"));
    let server = project.serve("");
    let poke = json!({"path": "config.n", "operation": "increment", "create": true});
    let (batch, preview) = (
        json!({"pokes": [poke]}),
        json!({"pokes": [poke], "dry_run": true}),
    );
    let poked = |body: &Value| server.post("/api/poke/new", body.clone()).json();
    let samples = [
        ("Poked", poked(&poke)),
        ("Poked-batch", poked(&batch)),
        ("Poked-preview", poked(&preview)),
        (
            "PastPoke",
            server.get("/api/history").field("history")[0].clone(),
        ),
        (
            "PastPoke-undone",
            server.post("/api/undo/new", json!({})).json(),
        ),
        (
            "PastPoke-gone",
            server.post("/api/undo/new", json!({})).json(),
        ),
        ("Run", server.ended(&server.start_run("n", json!({})))),
        ("Poke", poke),
        ("Batch", batch),
    ];
    project.file("openapi.json", &server.get("/openapi.json").body);
    project.file("validate.py", VALIDATE);
    let mut python = project.program("python3").arg("validate.py");
    for (name, sample) in samples {
        project.file(name, sample.to_string());
        python = python.arg(name);
    }
    python.run().success();
}

#[test]
fn routes_that_differ_only_in_their_parameters_names_share_a_path() {
    let project = Project::new();
    for (slug, metadata) in [
        ("a", "route: GET /items/{id}"),
        (
            "b",
            "route: DELETE /items/{number}\nparams: {number: integer}",
        ),
        ("c", "route: PUT /items/{rest...}"),
    ] {
        project.node(slug, fetch_under(metadata, "lua", "result = 1"));
    }
    let paths = project.serve("").get("/openapi.json").field("paths");
    let of_items = paths
        .as_object()
        .unwrap()
        .keys()
        .filter(|it| it.starts_with("/items"));
    assert_eq!(of_items.collect::<Vec<_>>(), ["/items/{id}"]);
    for (method, kind) in [("get", "string"), ("delete", "integer"), ("put", "string")] {
        let parameter = &paths["/items/{id}"][method]["parameters"][0];
        assert_eq!(parameter["name"], "id");
        assert_eq!(parameter["schema"]["type"], kind);
    }
}

#[test]
fn every_operation_answers_as_the_document_says() {
    let project = Project::new();
    project.node("n", fetch_under("webhook: true", "lua", "result = 1"));
    project.file("site/n", "");
    let command = project.command("serve --allow-code --static site");
    let server = command.env("MOONFENCE_TOKEN", "full").serve();
    let with_token = |request: Request| request.header("Authorization", "Bearer full").send();
    let paths = with_token(server.request("GET", "/openapi.json")).field("paths");
    let paths = paths.as_object().unwrap();
    assert!(paths.len() > 25);
    for (template, methods) in paths {
        let path = (["{slug}", "{path}", "{id}"].iter())
            .fold(template.clone(), |path, name| path.replace(name, "n"));
        for (method, operation) in methods.as_object().unwrap() {
            let request = |path: &str| server.request(&method.to_uppercase(), path);
            let is_open = operation["security"] == json!([]);
            assert_eq!(
                request(&path).send().status != 401,
                is_open,
                "{method} {path}"
            );
            let parameters = operation["parameters"].as_array().unwrap();
            for parameter in parameters.iter().filter(|it| it["in"] == "query") {
                // `..` is a valid value for few, so that no request starts a stream.
                let name = parameter["name"].as_str().unwrap();
                let reply = with_token(request(&format!("{path}?{name}=..")));
                assert!(!reply.body.contains("no option"), "{path}: {}", reply.body);
            }
        }
    }
}
