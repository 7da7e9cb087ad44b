//! Runs: calls that are remembered. `triggers/` decides when the queued ones begin.

mod alerts;
mod attempt;
mod control;
mod ending;
mod last;
mod message;
mod parameters;
mod recorded;
mod serving;
mod silence;
mod start;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rusqlite::Connection;
use strum::VariantNames;
use tokio::sync::{Notify, mpsc, watch};

use self::alerts::AlertRules;
pub(crate) use self::attempt::Attempt;
pub(crate) use self::ending::Concluded;
pub(crate) use self::last::ScheduleStatus;
pub(super) use self::parameters::message_fields;
pub(crate) use self::parameters::message_parameters;
pub(crate) use self::serving::QueueEvent;
use super::{Policy, Secrets};
use crate::database::runs::{Owner, Run, Status};
use crate::database::{Database, Outcome, SqliteFile};
use crate::engines::Transcript;
use crate::error::{ErrorKind, Result};
use crate::folder::{Event, Store};
use crate::limits::Limits;
use crate::middleware::Pipeline;
use crate::value::{Map, Value};

/// The queue and the history of runs, and the runs that this process has under way.
pub(crate) struct Runs {
    store: Arc<Store>,
    database: Arc<Database>,
    policy: Arc<Policy>,
    /// Only to check the middleware blocks among a run's parameters.
    pipeline: Arc<Pipeline>,
    limits: Limits,
    pub alerts: AlertRules,
    /// What `.last` gives, by slug.
    last_runs: Mutex<HashMap<String, Value>>,
    /// The nodes with `silent` whose latest success isn't on disk yet.
    heard: Mutex<HashSet<String>>,
    owner: Arc<Owner>,
    /// The attempts under way in this process, by id.
    live: Mutex<HashMap<String, Arc<LiveRun>>>,
    /// The runs that callers wait for, by id. The ended run is sent to them, since `keep` may delete
    /// its row before they could read it.
    awaited: Mutex<HashMap<String, watch::Sender<Option<Map>>>>,
    /// The way to this process's queue, if it serves.
    queue_events: OnceLock<mpsc::UnboundedSender<QueueEvent>>,
    is_stopping: watch::Sender<bool>,
    changes_by_status: [AtomicU64; Status::VARIANTS.len()],
}

/// The part of a running attempt that other tasks use, to read its logs or cancel it.
pub(super) struct LiveRun {
    pub slug: String,
    /// The variables that `${env:…}` has read.
    pub secrets: Mutex<Secrets>,
    /// The status of the latest reply to a request of the run, or 0.
    pub last_http_status: AtomicU16,
    is_alert: bool,
    transcript: Arc<Transcript>,
    cancel: Notify,
}

impl Runs {
    pub(super) fn new(
        store: Arc<Store>,
        database: Arc<Database>,
        policy: Arc<Policy>,
        pipeline: Arc<Pipeline>,
        limits: Limits,
    ) -> Self {
        Self {
            alerts: AlertRules {
                store: store.clone(),
                default_notifier: policy.alert.clone(),
                max_waiting: limits.queued_runs,
            },
            last_runs: Mutex::default(),
            heard: Mutex::default(),
            owner: Arc::new(Owner::new(&database.runs)),
            live: Mutex::default(),
            awaited: Mutex::default(),
            queue_events: OnceLock::new(),
            is_stopping: watch::Sender::new(false),
            changes_by_status: Default::default(),
            store,
            database,
            policy,
            pipeline,
            limits,
        }
    }

    /// Tells of a run's new status, once that is on disk.
    fn announce(&self, run: &Run, status: Status) {
        self.changes_by_status[status as usize].fetch_add(1, Ordering::Relaxed);
        self.announce_run(&run.slug, run.id.as_str(), status.name());
        if status.is_final()
            && let Some(waiters) = self.awaited.lock().get(&run.id)
        {
            let mut shown = run.to_map();
            shown.insert("status", status.name());
            waiters.send_replace(Some(shown));
        }
    }

    fn file(&self) -> &SqliteFile {
        &self.database.runs
    }

    /// A plan's job can't queue runs: a server would do them with its own nodes, not the plan's.
    fn check_available(&self) -> Result<()> {
        match *self.store {
            Store::Folder(_) => Ok(()),
            Store::Bundle(_) => Err(ErrorKind::Unavailable.because("a plan's job has no runs")),
        }
    }

    /// Reads `runs.db`. If there is no such file yet, it gives the type's default.
    async fn read<T: Default + Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let reading = self.file().read(self.limits.deadline(), work);
        reading.await.map(Option::unwrap_or_default)
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.file().write(self.limits.deadline(), work).await
    }

    /// Tells those who listen that a run has this status now.
    fn announce_run(&self, slug: &str, id: impl Into<Value>, status: &str) {
        let event = || Event::new("run", slug, map! {"id" => id.into(), "status" => status});
        self.store.announce(event);
    }

    fn tell_queue(&self, arrival: QueueEvent) {
        if let Some(queue_events) = self.queue_events.get() {
            let _may_have_stopped = queue_events.send(arrival);
        }
    }
}
