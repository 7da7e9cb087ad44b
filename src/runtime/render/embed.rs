//! What `![[note]]` shows of a note: its text, with nothing in it run or expanded.

use std::ops::Range;

use super::annotations::Annotation;
use super::memory::PageMemory;
use crate::budget::{Budget, Claim, Share};
use crate::folder::NodeRef;
use crate::limits::Limits;
use crate::node::Piece;
use crate::node::interpolation::Mark;
use crate::runtime::Page;

const NOT_RUN: &str = "This part is shown on the note's own page.";

impl Page {
    /// A span of the node with its footnotes, and the memory that it takes to become HTML. `None` if
    /// there is no such memory now, or the node has no public page.
    pub(crate) fn of_embed(
        node: &NodeRef,
        span: Range<usize>,
        is_public: bool,
        limits: &Limits,
    ) -> Option<(Self, Share)> {
        let (mut page, mut share) = (Self::default(), Share::default());
        let mut bytes = 0;
        let footnotes = node.kept_anchors().footnotes_outside(&span);
        for span in std::iter::once(span).chain(footnotes) {
            bytes += PageMemory::for_markdown(&node.text()[span.clone()]);
            (share.try_grow(bytes, Budget::of(limits), Claim::Work)).then_some(())?;
            let pieces = match is_public {
                true => node.public_pieces(span).ok()?,
                false => node.pieces(span),
            };
            (pieces.iter()).for_each(|piece| page.push_inert(node, piece, is_public));
            page.push_text("\n\n");
        }
        Some((page, share))
    }

    /// A public page never shows what its substitutions and includes name, so nor does its embed.
    fn push_inert(&mut self, node: &NodeRef, piece: &Piece<'_>, is_public: bool) {
        match piece {
            Piece::Metadata(_) => {}
            Piece::Fence { fence, .. }
                if fence.runnable || is_public && fence.body.contains("${") =>
            {
                self.push_page(Self::place_for(Annotation::Waiting(NOT_RUN)));
            }
            Piece::Mark {
                mark: Mark::Address(_) | Mark::Include { .. },
                ..
            } if is_public => self.push_text("…"),
            _ => {
                self.push_text(piece.unescaped());
                if !is_public {
                    self.annotate_tasks(node.kept_tasks(), node, piece.unescaped());
                }
            }
        }
    }
}
