//! Background runs, their history, and the ways to reach them.

use crate::rig::*;

const FOR_EVER: &str = "print('begun')\ntime.sleep(600)\nresult = 1";

fn column(runs: &[Value], field: &str) -> Value {
    runs.iter().map(|run| run[field].clone()).collect()
}

fn post(server: &Server, id: &str, action: &str) -> Reply {
    server.post(&format!("/api/runs/{id}/{action}"), json!({}))
}

#[test]
fn a_run_queued_from_the_shell_waits_for_a_server_and_types_its_parameters() {
    let project = Project::new();
    let config = "## config\n```yaml\nsize: 1\nlimits: {low: 1, high: 2}\n```\n";
    let code = "print('at', config.size)\nresult = config.limits";
    project.node("n", format!("{config}{}", fetch("lua", code)));
    assert_eq!(project.json("runs").field("runs"), json!([]));
    project
        .json("call n size=big --background")
        .error("bad_request");
    project
        .json("call n --background --persist")
        .error("bad_request");
    project
        .json("call n --background --read-only")
        .error("forbidden");
    project
        .json("call n:absent --background")
        .error("not_found");
    assert!(!project.path("nodes/.moonfence").exists());

    let queued = project.run("call n size=5 limits.high=9 --background");
    let id = queued.success().stdout.trim().to_owned();
    project
        .run("runs n")
        .stdout_has(&format!("{id}  n     background  queued"));
    let _server = project.serve("");
    let followed = project.run(&format!("runs --follow {id}")).success();
    assert_eq!(
        followed.stdout,
        "at\t5\n{\n  \"high\": 9,\n  \"low\": 1\n}\n"
    );
    let mut run = project.json(&format!("runs --show {id}")).field("run");
    assert!(run["time"].take().is_string() && run["seconds"].take().is_f64());
    let expected = json!({
        "id": id, "slug": "n", "trigger": "background", "caller": null, "status": "ok",
        "time": null, "seconds": null, "attempts": 1, "params": {"size": 5, "limits": {"high": 9}},
        "data": {"low": 1, "high": 9}, "error": null, "logs": ["at\t5"],
    });
    assert_eq!(run, expected);
}

#[test]
fn runs_go_oldest_first_and_are_listed_newest_first() {
    let project = Project::new();
    let code = "result = state.incr('turn')\nassert(result ~= 2)";
    project
        .node("a", fetch("lua", code))
        .node("b", fetch("lua", code));
    let queue = |slug| {
        project
            .json(&format!("call {slug} --background"))
            .field("run")["id"]
            .take()
    };
    let ids = ["a", "a", "b", "a", "b"]
        .map(queue)
        .map(|id| id.as_str().unwrap().to_owned());
    let server = project.serve("--max-calls 4");
    ids.iter().for_each(|id| drop(server.ended(id)));
    for (query, expected) in [
        (String::new(), json!([5, 4, 3, null, 1])),
        ("slug=a&limit=2".into(), json!([4, null])),
        (format!("status=ok&before={}", ids[3]), json!([3, 1])),
        (format!("slug=b&before={}", ids[4]), json!([3])),
    ] {
        assert_eq!(column(&server.runs(&query), "data"), expected, "{query}");
    }
    server.get("/api/runs?status=fine").error("bad_request");
    server.get("/api/runs?limit=-1").error("bad_request");
    server.get("/api/runs/nothing").error("not_found");
    let remote = project.json(&format!("runs b --limit 1 --server {}", server.url));
    assert_eq!(remote.field("runs")[0]["data"], 5);
    assert_eq!(project.json("peek b:.runs[1].data").field("value"), 3);
    let metrics = server.get("/metrics");
    metrics.has("moonfence_runs_queued 0\n");
    metrics.has("moonfence_database_bytes{file=\"runs.db\"} ");
    metrics.has("moonfence_runs_total{status=\"failed\"} 1\n");
    metrics.has("moonfence_calls_total{node=\"b\",trigger=\"background\"} 2\n");
}

