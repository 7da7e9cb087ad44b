//! The inventory and the credentials file, and that secrets stay secret.

use crate::rig::*;

const NEEDS: &str = "execution: {requires_credentials: true}";

fn with_hosts() -> Project {
    let project = Project::new();
    project.file(
        "hosts.yaml",
        "hosts: {a: {}, b: {}, c: {}, d: {}}\ngroups: {all: [a, b, c, d], x: [a]}",
    );
    project
}

#[test]
fn each_target_gets_its_own_secret_from_any_source() {
    let project = with_hosts();
    project.node(
        "n",
        tool(NEEDS, "lua", "result = context.credentials.key:reverse()"),
    );
    project.node(
        "password",
        tool(
            "execution: {credential_type: password}",
            "lua",
            "result = context.credentials.password:reverse()",
        ),
    );
    project.node("none", fetch("lua", "result = context.credentials"));
    project.file("vault/b", "from-file\r\n");
    project.file(
        "vault/keys.yaml",
        "hosts:
          a: {type: api_key, key: {env: A_KEY}}
          b: [{type: password, password: of-b}, {type: api_key, key: {file: b}}]
          C: {type: api_key, key: {env: NEVER_SET}}
        \ngroups:
          all:
          - {type: api_key, key: {command: [sh, -c, 'echo once >> asked; echo from-command']}}
          - {type: password, password: of-all}",
    );
    project.plan("[{id: k, tool: n, targets: all}, {id: p, tool: password, targets: [a, b]}, {id: n, tool: none, targets: a}]");
    let run = project
        .applying("--credentials vault/keys.yaml")
        .env("A_KEY", "from-env")
        .run();
    let data = |step: usize| each(&report_of(&run)["steps"][step]["targets"], "data");
    assert_eq!(
        data(0),
        json!(["vne-morf", "elif-morf", "dnammoc-morf", "dnammoc-morf"])
    );
    assert_eq!((data(1), data(2)), (json!(["lla-fo", "b-fo"]), json!([{}])));
    assert_eq!(project.read("vault/asked"), "once\n");
}

#[test]
fn no_secret_is_shown_even_when_a_fence_prints_it() {
    let project = with_hosts();
    let code = r#"local key = context.credentials.key
        print("the key is " .. key)
        if context.target.name == "b" then error("refused " .. url.encode(key)) end
        result = {[key] = json.encode(key), plain = key}"#;
    project.node("n", tool(NEEDS, "lua", code));
    project.node(
        "py",
        tool(
            NEEDS,
            "python",
            "print(context.credentials); raise KeyError(context.credentials['key'])",
        ),
    );
    project.node("length", fetch("lua", "result = #config.x"));
    project.file(
        "keys.yaml",
        r#"groups: {all: {type: api_key, key: 'hush"hush/99'}}"#,
    );
    project.plan(
        r#"[{id: a, tool: n, targets: a}, {id: b, tool: n, targets: b}, {id: c, tool: py, targets: c},
            {id: d, tool: length, inputs: {x: "${steps:a.a.plain}"}}]"#,
    );
    let run = project.applying("-v").run();
    let report = report_of(&run);
    assert_eq!(
        first_target(&report, 0)["data"],
        json!({"***": "\"***\"", "plain": "***"})
    );
    assert_eq!(first_target(&report, 0)["logs"], json!(["the key is ***"]));
    assert_ended(first_target(&report, 1), "failed", "refused ***");
    assert_eq!(
        first_target(&report, 3)["data"],
        3,
        "later steps see the mask"
    );
    for text in [
        run.stdout,
        run.stderr,
        project.read("plan.json"),
        project.read("plan.json.journal"),
    ] {
        assert!(!text.contains("hush"), "{text}");
    }
}

#[test]
fn a_credential_that_cannot_be_had_stops_the_plan_before_its_first_step() {
    let project = with_hosts();
    project
        .node("first", fetch("sh", "touch ran"))
        .node("n", tool(NEEDS, "lua", "result = 1"));
    project.plan("[{id: first, tool: first}, {id: n, tool: n, targets: a, depends_on: first}]");
    let own = |key: &str| format!("hosts: {{a: {{type: api_key, key: {key}}}}}");
    for (keys, words) in [
        (
            "hosts: {A: {type: api_key, key: k}}".to_owned(),
            "no credential",
        ),
        (
            "groups: {all: {type: api_key, key: k}, x: {type: api_key, key: l}}".to_owned(),
            "any of",
        ),
        (own("{env: NEVER_SET}"), "NEVER_SET: it is not set"),
        (own("{file: absent}"), "absent"),
        (own("{file: /dev/null}"), "is empty"),
        (
            own("{command: [sh, -c, 'echo locked >&2; exit 3']}"),
            "status 3: locked",
        ),
    ] {
        project.file("keys.yaml", keys);
        project
            .applying("")
            .json()
            .has("the host `a`")
            .has(words)
            .error("bad_request");
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn mistakes_in_the_files_are_named_without_showing_a_secret() {
    for (file, text, words) in [
        ("hosts.yaml", "host: {}", "did you mean `hosts`?"),
        (
            "hosts.yaml",
            "hosts: {a: {adress: x}}",
            "did you mean `address`?",
        ),
        ("hosts.yaml", "hosts: {a: {port: 70000}}", "`port` must be"),
        (
            "hosts.yaml",
            "{hosts: {web1: {}}, groups: {g: [web2]}}",
            "did you mean `web1`?",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: apikey, key: hush}}",
            "did you mean `api_key`?",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: password, pasword: hush}}",
            "did you mean `password`?",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: password, password: a,hush}}",
            "quotes",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: password, password: {hush}}}",
            "quotes",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: password, password: *hush}}",
            "line 1",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: password, password: !hush }}",
            "quotes",
        ),
        (
            "keys.yaml",
            "hosts: {a: {type: api_key, key: {evn: X}}}",
            "did you mean `env`?",
        ),
        ("keys.yaml", "hosts: {a: hush}", "expected a map"),
    ] {
        let project = Project::new();
        project
            .file("plan.json", r#"{"steps": []}"#)
            .file(file, text);
        let run = project.applying("").run().failure().stderr_has(words);
        assert!(!run.stderr.contains("hush"), "{run:?}");
    }
}

