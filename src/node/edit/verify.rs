//! Makes splices in the document, and checks that nothing but their target changed.

use std::ops::Range;

use super::refuse;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::splice::{self, Splice};
use crate::limits::describe_size;
use crate::node::Node;

pub(super) fn disturbs() -> Error {
    refuse("the change would alter how the rest of the document is read")
        .with_hint("look for a fence, an HTML block or a `%%` comment that is never closed")
}

impl Node {
    pub(in crate::node) fn spliced(&self, splices: Vec<Splice>) -> Self {
        let splices = splice::in_order(splices);
        let text = splice::apply(&self.text, 0..self.text.len(), &splices);
        let replacements = splices.iter().map(|it| (it.span.clone(), it.text.as_str()));
        let encoding = self.encoding.after(&self.text, replacements);
        self.reread(text, encoding)
    }

    /// The node with splices made inside `target`, if everything outside it is read as before.
    pub(super) fn rewritten(&self, target: Range<usize>, splices: Vec<Splice>) -> Result<Self> {
        let node = self.spliced(splices);
        self.check_same_around(target, &node)?;
        Ok(node)
    }

    pub(super) fn check_same_around(&self, target: Range<usize>, new: &Self) -> Result<()> {
        let tail = self.text.len() - target.end;
        let is_same = self
            .landmarks(target.start, tail)
            .eq(new.landmarks(target.start, tail));
        if is_same { Ok(()) } else { Err(disturbs()) }
    }

    /// The headings, fences and code that start in the first `head` or last `tail` bytes: each
    /// one's sort, and its distance from that end of the text.
    fn landmarks(&self, head: usize, tail: usize) -> impl Iterator<Item = (Landmark, usize)> {
        let headings = self.sections[1..]
            .iter()
            .map(|it| (Landmark::Heading(it.level), it.heading.start));
        let fences = self
            .fences
            .iter()
            .map(|it| (Landmark::Fence, it.span.start));
        let code = self.code.iter().map(|span| (Landmark::Code, span.start));
        let comment_ends =
            (self.masks.comments.iter()).map(|it| (Landmark::CommentEnd, it.end - 1));
        headings
            .chain(fences)
            .chain(code)
            .chain(comment_ends)
            .filter_map(move |(landmark, start)| {
                let from_end = self.text.len() - start;
                let distance = if start < head {
                    Some(start)
                } else {
                    (from_end <= tail).then_some(from_end)
                };
                Some((landmark, distance?))
            })
    }

    /// Refuses a new text that is too large, or in which something that worked no longer does.
    pub(super) fn check_still_works(&self, new: &Self) -> Result<()> {
        let limit = self.bounds.file_size;
        // No encoding takes more than four bytes for one of the text's, so most nodes need no count.
        if new.text.len() >= limit / 4 && new.bytes().len() > limit {
            let message = format!("the node would be larger than {}", describe_size(limit));
            return Err(ErrorKind::TooLarge.because(message));
        }
        let checks: [fn(&Self) -> Result<()>; 3] = [
            |node| node.stored_config().map(drop),
            |node| node.declared_parameters().map(drop),
            |node| node.find("fetch").map(drop),
        ];
        let mut faults = checks
            .iter()
            .filter_map(|check| check(new).err().filter(|_| check(self).is_ok()));
        let fence_fault = || {
            let mut runnable = new.new_fences(self).filter(|fence| fence.runnable);
            runnable.find_map(|fence| match fence.options.clone() {
                Ok(_) if fence.kind.is_request() => new.data(fence).err(),
                options => options.err().map(|error| error.on_line(fence.line)),
            })
        };
        match faults.next().or_else(fence_fault) {
            Some(fault) => Err(fault
                .with_kind(ErrorKind::BadRequest)
                .context("the change would break the node")),
            None => Ok(()),
        }
    }
}

#[derive(PartialEq)]
enum Landmark {
    Heading(usize),
    Fence,
    Code,
    CommentEnd,
}
