//! One worker process and its pipes.

use std::cell::Cell;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::Task;
use super::wire::{self, Compiled, Frame, Message};
use crate::engines::Logs;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::system::process::{Pipes, ProcessGroup, exit_code, output_tail};

/// The size of a pipe, and of the buffers that an idle worker keeps.
pub(super) const CHUNK: usize = 64 * 1024;

const MAX_START_TIME: Duration = Duration::from_secs(60);
const EXIT_GRACE: Duration = Duration::from_millis(200);

/// Dropping it kills the process and its children.
pub(super) struct Worker {
    group: ProcessGroup,
    pipes: Pipes,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// What was written to descriptors 1 and 2, past `sys.stdout`, and is not yet in the logs.
    stray: Vec<u8>,
    stray_open: bool,
    compiled: Compiled,
    longest_frame: usize,
    /// Whether it has been idle, and has sent nothing since.
    was_idle: bool,
    /// Whether a call left something in the process, such as a thread, that the next would see.
    pub is_tainted: bool,
}

/// Why a worker is of no more use.
pub(super) enum WorkerFault {
    /// It died before it read the request, which another worker can therefore be given.
    DiedIdle,
    Broken,
    /// A view has stopped its fence. Only the end of the worker keeps Python from catching that.
    Stopped(Error),
}

impl Worker {
    pub async fn start(interpreter: &Path, limits: &Limits, setup: &[u8]) -> Result<Self> {
        let unavailable = |why: String| {
            let name = interpreter.display();
            ErrorKind::Unavailable
                .because(format!("can't start Python as `{name}`: {why}"))
                .with_hint("install Python 3.9 or later, or name its interpreter with --python")
        };
        let mut command = Command::new(interpreter);
        command.args(["-u", "-c", wire::LAUNCHER]);
        let (group, pipes) =
            ProcessGroup::spawn(command).map_err(|why| unavailable(why.to_string()))?;
        let mut worker = Self {
            group,
            pipes,
            outgoing: Vec::new(),
            incoming: Vec::new(),
            stray: Vec::new(),
            stray_open: true,
            compiled: Compiled::default(),
            // A question has up to three arguments, and a packed one may be 2.5 times its JSON.
            longest_frame: (limits.output_size.saturating_mul(8))
                .saturating_add(limits.log_size)
                .saturating_add(16 * CHUNK),
            was_idle: false,
            is_tainted: false,
        };
        worker.outgoing.extend_from_slice(setup);
        match timeout(MAX_START_TIME, worker.greet()).await {
            Ok(Ok(())) => Ok(worker),
            Ok(Err(_)) => Err(unavailable(worker.cause_of_death().await)),
            Err(_) => Err(unavailable("it never answered".to_owned())),
        }
    }

    async fn greet(&mut self) -> io::Result<()> {
        self.flush().await?;
        while !self.incoming.ends_with(wire::READY) {
            if self.incoming.len() > CHUNK {
                return Err(io::ErrorKind::InvalidData.into());
            }
            self.read().await?;
            let excess = self.stray.len().saturating_sub(CHUNK);
            self.stray.drain(..excess);
        }
        self.incoming.clear();
        Ok(())
    }

    pub async fn begin(&mut self, task: Task<'_>) -> Result<(), WorkerFault> {
        wire::write_request(&mut self.outgoing, task, &mut self.compiled);
        self.flush().await.map_err(|_| match self.was_idle {
            true => WorkerFault::DiedIdle,
            false => WorkerFault::Broken,
        })
    }

    pub async fn answer(&mut self, answer: &Message) -> Result<(), WorkerFault> {
        wire::write_line(&mut self.outgoing, answer);
        self.flush().await.map_err(|_| WorkerFault::Broken)
    }

    /// The next frame. Stray output goes to the logs meanwhile, so that it never fills its pipe.
    pub async fn receive(&mut self, logs: &Logs) -> Result<Frame, WorkerFault> {
        loop {
            let frame = wire::take_frame(&mut self.incoming, self.longest_frame);
            if let Some(frame) = frame.map_err(|_| WorkerFault::Broken)? {
                self.was_idle = false;
                if matches!(frame, Frame::Result(_) | Frame::Failure(_)) {
                    self.incoming.shrink_to(CHUNK);
                    self.drain_stray();
                    self.log_stray(logs, true);
                }
                return Ok(frame);
            }
            if self.read().await.is_err() {
                let unread = rustix::io::ioctl_fionread(&self.pipes.stdin).is_ok_and(|n| n > 0);
                return Err(match self.was_idle && unread {
                    true => WorkerFault::DiedIdle,
                    false => WorkerFault::Broken,
                });
            }
            self.log_stray(logs, false);
        }
    }

