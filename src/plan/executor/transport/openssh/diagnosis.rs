//! Turns what `ssh` says of a failed login into its cause.

use super::login::{Login, Proof};
use crate::error::{Error, ErrorKind};

fn is_hang_up(line: &str) -> bool {
    let starts = [
        "kex_exchange_identification",
        "Connection closed by",
        "Connection reset by",
    ];
    starts.iter().any(|start| line.starts_with(start))
}

/// Whether the server hung up, and nothing else went wrong.
pub(super) fn was_turned_away(complaint: &str) -> bool {
    !complaint.is_empty() && complaint.lines().all(is_hang_up)
}

pub(super) fn diagnose(login: &Login, complaint: &str) -> Error {
    let says = |words: &str| complaint.contains(words);
    let port = login
        .port
        .map(|port| format!(" port {port}"))
        .unwrap_or_default();
    let host = format!("`{}` ({}{port})", login.name, login.address);
    let known_hosts = login.known_hosts.as_deref().unwrap_or("your known_hosts");
    let last_line = complaint
        .trim()
        .lines()
        .last()
        .unwrap_or("ssh ended")
        .trim();

    let distrust =
        |how: &str| ErrorKind::Forbidden.because(format!("the host key of {host} {how}"));
    let replace = format!("if you know why, put its new key in {known_hosts}");
    // A target that never greeted has said nothing, so any other words are those of its proxy.
    let from_proxy = complaint.lines().rfind(|line| !is_hang_up(line));
    if let Some(line) =
        from_proxy.filter(|_| says("kex_exchange_identification") || says("closed by UNKNOWN port"))
    {
        let line = line.trim();
        ErrorKind::Unavailable
            .because(format!("can't reach {host} through its proxy: {line}"))
            .with_hint("a jump host must be in your known_hosts, and accept your own keys")
    } else if says("REVOKED HOST KEY") {
        distrust("is revoked").with_hint(replace)
    } else if says("HOST IDENTIFICATION HAS CHANGED") {
        distrust("has changed").with_hint(replace)
    } else if says("Host key verification failed") {
        let add = format!("check its fingerprint, and add it to {known_hosts}");
        distrust("is not known").with_hint(add)
    } else if says("Load key \"") && matches!(login.proof, Proof::Key { .. }) {
        ErrorKind::Unauthorized
            .because(format!("the key for {host} can't be read"))
            .with_hint("`key` must be a private key, with its `passphrase` if it has one")
    } else if says("Permission denied (") || says("Too many authentication failures") {
        refusal(login, &host)
    } else if says("Connection refused") {
        ErrorKind::Unavailable
            .because(format!("{host} refused the connection: the port is closed"))
            .with_hint("check its `port`, and that sshd is running")
    } else {
        ErrorKind::Unavailable.because(format!("can't connect to {host}: {last_line}"))
    }
}

fn refusal(login: &Login, host: &str) -> Error {
    let (proof, hint) = match login.proof {
        Proof::Password(_) => ("the password", "check it, and that sshd takes passwords"),
        Proof::Key { .. } => (
            "the key",
            "check its `passphrase`, and the account's authorized_keys",
        ),
        Proof::Own => (
            "the login",
            "the tool doesn't say `requires_credentials: true`, so only your own keys were tried",
        ),
    };
    let user = login
        .username
        .as_ref()
        .map(|name| format!(" of `{name}`"))
        .unwrap_or_default();
    ErrorKind::Unauthorized
        .because(format!("{host} refused {proof}{user}"))
        .with_hint(hint)
}
