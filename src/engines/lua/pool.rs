//! Each thread's idle VMs.
//!
//! A call that waits holds its VM, so a thread keeps as many as it has lately needed at once.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thread_local::ThreadLocal;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::machine::Machine;
use super::run_queue::RunQueue;
use crate::budget::Budget;
use crate::engines::Settings;
use crate::error::Result;
use crate::limits::Limits;
use crate::system::pages::return_free_pages;

/// A VM that stays idle for this long is destroyed, unless the pool has only `MIN_IDLE`.
const TRIM_INTERVAL: Duration = Duration::from_secs(2);
const MIN_IDLE: usize = 2;
/// Freeing more bytes than this takes longer than a time slice, so another thread does it.
const LARGE: usize = 8 * 1024 * 1024;
/// These take a few milliseconds. With fewer, a small call would wait through many turns behind a
/// burst of fences that spin.
const NEW_VMS_PER_TURN: usize = 32;

#[derive(Default)]
pub(super) struct Pool {
    local_pools: Arc<LocalPools>,
    trimmer: Mutex<Option<JoinHandle<()>>>,
    /// The calls that need a new VM.
    newcomers: RunQueue<NEW_VMS_PER_TURN>,
}

type LocalPools = ThreadLocal<LocalPool>;

/// One thread's idle VMs. Only that thread and the trimmer lock it. It has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct LocalPool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// The last to be used is at the end.
    machines: Vec<Machine>,
    /// How many at the start have not been used since the last trim.
    unused: usize,
}

/// A VM in use. Unless it is given back, it is destroyed with whatever it was running.
pub(super) struct Lease(Option<Machine>);

impl Pool {
    pub fn take(&self, settings: &Settings) -> Result<Lease> {
        if let Some(lease) = self.take_idle() {
            return Ok(lease);
        }
        self.start_trimming();
        Ok(Lease(Some(Machine::new(settings)?)))
    }

    #[inline]
    pub fn take_idle(&self) -> Option<Lease> {
        let idle = self.local_pools.get_or_default().0.lock().take();
        idle.map(|machine| Lease(Some(machine)))
    }

    /// A new VM takes as long as dozens of small calls. So a burst makes them in turns, and
    /// in between the thread serves the timers and sockets of the calls that are under way.
    pub async fn take_in_turn(&self, settings: &Settings, deadline: Instant) -> Result<Lease> {
        self.newcomers.next_slice(deadline).await;
        self.take(settings)
    }

    pub fn give_back(&self, mut lease: Lease, limits: &Limits) {
        if !lease.is_reusable() || lease.watch().heap.used() > LARGE + 2 * lease.overhead() {
            return;
        }
        lease.collect_if_needed();
        lease.watch().release_surplus();
        if lease.watch().has_share() && Budget::of(limits).is_tight() {
            return;
        }
        if let Some(machine) = lease.0.take_if(|machine| machine.is_reusable()) {
            let local = self.local_pools.get_or_default();
            local.0.lock().machines.push(machine);
        }
    }

    fn start_trimming(&self) {
        let mut trimmer = self.trimmer.lock();
        if trimmer.as_ref().is_none_or(JoinHandle::is_finished) {
            let trimming = keep_trimming(Arc::downgrade(&self.local_pools));
            *trimmer = Handle::try_current().ok().map(|_| tokio::spawn(trimming));
        }
    }
}

async fn keep_trimming(local_pools: Weak<LocalPools>) {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        let Some(local_pools) = local_pools.upgrade() else {
            return;
        };
        let unused = take_unused(&local_pools);
        if !unused.is_empty() {
            destroy(unused);
        }
    }
}

/// Takes out the VMs that weren't used since the last trim.
fn take_unused(local_pools: &LocalPools) -> Vec<Machine> {
    let count = |local: &LocalPool| local.0.lock().machines.len();
    let mut surplus = local_pools
        .iter()
        .map(count)
        .sum::<usize>()
        .saturating_sub(MIN_IDLE);
    let mut unused = Vec::new();
    for local in local_pools {
        let mut idle = local.0.lock();
        let taken = idle.unused.min(surplus);
        unused.extend(idle.machines.drain(..taken));
        idle.unused = idle.machines.len();
        surplus -= taken;
    }
    unused
}

impl Idle {
    fn take(&mut self) -> Option<Machine> {
        let machine = self.machines.pop();
        self.unused = self.unused.min(self.machines.len());
        machine
    }
}

fn destroy(machines: Vec<Machine>) {
    let destroy = || {
        drop(machines);
        return_free_pages();
    };
    match Handle::try_current() {
        Ok(_) => drop(tokio::task::spawn_blocking(destroy)),
        Err(_) => destroy(),
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(machine) = self.0.take_if(|it| it.watch().heap.used() > LARGE) {
            destroy(vec![machine]);
        }
    }
}

impl Deref for Lease {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        self.0.as_ref().expect("a lease is emptied only as it ends")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Machine {
        self.0.as_mut().expect("a lease is emptied only as it ends")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_takes_the_machines_that_were_not_needed() {
        let pool = Pool::default();
        let use_at_once = |count| {
            let leases: Vec<_> = (0..count)
                .map(|_| pool.take(&Settings::default()).unwrap())
                .collect();
            for lease in leases {
                pool.give_back(lease, &Limits::default());
            }
        };
        use_at_once(20);
        assert_eq!(take_unused(&pool.local_pools).len(), 0);
        use_at_once(5);
        assert_eq!(take_unused(&pool.local_pools).len(), 15);
        assert_eq!(take_unused(&pool.local_pools).len(), 5 - MIN_IDLE);
        assert_eq!(take_unused(&pool.local_pools).len(), 0);
    }
}
