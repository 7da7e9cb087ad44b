//! Calls the nodes that have `every` or `cron`, with one task for each.

mod alarm;
mod schedule;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use self::schedule::Schedule;
use super::permits::Capacity;
use super::{Runner, Trigger, clock};
use crate::error::Result;
use crate::folder::TriggeredNodes;
use crate::limits::Limits;
use crate::runtime::{Runtime, Timetable};

pub(super) struct Schedules;

type Timetables = HashMap<String, Result<Timetable>>;

impl Trigger for Schedules {
    fn capacity(limits: &Limits) -> Capacity {
        Capacity {
            runs: limits.calls,
            python_workers: limits.python_workers,
        }
    }

    async fn serve(runner: Arc<Runner>) {
        let (mut triggered, clock_jumps) = (runner.triggered(), clock::watch_for_jumps());
        let (mut timetables, mut tasks) = (Timetables::new(), JoinSet::new());
        let mut senders: HashMap<String, watch::Sender<Option<Timetable>>> = HashMap::new();
        loop {
            tokio::select! {
                biased;
                () = runner.stopped() => return tasks.detach_all(),
                Ok(()) = triggered.changed() => {
                    let triggered = triggered.borrow_and_update().clone();
                    let read = move |runtime: &Runtime| read(&triggered, &timetables, runtime);
                    timetables = runner.runtime.off_thread(read).await;
                }
                // Its node may have got a timetable again just as the task ended.
                Some(_) = tasks.join_next() => {}
            }
            senders.retain(|slug, sender| {
                let wanted = timetables.get(slug).and_then(|it| it.as_ref().ok());
                if sender.borrow().as_ref() != wanted {
                    sender.send_replace(wanted.cloned());
                }
                !sender.is_closed()
            });
            for (slug, timetable) in &timetables {
                if let (Ok(timetable), false) = (timetable, senders.contains_key(slug)) {
                    let (sender, timetable) = watch::channel(Some(timetable.clone()));
                    let schedule = Schedule::new(runner.clone(), slug, clock_jumps.clone());
                    tasks.spawn(schedule.follow(timetable));
                    senders.insert(slug.clone(), sender);
                }
            }
        }
    }
}

/// The timetables as they are now. A fault is reported when it is new.
fn read(triggered: &TriggeredNodes, old: &Timetables, runtime: &Runtime) -> Timetables {
    let mut timetables = Timetables::new();
    for node in triggered.iter().filter(|node| node.may_be_triggered) {
        let (slug, before) = (&node.slug, old.get(&node.slug));
        let timetable = node.metadata.clone().and_then(|it| Timetable::of(&it));
        let Some(timetable) = timetable.transpose() else {
            continue;
        };
        if let (Err(error), true) = (&timetable, before != Some(&timetable)) {
            let error = error.clone().in_node(slug);
            tracing::warn!(error = error.to_string(), "can't read a node's schedule");
            // Broken metadata may never have held a schedule.
            if before.is_some_and(Result::is_ok) || node.metadata.is_ok() {
                runtime
                    .runs()
                    .set_last(slug, Err(error), jiff::Timestamp::now());
            }
        }
        timetables.insert(slug.clone(), timetable);
    }
    timetables
}
