//! Where a run waits, before its time limit starts, for all that it will need.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits::{KIB, MAX_COUNT};
use crate::runtime::{NodeSemaphores, Permits, Runtime, concurrency_of, entry_of};

/// The runs under way may hold this many blocks of parameters. Less than a block is free.
const BLOCKS: usize = 256;
const BLOCK_SIZE: usize = 64 * KIB;

pub(super) struct Capacity {
    pub runs: usize,
    pub python_workers: usize,
}

/// Gives its permits in order of arrival.
pub(super) struct PermitPool {
    runs: Arc<Semaphore>,
    python_workers: Arc<Semaphore>,
    memory: Arc<Semaphore>,
    /// Keeps the runs of a node with `concurrency` from taking all permits only to wait with them.
    per_node: NodeSemaphores,
}

impl PermitPool {
    pub fn new(capacity: Capacity) -> Self {
        let semaphore = |count: usize| Arc::new(Semaphore::new(count.clamp(1, MAX_COUNT)));
        Self {
            runs: semaphore(capacity.runs),
            python_workers: semaphore(capacity.python_workers),
            memory: semaphore(BLOCKS),
            per_node: NodeSemaphores::default(),
        }
    }

    /// The right to load parameters of this size, which stay on disk until then.
    pub async fn acquire_memory(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        match (bytes / BLOCK_SIZE).min(BLOCKS) as u32 {
            0 => None,
            blocks => self.memory.clone().acquire_many_owned(blocks).await.ok(),
        }
    }

    /// The node's `concurrency` permit is taken last. A run that is under way may call that node,
    /// and must not find the permit with one that is still waiting here.
    pub async fn acquire(&self, runtime: &Runtime, target: &str, bytes: usize) -> Permits {
        let (slug, section) = runtime.store().split_address(target);
        let needs = runtime.store().find(slug).ok().flatten().map(|node| {
            let fence = entry_of(&node, section).ok();
            let dialect = fence.and_then(|fence| fence.dialect);
            let needs_worker = dialect.is_some_and(|it| it.needs_worker);
            (concurrency_of(&node), needs_worker)
        });
        let (limit, needs_worker) = needs.unwrap_or_default();

        let mut permits = Permits::default();
        if let Some(limit) = limit {
            permits.node_queue = self.per_node.acquire(slug, limit).await;
        }
        permits.memory = self.acquire_memory(bytes).await;
        if needs_worker {
            permits.python_worker = self.python_workers.clone().acquire_owned().await.ok();
        }
        permits.run = self.runs.clone().acquire_owned().await.ok();
        if let Some(limit) = limit {
            permits.concurrency = runtime.semaphores().acquire(slug, limit).await;
        }
        permits
    }
}
