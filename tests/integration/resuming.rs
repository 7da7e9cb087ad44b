//! The journal, and `apply --resume`.

use crate::rig::*;

/// Notes its run, and then waits for the file `go` if it is asked to.
const NOTE: &str = r#"echo "$CONFIG_name" >> ran
while [ -n "$CONFIG_wait" ] && [ ! -e go ]; do sleep 0.02; done
printf %s "$CONFIG_name""#;

fn runs(project: &Project) -> Vec<String> {
    let text = std::fs::read_to_string(project.path("ran")).unwrap_or_default();
    let mut runs: Vec<String> = text.lines().map(String::from).collect();
    runs.sort();
    runs
}

/// `first` has succeeded, `once` and `again` are running, and `last` waits for `again`.
fn midway() -> (Project, Process) {
    let project = Project::new();
    project.node("note", tool("execution: {timeout: 5m}", "sh", NOTE));
    project.node(
        "safe",
        tool("execution: {timeout: 5m, retry: {attempts: 2}}", "sh", NOTE),
    );
    project.plan(
        r#"[{id: first, tool: note, inputs: {name: first}},
            {id: once, tool: note, inputs: {name: once, wait: true}, depends_on: first},
            {id: again, tool: safe, inputs: {name: again, wait: true}, depends_on: first},
            {id: last, tool: note, inputs: {name: "last-${steps:first.stdout}"}, depends_on: again}]"#,
    );
    let applying = project.applying("").spawn();
    eventually("three runs", || (runs(&project).len() == 3).then_some(()));
    (project, applying)
}

#[test]
fn after_sigkill_nothing_that_succeeded_is_repeated() {
    let (project, mut applying) = midway();
    applying.signal(Signal::KILL);
    applying.wait();
    let journal = project.read("plan.json.journal");
    project.file(
        "plan.json.journal",
        journal + r#"{"event":"end","step":"on"#,
    );
    project.file("go", "");

    let left = project.apply("--resume --dry-run");
    let would_run = [0, 1, 2].map(|step| first_target(&left, step)["would_run"].clone());
    assert_eq!(would_run, [false, false, true]);
    for _ in 0..2 {
        let report = project.apply("--resume");
        assert_eq!(
            each(&report["steps"], "status"),
            json!(["ok", "unknown", "ok", "ok"])
        );
        assert_eq!(
            runs(&project),
            ["again", "again", "first", "last-first", "once"]
        );
    }
}

#[test]
fn sigint_still_gives_a_report() {
    let (_project, mut applying) = midway();
    applying.signal(Signal::INT);
    let statuses = each(&report_of(&applying.wait())["steps"], "status");
    assert_eq!(statuses, json!(["ok", "unknown", "unknown", "skipped"]));
}

#[test]
fn a_plan_is_not_applied_twice_at_once() {
    let (project, mut applying) = midway();
    for options in ["", "--resume"] {
        project.applying(options).json().error("busy");
    }
    project.file("go", "");
    applying.wait().success();
    assert_eq!(project.apply("--resume")["status"], "ok");
    assert_eq!(runs(&project).len(), 4);
}

#[test]
fn a_journal_that_does_not_fit_is_refused_and_kept() {
    let project = Project::new();
    project.node("n", fetch("sh", NOTE));
    project.plan("[{id: a, tool: n, inputs: {name: a}}]");
    project.apply("");
    let good = project.read("plan.json.journal");
    for (journal, options, words) in [
        (
            good.replace(r#""plan":""#, r#""plan":"0"#),
            "--resume",
            "a different plan",
        ),
        (
            good.replace(r#""journal":1"#, r#""journal":2"#),
            "--resume",
            "another version",
        ),
        (
            good.replace(r#""start""#, "start"),
            "--resume",
            "damaged on line 2",
        ),
        ("my notes\n".to_owned(), "", "not a journal"),
    ] {
        project.file("plan.json.journal", &journal);
        project
            .applying(options)
            .json()
            .has(words)
            .error("bad_request");
        assert_eq!(project.read("plan.json.journal"), journal);
    }
    project
        .applying("--journal absent/journal")
        .json()
        .error("io");
    assert_eq!(runs(&project), ["a"]);

    project.file("plan.json.journal", good);
    project.apply("");
    assert_eq!(runs(&project), ["a", "a"]);
}

#[test]
fn a_job_whose_start_cannot_be_recorded_does_not_run() {
    let project = Project::new();
    project.node("n", fetch("sh", "touch ran"));
    project.plan(&format!("[{{id: {}, tool: n}}]", "a".repeat(5_000)));
    // The report goes through a pipe, which the limit on files doesn't bind.
    let command = format!("(ulimit -f 1; exec '{}' apply plan.json) | cat", binary());
    project
        .program("sh")
        .arg("-c")
        .arg(command)
        .run()
        .stdout_has("can't keep the journal");
    assert!(!project.path("ran").exists());
}
