//! Lists, reads, awaits, cancels and repeats runs, whichever process has them.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::parameters::take_message;
use super::{QueueEvent, Runs};
use crate::database::runs::history::{self, Filter, no_such_run};
use crate::database::runs::{Cause, Run, Status, held, queue};
use crate::error::{ErrorKind, Result};
use crate::limits::{MAX_DURATION, RUN_RESULT_SIZE, describe_size};
use crate::value::{Map, Value};

/// How often a run that another process may have is read, while it is waited for.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// How long a cancellation waits to see the run end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// A caller that waits for a run. The last one to be dropped removes the run from `awaited`.
struct Waiter<'a> {
    runs: &'a Runs,
    id: &'a str,
    end: watch::Receiver<Option<Map>>,
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut awaited = self.runs.awaited.lock();
        // The receiver is dropped under the lock. Otherwise two waiters dropped at once could each
        // still see the other's, and neither would remove the entry.
        self.end = watch::channel(None).1;
        if awaited.get(self.id).is_some_and(watch::Sender::is_closed) {
            awaited.remove(self.id);
        }
    }
}

impl Runs {
    /// Newest first.
    pub(crate) async fn list(&self, filter: Filter) -> Result<Vec<Map>> {
        self.check_available()?;
        // A `before` that names no run is an error.
        if let (Some(slug), None) = (&filter.slug, &filter.before)
            && self.file().surely_has_no_runs_of(slug)
        {
            return Ok(Vec::new());
        }
        let (owner, bytes) = (self.owner.clone(), self.limits.output_size / 4);
        let reading = self.read(move |connection| {
            let runs = history::list(connection, &filter, bytes)?.into_iter();
            let judged = runs.map(|run| (history::is_orphan(&run, &owner), run));
            Ok(Vec::from_iter(judged))
        });
        let shown = |(is_orphan, run)| self.shown(run, is_orphan);
        Ok(reading.await?.into_iter().map(shown).collect())
    }

    /// The value of `.runs`.
    pub(crate) async fn of_node(&self, slug: &str) -> Result<Value> {
        let slug = Some(slug.to_owned());
        let filter = Filter {
            slug,
            ..Filter::default()
        };
        self.list(filter).await.map(Value::from)
    }

    /// The run, once it has ended or the wait has.
    pub(crate) async fn get(&self, id: &str, wait: Duration) -> Result<Map> {
        self.check_available()?;
        let until = Instant::now() + wait;
        let end = self
            .awaited
            .lock()
            .entry(id.to_owned())
            .or_default()
            .subscribe();
        let mut waiter = Waiter {
            runs: self,
            id,
            end,
        };
        let mut stop = self.is_stopping.subscribe();
        let mut was_there = false;
        loop {
            let (own_id, owner) = (id.to_owned(), self.owner.clone());
            let reading = self.read(move |connection| {
                let run = Run::find(connection, &own_id)?;
                Ok(run.map(|run| (history::is_orphan(&run, &owner), run)))
            });
            let is_last_poll = Instant::now() >= until || *stop.borrow_and_update();
            let is_gone = match reading.await? {
                // An orphan's process is gone. A server is about to end or retry it, so it waits on.
                Some((is_orphan, run))
                    if is_last_poll
                        || run.status.is_final()
                        || (is_orphan && self.queue_events.get().is_none()) =>
                {
                    return Ok(self.shown(run, is_orphan));
                }
                None if !was_there => return Err(no_such_run(id)),
                found => found.is_none(),
            };
            was_there = true;
            tokio::select! {
                biased;
                Ok(end) = waiter.end.wait_for(Option::is_some) => return Ok(end.clone().unwrap_or_default()),
                _ = stop.changed() => {}
                () = sleep_until(until.min(Instant::now() + POLL_INTERVAL)) => {}
            }
            if is_gone {
                return Err(no_such_run(id));
            }
        }
    }

