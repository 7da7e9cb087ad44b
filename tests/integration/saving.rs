//! A poke beside other programs that save the file, and on file systems that refuse things.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::thread;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::rig::{Invocation, Project, binary, eventually, json, require};

const COUNTER: &str = "## config\n```yaml\nn: 0\n```\n\n## notes\nFirst.\n";
const INCREMENT: &str = "poke n:config.n --op increment";

fn counter() -> Project {
    let project = Project::new();
    project.node("n", COUNTER);
    project
}

/// An increment in which system calls are delayed or fail.
fn tampered(project: &Project, injection: &str) -> Invocation {
    require("strace");
    let strace = project
        .program("strace")
        .args("--follow-forks --output=trace");
    strace
        .arg(format!("--inject={injection}"))
        .arg(binary())
        .args(INCREMENT)
}

fn await_call(project: &Project, name: &str) {
    eventually(name, || {
        let trace = fs::read_to_string(project.path("trace")).ok()?;
        trace.contains(name).then_some(())
    });
}

#[test]
fn a_poke_waits_for_a_save_in_place() {
    let project = counter();
    let mut file = File::create(project.path("nodes/n.md")).unwrap();
    let (start, rest) = COUNTER.split_at(COUNTER.find("## notes").unwrap());
    file.write_all(start.as_bytes()).unwrap();
    project
        .json(&format!("{INCREMENT} --timeout 300ms"))
        .error("timeout");
    let mut poke = project.command(INCREMENT).spawn();
    file.write_all(rest.as_bytes()).unwrap();
    drop(file);
    poke.wait().success();
    assert_eq!(project.read("nodes/n.md"), COUNTER.replace('0', "1"));
}

#[test]
fn a_save_at_the_last_moment_is_not_undone() {
    let saved = COUNTER.replace("First", "Later");
    for by_rename in [true, false] {
        let project = counter();
        let mut poke = tampered(&project, "renameat2:delay_enter=1s:when=1").spawn();
        await_call(&project, "renameat2(");
        if by_rename {
            project.file("new", &saved);
            fs::rename(project.path("new"), project.path("nodes/n.md")).unwrap();
        } else {
            project.node("n", &saved);
        }
        poke.wait().success();
        assert!(project.read("nodes/n.md").ends_with("Later.\n"));
        assert!(!project.path("nodes/.n.md.poke").exists());
    }
}

#[test]
fn a_poke_is_written_just_if_it_says_so() {
    let project = counter();
    let slow = tampered(&project, "fsync:delay_exit=2s:when=1");
    let run = slow.args("--timeout 1500ms").run();
    let is_written = project.read("nodes/n.md") != COUNTER;
    assert_eq!(run.code == Some(0), is_written, "{run:?}");

    let project = counter();
    let server = &project.serve("--timeout 100ms");
    let lock = File::open(project.path("nodes/n.md")).unwrap();
    lock.lock().unwrap();
    let increment = || {
        server.post(
            "/api/poke/n",
            json!({"path": "config.n", "op": "increment"}),
        )
    };
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| increment().error("timeout"));
        }
    });
    drop(lock);
    assert_eq!(
        eventually("a poke", || increment().json().get("value").cloned()),
        1
    );
}

#[test]
fn a_poke_that_cannot_be_synced_is_taken_back() {
    let project = counter();
    let run = tampered(&project, "fsync:error=EIO:when=2").run();
    run.failure().stderr_has("error[io]");
    assert_eq!(project.read("nodes/n.md"), COUNTER);
}

#[test]
fn a_network_file_systems_refusals_are_worked_around() {
    for refusal in [
        "flock:error=EBADF:when=1",
        "renameat2:error=EINVAL:when=1",
        "fsync:error=EINVAL:when=2",
    ] {
        let project = counter();
        tampered(&project, refusal).run().success();
        assert_eq!(project.read("nodes/n.md"), COUNTER.replace('0', "1"));
        let is_opened_to_write = project.read("trace").contains("n.md\", O_RDWR");
        assert_eq!(is_opened_to_write, refusal.starts_with("flock"));
    }
}

#[test]
fn a_read_only_file_and_one_with_hard_links_are_refused() {
    let project = counter();
    let path = project.path("nodes/n.md");
    fs::hard_link(&path, project.path("twin.md")).unwrap();
    project.json(INCREMENT).has("hard links").error("forbidden");
    fs::remove_file(project.path("twin.md")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o440)).unwrap();
    project.json(INCREMENT).has("read-only").error("forbidden");
    assert_eq!(project.read("nodes/n.md"), COUNTER);
}

#[test]
fn a_poke_keeps_attributes_and_the_acl_and_inherits_none() {
    const ACL: &str = "system.posix_acl_access";
    // The kernel's form: a version, then the owner, a named user, the group, the mask and others.
    let mut acl = 2_u32.to_le_bytes().to_vec();
    for (tag, rights) in [(1_u16, 6_u16), (2, 4), (4, 0), (16, 4), (32, 0)] {
        let id = if tag == 2 {
            rustix::process::getuid().as_raw()
        } else {
            u32::MAX
        };
        acl.extend(
            [
                &tag.to_le_bytes()[..],
                &rights.to_le_bytes(),
                &id.to_le_bytes(),
            ]
            .concat(),
        );
    }
    let project = counter();
    let path = project.path("nodes/n.md");
    let read = |name| {
        let mut value = [0; 128];
        let length = getxattr(&path, name, &mut value).ok()?;
        Some(value[..length].to_vec())
    };
    let flags = XattrFlags::empty();
    setxattr(
        project.path("nodes"),
        "system.posix_acl_default",
        &acl,
        flags,
    )
    .unwrap();
    project.run(INCREMENT).success();
    assert_eq!(read(ACL), None);

    setxattr(&path, ACL, &acl, flags).unwrap();
    setxattr(&path, "user.origin", b"shed", flags).unwrap();
    project.run(INCREMENT).success();
    assert_eq!(
        (read(ACL), read("user.origin")),
        (Some(acl), Some(b"shed".to_vec()))
    );
}
