//! `concurrency:`, which makes the calls of one node take turns.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::execute::{Executed, Task, place};
use super::{Call, Reply};
use crate::error::{ErrorKind, Result};
use crate::node::{Node, split_target};
use crate::runtime::scope::{Claim, Held, Scope, Session};
use crate::runtime::{Level, Runtime};

/// A call takes its share of a gate's permits, so that an edit of the limit needs no new gate.
const PERMITS: u32 = 1 << 28;

/// Up to the square root of the permits, a share is exact enough to let in no call too many.
const HIGHEST_LIMIT: u32 = 1 << 14;

/// A line for each node, in order of arrival.
#[derive(Default)]
pub(crate) struct Gates {
    by_slug: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// For each call that waits: the nodes whose turns it holds, and the one whose turn it wants.
    waits: Mutex<Vec<Arc<Wait>>>,
}

type Wait = (Vec<String>, String);

/// An entry of [`Gates::waits`], which is withdrawn on drop.
struct Waiting<'a>(&'a Gates, Arc<Wait>);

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

impl Gates {
    pub async fn pass(&self, slug: &str, limit: u32) -> Option<OwnedSemaphorePermit> {
        self.of(slug).acquire_many_owned(share(limit)).await.ok()
    }

    fn of(&self, slug: &str) -> Arc<Semaphore> {
        let open = || Arc::new(Semaphore::new(PERMITS as usize));
        let mut by_slug = self.by_slug.lock();
        by_slug.entry(slug.to_owned()).or_insert_with(open).clone()
    }

    /// Refuses a wait that would close a circle of calls, each holding what the last one wants.
    async fn pass_holding(
        &self,
        slug: &str,
        limit: u32,
        held: Vec<String>,
    ) -> Result<Option<OwnedSemaphorePermit>> {
        if let Ok(turn) = self.of(slug).try_acquire_many_owned(share(limit)) {
            return Ok(Some(turn));
        }
        let _waiting = {
            let mut waits = self.waits.lock();
            if leads_back(&waits, slug, &held) {
                let message = format!("`{slug}` would wait for a turn that this call holds up");
                let hint = "raise its `concurrency`, or hand the work on with `runs.start`";
                return Err(ErrorKind::Busy.because(message).with_hint(hint));
            }
            let wait = Arc::new((held, slug.to_owned()));
            waits.push(wait.clone());
            Waiting(self, wait)
        };
        Ok(self.pass(slug, limit).await)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        (self.0.waits.lock()).retain(|other| !Arc::ptr_eq(other, &self.1));
    }
}

fn share(limit: u32) -> u32 {
    PERMITS / limit.clamp(1, HIGHEST_LIMIT)
}

fn leads_back(waits: &[Arc<Wait>], wanted: &str, held: &[String]) -> bool {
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

impl Runtime {
    pub(crate) fn concurrency_of(node: &Node) -> Option<u32> {
        let concurrency = &node.metadata().ok()?.concurrency;
        let applies = concurrency.written.is_some() && node.is_meant_to_run();
        applies.then(|| concurrency.or_warn(node.slug()))?.copied()
    }

    /// Waits, for as long as it takes, for one of the calls that `concurrency` allows.
    pub(crate) async fn concurrency_permit(
        &self,
        slug: &str,
        limit: u32,
    ) -> Option<OwnedSemaphorePermit> {
        self.0.gates.pass(slug, limit).await
    }

    /// Makes a call that nobody waits for. Its time starts now.
    pub(in crate::runtime) async fn call_with_permits(
        &self,
        session: &Session<'_>,
        call: Call<'_>,
        permits: &Permits,
    ) -> Result<Reply> {
        let (slug, _) = split_target(call.target);
        let held = Held {
            claim: Claim::Turn(slug, None),
            outer: None,
        };
        let scope = Scope {
            explicit: true,
            direct: true,
            nested: permits.python_worker.is_some(),
            held: permits.concurrency.is_some().then_some(&held),
            ..session.scope(Level::Rendered)
        };
        match Box::pin(self.call_within(call, scope)).await {
            Ok((outcome, markdown)) => Ok(Reply {
                outcome,
                markdown,
                logs: session.take_logs(),
            }),
            Err(error) => Err(session.fail(error)),
        }
    }

    /// A node's other fences share the turn of the one that uses them.
    pub(super) async fn execute_in_turn(
        &self,
        task: &mut Task<'_>,
        scope: Scope<'_>,
    ) -> Result<Executed> {
        let (node, fence) = (task.node, task.fence);
        let (slug, claim) = (node.slug(), Claim::Turn(node.slug(), Some(fence.id)));
        let turns = scope.claims().filter_map(|claim| match claim {
            Claim::Turn(slug, _) => Some((*slug).to_owned()),
            Claim::Cached(_) => None,
        });
        let turns: Vec<_> = turns.collect();
        let is_again = scope.claims().any(|held| *held == claim);
        let is_inside = !is_again && turns.iter().any(|held| held == slug);
        let _turn = match Self::concurrency_of(node).filter(|_| !is_inside) {
            Some(limit) => {
                let waited = scope.within(self.0.gates.pass_holding(slug, limit, turns));
                waited.await.map_err(|error| place(error, node, fence))?
            }
            None => None,
        };
        let outer = scope.held;
        let held = Some(&Held { claim, outer });
        let scope = Scope { held, ..scope };
        match fence.readable_options().cache {
            Some(lifetime) if task.context.is_empty() => {
                self.execute_cached(task, lifetime, scope).await
            }
            _ => self.dispatch(task, scope).await,
        }
    }
}