#[test]
fn the_call_token_starts_and_reads_a_run_and_no_more() {
    let project = Project::new();
    let text = format!(
        "## config\n```yaml\nx: 1\n```\n{}",
        fetch("lua", "result = config.x")
    );
    project.node("n", &text);
    let command = project
        .command("serve --persist")
        .env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let send = |method, path: &str, token: &str| {
        let request = server.request(method, path);
        request
            .header("Authorization", &format!("Bearer {token}"))
            .send()
    };
    for token in ["call", "full"] {
        let run = send("POST", "/api/call/n?x=2&_background=1", token).field("run");
        let path = format!("/api/runs/{}", run["id"].as_str().unwrap());
        assert_eq!(
            send("GET", &format!("{path}?wait=50s"), "call").field("run")["data"],
            2
        );
        assert_eq!(server.get(&path).status, 401);
        for action in ["cancel", "retry"] {
            send("POST", &format!("{path}/{action}"), "call").error("forbidden");
        }
    }
    send("GET", "/api/runs", "call").error("forbidden");
    send("GET", "/api/call/n?_background=true", "full").error("bad_request");
    assert_eq!(project.read("nodes/n.md"), text);
}

#[test]
fn fences_start_and_read_runs_in_both_languages() {
    let project = Project::new();
    project.node("work", fetch("lua", "result = config.n + 1"));
    let lua = "local id = runs.start('work', {n = 1}, {delay = config.delay})\n\
               result = {id, runs.get(id).params, runs.get('none') == nil}";
    let python = "id = runs.start('work', {'n': 1}, delay=config['delay'])\n\
                  result = [id, runs.get(id)['params'], runs.get('none') is None]";
    project
        .node("lua", fetch("lua", lua))
        .node("python", fetch("python", python));
    let server = project.serve("");
    for slug in ["lua", "python"] {
        let [late, soon] = [3600.0, 0.2].map(|it| server.call(slug, json!({"delay": it})).data());
        assert_eq!((&soon[1], &soon[2]), (&json!({"n": 1}), &json!(true)));
        assert_eq!(server.ended(soon[0].as_str().unwrap())["data"], 2);
        assert_eq!(server.run(late[0].as_str().unwrap())["status"], "queued");
        server
            .get(&format!("/api/call/{slug}?delay=1"))
            .error("forbidden");
        server.call(slug, json!({"delay": -1})).error("bad_request");
    }
}

#[test]
fn retry_doubles_its_pause_and_spares_what_cannot_mend() {
    let project = Project::new();
    let retried = |code| fetch_under("retry: {attempts: 3, backoff: 100ms}\nkeep: 9", "lua", code);
    project.node("n", retried("error('try ' .. state.incr('tries'))"));
    project.node("refused", retried("result = call('n', {_nope = 1})"));
    let server = project.serve("");
    let started = std::time::Instant::now();
    let id = server.start_run("n", json!({"x": 1}));
    let run = server.ended(&id);
    assert!(started.elapsed().as_millis() >= 300);
    assert_eq!(
        (&run["status"], &run["attempts"]),
        (&json!("failed"), &json!(3))
    );
    assert_eq!(run["error"]["message"], "try 3");

    let again = post(&server, &id, "retry").field("run");
    let again = server.ended(again["id"].as_str().unwrap());
    assert_eq!(again["params"], json!({"x": 1}));
    assert_eq!(again["error"]["message"], "try 6");

    assert_eq!(
        server.ended(&server.start_run("refused", json!({})))["attempts"],
        1
    );
    server.call("n", json!({})).has("try 7");
    assert_eq!(server.runs("limit=1")[0]["status"], "failed");
}

#[test]
fn a_scheduled_run_is_retried_before_the_next_begins() {
    let project = Project::new();
    let metadata = "every: 20ms\nretry: {attempts: 3, backoff: 100ms}";
    let code = "result = state.incr('tries')\nassert(result > 2)";
    project.node("n", fetch_under(metadata, "lua", code));
    let server = project.serve("");
    let runs = eventually("two runs", || {
        Some(server.runs("status=ok&limit=999")).filter(|it| it.len() > 1)
    });
    let first = runs.last().unwrap();
    assert_eq!((&first["attempts"], &first["data"]), (&json!(3), &json!(3)));
    assert_eq!(first["trigger"], "schedule");
}

