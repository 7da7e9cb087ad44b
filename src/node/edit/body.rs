//! Carries changes of a fence's body into the document, where its lines may be indented or quoted.

use std::ops::Range;

use super::verify::disturbs;
use super::{Edit, Operation};
use crate::error::Result;
use crate::formats::lines::{count_lines, line_end, line_start, next_line};
use crate::formats::splice::{self, Splice};
use crate::node::interpolation::escape;
use crate::node::{Fence, Node};

impl Node {
    /// Sets or adds to the source of a fence.
    pub(super) fn edit_code(&self, index: usize, edit: &Edit) -> Result<Self> {
        let fence = &self.fences[index];
        check_source_is_expected(fence, edit)?;
        let mut lines = edit.lines()?;
        if !edit.raw && (fence.substitutes_values() || fence.substitutes_text()) {
            lines = escape(&lines);
        }
        if !lines.is_empty() && !lines.ends_with('\n') {
            lines.push('\n');
        }
        let end = fence.body_lines().len();
        let span = match edit.operation {
            Operation::Append => end..end,
            Operation::Prepend => 0..0,
            _ => 0..end,
        };
        self.with_body(index, &[Splice::replace(span, lines)])
    }

    /// The node with these splices, which are in order, made to a fence's body.
    pub(super) fn with_body(&self, index: usize, splices: &[Splice]) -> Result<Self> {
        let fence = &self.fences[index];
        let ends_file = self.line_at(fence.span.end) == self.line_at(self.text.len());
        if ends_file && !self.text.ends_with('\n') && self.closing_marks(fence).is_none() {
            let ended = self.spliced(vec![Splice::insert(self.text.len(), "\n")]);
            // A last line of only spaces or quote marks can become a line of the body.
            return match ended.fences.get(index) {
                Some(same) if same.body == fence.body_lines() => ended.with_body(index, splices),
                _ => Err(disturbs()),
            };
        }
        let node = self.rewritten(fence.span.clone(), self.in_document(fence, splices))?;
        let body = fence.body_lines();
        let intended = splice::apply(&body, 0..body.len(), splices);
        match node.fences.get(index) {
            Some(new) if new.body_lines() == intended && node.fences.len() == self.fences.len() => {
                Ok(node)
            }
            _ => Err(disturbs()),
        }
    }

    /// Splices of a fence's body as splices of the document.
    pub(super) fn in_document(&self, fence: &Fence, splices: &[Splice]) -> Vec<Splice> {
        let body = fence.body_lines();
        let margin = self.margin(fence);
        let mut changes = self.growth(fence, splices);
        let (mut line, mut counted) = (fence.line + 1, 0);
        for (span, group) in by_lines(&body, splices) {
            line += count_lines(body[counted..span.start].as_bytes());
            counted = span.start;
            let old = &body[span.clone()];
            let place =
                self.start_of_line(line)..self.start_of_line(line + count_lines(old.as_bytes()));
            // The first line keeps the margin that it has, which may be spelt another way.
            let old_first = old.lines().next().filter(|first| !first.trim().is_empty());
            let in_file = &self.text[place.start..line_end(&self.text, place.start)];
            let mut own_margin = old_first.and_then(|first| in_file.strip_suffix(first));
            let mut lines = String::new();
            for new in splice::apply(&body, span, group).split_inclusive('\n') {
                let margin = own_margin
                    .take()
                    .filter(|_| !new.starts_with(' ') || old.starts_with(' '))
                    .unwrap_or(&margin);
                match new {
                    "\n" => lines.extend([margin.trim_end(), new]),
                    _ => lines.extend([margin, new]),
                }
            }
            changes.push(Splice::replace(place, lines));
        }
        changes
    }

    /// What each line of the fence starts with: indentation and quote marks, but no list marker.
    fn margin(&self, fence: &Fence) -> String {
        let start = self.opening_marks(fence).start;
        let mut margin = String::new();
        let mut before = self.text[line_start(&self.text, start)..start]
            .chars()
            .peekable();
        while let Some(c) = before.next() {
            margin.push(if matches!(c, '>' | '\t') { c } else { ' ' });
            // The first space after a quote mark belongs to the mark.
            if c == '>' && !matches!(before.peek(), Some(' ' | '\t')) {
                margin.push(' ');
            }
        }
        margin
    }

    fn opening_marks(&self, fence: &Fence) -> Range<usize> {
        self.marks_in(fence.span.clone())
            .unwrap_or(fence.span.start..fence.span.start)
    }

    /// `None` if the fence is never closed.
    pub(super) fn closing_marks(&self, fence: &Fence) -> Option<Range<usize>> {
        let line = fence.line + 1 + count_lines(fence.body_lines().as_bytes());
        self.marks_in(self.start_of_line(line)..fence.span.end)
    }

    /// The first run of backticks or tildes in a span.
    fn marks_in(&self, span: Range<usize>) -> Option<Range<usize>> {
        let text = self.text.get(span.clone())?;
        let from_marks = &text[text.find(['`', '~'])?..];
        let after_marks = from_marks.trim_start_matches(from_marks.chars().next()?);
        Some(span.end - from_marks.len()..span.end - after_marks.len())
    }

    /// Makes the fence's marks longer than any new run of them that could start a line, and so end it.
    fn growth(&self, fence: &Fence, splices: &[Splice]) -> Vec<Splice> {
        let opening = self.opening_marks(fence);
        let is_tilde = self.text[opening.clone()].starts_with('~');
        let mark = if is_tilde { '~' } else { '`' };
        let lines = splices.iter().flat_map(|splice| splice.text.lines());
        let runs = lines.map(|line| {
            line.trim_start()
                .chars()
                .take_while(|it| *it == mark)
                .count()
        });
        let length = runs.max().unwrap_or(0) + 1;
        let both = std::iter::once(opening).chain(self.closing_marks(fence));
        both.filter(|marks| marks.len() < length)
            .map(|marks| Splice::replace(marks, mark.to_string().repeat(length)))
            .collect()
    }
}

pub(super) fn check_source_is_expected(fence: &Fence, edit: &Edit) -> Result<()> {
    let check = |source: &str| edit.check_expected(Some(&source.into()));
    check(&fence.body).or_else(|_| check(fence.body.strip_suffix('\n').unwrap_or(&fence.body)))
}

/// Groups splices by the whole lines that they touch.
fn by_lines<'s>(text: &str, splices: &'s [Splice]) -> Vec<(Range<usize>, &'s [Splice])> {
    let starts_line = |at: usize| at == 0 || text.as_bytes()[at - 1] == b'\n';
    let mut groups: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (index, Splice { span, text: new }) in splices.iter().enumerate() {
        let done = groups.last().map_or(0, |(lines, _)| lines.end);
        if span.start >= done {
            let start = line_start(text, span.start);
            groups.push((start..start, index..index));
        }
        let Some((lines, members)) = groups.last_mut() else {
            continue;
        };
        members.end = index + 1;
        let ends_line = new.ends_with('\n') || new.is_empty() && starts_line(span.start);
        if span.end >= lines.end {
            lines.end = if ends_line && starts_line(span.end) {
                span.end
            } else {
                next_line(text, span.end)
            };
        }
    }
    groups
        .into_iter()
        .map(|(lines, members)| (lines, &splices[members]))
        .collect()
}
