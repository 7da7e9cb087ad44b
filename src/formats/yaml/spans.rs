//! Where a document's values are written.

use std::ops::Range;

use super::focus::Focus;
use super::outline::{Written, outline};
use crate::formats::Step;

pub(crate) struct Spans(Option<Written>);

impl Spans {
    /// For a document that is known to load.
    pub fn of(text: &str) -> Self {
        Self(outline(text, Focus::All))
    }

    /// With its quotes. `None` if the way there leads through an alias or a merge.
    pub fn at(&self, steps: &[Step]) -> Option<Range<usize>> {
        let mut written = self.0.as_ref()?;
        for step in steps {
            let children = written.children();
            let child = match step {
                Step::Index(index) => children.get(*index),
                Step::Key(key) => children.iter().find(|it| it.key.as_ref() == Some(key)),
                Step::Match(_) => None,
            };
            written = &child?.value;
        }
        Some(written.span.clone())
    }
}
