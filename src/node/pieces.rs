//! A stretch of the document as what a renderer must tell apart.

use std::ops::Range;

use super::interpolation::{Mark, marks};
use super::{Fence, Node};

#[derive(Debug)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// An escape, a substitution or an include.
    Mark {
        mark: Mark<'a>,
        written: &'a str,
        line: usize,
    },
    Fence {
        fence: &'a Fence,
        written: &'a str,
    },
    /// The front matter, or the metadata fence.
    Metadata(&'a str),
}

impl<'a> Piece<'a> {
    /// As it is written, but for the character that makes an escape.
    pub fn unescaped(&self) -> &'a str {
        match *self {
            Self::Mark {
                mark: Mark::Escape { .. },
                written,
                ..
            } => &written[1..],
            Self::Text(written)
            | Self::Metadata(written)
            | Self::Mark { written, .. }
            | Self::Fence { written, .. } => written,
        }
    }
}

impl Node {
    /// The pieces that cover a span, in order.
    pub(crate) fn pieces(&self, span: Range<usize>) -> Vec<Piece<'_>> {
        let mut found = Vec::new();
        if self.front_matter.is_some() && span.start < self.body().start {
            let front = span.start..self.body().start.min(span.end);
            found.push((front.clone(), Piece::Metadata(&self.text[front])));
        }
        let first = self
            .fences
            .partition_point(|fence| fence.span.start < span.start);
        for (index, fence) in (first..).zip(&self.fences[first..]) {
            if fence.span.start >= span.end {
                break;
            }
            // A fence that is never closed takes in blank lines, which a trimmed span leaves out.
            let shown = fence.span.start..fence.span.end.min(span.end);
            let written = &self.text[shown.clone()];
            if Some(index) == self.metadata_fence {
                found.push((shown, Piece::Metadata(written)));
            } else {
                found.push((shown, Piece::Fence { fence, written }));
            }
        }
        for (place, mark) in self.prose_marks(span.clone()) {
            let (written, line) = (&self.text[place.clone()], self.line_at(place.start));
            let piece = Piece::Mark {
                mark,
                written,
                line,
            };
            found.push((place, piece));
        }
        found.sort_by_key(|(place, _)| place.start);

        let mut pieces = Vec::with_capacity(2 * found.len() + 1);
        let text = |gap: Range<usize>| (!gap.is_empty()).then(|| Piece::Text(&self.text[gap]));
        let mut done = span.start;
        for (place, piece) in found {
            pieces.extend(text(done..place.start));
            pieces.push(piece);
            done = place.end;
        }
        pieces.extend(text(done..span.end));
        pieces
    }

    /// The marks in the prose of a span, each with its place in the document.
    pub(crate) fn prose_marks(
        &self,
        span: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Mark<'_>)> {
        self.prose(span).into_iter().flat_map(|prose| {
            let start = prose.start;
            let found = marks(&self.text[prose], true).into_iter();
            found.map(move |(place, mark)| (start + place.start..start + place.end, mark))
        })
    }

    /// The parts of a span that are neither code nor front matter.
    pub(super) fn prose(&self, span: Range<usize>) -> Vec<Range<usize>> {
        let mut done = span.start.max(self.body().start);
        let first = self.code.partition_point(|code| code.end <= done);
        let mut stretches = Vec::new();
        let following = self.code[first..].iter();
        for code in following.take_while(|code| code.start < span.end) {
            stretches.push(done..code.start);
            done = code.end;
        }
        stretches.push(done..span.end);
        stretches.retain(|stretch| !stretch.is_empty());
        stretches
    }
}
