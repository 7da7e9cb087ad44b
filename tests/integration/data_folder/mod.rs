//! The data folder among kills, other processes, and disks that fail.

mod backups;
mod retention;
mod runs_of_writes;
mod suite_isolation;
mod syncing;

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crate::rig::*;

fn counting() -> Project {
    let project = Project::new();
    project.node("count", fetch("lua", "result = db.incr('n')"));
    project.node("read", fetch("lua", "result = db.get('n') or 0"));
    project.node("plain", fetch("lua", "result = 'plain'"));
    project
}

/// Runs a script in which `$0` is the binary, and mounts are its own.
fn with_own_mounts(project: &Project, script: &str) -> Run {
    require("unshare");
    let shell = project
        .program("unshare")
        .args("--map-root-user --mount sh -c");
    shell.arg(script).arg(binary()).run()
}

#[test]
fn the_folder_is_private_and_the_nodes_owners() {
    let project = counting();
    if rustix::process::geteuid().is_root() {
        chown(project.path("nodes"), Some(1234), Some(1234)).unwrap();
    }
    let owner = project.path("nodes").metadata().unwrap().uid();
    let server = project.serve("");
    server.get("/api/call/count").data();
    for name in ["", ".gitignore", "data.db", "data.db-wal", "data.db-shm"] {
        let made = project
            .path("nodes/.moonfence")
            .join(name)
            .metadata()
            .unwrap();
        assert_eq!((made.uid(), made.mode() & 0o077), (owner, 0), "{name}");
    }
    let size = project.path(DATA).metadata().unwrap().len();
    let metrics = server.get("/metrics").body;
    let gauge = metrics
        .split("moonfence_database_bytes{file=\"data.db\"} ")
        .nth(1)
        .unwrap();
    assert!(gauge.lines().next().unwrap().parse::<u64>().unwrap() >= size.max(1));
}

#[test]
fn any_folder_can_be_named_and_one_in_use_is_not_hidden() {
    let project = counting();
    let command = project.command("call count");
    command
        .env("MOONFENCE_DATA", "file:a b/100%?#é")
        .run()
        .success();
    assert_eq!(project.read("file:a b/100%?#é/.gitignore"), "*\n");
    assert!(!project.path("file:a b/100%?#é/data.db-wal").exists());
    project.run("call count --data .").success();
    assert!(project.path("data.db").exists() && !project.path(".gitignore").exists());
}

#[test]
fn a_kill_among_writes_loses_nothing_acknowledged() {
    let project = counting();
    let code = "db.sql('create table if not exists pairs (n); insert into pairs values (1); insert into pairs values (-1)')
        result = db.incr('n')";
    project.node("n", fetch("lua", code));
    for round in 0..8 {
        let (mut server, highest) = (project.serve(""), AtomicI64::new(0));
        let address = server.address.clone();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    while let Ok(reply) = Request::new(&address, "GET", "/api/call/n").try_send() {
                        highest.fetch_max(reply.data().as_i64().unwrap(), Ordering::SeqCst);
                    }
                });
            }
            eventually("a write", || {
                (highest.load(Ordering::SeqCst) > 0).then_some(())
            });
            std::thread::sleep(Duration::from_millis(round * 13));
            server.stop(Signal::KILL);
        });
        let stored = project.json("call read").data().as_i64().unwrap();
        assert!(stored >= highest.into_inner());
        let check = "print(*db.execute('select sum(n), integrity_check from pairs, pragma_integrity_check'))";
        outsider(&project, check).run().stdout_has("(0, 'ok')");
    }
}

#[test]
fn two_servers_and_commands_count_together_from_the_first_write() {
    let project = counting();
    let servers = [
        project.serve("--timeout 60s"),
        project.serve("--timeout 60s"),
    ];
    let count = |who: usize| match servers.get(who % 3) {
        Some(server) => server.get("/api/call/count"),
        None => project.json("call count --timeout 60s"),
    };
    let mut counts: Vec<_> = std::thread::scope(|scope| {
        let caller =
            |who| scope.spawn(move || [(); 15].map(|()| count(who).data().as_i64().unwrap()));
        let callers: Vec<_> = (0..9).map(caller).collect();
        callers
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=9 * 15));
}

