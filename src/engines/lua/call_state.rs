//! The state of one call, which the engine shares with the Rust functions that the fence calls.

use std::cell::{Cell, RefCell};

use super::vm::{Context, Stack};
use super::waits::{Return, Wait, Waits};
use crate::engines::{Job, Services, Signature};
use crate::error::{Awaited, Error, ErrorKind, Result};

/// Lets a library function reach the engine above it: see `direct.rs`.
pub(crate) trait DirectCalls: Sync {
    /// Makes the call whose target and parameters are the frame's arguments, if that needs no wait.
    fn attempt(&self, stack: &mut Stack, caller: &CallState) -> Option<Return>;
}

pub(crate) struct CallState<'a> {
    pub job: &'a Job<'a>,
    pub services: &'a Services,
    pub functions: &'a [Signature],
    pub direct_calls: &'a dyn DirectCalls,
    /// What the fence is waiting for, and at which line. `None` if it only used up its time slice.
    pub wait: Cell<Option<(Wait, Option<usize>)>>,
    /// The outcome of that wait, until the fence is resumed and takes it.
    pub answer: Cell<Option<Result<Return>>>,
    /// `None` until the fence uses `parallel`.
    pub waits: RefCell<Option<Box<Waits>>>,
    /// The error that the fence didn't catch, as seen before its stack was unwound.
    pub failure: Cell<Option<Error>>,
    pub printed: Cell<bool>,
    /// The fence looked into `context.request`, and the call has no request.
    pub lacked_request: Cell<bool>,
    /// The fence changed something that the prelude must undo.
    pub needs_undo: Cell<bool>,
    /// The fence changed something that can't be undone, so its VM serves no other call.
    pub is_tainted: Cell<bool>,
    /// A bit for each library that the call has named.
    pub libraries_given: Cell<u64>,
    /// A function has given the fence nil for a null.
    pub expects_nil: Cell<bool>,
    /// After that, the fence assigned nil to `result`. The result is then null.
    pub result_is_null: Cell<bool>,
}

impl<'a> CallState<'a> {
    pub fn new(
        job: &'a Job<'a>,
        services: &'a Services,
        functions: &'a [Signature],
        direct_calls: &'a dyn DirectCalls,
    ) -> Self {
        Self {
            job,
            services,
            functions,
            direct_calls,
            wait: Cell::new(None),
            answer: Cell::new(None),
            waits: RefCell::new(None),
            failure: Cell::new(None),
            printed: Cell::new(false),
            lacked_request: Cell::new(false),
            needs_undo: Cell::new(false),
            is_tainted: Cell::new(false),
            libraries_given: Cell::new(0),
            expects_nil: Cell::new(false),
            result_is_null: Cell::new(false),
        }
    }

    /// Adds the likely cause to the error that ended the fence.
    pub fn explain(&self, error: Error) -> Error {
        match self.lacked_request.get() && error.kind() == ErrorKind::FenceError {
            true => error.awaiting(Awaited::Request),
            false => error,
        }
    }
}

impl Context for CallState<'static> {
    type Borrowing<'a> = CallState<'a>;

    fn shorten<'short, 'long: 'short>(
        context: &'short CallState<'long>,
    ) -> &'short CallState<'short> {
        context
    }
}

impl<'a> Stack<'a> {
    /// The call being served, if there is one.
    pub(super) fn call_state(&self) -> Option<&'a CallState<'a>> {
        self.context::<CallState>()
    }
}
