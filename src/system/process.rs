//! Child processes that can't outlive their owner.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, setpgid};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// Waits for the end of its input, which comes when this process dies in any way, and then kills
/// its group. Nothing else is sure to act after a SIGKILL while a fence spins in C.
const SENTINEL: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// The variables that hold tokens, beside this program's own `MOONFENCE_*`.
static WITHHELD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Keeps a variable from every child that is started from now on.
pub(crate) fn withhold_variable(name: &str) {
    WITHHELD.lock().insert(name.to_owned());
}

/// A child and all that it starts, which are killed when this is dropped.
pub(crate) struct ProcessGroup {
    child: Child,
    /// The group's leader. Until it is reaped, the group's id can't pass to another process.
    sentinel: Child,
}

/// The child's standard streams.
pub(crate) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl ProcessGroup {
    /// Starts the command in a new group, without the variables that hold this program's tokens.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        let sentinel = Command::new("/bin/sh")
            .args(["-c", SENTINEL])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|why| io::Error::other(format!("/bin/sh: {why}")))?;
        let group = id_of(&sentinel).ok_or(io::ErrorKind::Other)?;
        // Under qemu, spawning can return before the group is made. Once it is, this may fail.
        let _ = setpgid(Some(group), Some(group));

        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"MOONFENCE_") {
                command.env_remove(name);
            }
        }
        for name in WITHHELD.lock().iter() {
            command.env_remove(name);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.as_raw_nonzero().get())
            .kill_on_drop(true)
            .spawn()?;
        let pipes = Pipes {
            stdin: child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?,
            stdout: child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?,
            stderr: child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?,
        };
        Ok((Self { child, sentinel }, pipes))
    }

    /// Waits for the child alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Kills the group and waits for it. A child that had already ended keeps its own status.
    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        self.kill();
        self.sentinel.wait().await?;
        self.child.wait().await
    }

    fn kill(&mut self) {
        // Either fails only if there is nothing left to kill. The child may have left the group.
        if let Some(group) = id_of(&self.sentinel) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = self.child.start_kill();
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `None` once the child has been reaped.
fn id_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// The status as a shell reports it: 128 plus the number of a fatal signal.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// The end of a program's output, for a message.
pub(crate) fn output_tail(output: &[u8]) -> String {
    const MAX_LENGTH: usize = 4096;
    let start = output.len().saturating_sub(MAX_LENGTH);
    let text = String::from_utf8_lossy(&output[start..]);
    if start == 0 {
        return text.trim().to_owned();
    }
    // Whole words only: half of a secret would escape its mask.
    let words = text.split_once(char::is_whitespace).unwrap_or_default().1;
    format!("[cut] {}", words.trim())
}
