//! Who logs in where, and the `ssh` command that does it without showing a secret.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use tokio::process::Command;

use super::scratch::Private;
use crate::error::{ErrorKind, Result};
use crate::plan::executor::transport::Attempt;
use crate::plan::fields::refuse;

/// Names the file that holds the answer, when ssh runs this program as its `SSH_ASKPASS`.
const ANSWER_VARIABLE: &str = "SSH_ASKPASS_MOONFENCE_FILE";

/// The first value that ssh sees stands, so the user's own configuration can't loosen these.
const SETTINGS: [&str; 13] = [
    "ControlMaster=yes",
    "ControlPersist=no",
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "UpdateHostKeys=no",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "NumberOfPasswordPrompts=1",
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=3",
    "LogLevel=ERROR",
];

/// Jobs with equal logins share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Login {
    pub name: String,
    pub address: String,
    pub port: Option<i64>,
    pub username: Option<String>,
    pub known_hosts: Option<String>,
    config: Option<String>,
    pub proof: Proof,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Proof {
    /// Whatever the user's own agent and configuration offer.
    Own,
    Password(String),
    Key {
        key: String,
        passphrase: Option<String>,
    },
}

impl Login {
    pub fn of(attempt: &Attempt<'_>) -> Result<Self> {
        let host = attempt.host()?;
        let secret = |key| attempt.credential(key).map(str::to_owned);
        let proof = match (secret("password"), secret("key")) {
            (Some(password), _) => Proof::Password(password),
            (None, Some(key)) => Proof::Key {
                key,
                passphrase: secret("passphrase"),
            },
            (None, None) => Proof::Own,
        };
        let address = host.address().trim_matches(['[', ']']);
        let username = attempt.credential("username").or(host.text("username"));
        Ok(Self {
            name: host.name.clone(),
            address: plain("an address", address, "._-:%")?,
            port: host.port(),
            username: username
                .map(|it| plain("a user name", it, r"._-@\+"))
                .transpose()?,
            known_hosts: host.text("known_hosts").map(str::to_owned),
            config: host.text("ssh_config").map(str::to_owned),
            proof,
        })
    }

    /// The command for a master on this socket. It needs the files until it has logged in.
    pub fn command(&self, socket: &Path, files: &Private) -> Result<Command> {
        let mut command = Command::new("ssh");
        command.args(["-N", "-S"]).arg(socket);
        SETTINGS.iter().for_each(|it| set(&mut command, it));
        if let Some(config) = &self.config {
            command.args(["-F", config]);
        }
        if let Some(known_hosts) = &self.known_hosts {
            File::open(known_hosts)
                .map_err(|why| refuse(format!("can't read {known_hosts}: {why}")))?;
            let link = files.link("known_hosts", Path::new(known_hosts))?;
            let only = format!("UserKnownHostsFile={}", link.display());
            set(&mut command, &only);
            set(&mut command, "GlobalKnownHostsFile=/dev/null");
            set(&mut command, "VerifyHostKeyDNS=no");
        }
        self.prove(&mut command, files)?;
        if let Some(port) = self.port {
            command.args(["-p", &port.to_string()]);
        }
        if let Some(username) = &self.username {
            command.args(["-l", username]);
        }
        command.args(["--", &self.address]);
        Ok(command)
    }

    fn prove(&self, command: &mut Command, files: &Private) -> Result<()> {
        let answer = match &self.proof {
            Proof::Own => None,
            Proof::Password(password) => {
                set(
                    command,
                    "PreferredAuthentications=password,keyboard-interactive",
                );
                Some(password)
            }
            Proof::Key { key, passphrase } => {
                command.arg("-i").arg(files.write("key", key)?);
                set(command, "PreferredAuthentications=publickey");
                set(command, "IdentitiesOnly=yes");
                passphrase.as_ref()
            }
        };
        let Some(answer) = answer else {
            set(command, "BatchMode=yes");
            return Ok(());
        };
        // This program answers, because a script in a temporary folder may not be allowed to run.
        let program = std::env::current_exe().map_err(|why| {
            ErrorKind::Io.because(format!("can't find this program's file: {why}"))
        })?;
        set(command, "BatchMode=no");
        command
            .env("SSH_ASKPASS", program)
            .env("SSH_ASKPASS_REQUIRE", "force");
        command.env(ANSWER_VARIABLE, files.write("answer", answer)?);
        Ok(())
    }
}

pub(super) fn set(command: &mut Command, setting: &str) {
    command.args(["-o", setting]);
}

/// Refuses what ssh could take for an option, or a `ProxyCommand`'s shell for syntax.
fn plain(what: &str, text: &str, signs: &str) -> Result<String> {
    let is_odd = |c: char| !c.is_alphanumeric() && !signs.contains(c);
    if text.is_empty() || text.starts_with('-') || text.contains(is_odd) {
        return Err(refuse(format!("`{}` is not {what}", text.escape_debug())));
    }
    Ok(text.to_owned())
}

/// If ssh started this process to ask for a password or a passphrase, gives it.
pub(crate) fn answer_ssh_prompt() -> Option<ExitCode> {
    let path = std::env::var_os(ANSWER_VARIABLE)?;
    let copied = File::open(path).and_then(|mut file| io::copy(&mut file, &mut io::stdout()));
    Some(copied.map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS))
}