    pub fn mark_idle(&mut self) {
        self.was_idle = true;
    }

    pub fn record_success(&mut self, task: Task<'_>) {
        if let Task::Run(job) = task {
            self.compiled.insert(job.code.id);
        }
    }

    /// The error for a worker that broke off in the middle of a task.
    pub async fn post_mortem(&mut self) -> Error {
        let cause = self.cause_of_death().await;
        ErrorKind::FenceError.because(format!("the Python worker died: {cause}"))
    }

    pub async fn end(mut self: Box<Self>) {
        // Nobody needs the exit status of a worker that was told to end.
        let _ = self.group.end().await;
    }

    async fn cause_of_death(&mut self) -> String {
        // Python closes its files a moment before it exits, and a kill would replace its status.
        let _ = timeout(EXIT_GRACE, self.group.wait()).await;
        let ending = match self.group.end().await {
            Ok(status) if status.code().is_none() => format!("it was ended by {status}"),
            Ok(status) => format!("it exited with status {}", exit_code(status)),
            Err(why) => why.to_string(),
        };
        self.drain_stray();
        match output_tail(&self.stray) {
            words if words.is_empty() => ending,
            words => format!("{ending}: {words}"),
        }
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.pipes.stdin.write_all(&self.outgoing).await?;
        self.outgoing.clear();
        self.outgoing.shrink_to(CHUNK);
        yield_to_worker();
        read_now(&self.pipes.stdout, &mut self.incoming);
        Ok(())
    }

    /// Waits for more bytes on either pipe. The end of the protocol's pipe is an error.
    async fn read(&mut self) -> io::Result<()> {
        self.incoming.reserve(CHUNK / 2);
        self.stray.reserve(CHUNK / 8);
        tokio::select! {
            biased;
            count = self.pipes.stdout.read_buf(&mut self.incoming) => {
                if count? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            count = self.pipes.stderr.read_buf(&mut self.stray), if self.stray_open => {
                self.stray_open = count? > 0;
            }
        }
        Ok(())
    }

    fn drain_stray(&mut self) {
        while self.stray.len() < 2 * CHUNK && read_now(&self.pipes.stderr, &mut self.stray) {}
    }

    /// Logs whole lines, and an unfinished one if it is the last or very long.
    fn log_stray(&mut self, logs: &Logs, last: bool) {
        let end = match last || self.stray.len() > CHUNK {
            true => self.stray.len(),
            false => memchr::memrchr(b'\n', &self.stray).map_or(0, |at| at + 1),
        };
        for line in String::from_utf8_lossy(&self.stray[..end]).lines() {
            logs.push(line);
        }
        self.stray.drain(..end);
    }
}

/// Yields the core, so that a worker that shares it runs at once. A short call then ends before the
/// next begins, so one worker with warm caches serves them all, and nothing queues.
///
/// A long fence or another program may keep the core for a whole time slice instead. So after slow
/// yields this pauses, and they take at most a twentieth of the thread's time.
fn yield_to_worker() {
    const SLOW_YIELD: Duration = Duration::from_millis(1);
    const MAX_PENALTY: Duration = Duration::from_millis(500);
    thread_local!(static PENALTY_ENDS: Cell<Instant> = Cell::new(Instant::now()));

    let start = Instant::now();
    let penalty_ends = PENALTY_ENDS.get().max(start);
    if penalty_ends > start + MAX_PENALTY {
        return;
    }
    std::thread::yield_now();
    let away = start.elapsed();
    if away > SLOW_YIELD {
        PENALTY_ENDS.set(penalty_ends + (20 * away).min(2 * MAX_PENALTY));
    }
}

/// Reads without waiting, and tells whether there were any bytes. Tokio would not see them before
/// it next polls the system for events.
fn read_now(pipe: impl AsFd, buffer: &mut Vec<u8>) -> bool {
    buffer.reserve(CHUNK / 8);
    matches!(rustix::io::read(pipe, spare_capacity(buffer)), Ok(1..))
}
