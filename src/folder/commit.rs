//! Changes to one node queue up, and all that are waiting share one write to disk.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard, oneshot};

use super::disk::check_size;
use super::save::Locked;
use super::{Folder, NodeRef, no_such_node};
use crate::error::{Error, ErrorKind, Result};
use crate::node::{Edited, Node, check_slug};
use crate::value::Value;

/// How long a commit keeps starting over because another program is saving the file.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_millis(20);

/// Runs on a thread that may block, on the file as it then is, and perhaps more than once.
pub(crate) type Change = Box<dyn Fn(&NodeRef) -> Result<Edited> + Send>;

/// Called with the old node, if any, and the new one, once the new file is in place. The file is
/// still locked and not yet synced, so anything slow must be done on another thread.
pub(crate) type OnSaved = Box<dyn Fn(Option<&NodeRef>, &NodeRef) + Send>;

/// The node just after one change.
pub(crate) struct Saved {
    pub node: NodeRef,
    pub sum: Option<Value>,
}

struct Waiting {
    /// Whether a missing node starts out empty.
    create: bool,
    change: Change,
    on_saved: Option<OnSaved>,
    deadline: Instant,
    /// Whether a commit has included the change; locked during each commit. Past its deadline the
    /// caller waits for the outcome only if this is true, so a timeout means that nothing was written.
    taken: Arc<AsyncMutex<bool>>,
    reply: oneshot::Sender<Result<Saved>>,
}

impl Waiting {
    fn is_wanted(&self) -> bool {
        !self.reply.is_closed() && Instant::now() < self.deadline
    }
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
        on_saved: Option<OnSaved>,
        deadline: Instant,
    ) -> Result<Saved> {
        check_slug(slug)?;
        let (reply, mut outcome) = oneshot::channel();
        let taken = Arc::new(AsyncMutex::new(false));
        let waiting = Waiting {
            create,
            change,
            on_saved,
            deadline,
            taken: taken.clone(),
            reply,
        };
        if self.queues.join(slug, waiting) {
            let (folder, slug) = (self.clone(), slug.to_owned());
            let _answers_each = tokio::task::spawn_blocking(move || {
                while let Some(batch) = folder.queues.next_batch(&slug) {
                    // A panic in one batch must not leave the queue without a thread.
                    let _reported = catch_unwind(AssertUnwindSafe(|| folder.answer(&slug, batch)));
                }
            });
        }
        let outcome = match tokio::time::timeout_at(deadline.into(), &mut outcome).await {
            Ok(outcome) => outcome,
            Err(_) if *taken.lock().await => outcome.await,
            Err(_) => return Err(Error::timed_out()),
        };
        outcome.unwrap_or_else(|_| Err(ErrorKind::Io.because("the poke was abandoned")))
    }

    fn answer(&self, slug: &str, batch: Vec<Waiting>) {
        // Closing the replaced file frees its blocks, which is slow, so that waits for the replies.
        let mut replaced = None;
        let outcomes = (self.keep_committing(slug, &batch, &mut replaced))
            .unwrap_or_else(|error| batch.iter().map(|_| Err(error.clone())).collect());
        for (waiting, outcome) in batch.into_iter().zip(outcomes) {
            let outcome = outcome.map_err(|error| error.in_node(slug));
            let _caller_may_be_gone = waiting.reply.send(outcome);
        }
    }

    fn keep_committing(
        &self,
        slug: &str,
        batch: &[Waiting],
        replaced: &mut Option<Locked>,
    ) -> Result<Vec<Result<Saved>>> {
        let mut first_refusal = None;
        while batch.iter().any(Waiting::is_wanted) {
            if let Some(outcomes) = self.commit(slug, batch, replaced)? {
                return Ok(outcomes);
            }
            let waited = first_refusal.get_or_insert_with(Instant::now).elapsed();
            if waited > PATIENCE {
                let message = "another program has the file open for writing, or keeps saving it";
                return Err(ErrorKind::Busy.because(message));
            }
            std::thread::sleep((waited / 8).min(MAX_PAUSE));
        }
        Err(Error::timed_out())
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
        let was_known = |bytes: &[u8]| self.has_seen(slug, bytes);
        if (existing.as_ref()).is_some_and(|file| file.is_being_written(was_known)) {
            return Ok(None);
        }
        let mut claims: Vec<MutexGuard<'_, bool>> =
            batch.iter().map(|it| it.taken.blocking_lock()).collect();
        let outcomes = self.save(slug, batch, existing, started, replaced);
        for taken in &mut claims {
            **taken = !matches!(outcomes, Ok(None));
        }
        outcomes
    }

    fn save(
        &self,
        slug: &str,
        batch: &[Waiting],
        existing: Option<Locked>,
        started: Instant,
        replaced: &mut Option<Locked>,
    ) -> Result<Option<Vec<Result<Saved>>>> {
        let contents = existing.as_ref().and_then(|file| file.contents.as_ref());
        let mut current = contents
            .map(|old| self.parse(slug, &old.bytes))
            .transpose()?;
        let (mut bytes, mut callbacks) = (None, Vec::new());
        let mut outcomes = Vec::with_capacity(batch.len());
        for waiting in batch {
            let applied = self.apply(slug, waiting, current.as_ref());
            outcomes.push(applied.map(|(saved, text)| {
                let old = current.replace(saved.node.clone());
                callbacks.extend(
                    waiting
                        .on_saved
                        .as_ref()
                        .map(|it| (it, old, saved.node.clone())),
                );
                bytes = Some(text);
                saved
            }));
        }
        let (Some(node), Some(bytes)) = (current, bytes) else {
            return Ok(Some(outcomes));
        };
        let vacant = || Locked::vacant(self.root(), &self.path_of(slug));
        let Some(file) = existing.map_or_else(vacant, |file| Ok(Some(file)))? else {
            return Ok(None);
        };
        let notify = || {
            for (on_saved, old, new) in &callbacks {
                on_saved(old.as_ref(), new);
            }
        };
        let Some(stamp) = file.replace(&bytes, notify)? else {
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
        if !waiting.is_wanted() {
            return Err(Error::timed_out());
        }
        let empty = || Node::parse(slug, b"", &self.limits, self.dialects).map(NodeRef::new);
        let Edited { node: new, sum } = match node {
            Some(node) => (waiting.change)(node)?,
            None if waiting.create => (waiting.change)(&empty()?)?,
            None => return Err(no_such_node(slug)),
        };
        node.map_or(Ok(()), |old| old.check_overrides_kept(&new))?;
        let bytes = new.to_bytes();
        check_size(bytes.len() as u64, self.limits.file_size)?;
        let node = self.version_of(new);
        Ok((Saved { node, sum }, bytes))
    }
}
