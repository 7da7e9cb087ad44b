//! Follows the folder, and keeps one task for each node that has a schedule.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::schedule::Schedule;
use super::{Stopping, Triggers};
use crate::error::Result;
use crate::folder::Watcher;
use crate::runtime::{Runtime, Timetable};

/// How often the folder is asked for changes, which must take effect within a second.
const LOOK_EVERY: Duration = Duration::from_millis(400);

type Timetables = HashMap<String, Result<Timetable>>;

pub(super) async fn keep_schedules(triggers: Arc<Triggers>, mut stopping: Stopping) {
    let Some(mut watcher) = triggers.runtime.watcher() else {
        return;
    };
    let mut timetables = Timetables::new();
    let mut tasks: HashMap<String, watch::Sender<Option<Timetable>>> = HashMap::new();
    loop {
        if watcher.is_due() {
            let looking = (triggers.runtime)
                .off_thread(move |runtime| (look(&mut watcher, &timetables, runtime), watcher));
            (timetables, watcher) = tokio::select! {
                looked = looking => looked,
                _ = stopping.changed() => return,
            };
        }
        tasks.retain(|slug, task| {
            let wanted = timetables.get(slug).and_then(|it| it.as_ref().ok());
            if task.borrow().as_ref() != wanted {
                task.send_replace(wanted.cloned());
            }
            !task.is_closed()
        });
        for (slug, timetable) in &timetables {
            if let (Ok(timetable), false) = (timetable, tasks.contains_key(slug)) {
                let (task, timetable) = watch::channel(Some(timetable.clone()));
                let schedule = Schedule::new(triggers.clone(), slug, stopping.clone());
                tokio::spawn(schedule.keep(timetable));
                tasks.insert(slug.clone(), task);
            }
        }
        tokio::select! {
            () = sleep(LOOK_EVERY) => {}
            _ = stopping.changed() => return,
        }
    }
}

/// The timetables as they are now. A fault is reported when it is new.
fn look(watcher: &mut Watcher, old: &Timetables, runtime: &Runtime) -> Timetables {
    let mut timetables = Timetables::new();
    for node in watcher.starters() {
        let (slug, before) = (&node.slug, old.get(&node.slug));
        // With a colon, the call would go to a section of another node.
        if !node.is_meant_to_run || slug.contains(':') {
            continue;
        }
        let timetable = node.metadata.clone().and_then(|it| Timetable::of(&it));
        let Some(timetable) = timetable.transpose() else {
            continue;
        };
        if let (Err(error), true) = (&timetable, before != Some(&timetable)) {
            let error = error.clone().in_node(slug);
            tracing::warn!(error = error.to_string(), "can't read a node's schedule");
            // Broken metadata may never have held a schedule.
            if before.is_some_and(Result::is_ok) || node.metadata.is_ok() {
                runtime.record_last_run(slug, Err(error), jiff::Timestamp::now());
            }
        }
        timetables.insert(slug.clone(), timetable);
    }
    timetables
}
