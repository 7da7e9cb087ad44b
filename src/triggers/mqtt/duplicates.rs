//! Recognises the copies of one message. Where filters overlap, a broker may send one for each.

use std::collections::{BTreeSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::system::mqtt::Message;

/// A broker queues the copies together, so few other messages come between them.
const REMEMBERED: usize = 64;

#[derive(Default)]
pub(super) struct Duplicates {
    /// The ids of the subscriptions now, and before their last change: a backlog has the old ones.
    current: BTreeSet<usize>,
    previous: BTreeSet<usize>,
    /// A hash of each recent message, and the subscriptions that it has come for.
    recent: VecDeque<(u64, Vec<usize>)>,
    hasher: RandomState,
}

impl Duplicates {
    pub fn set_subscriptions(&mut self, ids: BTreeSet<usize>) {
        if ids != self.current {
            self.previous = std::mem::replace(&mut self.current, ids);
            self.recent.clear();
        }
    }

    /// A copy equals an earlier message, and is for another subscription that existed with that
    /// one's. A sender's own repeat comes for the same subscription again, and so is no copy.
    pub fn is_copy(&mut self, message: &Message) -> bool {
        let [id] = message.subscription_ids[..] else {
            return false;
        };
        let hash = self.hasher.hash_one((&message.topic, &message.payload));
        let coexisted = |other: &usize| {
            let sets = [&self.current, &self.previous];
            *other != id && sets.iter().any(|it| it.contains(other) && it.contains(&id))
        };
        let mut equal = self.recent.iter_mut().filter(|(other, _)| *other == hash);
        if let Some((_, ids)) = equal.find(|(_, ids)| ids.iter().all(coexisted)) {
            ids.push(id);
            return true;
        }
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back((hash, vec![id]));
        false
    }
}
