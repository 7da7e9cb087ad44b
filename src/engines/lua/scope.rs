//! What the Rust functions under a fence know of its call, and leave for the engine.

use std::cell::{Cell, RefCell};

use super::library::parallel::Waits;
use super::library::{Reply, Wait};
use super::vm::{Context, Stack};
use crate::engines::{Job, Services, Signature};
use crate::error::{Awaited, Error, ErrorKind, Result};

pub(crate) struct Scope<'a> {
    pub job: &'a Job<'a>,
    pub services: &'a Services,
    pub functions: &'a [Signature],
    /// What the fence was suspended for, and at which line. Nothing, if its slice was over.
    pub wait: Cell<Option<(Wait, Option<usize>)>>,
    pub answer: Cell<Option<Result<Reply>>>,
    /// There once the fence has used `parallel`.
    pub waits: RefCell<Option<Box<Waits>>>,
    /// The error that the fence didn't catch, as seen before its stack was unwound.
    pub failure: Cell<Option<Error>>,
    pub printed: Cell<bool>,
    /// The fence looked into `context.request`, and the call has no request.
    pub lacked_request: Cell<bool>,
    /// The fence changed something that the prelude must undo.
    pub needs_undo: Cell<bool>,
    /// The fence changed something that can't be undone, so its VM serves no other call.
    pub spoilt: Cell<bool>,
    /// A bit for each library that the call has been given its own copy of.
    pub libraries_given: Cell<u64>,
    /// The fence assigned nil to `result` where that stands for a null that it was given.
    pub result_is_null: Cell<bool>,
}

impl<'a> Scope<'a> {
    pub fn new(job: &'a Job<'a>, services: &'a Services, functions: &'a [Signature]) -> Self {
        Self {
            job,
            services,
            functions,
            wait: Cell::new(None),
            answer: Cell::new(None),
            waits: RefCell::new(None),
            failure: Cell::new(None),
            printed: Cell::new(false),
            lacked_request: Cell::new(false),
            needs_undo: Cell::new(false),
            spoilt: Cell::new(false),
            libraries_given: Cell::new(0),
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

impl Context for Scope<'static> {
    type Borrowing<'a> = Scope<'a>;

    fn shorten<'short, 'long: 'short>(context: &'short Scope<'long>) -> &'short Scope<'short> {
        context
    }
}

impl<'a> Stack<'a> {
    /// The call being served, if there is one.
    pub(super) fn scope(&self) -> Option<&'a Scope<'a>> {
        self.context::<Scope>()
    }
}
