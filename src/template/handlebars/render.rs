//! Walks a parsed template and writes its output, within the limits.

use std::ops::Range;
use std::time::Instant;

use handlebars::Template;
use handlebars::template::{
    BlockParam, DecoratorTemplate as PartialTag, HelperTemplate as Tag, Parameter,
    TemplateElement as Element,
};

use super::helpers::{argument, call, evaluate, name_of};
use super::item::Item;
use super::refuse;
use super::scope::{Iteration, Scope};
use crate::error::Result;
use crate::template::{Fault, Input, timed_out, too_deep, too_much_output};

/// Blocks and partials inside one another: enough to recurse through the deepest data.
const MAX_DEPTH: usize = 400;
/// Reading the clock costs as much as a plain tag does, so it is read only after this many.
const STEPS_PER_CLOCK_CHECK: usize = 64;

/// A name may come from the result, and each definition keeps a copy of it.
const MAX_NAME_SIZE: usize = 256;

type Outcome = Result<(), Fault>;

struct Renderer<'t> {
    input: &'t Input<'t>,
    output: String,
    /// The inline partials in scope, innermost last.
    partials: Vec<(String, &'t Template)>,
    /// Where in the output the present partial's `@partial-block` lies, until that partial ends.
    partial_block: Option<Range<usize>>,
    levels_left: usize,
    steps: usize,
}

pub(super) fn render(
    template: &Template,
    input: &Input<'_>,
    deepest: usize,
) -> Result<String, Fault> {
    let mut renderer = Renderer {
        input,
        output: String::new(),
        partials: Vec::new(),
        partial_block: None,
        levels_left: deepest.min(MAX_DEPTH),
        steps: 0,
    };
    renderer.body(Some(template), &Scope::root(Item::Root(input.subject)))?;
    Ok(renderer.output)
}

impl<'t> Renderer<'t> {
    fn body(&mut self, body: Option<&'t Template>, scope: &Scope<'_>) -> Outcome {
        self.step()?;
        let Some(body) = body else { return Ok(()) };
        self.levels_left = self.levels_left.checked_sub(1).ok_or_else(too_deep)?;
        for (position, element) in body.elements.iter().enumerate() {
            let outcome = self.element(element, scope).and_then(|()| self.step());
            outcome.map_err(|Fault { error, line }| {
                let line = line.or(body.mapping.get(position).map(|place| place.0));
                Fault { error, line }
            })?;
        }
        self.levels_left += 1;
        Ok(())
    }

    /// A body whose inline partials are its own.
    fn scoped_body(&mut self, body: Option<&'t Template>, scope: &Scope<'_>) -> Outcome {
        let outer_partials = self.partials.len();
        self.body(body, scope)?;
        self.partials.truncate(outer_partials);
        Ok(())
    }

    fn step(&mut self) -> Outcome {
        let limit = self.input.limits.output_size;
        if self.output.len() > limit {
            return Err(too_much_output(limit).into());
        }
        self.steps += 1;
        match self.steps % STEPS_PER_CLOCK_CHECK {
            0 => self.check_clock(),
            _ => Ok(()),
        }
    }

    fn check_clock(&self) -> Outcome {
        match Instant::now() < self.input.deadline {
            true => Ok(()),
            false => Err(timed_out().into()),
        }
    }

