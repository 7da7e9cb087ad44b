//! Changes a long document by patching only a few lines around the change.
//!
//! In block style, each child of a list or a map starts on a line with the collection's indentation.
//! A few neighbouring children are thus a document of their own, the window. Indentation only
//! suggests where that is: the parser must then find the expected values in it.

use std::ops::Range;

use super::{Action, Change, Patched, patch};
use crate::formats::splice::Splice;
use crate::formats::yaml::focus::NEIGHBOURS;
use crate::formats::{Step, yaml};
use crate::limits::Bounds;
use crate::value::Value;

/// A shorter text is patched whole in about a millisecond.
const LONG: usize = 8 * 1024;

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
    pub fn of(text: &str, bounds: Bounds, change: &Change<'_>) -> Option<Self> {
        if text.len() < LONG {
            return None;
        }
        let (mut old, mut new, mut steps) = (change.old, change.new, change.steps);
        let mut lines = Collection::read(text, 0..text.len(), old)?;
        while let [step, rest @ ..] = steps
            && (!rest.is_empty() || matches!(change.action, Action::Insert(_) | Action::Remove(_)))
            && let Some((old_child, new_child)) = step.enter(old).zip(step.enter(new))
            && let Some(inner) = lines.inside(text, position(old, step)?, old_child)
        {
            (lines, old, new, steps) = (inner, old_child, new_child, rest);
        }
        let index = match (steps, change.action) {
            (_, Action::SetKeys(_) | Action::Revise(_)) => return None,
            ([step, ..], _) | ([], Action::Remove(step)) => position(old, step)?,
            ([], Action::Insert(index)) => index,
            ([], _) => return None,
        };
        let first = index.saturating_sub(NEIGHBOURS);
        let end = (index + NEIGHBOURS + 1).min(length(old));
        let span = lines.span_of(first..end);
        let window = &text[span.clone()];
        // An anchor's aliases may stand anywhere.
        if window.contains('&') && text.contains('*') {
            return None;
        }
        let was = slice(old, first..end)?;
        (yaml::read(window, false, bounds, 1).ok()? == was).then_some(())?;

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
        let Patched { mut splices, value } = patch(window, false, bounds, &inner).ok()?;
        let patched = crate::formats::splice::apply(window, 0..window.len(), &splices);
        let still_fits =
            Collection::read(&patched, 0..patched.len(), &value)?.indent == lines.indent;
        for Splice { span: inside, .. } in &mut splices {
            *inside = span.start + inside.start..span.start + inside.end;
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

/// The lines of a list or a map in block style.
struct Collection {
    span: Range<usize>,
    indent: usize,
    is_list: bool,
    /// Where the first line of each child starts.
    starts: Vec<usize>,
}

impl Collection {
    /// Every child starts such a line, so if there are as many lines as children, each is a child's.
    fn read(text: &str, span: Range<usize>, value: &Value) -> Option<Self> {
        let is_list = value.as_list().is_some();
        let (mut indent, mut starts, mut next) = (None, Vec::new(), span.start);
        for line in text[span.clone()].split_inclusive('\n') {
            let start = next;
            next += line.len();
            let content = line.trim_start_matches(' ');
            if content.trim_ascii().is_empty() || content.starts_with('#') || line == "---\n" {
                continue;
            }
            let own = line.len() - content.len();
            let is_item = content.starts_with("- ") || content == "-\n";
            match own.cmp(indent.get_or_insert(own)) {
                std::cmp::Ordering::Greater => {}
                std::cmp::Ordering::Less => return None,
                // A map's list may have the map's own indentation.
                _ if is_item && !is_list => {}
                // Flow style, merge keys and properties all reach beyond a child's own lines.
                _ if is_item != is_list || content.starts_with(['{', '<', '&', '!', '?']) => {
                    return None;
                }
                _ => starts.push(start),
            }
        }
        (starts.len() == length(value)).then_some(Self {
            span,
            indent: indent?,
            is_list,
            starts,
        })
    }

    /// The first child has the comments above it.
    fn span_of(&self, children: Range<usize>) -> Range<usize> {
        let start = match children.start {
            0 => self.span.start,
            index => self.starts[index],
        };
        start..*self.starts.get(children.end).unwrap_or(&self.span.end)
    }

    /// A map's child, if that is a long collection below a line with nothing but its key.
    fn inside(&self, text: &str, index: usize, child: &Value) -> Option<Self> {
        let lines = *self.starts.get(index)?..self.span_of(index..index + 1).end;
        let (first_line, below) = text[lines.clone()].split_once('\n')?;
        let key = first_line
            .split(" #")
            .next()?
            .trim_end()
            .strip_suffix(':')?;
        let is_plain = !self.is_list && !key.contains([':', '&', '!']) && below.len() >= LONG;
        is_plain.then(|| Self::read(text, lines.end - below.len()..lines.end, child))?
    }
}

fn length(collection: &Value) -> usize {
    match collection {
        Value::List(items) => items.len(),
        Value::Map(map) => map.len(),
        _ => 0,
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
