//! What follows from the end of an attempt: another one, an alert, and less history.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{QueueEvent, Runs};
use crate::database::runs::queue::{self, Ending};
use crate::database::runs::{Cause, Run, Status, now};
use crate::engines::Output;
use crate::error::{Error, ErrorKind};
use crate::formats::json;
use crate::limits::{MAX_DURATION, RUN_RESULT_SIZE};
use crate::node::running::Keep;
use crate::runtime::Secrets;
use crate::value::Value;

/// An alert is tried for a day, at first after a second and in the end every five minutes.
const ALERT_LIFE: Duration = Duration::from_secs(86_400);
const ALERT_PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));

/// A jump of the clock can make an alert a day old at once.
const MIN_ALERT_ATTEMPTS: u32 = 12;

/// Between two tries to record an end that the disk refused.
const RECORD_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum End {
    Ok(Output),
    Failed(Error),
    Cancelled,
    Interrupted,
}

/// An attempt that is over, and whose end is on its way to the disk.
pub(crate) struct Concluded {
    pub will_retry: bool,
    /// Whether the end is written only once `recording` is awaited. If not, it is queued already.
    pub is_urgent: bool,
    /// Gives true when the end is on disk, or false when it never will be.
    pub recording: BoxFuture<'static, bool>,
}

pub(super) fn cancelled() -> Error {
    ErrorKind::Unavailable.because("the run was cancelled")
}

/// `None` for a value too long to keep.
fn shown_json(text: String, secrets: &[&Secrets]) -> Option<String> {
    if text.len() > RUN_RESULT_SIZE {
        return None;
    }
    if secrets.iter().all(|secrets| secrets.is_empty()) {
        return Some(text);
    }
    let value = json::parse(text.as_bytes(), usize::MAX).ok()?;
    let masked = secrets.iter().fold(value, |value, it| it.mask_value(value));
    Some(masked.to_string())
}

impl Runs {
    pub(super) fn ending(&self, mut run: Run, end: End, own: &Secrets) -> Ending {
        let secrets = [own, &self.policy.secrets];
        let (status, outcome) = match end {
            End::Ok(output) => (Status::Ok, Ok(output)),
            End::Failed(error) => (Status::Failed, Err(error)),
            End::Cancelled => (Status::Cancelled, Err(cancelled())),
            End::Interrupted => {
                let message = "the run was cut short when its process stopped";
                (
                    Status::Interrupted,
                    Err(ErrorKind::Unavailable.because(message)),
                )
            }
        };
        let outcome = outcome.map_err(|it| it.map_text(|text| secrets[1].mask(&own.mask(text))));
        run.status = status;
        match &outcome {
            Ok(output) => {
                let mut json = Vec::new();
                output.write_json(&mut json);
                let text = String::from_utf8_lossy(&json).into_owned();
                run.data = shown_json(text, &secrets);
                run.is_truncated |= run.data.is_none();
            }
            Err(error) => {
                let error = error
                    .clone()
                    .map_text(|text| text[..text.floor_char_boundary(RUN_RESULT_SIZE)].to_owned());
                run.error = Some(Value::from(error.to_map()).to_string());
            }
        }
        run.params = shown_json(run.params, &[own]).unwrap_or_else(|| "{}".to_owned());

        let failure = outcome.as_ref().err();
        // A new message is tried again in place, so that it stays ahead of the later ones.
        let retry = self.pause_before_retry(&run, failure);
        let retry = retry.filter(|_| run.cause != Cause::Message || run.is_held);
        let verdict = match run.cause {
            Cause::Alert => None,
            Cause::Message if status == Status::Interrupted => None,
            _ => self
                .alerts
                .verdict(&run.slug, None, failure.map(Error::to_string)),
        };
        // An interrupted run may be older than one that this process has made since.
        if run.cause == Cause::Schedule && retry.is_none() && status != Status::Interrupted {
            let data = outcome.and_then(Output::into_value);
            self.set_last(&run.slug, data, run.started());
        }
        Ending {
            keep: self.keep_of(&run.slug),
            run,
            was_started_on_disk: true,
            given: None,
            is_superseded: false,
            retry,
            verdict: verdict.map(Arc::new),
        }
    }

