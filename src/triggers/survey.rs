//! Follows the folder, keeps one task for each node that has a schedule, and tells who subscribes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::schedule::Schedule;
use super::{Stopping, Subscribers, Triggers};
use crate::error::Result;
use crate::folder::{SAVE_GRACE, Summary};
use crate::runtime::{Runtime, Timetable};
use crate::system::tasks;

/// How often the folder is asked for changes, which must take effect within a second.
const LOOK_EVERY: Duration = Duration::from_millis(400);

type Timetables = HashMap<String, Result<Timetable>>;

pub(super) async fn follow(
    triggers: Arc<Triggers>,
    subscribers: watch::Sender<Subscribers>,
    mut stopping: Stopping,
) {
    let Some(mut watcher) = triggers.runtime.watcher() else {
        return;
    };
    let (mut timetables, mut is_first) = (Timetables::new(), true);
    let mut tasks: HashMap<String, watch::Sender<Option<Timetable>>> = HashMap::new();
    loop {
        if watcher.is_due() {
            let subscribers = subscribers.clone();
            let looking = triggers.runtime.off_thread(move |runtime| {
                let mut starters = runnable(watcher.starters());
                let is_gone = |slug: &String| starters.iter().all(|node| node.slug != *slug);
                // It may be halfway through a save, and messages must not be lost to that.
                if subscribers.borrow().keys().any(is_gone) {
                    std::thread::sleep(SAVE_GRACE);
                    starters = runnable(watcher.starters());
                }
                let found = subscribers_among(&starters, &subscribers.borrow(), runtime);
                // The first word says that the folder has been read, even if nobody subscribes.
                if is_first || found != *subscribers.borrow() {
                    subscribers.send_replace(found);
                }
                (look(&starters, &timetables, runtime), watcher)
            });
            is_first = false;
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
                tasks::spawn(schedule.keep(timetable));
                tasks.insert(slug.clone(), task);
            }
        }
        tokio::select! {
            () = sleep(LOOK_EVERY) => {}
            _ = stopping.changed() => return,
        }
    }
}

fn runnable(mut starters: Vec<Arc<Summary>>) -> Vec<Arc<Summary>> {
    // With a colon, the call would go to a section of another node.
    starters.retain(|node| node.is_meant_to_run && !node.slug.contains(':'));
    starters
}

/// The timetables as they are now. A fault is reported when it is new.
fn look(starters: &[Arc<Summary>], old: &Timetables, runtime: &Runtime) -> Timetables {
    let mut timetables = Timetables::new();
    for node in starters {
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
                runtime.record_last_run(slug, Err(error), jiff::Timestamp::now());
            }
        }
        timetables.insert(slug.clone(), timetable);
    }
    timetables
}

/// A node whose metadata has become unreadable stays subscribed, so that its messages are
/// recorded as failed runs and not dropped.
fn subscribers_among(
    starters: &[Arc<Summary>],
    old: &Subscribers,
    runtime: &Runtime,
) -> Subscribers {
    let mut subscribers = Subscribers::new();
    for node in starters {
        let (slug, before) = (&node.slug, old.get(&node.slug));
        let wanted = match &node.metadata {
            Ok(metadata) => metadata.subscribe.get().map(|it| it.cloned()).transpose(),
            Err(_) => before.cloned(),
        };
        let Some(wanted) = wanted else { continue };
        match &wanted {
            _ if before == Some(&wanted) => {}
            Err(error) => tracing::warn!(slug, error = error.to_string(), "can't read `subscribe`"),
            Ok(_) if runtime.broker().is_some() => {}
            Ok(_) => tracing::warn!(slug, "`subscribe` needs a broker: name one with --mqtt"),
        }
        subscribers.insert(slug.clone(), wanted);
    }
    subscribers
}
