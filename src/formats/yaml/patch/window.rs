//! Changes a long document by patching only a few lines around the change.
//!
//! A few neighbouring children of a list or a map are a document of their own, the window. The
//! layout only suggests where that is: the parser must then find the expected values in it.

use std::ops::Range;

use super::layout::{LONG, Layout, length};
use super::{Action, Change, Patched, patch};
use crate::formats::splice::{self, Splice};
use crate::formats::yaml::focus::NEIGHBOURS;
use crate::formats::{Step, yaml};
use crate::limits::Bounds;
use crate::value::Value;

/// A change that has been made in a window.
pub(crate) struct WindowPatch {
    /// Of the whole document.
    splices: Vec<Splice>,
    /// The way to the collection, and the index of the window's first child in that.
    steps: Vec<Step>,
    first: usize,
    /// What the patched window loads as.
    children: Value,
}

impl WindowPatch {
    /// `None` if the whole text has to be patched.
    pub fn of(text: &str, is_json: bool, bounds: Bounds, change: &Change<'_>) -> Option<Self> {
        if text.len() < LONG {
            return None;
        }
        let (mut old, mut new, mut steps) = (change.old, change.new, change.steps);
        let mut layout = Layout::of(text, is_json, old)?;
        while let [step, rest @ ..] = steps
            && (!rest.is_empty() || matches!(change.action, Action::Insert(_) | Action::Remove(_)))
            && let Some((old_child, new_child)) = step.enter(old).zip(step.enter(new))
            && let Some(inner) = layout.inside(text, position(old, step)?, old_child)
        {
            (layout, old, new, steps) = (inner, old_child, new_child, rest);
        }
        let index = match (steps, change.action) {
            (_, Action::SetKeys(_) | Action::Revise(_)) => return None,
            ([step, ..], _) | ([], Action::Remove(step)) => position(old, step)?,
            ([], Action::Insert(index)) => index,
            ([], _) => return None,
        };
        let first = index.saturating_sub(NEIGHBOURS);
        let end = (index + NEIGHBOURS + 1).min(length(old));
        let window = layout.window(text, first..end);
        // An anchor's aliases may stand anywhere.
        if !is_json && window.text.contains('&') && text.contains('*') {
            return None;
        }
        let was = slice(old, first..end)?;
        (yaml::read(&window.text, is_json, bounds, 1).ok()? == was).then_some(())?;

        let counted_in_window = |step: &Step| match step {
            Step::Index(index) => Step::Index(index - first),
            key => key.clone(),
        };
        let mut inner_steps = steps.to_vec();
        let removed;
        let action = match (inner_steps.first_mut(), change.action) {
            (Some(step), action) => {
                *step = counted_in_window(step);
                action
            }
            (None, Action::Insert(index)) => Action::Insert(index - first),
            (None, Action::Remove(step)) => {
                removed = counted_in_window(step);
                Action::Remove(&removed)
            }
            (None, _) => return None,
        };
        let inner = Change {
            old: &was,
            new: &slice(new, first..end + length(new) - length(old))?,
            steps: &inner_steps,
            action,
        };
        let Patched { mut splices, value } = patch(&window.text, is_json, bounds, &inner).ok()?;
        let patched = splice::apply(&window.text, 0..window.text.len(), &splices);
        let still_fits = Layout::of(&patched, is_json, &value)?.style == layout.style;
        for Splice { span, .. } in &mut splices {
            *span = window.place(span)?;
        }
        still_fits.then(|| Self {
            splices,
            steps: change.steps[..change.steps.len() - steps.len()].to_vec(),
            first,
            children: value,
        })
    }

    /// `new` is the change's new value. It takes over the window's, whose keys are in the file's order.
    pub fn into_patched(self, mut new: Value) -> Patched {
        let collection =
            (self.steps.iter()).try_fold(&mut new, |value, step| match (value, step) {
                (Value::Map(map), Step::Key(key)) => map.get_mut(key),
                _ => None,
            });
        match (collection, self.children) {
            (Some(Value::List(items)), Value::List(children)) => {
                for (item, child) in items[self.first..].iter_mut().zip(children) {
                    *item = child;
                }
            }
            (Some(Value::Map(map)), Value::Map(children)) => map.extend(children.into_entries()),
            _ => {}
        }
        Patched {
            splices: self.splices,
            value: new,
        }
    }
}

/// The index of the child that a step leads to. A new key goes last.
fn position(collection: &Value, step: &Step) -> Option<usize> {
    match (collection, step) {
        (Value::List(_), Step::Index(index)) => Some(*index),
        (Value::Map(map), Step::Key(key)) => Some(map.position(key).unwrap_or(map.len())),
        _ => None,
    }
}

fn slice(collection: &Value, children: Range<usize>) -> Option<Value> {
    match collection {
        Value::List(items) => Some(items.get(children)?.to_vec().into()),
        Value::Map(map) => {
            let entries = map.iter().take(children.end).skip(children.start);
            Some(Value::Map(
                entries.map(|(key, it)| (key, it.clone())).collect(),
            ))
        }
        _ => None,
    }
}
