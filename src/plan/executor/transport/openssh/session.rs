//! One script, on a connection that is open already.
//!
//! ssh's exit status can't tell the script's 255 from its own, so the far end speaks for itself: it
//! prints a mark on both its streams before it reads the script, and again after running it.

use std::path::Path;
use std::time::Duration;

use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::login::set;
use super::master::no_ssh;
use crate::engines::shell::{Finished, too_much_output};
use crate::error::Result;
use crate::plan::executor::transport::Attempt;
use crate::system::process::{ProcessGroup, exit_code, output_tail};

/// For the login shell and the fence's own to start, which doesn't count as the fence's time.
const STARTING_TIME: Duration = Duration::from_secs(60);

/// ssh's status for its own failures, and for a command that a signal ended.
const SSH_FAILED: i32 = 255;

pub(in crate::plan::executor::transport) struct Script {
    /// For the login shell. It prints the marks, the second with the exit status if it knows it.
    pub command: String,
    /// The input stays open after this, and the far end kills the script if it closes.
    pub input: String,
    pub mark: String,
}

pub(super) enum Ending {
    Finished(Finished),
    /// Nothing ran on the target.
    NoSession(String),
    /// Nothing ran, as the connection has all the sessions that sshd allows.
    TooManySessions(String),
    /// The login shell ran, and the command didn't.
    NoShell(String),
    /// The script was sent, and its end wasn't seen.
    Lost,
    /// The far end left with status 0, and without the mark that says that the script ran.
    Silent,
}

pub(super) async fn run(socket: &Path, script: &Script, attempt: &Attempt<'_>) -> Result<Ending> {
    let mut command = Command::new("ssh");
    command.args(["-T", "-F", "/dev/null", "-S"]).arg(socket);
    // Without its master, ssh would try a connection of its own.
    set(&mut command, "ProxyCommand=false");
    set(&mut command, "BatchMode=yes");
    set(&mut command, "LogLevel=ERROR");
    command.args(["--", "target", &script.command]);
    let (mut group, pipes) = ProcessGroup::spawn(command).map_err(|why| no_ssh(&why))?;
    let mut stdin = pipes.stdin;
    let limit = attempt.limits().output_size;
    let mut stdout = Stream::new(pipes.stdout, &script.mark, limit);
    let mut stderr = Stream::new(pipes.stderr, &script.mark, limit);

    let starting = async { tokio::try_join!(stdout.next_part(), stderr.next_part()) };
    let Ok(started) = timeout(STARTING_TIME, starting).await else {
        return Ok(Ending::NoSession(format!(
            "no answer within {STARTING_TIME:?}"
        )));
    };
    let ((noise, on_stdout), (complaint, on_stderr)) = started?;
    if on_stdout.is_none() || on_stderr.is_none() {
        let why = output_tail(&[noise, complaint].concat());
        return Ok(match status_of(&mut group).await {
            SSH_FAILED if why.contains("Session open refused") => Ending::TooManySessions(why),
            SSH_FAILED => Ending::NoSession(why),
            _ => Ending::NoShell(why),
        });
    }

    let running = async {
        let feed = async {
            // A far end that stops reading says why in its status.
            let _ = stdin.write_all(script.input.as_bytes()).await;
            Ok(())
        };
        let ((), (stdout, end), (stderr, _)) =
            tokio::try_join!(feed, stdout.next_part(), stderr.next_part())?;
        if stdout.len() + stderr.len() > limit {
            return Err(too_much_output(limit));
        }
        let exit_code = match end.as_ref().and_then(|status| status.parse().ok()) {
            Some(told) => told,
            None => status_of(&mut group).await,
        };
        Ok(match (end, exit_code) {
            (None, SSH_FAILED) => Ending::Lost,
            (None, 0) => Ending::Silent,
            _ => Ending::Finished(Finished {
                stdout,
                stderr,
                exit_code,
            }),
        })
    };
    let ended = timeout(attempt.timeout(), running).await;
    ended.unwrap_or_else(|_| Err(attempt.timed_out()))
}

async fn status_of(group: &mut ProcessGroup) -> i32 {
    group.wait().await.map_or(SSH_FAILED, exit_code)
}

/// Output, cut at the marks.
struct Stream<'a, R> {
    pipe: R,
    mark: &'a [u8],
    limit: usize,
    unread: Vec<u8>,
}

impl<'a, R: AsyncRead + Unpin> Stream<'a, R> {
    fn new(pipe: R, mark: &'a str, limit: usize) -> Self {
        let (mark, unread) = (mark.as_bytes(), Vec::new());
        Self {
            pipe,
            mark,
            limit,
            unread,
        }
    }

    /// What comes before the next mark, and the rest of the mark's line; or else all that is left.
    async fn next_part(&mut self) -> Result<(Vec<u8>, Option<String>)> {
        let mut from = 0;
        loop {
            from = match memmem::find(&self.unread[from..], self.mark) {
                Some(offset) => from + offset,
                None => self.unread.len().saturating_sub(self.mark.len()),
            };
            if let Some(after) = self.unread[from..].strip_prefix(self.mark)
                && let Some(length) = memchr::memchr(b'\n', after)
            {
                let trailer = String::from_utf8_lossy(&after[..length]).trim().to_owned();
                let rest = after[length + 1..].to_vec();
                self.unread.truncate(from);
                return Ok((std::mem::replace(&mut self.unread, rest), Some(trailer)));
            }
            if self.unread.len() > self.limit.saturating_add(2 * self.mark.len()) {
                return Err(too_much_output(self.limit));
            }
            self.unread.reserve(8 * 1024);
            if !matches!(self.pipe.read_buf(&mut self.unread).await, Ok(1..)) {
                return Ok((std::mem::take(&mut self.unread), None));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn marks_are_found_wherever_the_reads_divide_them() {
        let output = b"motd\nMARK\r\nMAR no line breakMARK255\nlate";
        for cut in 0..output.len() {
            let mut stream = Stream::new(output[..cut].chain(&output[cut..]), "MARK", 100);
            for (part, trailer) in [
                ("motd\n", Some("")),
                ("MAR no line break", Some("255")),
                ("late", None),
            ] {
                assert_eq!(
                    stream.next_part().await,
                    Ok((part.into(), trailer.map(String::from)))
                );
            }
        }
    }
}