#[test]
fn cancel_stops_queued_and_running_runs_from_any_process() {
    let project = Project::new();
    let metadata = "concurrency: 1\nretry: {attempts: 5}";
    project.node(
        "n",
        fetch_under(metadata, "sh[timeout=1h]", "echo $$\nsleep 600"),
    );
    project.node(
        "spin",
        fetch("lua[timeout=1h]", "print('begun')\nwhile true do end"),
    );
    let server = project.serve("--threads 1");
    let [first, second, third] = [(); 3].map(|()| server.start_run("n", json!({})));
    assert_eq!(
        post(&server, &second, "cancel").field("run")["status"],
        "cancelled"
    );
    for (id, flags) in [
        (first, format!("--server {}", server.url)),
        (third, String::new()),
    ] {
        let pid = eventually("the script", || {
            server.run(&id)["logs"][0].as_str()?.parse().ok()
        });
        project
            .run(&format!("runs --cancel {id} {flags}"))
            .success();
        assert_eq!(server.ended(&id)["status"], "cancelled");
        eventually("its end", || (!is_running(pid)).then_some(()));
        project
            .run(&format!("runs --follow {id}"))
            .failure()
            .stderr_has("cancelled");
    }
    assert_eq!(server.run(&second)["attempts"], 0);

    let spinning = server.start_run("spin", json!({}));
    server.run_with(&spinning, "logs", json!(["begun"]));
    post(&server, &spinning, "cancel");
    assert_eq!(server.ended(&spinning)["status"], "cancelled");
}

#[test]
fn long_logs_keep_their_start_and_their_end() {
    let project = Project::new();
    let scripts = [
        (
            "lua",
            "for i = 1, 5000 do print(i) end\nresult = ('x'):rep(70000)",
        ),
        (
            "python",
            "for i in range(1, 5001): print(i)\nresult = 'x' * 70000",
        ),
        (
            "sh",
            "seq 4998\nprintf '4999\\r\\n5000'\nhead -c 70000 /dev/zero | tr '\\0' '\\r'",
        ),
    ];
    for (language, code) in scripts {
        project.node(language, fetch(language, code));
    }
    let server = project.serve("--max-logs 1KiB");
    for (language, _) in scripts {
        let run = server.ended(&server.start_run(language, json!({})));
        let logs: Vec<String> = serde_json::from_value(run["logs"].clone()).unwrap();
        assert_eq!(
            (&*logs[0], &logs[logs.len() - 2..]),
            ("1", &["4999".to_owned(), "5000".to_owned()][..])
        );
        assert!(logs.contains(&format!("[{} lines left out]", 5001 - logs.len())));
        assert!(logs.concat().len() < 1024);
        assert_eq!(
            (&run["data"], &run["truncated"]),
            (&Value::Null, &json!(true))
        );
    }
}

