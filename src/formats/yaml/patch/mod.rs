//! The smallest replacements that make a YAML or JSON document mean another value.

mod children;
mod compare;
mod layout;
mod replace;
mod revision;
mod verify;
mod window;

use std::collections::HashSet;
use std::ops::Range;

pub(crate) use revision::Revision;
pub(crate) use window::WindowPatch;

use self::verify::{Expected, Proposal};
use super::focus::Focus;
use super::outline::{Child, Shape, Written, outline};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::splice::Splice;
use crate::formats::{Step, decimals, splice};
use crate::limits::Bounds;
use crate::value::{Map, Value};

/// A change to a document, as its value before and after, and what was done where.
pub(crate) struct Change<'a> {
    pub old: &'a Value,
    pub new: &'a Value,
    pub steps: &'a [Step],
    pub action: Action<'a>,
}

/// What was done to the value at the end of a change's steps.
#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    Set,
    /// It was set to a number, which is to be written in these digits.
    Spell(&'a str),
    /// A number was added to it, and it keeps its number of decimals.
    Increment,
    /// The list gained an item at this index.
    Insert(usize),
    /// The list or map lost this child.
    Remove(&'a Step),
    /// These keys of the map were set.
    SetKeys(&'a Map),
    /// Any number of changes were made inside it.
    Revise(&'a Revision),
}

pub(crate) struct Patched {
    /// In order.
    pub splices: Vec<Splice>,
    /// What the text loads as once they are made.
    pub value: Value,
}

/// Makes the change to `text`, which ends with a line break unless it is empty. The splices have
/// been tried: the new text loads, and means what was intended.
pub(crate) fn patch(
    text: &str,
    is_json: bool,
    bounds: Bounds,
    change: &Change<'_>,
) -> Result<Patched> {
    propose(text, is_json, change)?.verify(bounds)
}

/// The first half of [`patch`].
pub(crate) fn propose<'t>(
    text: &'t str,
    is_json: bool,
    change: &Change<'_>,
) -> Result<Proposal<'t>> {
    let focus = match change.action {
        Action::Insert(index) | Action::Remove(&Step::Index(index)) => {
            Focus::Path(change.steps, Some(index))
        }
        Action::Revise(revision) => Focus::Revision(revision),
        _ => Focus::Path(change.steps, None),
    };
    let root = outline(text, focus).ok_or_else(unwritable)?;
    let attempt = |cautious| {
        let mut patcher = Patcher {
            text,
            is_json,
            cautious,
            splices: Vec::new(),
            changed_anchors: HashSet::new(),
        };
        patcher.make(&root, change)?;
        Ok::<_, Error>(splice::in_order(patcher.splices))
    };
    Ok(Proposal {
        text,
        is_json,
        attempts: [attempt(false)?, attempt(true)?],
        expected: Expected::of(text, change),
    })
}

struct Patcher<'a> {
    text: &'a str,
    is_json: bool,
    /// A block scalar can take in an indented comment below it. A cautious second try writes every
    /// new value on one line, and moves such comments to the margin.
    cautious: bool,
    splices: Vec<Splice>,
    /// Anchors whose values were changed or removed, so that an alias no longer means what it did.
    changed_anchors: HashSet<usize>,
}

/// A written value, and what holds it.
#[derive(Clone, Copy)]
struct Slot<'a> {
    written: &'a Written,
    container: Container,
    lacks_colon: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Document,
    Flow,
    BlockList { indent: usize },
    BlockMap { indent: usize },
}

impl Child {
    fn slot(&self, container: Container) -> Slot<'_> {
        Slot {
            written: &self.value,
            container,
            lacks_colon: self.lacks_colon,
        }
    }
}

impl Patcher<'_> {
    fn make(&mut self, root: &Written, change: &Change<'_>) -> Result<()> {
        let mut slot = Slot {
            written: root,
            container: Container::Document,
            lacks_colon: false,
        };
        let (mut old, mut new) = (change.old, change.new);
        for step in change.steps {
            let child = position(slot.written, step).map(|at| &slot.written.children()[at]);
            let (Some(child), Some(old_child), Some(new_child)) =
                (child, step.enter(old), step.enter(new))
            else {
                // The way leads through an alias, a merge key or a missing key.
                self.override_inside(slot, old, new);
                return Ok(());
            };
            (slot, old, new) = (
                child.slot(self.container(slot.written)),
                old_child,
                new_child,
            );
        }
        match (change.action, &slot.written.shape, new) {
            (Action::Spell(digits), ..) => self.spell(slot, old, new, digits),
            (Action::Increment, ..) => self.write_sum(slot, old, new),
            (Action::Revise(revision), ..) => self.revise(slot, old, new, revision),
            (Action::Insert(index), Shape::List(list), Value::List(items)) => {
                self.insert_items(slot, index - list.skipped, &items[index..=index], new);
            }
            (Action::Remove(step), Shape::List(_) | Shape::Map(_), _) => {
                let index = position(slot.written, step).ok_or_else(|| {
                    ErrorKind::BadRequest
                        .because(
                            "this key comes from a merge key (`<<`), so it can't be deleted here",
                        )
                        .with_hint("delete it where its anchor is, or set it to null")
                })?;
                match slot.written.children() {
                    [_] => self.replace(slot, old, new),
                    _ => self.remove_children(slot.written, |at| at == index),
                }
            }
            (Action::SetKeys(entries), Shape::Map(_), _) => self.set_keys(slot, old, entries, new),
            _ => self.update(slot, old, new),
        }
        Ok(())
    }

    fn spell(&mut self, slot: Slot<'_>, old: &Value, new: &Value, digits: &str) {
        match (&slot.written.shape, &slot.written.tag) {
            (Shape::Plain, None) => self.splice(slot.written.span.clone(), digits),
            _ => self.update(slot, old, new),
        }
    }

    fn write_sum(&mut self, slot: Slot<'_>, old: &Value, new: &Value) {
        let digits = decimals::written_like(new, &self.text[slot.written.span.clone()]);
        // Some readers of YAML need a float with an exponent to be spelt in the writer's way.
        match old == new || digits.contains('e') {
            true => self.update(slot, old, new),
            false => self.spell(slot, old, new, &digits),
        }
    }

    fn splice(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.splices.push(Splice::replace(span, text));
    }

    fn container(&self, parent: &Written) -> Container {
        let indent = || self.column(parent.span.start);
        match &parent.shape {
            Shape::List(list) if !list.is_flow => Container::BlockList { indent: indent() },
            Shape::Map(map) if !map.is_flow => Container::BlockMap { indent: indent() },
            _ => Container::Flow,
        }
    }

    fn column(&self, offset: usize) -> usize {
        offset - crate::formats::lines::line_start(self.text, offset)
    }
}

/// Which of a list's or map's own children a step leads to.
fn position(written: &Written, step: &Step) -> Option<usize> {
    match (&written.shape, step) {
        (Shape::List(list), Step::Index(index)) => index
            .checked_sub(list.skipped)
            .filter(|at| *at < list.children.len()),
        (Shape::Map(map), Step::Key(key)) => map
            .children
            .iter()
            .position(|child| child.key.as_ref() == Some(key)),
        _ => None,
    }
}

fn unwritable() -> Error {
    ErrorKind::BadRequest
        .because("the change can't be written without disturbing other values")
        .with_hint("set the list or map around it as a whole, or edit the file")
}
