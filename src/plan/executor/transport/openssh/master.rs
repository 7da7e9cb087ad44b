//! The `ssh` process that holds one target's connection.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::{sleep, timeout};

use super::diagnosis::diagnose;
use super::login::Login;
use super::scratch::{Private, Scratch};
use crate::error::{Error, ErrorKind, Result};
use crate::system::process::ProcessGroup;

/// For the whole login. ssh's own `ConnectTimeout` covers only its first part.
const LOGIN_TIME: Duration = Duration::from_secs(60);

const LONGEST_COMPLAINT: u64 = 64 * 1024;

/// It stays in the foreground of a [`ProcessGroup`], so it ends when this process does.
pub(super) struct Master {
    pub socket: PathBuf,
    group: ProcessGroup,
    /// Reads its standard error, and so ends when it does.
    drain: tokio::task::JoinHandle<()>,
}

impl Master {
    pub async fn start(login: &Login, scratch: &Scratch) -> Result<Self> {
        let (socket, files) = (scratch.fresh_path(), Private::new(scratch.fresh_path())?);
        let command = login.command(&socket, &files)?;
        let (group, pipes) = ProcessGroup::spawn(command).map_err(|why| no_ssh(&why))?;
        let mut stderr = pipes.stderr;

        // The socket appears once the login has succeeded.
        let logged_in = async {
            let started = Instant::now();
            while !socket.exists() {
                sleep((started.elapsed() / 32).min(Duration::from_millis(50))).await;
            }
        };
        tokio::select! {
            waited = timeout(LOGIN_TIME, logged_in) => {
                waited.map_err(|_| diagnose(login, "the login timed out"))?;
            }
            complaint = last_complaint(&mut stderr) => return Err(diagnose(login, &complaint)),
        }
        let drain = tokio::spawn(async move {
            let _ended = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        });
        Ok(Self {
            socket,
            group,
            drain,
        })
    }

    pub fn is_alive(&self) -> bool {
        !self.drain.is_finished() && self.socket.exists()
    }

    pub async fn end(mut self) {
        let _already_gone = self.group.end().await;
    }
}

/// Ends when ssh does.
async fn last_complaint(stderr: &mut ChildStderr) -> String {
    let mut complaint = Vec::new();
    let _as_much_as_there_is = stderr
        .take(LONGEST_COMPLAINT)
        .read_to_end(&mut complaint)
        .await;
    String::from_utf8_lossy(&complaint).into_owned()
}

pub(super) fn no_ssh(why: &std::io::Error) -> Error {
    ErrorKind::Unavailable
        .because(format!("can't start `ssh`: {why}"))
        .with_hint("install OpenSSH's client, 8.4 or later, and put it on the PATH")
}
