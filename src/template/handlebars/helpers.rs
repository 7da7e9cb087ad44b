//! Arguments, and the helpers that work out a value from them.

use std::cmp::Ordering;

use handlebars::JsonValue as Literal;
use handlebars::template::{HelperTemplate as Tag, Parameter, TemplateElement as Element};

use super::item::Item;
use super::scope::Scope;
use super::{MUSTACHE_HINT, refuse};
use crate::error::Result;

pub(super) fn evaluate<'a>(argument: &'a Parameter, scope: &Scope<'a>) -> Result<Item<'a>> {
    Ok(match argument {
        Parameter::Path(path) => scope.resolve(path),
        Parameter::Literal(Literal::Bool(flag)) => Item::Bool(*flag),
        Parameter::Literal(Literal::String(text)) => Item::Text(text),
        Parameter::Literal(Literal::Number(number)) => match number.as_i64() {
            Some(whole) => Item::Int(whole),
            None => number.as_f64().map_or(Item::Null, Item::Float),
        },
        Parameter::Literal(Literal::Array(_) | Literal::Object(_)) => {
            let refusal = refuse("a list or a map can't be written in a tag");
            return Err(refusal.with_hint("put it in the result, or in `config`"));
        }
        Parameter::Subexpression(inner) => match inner.as_element() {
            Element::Expression(tag) => call(tag, scope)?,
            _ => Item::Null,
        },
        _ => Item::Null,
    })
}

pub(super) fn name_of(tag: &Tag) -> &str {
    tag.name.as_name().unwrap_or_default()
}

/// The argument at a position, from 0, which the helper needs.
pub(super) fn argument<'a>(tag: &'a Tag, position: usize, scope: &Scope<'a>) -> Result<Item<'a>> {
    let missing = || {
        refuse(format!(
            "`{}` lacks argument {}",
            name_of(tag),
            position + 1
        ))
    };
    evaluate(tag.params.get(position).ok_or_else(missing)?, scope)
}

/// The value of a helper that has no body of its own to fill in.
pub(super) fn call<'a>(tag: &'a Tag, scope: &Scope<'a>) -> Result<Item<'a>> {
    let (first, second) = (|| argument(tag, 0, scope), || argument(tag, 1, scope));
    let is_ordered = |test: fn(Ordering) -> bool| -> Result<bool> {
        Ok(first()?.compare(second()?).is_some_and(test))
    };
    let true_arguments = || -> Result<usize> {
        let count = |it| Ok(usize::from(evaluate(it, scope)?.is_true()));
        tag.params.iter().map(count).sum()
    };
    Ok(Item::Bool(match name_of(tag) {
        "eq" => first()?.equals(second()?),
        "ne" => !first()?.equals(second()?),
        "gt" => is_ordered(Ordering::is_gt)?,
        "gte" => is_ordered(Ordering::is_ge)?,
        "lt" => is_ordered(Ordering::is_lt)?,
        "lte" => is_ordered(Ordering::is_le)?,
        "and" => true_arguments()? == tag.params.len(),
        "or" => true_arguments()? > 0,
        "not" => !first()?.is_true(),
        "len" => return Ok(Item::count(first()?.length())),
        "lookup" => return Ok(look_up(first()?, second()?)),
        "log" => return Ok(Item::Null),
        name => return Err(refuse(format!("there is no helper `{name}`")).with_hint(MUSTACHE_HINT)),
    }))
}

fn look_up<'a>(container: Item<'a>, key: Item<'_>) -> Item<'a> {
    match key.plain() {
        Item::Text(name) => container.get(name),
        Item::Int(index) => usize::try_from(index).map_or(Item::Null, |it| container.at(it)),
        _ => Item::Null,
    }
}
