//! The `ssh` process that holds one target's connection.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::{sleep, timeout};

use super::diagnosis::{diagnose, was_turned_away};
use super::login::Login;
use super::scratch::{Private, Scratch};
use crate::error::{Error, ErrorKind, Result};
use crate::system::process::ProcessGroup;

/// For the whole login. ssh's own `ConnectTimeout` covers only its first part.
const LOGIN_TIME: Duration = Duration::from_secs(60);

/// An sshd with more logins under way than its `MaxStartups` hangs up on some. They are tried again
/// for this long, after pauses that double up to the longest.
const LOGIN_RETRY_TIME: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);

const MAX_COMPLAINT_LENGTH: u64 = 64 * 1024;

/// It stays in the foreground of a [`ProcessGroup`], so it ends when this process does.
pub(super) struct Master {
    pub socket: PathBuf,
    group: ProcessGroup,
    /// Reads its standard error, and so ends when it does.
    drain: tokio::task::JoinHandle<()>,
}

impl Master {
    pub async fn start(login: &Login, scratch: &Scratch) -> Result<Self> {
        let trying = async {
            let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
            loop {
                match Self::log_in(login, scratch).await? {
                    Ok(master) => return Ok(master),
                    Err(said) if was_turned_away(&said) && started.elapsed() < LOGIN_RETRY_TIME => {
                    }
                    Err(said) => return Err(diagnose(login, &said)),
                }
                // Random jitter, so that logins that were refused together don't retry together.
                let chance = f64::from(RandomState::new().hash_one(()) as u8) / 255.0;
                sleep(pause.mul_f64(0.5 + chance)).await;
                pause = (2 * pause).min(MAX_PAUSE);
            }
        };
        let outcome = timeout(LOGIN_TIME, trying).await;
        outcome.unwrap_or_else(|_| Err(diagnose(login, "the login timed out")))
    }

    /// The master, or what ssh said as it failed.
    async fn log_in(login: &Login, scratch: &Scratch) -> Result<Result<Self, String>> {
        let (socket, files) = (scratch.fresh_path(), Private::new(scratch.fresh_path())?);
        let command = login.command(&socket, &files).await?;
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
            () = logged_in => {}
            complaint = last_complaint(&mut stderr) => return Ok(Err(complaint)),
        }
        let drain = tokio::spawn(async move {
            let _ended = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        });
        Ok(Ok(Self {
            socket,
            group,
            drain,
        }))
    }

    pub fn is_alive(&self) -> bool {
        !self.drain.is_finished() && self.socket.exists()
    }

    pub async fn end(mut self) {
        let _already_gone = self.group.end().await;
    }
}

/// Ends when ssh does.
pub(super) async fn last_complaint(stderr: &mut ChildStderr) -> String {
    let mut complaint = Vec::new();
    let _as_much_as_there_is = stderr
        .take(MAX_COMPLAINT_LENGTH)
        .read_to_end(&mut complaint)
        .await;
    String::from_utf8_lossy(&complaint).into_owned()
}

pub(super) fn no_ssh(why: &std::io::Error) -> Error {
    ErrorKind::Unavailable
        .because(format!("can't start `ssh`: {why}"))
        .with_hint("install OpenSSH's client, 8.4 or later, and put it on the PATH")
}
