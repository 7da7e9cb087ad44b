//! What an operation makes of a value, before anything is written.

use std::borrow::Cow;

use super::{Edit, Operation, refuse};
use crate::error::{ErrorKind, Result};
use crate::formats::yaml::{Action, Change};
use crate::formats::{Step, decimals, decode_text, descend, one_or_many, settle};
use crate::node::address::Root;
use crate::node::interpolation::{Mark, escape, marks, unescape};
use crate::node::parameters::{misfit, read_freely, read_json, read_like, read_number};
use crate::node::{Metadata, Parameter, split_tags};
use crate::value::{Map, Value};

/// A whole document's value after an edit, and what was done where.
pub(super) struct EditedValue<'p> {
    pub root: Value,
    pub steps: Cow<'p, [Step]>,
    action: Action<'p>,
    /// The child that a delete took from the value at `steps`.
    removed: Option<Step>,
    pub sum: Option<Value>,
}

/// Other tools' metadata keys that take a list, or one name alone.
const FOREIGN_LISTS: [&str; 4] = ["aliases", "categories", "cssclasses", "keywords"];

impl Edit {
    /// `escapes` says whether strings are to be stored so that nothing is substituted into them.
    pub(super) fn outcome<'p>(
        &'p self,
        mut root: Value,
        steps: &'p [Step],
        escapes: bool,
        nesting: usize,
    ) -> Result<EditedValue<'p>> {
        let steps = settle(&root, steps)?;
        self.check_expected(descend(&root, &steps).ok())?;
        let Some(tags) = self.tags_in_text(&root, &steps) else {
            return self.applied_to(root, steps, escapes, nesting);
        };
        *slot(&mut root, &steps)? = tags;
        // The file holds text there, so the list takes its place as a whole.
        Ok(EditedValue {
            action: Action::Set,
            removed: None,
            ..self.applied_to(root, steps, escapes, nesting)?
        })
    }

    /// The list that `tags: a, b` stands for, if this edit adds one tag to it or removes one.
    fn tags_in_text(&self, old: &Value, steps: &[Step]) -> Option<Value> {
        let is_of_tags = self.path.root == Root::Meta
            && matches!(self.path.steps(), [Step::Key(key)] if key == "tags");
        let adds = matches!(self.operation, Operation::Append | Operation::Prepend);
        if !is_of_tags || !adds && !self.deletes_one() {
            return None;
        }
        let text = descend(old, steps)
            .ok()
            .filter(|it| it.as_str().is_some())?;
        let tags = split_tags(text);
        (tags.len() > 1).then(|| tags.into())
    }

    fn applied_to<'p>(
        &'p self,
        root: Value,
        settled: Cow<'p, [Step]>,
        escapes: bool,
        nesting: usize,
    ) -> Result<EditedValue<'p>> {
        let steps = &*settled;
        let mut outcome = EditedValue {
            root,
            steps: settled.clone(),
            action: Action::Set,
            removed: None,
            sum: None,
        };
        if self.operation == Operation::Delete {
            match descend(&outcome.root, steps)? {
                _ if self.deletes_all() => outcome.delete()?,
                Value::List(items) => outcome.delete_item(self.position_in(items)?)?,
                Value::Map(_) => return Err(self.has_no_items()),
                lone if self.names(lone) => outcome.delete()?,
                lone if self.takes_list() => drop(self.position_in(one_or_many(lone))?),
                _ => return Err(self.has_no_items()),
            }
            return Ok(outcome);
        }
        let slot = slot(&mut outcome.root, steps)?;
        let stored = |value| to_stored(value, escapes, nesting.saturating_sub(steps.len()));
        let is_prepend = self.operation == Operation::Prepend;
        match (self.operation, &mut *slot) {
            (Operation::Set, _) => {
                *slot = stored(self.typed_like(slot, nesting)?)?;
                outcome.action = self.digits_of(slot).map_or(Action::Set, Action::Spell);
            }
            (Operation::Increment, _) => {
                if *slot == Value::Null {
                    *slot = Value::Int(0);
                }
                let sum = decimals::sum(slot, &self.amount()?);
                *slot = sum.map_err(|why| ErrorKind::BadRequest.because(why))?;
                outcome.sum = Some(slot.clone());
                outcome.action = Action::Increment;
            }
            (_, Value::Null) => *slot = vec![stored(self.typed_freely())?].into(),
            (_, Value::List(items)) => {
                let index = if is_prepend { 0 } else { items.len() };
                items.insert(index, stored(self.typed_freely())?);
                outcome.action = Action::Insert(index);
            }
            (_, lone @ (Value::String(_) | Value::Int(_))) if self.takes_list() => {
                let mut items = vec![std::mem::take(lone)];
                items.retain(|item| item.as_str() != Some(""));
                let index = if is_prepend { 0 } else { items.len() };
                items.insert(index, stored(self.typed_freely())?);
                *slot = items.into();
            }
            (_, Value::String(text)) => *text = join(text, &self.text()?, is_prepend, escapes)?,
            (operation, other) => {
                let message = format!("can't {} to {}", operation.name(), other.describe());
                return Err(refuse(message).with_hint("that works on a list, a string or markdown"));
            }
        }
        Ok(outcome)
    }

    fn takes_list(&self) -> bool {
        let is_list = |key: &str| Metadata::takes_list(key) || FOREIGN_LISTS.contains(&key);
        self.path.root == Root::Meta
            && matches!(self.path.steps(), [Step::Key(key)] if is_list(key))
    }

    /// Whether a stored value equals this edit's. Typed text equals any value that prints as it.
    fn names(&self, stored: &Value) -> bool {
        match &self.value {
            Parameter::Text(text) => {
                let printed = stored.to_text();
                printed == **text || unescape(&printed) == *text
            }
            Parameter::Value(value) => reads_as(stored, value),
        }
    }

    /// The first item that is this edit's value.
    pub(super) fn position_in(&self, items: &[Value]) -> Result<usize> {
        items.iter().position(|it| self.names(it)).ok_or_else(|| {
            let (path, value) = (&self.path, self.typed_freely());
            ErrorKind::NotFound.because(format!("`{path}` has no item `{}`", value.to_text()))
        })
    }

    /// The text that was typed for this number, if YAML, JSON and TOML all read it as that: `3.10`,
    /// but not `03`.
    fn digits_of(&self, number: &Value) -> Option<&str> {
        let (Parameter::Text(text), Value::Float(_)) = (&self.value, number) else {
            return None;
        };
        let is_same = read_json(text, 1).is_ok_and(|read| read.as_ref() == Some(number));
        is_same.then(|| text.trim())
    }

    /// Fails unless `if_value` is absent or is this value, as stored or as a peek shows it.
    pub(super) fn check_expected(&self, current: Option<&Value>) -> Result<()> {
        let current = current.unwrap_or(&Value::Null);
        match &self.if_value {
            Some(expected) if !reads_as(current, expected) => Err(ErrorKind::Stale
                .because(format!("`{}` no longer has the expected value", self.path))),
            _ => Ok(()),
        }
    }

    fn typed_like(&self, current: &Value, nesting: usize) -> Result<Value> {
        match &self.value {
            Parameter::Text(text) if *current != Value::Null => {
                read_like(text.clone(), Some(current), nesting).map_err(|error| {
                    error
                        .context(format_args!("`{}`", self.path))
                        .with_hint("give the value as JSON to change its type")
                })
            }
            _ => Ok(self.typed_freely()),
        }
    }

    pub(super) fn typed_freely(&self) -> Value {
        match &self.value {
            Parameter::Value(value) => value.clone(),
            Parameter::Text(text) => read_freely(text),
        }
    }

    /// An increment with no value adds one.
    pub(super) fn amount(&self) -> Result<Value> {
        match &self.value {
            Parameter::Value(Value::Null) => Ok(Value::Int(1)),
            Parameter::Value(value) => Ok(value.clone()),
            Parameter::Text(text) => read_number(text).ok_or_else(|| misfit(text, "a number")),
        }
    }

    fn text(&self) -> Result<String> {
        match &self.value {
            Parameter::Text(text) => Ok(text.clone()),
            Parameter::Value(value @ (Value::Null | Value::List(_) | Value::Map(_))) => {
                let (path, found) = (&self.path, value.describe());
                Err(refuse(format!("`{path}` takes text, not {found}")))
            }
            Parameter::Value(value) => Ok(value.to_text().into_owned()),
        }
    }

    /// The value as lines of the document, whatever line ends it came with.
    pub(super) fn lines(&self) -> Result<String> {
        if self.operation == Operation::Increment {
            let message = format!("`{}` is text, which can't be incremented", self.path);
            return Err(refuse(message));
        }
        decode_text(self.text()?.as_bytes())
            .map_err(|_| refuse("markdown can't hold a NUL character"))
    }
}

