//! The systemd unit.

use crate::rig::*;

const UNIT: &str = include_str!("../../docs/moonfence.service");
const INSTALLED: &str = "/usr/local/bin/moonfence";

fn setting(key: &str) -> &'static str {
    let value = |line: &'static str| line.strip_prefix(key)?.strip_prefix('=');
    UNIT.lines().find_map(value).unwrap()
}

#[test]
fn systemd_has_nothing_to_say_about_the_unit() {
    let complaints = |unit: &str| {
        let project = Project::empty();
        project.file("moonfence.service", unit.replace(INSTALLED, &binary()));
        let verify = project.program("systemd-analyze");
        let run = verify.args("verify ./moonfence.service").run().success();
        // A wrong line is only warned of, and so may the machine's own units be.
        let lines = run.stderr.lines();
        Vec::from_iter(
            lines
                .filter(|it| it.contains("moonfence"))
                .map(String::from),
        )
    };
    assert_eq!(complaints(UNIT), [""; 0]);
    assert_eq!(complaints(&UNIT.replace("KillMode", "KilMode")).len(), 1);
}

#[test]
fn memory_max_has_room_for_every_default_limit() {
    const CONNECTIONS_PER_MIB: u64 = 2;
    let help = Project::empty().run("serve --help").success().stdout;
    let default = |flag: &str, unit: &str| -> u64 {
        let (_, described) = help.split_once(&format!("  {flag} <")).unwrap();
        let value = described.split_once("[default: ").unwrap().1;
        let value = value.split_once(']').unwrap().0;
        value.strip_suffix(unit).unwrap().parse().unwrap()
    };
    let limited = default("--max-memory", "MiB")
        + default("--max-cache", "MiB")
        + default("--max-state", "MiB")
        + default("--max-connections", "") / CONNECTIONS_PER_MIB;
    let allowed: u64 = setting("MemoryMax").trim_end_matches('M').parse().unwrap();
    assert!(
        (limited + 128..limited + 256).contains(&allowed),
        "{allowed} MiB for limits of {limited}"
    );
}

#[test]
fn the_units_command_keeps_its_data_where_it_may_write() {
    let state = format!("/var/lib/{}", setting("StateDirectory"));
    let command = (setting("ExecStart").strip_prefix(INSTALLED).unwrap())
        .replace(&format!("{state} "), "state ")
        .replace("--listen 0.0.0.0:7778", "")
        .replace("%d", "credentials");
    assert!(!command.contains(" /"), "{command} names another folder");

    let project = Project::empty();
    project.file("credentials/token", "secret");
    project.file("state/n.md", fetch("lua", "result = db.incr('calls')"));
    let server = project.command(&command).serve();
    let request = server.request("POST", "/api/call/n");
    let reply = request.header("Authorization", "Bearer secret").send();
    assert_eq!(reply.data(), 1);
    assert!(project.path("state/.moonfence/data.db").is_file());
}