#[test]
fn a_node_has_its_own_credential_outside_plans_and_in_one_only_if_it_asks() {
    let project = Project::new();
    let code = "print(context.credentials.key) result = #(context.credentials.key or '')";
    project
        .node("n", fetch("lua", code))
        .node("other", fetch("lua", code));
    project.node("asks", tool(NEEDS, "lua", code));
    project.file(
        "keys.yaml",
        "nodes: {n: &key {type: api_key, key: hush}, asks: *key}",
    );
    let reply = project.json("call n --credentials keys.yaml");
    assert_eq!(
        (reply.data(), reply.field("logs")),
        (json!(4), json!(["***"]))
    );
    let server = project.serve("--credentials keys.yaml");
    assert_eq!(server.call("n", json!({})).data(), 4);
    assert_eq!(server.call("other", json!({})).data(), 0);
    project.plan("[{id: a, tool: n}, {id: b, tool: asks}]");
    let report = project.apply("");
    assert_eq!(
        [0, 1].map(|step| first_target(&report, step)["data"].clone()),
        [0, 4]
    );
}

#[test]
fn a_certificate_is_shown_to_a_server_that_asks_and_a_private_authority_is_trusted() {
    let project = Project::new();
    let issue = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        project.program("openssl").args(&request).run().success();
    };
    issue("ca", "");
    for name in ["server", "ann", "bo"] {
        issue(
            name,
            "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
        );
    }
    let mut server = project
        .program("python3")
        .arg("-c")
        .arg(include_str!("rig/mutual_tls.py"))
        .spawn();
    let url = server.announced("listening on ");

    let https = "execution: {connection: {type: https}, requires_credentials: true}";
    project.node(
        "lua",
        tool(https, "lua", "result = http.get(context.target.url).text"),
    );
    project.node("fence", tool(https, "http:get", &format!("url: {url}")));
    let trusting = json!({"url": url, "ca": "ca.pem"});
    let hosts = json!({"ann": trusting, "bo": trusting, "nobody": trusting, "wary": {"url": url}});
    project.file("hosts.yaml", json!({"hosts": hosts}).to_string());
    let file = |name: String| json!({"file": name});
    let of = |name: &str| json!({"type": "certificate", "cert": file(format!("{name}.pem")), "key": file(format!("{name}.key"))});
    let mut with_authority = of("bo");
    with_authority["ca"] = file("ca.pem".into());
    let keys = json!({"ann": of("ann"), "bo": of("bo"), "wary": of("ann"), "nobody": {"type": "api_key", "key": "hush"}});
    project.file(
        "keys.yaml",
        json!({"hosts": keys, "nodes": {"fence": with_authority}}).to_string(),
    );
    project.plan("[{id: a, tool: lua, targets: &all [ann, bo, nobody, wary]}, {id: b, tool: fence, targets: *all}]");

    let report = project.apply("--forks 1");
    for step in report["steps"].as_array().unwrap() {
        assert_eq!(
            each(&step["targets"], "data"),
            json!(["ann", "bo", null, null]),
            "{step:#}"
        );
        assert_eq!(step["targets"][2]["status"], "failed");
        assert_eq!(step["targets"][3]["status"], "failed");
    }
    assert_eq!(
        project.json("call fence --credentials keys.yaml").data(),
        "bo"
    );
}

#[test]
fn a_fence_sees_its_hosts_whole_entry() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = context.target"));
    project.file(
        "hosts.yaml",
        "hosts: {db: {name: other, port: 5, role: web, ports: [80], os: {v: 1.5}}}\ngroups: {db: [db]}",
    );
    project.plan("[{id: a, tool: n, targets: [db]}]");
    assert_eq!(
        first_target(&project.apply(""), 0)["data"],
        json!({"name": "db", "port": 5, "role": "web", "ports": [80], "os": {"v": 1.5}})
    );
}

#[test]
fn a_credentials_own_keys_reach_the_fence_and_are_masked() {
    let project = Project::new();
    project.node(
        "n",
        fetch(
            "lua",
            "print(context.credentials.tenant, context.credentials.token) result = #context.credentials.token",
        ),
    );
    project.file(
        "keys.yaml",
        "nodes: {n: {type: api_key, key: the-key, tenant: acme, token: hidden}}",
    );
    let reply = project.json("call n --credentials keys.yaml");
    assert_eq!(
        (reply.data(), reply.field("logs")),
        (json!(6), json!(["acme\t***"]))
    );
}
