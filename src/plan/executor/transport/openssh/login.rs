//! Who logs in where, and the `ssh` command that does it without showing a secret.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tokio::process::Command;

use super::configuration::Configuration;
use super::scratch::Private;
use crate::error::Result;
use crate::plan::executor::transport::Attempt;
use crate::plan::fields::refuse;

/// Names the file that holds the answer, when ssh runs this program as its `SSH_ASKPASS`.
const ANSWER_VARIABLE: &str = "SSH_ASKPASS_MOONFENCE_FILE";

const NO_FILE: &str = "/dev/null";

/// The first value that ssh sees stands, so the user's own configuration can't loosen these.
const SETTINGS: [&str; 14] = [
    "AddKeysToAgent=no",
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
    pub async fn command(&self, socket: &Path, files: &Private) -> Result<Command> {
        let mut command = Command::new("ssh");
        command.args(["-N", "-S"]).arg(socket);
        SETTINGS.iter().for_each(|it| set(&mut command, it));
        self.configure(&mut command, files).await?;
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
        self.aim(&mut command);
        Ok(command)
    }

    /// Ends the command with who logs in where.
    pub fn aim(&self, command: &mut Command) {
        if let Some(port) = self.port {
            command.args(["-p", &port.to_string()]);
        }
        if let Some(username) = &self.username {
            command.args(["-l", username]);
        }
        command.args(["--", &self.address]);
    }

    /// The user's configuration says how to reach the host, and not whom to trust or to be.
    async fn configure(&self, command: &mut Command, files: &Private) -> Result<()> {
        let file = self.config.as_deref();
        let configured = Configuration::of(self, file).await?;
        // An ssh that is too old to have these would refuse them.
        if configured.get("forkafterauthentication").is_some() {
            set(command, "ForkAfterAuthentication=no");
        }
        if configured.get("knownhostscommand").is_some() && self.known_hosts.is_some() {
            set(command, "KnownHostsCommand=none");
        }
        if let Some(proxy) = configured.proxy(file) {
            set(command, &format!("ProxyCommand={proxy}"));
        }
        if matches!(self.proof, Proof::Key { .. }) && file != Some(NO_FILE) {
            let defaults = Configuration::of(self, Some(NO_FILE)).await?;
            if let Some(rest) = configured.without_keys(&defaults) {
                command.arg("-F").arg(files.write("config", &rest)?);
                return Ok(());
            }
        }
        if let Some(file) = file {
            command.args(["-F", file]);
        }
        Ok(())
    }

    fn prove(&self, command: &mut Command, files: &Private) -> Result<()> {
        let answer = match &self.proof {
            Proof::Own => None,
            Proof::Password(password) => {
                set(
                    command,
                    "PreferredAuthentications=password,keyboard-interactive",
                );
                set(command, "PasswordAuthentication=yes");
                set(command, "KbdInteractiveAuthentication=yes");
                Some(password)
            }
            Proof::Key { key, passphrase } => {
                command.arg("-i").arg(files.write("key", key)?);
                set(command, "PreferredAuthentications=publickey");
                set(command, "PubkeyAuthentication=yes");
                set(command, "IdentitiesOnly=yes");
                set(command, "IdentityAgent=none");
                passphrase.as_ref()
            }
        };
        let Some(answer) = answer else {
            set(command, "BatchMode=yes");
            return Ok(());
        };
        // This program answers, because a script in a temporary folder may not be allowed to run.
        set(command, "BatchMode=no");
        command
            .env("SSH_ASKPASS", this_program())
            .env("SSH_ASKPASS_REQUIRE", "force");
        command.env(ANSWER_VARIABLE, files.write("answer", answer)?);
        Ok(())
    }
}

/// Once an upgrade has replaced or removed its file, Linux still has the one that is running.
fn this_program() -> PathBuf {
    let file = std::env::current_exe().ok().filter(|file| file.exists());
    file.unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into())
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