    /// The retry policy of every trigger. `None` if there is to be no further attempt.
    pub(super) fn pause_before_retry(
        &self,
        run: &Run,
        failure: Option<&Error>,
    ) -> Option<Duration> {
        use ErrorKind::{BadNode, BadRequest, Forbidden};
        let node = self.store.find(&run.slug).ok().flatten();
        let metadata = node.as_ref().and_then(|node| node.metadata().ok());
        let retry = metadata.and_then(|it| it.retry.or_warn(&run.slug));
        let is_hopeless = match failure?.kind() {
            // An alert waits for a broken notifier to be mended, since nobody else would hear of it.
            BadNode => run.cause != Cause::Alert,
            kind => matches!(kind, BadRequest | Forbidden),
        };
        if run.status == Status::Cancelled || is_hopeless {
            return None;
        }
        let (first, longest) = match run.cause {
            Cause::Call | Cause::Webhook => return None,
            Cause::Alert => {
                let is_young = now() - run.time < ALERT_LIFE.as_micros() as i64;
                let first = retry.map_or(ALERT_PAUSES.0, |it| it.backoff.max(ALERT_PAUSES.0 / 100));
                (is_young || run.attempts < MIN_ALERT_ATTEMPTS)
                    .then_some((first, ALERT_PAUSES.1))?
            }
            _ => {
                let retry = retry.filter(|retry| run.attempts < retry.attempts)?;
                (retry.backoff, MAX_DURATION)
            }
        };
        let doubled = first.saturating_mul(2u32.saturating_pow(run.attempts.saturating_sub(1)));
        Some(doubled.min(longest))
    }

    /// `None` if the node or its `keep` can't be read. Nothing is pruned then, so that a typo
    /// or a failed save doesn't cost the node its history.
    pub(super) fn keep_of(&self, slug: &str) -> Option<Keep> {
        let node = self.store.find(slug).ok()?.filter(|it| !it.is_blank())?;
        let keep = &node.metadata().ok()?.keep;
        let chosen = keep.or_warn(slug).copied();
        chosen.or(keep.get().is_ok().then_some(Keep::USUAL))
    }

    /// Writes the end. One that isn't urgent is handed to the writer now, for its next shared commit,
    /// so that it is written even if the server stops before `recording` is polled.
    pub(super) fn record(self: &Arc<Self>, ending: Ending, is_urgent: bool) -> Concluded {
        let (runs, ending) = (self.clone(), Arc::new(ending));
        let will_retry = ending.retry.is_some();
        let (is_urgent, own) = (is_urgent || will_retry, ending.clone());
        let write = move |connection: &rusqlite::Connection| queue::end(connection, &own);
        let mut receipt = (!is_urgent).then(|| self.file().write_later(write.clone()));
        let recording = Box::pin(async move {
            let (file, run) = (runs.file(), &ending.run);
            let ended = loop {
                let written = match receipt.take() {
                    Some(receipt) => receipt.await,
                    None => file.write(runs.limits.deadline(), write.clone()).await,
                };
                match written.inspect_err(|error| file.report(error)) {
                    Ok(ended) => break ended,
                    // The run's row would say `running` for good, so keep trying.
                    Err(_) if ending.was_started_on_disk && !*runs.is_stopping.borrow() => {
                        tokio::time::sleep(RECORD_AGAIN).await;
                    }
                    Err(_) => {
                        runs.note_unrecorded(&ending);
                        return false;
                    }
                }
            };
            runs.announce_end(run, ended);
            true
        });
        Concluded {
            will_retry,
            is_urgent,
            recording,
        }
    }

    /// Tells of what [`queue::end`] has put on disk.
    pub(super) fn announce_end(&self, run: &Run, ended: Option<(Status, Option<Run>)>) {
        let Some((status, alert)) = ended else { return };
        self.announce(run, status);
        self.announce_alert(alert);
        // The run may be due again, or have had others waiting behind it.
        let is_retried_message = run.is_held && run.owner.is_some();
        if status == Status::Queued || run.cause == Cause::Alert || is_retried_message {
            self.tell_queue(QueueEvent::Changed);
        }
    }

    /// A retry that couldn't be written never happens, so `.last` shows this failure as final.
    fn note_unrecorded(&self, Ending { run, retry, .. }: &Ending) {
        let error = || Error::from_map(run.to_map().get("error")?.as_map()?);
        if let (Cause::Schedule, Some(error)) = (run.cause, retry.and_then(|_| error())) {
            self.set_last(&run.slug, Err(error), run.started());
        }
    }
}