#[test]
fn secrets_are_masked_while_a_run_lasts_and_after() {
    let upstream = Upstream::start(|request| Response::new(200, &*request.first_line));
    let project = Project::new();
    project.node(
        "ask",
        fetch("http:get", &format!("url: {}/${{env:KEY}}", upstream.url)),
    );
    let code = "local told = json.encode(call('ask'))\nprint(told)\n\
                repeat time.sleep(0.01) until state.get('go')\nresult = told";
    project.node("n", fetch("lua[timeout=1m]", code));
    project.node("go", fetch("lua", "state.set('go', true)\nresult = 1"));
    let command = project.command("serve --allow-env KEY");
    let server = command.env("KEY", "hunter2-hunter2").serve();
    let id = server.start_run("n", json!({"password": "hunter2-hunter2"}));
    let from_shell = || project.json(&format!("runs --show {id}")).field("run");
    let live = eventually("logs on disk", || from_shell()["logs"].get(0).cloned());
    let own = server.run(&id)["logs"].take();
    server.call("go", json!({}));
    for shown in [live, own, server.ended(&id)].map(|it| it.to_string()) {
        assert!(
            shown.contains("***") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}

#[test]
fn keep_makes_explicit_calls_runs_and_bounds_them() {
    let project = Project::new();
    let code = "print('in')\nassert(config.x ~= 0)\nresult = config.x";
    project.node("two", fetch_under("keep: 2\nwebhook: true", "lua", code));
    project.node("none", fetch_under("keep: 0", "lua", code));
    project.node("brief", fetch_under("keep: 50ms", "lua", code));
    project.node("usual", fetch("lua", code));
    project.node("outer", fetch("lua", "result = call('two', {x = 9})"));
    let server = project.serve("");
    for x in [0, 1, 2] {
        for slug in ["two", "none", "usual", "brief"] {
            server.call(slug, json!({"x": x}));
        }
        std::thread::sleep(std::time::Duration::from_millis(60));
    }
    server.get("/api/call/two?x=read").data();
    let kept = |slug: &str| column(&server.runs(&format!("slug={slug}&limit=999")), "params");
    assert_eq!(kept("two"), json!([{"x": 2}, {"x": 1}]));
    assert_eq!(kept("none"), json!([{"x": 0}]));
    assert_eq!(kept("brief"), json!([{"x": 2}]));
    assert_eq!(kept("usual"), json!([]));

    assert_eq!(server.call("outer", json!({})).field("logs"), json!(["in"]));
    server.post("/hook/two", json!({}));
    let runs = server.runs("slug=two");
    assert_eq!(column(&runs, "trigger"), json!(["webhook", "call"]));
    post(&server, runs[0]["id"].as_str().unwrap(), "retry").error("bad_request");

    (0..205).for_each(|x| drop(server.start_run("usual", json!({"x": x + 1}))));
    eventually("the newest 200", || {
        let kept = kept("usual");
        (kept[199] == json!({"x": 6}) && kept[200].is_null()).then_some(())
    });
}

#[test]
fn a_slip_in_the_front_matter_or_an_emptied_file_costs_no_history() {
    let project = Project::new();
    let whole = fetch_under("keep: 1000", "lua", "result = 1");
    let slips = [
        ("unclosed", whole.replace("\n---\n", "\n--\n")),
        ("unopened", whole[1..].to_owned()),
        ("emptied", String::new()),
    ];
    project.node("witness", &whole);
    slips
        .iter()
        .for_each(|(slug, _)| _ = project.node(slug, &whole));
    let mut server = project.serve("");
    for (slug, _) in &slips {
        (0..203).for_each(|_| drop(server.call(slug, json!({})).data()));
    }
    (0..2).for_each(|_| drop(server.call("witness", json!({})).data()));
    server.stop(Signal::TERM).success();
    slips
        .iter()
        .for_each(|(slug, text)| _ = project.node(slug, text));
    // A server prunes at its start, and comes to this node last.
    project.node("witness", whole.replace("1000", "1"));
    let server = project.serve("");
    eventually("the pruning", || {
        (server.runs("slug=witness").len() == 1).then_some(())
    });
    for (slug, _) in &slips {
        assert_eq!(
            server.runs(&format!("slug={slug}&limit=999")).len(),
            203,
            "{slug}"
        );
    }
    project.json("check unclosed").has("has no closing `---`");
    project.json("check unopened").has("must open with `---`");
    project
        .run("poke unclosed:metadata.tags a --allow-code")
        .failure();
}

#[test]
fn a_note_may_start_with_a_rule() {
    let project = Project::new();
    for text in [
        "---\nSome prose.\n",
        "---\nNote: this is prose.\n",
        "---\n\nkeep: the receipts\n",
        "---\n# Title\n\ntags: none\n",
        "- a list\nkeep: this\n",
    ] {
        project.node("n", format!("{text}\n{}", fetch("lua", "result = 1")));
        project.run("check").success();
        assert_eq!(project.json("call n").data(), 1, "{text}");
    }
}

#[test]
fn a_full_queue_is_busy_and_runs_leave_room_for_requests() {
    let project = Project::new();
    project.node("slow", fetch("lua[timeout=1h]", FOR_EVER));
    project.node("quick", fetch("lua", "result = 1"));
    let server = project.serve("--max-calls 1 --max-runs 2 --timeout 1s");
    let running = server.start_run("slow", json!({}));
    server.run_with(&running, "status", json!("running"));
    let queued = [(); 2].map(|()| server.start_run("quick", json!({})));
    server
        .call("quick?_background=true", json!({}))
        .error("busy");
    assert_eq!(server.call("quick", json!({})).data(), 1);
    server
        .get("/metrics")
        .has("moonfence_runs_queued 2\n")
        .has("moonfence_runs_running 1\n");
    // Longer than their time limit, which hasn't started.
    assert_eq!(
        server
            .get(&format!("/api/runs/{}?wait=1.2s", queued[0]))
            .field("run")["status"],
        "queued"
    );
    post(&server, &running, "cancel");
    assert_eq!(server.ended(&queued[1])["status"], "ok");
}

#[test]
fn the_queue_holds_64_mib_of_parameters() {
    let project = Project::new();
    let code = "local big = ('x'):rep(7 << 20)\n\
                for i = 1, 10 do\n\
                  local ok, why = pcall(runs.start, 'n', {big = big})\n\
                  if not ok then result = {i, why.kind} end\n\
                end";
    project.node("n", fetch("lua[timeout=1m]", code));
    assert_eq!(project.json("call n").data(), json!([10, "busy"]));
    let run = &project.json("runs --limit 1").field("runs")[0];
    assert_eq!(
        (&run["params"], &run["truncated"]),
        (&json!({}), &json!(true))
    );
}

#[test]
fn a_stop_gives_runs_the_timeout_and_ends_waits_for_them() {
    let project = Project::new();
    project.node(
        "brief",
        fetch("lua", "print('begun')\ntime.sleep(1)\nresult = 1"),
    );
    project.node("long", fetch("lua[timeout=1h]", FOR_EVER));
    project.node(
        "again",
        fetch_under("retry: {attempts: 2}", "lua[timeout=1h]", FOR_EVER),
    );
    let mut server = project.serve("--timeout 4s");
    for slug in ["long", "again", "brief"] {
        server.run_with(&server.start_run(slug, json!({})), "logs", json!(["begun"]));
    }
    let long = server.runs("slug=long")[0]["id"].take();
    let wait = server.request(
        "GET",
        &format!("/api/runs/{}?wait=1h", long.as_str().unwrap()),
    );
    let waiter = std::thread::spawn(move || wait.try_send());
    server.get("/healthz");
    server.stop(Signal::TERM).success();
    let _answered_or_refused = waiter.join().unwrap();
    let runs: Vec<Value> = serde_json::from_value(project.json("runs").field("runs")).unwrap();
    assert_eq!(
        column(&runs, "status"),
        json!(["ok", "queued", "interrupted"])
    );
    assert_eq!(runs[2]["logs"], json!(["begun"]));
}

#[test]
fn the_last_scheduled_run_outlasts_the_server_and_keep() {
    let project = Project::new();
    project.node("n", fetch_under("every: 5s\nkeep: 0", "lua", "result = 7"));
    project.node(
        "big",
        fetch_under("every: 1h", "lua", "result = ('x'):rep(70000)"),
    );
    let mut server = project.serve("");
    let last = |slug: &str| {
        let last = server
            .get(&format!("/api/peek/{slug}?path=.last"))
            .field("value");
        Some(last).filter(|last| last["time"].is_string())
    };
    eventually("a run", || last("n"));
    assert_eq!(
        eventually("a run", || last("big"))["data"],
        "x".repeat(70000)
    );
    server.stop(Signal::TERM).success();
    assert_eq!(project.json("peek n:.last.data").field("value"), 7);
    assert_eq!(project.json("peek n:.runs").field("value"), json!([]));
    assert_eq!(
        project.json("peek big:.last.truncated").field("value"),
        true
    );
    project.json("poke n:.runs 1").error("bad_request");
}

#[test]
fn a_server_that_runs_no_fence_leaves_the_queue_alone() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    project
        .json("call n --background --no-run")
        .error("forbidden");
    let id = project.run("call n --background").stdout;
    let server = project.serve("--no-run");
    let run = server.get(&format!("/api/runs/{}?wait=1s", id.trim()));
    assert_eq!(run.field("run")["status"], "queued");
}

#[test]
fn large_parameters_are_kept_only_of_a_run_that_failed() {
    let project = Project::new();
    project.node("n", fetch("lua", "assert(config.ok) result = #config.text"));
    let server = project.serve("");
    for (ok, size, status) in [
        (true, 60_000, 200),
        (true, 70_000, 400),
        (false, 70_000, 200),
    ] {
        let id = server.start_run("n", json!({"ok": ok, "text": "x".repeat(size)}));
        server.ended(&id);
        let retried = server.post(&format!("/api/runs/{id}/retry"), json!({}));
        assert_eq!(retried.status, status, "{retried:?}");
    }
}
