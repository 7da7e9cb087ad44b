//! What callers and fences may not see: stored defaults, logs, and the server's tokens.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rig::*;

const FULL: &str = "full/token+1=";
const CALL: &str = "call-token-2";

fn serve(project: &Project) -> Server {
    let command = project.command("serve").env("MOONFENCE_TOKEN", FULL);
    command.env("MOONFENCE_CALL_TOKEN", CALL).serve()
}

fn ask(server: &Server, token: &str, line: &str, body: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = server.request(method, path).header("Accept", "text/html");
    let request = request.header("Authorization", &format!("Bearer {token}"));
    request.body(body).send()
}

#[test]
fn the_call_token_sees_only_the_defaults_that_params_declares() {
    let project = Project::new();
    let config = |text| format!("## config\n```yaml\n{text}\n```\n");
    let open = fetch_under("call_page: true\nroute: /open/{key}", "lua", "result = 1");
    let strict = fetch_under(
        "call_page: true\nparams: {city: string}",
        "lua",
        "result = 1",
    );
    project.node("open", open + &config("key: hush"));
    project.node("strict", strict + &config("city: Bergen\nkey: hush"));
    let server = serve(&project);
    let tools = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#;
    for (line, body) in [
        ("GET /api/nodes", ""),
        ("GET /openapi.json", ""),
        ("POST /mcp", tools),
        ("GET /api/fences/SLUG-fence-0/params", ""),
        ("GET /view/SLUG", ""),
    ] {
        let see = |token, slug| ask(&server, token, &line.replace("SLUG", slug), body);
        see(FULL, "open").has("hush");
        assert!(
            !see(CALL, "open").has("key").body.contains("hush"),
            "{line}"
        );
        assert!(
            !see(CALL, "strict").has("Bergen").body.contains("hush"),
            "{line}"
        );
    }
}

#[test]
fn an_error_about_a_parameter_quotes_no_stored_value() {
    let project = Project::new();
    let config = "## config\n```yaml\ndb: {password: hush}\n```\n";
    for rule in [
        "enum: [{}]",
        "maxProperties: 1",
        "type: string",
        "properties: {password: integer}",
    ] {
        let metadata = format!("params: {{db: {{{rule}}}}}");
        project.node("n", fetch_under(&metadata, "lua", "result = 1") + config);
        let reply = project.json("call n db.port=1");
        reply.has("`db`").error("bad_request");
        assert!(!reply.body.contains("hush"), "{}", reply.body);
    }
}

