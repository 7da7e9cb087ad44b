//! When the writes of `db` reach the disk. Only a power cut would show a missing sync, so these
//! tests look at the system calls.

use crate::rig::*;

/// The binary under strace, which logs the syncs of `data.db`'s log and what leaves the process.
fn traced(project: &Project, strace_options: &str, arguments: &str) -> Invocation {
    require("strace");
    let strace = project.program("strace").args(strace_options);
    let strace = strace.args("--follow-forks --decode-fds=path --output=trace");
    let strace = strace.arg("--trace=/^(fdatasync|write|connect|rename)");
    strace.arg(binary()).args(arguments)
}

fn steps(project: &Project) -> Vec<&'static str> {
    let step = |line: &str| match line {
        _ if line.contains("fdatasync(") && line.contains("data.db-wal") => Some("sync"),
        _ if line.contains("connect(") && line.contains("AF_INET") => Some("request"),
        _ if line.contains("rename") && line.contains("other.md") => Some("poke"),
        _ if line.contains("write(") && line.contains("/outside>") => Some("file"),
        _ if line.contains("write(1<") && line.contains('{') => Some("answer"),
        _ => None,
    };
    let trace = project.read("trace");
    let mut steps: Vec<_> = trace.lines().filter_map(step).collect();
    steps.dedup_by(|step, before| *step == "answer" && step == before);
    steps
}

#[test]
fn a_loop_of_writes_has_one_sync_however_its_call_ends() {
    let writes = "db.sql('create table t (a)')
        for n = 1, 100 do db.record('t', n) db.incr('n') db.sql('insert into t values (?)', {n}) end";
    for ending in ["result = 1", "error('no')", "while true do end"] {
        let project = Project::new();
        project.node("n", fetch("lua", &format!("{writes}\n{ending}")));
        project.node("read", fetch("lua", "result = db.get('n')"));
        traced(
            &project,
            "--seccomp-bpf",
            "call n --timeout 4s --format json",
        )
        .run();
        assert_eq!(steps(&project), ["sync", "answer"], "{ending}");
        assert_eq!(project.json("call read").data(), 100);
    }
}

#[test]
fn a_write_is_synced_before_the_call_acts_on_anything_else() {
    let upstream = Upstream::start(|_| Response::new(200, "ok"));
    let request = format!("http.get('{}')", upstream.url);
    for (act, step) in [
        (request.clone(), "request"),
        (format!("parallel({{function() {request} end}})"), "request"),
        ("poke('other:notes', 'New.')".to_owned(), "poke"),
    ] {
        let project = Project::new();
        project.node("other", "## notes\nOld.\n");
        project.node("n", fetch("lua", &format!("db.incr('n') {act} result = 1")));
        traced(&project, "", "call n").json().data();
        assert_eq!(steps(&project), ["sync", step, "answer"], "{act}");
    }
}

#[test]
fn each_of_pythons_writes_waits_for_its_sync() {
    let project = Project::new();
    let code = "for _ in range(2):
    db.incr('n')
    with open('outside', 'w') as file: file.write('told')
result = 1";
    project.node("n", fetch("python", code));
    traced(&project, "", "call n").json().data();
    assert_eq!(steps(&project), ["sync", "file", "sync", "file", "answer"]);
}

#[test]
fn a_failed_sync_fails_the_call_even_if_the_fence_catches_it() {
    for code in [
        "db.incr('n')",
        "db.incr('n') pcall(call, 'other') pcall(call, 'other')",
    ] {
        let project = Project::new();
        project.node("n", fetch("lua", &format!("{code} result = 1")));
        project.node("other", fetch("lua", "result = 1"));
        let reply = traced(&project, "--inject=fdatasync:error=EIO", "call n").json();
        reply.has("data.db").error("io");
    }
}

#[test]
fn after_a_failed_sync_the_next_empties_the_log() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = db.incr('n')"));
    // With `--daemonize` the server is the child that the test stops.
    let options = "--daemonize --inject=fdatasync:error=EIO:when=1";
    let server =
        Server::once_ready(traced(&project, options, "serve --listen 127.0.0.1:0").spawn());
    server.get("/api/call/n").error("io");
    assert_eq!(server.get("/api/call/n").data(), 2);
    // The second call's page may have come after the checkpoint. The tables' pages are gone.
    let log = project.path(&format!("{DATA}-wal"));
    assert!(log.metadata().unwrap().len() < 2 * 4096);
    assert_eq!(server.get("/api/call/n").data(), 3);
}

#[test]
fn the_writes_of_a_cancelled_run_are_synced() {
    let project = Project::new();
    project.node("n", fetch("lua", "db.incr('n') while true do end"));
    project.node("read", fetch("lua", "result = db.get('n') or 0"));
    let serve = "serve --listen 127.0.0.1:0 --timeout 10m";
    let server = Server::once_ready(traced(&project, "--daemonize --seccomp-bpf", serve).spawn());
    let id = server.start_run("n", json!({}));
    eventually("the write", || {
        (server.get("/api/call/read").data() == 1).then_some(())
    });
    assert!(!steps(&project).contains(&"sync"));
    server
        .post(&format!("/api/runs/{id}/cancel"), json!({}))
        .field("run");
    eventually("its sync", || {
        steps(&project).contains(&"sync").then_some(())
    });
}

#[test]
fn sql_is_synced_before_its_answer() {
    let project = Project::new();
    project.node("n", fetch("sql[execute=true]", "insert into t values (1)"));
    for command in ["sql 'create table t (a)'", "call n"] {
        traced(&project, "", command).json().data();
        assert_eq!(steps(&project), ["sync", "answer"], "{command}");
    }
}
