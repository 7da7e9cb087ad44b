//! Calls the nodes that have `subscribe`, for each MQTT message at least once.
//!
//! The link reads messages into the nodes' lanes. The ledger gathers the runs that have ended into
//! one commit, and only after that are their messages acknowledged.

mod lanes;
mod ledger;
mod link;

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rumqttc::Publish;
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, interval};

use self::lanes::{Lanes, Origin};
use self::ledger::{Batch, Ledger};
use self::link::{Answer, Incoming, Link};
use super::{Stopping, Subscribers, Triggers};
use crate::database::runs::messages::{self, Parked};
use crate::database::runs::now;
use crate::node::topics::{Subscription, overlap};
use crate::system::tasks;
use crate::value::Value;

/// How often timers are looked at while there is work.
const TICK: Duration = Duration::from_millis(50);

/// How long no message is parked after a commit has failed.
const AFTER_FAILURE: Duration = Duration::from_secs(60);

pub(super) async fn serve(
    triggers: Arc<Triggers>,
    mut subscribers: watch::Receiver<Subscribers>,
    mut stopping: Stopping,
) {
    let runtime = &triggers.runtime;
    let Some(broker) = runtime.broker() else {
        return;
    };
    // What the broker has kept would otherwise arrive before its nodes are known.
    if subscribers.changed().await.is_err() {
        return;
    }
    let (client, file) = (broker.client_id.clone(), &runtime.database().runs);
    let stored = file.read(runtime.usual_deadline(), move |it| {
        Ok((messages::filters(it, &client)?, Parked::all(it, &client)?))
    });
    let stored = stored.await.inspect_err(|error| {
        tracing::warn!("messages that wait on disk, if any, are left for the next start: {error}");
    });
    let (filters, parked) = stored.ok().flatten().unwrap_or_default();

    let mut lanes = Lanes::new(triggers.clone(), stopping.clone());
    let mut ledger = Ledger::default();
    let mut number = parked.last().map_or(0, |it| it.number).max(now());
    for message in parked {
        lanes.add(message, Origin::Disk);
    }
    let (arrivals, mut incoming) = mpsc::channel(1);
    let (answer, answers) = mpsc::unbounded_channel();
    let link = Link {
        runtime: runtime.clone(),
        broker: broker.clone(),
        subscribers: subscribers.clone(),
        incoming: arrivals,
        answers,
        filters,
    };
    let link = tasks::spawn(link.keep());

    let commit =
        |batch: Batch| async move { (batch.bytes, batch.commit(runtime, &broker.client_id).await) };
    let mut commits = FuturesUnordered::new();
    let (mut may_park_at, mut ticks) = (Instant::now(), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let is_busy = !lanes.are_empty() || ledger.has_batch();
        if lanes.is_stopping && !is_busy && commits.is_empty() {
            break;
        }
        let takes_more = lanes.have_room() && !lanes.is_stopping;
        // With one node there is nobody to make way for.
        let may_park = move |all: &Subscribers| all.len() > 1 && Instant::now() >= may_park_at;
        tokio::select! {
            biased;
            _ = stopping.changed(), if !lanes.is_stopping => {
                lanes.is_stopping = true;
                if may_park(&subscribers.borrow()) {
                    lanes.park_stalled(&mut ledger);
                }
            }
            Some((bytes, outcome)) = commits.next() => {
                lanes.release(bytes);
                if matches!(outcome, Answer::Reconnect) {
                    may_park_at = Instant::now() + AFTER_FAILURE;
                }
                let _link_outlives_this = answer.send(outcome);
            }
            Some(finished) = lanes.next_finished() => lanes.finish(finished, &mut ledger),
            _ = ticks.tick(), if is_busy => {
                if may_park(&subscribers.borrow()) {
                    lanes.park_stalled(&mut ledger);
                }
            }
            Some(Incoming { message, receipt }) = incoming.recv(), if takes_more => {
                number += 1;
                let origin = match (receipt, &message) {
                    (Some(_), Some(Publish { dup: false, .. })) => Origin::FirstDelivery,
                    _ => Origin::OtherDelivery,
                };
                let copies = message.map(|it| copies_of(&it, number, &subscribers.borrow()));
                let copies = copies.unwrap_or_default();
                receipt.inspect(|receipt| ledger.open(number, *receipt, copies.len()));
                copies.into_iter().for_each(|copy| lanes.add(copy, origin));
            }
        }
        let is_last = lanes.is_stopping && lanes.are_empty() && ledger.has_batch();
        if commits.is_empty() && (is_last || ledger.is_due(lanes.are_idle(), !lanes.have_room())) {
            commits.push(commit(ledger.close_batch()));
        }
    }
    drop(answer);
    let _ended_either_way = link.await;
}

/// One for each node that wants the message, however many of its filters take it.
fn copies_of(message: &Publish, number: i64, subscribers: &Subscribers) -> Vec<Parked> {
    let wants =
        |it: &Subscription| (it.retained || !message.retain) && overlap(&it.filter, &message.topic);
    let text = std::str::from_utf8(&message.payload).ok();
    let mut shown =
        map! {"topic" => &*message.topic, "payload" => text, "retained" => message.retain};
    if text.is_none() {
        shown.insert("payload_base64", BASE64_STANDARD.encode(&message.payload));
    }
    let shown: Arc<str> = Value::from(shown).to_string().into();
    let nodes = subscribers
        .iter()
        .filter(|(_, all)| all.iter().flatten().any(wants));
    let copy = |(slug, _): (&String, _)| Parked {
        number,
        slug: slug.clone(),
        message: shown.clone(),
    };
    nodes.map(copy).collect()
}