#[test]
fn a_staff_form_shows_no_logs() {
    let project = Project::new();
    let code = "print('private') assert(not config.fail, 'broke') result = 'done'";
    project.node("n", fetch_under("call_page: true", "lua", code));
    let server = serve(&project);
    for (body, shown) in [("{}", "done"), (r#"{"fail": 1}"#, "broke")] {
        let submit = |token| ask(&server, token, "POST /api/call/n?_format=markdown", body);
        submit(FULL).has("private");
        assert!(!submit(CALL).has(shown).body.contains("private"));
    }
}

#[test]
fn no_header_or_cookie_brings_a_token_to_a_fence() {
    let project = Project::new();
    let metadata = "webhook: true\nroute: /own";
    project.node(
        "n",
        fetch_under(metadata, "lua", "result = {body = context.request}"),
    );
    let server = serve(&project);
    let basic = |pair: String| format!("Basic {}", BASE64_STANDARD.encode(pair));
    for path in ["/hook/n", "/own"] {
        let seen = |name, value: &str| {
            server
                .request("GET", path)
                .header(name, value)
                .send()
                .json()
        };
        for (name, value) in [
            ("authorization", format!("Bearer {FULL}")),
            ("authorization", format!("Token {CALL}")),
            ("authorization", basic(format!("ann:{FULL}"))),
            ("proxy-authorization", basic(format!("{CALL}:"))),
            ("x-api-key", FULL.into()),
            (
                "referer",
                "http://box.example/?key=full%2Ftoken%2B1%3D&a=1".into(),
            ),
            ("cookie", format!("key={CALL}")),
        ] {
            let seen = seen(name, &value);
            assert_eq!(seen["headers"]["host"], server.address);
            assert_eq!(seen["headers"][name], Value::Null, "{value}");
        }
        let cookies = seen("cookie", &format!("a=1; key=\"{FULL}\"; b=2"));
        assert_eq!(cookies["headers"]["cookie"], "a=1; b=2");
        assert_eq!(cookies["cookies"], json!({"a": "1", "b": "2"}));
        let own = seen("authorization", "Bearer senders-own");
        assert_eq!(own["headers"]["authorization"], "Bearer senders-own");
    }
}

#[test]
fn a_run_shows_what_its_caller_gave_and_no_default_beside_it() {
    let project = Project::new();
    let config = "## config\n```yaml\nsmtp: {password: hush, port: 25, tls: {key: hush}}\n```\n";
    project.node("n", fetch("lua", "result = 1") + config);
    let server = serve(&project);
    let line = "POST /api/call/n?_background=true&smtp.port=26&smtp.tls.name=a";
    let id = ask(&server, CALL, line, "").field("run")["id"].take();
    let line = format!("GET /api/runs/{}", id.as_str().unwrap());
    assert_eq!(
        ask(&server, CALL, &line, "").field("run")["params"],
        json!({"smtp": {"port": 26, "tls": {"name": "a"}}})
    );
}

#[test]
fn an_allowed_variable_is_masked_even_in_calls_that_never_asked_for_it() {
    const TOKEN: &str = "123456:long-\"secret";
    let project = Project::new();
    let start = "local t = env.get('BOT')
        result = runs.start('inner', {t = t, wrapped = json.encode({t})})";
    let inner = "print(config['t'])\nresult = int(config['t'])";
    let environ = "import os\nraise Exception('bad ' + os.environ['BOT'])";
    project
        .node("outer", fetch("lua", start))
        .node("inner", fetch_under("alert: tell", "python", inner))
        .node("tell", fetch("lua", "result = config.message"))
        .node("environ", fetch("python", environ))
        .node("echo", fetch_under("keep: 5", "lua", "result = config.t"));
    let command = project.command("serve --allow-env BOT");
    let mut server = command.env("BOT", TOKEN).serve();
    server.call("environ", json!({})).has("bad ***");

    let id = server.call("outer", json!({})).data();
    let run = server.ended(id.as_str().unwrap());
    assert_eq!(run["params"], json!({"t": "***", "wrapped": "[\"***\"]"}));
    assert_eq!(run["logs"], json!(["***"]));
    let alert = eventually("the alert", || server.runs("slug=tell&status=ok").pop());
    for text in [run["error"].to_string(), alert.to_string()] {
        assert!(text.contains("***") && !text.contains("long-"), "{text}");
    }

    assert_eq!(server.call("echo", json!({"t": TOKEN})).data(), TOKEN);
    let run = server.runs("slug=echo").remove(0);
    assert_eq!(
        (&run["params"]["t"], &run["data"]),
        (&json!("***"), &json!(TOKEN))
    );
    assert!(!server.stop(Signal::TERM).stderr.contains("long-"));
}

#[test]
fn a_short_variable_is_masked_if_its_name_says_that_it_is_a_secret() {
    let variables = [
        ("DB_PASSWORD", "hunter2"),
        ("DOOR_PIN", "4711"),
        ("LED_PIN", "17"),
        ("TOKEN_ROOM", "cellar"),
    ];
    let project = Project::new();
    let values = variables
        .map(|(name, _)| format!("env.get('{name}')"))
        .join(" .. ' ' .. ");
    project.node("n", fetch("lua", &format!("error({values})")));
    let mut command = project.command("call n");
    for (name, value) in variables {
        command = command.arg("--allow-env").arg(name).env(name, value);
    }
    assert_eq!(
        command.json().error("fence_error")["message"],
        "*** *** 17 cellar"
    );
}

#[test]
fn a_run_masks_the_parameters_that_are_named_as_secrets_and_a_retry_still_gets_them() {
    let project = Project::new();
    let code = "result = #config.password + #config.accounts[1].apiKey";
    project.node("n", fetch("lua", code));
    let server = project.serve("");
    let given = |secret: &str| {
        let accounts = json!([{"apiKey": secret, "pin": 17, "bypass": "north"}]);
        json!({"password": secret, "accounts": accounts, "tokens": "many"})
    };
    let first = server.start_run("n", given("hushed"));
    server.ended(&first);
    let retry = server.post(&format!("/api/runs/{first}/retry"), json!({}));
    server.ended(retry.field("run")["id"].as_str().unwrap());
    let runs = server.runs("slug=n");
    let shown = runs.iter().map(|run| json!([run["params"], run["data"]]));
    let expected = json!([given("***"), 12]);
    assert_eq!(Vec::from_iter(shown), [expected.clone(), expected]);
}
