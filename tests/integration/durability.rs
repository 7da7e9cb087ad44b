//! A poke loses nothing and damages nothing, whatever else happens to the file or the process.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;
use std::time::Duration;

use crate::rig::{Project, Signal, binary, fetch, json, require};

const LIST: &str =
    "# Log\n\n## config\n```yaml\nitems: []  # appended to\n```\n\n## notes\nLast words.\n";

fn items(project: &Project) -> Vec<String> {
    serde_json::from_value(project.json("peek n:config.items").field("value")).unwrap()
}

#[test]
fn eight_processes_appending_fifty_items_each_leave_four_hundred() {
    let project = &Project::new();
    project.node("n", LIST);
    thread::scope(|threads| {
        for writer in 0..8 {
            threads.spawn(move || {
                for item in 0..50 {
                    project
                        .run(&format!("poke n:config.items w{writer}-{item} --op append"))
                        .success();
                }
            });
        }
    });
    let mut found = items(project);
    found.sort();
    found.dedup();
    assert_eq!((found.len(), items(project).len()), (400, 400));
}

#[test]
fn processes_that_create_one_node_at_once_all_land() {
    let project = &Project::new();
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                project
                    .run("poke new/n:config.hits 1 --op increment --create")
                    .success()
            });
        }
    });
    assert_eq!(project.json("peek new/n:config.hits").field("value"), 8);
}

#[test]
fn a_killed_server_leaves_a_whole_file_with_every_acknowledged_poke() {
    let project = Project::new();
    for round in 0..50 {
        project.node("n", LIST);
        let mut server = project.serve("");
        let (address, (first, has_begun)) = (server.address.clone(), std::sync::mpsc::channel());
        let keep_poking = |writer| {
            let acknowledged = |item: &String| {
                let poke = json!({"path": "config.items", "operation": "append", "value": item});
                let request = crate::rig::Request::new(&address, "POST", "/api/poke/n")
                    .body(poke.to_string());
                let status = request.try_send().map(|reply| reply.status);
                first.send(()).unwrap();
                status.is_ok_and(|status| status == 200)
            };
            (0..)
                .map(|item| format!("w{writer}-{item}"))
                .take_while(acknowledged)
                .collect::<Vec<_>>()
        };
        let acknowledged: Vec<_> = thread::scope(|threads| {
            let writers = [0, 1, 2, 3].map(|writer| threads.spawn(move || keep_poking(writer)));
            has_begun.recv().unwrap();
            thread::sleep(Duration::from_micros(round * 300));
            server.stop(Signal::KILL);
            writers
                .into_iter()
                .flat_map(|writer| writer.join().unwrap())
                .collect()
        });
        let found = items(&project);
        assert!(!acknowledged.is_empty() && acknowledged.iter().all(|item| found.contains(item)));
        assert!(
            project
                .read("nodes/n.md")
                .ends_with("```\n\n## notes\nLast words.\n")
        );
    }
    let entries = fs::read_dir(project.path("nodes")).unwrap().flatten();
    assert!(entries.filter(|entry| entry.path().is_file()).count() <= 2);
}

/// The writes, syncs and renames that a command completes, in order, up to its answer.
#[cfg(target_os = "linux")]
fn steps_to_disk(project: &Project, arguments: &str) -> Vec<String> {
    require("strace");
    let strace = project
        .program("strace")
        .args("--follow-forks --successful-only --decode-fds=path --output=trace")
        .arg("--trace=/^(p?write|f(data)?sync|rename)");
    let command = strace.arg(binary()).args(arguments);
    command.args("--data data").json().field("etag");

    let root = project.root().canonicalize().unwrap();
    let step = |line: &str| {
        let (call, arguments) = line.split_once('(')?;
        if call.contains("rename") {
            return Some("rename".to_owned());
        }
        if arguments.starts_with("1<") {
            return Some("answer".to_owned());
        }
        let file = arguments.split(['<', '>']).nth(1)?;
        let file = file.strip_prefix(root.to_str()?)?;
        // The history's folder is made, synced into the root and written on another thread.
        if file.is_empty() || file.starts_with("/data") {
            return None;
        }
        let verb = if call.contains("sync") {
            "sync"
        } else {
            "write"
        };
        Some(format!("{verb} {file}"))
    };
    let mut steps: Vec<_> = project.read("trace").lines().filter_map(step).collect();
    steps.dedup();
    steps
}

