//! Changes to one node queue up, and all that are waiting share one write to disk.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::disk::check_size;
use super::save::Locked;
use super::{Folder, NodeRef, no_such_node};
use crate::error::{ErrorKind, Result};
use crate::node::{Edited, Node, check_slug};
use crate::value::Value;

/// How often a commit starts over because an editor saved the file under it.
const ATTEMPTS: usize = 50;

/// Runs on a thread that may block, on the file as it then is, and perhaps more than once.
pub(crate) type Change = Box<dyn Fn(&NodeRef) -> Result<Edited> + Send>;

/// The node just after one change.
pub(crate) struct Saved {
    pub node: NodeRef,
    pub sum: Option<Value>,
}

struct Waiting {
    /// Whether a missing node starts out empty.
    create: bool,
    change: Change,
    reply: oneshot::Sender<Result<Saved>>,
}

/// A slug is a key here for as long as a thread is working through its queue.
#[derive(Default)]
pub(super) struct Queues(Mutex<HashMap<String, Vec<Waiting>>>);

impl Queues {
    /// Returns whether the queue is new, and so needs a thread.
    fn join(&self, slug: &str, waiting: Waiting) -> bool {
        let mut queues = self.0.lock();
        let entry = queues.entry(slug.to_owned());
        let is_new = matches!(entry, Entry::Vacant(_));
        entry.or_default().push(waiting);
        is_new
    }

    fn next_batch(&self, slug: &str) -> Option<Vec<Waiting>> {
        let mut queues = self.0.lock();
        let batch = std::mem::take(queues.get_mut(slug)?);
        if batch.is_empty() {
            queues.remove(slug);
            return None;
        }
        Some(batch)
    }
}

impl Folder {
    pub(super) async fn update(
        self: &Arc<Self>,
        slug: &str,
        create: bool,
        change: Change,
    ) -> Result<Saved> {
        check_slug(slug)?;
        let (reply, outcome) = oneshot::channel();
        let waiting = Waiting {
            create,
            change,
            reply,
        };
        if self.queues.join(slug, waiting) {
            let (folder, slug) = (self.clone(), slug.to_owned());
            tokio::task::spawn_blocking(move || {
                while let Some(batch) = folder.queues.next_batch(&slug) {
                    // A fault in one batch must not leave the queue without a thread.
                    let _reported = catch_unwind(AssertUnwindSafe(|| folder.answer(&slug, batch)));
                }
            });
        }
        let abandoned = |_| Err(ErrorKind::Io.because("the poke was abandoned"));
        outcome.await.unwrap_or_else(abandoned)
    }

    fn answer(&self, slug: &str, batch: Vec<Waiting>) {
        // Closing the replaced file frees its blocks, which is slow, so that waits for the replies.
        let mut replaced = None;
        let busy = || Err(ErrorKind::Busy.because("another program keeps saving the file"));
        let outcomes = (0..ATTEMPTS)
            .find_map(|_| self.commit(slug, &batch, &mut replaced).transpose())
            .unwrap_or_else(busy)
            .unwrap_or_else(|error| batch.iter().map(|_| Err(error.clone())).collect());
        for (waiting, outcome) in batch.into_iter().zip(outcomes) {
            let outcome = outcome.map_err(|error| error.in_node(slug));
            let _caller_may_be_gone = waiting.reply.send(outcome);
        }
    }

    /// Applies each change in turn and saves once; `None` if that has to be done again.
    fn commit(
        &self,
        slug: &str,
        batch: &[Waiting],
        replaced: &mut Option<Locked>,
    ) -> Result<Option<Vec<Result<Saved>>>> {
        let (path, started) = (self.path_of(slug), Instant::now());
        let existing = Locked::existing(self.root(), &path, self.limits.file_size)?;
        let contents = existing.as_ref().and_then(|file| file.contents.as_ref());
        let mut current = contents
            .map(|old| self.parse(slug, &old.bytes))
            .transpose()?;
        let mut bytes = None;
        let mut outcomes = Vec::with_capacity(batch.len());
        for waiting in batch {
            let applied = self.apply(slug, waiting, current.as_ref());
            outcomes.push(applied.map(|(saved, text)| {
                (current, bytes) = (Some(saved.node.clone()), Some(text));
                saved
            }));
        }
        let (Some(node), Some(bytes)) = (current, bytes) else {
            return Ok(Some(outcomes));
        };
        let file = existing.map_or_else(|| Locked::vacant(self.root(), &path), Ok)?;
        let Some(stamp) = file.replace(&bytes)? else {
            return Ok(None);
        };
        self.remember(node, stamp, started);
        *replaced = Some(file);
        Ok(Some(outcomes))
    }

    fn apply(
        &self,
        slug: &str,
        waiting: &Waiting,
        node: Option<&NodeRef>,
    ) -> Result<(Saved, Vec<u8>)> {
        if waiting.reply.is_closed() {
            return Err(ErrorKind::Timeout.because("the caller stopped waiting"));
        }
        let empty = || Node::parse(slug, b"", &self.limits, self.dialects).map(NodeRef::new);
        let Edited { node, sum } = match node {
            Some(node) => (waiting.change)(node)?,
            None if waiting.create => (waiting.change)(&empty()?)?,
            None => return Err(no_such_node(slug)),
        };
        let bytes = node.to_bytes();
        check_size(bytes.len() as u64, self.limits.file_size)?;
        let node = NodeRef::new(node);
        Ok((Saved { node, sum }, bytes))
    }
}
