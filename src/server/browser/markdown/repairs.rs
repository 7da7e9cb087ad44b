//! Rewrites what notes hold and CommonMark lacks, so that a page shows what a peek reads.

use std::borrow::Cow;

use crate::formats::splice::{self, Splice};
use crate::node::table_repairs;
use crate::runtime::Annotation;

type Annotations = [(usize, Annotation)];

/// The markdown for the parser, and the annotations at their offsets in that.
pub(super) fn apply<'a>(
    markdown: &'a str,
    annotations: &'a Annotations,
) -> (Cow<'a, str>, Cow<'a, Annotations>) {
    let mut splices = table_repairs(markdown);
    // The parser knows only `[ ]` and `[x]`, so a task such as `[/]` gets a box before its mark.
    for (at, _) in annotations
        .iter()
        .filter(|it| matches!(it.1, Annotation::Task { .. }))
    {
        match markdown.as_bytes().get(at + 1) {
            Some(b' ' | b'x' | b'X') | None => {}
            Some(b'-') => splices.push(Splice::insert(*at, "[x] ")),
            Some(_) => splices.push(Splice::insert(*at, "[ ] ")),
        }
    }
    if splices.is_empty() {
        return (markdown.into(), annotations.into());
    }
    let splices = splice::in_order(splices);
    let (mut moved, mut ahead) = (annotations.to_vec(), splices.iter().peekable());
    let (mut added, mut removed) = (0, 0);
    for (at, _) in &mut moved {
        while let Some(splice) = ahead.next_if(|it| it.span.start < *at) {
            (added, removed) = (added + splice.text.len(), removed + splice.span.len());
        }
        *at = (*at + added).saturating_sub(removed);
    }
    let repaired = splice::apply(markdown, 0..markdown.len(), &splices);
    (repaired.into(), moved.into())
}
