//! What the user's `ssh_config` makes of one login, as `ssh -G` tells it.

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::diagnosis::diagnose;
use super::login::Login;
use super::master::{last_complaint, no_ssh};
use crate::engines::shell::quote;
use crate::error::Result;
use crate::system::process::ProcessGroup;

/// A line for each setting: its name in lower case, a space and its value.
pub(super) struct Configuration(String);

impl Configuration {
    /// That of this file, or else of the user's and the system's.
    pub async fn of(login: &Login, file: Option<&str>) -> Result<Self> {
        let mut command = Command::new("ssh");
        command.args(["-G", "-N", "-o", "RemoteCommand=none"]);
        if let Some(file) = file {
            command.args(["-F", file]);
        }
        login.aim(&mut command);
        let (mut group, mut pipes) = ProcessGroup::spawn(command).map_err(|why| no_ssh(&why))?;
        drop(pipes.stdin);
        let mut printed = Vec::new();
        let reading = pipes.stdout.read_to_end(&mut printed);
        let (_, complaint) = tokio::join!(reading, last_complaint(&mut pipes.stderr));
        match group.wait().await {
            Ok(status) if status.success() => Ok(Self(String::from_utf8_lossy(&printed).into())),
            _ => Err(diagnose(login, &complaint)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// The same configuration without its identity files, if it has any. ssh has no option that
    /// removes a key from its list, so it must be given a file that lacks them.
    pub fn without_keys(&self, defaults: &Self) -> Option<String> {
        let is_key = |line: &&str| line.starts_with("identityfile ");
        let is_own = |line: &&str| !defaults.0.lines().any(|default| default == *line);
        let keys = |it: &Self| it.0.lines().filter(is_key).collect::<String>();
        if keys(self) == keys(defaults) {
            return None;
        }
        // Values are printed without their quotes, so those that don't bear on the login stay out.
        let is_needed = |line: &&str| {
            let unneeded = ["identity", "control", "setenv ", "forwardagent ", "xauth"];
            !unneeded.iter().any(|start| line.starts_with(start)) && !line.contains("forward ")
        };
        let lines = self.0.lines().filter(is_own).filter(is_needed);
        Some(lines.map(|line| format!("{line}\n")).collect())
    }

    /// The `ProxyCommand` for its proxy or jump hosts, which can ask nothing of anyone. They would
    /// otherwise be given the target's password.
    pub fn proxy(&self, file: Option<&str>) -> Option<String> {
        let command = match self.get("proxyjump") {
            Some(hops) => jump(hops, file),
            None => self.get("proxycommand").filter(|it| *it != "-")?.to_owned(),
        };
        Some(format!(
            "env SSH_ASKPASS=false SSH_ASKPASS_REQUIRE=force {command}"
        ))
    }
}

/// The command that ssh would make of `[HOP,…][USER@]HOST[:PORT]`, and that tries no password.
fn jump(hops: &str, file: Option<&str>) -> String {
    let (earlier, last) = hops.rsplit_once(',').unzip();
    let last = last.unwrap_or(hops);
    let (user, place) = last.rsplit_once('@').unzip();
    let place = place.unwrap_or(last);
    let with_port = place.rsplit_once(':').filter(|_| !place.ends_with(']'));
    let (host, port) = with_port.unzip();

    let word = |text: &str| quote(text).replace('%', "%%");
    let mut command = "ssh -o BatchMode=yes -o ConnectTimeout=15 -o LogLevel=ERROR".to_owned();
    for (flag, value) in [("-F", file), ("-J", earlier), ("-l", user), ("-p", port)] {
        if let Some(value) = value {
            command += &format!(" {flag} {}", word(value));
        }
    }
    // The host may hold ssh's tokens, such as `%h`.
    let host = quote(host.unwrap_or(place).trim_matches(['[', ']']));
    format!("{command} -W '[%h]:%p' -- {host}")
}
