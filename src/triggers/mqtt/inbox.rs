//! The messages that nodes have yet to deal with: a queue for each node, run one at a time.
//!
//! A message's text is in memory until a commit has saved it. From then on only its number is.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::batch::{Batch, Committed};
use super::delivery::{Delivery, Outcome, await_change};
use super::link::{Ack, Arrival, Command, MESSAGE_OVERHEAD};
use super::subscribers::Subscribers;
use crate::database::runs::messages::Waiting;
use crate::database::runs::now;
use crate::error::Error;
use crate::limits::MIB;
use crate::system::mqtt::Broker;
use crate::triggers::Runner;

/// What may wait for one node. Past it the broker holds the rest, unless the node is broken: then
/// its oldest message is dropped, so that the other nodes go on.
const MAX_WAITING: usize = 100_000;
const MAX_WAITING_BYTES: usize = 256 * MIB;

/// The memory for messages that aren't saved yet, and as much again for unrecorded runs.
const MAX_UNSAVED_BYTES: usize = MIB;

/// The most runs in one commit, which is also about what a crash can repeat.
const MAX_BATCH: usize = 512;

/// How long a commit is put off for more runs to join it: while the broker awaits
/// acknowledgements, and otherwise.
const ACK_DELAY: Duration = Duration::from_millis(50);
const RECORD_DELAY: Duration = Duration::from_secs(1);

const PAUSE_AFTER_FAILED_COMMIT: Duration = Duration::from_millis(250);

/// Shared by the queues that it is in. Numbers grow in the order of arrival.
struct Message {
    number: i64,
    size: usize,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Arc<Message>>,
    bytes: usize,
    /// Whether a task runs the first message, or waits for the node to be mended.
    has_task: bool,
    /// Why the node can't run, while that is waited for.
    fault: Option<Error>,
    has_dropped: bool,
}

pub(super) struct Inbox {
    runner: Arc<Runner>,
    broker: Arc<Broker>,
    client_id: Arc<str>,
    subscribers: watch::Receiver<Subscribers>,
    /// By slug. A node that has no messages has no queue.
    queues: HashMap<Arc<str>, Queue>,
    tasks: JoinSet<(Arc<str>, Outcome)>,
    /// The texts of the waiting messages that aren't on disk, by number.
    unsaved: BTreeMap<i64, Arc<str>>,
    unsaved_bytes: usize,
    /// Oldest first, which is the order that the protocol wants.
    unacknowledged: VecDeque<(i64, Ack)>,
    last_number: i64,
    /// The messages up to this number are on disk, or in the commit under way.
    offered_up_to: i64,
    /// Those up to this one are on disk, unless they are done.
    saved_up_to: i64,
    batch: Batch,
    batch_bytes: usize,
    /// Since when there has been something to commit.
    dirty_since: Option<Instant>,
    commit_not_before: Instant,
    pub has_failed_commit: bool,
    /// Once set, no more runs start.
    pub is_stopping: bool,
}

impl Queue {
    fn is_full(&self) -> bool {
        self.messages.len() >= MAX_WAITING || self.bytes >= MAX_WAITING_BYTES
    }
}

impl Inbox {
    /// Starts on the messages that wait on disk.
    pub fn new(
        runner: Arc<Runner>,
        broker: Arc<Broker>,
        subscribers: watch::Receiver<Subscribers>,
        waiting: Vec<Waiting>,
    ) -> Self {
        let last_number = waiting.last().map_or(0, |it| it.number).max(now());
        let mut inbox = Self {
            runner,
            client_id: broker.client_id.as_str().into(),
            broker,
            subscribers,
            queues: HashMap::new(),
            tasks: JoinSet::new(),
            unsaved: BTreeMap::new(),
            unsaved_bytes: 0,
            unacknowledged: VecDeque::new(),
            last_number,
            offered_up_to: last_number,
            saved_up_to: last_number,
            batch: Batch::default(),
            batch_bytes: 0,
            dirty_since: None,
            commit_not_before: Instant::now(),
            has_failed_commit: false,
            is_stopping: false,
        };
        for message in waiting {
            inbox.enqueue(message);
        }
        inbox
    }

    pub fn add(&mut self, arrival: Arrival) {
        self.last_number += 1;
        let (number, size, slugs) = (self.last_number, arrival.parameters.len(), arrival.slugs);
        self.dirty_since.get_or_insert_with(Instant::now);
        (self.unacknowledged).extend(arrival.ack.map(|ack| (number, ack)));
        if !slugs.is_empty() {
            self.unsaved.insert(number, arrival.parameters);
            self.unsaved_bytes += size + MESSAGE_OVERHEAD;
            self.enqueue(Waiting {
                number,
                size,
                slugs,
            });
        }
    }

