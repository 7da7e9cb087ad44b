//! Backups, restores, and files that went through a dump.

use std::fs;

use super::{counting, with_own_mounts};
use crate::rig::*;

#[test]
fn a_backup_among_writes_is_consistent_and_replaces_a_used_one() {
    let project = counting();
    project.json("backup copy").error("not_found");
    let text =
        "create table if not exists t (n); insert into t values (1); insert into t values (-1)";
    project.node("n", fetch("sql[execute=true]", text));
    let server = project.serve("");
    server.call("n", json!({})).data();
    std::thread::scope(|scope| {
        let writer =
            scope.spawn(|| (0..200).for_each(|_| drop(server.call("n", json!({})).data())));
        while !writer.is_finished() {
            project.run("backup copy").success();
            let sum = project.json("sql 'select sum(n) as sum from t' --data copy");
            assert_eq!(sum.data()[0]["sum"], 0);
        }
    });
    // A killed server leaves a log beside the copy.
    project.serve("--data copy").get("/api/call/count").data();
    project.run("backup copy").success();
    assert_eq!(project.json("call read --data copy").data(), 0);
    project.json("backup nodes/.moonfence").error("bad_request");
}

#[test]
fn a_backup_that_fails_leaves_the_earlier_one() {
    let project = counting();
    let script = r#"mkdir disk && mount -t tmpfs -o size=512k none disk || exit 9
        "$0" call count && "$0" backup disk/copy && "$0" call count
        "$0" sql 'create table t as select randomblob(2000000)' > /dev/null
        "$0" backup disk/copy || ls disk/copy && "$0" call read --data disk/copy"#;
    let run = with_own_mounts(&project, script).success();
    assert_eq!(run.stdout, "1\n2\ndata.db\n1\n", "{run:?}");
    assert!(!run.stderr.contains(".moonfence"), "{run:?}");
    run.stderr_has("no backup was made in disk/copy")
        .stderr_has("disk/copy/data.db");
}

#[test]
fn a_backup_replaces_no_file_of_another_program() {
    let project = counting();
    project.run("call count").success();
    let make = "import sqlite3; sqlite3.connect('shop/data.db').executescript(\
        'create table orders (n); pragma user_version = 1')";
    project
        .file("shop/runs.db", "")
        .file("club/runs.db", "5 km");
    project
        .program("python3")
        .arg("-c")
        .arg(make)
        .run()
        .success();
    for (folder, file) in [("shop", "shop/data.db"), ("club", "club/runs.db")] {
        let before = fs::read(project.path(file)).unwrap();
        let refusal = project.json(&format!("backup {folder}"));
        refusal.has(file).error("io");
        assert!(fs::read(project.path(file)).unwrap() == before, "{file}");
    }
}

#[test]
fn a_folder_that_has_lost_a_file_changes_nothing_in_the_earlier_backup() {
    for (name, is_emptied) in [
        ("data.db", false),
        ("data.db", true),
        ("runs.db", false),
        ("runs.db", true),
    ] {
        let project = counting();
        let write_both =
            || ["call count", "call plain --background"].map(|it| project.run(it).success());
        let copies =
            || ["copy/data.db", "copy/runs.db"].map(|it| fs::read(project.path(it)).unwrap());
        write_both();
        project.run("backup copy").success();
        let before = copies();
        write_both();
        let lost = project.path("nodes/.moonfence").join(name);
        match is_emptied {
            true => fs::write(lost, "").unwrap(),
            false => fs::remove_file(lost).unwrap(),
        }
        project
            .json("backup copy")
            .has(&format!("{name} is missing or empty"))
            .error("io");
        assert!(copies() == before, "{name}");
        project.run("backup elsewhere").success();

        write_both();
        project
            .json("backup copy")
            .has(&format!("{name} is not the file"))
            .error("io");
        assert!(copies() == before, "{name}");
    }
}

#[test]
fn files_that_went_through_a_dump_open_whole() {
    let project = counting();
    project.run("call count").success();
    project.run("call plain --background").success();
    let reload = "import os; os.mkdir('loaded')
for name in 'data.db', 'runs.db':
    dump = sqlite3.connect(f'nodes/.moonfence/{name}').iterdump()
    sqlite3.connect(f'loaded/{name}').executescript(' '.join(dump))";
    outsider(&project, reload).run().success();
    project.run("backup copy --data loaded").success();
    for data in ["loaded", "copy"] {
        let json = |line| project.json(&format!("{line} --data {data}"));
        assert_eq!(json("call read").data(), 1);
        assert_eq!(json("call count").data(), 2);
        json("call plain --background").field("run");
        assert_eq!(
            json("runs plain").field("runs").as_array().unwrap().len(),
            2
        );
    }
}

#[test]
fn unfinished_runs_are_interrupted_in_the_copy_whatever_their_retry() {
    let project = Project::new();
    let code = "while config.waits do time.sleep(1) end result = db.incr('paid')";
    project.node(
        "pay",
        fetch_under("retry: {attempts: 3, backoff: 1ms}", "lua", code),
    );
    let start = |line| {
        project.json(line).field("run")["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let running = start("call pay waits:=true --background");
    let mut server = project.serve("--timeout 10m");
    eventually("the run's start", || server.runs("status=running").pop());
    server.stop(Signal::KILL);
    let queued = start("call pay --background");
    project.run("backup copy").success();
    assert_eq!(
        project.json("runs pay").field("runs")[0]["status"],
        "queued"
    );

    let server = project.serve("--data copy");
    assert_eq!(
        server.ended(&start("call pay --background --data copy"))["data"],
        1
    );
    for id in [&running, &queued] {
        assert_eq!(server.ended(id)["status"], "interrupted");
    }
    let retry = server
        .post(&format!("/api/runs/{queued}/retry"), json!({}))
        .field("run");
    assert_eq!(server.ended(retry["id"].as_str().unwrap())["data"], 2);
}

#[test]
fn waiting_messages_are_interrupted_runs_in_the_copy() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    project.node("n", fetch_under("subscribe: t", "lua", "this is no Lua"));
    let mut server = broker.serve(&project, "");
    broker.publish_numbers("t", 1..3);
    broker.await_logged("Received PUBACK", 2);
    server.stop(Signal::TERM);
    project.run("backup copy").success();

    let code = "result = context.message.payload";
    project.node("n", fetch_under("subscribe: t", "lua", code));
    let server = broker.serve(&project, "--data copy");
    let results = |count| {
        let runs = eventually("the runs", || {
            Some(server.runs("status=ok")).filter(|it| it.len() >= count)
        });
        Vec::from_iter(runs.iter().rev().map(|run| run["data"].clone()))
    };
    broker.publish("t", "3");
    assert_eq!(results(1), ["3"]);
    assert_eq!(server.runs("status=interrupted").len(), 2);
    project.run("runs n --retry-failed --data copy").success();
    assert_eq!(results(3), ["3", "1", "2"]);
}
