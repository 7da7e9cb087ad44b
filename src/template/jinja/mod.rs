//! Jinja2, by minijinja.
//!
//! minijinja's fuel pays for every instruction and every byte allocated, which bounds memory. But
//! fuel doesn't measure time, and doesn't see that a list which holds another twice is twice as long
//! when printed. So `program` adds checkpoints to the compiled template, where `guard` checks both.

mod builtins;
mod guard;
mod measured;
mod order;
mod program;
mod text;
mod view;
mod widths;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::machinery::{self, Instruction, Instructions};
use minijinja::{AutoEscape, Environment, ErrorKind as Cause, Output, State, Value as Dynamic};

use self::guard::Guard;
use super::{
    Fault, INLINE_DEPTH, INLINE_SIZE, Input, Program, too_deep, too_much_memory, too_much_output,
};
use crate::error::{Error, ErrorKind, Result};

/// What minijinja charges for an instruction, in bytes.
const BYTES_PER_FUEL: usize = 64;
/// Showing one value of the data takes some twenty instructions.
const ALLOWANCE_PER_DATA_BYTE: usize = 32;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    guard::install(&mut environment);
    builtins::install(&mut environment);
    order::install(&mut environment);
    environment.add_global(program::ONE, 1);
    environment.set_formatter(print);
    environment
});

self_cell::self_cell! {
    pub(super) struct Compiled {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
}

impl Compiled {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let compiled = Self::try_new(program::prepare(text).map_err(report)?, |text| {
            program::compile(text).map(|plain| program::with_checkpoints(&plain))
        });
        compiled.map_err(report)
    }

    fn run(&self, input: &Input<'_>, data_size: usize, deepest: usize) -> Result<String, Fault> {
        Guard::set_current(input, data_size, deepest == INLINE_DEPTH);
        let mut environment = ENVIRONMENT.clone();
        environment.set_fuel(Some(fuel(input, data_size)));
        environment.set_recursion_limit(deepest);
        let mut output = String::new();
        machinery::eval(
            &environment,
            self.borrow_dependent(),
            view::variables(input.subject),
            &BTreeMap::new(),
            &mut machinery::make_string_output(&mut output),
            AutoEscape::None,
        )
        .map_err(report)?;
        if output.len() > input.limits.output_size {
            return Err(too_much_output(input.limits.output_size).into());
        }
        Ok(output)
    }
}

impl Program for Compiled {
    fn render(&self, input: &Input<'_>, deepest: usize) -> Result<String, Fault> {
        self.run(input, input.size(), deepest)
    }

    fn render_inline(&self, input: &Input<'_>) -> Option<String> {
        let size = Some(input.size()).filter(|size| *size <= INLINE_SIZE)?;
        self.run(input, size, INLINE_DEPTH).ok()
    }

    /// minijinja looks for a filter only when it comes to apply it.
    fn check(&self) -> Result<(), Fault> {
        let instructions = self.borrow_dependent();
        for (at, instruction) in program::numbered(instructions) {
            if let Instruction::ApplyFilter(name, ..) = instruction
                && !text::has_filter(&ENVIRONMENT, name)
            {
                let message = format!("in the template: there is no filter `{name}`");
                return Err(Fault {
                    error: ErrorKind::BadNode.because(message),
                    line: instructions.get_line(at),
                });
            }
        }
        Ok(())
    }
}

/// Text and integers are most of what is printed, and need none of `std::fmt`'s slow machinery.
fn print(out: &mut Output, state: &mut State, value: &Dynamic) -> Result<(), minijinja::Error> {
    if *state.auto_escape() != AutoEscape::None {
        return minijinja::escape_formatter(out, state, value);
    }
    let integer = || value.is_integer().then(|| value.as_i64()).flatten();
    Ok(match (value.as_str(), integer()) {
        (Some(text), _) => out.write_str(text),
        (_, Some(number)) => out.write_str(itoa::Buffer::new().format(number)),
        _ => write!(out, "{value}"),
    }?)
}

/// Fuel is never given back, so it covers twice what may be held at once.
fn fuel(input: &Input<'_>, data_size: usize) -> u64 {
    let held = (input.limits.lua_memory).saturating_add(input.limits.output_size);
    let for_data = data_size.saturating_mul(ALLOWANCE_PER_DATA_BYTE);
    (held.saturating_mul(2).saturating_add(for_data) / BYTES_PER_FUEL) as u64
}

/// Carries an error of ours out through minijinja.
fn stop(error: Error) -> minijinja::Error {
    minijinja::Error::from(Cause::InvalidOperation).with_source(error)
}

fn report(fault: minijinja::Error) -> Fault {
    let outermost: &dyn std::error::Error = &fault;
    let causes = || std::iter::successors(Some(outermost), |cause| cause.source());
    let ours = causes().find_map(|cause| cause.downcast_ref::<Error>().cloned());
    let innermost = causes().filter_map(|cause| cause.downcast_ref()).last();
    let error = ours.unwrap_or_else(|| translate(innermost.unwrap_or(&fault)));
    let line = fault.line();
    Fault { error, line }
}

fn translate(fault: &minijinja::Error) -> Error {
    let detail = fault.detail().unwrap_or_default();
    let about_size = detail.starts_with("repeated ") || detail.starts_with("range has too many");
    let kind = match fault.kind() {
        Cause::SyntaxError | Cause::BadEscape | Cause::UnknownFilter => ErrorKind::BadNode,
        Cause::OutOfFuel => return too_much_memory(),
        _ if detail.contains("recursion limit") => return too_deep(),
        _ if about_size => ErrorKind::Limit,
        _ => ErrorKind::FenceError,
    };
    let colon = if detail.is_empty() { "" } else { ": " };
    kind.because(format!("in the template: {}{colon}{detail}", fault.kind()))
}
