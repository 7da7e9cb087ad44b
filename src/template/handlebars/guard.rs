//! The helper that keeps the limits, and its way into a template.

use std::io;
use std::time::Instant;

use handlebars::template::{HelperTemplate, Parameter, Template, TemplateElement as Element};
use handlebars::{
    Context, Handlebars, Helper, HelperDef, HelperResult, Output, RenderContext, RenderError,
    RenderErrorReason, Renderable,
};
use parking_lot::Mutex;
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::template::{Input, timed_out, too_deep, too_much_memory, too_much_output};

/// Wraps a block's body.
pub(super) const BLOCK: &str = "__block";
/// Wraps a body that has its own copy of the data, and may write to a buffer of its own.
pub(super) const PARTIAL: &str = "__partial";
/// Blocks and partials inside one another: enough to recurse through the deepest data.
const DEEPEST: usize = 400;
/// What partials may hold beyond the memory limit.
const COPIES_OF_THE_DATA: usize = 16;

pub(super) struct Wrapper {
    /// A template that is one empty block.
    shell: Template,
    /// The most named arguments that any partial is given.
    pub most_arguments: usize,
}

impl Wrapper {
    pub const SHELL: &str = "{{#__block}}{{/__block}}";

    pub fn new(shell: Template) -> Self {
        Self {
            shell,
            most_arguments: 0,
        }
    }

    pub fn wrap_inner_bodies(&mut self, body: &mut Template) {
        for element in &mut body.elements {
            match element {
                Element::HelperBlock(block) => {
                    let helper = if copies_data(block) { PARTIAL } else { BLOCK };
                    let HelperTemplate {
                        template, inverse, ..
                    } = &mut **block;
                    for body in template.iter_mut().chain(inverse) {
                        self.wrap(body, helper);
                    }
                }
                Element::DecoratorBlock(partial)
                | Element::PartialBlock(partial)
                | Element::PartialExpression(partial) => {
                    self.most_arguments = self.most_arguments.max(partial.hash.len());
                    if let Some(body) = &mut partial.template {
                        self.wrap(body, PARTIAL);
                    }
                }
                _ => {}
            }
        }
    }

    /// Puts a body, and every body inside it, into a call of the guard.
    fn wrap(&mut self, body: &mut Template, helper: &str) {
        self.wrap_inner_bodies(body);
        let mut shell = self.shell.clone();
        // An error of the helper's is placed on the block that it guards.
        shell.mapping.clear();
        for element in &mut shell.elements {
            if let Element::HelperBlock(block) = element {
                block.name = Parameter::Name(helper.into());
                block.template = Some(std::mem::take(body));
            }
        }
        *body = shell;
    }
}

/// A subexpression such as `(lookup a b)` gives a copy, which `with` and `each` then hold.
fn copies_data(block: &HelperTemplate) -> bool {
    let is_computed = |argument| matches!(argument, &Parameter::Subexpression(_));
    matches!(block.name.as_name(), Some("with" | "each")) && block.params.iter().any(is_computed)
}

pub(super) struct Guard {
    deadline: Instant,
    output_size: usize,
    memory: usize,
    deepest: usize,
    copies: usize,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    depth: usize,
    held: usize,
    written: usize,
    /// Whether a write is on its way through the counters, of which only the first counts it.
    writing: bool,
    stopped: Option<Error>,
}

impl Guard {
    pub fn new(input: &Input<'_>, names_size: usize, copies: usize, deepest: usize) -> Self {
        let for_data = names_size.saturating_mul(COPIES_OF_THE_DATA);
        Self {
            deadline: input.deadline,
            output_size: input.limits.output_size,
            memory: input.limits.lua_memory.saturating_add(for_data),
            deepest: deepest.min(DEEPEST),
            copies,
            usage: Mutex::default(),
        }
    }

    pub fn reason_for_stop(&self) -> Option<Error> {
        self.usage.lock().stopped.take()
    }

    /// `own_data` is the size of the copy that a partial's body has. Its output is counted too.
    pub fn render<'reg: 'rc, 'rc>(
        &self,
        body: &'rc Template,
        own_data: Option<usize>,
        registry: &'reg Handlebars<'reg>,
        context: &'rc Context,
        state: &mut RenderContext<'reg, 'rc>,
        out: &mut dyn Output,
    ) -> HelperResult {
        let copied = own_data.unwrap_or(0).saturating_mul(self.copies);
        self.enter(copied)?;
        match own_data {
            Some(_) => body.render(registry, context, state, &mut Counter { guard: self, out })?,
            None => body.render(registry, context, state, out)?,
        }
        let mut usage = self.usage.lock();
        usage.depth -= 1;
        usage.held -= copied;
        Ok(())
    }

    fn enter(&self, copied: usize) -> Result<(), RenderError> {
        let mut usage = self.usage.lock();
        usage.depth += 1;
        usage.held = usage.held.saturating_add(copied);
        usage.stopped = if Instant::now() >= self.deadline {
            Some(timed_out())
        } else if usage.depth > self.deepest {
            Some(too_deep())
        } else {
            (usage.held > self.memory).then(too_much_memory)
        };
        match usage.stopped {
            Some(_) => Err(RenderErrorReason::Other(String::new()).into()),
            None => Ok(()),
        }
    }
}

impl HelperDef for &Guard {
    fn call<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        registry: &'reg Handlebars<'reg>,
        context: &'rc Context,
        state: &mut RenderContext<'reg, 'rc>,
        out: &mut dyn Output,
    ) -> HelperResult {
        let Some(body) = helper.template() else {
            return Ok(());
        };
        let own_data = match helper.name() {
            PARTIAL => Some(size(state.evaluate(context, "this")?.as_json())),
            _ => None,
        };
        self.render(body, own_data, registry, context, state, out)
    }
}

struct Counter<'a> {
    guard: &'a Guard,
    out: &'a mut dyn Output,
}

impl Output for Counter<'_> {
    fn write(&mut self, text: &str) -> io::Result<()> {
        let mut usage = self.guard.usage.lock();
        if !std::mem::replace(&mut usage.writing, true) {
            usage.written += text.len();
        }
        if usage.written > self.guard.output_size {
            usage.stopped = Some(too_much_output(self.guard.output_size));
            return Err(io::ErrorKind::StorageFull.into());
        }
        drop(usage);
        self.out.write(text)?;
        self.guard.usage.lock().writing = false;
        Ok(())
    }
}

pub(super) fn size(value: &Json) -> usize {
    size_of::<Json>()
        + match value {
            Json::String(text) => text.len(),
            Json::Array(items) => items.iter().map(size).sum(),
            Json::Object(map) => map.iter().map(|(key, item)| key.len() + size(item)).sum(),
            _ => 0,
        }
}
