use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;

use super::{PATIENCE, Run, Signal};

/// A running program, killed on drop. Its output goes to files, so it never waits for a reader.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub(super) fn start(mut command: Command) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        command.stdout(stdout.reopen().unwrap());
        command.stderr(stderr.reopen().unwrap());
        let Ok(child) = command.spawn() else {
            panic!("can't start {command:?}; `tests/run` installs what the tests need");
        };
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Does nothing once the process has ended, when its id may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// What it has written to standard output so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    /// Waits for a whole line of standard error that holds `marker`, and gives what follows it.
    #[track_caller]
    pub fn announced(&mut self, marker: &str) -> String {
        eventually(marker, || {
            let ended = self.child.try_wait().unwrap();
            let stderr = self.stderr();
            let rest = stderr
                .split_once(marker)
                .and_then(|(_, rest)| rest.split_once('\n'));
            assert!(
                rest.is_some() || ended.is_none(),
                "it ended with {ended:?}: {stderr}"
            );
            rest.map(|(line, _)| line.trim().to_owned())
        })
    }

    #[track_caller]
    pub fn wait(&mut self) -> Run {
        let status = eventually("the process to end", || self.child.try_wait().unwrap());
        Run {
            code: status.code(),
            stdout: contents(&self.stdout),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "standard error of process {}:\n{}",
                self.pid(),
                self.stderr()
            );
        }
    }
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

/// Probes until there is an answer. For a condition, use `condition.then_some(())`.
#[track_caller]
pub fn eventually<T>(awaited: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "waited in vain for {awaited}");
        std::thread::sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// A zombie doesn't count: in a container, nothing may ever reap an orphan.
pub fn is_running(pid: u64) -> bool {
    let listing = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .expect("ps is missing; `tests/run` installs it");
    let state = listing.stdout.trim_ascii();
    !state.is_empty() && !state.starts_with(b"Z")
}

/// Fails unless the program is on the PATH.
#[track_caller]
pub fn require(program: &str) {
    let path = std::env::var_os("PATH").unwrap_or_default();
    assert!(
        std::env::split_paths(&path).any(|folder| folder.join(program).is_file()),
        "this test needs `{program}`; run the tests with `tests/run`, which installs it"
    );
}
