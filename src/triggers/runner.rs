//! What every trigger runs its nodes through: permits, the server's stop, metrics and the log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::permits::{Capacity, PermitPool};
use super::{Triggers, metrics};
use crate::database::runs::Cause;
use crate::error::{Error, Result};
use crate::folder::TriggeredNodes;
use crate::runtime::{Attempt, Concluded, Permits, Reply, Runtime};

/// Each trigger has its own, so that none can starve another. A stop waits until all are dropped.
pub(super) struct Runner {
    pub runtime: Runtime,
    pub permits: PermitPool,
    shared: Arc<Triggers>,
    last_failures: Mutex<HashMap<String, Error>>,
}

impl Runner {
    pub fn new(shared: Arc<Triggers>, capacity: Capacity) -> Self {
        Self {
            runtime: shared.runtime.clone(),
            permits: PermitPool::new(capacity),
            shared,
            last_failures: Mutex::default(),
        }
    }

    /// It first changes when the folder has been read.
    pub fn triggered(&self) -> watch::Receiver<TriggeredNodes> {
        self.shared.triggered.clone()
    }

    /// Ends when the server begins to stop.
    pub async fn stopped(&self) {
        let _either_way = self.shared.stopping.clone().changed().await;
    }

    /// Ends when a run under way has had all the time that a stop allows it.
    pub async fn cut_off(&self) {
        self.stopped().await;
        tokio::time::sleep(self.runtime.limits().timeout).await;
    }

    /// A node's runs from one trigger never overlap, not even when the queue retries one of them.
    pub async fn exclusive(&self, target: &str, cause: Cause) -> Option<OwnedSemaphorePermit> {
        if cause.is_requested() {
            return None;
        }
        let key = format!("{} {target}", <&str>::from(cause));
        self.shared.under_way.acquire(&key, 1).await
    }

    /// Makes one attempt. If there is to be another, its record puts the run in the queue.
    pub async fn perform(&self, attempt: Attempt, permits: &Permits) -> Concluded {
        let (target, cause, started) = (attempt.run.target(), attempt.run.cause, Instant::now());
        let observe = |outcome: &Result<Reply>| self.observe(&target, cause, started, outcome);
        Box::pin(attempt.perform(permits, self.cut_off(), observe)).await
    }

    /// Counts and logs how an attempt went.
    pub fn observe(&self, target: &str, cause: Cause, started: Instant, outcome: &Result<Reply>) {
        let label = metrics::TriggerLabel::Run(match cause.is_requested() {
            true => Cause::Background,
            false => cause,
        });
        self.shared.metrics.count(target, label, started, outcome);
        if cause == Cause::Schedule {
            super::log_prints(target, outcome);
        }
        match outcome {
            Ok(_) => drop(self.last_failures.lock().remove(target)),
            Err(error) => self.log_failure(target, cause, error),
        }
    }

    /// A node that fails the same way every second would flood the log, so repeats are left out.
    pub fn log_failure(&self, slug: &str, cause: Cause, error: &Error) {
        let last = (self.last_failures.lock()).insert(slug.to_owned(), error.clone());
        if last.as_ref() != Some(error) {
            let (trigger, kind) = (<&str>::from(cause), error.kind().name());
            tracing::warn!(
                slug,
                trigger,
                kind,
                error = error.to_string(),
                "a run failed"
            );
        }
    }
}
