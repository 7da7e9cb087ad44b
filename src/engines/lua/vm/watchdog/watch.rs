//! The limits of the call that a VM is serving, and whether it has passed one.

use std::any::TypeId;
use std::cell::Cell;
use std::time::{Duration, Instant};

use super::{hook, ticker};
use crate::budget::Claim;
use crate::engines::lua::vm::memory::heap::Heap;

/// A fence that has run for this long gives up its thread at the next tick.
pub(super) const SLICE: Duration = Duration::from_millis(1);
/// A fence that has run for this long is taken to be a long one, and the ticks come quickly.
/// A shorter turn may only mean that the thread was descheduled.
const LONG_TURN: Duration = Duration::from_millis(4);
/// Steps of a loop in Rust between looks at the clock when no signal will come.
const STEPS_PER_POLL: u32 = 32;

/// Why a call was ended. A fence can catch neither.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Time,
    Memory,
    /// The process had no memory left for it.
    Budget(Claim),
}

/// The call has been stopped: the work in hand is to be dropped.
#[derive(Debug, PartialEq)]
pub(crate) struct Stopped;

/// What the hook, the allocator and long loops in Rust consult. One belongs to each VM.
pub(crate) struct Watch {
    pub heap: Heap,
    /// The yield under way is the runtime's, and every coroutine must pass it on.
    pub(in super::super) suspending: Cell<bool>,
    /// Every coroutine in the chain that resumed the running one can yield: none is in a callback from C.
    pub(in super::super) resumers_can_yield: Cell<bool>,
    /// The type and address of the [`Context`](super::super::Context) that the VM is entered with.
    pub(in super::super) context: Cell<Option<(TypeId, *const ())>>,
    /// Lua's registry, from which slots are read directly.
    pub(in super::super) registry: Cell<*const ()>,
    /// No signal will come, so the hook stays on.
    pub(in super::super) is_polling: Cell<bool>,
    pub(in super::super) stop_line: Cell<Option<usize>>,
    /// The call has had to give up its thread at the end of a slice.
    pub(super) has_used_a_slice: Cell<bool>,
    /// The call can't yield, and its thread's other tasks have been moved: see `blocking.rs`.
    pub(super) is_blocking: Cell<bool>,
    stop: Cell<Option<Stop>>,
    pub(in super::super) deadline: Cell<Instant>,
    pub(super) turn_start: Cell<Instant>,
    /// The count of signals when [`Self::checkpoint`] last read the clock. Without signals, a count of its calls.
    paced: Cell<u32>,
}

impl Watch {
    pub(in super::super) fn new() -> Self {
        let now = Instant::now();
        Self {
            heap: Heap::default(),
            suspending: Cell::new(false),
            resumers_can_yield: Cell::new(true),
            context: Cell::new(None),
            registry: Cell::new(std::ptr::null()),
            is_polling: Cell::new(false),
            stop_line: Cell::new(None),
            has_used_a_slice: Cell::new(false),
            is_blocking: Cell::new(false),
            stop: Cell::new(None),
            deadline: Cell::new(now + crate::limits::MAX_DURATION),
            turn_start: Cell::new(now),
            paced: Cell::new(0),
        }
    }

    pub fn set_deadline(&self, deadline: Instant) {
        self.deadline.set(deadline);
        self.has_used_a_slice.set(false);
    }

    /// Notes that the call has just been given the thread.
    pub fn begin_turn(&self) {
        let now = Instant::now();
        self.turn_start.set(now);
        match self.deadline.get().saturating_duration_since(now) {
            Duration::ZERO => _ = self.halt(Stop::Time),
            left if left < ticker::SLOW_TICK => ticker::tick_quickly(),
            _ => {}
        }
    }

    pub fn turn_is_over(&self, now: Instant) -> bool {
        now.duration_since(self.turn_start.get()) >= SLICE
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop.get()
    }

    /// The line of the markdown file at which the fence was stopped.
    pub fn stop_line(&self) -> Option<usize> {
        self.stop_line.get()
    }

    /// Ends the call: no further Lua instruction or call will run.
    pub fn halt(&self, why: Stop) -> Stopped {
        if self.stop.get().is_none() {
            self.stop.set(Some(why));
            hook::arm_running();
        }
        Stopped
    }

    /// Whether the call may go on, without a look at the clock.
    #[inline(always)]
    pub fn check(&self) -> Result<(), Stopped> {
        self.stop.get().map_or(Ok(()), |_| Err(Stopped))
    }

    /// Keeps the deadline during work that can't yield. It is cheap enough for every step, since
    /// it looks at the clock only after a tick.
    #[inline(always)]
    pub fn checkpoint(&self) -> Result<(), Stopped> {
        if self.is_polling.get() || self.paced.get() != hook::signal_count() {
            return self.poll_if_due();
        }
        self.check()
    }

    #[cold]
    fn poll_if_due(&self) -> Result<(), Stopped> {
        if self.is_polling.get() {
            let calls = self.paced.replace(self.paced.get().wrapping_add(1));
            if !calls.is_multiple_of(STEPS_PER_POLL) {
                return self.check();
            }
        } else {
            self.paced.set(hook::signal_count());
        }
        self.poll_at(Instant::now(), false)
    }

    pub(in super::super) fn poll_at(&self, now: Instant, can_yield: bool) -> Result<(), Stopped> {
        if now >= self.deadline.get() {
            self.halt(Stop::Time);
        }
        self.check()?;
        let turn = now.duration_since(self.turn_start.get());
        if turn >= LONG_TURN || (turn >= SLICE && self.has_used_a_slice.get()) {
            ticker::tick_quickly();
        }
        if !can_yield && turn >= SLICE {
            self.block(turn, now);
        }
        Ok(())
    }

    /// Stops the call unless it has room for a buffer that Rust is to hold on its behalf.
    pub fn afford(&self, bytes: usize) -> Result<(), Stopped> {
        if self.heap.could_hold(bytes, bytes) {
            return Ok(());
        }
        Err(self.halt(Stop::Memory))
    }

    pub fn reserve(&self) -> Reservation<'_> {
        Reservation {
            watch: self,
            bytes: 0,
        }
    }
}

/// Memory of Rust's that counts as the call's for as long as this lasts.
pub(crate) struct Reservation<'a> {
    watch: &'a Watch,
    bytes: usize,
}

impl Reservation<'_> {
    /// Stops the call unless it has room for this much more.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> Result<(), Stopped> {
        if !self.watch.heap.has_room_for(bytes) {
            self.make_room(bytes)?;
        }
        self.watch.heap.charge(bytes);
        self.bytes += bytes;
        Ok(())
    }

    #[cold]
    fn make_room(&self, bytes: usize) -> Result<(), Stopped> {
        match (self.watch.heap).could_hold(self.bytes.saturating_add(bytes), bytes) {
            true => self.watch.draw(bytes),
            false => Err(self.watch.halt(Stop::Memory)),
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.watch.heap.refund(self.bytes);
    }
}
