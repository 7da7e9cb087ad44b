//! Handlebars. It has no fuel, so the body of every block and partial is wrapped in a helper of
//! ours, which keeps the time, the depth, the output and the copies of the data.

mod equality;
mod guard;
mod length;
mod nesting;

use std::sync::LazyLock;

use handlebars::{Context, Handlebars, RenderContext, RenderErrorReason, StringOutput, Template};
use serde_json::Value as Json;

use self::guard::{BLOCK, Guard, PARTIAL, Wrapper};
use super::{Fault, INLINE_DEPTH, INLINE_SIZE, Input, Program};
use crate::error::{ErrorKind, Result};

/// Each name in a tag may copy the data without a check of the deadline. So an inline render bounds
/// the bytes in tags times the bytes of the data.
const MAX_INLINE_COPYING: usize = 32 << 20;

const MUSTACHE_HINT: &str = "Mustache's `{{.}}` is `{{this}}` here, `{{#name}}` is \
    `{{#each name}}` or `{{#if name}}`, and `{{^name}}` is `{{#unless name}}`";
const FIXED_NAMES: [&str; 3] = ["data", "result", "config"];

static REGISTRY: LazyLock<Handlebars<'static>> = LazyLock::new(|| {
    let mut registry = Handlebars::new();
    registry.register_escape_fn(handlebars::no_escape);
    equality::install(&mut registry);
    length::install(&mut registry);
    registry
});

pub(super) struct Compiled {
    template: Template,
    /// How many times a partial's call may copy the data before the guard is asked again.
    copies: usize,
    bytes_in_tags: usize,
    is_shallow: bool,
    /// Those of `data`, `result` and `config` that the template could see. Each costs a copy.
    fixed_names: Vec<&'static str>,
    /// Whether it spells one of them out. If not, `this` can be a result that is no map.
    uses_fixed_names: bool,
}

impl Compiled {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let parse = |text| {
            Template::compile(text).map_err(|fault| Fault {
                error: ErrorKind::BadNode.because(format!("in the template: {}", fault.reason())),
                line: fault.pos().map(|(line, _)| line),
            })
        };
        let nesting::Survey { tags, is_shallow } = nesting::check(text)?;
        let is_mustache = |tag: &&str| tag.trim() == "." || tag.starts_with('^');
        let mut template = parse(text).map_err(|fault| match tags.iter().any(is_mustache) {
            true => Fault {
                error: fault.error.with_hint(MUSTACHE_HINT),
                ..fault
            },
            false => fault,
        })?;
        length::rewrite(&mut template);
        let mut wrapper = Wrapper::new(parse(Wrapper::SHELL)?);
        wrapper.wrap_inner_bodies(&mut template);
        let is_seen = |name: &&str| {
            tags.iter()
                .any(|tag| tag.contains(name) || passes_scope(tag))
        };
        Ok(Self {
            template,
            copies: 1 + 2 * wrapper.most_arguments,
            bytes_in_tags: tags.iter().map(|tag| tag.len()).sum(),
            is_shallow,
            fixed_names: FIXED_NAMES.into_iter().filter(is_seen).collect(),
            uses_fixed_names: (tags.iter())
                .flat_map(|tag| tag.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .any(|word| FIXED_NAMES.contains(&word)),
        })
    }

    fn names(&self, input: &Input<'_>) -> Json {
        let mut names = match serde_json::to_value(input.subject.data()) {
            Ok(Json::Object(names)) => names,
            Ok(whole) if !self.uses_fixed_names => return whole,
            _ => serde_json::Map::new(),
        };
        for &name in &self.fixed_names {
            let value = match name {
                "config" => serde_json::to_value(input.subject.config()),
                _ => serde_json::to_value(input.subject.data()),
            };
            names.insert(name.into(), value.unwrap_or_default());
        }
        Json::Object(names)
    }
}

impl Program for Compiled {
    fn render(&self, input: &Input<'_>, deepest: usize) -> Result<String, Fault> {
        let context = Context::from(self.names(input));
        let size = guard::size(context.data());
        let guard = Guard::new(input, size, self.copies, deepest);
        let mut state = RenderContext::new(None);
        state.register_local_helper(BLOCK, Box::new(&guard));
        state.register_local_helper(PARTIAL, Box::new(&guard));

        let mut output = StringOutput::new();
        let outcome = guard.render(
            &self.template,
            Some(size),
            &REGISTRY,
            &context,
            &mut state,
            &mut output,
        );
        outcome.map_err(|fault| Fault {
            error: guard.reason_for_stop().unwrap_or_else(|| {
                let message = format!("in the template: {}", fault.reason());
                let error = ErrorKind::FenceError.because(message);
                match fault.reason() {
                    RenderErrorReason::HelperNotFound(_) => error.with_hint(MUSTACHE_HINT),
                    _ => error,
                }
            }),
            line: fault.line_no,
        })?;
        let mut output = output.into_string().unwrap_or_default();
        // As in Jinja2, the line end before the closing fence is not part of the template.
        if output.ends_with('\n') {
            output.pop();
        }
        Ok(output)
    }

    fn render_inline(&self, input: &Input<'_>) -> Option<String> {
        let largest = INLINE_SIZE.min(MAX_INLINE_COPYING / self.bytes_in_tags.max(1));
        (input.size() <= largest).then(|| self.render(input, INLINE_DEPTH).ok())?
    }

    fn is_shallow(&self) -> bool {
        self.is_shallow
    }
}

/// Whether an argument may be a whole scope, such as `this` or `..`, with all the names in it.
fn passes_scope(tag: &str) -> bool {
    let words =
        tag.split(|character: char| character.is_whitespace() || "()=~".contains(character));
    words.filter(|word| !word.is_empty()).skip(1).any(|word| {
        let mut steps = word.split(['.', '/', '[', ']']);
        steps.all(|step| matches!(step, "" | "this" | "@root"))
    })
}
