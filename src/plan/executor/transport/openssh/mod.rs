//! The system's OpenSSH: one login to each target, which all its jobs share.

mod configuration;
mod diagnosis;
mod login;
mod master;
mod scratch;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) use login::answer_ssh_prompt;
pub(super) use session::Script;

use super::Attempt;
use crate::engines::shell;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::executor::{Outcome, Status};
use login::Login;
use master::Master;
use scratch::Scratch;
use session::Ending;

/// sshd allows ten on a connection unless told otherwise, and is slow to count one as closed.
const SESSIONS_PER_TARGET: usize = 8;

/// How many times to ask for a connection's only session before reporting sshd's refusal.
const SOLE_SESSION_ATTEMPTS: usize = 10;

/// A login that was refused isn't tried again this soon: that is how accounts get locked.
const REFUSED_LOGIN_BACKOFF: Duration = Duration::from_secs(30);

/// Time for a master that has lost its connection to end, or for sshd to count a session as closed.
const CLOSE_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct OpenSsh {
    targets: Mutex<HashMap<Login, Arc<Target>>>,
    scratch: Mutex<Option<Arc<Scratch>>>,
}

struct Target {
    link: tokio::sync::Mutex<Option<Link>>,
    sessions: Semaphore,
    /// How many permits `sessions` has, in use or not. Each refusal by sshd takes one away.
    total_permits: Mutex<usize>,
}

/// The latest login's master, or its failure and when that was.
type Link = Result<Master, (Error, Instant)>;

impl Target {
    /// False if only one is left.
    fn remove_permit(&self) -> bool {
        let mut total_permits = self.total_permits.lock();
        let has_more = *total_permits > 1;
        *total_permits -= usize::from(has_more);
        has_more
    }
}

impl OpenSsh {
    pub async fn run(&self, attempt: &Attempt<'_>, script: &Script) -> Result<Outcome> {
        let login = Login::of(attempt)?;
        let target = self.target(&login);
        let (mut is_first_try, mut tries_alone) = (true, 0);
        let ending = loop {
            let permit = target.sessions.acquire().await;
            let socket = match self.connect(&target, &login).await {
                Ok(socket) => socket,
                Err(error) => return Ok(Status::Unreachable.because(error)),
            };
            match session::run(&socket, script, attempt).await {
                Ok(Ending::TooManySessions(_)) if target.remove_permit() => {
                    permit.into_iter().for_each(|permit| permit.forget());
                    continue;
                }
                Ok(Ending::TooManySessions(_)) if tries_alone < SOLE_SESSION_ATTEMPTS => {
                    tries_alone += 1
                }
                // The script wasn't sent, and a connection may have died since its last use.
                Ok(Ending::NoSession(_)) if is_first_try => is_first_try = false,
                ending => break ending,
            }
            tokio::time::sleep(CLOSE_DELAY).await;
        };
        let host = &login.name;
        let unavailable = |message: String| ErrorKind::Unavailable.because(message);
        match ending.map_err(|error| attempt.place(error))? {
            Ending::Finished(finished) => shell::result(finished)
                .map(Outcome::ok)
                .map_err(|error| attempt.place(error)),
            Ending::NoSession(why) | Ending::TooManySessions(why) => Ok(Status::Unreachable
                .because(unavailable(format!("`{host}` opened no session: {why}")))),
            Ending::NoShell(why) => Err(unavailable(format!(
                "can't start the fence's shell on `{host}`: {why}"
            ))),
            Ending::Silent => Ok(Status::Unknown.because(unavailable(format!(
                "the shell on `{host}` ended without saying whether the fence ran"
            )))),
            Ending::Lost => Ok(Status::Unknown.because(unavailable(format!(
                "the connection to `{host}` was lost while the fence ran"
            )))),
        }
    }

    fn target(&self, login: &Login) -> Arc<Target> {
        let mut targets = self.targets.lock();
        let target = targets.entry(login.clone()).or_insert_with(|| {
            Arc::new(Target {
                link: tokio::sync::Mutex::default(),
                sessions: Semaphore::new(SESSIONS_PER_TARGET),
                total_permits: Mutex::new(SESSIONS_PER_TARGET),
            })
        });
        target.clone()
    }

    /// The socket of a live master. Jobs that wait for one login share its failure too.
    async fn connect(&self, target: &Target, login: &Login) -> Result<std::path::PathBuf> {
        let asked = Instant::now();
        let mut link = target.link.lock().await;
        match &*link {
            Some(Ok(master)) if master.is_alive() => return Ok(master.socket.clone()),
            Some(Err((error, when))) => {
                let was_refused = error.kind() == ErrorKind::Unauthorized;
                if *when > asked || (was_refused && when.elapsed() < REFUSED_LOGIN_BACKOFF) {
                    return Err(error.clone());
                }
            }
            _ => {}
        }
        let started = Master::start(login, &*self.scratch()?).await;
        match link.insert(started.map_err(|error| (error, Instant::now()))) {
            Ok(master) => Ok(master.socket.clone()),
            Err((error, _)) => Err(error.clone()),
        }
    }

    fn scratch(&self) -> Result<Arc<Scratch>> {
        let mut scratch = self.scratch.lock();
        match &*scratch {
            Some(made) => Ok(made.clone()),
            None => Ok(scratch.insert(Arc::new(Scratch::new()?)).clone()),
        }
    }

    pub async fn close(&self) {
        let targets = std::mem::take(&mut *self.targets.lock());
        let closing = targets.values().map(|target| async {
            if let Some(Ok(master)) = target.link.lock().await.take() {
                master.end().await;
            }
        });
        futures_util::future::join_all(closing).await;
        self.scratch.lock().take();
    }
}
