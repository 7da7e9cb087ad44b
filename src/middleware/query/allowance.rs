//! Bounds the work of a table's expressions.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use crate::error::{ErrorKind, Result};
use crate::middleware::Invocation;
use crate::value::Value;

/// An ordinary expression copies the data once for each filter, sort and projection.
const COPIES_OF_THE_DATA: usize = 8;
const STEPS_PER_CHECK: usize = 256;

/// The time and memory that all the expressions of one table share.
pub(in crate::middleware) struct Allowance<'a> {
    pub call: &'a Invocation<'a>,
    data: &'a Value,
    data_size: OnceCell<usize>,
    spent: Cell<usize>,
    steps: Cell<usize>,
}

impl<'a> Allowance<'a> {
    pub fn new(data: &'a Value, call: &'a Invocation<'a>) -> Self {
        Self {
            call,
            data,
            data_size: OnceCell::new(),
            spent: Cell::new(0),
            steps: Cell::new(0),
        }
    }

    pub(super) fn step(&self) -> Result<()> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get().is_multiple_of(STEPS_PER_CHECK) {
            self.call.check_time()?;
        }
        Ok(())
    }

    /// To be called before the bytes are allocated.
    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        let limit = self.call.limits.output_size;
        let excess = self.spent.get().saturating_sub(limit);
        let data_size = || *self.data_size.get_or_init(|| self.data.footprint());
        if excess > 0 && excess / COPIES_OF_THE_DATA > data_size() {
            return Err(ErrorKind::Limit.because("the expression builds too much data"));
        }
        Ok(())
    }

    pub(super) fn copy(&self, value: &Value) -> Result<Value> {
        self.spend(value.footprint())?;
        Ok(value.clone())
    }

    pub(super) fn own(&self, value: Cow<'_, Value>) -> Result<Value> {
        match value {
            Cow::Borrowed(value) => self.copy(value),
            Cow::Owned(value) => self.spend(size_of::<Value>()).map(|()| value),
        }
    }
}
