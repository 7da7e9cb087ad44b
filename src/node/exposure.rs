//! A page for strangers: its prose and results, without what the node is made of.
//!
//! Config, code and comments are left out of the source before it is rendered. Cutting them from
//! the rendered text would be unsafe: a result that opens a fence or a heading could move them.

use std::ops::Range;

use super::Direction;
use super::section::Section;
use super::{Fence, FenceKind, Node, Piece};
use crate::error::{Error, ErrorKind, Result};

impl Node {
    /// The pieces of a span that anyone may see.
    pub(crate) fn public_pieces(&self, span: Range<usize>) -> Result<Vec<Piece<'_>>> {
        Ok(self.pieces_between(span, workings(self)?))
    }

    /// The pieces of a span that a public page substitutes in. Its author asked for that very
    /// text, so only the comments are left out.
    pub(crate) fn uncommented_pieces(&self, span: Range<usize>) -> Vec<Piece<'_>> {
        self.pieces_between(span, self.comments().to_vec())
    }

    fn pieces_between(&self, span: Range<usize>, hidden: Vec<Range<usize>>) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        let mut start = span.start;
        let the_end = span.end..span.end;
        for hidden in hidden.into_iter().chain([the_end]) {
            let end = hidden.start.min(span.end);
            if start < end {
                pieces.extend(self.pieces(start..end));
                // What follows must not join a fence's closing line.
                let written = self.text[start..end].trim_end();
                if written.ends_with("```") || written.ends_with("~~~") {
                    pieces.push(Piece::Text("\n"));
                }
            }
            start = start.max(hidden.end);
        }
        pieces
    }

    /// In a note, a `refresh` that is no duration is another tool's.
    pub(crate) fn fault_in_refresh(&self) -> Option<Error> {
        let metadata = self.metadata().ok().filter(|_| !self.is_note())?;
        metadata.refresh.get().err()
    }

    /// Whether a section of this name means something to the runtime, and so nothing to a reader.
    pub(crate) fn has_working_section(&self, name: &str) -> bool {
        (self.sections.iter()).any(|section| section.name == name && self.is_working(section))
    }

    fn is_working(&self, section: &Section) -> bool {
        let fences = &self.fences[section.fences.clone()];
        let holds_only_slots = || {
            let text = self.text[section.heading.end..section.end].trim();
            matches!(fences, [only] if has_slots(self, only) && text.len() <= only.span.len())
        };
        section.level > 1
            && match section.name.as_str() {
                "config" => true,
                "fetch" => !fences.is_empty(),
                "template" => self.template().is_some(),
                name => Direction::ALL.map(Direction::name).contains(&name) && holds_only_slots(),
            }
    }
}

/// Whether a fence declares `slots`. One that can't be read counts, since it may have been meant to.
fn has_slots(node: &Node, fence: &Fence) -> bool {
    fence.kind == FenceKind::Data
        && (node.data(fence)).map_or(true, |it| it.value.get("slots").is_some())
}

/// The spans to leave out, in order. With two `config` sections there is no page.
fn workings(node: &Node) -> Result<Vec<Range<usize>>> {
    let fetch = node.section_span("fetch").unwrap_or_default();
    let suite = node.entry("test").ok().map(|fence| fence.line);
    let is_working = |fence: &&Fence| match fence.kind {
        FenceKind::Template => true,
        FenceKind::Data => has_slots(node, fence),
        _ if fence.runnable => suite == Some(fence.line),
        // What is switched off would show its source. Code elsewhere is a sample for the reader.
        FenceKind::Code | FenceKind::Other => fetch.contains(&fence.span.start),
        FenceKind::Call { .. } | FenceKind::Request => true,
    };
    let fences = node.fences().iter().filter(is_working);
    let mut spans: Vec<_> = fences.map(|fence| fence.span.clone()).collect();
    for name in ["config", "template"] {
        match node.section_span(name) {
            // The node is merely titled so.
            Ok(_) if name == "template" && node.template().is_none() => {}
            Ok(span) => spans.push(span),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    let working = node.sections.iter().filter(|it| node.is_working(it));
    spans.extend(working.map(|section| section.heading.clone()));
    // Other viewers hide comments, so their authors take them to be private.
    spans.extend_from_slice(node.comments());
    spans.sort_by_key(|span| span.start);
    Ok(spans)
}
