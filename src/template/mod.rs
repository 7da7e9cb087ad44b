//! Jinja2 and Handlebars templates, which give markdown and keep every limit.
//!
//! A template can't yield, and most take microseconds, which is less than a change of thread costs.
//! So a render starts inline, on the caller's thread, under small limits. If it outgrows them, it
//! starts again on a thread of its own. That is safe because a template has no side effects.

mod handlebars;
mod jinja;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, describe_size};
use crate::node::Template;
use crate::value::Flat;

/// Both engines parse and render by recursion. Its depth is bounded, but not by what a caller's
/// thread has left, so they get a stack of their own. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 32 * 1024 * 1024;
/// A longer template is compiled for each render, since compiled it is many times its size.
const MAX_CACHED_SIZE: usize = 256 * 1024;

/// What a render may take on the caller's thread: time, bytes of each kind, and levels of blocks.
const INLINE_TIME: Duration = Duration::from_millis(2);
const INLINE_SIZE: usize = 512 * 1024;
const INLINE_DEPTH: usize = 24;

/// Where the first render of a template leaves it compiled, for the next.
pub(crate) type Cache = OnceLock<Box<dyn Any + Send + Sync>>;

/// The result that a template shows. It is shared, so that neither a thread nor Jinja needs a copy.
#[derive(Clone)]
pub(crate) struct Subject {
    pub data: Arc<Flat>,
    pub config: Arc<Flat>,
}

/// What a template is rendered with.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub subject: &'a Subject,
    pub limits: &'a Limits,
    pub deadline: Instant,
}

/// A compiled template.
trait Program: Send + Sync {
    fn render(&self, input: &Input<'_>, deepest: usize) -> Result<String, Fault>;

    /// `None` for data so large that one step could run long between two checks of the deadline.
    fn render_inline(&self, input: &Input<'_>) -> Option<String>;

    /// Checks what the engine would only find while rendering.
    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether it nests so little that an ordinary thread's stack can render it and drop it.
    fn is_shallow(&self) -> bool {
        true
    }
}

/// Checks the syntax and runs nothing. A fault is `bad_node`, at its line of the markdown file.
pub(crate) fn compile(template: &Template<'_>) -> Result<()> {
    on_own_stack(template, || program_of(template)?.check())
}

/// Presents a result at once, on this thread. `None` leaves the work, or its error, to [`render`].
pub(crate) fn render_inline(cache: &Cache, input: &Input<'_>) -> Option<String> {
    let program = program_in(cache)?;
    let now = Some(Instant::now()).filter(|now| *now < input.deadline)?;
    let limits = Limits {
        lua_memory: input.limits.lua_memory.min(INLINE_SIZE),
        output_size: input.limits.output_size.min(INLINE_SIZE),
        ..*input.limits
    };
    let input = Input {
        limits: &limits,
        deadline: input.deadline.min(now + INLINE_TIME),
        ..*input
    };
    catch_unwind(AssertUnwindSafe(|| program.render_inline(&input))).ok()?
}

/// Presents a result. Blocks until it is done or the deadline has passed.
pub(crate) fn render(template: &Template<'_>, cache: &Cache, input: &Input<'_>) -> Result<String> {
    on_own_stack(template, || {
        if let Some(program) = program_in(cache) {
            return program.render(input, usize::MAX);
        }
        let program = program_of(template)?;
        let outcome = program.render(input, usize::MAX);
        if template.source.len() <= MAX_CACHED_SIZE && program.is_shallow() {
            cache.get_or_init(|| Box::new(program));
        }
        outcome
    })
}

fn program_in(cache: &Cache) -> Option<&dyn Program> {
    cache.get()?.downcast_ref().map(Box::<dyn Program>::as_ref)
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
        self.subject.data.footprint() + self.subject.config.footprint()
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
