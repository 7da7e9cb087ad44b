//! Keeps the session's filters equal to those that nodes want, and says who gets a message.

use std::collections::{BTreeSet, HashMap};
use std::io;

use super::duplicates::Duplicates;
use super::subscribers::Subscribers;
use crate::database::runs::messages::Session;
use crate::node::topics::{Subscription, covering, overlap};
use crate::system::mqtt::{Connection, Message, ReasonCode};

pub(super) struct Subscriptions {
    pub session: Session,
    /// The filters whose subscription or end the broker has yet to answer, by packet id.
    pending: HashMap<u16, String>,
    refused: BTreeSet<String>,
    /// The filters of the nodes that are still to be sent their retained messages.
    to_replay: Vec<String>,
    duplicates: Duplicates,
}

impl Subscriptions {
    pub fn new(session: Session) -> Self {
        let mut duplicates = Duplicates::default();
        duplicates.set_subscriptions(session.confirmed.iter().map(|it| id_of(it)).collect());
        Self {
            session,
            pending: HashMap::new(),
            refused: BTreeSet::new(),
            to_replay: Vec::new(),
            duplicates,
        }
    }

    /// Takes up the session of a new connection.
    pub fn resume(&mut self, connection: &Connection, client_id: &str) {
        let (session, has_ids) = (&mut self.session, connection.has_subscription_ids());
        if !connection.has_session && !std::mem::take(&mut session.filters).is_empty() {
            let loss = "the MQTT broker has lost the session, and any messages that it kept for it";
            tracing::warn!(client_id, "{loss}");
        }
        if !connection.has_session || session.has_subscription_ids != has_ids {
            session.confirmed.clear();
        }
        session.has_subscription_ids = has_ids;
        self.pending.clear();
        self.refused.clear();
        self.to_replay = retained_filters(session.subscribers.values());
    }

    pub fn set_subscribers(&mut self, subscribers: Subscribers) {
        let old = &self.session.subscribers;
        let changed = (subscribers.iter()).filter(|(slug, it)| old.get(*slug) != Some(it));
        (self.to_replay).extend(retained_filters(changed.map(|(_, it)| it)));
        self.session.subscribers = subscribers;
    }

    /// Queues the next round of the packets that bring the broker's filters up to date.
    pub fn update(&mut self, connection: &mut Connection) -> io::Result<()> {
        let (wanted, to_replay) = (self.wanted(), std::mem::take(&mut self.to_replay));
        let has_ids = self.session.has_subscription_ids;
        let retained = retained_filters(self.session.subscribers.values());
        for filter in &wanted {
            let serves = |it: &String| it == filter || (!has_ids && overlap(filter, it));
            if !self.session.confirmed.contains(filter) || to_replay.iter().any(serves) {
                let id =
                    connection.subscribe(filter, id_of(filter), retained.iter().any(serves))?;
                self.pending.insert(id, filter.clone());
                self.session.filters.insert(filter.clone());
            }
        }
        // Old filters go in a later round, since those that would replace them may be refused.
        if self.pending.is_empty() {
            for filter in self.session.filters.difference(&wanted) {
                (self.pending).insert(connection.unsubscribe(filter)?, filter.clone());
                self.session.confirmed.remove(filter);
            }
        }
        (self.duplicates).set_subscriptions(wanted.iter().map(|it| id_of(it)).collect());
        Ok(())
    }

    /// Without subscription ids the copies of a message can't be told apart. So filters that overlap
    /// are then replaced by one that covers them, unless the broker has refused that.
    fn wanted(&self) -> BTreeSet<String> {
        let all = self.session.subscribers.values().flatten();
        let all = all.map(|it| it.filter.clone());
        let all: BTreeSet<_> = all.filter(|it| !self.refused.contains(it)).collect();
        if self.session.has_subscription_ids {
            return all;
        }
        let mut wanted = BTreeSet::new();
        for mut filter in all {
            while let Some((other, both)) = self.find_overlap(&filter, &wanted) {
                wanted.remove(&other);
                filter = both;
            }
            wanted.insert(filter);
        }
        wanted
    }

    /// One of the others that overlaps this filter, and what can replace the two.
    fn find_overlap(&self, filter: &str, others: &BTreeSet<String>) -> Option<(String, String)> {
        let overlapping = others.iter().filter(|other| overlap(other, filter));
        let mut pairs = overlapping.map(|other| (other.clone(), covering(other, filter)));
        pairs.find(|(_, both)| !self.refused.contains(both))
    }

    pub fn subscribed(&mut self, packet_id: u16, code: ReasonCode) {
        let Some(filter) = self.pending.remove(&packet_id) else {
            return;
        };
        if code.is_refusal() {
            tracing::warn!(filter, "the MQTT broker refused a subscription: {code}");
            self.refused.insert(filter);
        } else {
            self.session.confirmed.insert(filter);
        }
    }

    pub fn unsubscribed(&mut self, packet_id: u16) {
        if let Some(filter) = self.pending.remove(&packet_id) {
            self.session.filters.remove(&filter);
        }
    }

    pub fn are_answered(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether the broker has accepted every filter that a node wants.
    pub fn are_complete(&self) -> bool {
        let mut all = self.session.subscribers.values().flatten();
        self.are_answered() && !all.any(|it| self.refused.contains(&it.filter))
    }

    /// The slugs of the nodes that get this message.
    pub fn recipients(&mut self, message: &Message) -> Vec<String> {
        if !message.is_retained && self.duplicates.is_copy(message) {
            return Vec::new();
        }
        let ids = &message.subscription_ids;
        let wants = |all: &[Subscription]| {
            let mut matching = all.iter().filter(|it| overlap(&it.filter, &message.topic));
            if !message.is_retained {
                return matching.next().is_some();
            }
            // Each filter has its own replay, and a node takes that of its first.
            let first = matching.find(|it| it.retained && !self.refused.contains(&it.filter));
            first.is_some_and(|it| ids.is_empty() || ids.contains(&id_of(&it.filter)))
        };
        let nodes = (self.session.subscribers.iter()).filter(|(_, all)| wants(all));
        nodes.map(|(slug, _)| slug.clone()).collect()
    }
}

fn retained_filters<'a>(nodes: impl Iterator<Item = &'a Vec<Subscription>>) -> Vec<String> {
    let retained = nodes.flatten().filter(|it| it.retained);
    retained.map(|it| it.filter.clone()).collect()
}

/// The id of a filter's subscription, from 1 to 2²⁸ − 1. As a hash it is the same after a restart.
fn id_of(filter: &str) -> usize {
    let digest = ring::digest::digest(&ring::digest::SHA256, filter.as_bytes());
    let add = |id: usize, byte: &u8| id << 7 | usize::from(byte & 0x7F);
    digest.as_ref()[..4].iter().fold(0, add).max(1)
}