    /// Waits until the queue has ended a run, or until `runs.db` fails, since it then never would.
    pub(crate) async fn await_retries(&self, id: &str) {
        let disk_fails = async {
            while !self.file().is_failing() {
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            _however_it_ends = self.get(id, MAX_DURATION) => {}
            () = disk_fails => {}
        }
    }

    /// `runs.get`, to which a run that is no longer kept is no error.
    pub(in crate::runtime) async fn find(&self, id: &str) -> Result<Value> {
        match self.get(id, Duration::ZERO).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
            found => found.map(Value::from),
        }
    }

    /// A run that has ended stays as it is, unless it holds a failed message.
    pub(crate) async fn cancel(&self, id: &str) -> Result<Map> {
        let mut before = self.get(id, Duration::ZERO).await?;
        let own_id = id.to_owned();
        let asking = self.write(move |connection| {
            let has_ended = queue::cancel(connection, &own_id)?;
            Ok(Run::find(connection, &own_id)?.filter(|_| has_ended))
        });
        // Even when the disk refuses, a run of this process stops.
        let live = self.live.lock().get(id).cloned();
        live.inspect(|live| live.cancel.notify_one());
        if let Some(run) = asking.await? {
            self.announce(&run, Status::Cancelled);
            self.tell_queue(QueueEvent::Changed);
            return Ok(run.to_map());
        }
        match self.get(id, CANCEL_TIMEOUT).await {
            // `keep: 0` has removed it.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                before.insert("status", Status::Cancelled.name());
                Ok(before)
            }
            after => after,
        }
    }

    /// Queues a new run with the same parameters, and gives that.
    pub(crate) async fn retry(&self, id: &str) -> Result<Map> {
        let (own_id, deadline) = (id.to_owned(), self.limits.deadline());
        let reading = self.read(move |it| Run::find_whole(it, &own_id));
        let (run, given) = reading.await?.ok_or_else(|| no_such_run(id))?;
        if run.cause == Cause::Webhook {
            let message =
                "the request of a webhook or a route isn't kept, so its run can't be repeated";
            return Err(ErrorKind::BadRequest.because(message));
        }
        if run.is_held && run.status.is_final() {
            let new = self.retry_held(&run.slug, Some(id)).await?.pop();
            let taken =
                || ErrorKind::BadRequest.because("the run has just been retried or cancelled");
            return self.get(&new.ok_or_else(taken)?, Duration::ZERO).await;
        }
        if given.is_empty() {
            let size = describe_size(RUN_RESULT_SIZE);
            let message = format!(
                "the run's parameters were over {size} and weren't kept, so it can't be repeated"
            );
            return Err(ErrorKind::BadRequest.because(message));
        }
        let (target, mut params) = (run.target(), self.parameters_of(&run, &given)?);
        let new = match take_message(&mut params) {
            Some(_) => {
                self.policy.check_runs_fences()?;
                let mut new = Run::new(&target, Cause::Background)?;
                new.params = run.params.clone();
                self.enqueue(new, given, Duration::ZERO, deadline).await
            }
            None => {
                self.queue(
                    &target,
                    params,
                    run.caller.as_deref(),
                    Duration::ZERO,
                    deadline,
                )
                .await
            }
        };
        Ok(new?.to_map())
    }

    /// Queues a new run for each failed message of a node, in order, and gives how many.
    pub(crate) async fn retry_failed(&self, slug: &str) -> Result<usize> {
        self.store.node(slug)?;
        Ok(self.retry_held(slug, None).await?.len())
    }

    async fn retry_held(&self, slug: &str, id: Option<&str>) -> Result<Vec<String>> {
        self.check_available()?;
        self.policy.check_runs_fences()?;
        let (own_slug, id) = (slug.to_owned(), id.map(str::to_owned));
        let ids = self.write(move |it| held::retry(it, &own_slug, id.as_deref()));
        let ids = ids.await?;
        for id in &ids {
            self.announce_run(slug, id.as_str(), Status::Queued.name());
        }
        self.tell_queue(QueueEvent::Changed);
        Ok(ids)
    }

    fn shown(&self, mut run: Run, is_orphan: bool) -> Map {
        let live = self.live.lock().get(&run.id).cloned();
        match live {
            Some(live) if run.status == Status::Running => run.logs = Some(self.logs_of(&live)),
            _ if is_orphan => run.status = Status::Interrupted,
            _ => {}
        }
        run.to_map()
    }
}