    fn enqueue(
        &mut self,
        Waiting {
            number,
            size,
            slugs,
        }: Waiting,
    ) {
        let message = Arc::new(Message { number, size });
        self.broker.counts.waiting.fetch_add(1, Relaxed);
        for slug in slugs {
            let slug = Arc::<str>::from(slug);
            while (self.queues.get(&slug)).is_some_and(|it| it.fault.is_some() && it.is_full()) {
                self.drop_oldest(&slug);
            }
            let queue = self.queues.entry(slug.clone()).or_default();
            queue.messages.push_back(message.clone());
            queue.bytes += size;
            let fault = queue
                .fault
                .as_ref()
                .map(|it| (slug.clone(), it.to_string()));
            self.batch
                .faults
                .extend(fault.filter(|_| !self.has_failed_commit));
            self.start(&slug);
        }
    }

    fn drop_oldest(&mut self, slug: &Arc<str>) {
        self.broker.counts.dropped.fetch_add(1, Relaxed);
        let queue = self.queues.get_mut(slug);
        if queue.is_some_and(|queue| !std::mem::replace(&mut queue.has_dropped, true)) {
            let slug = &**slug;
            tracing::warn!(
                slug,
                "too many messages wait for a broken node: dropping the oldest"
            );
        }
        self.remove_first(slug);
    }

    /// Starts the node's next run, if it may have one.
    fn start(&mut self, slug: &Arc<str>) {
        let may_start = !self.is_stopping && !self.is_batch_full();
        let Some(queue) = self.queues.get_mut(slug).filter(|queue| !queue.has_task) else {
            return;
        };
        let Some(message) = queue.messages.front() else {
            return drop(self.queues.remove(slug));
        };
        if !may_start {
            return;
        }
        let delivery = Delivery {
            client_id: self.client_id.clone(),
            slug: slug.clone(),
            number: message.number,
            size: message.size,
            parameters: self.unsaved.get(&message.number).cloned(),
            is_subscribed: self.subscribers.borrow().contains_key(&**slug),
        };
        queue.has_task = true;
        let (runner, slug) = (self.runner.clone(), slug.clone());
        // Boxed, or tokio would move its kilobytes several times.
        (self.tasks).spawn(Box::pin(async move { (slug, delivery.run(&runner).await) }));
    }

    /// `None` if there is no task.
    pub async fn next_finished(&mut self) -> Option<(Arc<str>, Outcome)> {
        let joined = self.tasks.join_next().await?;
        let resume_panic =
            |failed: tokio::task::JoinError| failed.try_into_panic().map(std::panic::resume_unwind);
        joined.map_err(resume_panic).ok()
    }

    pub fn finish(&mut self, (slug, outcome): (Arc<str>, Outcome)) {
        let Some(queue) = self.queues.get_mut(&slug) else {
            return;
        };
        (queue.has_task, queue.fault) = (false, None);
        match outcome {
            Outcome::Ran(run) => {
                self.batch_bytes += run.ending.size();
                self.batch.runs.push(*run);
                self.remove_first(&slug);
            }
            Outcome::Interrupted(run) => self.batch.runs.push(*run),
            Outcome::Missing => self.remove_first(&slug),
            Outcome::Moved(new) => self.move_queue(&slug, new),
            Outcome::Changed => return self.start(&slug),
            Outcome::Broken(fault, run) => {
                self.batch.runs.extend(run.map(|run| *run));
                let error = fault.to_string();
                tracing::warn!(
                    slug = &*slug,
                    error,
                    "messages wait until their node is mended"
                );
                self.batch.faults.push((slug.clone(), error));
                (queue.has_task, queue.fault) = (true, Some(fault.clone()));
                let (runner, subscribers, slug) =
                    (self.runner.clone(), self.subscribers.clone(), slug.clone());
                self.tasks.spawn(async move {
                    let is_subscribed = || subscribers.borrow().contains_key(&*slug);
                    let outcome = await_change(&runner, &slug, fault, is_subscribed).await;
                    (slug, outcome)
                });
            }
        }
        self.dirty_since.get_or_insert_with(Instant::now);
        self.start(&slug);
    }

    /// Puts a moved node's messages in order among those that have come for its new name.
    fn move_queue(&mut self, old: &Arc<str>, new: Arc<str>) {
        let moved = self.queues.remove(old).unwrap_or_default().messages;
        let (queue, changes) = (
            self.queues.entry(new.clone()).or_default(),
            &mut self.batch.changes,
        );
        let numbers = moved.iter().map(|message| message.number);
        for number in numbers.take_while(|number| *number <= self.offered_up_to) {
            changes.deliveries.push((new.clone(), number));
            changes.finished_deliveries.push((old.clone(), number));
        }
        // A message that is being run stays the first, which is the one that `finish` removes.
        let running = queue.has_task.then(|| queue.messages.pop_front()).flatten();
        let others = queue.messages.drain(..).chain(moved);
        let mut all = BTreeMap::from_iter(others.map(|message| (message.number, message)));
        all.retain(|number, _| running.as_ref().is_none_or(|it| it.number != *number));
        queue.messages = running.into_iter().chain(all.into_values()).collect();
        queue.bytes = queue.messages.iter().map(|message| message.size).sum();
        self.start(&new);
    }

