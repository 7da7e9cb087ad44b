//! One attempt at a run, from its start on disk to its end.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::time::sleep;

use super::ending::{Concluded, End};
use super::parameters::take_message;
use super::{LiveRun, Runs};
use crate::budget::Intake;
use crate::database::Outcome;
use crate::database::runs::{Cause, Run, Status, queue};
use crate::engines::{Context, Logs, Transcript};
use crate::error::Result;
use crate::limits::RUN_RESULT_SIZE;
use crate::rights::Rights;
use crate::runtime::scope::RequestState;
use crate::runtime::{Call, Intent, Permits, Reply, Runtime, Shape};
use crate::value::Value;

/// How often a long run saves its new logs, and checks whether another process has cancelled it.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Dropping one, as when its caller hangs up, cancels the run.
pub(crate) struct Attempt {
    runtime: Runtime,
    pub run: Run,
    rights: Rights,
    given: Arc<str>,
    live: Arc<LiveRun>,
    started: Instant,
    is_written: AtomicBool,
    is_over: bool,
}

impl Attempt {
    /// A run that was taken from the queue is marked as running on disk already. Any other gets its
    /// row later: from [`Self::write_start`], once it has run for a while, or at its end.
    pub(super) fn new(runtime: &Runtime, mut run: Run, given: Arc<str>) -> Self {
        let is_written = run.status == Status::Running;
        (run.status, run.attempts) = (Status::Running, run.attempts.max(1));
        let live = Arc::new(LiveRun {
            slug: run.slug.clone(),
            secrets: Default::default(),
            last_http_status: Default::default(),
            is_alert: run.cause == Cause::Alert,
            transcript: Arc::new(Transcript::new(runtime.limits().log_size)),
            cancel: Default::default(),
        });
        (runtime.runs().live.lock()).insert(run.id.clone(), live.clone());
        Self {
            runtime: runtime.clone(),
            rights: Rights::of_run(run.caller.as_deref()),
            run,
            given,
            live,
            started: Instant::now(),
            is_written: is_written.into(),
            is_over: false,
        }
    }

    /// Puts the start on disk if `may_start` agrees, and gives whether it did. When nothing can be
    /// written, the run goes ahead without its record.
    pub(super) async fn write_start(
        &mut self,
        deadline: Instant,
        may_start: impl Fn(&Connection) -> Outcome<bool> + Send + 'static,
    ) -> bool {
        let (file, insert) = (self.runtime.runs().file(), self.insertion());
        let start = move |it: &Connection| Ok(may_start(it)? && insert(it).map(|()| true)?);
        match file.write(deadline, start).await {
            Ok(true) => self.note_written(),
            Ok(false) => {
                self.is_over = true;
                self.runtime.runs().live.lock().remove(&self.run.id);
            }
            Err(error) => file.report(&error),
        }
        self.started = Instant::now();
        !self.is_over
    }

    fn insertion(&self) -> impl Fn(&Connection) -> Outcome<()> + Send + use<> {
        // A large message is on disk already, once for all of its nodes.
        let is_stored = self.run.cause == Cause::Message && self.given.len() > RUN_RESULT_SIZE;
        let given = if is_stored {
            Arc::default()
        } else {
            self.given.clone()
        };
        let run = self.run.clone();
        let owner = self.runtime.runs().owner.clone();
        move |connection| {
            let owner = Some(owner.name()?);
            Run {
                owner,
                ..run.clone()
            }
            .insert(connection, &given, Duration::ZERO)
            .map(drop)
        }
    }

    fn note_written(&self) {
        self.is_written.store(true, Ordering::Relaxed);
        self.runtime.runs().announce(&self.run, Status::Running);
    }

