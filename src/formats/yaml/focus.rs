//! Which parts of a document an outline must have for one change. The outline of a value takes
//! several times the memory of the value itself, so the rest is left out.

use super::patch::Revision;
use crate::formats::Step;

/// How many items on either side of a changed one show how their list is laid out.
pub(super) const NEIGHBOURS: usize = 2;

#[derive(Clone, Copy)]
pub(super) enum Focus<'a> {
    All,
    /// Only where the value starts and ends.
    Nothing,
    /// The way to a value, and all of that or else one index of its list.
    Path(&'a [Step], Option<usize>),
    Revision(&'a Revision),
}

impl Focus<'_> {
    /// Whether the outline lists this child at all.
    pub fn lists(self, index: usize) -> bool {
        match self {
            Self::Nothing => false,
            Self::Path(&[Step::Index(wanted), ..], _) | Self::Path([], Some(wanted)) => {
                index.abs_diff(wanted) <= NEIGHBOURS
            }
            _ => true,
        }
    }

    /// What it needs of the inside of a child, which has a key if it is in a map.
    pub fn inside(self, index: usize, key: Option<&str>) -> Self {
        let revised = match self {
            Self::Path([Step::Index(wanted), rest @ ..], item) if *wanted == index => {
                return Self::Path(rest, item);
            }
            Self::Path([Step::Key(wanted), rest @ ..], item) if Some(wanted.as_str()) == key => {
                return Self::Path(rest, item);
            }
            Self::Nothing | Self::Path([_, ..], _) | Self::Path(_, Some(_)) => None,
            Self::Revision(Revision::Keys(keys)) => match key {
                Some(key) => keys.get(key),
                None => return Self::All,
            },
            Self::Revision(Revision::Items { revised, .. }) => revised.get(&index),
            _ => return Self::All,
        };
        revised.map_or(Self::Nothing, Self::Revision)
    }
}
