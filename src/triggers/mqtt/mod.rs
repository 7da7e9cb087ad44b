//! Calls the nodes that have `subscribe`, for each MQTT message at least once.
//!
//! The link reads messages into the inbox, which has a queue for each node. One commit records the
//! runs that have ended and saves the messages that are still waiting. After it, every message that
//! had arrived is either done or on disk, and is acknowledged.

mod batch;
mod delivery;
mod duplicates;
mod inbox;
mod link;
mod subscribers;
mod subscriptions;

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use self::inbox::Inbox;
use self::link::{Command, Link};
use self::subscribers::Subscribers;
use super::{Runner, Trigger};
use crate::database::runs::messages::{self, Session};
use crate::folder::TriggeredNodes;

pub(super) struct Mqtt;

impl Trigger for Mqtt {
    fn serve(runner: Arc<Runner>) -> impl Future<Output = ()> + Send + 'static {
        // Opened before any fence runs, so that none makes a connection of its own.
        let broker = runner.runtime.policy().broker.clone();
        let broker = broker.map(|broker| (broker.open_outbox(), broker));
        async move {
            let (runtime, mut triggered) = (&runner.runtime, runner.triggered());
            let Some((outbox, broker)) = broker else {
                return tokio::select! {
                    () = subscribers::warn_of_missing_broker(triggered) => {}
                    () = runner.stopped() => {}
                };
            };
            let client = broker.client_id.clone();
            let stored = runtime
                .database()
                .runs
                .read(runtime.limits().deadline(), move |it| {
                    Ok((Session::load(it, &client)?, messages::waiting(it, &client)?))
                });
            let stored = stored.await.inspect_err(|error| {
                tracing::warn!("messages that wait on disk are left for the next start: {error}");
            });
            let (session, waiting) = stored.ok().flatten().unwrap_or_default();

            // What the broker has kept would otherwise arrive before its nodes are known.
            let _may_have_no_folder = triggered.changed().await;
            let first = triggered.borrow_and_update().clone();
            let stored = subscribers::of_session(&session, &first, runtime);
            let subscribers = watch::Sender::new(subscribers::among(&first, &stored));
            let link = Link::start(runtime, &broker, session, subscribers.subscribe(), outbox);
            let inbox = Inbox::new(runner.clone(), broker, subscribers.subscribe(), waiting);
            deliver(&runner, link, inbox, triggered, subscribers).await;
        }
    }
}

/// At a stop, the runs under way end, the link hands over what it has, and all of that is saved.
async fn deliver(
    runner: &Runner,
    mut link: link::Handle,
    mut inbox: Inbox,
    mut triggered: watch::Receiver<TriggeredNodes>,
    subscribers: watch::Sender<Subscribers>,
) {
    let (mut stopped, mut timer) = (
        Box::pin(runner.stopped()),
        Box::pin(sleep_until(Instant::now())),
    );
    let (mut commits, mut is_draining, mut is_drained) = (FuturesUnordered::new(), false, false);
    while !(is_drained && commits.is_empty()) {
        let commit_due = inbox.commit_due().filter(|_| commits.is_empty());
        if let Some(due) = commit_due.filter(|due| *due != timer.deadline()) {
            timer.as_mut().reset(due);
        }
        // The timer counts in milliseconds, which a commit that is due must not wait for.
        let is_due = commit_due.is_some_and(|due| due <= Instant::now());
        tokio::select! {
            biased;
            () = &mut stopped, if !inbox.is_stopping => inbox.is_stopping = true,
            Ok(()) = triggered.changed() => {
                let new = subscribers::among(&triggered.borrow_and_update(), &subscribers.borrow());
                subscribers.send_if_modified(|old| std::mem::replace(old, new) != *old);
            }
            Some(committed) = commits.next() => link.send(inbox.apply(committed)),
            arrivals = link.arrivals.recv(), if !is_drained && inbox.has_room() => match arrivals {
                Some(arrivals) => arrivals.into_iter().for_each(|it| inbox.add(it)),
                None => is_drained = true,
            },
            () = std::future::ready(()), if is_due => {}
            () = &mut timer, if commit_due.is_some() => {}
            Some(finished) = inbox.next_finished() => inbox.finish(finished),
        }
        if commits.is_empty() && inbox.commit_due().is_some_and(|due| due <= Instant::now()) {
            commits.push(inbox.take_batch().commit(&runner.runtime));
        }
        if inbox.is_stopping && inbox.is_idle() && !std::mem::replace(&mut is_draining, true) {
            link.send(Command::Drain);
        }
        // Without the disk there will be no room for the rest, which stays with the broker.
        is_drained |= is_draining && inbox.has_failed_commit && !inbox.has_room();
    }
    if inbox.commit_due().is_some() {
        let committed = inbox.take_batch().commit(&runner.runtime).await;
        link.send(inbox.apply(committed));
    }
    link.close().await;
}