/// Only a power cut would show a missing sync, so this looks at the system calls.
#[test]
#[cfg(target_os = "linux")]
fn a_save_syncs_the_file_before_the_rename_and_the_folder_after_it() {
    let project = Project::new();
    project.node("n", LIST);
    assert_eq!(
        steps_to_disk(&project, "poke n:notes New."),
        [
            "write /nodes/.n.md.poke",
            "sync /nodes/.n.md.poke",
            "rename",
            "sync /nodes",
            "answer"
        ]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_new_node_is_synced_with_every_folder_that_was_made_for_it() {
    assert_eq!(
        steps_to_disk(&Project::new(), "poke a/b/n:notes New. --create"),
        [
            "sync /nodes/a",
            "sync /nodes",
            "write /nodes/a/b/.n.md.new",
            "sync /nodes/a/b/.n.md.new",
            "rename",
            "sync /nodes/a/b",
            "answer"
        ]
    );
}

#[test]
fn a_full_disk_gives_io_and_the_old_file() {
    require("unshare");
    let project = Project::new();
    project.file("n.md", LIST);
    let script = r#"mount -t tmpfs -o size=16k none nodes && cp n.md nodes/ || exit 9
        cat /dev/zero >nodes/filler 2>/dev/null
        "$0" poke n:config.items x --op append
        cmp n.md nodes/n.md && ls -A nodes"#;
    let run = project
        .program("unshare")
        .args("--map-root-user --mount sh -c")
        .arg(script)
        .arg(binary())
        .run();
    assert_eq!(
        run.success().stderr_has("error[io]").stdout,
        "filler\nn.md\n"
    );
}

#[test]
fn a_limit_on_file_sizes_gives_io_too() {
    let project = Project::new();
    project.node("n", LIST);
    let script = r#"ulimit -f 1; exec "$0" poke n:notes "$1""#;
    let run = project
        .program("sh")
        .arg("-c")
        .arg(script)
        .arg(binary())
        .arg("x".repeat(4096))
        .run();
    run.failure().stderr_has("error[io]");
    assert_eq!(project.read("nodes/n.md"), LIST);
}

#[test]
fn a_poke_keeps_the_mode_and_the_link() {
    let project = Project::new();
    project.node("real/n", LIST);
    let real = project.path("nodes/real/n.md");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real/n.md", project.path("nodes/n.md")).unwrap();
    project.run("poke n:notes New.").success();
    assert!(project.path("nodes/n.md").is_symlink());
    assert_eq!(
        fs::metadata(real).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(
        project.read("nodes/real/n.md"),
        LIST.replace("Last words.", "New.")
    );
}

#[test]
fn no_link_leads_out_of_the_folder() {
    let project = Project::new();
    project.file("outside/n.md", LIST);
    symlink("../outside/n.md", project.path("nodes/file.md")).unwrap();
    symlink("../outside", project.path("nodes/folder")).unwrap();
    for line in [
        "peek file:notes",
        "peek folder/n:notes",
        "poke file:notes x",
        "poke folder/new/n:notes x --create",
    ] {
        project.json(line).error("bad_request");
    }
    assert_eq!(project.json("list").field("nodes"), json!([]));
    assert_eq!(fs::read_dir(project.path("outside")).unwrap().count(), 1);
    assert_eq!(project.read("outside/n.md"), LIST);
}

#[test]
fn a_poke_may_not_grow_a_file_past_what_can_be_read() {
    let project = Project::new();
    project.node("n", LIST);
    project
        .json(&format!(
            "poke n:notes {} --max-file 1KiB",
            "x".repeat(2000)
        ))
        .error("too_large");
    project
        .json("peek n:notes --max-file 10")
        .error("too_large");
    assert_eq!(project.read("nodes/n.md"), LIST);
}

#[test]
fn another_processs_poke_is_seen_by_the_very_next_call() {
    let project = Project::new();
    project.node(
        "n",
        fetch("lua", "result = config.x") + "## config\n```yaml\nx: 0\n```\n",
    );
    let (reader, writer) = (project.serve(""), project.serve(""));
    for round in 0..100 {
        // Twice, so that the file may get its old inode back, with its old size.
        for x in [9, round % 9] {
            writer
                .post("/api/poke/n", json!({"path": "config.x", "value": x}))
                .field("etag");
        }
        assert_eq!(reader.call("n", json!({})).data(), round % 9);
    }
}

#[test]
fn a_failed_poke_does_not_fail_those_that_share_its_commit() {
    let project = Project::new();
    project.node("n", LIST);
    let server = &project.serve("");
    thread::scope(|threads| {
        for writer in 0..16 {
            threads.spawn(move || {
                let bad = json!({"path": "config.items", "operation": "increment", "value": 1});
                server.post("/api/poke/n", bad).error("bad_request");
                let good = json!({"path": "config.items", "operation": "append", "value": format!("w{writer}")});
                server.post("/api/poke/n", good).field("etag");
            });
        }
    });
    assert_eq!(items(&project).len(), 16);
}

#[test]
fn a_file_with_the_longest_name_can_be_poked() {
    let (project, slug) = (Project::new(), "n".repeat(252));
    project.node(&slug, LIST);
    project.run(&format!("poke {slug}:notes New.")).success();
    assert!(
        project
            .read(&format!("nodes/{slug}.md"))
            .ends_with("New.\n")
    );
}