    pub(super) fn request(&self) -> RequestState<'_> {
        let limit = self.runtime.limits().log_size;
        RequestState {
            logs: Logs::new(limit).with_transcript(self.live.transcript.clone()),
            run: Some(self.live.clone()),
            rights: &self.rights,
            ..RequestState::new(&self.runtime)
        }
    }

    /// Makes the call and ends the attempt. `observe` sees the outcome, unless `cut_off` or a
    /// cancellation came first.
    pub async fn perform(
        self,
        permits: &Permits,
        cut_off: impl Future<Output = ()>,
        observe: impl FnOnce(&Result<Reply>),
    ) -> Concluded {
        // A run with no row yet, as of a frequent schedule, can share a later commit.
        let is_urgent = self.is_written.load(Ordering::Relaxed);
        let mut request = self.request();
        let calling = self.call(&mut request, permits);
        let end = match self.supervise(calling, cut_off).await.inspect(observe) {
            Ok(Ok(reply)) => End::Ok(reply.into_output()),
            Ok(Err(error)) => End::Failed(error),
            Err(end) => end,
        };
        drop(request);
        self.end(end, is_urgent)
    }

    pub(super) async fn call(
        &self,
        request: &mut RequestState<'_>,
        permits: &Permits,
    ) -> Result<Reply> {
        let mut memory = Intake::new(self.runtime.limits(), false);
        memory.expect(self.given.len()).await?;
        let mut given = self.runtime.runs().parameters_of(&self.run, &self.given)?;
        let context = Context {
            message: take_message(&mut given).unwrap_or_default(),
            ..Context::default()
        };
        let received = context.message.get("received").and_then(Value::as_str);
        request.received = received.and_then(|time| time.parse().ok());
        let target = self.run.target();
        let call = Call {
            intent: Intent::Call,
            shape: Shape::Json,
            context: &context,
            ..Call::new(&target, given)
        };
        request.call_with_permits(call, permits).await
    }

    /// Drops the work, which stops its fence, if the run is cancelled or cut off.
    pub(super) async fn supervise<T>(
        &self,
        work: impl Future<Output = T>,
        cut_off: impl Future<Output = ()>,
    ) -> Result<T, End> {
        tokio::select! {
            biased;
            () = self.live.cancel.notified() => Err(End::Cancelled),
            done = work => Ok(done),
            () = cut_off => Err(End::Interrupted),
            () = self.cancelled_elsewhere() => Err(End::Cancelled),
            () = self.keep_on_disk() => pending().await,
        }
    }

    async fn cancelled_elsewhere(&self) {
        loop {
            sleep(POLL_INTERVAL).await;
            let (id, deadline) = (self.run.id.clone(), self.runtime.limits().deadline());
            let asking = (self.runtime.runs().file())
                .read(deadline, move |it| queue::is_cancelling(it, &id));
            if asking.await == Ok(Some(true)) {
                return;
            }
        }
    }

    /// Lets other processes see the run and its logs, which then also outlast a crash.
    async fn keep_on_disk(&self) {
        let (file, mut lines_written) = (self.runtime.runs().file(), 0);
        loop {
            sleep(POLL_INTERVAL).await;
            let (lines, is_written) = (
                self.live.transcript.count(),
                self.is_written.load(Ordering::Relaxed),
            );
            if is_written && lines == lines_written {
                continue;
            }
            let insert = (!is_written).then(|| self.insertion());
            let (id, logs) = (self.run.id.clone(), self.runtime.runs().logs_of(&self.live));
            let writing = file.write_later(move |connection| {
                insert.iter().try_for_each(|insert| insert(connection))?;
                queue::set_logs(connection, &id, &logs)
            });
            if writing.await.is_ok() {
                lines_written = lines;
                if !is_written {
                    self.note_written();
                }
            }
        }
    }

    pub(super) fn end(mut self, end: End, is_urgent: bool) -> Concluded {
        self.conclude(end, is_urgent)
    }

    fn conclude(&mut self, end: End, is_urgent: bool) -> Concluded {
        let ending = self.finish(end);
        self.runtime.runs().record(ending, is_urgent)
    }

    /// Gives what is to be recorded.
    pub(super) fn finish(&mut self, end: End) -> queue::Ending {
        self.is_over = true;
        let run = Run {
            seconds: Some(self.started.elapsed().as_micros() as f64 / 1e6),
            logs: Some(self.runtime.runs().logs_of(&self.live)),
            ..self.run.clone()
        };
        let mut ending = self
            .runtime
            .runs()
            .ending(run, end, &self.live.secrets.lock());
        let status = self.live.last_http_status.load(Ordering::Relaxed);
        if self.live.is_alert && ending.run.status == Status::Failed && is_lasting_refusal(status) {
            ending.retry = None;
        }
        ending.was_started_on_disk = *self.is_written.get_mut();
        let is_kept = ending.run.status != Status::Ok || self.given.len() <= RUN_RESULT_SIZE;
        ending.given = (is_kept && !ending.was_started_on_disk).then(|| self.given.clone());
        self.runtime.runs().live.lock().remove(&self.run.id);
        ending
    }
}

/// Whether the same request would be refused again. Retrying it would only hold up later alerts.
fn is_lasting_refusal(status: u16) -> bool {
    matches!(status, 301 | 400..500) && !matches!(status, 408 | 429)
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if !self.is_over && tokio::runtime::Handle::try_current().is_ok() {
            tokio::spawn(self.conclude(End::Cancelled, false).recording);
        }
    }
}

impl Runs {
    /// As a JSON list.
    pub(super) fn logs_of(&self, live: &LiveRun) -> String {
        let (own, lines) = (live.secrets.lock(), live.transcript.lines());
        let mask = |line: String| self.policy.secrets.mask(&own.mask(&line));
        lines.into_iter().map(mask).collect::<Value>().to_string()
    }
}
