//! Which nodes subscribe to what.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::watch;

use crate::database::runs::messages::Session;
use crate::folder::TriggeredNodes;
use crate::node::topics::Subscription;
use crate::runtime::Runtime;

/// By slug.
pub(super) type Subscribers = BTreeMap<String, Vec<Subscription>>;

/// A broken or emptied node keeps the subscriptions that it had, so that its messages wait for it.
/// Each subscription that ends is logged.
pub(super) fn among(triggered: &TriggeredNodes, old: &Subscribers) -> Subscribers {
    let mut subscribers = Subscribers::new();
    for node in triggered.iter() {
        let slug = &node.slug;
        let wanted = match node.metadata.as_ref().map(|it| it.subscribe.get()) {
            Ok(Ok(None)) if !node.is_blank => None,
            Ok(Ok(wanted)) if node.may_be_triggered => wanted,
            Ok(Err(error)) if node.may_be_triggered => {
                tracing::warn!(slug, error = error.to_string(), "can't read `subscribe`");
                old.get(slug)
            }
            _ => old.get(slug),
        };
        subscribers.extend(wanted.map(|wanted| (slug.clone(), wanted.clone())));
    }
    for (slug, before) in old {
        let now = subscribers.get(slug).map_or(&[][..], Vec::as_slice);
        for Subscription { filter, .. } in before {
            if now.iter().all(|it| it.filter != *filter) {
                tracing::info!(slug, filter, "a node's subscription has ended");
            }
        }
    }
    subscribers
}

/// What a stored session knows of the subscribers. One from format 1 has only its filters, so a
/// node that is broken at the upgrade is taken to want those that its text names.
pub(super) fn of_session(
    session: &Session,
    triggered: &TriggeredNodes,
    runtime: &Runtime,
) -> Subscribers {
    if !session.subscribers.is_empty() {
        return session.subscribers.clone();
    }
    let named_by = |slug: &String| {
        let node = runtime.store().node(slug).ok()?;
        let (_, rest) = node.text().split_once("subscribe")?;
        let words = rest.split(|c: char| c.is_whitespace() || ",[]{}'\"".contains(c));
        let filters: BTreeSet<_> = words.filter_map(|it| session.filters.get(it)).collect();
        let subscription = |filter: &String| Subscription {
            filter: filter.clone(),
            retained: false,
        };
        Some((
            slug.clone(),
            filters.into_iter().map(subscription).collect(),
        ))
    };
    let broken = triggered.iter().filter(|node| node.metadata.is_err());
    broken.filter_map(|node| named_by(&node.slug)).collect()
}

/// Once for each node.
pub(super) async fn warn_of_missing_broker(mut triggered: watch::Receiver<TriggeredNodes>) {
    let mut warned = BTreeSet::new();
    while triggered.changed().await.is_ok() {
        for slug in among(&triggered.borrow_and_update(), &Subscribers::new()).into_keys() {
            if warned.insert(slug.clone()) {
                tracing::warn!(slug, "`subscribe` needs a broker: name one with --mqtt");
            }
        }
    }
}