impl EditedValue<'_> {
    pub(super) fn action(&self) -> Action<'_> {
        self.removed.as_ref().map_or(self.action, Action::Remove)
    }

    pub(super) fn change_from<'a>(&'a self, old: &'a Value) -> Change<'a> {
        Change {
            old,
            new: &self.root,
            steps: &self.steps,
            action: self.action(),
        }
    }

    pub(super) fn into_sum(self) -> Option<Value> {
        self.sum
    }

    fn delete_item(&mut self, index: usize) -> Result<()> {
        if let Value::List(items) = slot(&mut self.root, &self.steps)? {
            items.remove(index);
        }
        self.removed = Some(Step::Index(index));
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let Some(last) = self.steps.to_mut().pop() else {
            self.root = Map::new().into();
            return Ok(());
        };
        match (slot(&mut self.root, &self.steps)?, &last) {
            (Value::Map(map), Step::Key(key)) => drop(map.remove(key)),
            (Value::List(items), Step::Index(index)) => drop(items.remove(*index)),
            (other, _) => return Err(last.missing_from(other)),
        }
        self.removed = Some(last);
        Ok(())
    }
}

/// The place that the steps lead to. Missing keys are made, and hold null.
fn slot<'v>(mut value: &'v mut Value, steps: &[Step]) -> Result<&'v mut Value> {
    for step in steps {
        match (step, &mut *value) {
            (Step::Key(key), Value::Null) => *value = map! {key => Value::Null}.into(),
            (Step::Key(key), Value::Map(map)) if !map.contains_key(key) => {
                map.push_new(key, Value::Null)
            }
            (Step::Key(_), Value::Map(_)) => {}
            (Step::Key(_), other) => {
                return Err(step.missing_from(other).with_kind(ErrorKind::BadRequest));
            }
            (_, other) if step.enter(other).is_none() => {
                return Err(step.missing_from(other));
            }
            _ => {}
        }
        let inner = match (step, value) {
            (Step::Key(key), Value::Map(map)) => map.get_mut(key),
            (Step::Index(index), Value::List(items)) => items.get_mut(*index),
            _ => None,
        };
        value = inner.ok_or_else(|| step.missing_from(&Value::Null))?;
    }
    Ok(value)
}