    fn element(&mut self, element: &'t Element, scope: &Scope<'_>) -> Outcome {
        match element {
            Element::RawString(text) => self.output.push_str(text),
            Element::Expression(tag) | Element::HtmlExpression(tag)
                if tag.params.is_empty() && tag.hash.is_empty() =>
            {
                evaluate(&tag.name, scope)?.write(&mut self.output);
            }
            Element::Expression(tag) | Element::HtmlExpression(tag) | Element::HelperBlock(tag) => {
                self.helper(tag, scope)?;
            }
            Element::DecoratorBlock(tag) | Element::DecoratorExpression(tag) => {
                self.define_partial(tag, scope)?;
            }
            Element::PartialExpression(tag) | Element::PartialBlock(tag) => {
                self.partial(tag, scope)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn helper(&mut self, tag: &'t Tag, scope: &Scope<'_>) -> Outcome {
        // A helper may compare two large values, so each call reads the clock.
        self.check_clock()?;
        let holds = match name_of(tag) {
            "each" => return self.each(tag, scope),
            "with" => return self.with(tag, scope),
            "if" => condition(tag, scope)?,
            "unless" => !condition(tag, scope)?,
            "raw" => true,
            _ if tag.block => call(tag, scope)?.is_true(),
            _ => {
                call(tag, scope)?.write(&mut self.output);
                return Ok(());
            }
        };
        let body = if holds { &tag.template } else { &tag.inverse };
        self.body(body.as_ref(), scope)
    }

    fn each(&mut self, tag: &'t Tag, scope: &Scope<'_>) -> Outcome {
        let container = argument(tag, 0, scope)?.plain();
        let mut iterate = |index: usize, key: Option<&str>, value: Item<'_>| {
            let iteration = Iteration {
                index,
                is_last: index + 1 == container.length(),
                key: key.map_or(Item::Null, Item::Text),
            };
            let (names, count) =
                block_names(tag, value, key.map_or(Item::count(index), Item::Text));
            let inner = Scope {
                iteration: Some(&iteration),
                ..scope.inner(value, &names[..count])
            };
            self.scoped_body(tag.template.as_ref(), &inner)
        };
        match container {
            Item::List(items) if items.len() > 0 => (items.values().enumerate())
                .try_for_each(|(index, value)| iterate(index, None, value.into())),
            Item::Map(map) if map.len() > 0 => (map.entries().enumerate())
                .try_for_each(|(index, (key, value))| iterate(index, Some(key), value.into())),
            _ => self.body(tag.inverse.as_ref(), scope),
        }
    }

    fn with(&mut self, tag: &'t Tag, scope: &Scope<'_>) -> Outcome {
        let value = argument(tag, 0, scope)?;
        if !value.is_true() {
            return self.body(tag.inverse.as_ref(), scope);
        }
        let (names, count) = block_names(tag, value, Item::Null);
        self.scoped_body(tag.template.as_ref(), &scope.inner(value, &names[..count]))
    }

    fn define_partial(&mut self, tag: &'t PartialTag, scope: &Scope<'_>) -> Result<()> {
        let (Some("inline"), [name, ..], Some(body)) =
            (tag.name.as_name(), &tag.params[..], &tag.template)
        else {
            return Err(refuse(
                "the only decorator is `{{#*inline \"name\"}}…{{/inline}}`",
            ));
        };
        self.partials.push((partial_name(name, scope)?, body));
        Ok(())
    }

    fn partial(&mut self, tag: &'t PartialTag, scope: &Scope<'_>) -> Outcome {
        self.check_clock()?;
        let name = match tag.name.as_name() {
            Some(name) => name.to_owned(),
            None => partial_name(&tag.name, scope)?,
        };
        let this = tag.params.first().map(|it| evaluate(it, scope));
        let named = (tag.hash.iter()).map(|(name, it)| Ok((name.as_str(), evaluate(it, scope)?)));
        let names = named.collect::<Result<Vec<_>>>()?;
        let inner = scope.inner(this.unwrap_or(Ok(scope.this))?, &names);

        let start = self.output.len();
        let defined = self.partials.iter().rfind(|(own, _)| *own == name);
        match (defined, self.partial_block.clone(), &tag.template) {
            (_, Some(block), _) if name == "@partial-block" => {
                self.output.extend_from_within(block)
            }
            (Some(&(_, body)), _, block) => self.with_block(body, block.as_ref(), &inner)?,
            (None, _, Some(fallback)) => self.scoped_body(Some(fallback), &inner)?,
            (None, _, None) => return Err(refuse(format!("there is no partial `{name}`")).into()),
        }
        match &tag.indent {
            Some(indent) => self.indent(start, indent),
            None => Ok(()),
        }
    }

    /// The block comes first, since the inline partials in it are for the body to use.
    fn with_block(
        &mut self,
        body: &'t Template,
        block: Option<&'t Template>,
        scope: &Scope<'_>,
    ) -> Outcome {
        let (start, outer_partials) = (self.output.len(), self.partials.len());
        self.body(block, scope)?;
        let written = start..self.output.len();
        let outer_block =
            std::mem::replace(&mut self.partial_block, block.map(|_| written.clone()));
        self.body(Some(body), scope)?;
        self.output.drain(written);
        self.partial_block = outer_block;
        self.partials.truncate(outer_partials);
        Ok(())
    }

    /// Indents the lines from `start` on. The parser has taken the first one's indent away only if
    /// the partial stood alone on its line.
    fn indent(&mut self, start: usize, indent: &str) -> Outcome {
        let text = self.output.split_off(start);
        for (number, line) in text.split_inclusive('\n').enumerate() {
            let is_line_start = self.output.is_empty() || self.output.ends_with('\n');
            if number > 0 || is_line_start && line != "\n" {
                self.output.push_str(indent);
            }
            self.output.push_str(line);
            self.step()?;
        }
        Ok(())
    }
}

/// The argument of `if` or `unless`.
fn condition(tag: &Tag, scope: &Scope<'_>) -> Result<bool> {
    let value = argument(tag, 0, scope)?.plain();
    match (value, tag.hash.get("includeZero")) {
        (Item::Int(_) | Item::Float(_), Some(option)) if evaluate(option, scope)?.is_true() => {
            Ok(true)
        }
        _ => Ok(value.is_true()),
    }
}

/// The names that `as |value key|` gives, and how many of the two it has.
fn block_names<'a>(
    tag: &'a Tag,
    value: Item<'a>,
    key: Item<'a>,
) -> ([(&'a str, Item<'a>); 2], usize) {
    let name = |parameter: &'a Parameter| parameter.as_name().unwrap_or_default();
    let (first, second, count) = match &tag.block_param {
        Some(BlockParam::Single(first)) => (name(first), "", 1),
        Some(BlockParam::Pair((first, second))) => (name(first), name(second), 2),
        _ => ("", "", 0),
    };
    ([(first, value), (second, key)], count)
}

fn partial_name(parameter: &Parameter, scope: &Scope<'_>) -> Result<String> {
    match evaluate(parameter, scope)?.plain() {
        Item::Text(name) if name.len() <= MAX_NAME_SIZE => Ok(name.to_owned()),
        _ => Err(refuse(format!(
            "a partial's name is text of at most {MAX_NAME_SIZE} bytes"
        ))),
    }
}
