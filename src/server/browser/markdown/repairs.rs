//! Rewrites what notes hold and CommonMark lacks, so that a page shows what a peek reads.

use std::borrow::Cow;

use crate::formats::splice::{self, Splice};
use crate::node::{marked_blocks, table_repairs};
use crate::runtime::Annotation;

/// The markdown for the parser. All offsets count in that, and are in order.
pub(super) struct Repaired<'a> {
    pub markdown: Cow<'a, str>,
    pub annotations: Cow<'a, [(usize, Annotation)]>,
    /// The start of each block that a link can name, and its id.
    pub blocks: Vec<(usize, String)>,
}

pub(super) fn apply<'a>(markdown: &'a str, annotations: &'a [(usize, Annotation)]) -> Repaired<'a> {
    let (mut splices, mut blocks) = (table_repairs(markdown), Vec::new());
    for block in marked_blocks(markdown) {
        splices.push(Splice::replace(block.mark, ""));
        blocks.push((block.span.start, block.id));
    }
    blocks.sort_by_key(|(start, _)| *start);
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
    let mut repaired = Repaired {
        markdown: markdown.into(),
        annotations: annotations.into(),
        blocks,
    };
    if !splices.is_empty() {
        let splices = splice::in_order(splices);
        shift(repaired.annotations.to_mut(), &splices);
        shift(&mut repaired.blocks, &splices);
        repaired.markdown = splice::apply(markdown, 0..markdown.len(), &splices).into();
    }
    repaired
}

/// Moves offsets to where they are once the splices are made.
fn shift<T>(placed: &mut [(usize, T)], splices: &[Splice]) {
    let (mut ahead, mut added, mut removed) = (splices.iter().peekable(), 0, 0);
    for (at, _) in placed {
        while let Some(splice) = ahead.next_if(|it| it.span.start < *at) {
            (added, removed) = (added + splice.text.len(), removed + splice.span.len());
        }
        *at = (*at + added).saturating_sub(removed);
    }
}