/// A value as a file holds it: datetimes are strings, and substitutions may be escaped.
pub(super) fn to_stored(mut value: Value, escapes: bool, levels_left: usize) -> Result<Value> {
    let inner = |item: &mut Value| {
        let Some(levels_left) = levels_left.checked_sub(1) else {
            return Err(ErrorKind::Limit.because("the value is nested too deeply"));
        };
        *item = to_stored(std::mem::take(item), escapes, levels_left)?;
        Ok(())
    };
    match &mut value {
        Value::Datetime(text) => return Ok(std::mem::take(text).into()),
        Value::String(text) if escapes => *text = escape(text),
        Value::Float(number) if !number.is_finite() => {
            return Err(refuse("a number must be finite"));
        }
        Value::List(items) => items.iter_mut().try_for_each(inner)?,
        Value::Map(map) => map.values_mut().try_for_each(inner)?,
        _ => {}
    }
    Ok(value)
}

fn reads_as(stored: &Value, expected: &Value) -> bool {
    match (stored, expected) {
        (Value::String(text), _) => expected
            .as_str()
            .is_some_and(|it| it == text || it == unescape(text)),
        (Value::List(items), Value::List(others)) => {
            let agrees = |(item, other)| reads_as(item, other);
            items.len() == others.len() && items.iter().zip(others).all(agrees)
        }
        (Value::Map(map), Value::Map(others)) => {
            let agrees = |(key, item)| others.get(key).is_some_and(|other| reads_as(item, other));
            map.len() == others.len() && map.iter().all(agrees)
        }
        (Value::Float(_), _) | (_, Value::Float(_)) => stored.as_float() == expected.as_float(),
        _ => stored == expected,
    }
}

/// Adds text to a stored string. The two could form a substitution where they meet, so the new
/// text is escaped together with the literal text next to it.
fn join(stored: &str, added: &str, is_prepend: bool, escapes: bool) -> Result<String> {
    if !escapes {
        return Ok(match is_prepend {
            true => [added, stored].concat(),
            false => [stored, added].concat(),
        });
    }
    let live = |text| {
        let found = marks(text, false).into_iter();
        let live = found.filter(|(_, mark)| !matches!(mark, Mark::Escape { .. }));
        live.map(|(span, _)| span).collect::<Vec<_>>()
    };
    let before = live(stored);
    let joined = if is_prepend {
        let (literal, rest) =
            stored.split_at(before.first().map_or(stored.len(), |span| span.start));
        escape(&(added.to_owned() + &unescape(literal))) + rest
    } else {
        let (rest, literal) = stored.split_at(before.last().map_or(0, |span| span.end));
        rest.to_owned() + &escape(&(unescape(literal) + added))
    };
    if live(&joined).len() != before.len() {
        return Err(refuse(
            "a `$` right before a substitution would turn it into text",
        ));
    }
    Ok(joined)
}
