//! Loads a patched text again, to see that it means what was intended.

use super::{Action, Change, Patched, unwritable};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::splice::{self, Splice};
use crate::formats::yaml::focus::Focus;
use crate::formats::yaml::outline::{Child, Shape, Written, outline};
use crate::formats::{Step, descend, yaml};
use crate::limits::Bounds;
use crate::value::Value;

/// Ways to write a change, yet to be tried. It doesn't hold on to the new value, which the caller
/// can free before the patched text is loaded.
pub(crate) struct Proposal<'t> {
    pub(super) text: &'t str,
    pub(super) is_json: bool,
    /// The second is the cautious one.
    pub(super) attempts: [Vec<Splice>; 2],
    pub(super) expected: Expected,
}

pub(super) enum Expected {
    Digest(u64),
    /// Aliases change with their anchors, so only the changed paths must be just as in `value`.
    AroundAliases {
        value: Value,
        paths: Vec<Vec<Step>>,
    },
}

impl Expected {
    pub fn of(text: &str, change: &Change<'_>) -> Self {
        let may_have_aliases = text.contains("<<") || text.contains('&') && text.contains('*');
        let paths = match change.action {
            Action::Revise(_) => return Self::Digest(change.new.digest()),
            _ if !may_have_aliases => return Self::Digest(change.new.digest()),
            Action::SetKeys(keys) => (keys.keys().map(|key| vec![Step::Key(key.into())])).collect(),
            // Deleting an override uncovers the merged value.
            Action::Remove(_) => Vec::new(),
            _ => vec![change.steps.to_vec()],
        };
        let value = change.new.clone();
        Self::AroundAliases { value, paths }
    }

    fn is_met_by(&self, text: &str, actual: &Value) -> bool {
        match self {
            Self::Digest(digest) => actual.digest() == *digest,
            Self::AroundAliases { value, .. } if value == actual => true,
            Self::AroundAliases { value, paths } => {
                let is_made =
                    |path: &Vec<Step>| descend(value, path).ok() == descend(actual, path).ok();
                paths.iter().all(is_made)
                    && outline(text, Focus::All)
                        .is_some_and(|root| differs_only_in_aliases(&root, value, actual))
            }
        }
    }
}

impl Proposal<'_> {
    /// The first attempt whose text loads, and means what was intended.
    pub fn verify(self, bounds: Bounds) -> Result<Patched> {
        let attempt = |splices: Vec<Splice>| {
            let patched = splice::apply(self.text, 0..self.text.len(), &splices);
            let value = yaml::read(&patched, self.is_json, bounds, 1).map_err(breaks_data)?;
            match self.expected.is_met_by(&patched, &value) {
                true => Ok(Patched { splices, value }),
                false => Err(unwritable()),
            }
        };
        let [plain, cautious] = self.attempts;
        attempt(plain).or_else(|_| attempt(cautious))
    }
}

fn breaks_data(error: Error) -> Error {
    let cause = error.message();
    match error.kind() {
        ErrorKind::Limit => ErrorKind::Limit.because(cause),
        _ => ErrorKind::BadRequest.because(format!("the change would break the data: {cause}")),
    }
}

fn differs_only_in_aliases(written: &Written, wanted: &Value, actual: &Value) -> bool {
    let children = written.children();
    match (&written.shape, wanted, actual) {
        (Shape::Alias(_), _, _) => true,
        (_, Value::List(wanted), Value::List(actual)) => {
            let mut items = children.iter().zip(wanted.iter().zip(actual));
            wanted.len() == actual.len()
                && items.all(|(child, (wanted, actual))| {
                    differs_only_in_aliases(&child.value, wanted, actual)
                })
        }
        (_, Value::Map(wanted), Value::Map(actual)) => {
            let merges = children.iter().any(|child| child.key.is_none());
            let agrees = |child: &Child| {
                child.key.as_ref().is_none_or(|key| {
                    let values = wanted.get(key).zip(actual.get(key));
                    values.is_some_and(|(wanted, actual)| {
                        differs_only_in_aliases(&child.value, wanted, actual)
                    })
                })
            };
            (merges || wanted.len() == actual.len()) && children.iter().all(agrees)
        }
        _ => wanted == actual,
    }
}