    fn remove_first(&mut self, slug: &Arc<str>) {
        let Some(queue) = self.queues.get_mut(slug) else {
            return;
        };
        let Some(message) = queue.messages.pop_front() else {
            return;
        };
        queue.bytes -= message.size;
        let (number, changes) = (message.number, &mut self.batch.changes);
        let may_be_on_disk = number <= self.offered_up_to;
        (changes.finished_deliveries).extend(may_be_on_disk.then(|| (slug.clone(), number)));
        if Arc::into_inner(message).is_some() {
            changes
                .finished_messages
                .extend(may_be_on_disk.then_some(number));
            self.broker.counts.waiting.fetch_sub(1, Relaxed);
            self.forget_text(number);
        }
    }

    fn forget_text(&mut self, number: i64) {
        if let Some(text) = self.unsaved.remove(&number) {
            self.unsaved_bytes -= text.len() + MESSAGE_OVERHEAD;
        }
    }

    /// Whether no run is under way.
    pub fn is_idle(&self) -> bool {
        (self.queues.values()).all(|queue| !queue.has_task || queue.fault.is_some())
    }

    /// Whether more messages may be added.
    pub fn has_room(&self) -> bool {
        let is_behind = |queue: &Queue| queue.fault.is_none() && queue.is_full();
        self.unsaved_bytes < MAX_UNSAVED_BYTES
            && (self.is_stopping || !self.queues.values().any(is_behind))
    }

    fn is_batch_full(&self) -> bool {
        self.batch.runs.len() >= MAX_BATCH || self.batch_bytes >= MAX_UNSAVED_BYTES
    }

    /// When the next commit should begin. `None` if there is nothing to commit.
    pub fn commit_due(&self) -> Option<Instant> {
        let delay = match self.unacknowledged.is_empty() {
            _ if self.is_batch_full() || self.unsaved_bytes >= MAX_UNSAVED_BYTES => Duration::ZERO,
            true => RECORD_DELAY,
            false if self.is_idle() => Duration::ZERO,
            false => ACK_DELAY,
        };
        Some((self.dirty_since? + delay).max(self.commit_not_before))
    }

    pub fn take_batch(&mut self) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        let changes = &mut batch.changes;
        changes.client_id = self.client_id.clone();
        changes.messages = self.unsaved.clone().into_iter().collect();
        let first_unsaved = changes
            .messages
            .first()
            .map_or(i64::MAX, |(number, _)| *number);
        for (slug, queue) in &self.queues {
            let numbers = queue.messages.iter().rev().map(|message| message.number);
            let unsaved = numbers.take_while(|number| *number >= first_unsaved);
            (changes.deliveries).extend(unsaved.map(|number| (slug.clone(), number)));
        }
        (batch.up_to, self.offered_up_to) = (self.last_number, self.last_number);
        (self.batch_bytes, self.dirty_since) = (0, None);
        // While the disk refuses, this batch will come back, and new runs would pile up behind it.
        if !self.has_failed_commit {
            self.start_all();
        }
        batch
    }

    /// Takes in how a commit went, and gives what the broker is then to be told.
    pub fn apply(&mut self, committed: Committed) -> Command {
        let safe_up_to = committed.safe_up_to;
        self.has_failed_commit = committed.refused.is_some();
        match committed.refused {
            None => {
                self.saved_up_to = safe_up_to;
                while let Some((&number, _)) = self.unsaved.range(..=safe_up_to).next() {
                    self.forget_text(number);
                }
            }
            Some(refused) => self.offer_again(refused),
        }
        self.start_all();
        let count = (self.unacknowledged).partition_point(|(number, _)| *number <= safe_up_to);
        Command::Acknowledge(
            self.unacknowledged
                .drain(..count)
                .map(|(_, ack)| ack)
                .collect(),
        )
    }

    fn offer_again(&mut self, refused: Batch) {
        let (changes, earlier) = (&mut self.batch.changes, refused.changes);
        changes
            .finished_deliveries
            .extend(earlier.finished_deliveries);
        changes.finished_messages.extend(earlier.finished_messages);
        let saved_up_to = self.saved_up_to;
        (changes.finished_deliveries).retain(|(_, number)| *number <= saved_up_to);
        (changes.finished_messages).retain(|number| *number <= saved_up_to);
        self.offered_up_to = saved_up_to;
        self.batch_bytes += refused
            .runs
            .iter()
            .map(|run| run.ending.size())
            .sum::<usize>();
        self.batch.runs.splice(..0, refused.runs);
        let is_empty = self.batch.runs.is_empty() && self.unsaved.is_empty();
        if !is_empty || !self.batch.changes.finished_deliveries.is_empty() {
            self.dirty_since.get_or_insert_with(Instant::now);
        }
        self.commit_not_before = Instant::now() + PAUSE_AFTER_FAILED_COMMIT;
    }

    /// Starts the nodes that a full batch has held up.
    fn start_all(&mut self) {
        let idle = self.queues.iter().filter(|(_, queue)| !queue.has_task);
        for slug in idle.map(|(slug, _)| slug.clone()).collect::<Vec<_>>() {
            self.start(&slug);
        }
    }
}
