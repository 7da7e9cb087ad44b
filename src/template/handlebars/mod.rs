//! Handlebars. The `handlebars` crate parses a template, and `render` fills it in.
//!
//! The crate's own renderer isn't used. It needs a copy of the result, copies that again for each
//! partial, and has no place for a deadline. The tests compare the two.

mod helpers;
mod item;
mod nesting;
mod render;
mod scope;

use handlebars::Template;

use super::{Fault, INLINE_DEPTH, INLINE_SIZE, Input, Program};
use crate::error::{ErrorKind, Result};

const MUSTACHE_HINT: &str = "Mustache's `{{.}}` is `{{this}}` here, `{{#name}}` is \
    `{{#each name}}` or `{{#if name}}`, and `{{^name}}` is `{{#unless name}}`";

pub(super) struct Compiled {
    template: Template,
    is_shallow: bool,
}

impl Compiled {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let nesting::Survey { tags, is_shallow } = nesting::check(text)?;
        let template = Template::compile(text).map_err(|fault| {
            let error = ErrorKind::BadNode.because(format!("in the template: {}", fault.reason()));
            let is_mustache = |tag: &&str| tag.trim() == "." || tag.starts_with('^');
            Fault {
                error: match tags.iter().any(is_mustache) {
                    true => error.with_hint(MUSTACHE_HINT),
                    false => error,
                },
                line: fault.pos().map(|(line, _)| line),
            }
        })?;
        Ok(Self {
            template,
            is_shallow,
        })
    }
}

impl Program for Compiled {
    fn render(&self, input: &Input<'_>, deepest: usize) -> Result<String, Fault> {
        let mut output = render::render(&self.template, input, deepest)?;
        // As in Jinja2, the line end before the closing fence is not part of the template.
        if output.ends_with('\n') {
            output.pop();
        }
        Ok(output)
    }

    fn render_inline(&self, input: &Input<'_>) -> Option<String> {
        (input.size() <= INLINE_SIZE).then(|| self.render(input, INLINE_DEPTH).ok())?
    }

    fn is_shallow(&self) -> bool {
        self.is_shallow
    }
}

fn refuse(problem: impl std::fmt::Display) -> crate::Error {
    ErrorKind::FenceError.because(format!("in the template: {problem}"))
}
