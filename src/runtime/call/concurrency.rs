//! `concurrency:`, which limits how many calls of one node run at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::execute::{Executed, Task, place};
use super::{Call, Reply};
use crate::error::{ErrorKind, Result};
use crate::node::Node;
use crate::runtime::Level;
use crate::runtime::scope::{HeldLock, Lock, RequestState, Scope};

/// Every node's semaphore has this many permits, and a call takes this many divided by the node's
/// limit. An edit of the limit then needs no new semaphore.
const PERMITS: u32 = 1 << 28;

/// The square root of [`PERMITS`]. Past it, the rounding of that division could admit an extra call.
const MAX_LIMIT: u32 = 1 << 14;

/// A semaphore for each node, which admits calls in order of arrival.
#[derive(Default)]
pub(crate) struct NodeSemaphores {
    by_slug: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// For each call that waits: the nodes whose permits it holds, and the one that it waits for.
    waits: Mutex<Vec<Arc<Waiter>>>,
}

type Waiter = (Vec<String>, String);

/// An entry of [`NodeSemaphores::waits`], which is withdrawn on drop.
struct WaiterGuard<'a>(&'a NodeSemaphores, Arc<Waiter>);

/// What a run has waited for before its time began.
#[derive(Default)]
pub(crate) struct Permits {
    /// One of the calls that the node's `concurrency` allows.
    pub concurrency: Option<OwnedSemaphorePermit>,
    /// The right to one Python worker, without joining the requests' queue for them.
    pub python_worker: Option<OwnedSemaphorePermit>,
    /// One of the runs that its trigger may have under way.
    pub run: Option<OwnedSemaphorePermit>,
    /// Its place among the node's runs that may go on to wait for the other permits.
    pub node_queue: Option<OwnedSemaphorePermit>,
    /// Room for large parameters.
    pub memory: Option<OwnedSemaphorePermit>,
}

impl NodeSemaphores {
    pub async fn acquire(&self, slug: &str, limit: u32) -> Option<OwnedSemaphorePermit> {
        self.of(slug).acquire_many_owned(share(limit)).await.ok()
    }

    fn of(&self, slug: &str) -> Arc<Semaphore> {
        let open = || Arc::new(Semaphore::new(PERMITS as usize));
        let mut by_slug = self.by_slug.lock();
        by_slug.entry(slug.to_owned()).or_insert_with(open).clone()
    }

    /// Refuses a wait that would deadlock: a circle of calls, each waiting for the next one's permit.
    async fn acquire_holding(
        &self,
        slug: &str,
        limit: u32,
        held: Vec<String>,
    ) -> Result<Option<OwnedSemaphorePermit>> {
        if let Ok(permit) = self.of(slug).try_acquire_many_owned(share(limit)) {
            return Ok(Some(permit));
        }
        let _waiting = {
            let mut waits = self.waits.lock();
            if would_deadlock(&waits, slug, &held) {
                let message = format!("`{slug}` would wait for a turn that this call holds up");
                let hint = "raise its `concurrency`, or hand the work on with `runs.start`";
                return Err(ErrorKind::Busy.because(message).with_hint(hint));
            }
            let wait = Arc::new((held, slug.to_owned()));
            waits.push(wait.clone());
            WaiterGuard(self, wait)
        };
        Ok(self.acquire(slug, limit).await)
    }
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        (self.0.waits.lock()).retain(|other| !Arc::ptr_eq(other, &self.1));
    }
}

fn share(limit: u32) -> u32 {
    PERMITS / limit.clamp(1, MAX_LIMIT)
}

fn would_deadlock(waits: &[Arc<Waiter>], wanted: &str, held: &[String]) -> bool {
    let (mut reached, mut next) = (vec![wanted], 0);
    while let Some(&slug) = reached.get(next) {
        for (holds, wants) in waits.iter().map(|wait| &**wait) {
            if holds.iter().any(|it| it == slug) && !reached.contains(&wants.as_str()) {
                reached.push(wants);
            }
        }
        next += 1;
    }
    held.iter().any(|slug| reached.contains(&slug.as_str()))
}

impl RequestState<'_> {
    /// Makes a call that nobody waits for. Its time starts now.
    pub(in crate::runtime) async fn call_with_permits(
        &self,
        call: Call<'_>,
        permits: &Permits,
    ) -> Result<Reply> {
        let (slug, _) = self.runtime.store().split_address(call.target);
        let held = HeldLock {
            lock: Lock::Concurrency(slug, None),
            outer: None,
        };
        let scope = Scope {
            explicit: true,
            direct: true,
            nested: permits.python_worker.is_some(),
            held: permits.concurrency.is_some().then_some(&held),
            ..self.scope(Level::Rendered)
        };
        Box::pin(scope.answer(call, false)).await
    }
}

impl Scope<'_> {
    /// A fence that uses another of its own node shares its permit with it. One that calls itself
    /// needs a second permit.
    pub(super) async fn execute_with_permit(self, task: &mut Task<'_>) -> Result<Executed> {
        let (node, fence) = (task.node, task.fence);
        let (slug, lock) = (node.slug(), Lock::Concurrency(node.slug(), Some(fence.id)));
        let held_slugs = self.locks().filter_map(|lock| match lock {
            Lock::Concurrency(slug, _) => Some((*slug).to_owned()),
            Lock::CacheKey(_) => None,
        });
        let held_slugs: Vec<_> = held_slugs.collect();
        let is_again = self.locks().any(|held| *held == lock);
        let is_inside = !is_again && held_slugs.iter().any(|held| held == slug);
        let _permit = match concurrency_of(node).filter(|_| !is_inside) {
            Some(limit) => {
                let semaphores = self.runtime().semaphores();
                let waited = self.within(semaphores.acquire_holding(slug, limit, held_slugs));
                waited.await.map_err(|error| place(error, node, fence))?
            }
            None => None,
        };
        let outer = self.held;
        let held = Some(&HeldLock { lock, outer });
        let scope = Scope { held, ..self };
        match fence.readable_options().cache {
            Some(lifetime) if task.context.is_empty() => scope.execute_cached(task, lifetime).await,
            _ => scope.dispatch(task).await,
        }
    }
}

pub(crate) fn concurrency_of(node: &Node) -> Option<u32> {
    let concurrency = &node.metadata().ok()?.concurrency;
    let applies = concurrency.written.is_some() && node.is_meant_to_run();
    applies.then(|| concurrency.or_warn(node.slug()))?.copied()
}
