//! Jinja2 and Handlebars templates, which give markdown and keep every limit.
//!
//! A template can't yield. So it is first tried on the caller's thread, within a budget that holds
//! up nobody, and if that fails it starts again on a thread of its own. It has no side effects.

mod handlebars;
mod jinja;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, describe_size};
use crate::node::Template;
use crate::value::{Map, Value};

/// Both engines parse and render by recursion. Its depth is bounded, but not by what a caller's
/// thread has left, so they get a stack of their own. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 32 * 1024 * 1024;
/// A longer template is compiled for each render, since compiled it is many times its size.
const LONGEST_KEPT: usize = 256 * 1024;

/// What a render may take on the caller's thread: time, bytes of each kind, and levels of blocks.
const BRIEF_TIME: Duration = Duration::from_millis(2);
const BRIEF_SIZE: usize = 512 * 1024;
const BRIEF_DEPTH: usize = 24;

/// Where the first render of a template leaves it compiled, for the next.
pub(crate) type Kept = OnceLock<Box<dyn Any + Send + Sync>>;

/// What a template is rendered with.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub data: &'a Value,
    pub config: &'a Map,
    pub limits: &'a Limits,
    pub deadline: Instant,
}

/// A compiled template.
trait Program: Send + Sync {
    fn render(&self, input: &Input<'_>, deepest: usize) -> Result<String, Fault>;

    /// Gives up on whatever could run long between two looks at the clock.
    fn render_briefly(&self, input: &Input<'_>) -> Option<String>;

    /// Checks what the engine would only find while rendering.
    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether any thread has the stack to run its expressions, and to drop it.
    fn is_shallow(&self) -> bool {
        true
    }
}

/// Checks the syntax and runs nothing. A fault is `bad_node`, at its line of the markdown file.
pub(crate) fn compile(template: &Template<'_>) -> Result<()> {
    on_own_stack(template, || program_of(template)?.check())
}

/// Presents a result at once, on this thread. `None` leaves the work, or its error, to [`render`].
pub(crate) fn render_briefly(kept: &Kept, input: &Input<'_>) -> Option<String> {
    let program = program_in(kept)?;
    let now = Some(Instant::now()).filter(|now| *now < input.deadline)?;
    let limits = Limits {
        lua_memory: input.limits.lua_memory.min(BRIEF_SIZE),
        output_size: input.limits.output_size.min(BRIEF_SIZE),
        ..*input.limits
    };
    let input = Input {
        limits: &limits,
        deadline: input.deadline.min(now + BRIEF_TIME),
        ..*input
    };
    catch_unwind(AssertUnwindSafe(|| program.render_briefly(&input))).ok()?
}

/// Presents a result. Blocks until it is done or the deadline has passed.
pub(crate) fn render(template: &Template<'_>, kept: &Kept, input: &Input<'_>) -> Result<String> {
    on_own_stack(template, || {
        if let Some(program) = program_in(kept) {
            return program.render(input, usize::MAX);
        }
        let program = program_of(template)?;
        let outcome = program.render(input, usize::MAX);
        if template.source.len() <= LONGEST_KEPT && program.is_shallow() {
            kept.get_or_init(|| Box::new(program));
        }
        outcome
    })
}

fn program_in(kept: &Kept) -> Option<&dyn Program> {
    kept.get()?.downcast_ref().map(Box::<dyn Program>::as_ref)
}

fn program_of(template: &Template<'_>) -> Result<Box<dyn Program>, Fault> {
    Ok(match template.handlebars {
        true => Box::new(handlebars::Compiled::parse(template.source)?),
        false => Box::new(jinja::Compiled::parse(template.source)?),
    })
}

fn on_own_stack<T: Send>(
    template: &Template<'_>,
    work: impl FnOnce() -> Result<T, Fault> + Send,
) -> Result<T> {
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("template".into());
        thread
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, work)
            .map_err(|why| ErrorKind::Busy.because(format!("no thread for a template: {why}")))?
            .join()
            .map_err(|_| ErrorKind::FenceError.because("the template engine failed"))?
    });
    outcome.map_err(|Fault { error, line }| {
        let line = template.first_line + line.unwrap_or(1).saturating_sub(1);
        error.at(template.slug, line)
    })
}

/// An error, and its line in the template's text, from 1.
struct Fault {
    error: Error,
    line: Option<usize>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, line: None }
    }
}

impl Input<'_> {
    /// About how many bytes the data and the parameters hold.
    fn size(&self) -> usize {
        let parameters = self.config.iter().map(|(_, value)| value.footprint());
        self.data.footprint() + parameters.sum::<usize>()
    }
}

fn timed_out() -> Error {
    ErrorKind::Timeout.because("the template ran past the call's deadline and was stopped")
}

fn too_much_output(limit: usize) -> Error {
    let limit = describe_size(limit);
    ErrorKind::Limit.because(format!("the template's output is over {limit}"))
}

fn too_much_memory() -> Error {
    ErrorKind::Limit
        .because("the template takes too much memory or too many steps")
        .with_hint("do the heavy work in the fence, and let the template only show its result")
}

fn too_deep() -> Error {
    ErrorKind::Limit.because("the template nests or recurses too deeply")
}

#[cfg(test)]
mod tests;
