//! The results of fences that say `cache=`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ring::digest::{self, SHA256};

use super::execute::{Executed, Task, place};
use crate::engines::Form;
use crate::error::Result;
use crate::runtime::scope::{HeldLock, Lock, Scope};
use crate::value::Value;

/// What an entry costs beside its data.
const ENTRY_OVERHEAD: usize = 512;

type Key = [u8; 32];

pub(in crate::runtime) struct Cache {
    limit: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<Key, Entry>,
    bytes: usize,
    /// Held by the one call that is working out each key.
    locks: HashMap<Key, Arc<tokio::sync::Mutex<()>>>,
}

struct Entry {
    executed: Arc<Executed>,
    expires: Instant,
    used: Instant,
    bytes: usize,
    /// A view's result may rest on a scheduled node's last run, so it serves only other views.
    is_of_view: bool,
}

/// A call's use of the lock for one key. The last to be dropped removes the lock from the table.
struct KeyLock<'a> {
    cache: &'a Cache,
    key: Key,
    lock: Option<Arc<tokio::sync::Mutex<()>>>,
}

impl Drop for KeyLock<'_> {
    fn drop(&mut self) {
        let mut table = self.cache.table.lock();
        self.lock = None;
        let is_unused = |lock: &Arc<_>| Arc::strong_count(lock) == 1;
        if table.locks.get(&self.key).is_some_and(is_unused) {
            table.locks.remove(&self.key);
        }
    }
}

impl Scope<'_> {
    /// Equal calls wait for one another, so that all after the first find its result in the cache.
    pub(super) async fn execute_cached(
        self,
        task: &mut Task<'_>,
        lifetime: Duration,
    ) -> Result<Executed> {
        let (cache, key) = (&self.runtime().0.cache, key_of(task, self));
        let is_view = self.viewer.is_some();
        if let Some(executed) = cache.get(&key, is_view) {
            return Ok(executed);
        }
        let key_lock = cache.join(key);
        // A fence that calls itself holds the lock already, and would wait for itself.
        let is_holder = self.locks().any(|lock| *lock == Lock::CacheKey(key));
        let _held = match key_lock.lock.as_ref().filter(|_| !is_holder) {
            Some(lock) => {
                let waited = self.within(async { Ok(lock.lock().await) }).await;
                Some(waited.map_err(|error| place(error, task.node, task.fence))?)
            }
            None => None,
        };
        if let Some(executed) = cache.get(&key, is_view) {
            return Ok(executed);
        }
        let held = HeldLock {
            lock: Lock::CacheKey(key),
            outer: self.held,
        };
        task.form = Form::Tree;
        let held = Some(&held);
        let executed = Scope { held, ..self }.dispatch(task).await?;
        cache.insert(key, executed.clone(), lifetime, is_view);
        Ok(executed)
    }
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            table: Mutex::default(),
        }
    }

    pub fn clear(&self) {
        let mut table = self.table.lock();
        table.entries.clear();
        table.bytes = 0;
    }

    fn get(&self, key: &Key, is_view: bool) -> Option<Executed> {
        let now = Instant::now();
        let mut table = self.table.lock();
        let serves = |entry: &&mut Entry| entry.expires > now && (is_view || !entry.is_of_view);
        let entry = table.entries.get_mut(key).filter(serves)?;
        entry.used = now;
        let executed = entry.executed.clone();
        drop(table);
        Some(Executed::clone(&executed))
    }

    fn join(&self, key: Key) -> KeyLock<'_> {
        let lock = Some(self.table.lock().locks.entry(key).or_default().clone());
        KeyLock {
            cache: self,
            key,
            lock,
        }
    }

    fn insert(&self, key: Key, executed: Executed, lifetime: Duration, is_of_view: bool) {
        let sources = std::iter::successors(executed.callee.as_deref(), |source| {
            source.callee.as_deref()
        });
        let held = sources.flat_map(|source| {
            let registers = source.registers.iter().map(|(_, value)| value);
            registers.chain(source.untabulated.as_deref())
        });
        let bytes = ENTRY_OVERHEAD
            + held.map(Value::footprint).sum::<usize>()
            + executed.product.output.footprint();
        if bytes > self.limit {
            return;
        }
        let now = Instant::now();
        let entry = Entry {
            executed: Arc::new(executed),
            expires: now + lifetime,
            used: now,
            is_of_view,
            bytes,
        };
        let mut table = self.table.lock();
        table.bytes += bytes;
        if let Some(old) = table.entries.insert(key, entry) {
            table.bytes -= old.bytes;
        }
        if table.bytes > self.limit {
            // Well below the limit, so that the sort is paid for by many later entries.
            table.shrink_to(self.limit / 4 * 3, now);
        }
    }
}

impl Table {
    /// Drops what has expired, and then what was used longest ago.
    fn shrink_to(&mut self, target: usize, now: Instant) {
        let rank = |(key, entry): (&Key, &Entry)| (entry.expires > now, entry.used, *key);
        let mut order: Vec<_> = self.entries.iter().map(rank).collect();
        order.sort_unstable();
        for (is_live, _, key) in order {
            if is_live && self.bytes <= target {
                break;
            }
            self.bytes -= self.entries.remove(&key).map_or(0, |entry| entry.bytes);
        }
    }
}

/// The same for the same fence, in the same version of its node, on the same config, for the same key.
fn key_of(task: &Task<'_>, scope: Scope<'_>) -> Key {
    let mut hash = digest::Context::new(&SHA256);
    hash.update(&task.fence.id.to_le_bytes());
    hash.update(task.node.etag().as_bytes());
    hash.update(scope.level.name().as_bytes());
    if let Some(name) = scope.request.rights.name() {
        hash.update(Value::from(name).to_string().as_bytes());
    }
    hash_entries(&mut hash, task.registers);
    let mut key = Key::default();
    key.copy_from_slice(hash.finish().as_ref());
    key
}

/// In the order of the keys, so that the order in which a caller wrote them doesn't count.
fn hash_entries(hash: &mut digest::Context, map: &crate::value::Map) {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    hash.update(b"{");
    for (key, value) in entries {
        hash.update(Value::from(key).to_string().as_bytes());
        match value {
            Value::Map(inner) => hash_entries(hash, inner),
            other => hash.update(other.to_string().as_bytes()),
        }
    }
    hash.update(b"}");
}