#[test]
fn a_write_that_timed_out_behind_a_lock_never_happens() {
    let project = counting();
    project.node(
        "hasty",
        fetch("lua[timeout=200ms]", "result = db.incr('n', 100)"),
    );
    let server = project.serve("");
    server.get("/api/call/count").data();
    let mut holder = outsider(&project, HOLD_LOCK).spawn();
    holder.announced("locked");
    server.get("/api/call/hasty").error("timeout");
    assert_eq!(server.get("/api/call/read").data(), 1);
    drop(holder);
    assert_eq!(server.get("/api/call/count").data(), 2);
}

#[test]
fn a_damaged_or_newer_file_is_named_and_untouched() {
    let project = counting();
    project.run("call count").success();
    let mut damaged = fs::read(project.path(DATA)).unwrap();
    damaged[4096..].fill(0xAB);
    outsider(
        &project,
        "db.execute('pragma user_version = 2'); db.close()",
    )
    .run()
    .success();
    let newer = fs::read(project.path(DATA)).unwrap();
    for (bytes, said) in [
        (newer, "format is 2"),
        (damaged, "malformed"),
        (vec![7; 9000], "not a database"),
    ] {
        project.file(DATA, &bytes);
        for command in ["call count", "call read", "backup copy"] {
            project.json(command).has("data.db").has(said).error("io");
        }
        assert_eq!(project.json("call plain").data(), "plain");
        assert!(fs::read(project.path(DATA)).unwrap() == bytes, "{said}");
    }
}

#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let project = counting();
    project.node(
        "big",
        fetch("lua", "db.set('big', ('x'):rep(2000000)) result = 0"),
    );
    let script = r#"mkdir disk && mount -t tmpfs -o size=1m none disk || exit 9
        export MOONFENCE_DATA=disk/data
        "$0" call count
        "$0" call big
        "$0" sql 'create table t as select zeroblob(2000000)'
        cat /dev/zero > disk/filler 2> /dev/null
        "$0" call count; "$0" call read; "$0" call plain
        rm disk/filler; "$0" call count"#;
    let run = with_own_mounts(&project, script).success();
    assert_eq!(run.stdout, "1\n1\nplain\n2\n", "{run:?}");
    assert_eq!(
        run.stderr
            .matches("error[io]: can't use disk/data/data.db")
            .count(),
        3,
        "{run:?}"
    );
}

#[test]
fn a_read_only_folder_is_read_and_not_written() {
    let project = counting();
    project.run("call count").success();
    let script = r#"mount --bind -o ro nodes nodes || exit 9
        "$0" call count; "$0" call count --data nodes/new
        "$0" call read; "$0" call plain; "$0" backup copy && "$0" call count --data copy"#;
    let run = with_own_mounts(&project, script).success();
    assert_eq!(run.stdout, "1\nplain\n2\n", "{run:?}");
    run.stderr_has("error[io]: can't use nodes/.moonfence/data.db")
        .stderr_has("nodes/new/data.db");
}

#[test]
fn a_server_does_not_go_on_writing_to_a_deleted_file() {
    let project = counting();
    let server = project.serve("");
    server.get("/api/call/count").data();
    server.get("/api/call/read").data();
    fs::remove_dir_all(project.path("nodes/.moonfence")).unwrap();
    assert_eq!(server.get("/api/call/count").data(), 1);
    assert_eq!(project.json("call count").data(), 2);
    assert_eq!(server.get("/api/call/read").data(), 2);
}

#[test]
fn the_log_stays_bounded_beside_readers_that_overlap() {
    let project = counting();
    project.node(
        "write",
        fetch(
            "lua",
            "db.set('k', tostring(db.incr('n') % 10):rep(500000)) result = 0",
        ),
    );
    let server = project.serve("--timeout 60s");
    server.get("/api/call/count").data();
    let read = "pair = [db, sqlite3.connect('nodes/.moonfence/data.db', isolation_level=None)]
print('reading', file=sys.stderr)
while True:
    pair[0].execute('begin'); pair[0].execute('select count(*) from moonfence_keys').fetchall()
    pair[1].rollback(); pair.reverse(); time.sleep(0.02)";
    let mut reader = outsider(&project, read).spawn();
    reader.announced("reading");
    for _ in 0..120 {
        server.get("/api/call/write").data();
        let log = project.path(&format!("{DATA}-wal")).metadata().unwrap();
        assert!(log.len() < 40 << 20);
    }
}
