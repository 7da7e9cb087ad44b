//! `check`, `test`, `graph` and `bench`.

mod mocking;
mod names;
mod overrides;
mod traces;

use crate::rig::{Project, Value, fetch, json};

/// The line and message of each finding of one severity.
fn findings(project: &Project, severity: &str) -> Vec<String> {
    let found = project.json("check n").field(severity);
    let describe = |finding: &Value| {
        format!(
            "{}: {}",
            finding["line"],
            finding["message"].as_str().unwrap()
        )
    };
    found.as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn check_reports_every_error_at_its_line() {
    let project = Project::new();
    project
        .node("other", "## notes\n")
        .file("nodes/lib/bad.lua", "return = 1");
    let page = [
        "{{include:absent}}",
        "```graphnode:other:notes\n```",
        "```python[execute=true]\nresult = call('gone')\n(\n```",
        "```lua[execute=true]\nresult = require('bad')\n```",
        "```json\n{\n```",
        "```luna[execute=true]\n```",
        "## template\n{% for %}",
    ];
    project.node("n", page.join("\n"));
    let lines: Vec<_> = findings(&project, "errors")
        .iter()
        .map(|error| error.split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(lines.len(), 8, "{:#?}", findings(&project, "errors"));
    assert_eq!(lines[..5], ["1", "2", "5", "6", "9"]);
    project.run("check").failure().stdout_has("nodes/n.md:5");
}

#[test]
fn check_warns_without_failing() {
    let project = Project::new();
    let code = "local result = http.get('https://a.example/x', {timeout = config.wait})";
    project.node(
        "n",
        fetch("lua", code) + "[[nowhere]]\n## south\n```yaml\nslots: [void]\n```\n## template\n",
    );
    let warnings = findings(&project, "warnings").join("\n");
    for expected in [
        "2: `result` is never",
        "3: the URL https://a.example/x",
        "3: the config key `wait`",
        "5: the link to `nowhere`",
        "slot to `void`",
        "template is empty",
    ] {
        assert!(warnings.contains(expected), "no `{expected}` in {warnings}");
    }
    project.run("check").success();
}

#[test]
fn check_does_not_warn_of_what_is_fine() {
    let project = Project::new();
    for (language, code) in [
        ("lua", "reply.write('part')"),
        (
            "lua",
            "-- config.gone, 'http://a.example'\nrest, result = config.known, config.port or 80",
        ),
        (
            "lua",
            "result, rest = config:get('url', 'http://a.example'), config.url, config.declared",
        ),
        ("python", "result: dict = {k: v for k, v in config.items()}"),
        (
            "python",
            "config['made'] = 1\nresult = f\"http://{config['known']}\" + config['made']",
        ),
    ] {
        let head =
            "---\nparams: {declared: {type: string}}\n---\n## config\n```yaml\nknown: 1\n```\n";
        project.node("n", head.to_owned() + &fetch(language, code));
        assert_eq!(findings(&project, "warnings"), [""; 0], "{code}");
    }
}

fn suite(code: &str) -> String {
    format!("## test\n```lua[execute=true]\n{code}\n```\n")
}

#[test]
fn test_counts_for_itself() {
    let project = Project::new();
    let tests = "{{test = 'a', status = 'PASS'}, {test = 'b', status = config.b or 'FAIL', details = 'off by one'}}";
    project.node(
        "n",
        suite(&format!(
            "result = {{tests = {tests}, summary = {{failed = 0}}}}"
        )),
    );
    assert_eq!(
        project.run("test").failure().stdout,
        "PASS n:test  a\nFAIL n:test  b: off by one\n1 passed, 1 failed\n"
    );
    assert_eq!(project.json("test n b=PASS").field("passed"), 2);
}

#[test]
fn a_suite_that_tests_nothing_fails() {
    let project = Project::new();
    for text in [
        suite("error('x')"),
        suite("result = 1"),
        suite("result = {tests = {}}"),
        suite("result = {tests = {{status = 'OK'}}}"),
        String::new(),
    ] {
        project.node("n", text);
        project
            .run("test n")
            .failure()
            .stdout_has("0 passed, 1 failed");
    }
}

#[test]
fn the_graph_keeps_odd_slugs_as_text() {
    let project = Project::new();
    project
        .node("a\"]", "[[end]]\n```graphnode:gone\n```\n")
        .node("end", "")
        .node("apart", "");
    let mermaid = "flowchart LR\n    n0[\"a#34;#93;\"]\n    n1[\"end\"]\n    n0 -->|links| n1\n";
    assert_eq!(project.run("graph end").stdout, mermaid);
    let dot = project
        .run("graph --format dot")
        .stdout_has(r#""a\"]" -> "gone" [label=calls];"#);
    dot.stdout_has("\"gone\" [style=dashed];")
        .stdout_has("\"apart\";");
}

#[test]
fn bench_times_real_calls_here_and_on_a_server() {
    let project = Project::new();
    project.node(
        "n",
        fetch("lua", "time.sleep(0.002) result = state.incr(config.key)"),
    );
    let server = project.serve("");
    let measure = |place: &str| {
        project
            .json(&format!(
                "bench n key=k --duration 100ms --concurrency 3 {place}"
            ))
            .field("nodes")[0]
            .take()
    };
    let (here, there) = (measure(""), measure(&format!("--server {}", server.url)));
    for measured in [&here, &there] {
        let figure = |name: &str| measured[name].as_f64().unwrap();
        assert!(
            2.0 <= figure("p50_ms")
                && figure("p50_ms") <= figure("p99_ms")
                && figure("p99_ms") <= figure("max_ms")
        );
        assert!(figure("calls") >= 3.0 && figure("calls_per_second") > 0.0);
    }
    assert!(server.call("n", json!({"key": "k"})).data().as_u64() > there["calls"].as_u64());
    project
        .run("bench n n key=k --duration 20ms")
        .success()
        .stdout_has("█");
}

#[test]
fn bench_reports_failures_and_leaves_side_effects_alone() {
    let project = Project::new();
    project.node(
        "flaky",
        fetch("lua", "assert(state.incr('n') == 1, 'worn out') result = 1"),
    );
    project.node(
        "send",
        format!(
            "---\nside_effects: true\n---\n{}",
            fetch("lua", "result = 1")
        ),
    );
    project
        .run("bench flaky --duration 20ms")
        .failure()
        .stderr_has("worn out");
    project.json("bench send").error("forbidden");
    let server = project.serve("");
    project
        .json(&format!("bench send --server {}", server.url))
        .error("forbidden");
}

/// A node that takes at least 2 ms, and fails unless `word` is `right`.
fn project_with_a_timed_node() -> Project {
    let project = Project::new();
    let code = "assert(config.word == 'right', 'wrong word') time.sleep(0.002) result = 1";
    project.node("n", fetch("lua", code));
    project
}

#[test]
fn bench_takes_parameters_from_a_file_and_then_from_words() {
    let project = project_with_a_timed_node();
    project.file("right.yaml", "word: right");
    project.file("list.yaml", "[1]");
    let bench = |rest: &str| project.run(&format!("bench n --duration 10ms --params {rest}"));
    bench("right.yaml").success();
    bench("right.yaml word=other")
        .failure()
        .stderr_has("wrong word");
    bench("list.yaml")
        .failure()
        .stderr_has("list.yaml must hold a map");
}

#[test]
fn bench_compares_a_run_with_a_saved_one() {
    let project = project_with_a_timed_node();
    let bench = "bench n word=right --duration 20ms --save run.json";
    let printed = project.json(bench).json();
    let mut saved: Value = serde_json::from_str(&project.read("run.json")).unwrap();
    assert_eq!(saved, printed);
    assert!(!saved.to_string().contains("right"));

    let check = format!("{bench} --against run.json --fail-under 0.9");
    saved["nodes"][0]["calls_per_second"] = json!(1000);
    project.file("run.json", saved.to_string());
    let slower = project.run(&check).failure().stdout_has("TO SAVED");
    slower.stderr_has("of its saved rate, which is under 0.9");
    assert_eq!(project.read("run.json"), saved.to_string());

    saved["nodes"][0]["calls_per_second"] = json!(0.01);
    project.file("run.json", saved.to_string());
    let faster = project.json(&check).field("nodes")[0].take();
    let figure = |name: &str| faster[name].as_f64().unwrap();
    assert!((figure("to_saved") * 0.01 - figure("calls_per_second")).abs() < 0.06);
    assert_ne!(project.read("run.json"), saved.to_string());
}

#[test]
fn bench_refuses_a_saved_run_that_it_cannot_compare() {
    let project = project_with_a_timed_node();
    project.node("other", fetch("lua", "result = 1"));
    let bench = |rest: &str| project.run(&format!("bench n word=right --duration 10ms {rest}"));
    bench("--save run.json").success();
    project.file("cut.json", &project.read("run.json")[..40]);
    project.file("alien.json", "{}");
    let server = project.serve("");
    let remote = format!("run.json --server {}", server.url);
    for (rest, complaint) in [
        ("absent.json", "can't read absent.json"),
        ("cut.json", "cut.json: this is not a run that --save wrote"),
        ("alien.json", "missing field"),
        ("run.json --concurrency 2", "made with --concurrency 1"),
        ("run.json --threads 2", "made with --threads 1"),
        ("run.json extra=1", "made with other parameters"),
        ("run.json other", "no rate for `other`"),
        (&remote, "made without --server"),
    ] {
        bench(&format!("--against {rest}"))
            .exits(1)
            .stderr_has(complaint);
    }
    bench("--save absent/run.json")
        .exits(1)
        .stderr_has("can't write absent/run.json");
    for misuse in [
        "--fail-under 0.9",
        "--against run.json --fail-under 0",
        "--against run.json --fail-under NaN",
        "--profile --concurrency 2",
        "--profile --save run.json",
        &format!("--profile --server {}", server.url),
    ] {
        bench(misuse).exits(2);
    }
}

fn profile_of(project: &Project, arguments: &str) -> Value {
    let timed = project.json(&format!("bench --profile {arguments}"));
    timed.field("nodes")[0]["profile"].take()
}

#[test]
fn a_profile_gives_each_stage_its_own_time() {
    let project = Project::new();
    let template = "## template\n```jinja2\n{{ data }}\n```\n";
    project.node(
        "inner",
        fetch("lua", "time.sleep(0.004) result = {{a = 1}}"),
    );
    project.node(
        "outer",
        fetch("lua", "time.sleep(0.002) result = call('inner')") + template,
    );
    project.node("caller", fetch("graphnode:inner", ""));
    project.node("plain", fetch("lua", "result = {{a = 1}}"));
    let times = |arguments: &str| {
        let profile = profile_of(&project, &format!("{arguments} --duration 30ms"));
        move |name: &str| {
            let mut stages = profile["stages"].as_array().unwrap().iter();
            stages.find(|it| it["stage"] == name).unwrap()["ms"]
                .as_f64()
                .unwrap()
        }
    };
    let outer = times("outer _format=markdown");
    assert!(outer("waiting") >= 2.0 && outer("nested_calls") >= 4.0);
    for stage in ["parameters", "fence", "template", "encoding"] {
        assert!(outer(stage) > 0.0, "no time in {stage}");
    }
    let caller = times("caller");
    assert!(caller("nested_calls") >= 4.0 && caller("waiting") == 0.0);
    let plain = times("plain");
    for stage in ["nested_calls", "waiting", "middleware", "template"] {
        assert_eq!(plain(stage), 0.0, "time in {stage}");
    }
    assert!(times("plain:table")("middleware") > 0.0);
}

#[test]
fn a_profile_finds_the_hot_line_in_a_node_a_module_or_a_called_node() {
    let project = Project::new();
    let spin = "for _ = 1, 1e6 do end";
    let hash = "local hash = crypto.sha256(text)";
    project.file(
        "nodes/lib/deep/spin.lua",
        format!("return function()\n  {spin}\nend"),
    );
    project.node("own", fetch("lua", &format!("result = 1\n{spin}")));
    project.node("caller", fetch("lua", "result = call('own')"));
    project.node("user", fetch("lua", "require('deep.spin')() result = 1"));
    let hashing =
        format!("local text = ('x'):rep(1e5)\nfor _ = 1, 50 do\n{hash}\nresult = hash end");
    project.node("native", fetch("lua", &hashing));
    for (slug, file, code) in [
        ("own", "own.md", spin),
        ("caller", "own.md", spin),
        ("user", "lib/deep/spin.lua", spin),
        ("native", "native.md", hash),
    ] {
        let hottest = profile_of(&project, &format!("{slug} --duration 300ms"))["lines"][0].take();
        let text = project.read(&format!("nodes/{file}"));
        let line = text.lines().position(|line| line.trim() == code).unwrap() + 1;
        let found = json!([hottest["file"], hottest["line"], hottest["code"]]);
        assert_eq!(found, json!([file, line, code]));
    }
    let text = project
        .run("bench --profile own --duration 300ms")
        .success();
    text.stdout_has("nested calls").stdout_has(spin);
}

#[test]
fn a_profile_keeps_the_limits() {
    let project = Project::new();
    for (runaway, options, complaint) in [
        (
            "while true do pcall(math.abs, 1) end",
            "--timeout 200ms",
            "ran past its deadline",
        ),
        (
            "local t = {} while true do t[#t + 1] = ('x'):rep(1e5) end",
            "",
            "of memory",
        ),
    ] {
        // The first two calls come before the profile starts.
        let code =
            format!("if state.incr('calls') > 2 then {runaway} end time.sleep(0.002) result = 1");
        project.node("n", fetch("lua", &code));
        let run = project.run(&format!("bench --profile n --duration 10ms {options}"));
        run.exits(1).stdout_has("STAGE").stderr_has(complaint);
    }
}

#[test]
fn check_warns_of_metadata_that_is_not_read_and_of_a_section_that_is_not_there() {
    let project = Project::new();
    let stray = "```yaml\nmetadata: {every: 5s}\n```\n";
    project.node(
        "n",
        format!("---\nSide-Effects: true\n---\n# N\n${{:nope}}\n{stray}"),
    );
    let warnings = findings(&project, "warnings").join("\n");
    for expected in [
        "`Side-Effects` is misspelt",
        "5: in `n`, there is no section or label `nope`",
        "6: this metadata is not read",
    ] {
        assert!(warnings.contains(expected), "no `{expected}` in {warnings}");
    }
}

#[test]
fn a_node_without_a_suite_fails_by_name() {
    let project = Project::new();
    project.node("n", "");
    let run = project.run("test n absent").failure();
    run.stdout_has("FAIL n\n").stdout_has("FAIL absent\n");
}

#[test]
fn check_finds_a_cycle_of_includes_once() {
    let project = Project::new();
    project
        .node("n", "{{include:other:a}} {{include:other:a}}\n")
        .node("other", "## a\nText.\n## b\n{{include:n}}\n");
    project.run("check").success();

    project.node("other", "## a\n{{include:n}}\n");
    let cycle = "2: a cycle: n:content -> other:a -> n:content";
    assert_eq!(findings(&project, "errors"), [cycle]);
    project.run("check").failure().stdout_has(" 1 error,");
}
