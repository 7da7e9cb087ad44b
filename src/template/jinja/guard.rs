//! What happens at a checkpoint: a check of the deadline, and of the value that was just made.

use std::cell::Cell;
use std::time::Instant;

use minijinja::value::{Tuple, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value as Dynamic};

use super::measured::{self, Extent, Measured, SLOT};
use super::view::View;
use super::{BYTES_PER_FUEL, stop};
use crate::template::{Input, timed_out, too_deep, too_much_memory};

pub(super) const NEEDS_MEASURING: &str = "__needs_measuring";
pub(super) const MEASURE: &str = "__measure";
pub(super) const STORABLE: &str = "__storable";

/// Levels that a template may wrap around the deepest data.
const SPARE_LEVELS: usize = 16;

/// Pairs of bytes that one call of a built-in may compare on the caller's thread.
const MAX_INLINE_COMPARISONS: usize = 1 << 20;

thread_local! {
    /// All renders share one environment, whose functions find their limits here.
    static CURRENT: Cell<Guard> = Cell::new(Guard {
        deadline: Instant::now(),
        largest: 0,
        deepest: 0,
        is_inline: false,
    });
}

#[derive(Clone, Copy)]
pub(super) struct Guard {
    deadline: Instant,
    largest: usize,
    deepest: usize,
    is_inline: bool,
}

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.add_test(NEEDS_MEASURING, |value: ValueOrKwargs| {
        Guard::current().needs_measuring(&value.into_value())
    });
    environment.add_filter(MEASURE, |state: &State, value: ValueOrKwargs| {
        let measured = Guard::current().measure(state, value.into_value());
        measured.map(|(value, _)| value)
    });
    environment.add_test(STORABLE, |value: ValueOrKwargs| {
        check_storable(&value.into_value()).map(|()| true)
    });
}

impl Guard {
    pub fn set_current(input: &Input<'_>, data_size: usize, is_inline: bool) {
        CURRENT.set(Self {
            deadline: input.deadline,
            largest: (input.limits.output_size).saturating_add(data_size.saturating_mul(4)),
            deepest: input.limits.nesting.saturating_add(SPARE_LEVELS),
            is_inline,
        });
    }

    pub fn current() -> Self {
        CURRENT.get()
    }

    /// To be called before each character of one text is looked for in another.
    pub fn check_search(&self, text: &str, other: &str) -> Result<(), Error> {
        if self.is_inline && text.len().saturating_mul(other.len()) > MAX_INLINE_COMPARISONS {
            return Err(stop(timed_out()));
        }
        Ok(())
    }

    /// To be called before a value of this size is made.
    pub fn check_size(&self, bytes: usize) -> Result<(), Error> {
        if bytes > self.largest {
            return Err(stop(too_much_memory()));
        }
        Ok(())
    }

    pub fn needs_measuring(&self, value: &Dynamic) -> Result<bool, Error> {
        if Instant::now() >= self.deadline {
            return Err(stop(timed_out()));
        }
        self.check_size(value.as_str().map_or(0, str::len))?;
        let is_bounded = || {
            value.downcast_object_ref::<Measured>().is_some()
                || value.downcast_object_ref::<View>().is_some()
        };
        Ok(value.as_object().is_some() && !is_bounded())
    }

    /// An equal value and its extent. Lazy sequences become lists, since their depth can't be seen.
    pub fn measure(&self, state: &State, value: Dynamic) -> Result<(Dynamic, Extent), Error> {
        if let Some(&Measured { extent, .. }) = value.downcast_object_ref() {
            return Ok((value, extent));
        }
        if let Some(extent) = value.downcast_object_ref().map(View::extent) {
            return Ok((value, extent));
        }
        let mut extent = Extent::EMPTY;
        let mut hold = |item: Dynamic| {
            check_storable(&item)?;
            let (item, of_item) = self.measure(state, item)?;
            extent = extent.with_item(of_item);
            self.check_size(extent.size)?;
            if extent.depth > self.deepest {
                return Err(stop(too_deep()));
            }
            Ok(item)
        };
        let rebuilt = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                let items = value.try_iter()?.checked().map(|item| hold(item?));
                let items = items.collect::<Result<Vec<_>, _>>()?;
                if value.is_tuple() {
                    return Ok((Tuple::from(items).into(), extent));
                }
                Dynamic::from(items)
            }
            ValueKind::Map if !is_a(&value, "Loop") && !is_a(&value, "Macro") => {
                let pairs = value.as_object().and_then(|map| map.try_iter_pairs());
                let pairs = pairs.into_iter().flatten();
                let pairs = pairs.map(|(key, item)| Ok((hold(key)?, hold(item)?)));
                Dynamic::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?)
            }
            _ => {
                let extent = Extent::of_scalar(&value);
                return Ok((value, extent));
            }
        };
        // A namespace can be assigned to, and a group has attributes, so a plain copy won't do.
        if is_a(&value, "Namespace") || is_a(&value, "GroupTuple") {
            return Ok((value, extent));
        }
        state.consume_fuel((rebuilt.len().unwrap_or(0) * SLOT / BYTES_PER_FUEL) as u64)?;
        Ok(measured::wrap(rebuilt, extent))
    }
}

/// A namespace or a loop changes after it is measured, so one inside a container could form a cycle.
fn check_storable(value: &Dynamic) -> Result<(), Error> {
    if is_a(value, "Namespace") || is_a(value, "Loop") {
        let why = "a namespace or `loop` can't be kept inside a list, a map or a namespace";
        return Err(Error::new(ErrorKind::InvalidOperation, why));
    }
    Ok(())
}

/// minijinja keeps these types private, so only their names tell them apart.
fn is_a(value: &Dynamic, name: &str) -> bool {
    let object = value.as_object();
    object.is_some_and(|object| object.type_name().ends_with(name))
}
