//! Edits of markdown, which must stay inside its section.

use std::ops::Range;

use super::{Edit, Operation, refuse};
use crate::error::Result;
use crate::formats::lines::line_end;
use crate::formats::splice::Splice;
use crate::node::interpolation::{Mark, marks};
use crate::node::section::{Section, trim_blank_lines};
use crate::node::{Node, Parameter};
use crate::value::Value;

const MAX_HEADING_LEVEL: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prose {
    Document,
    /// A section with its subsections.
    Section(usize),
    /// A section up to its first subsection.
    Text(usize),
}

impl Node {
    pub(super) fn edit_prose(&self, prose: Prose, edit: &Edit) -> Result<Self> {
        let (span, level) = match prose {
            Prose::Document if edit.operation == Operation::Prepend => (self.body(), 0),
            Prose::Document => (0..self.text.len(), 0),
            Prose::Section(index) | Prose::Text(index) => {
                let section = &self.sections[index];
                let end = match prose {
                    Prose::Text(_) => section.text_end,
                    _ => section.end,
                };
                (section.heading.end..end, section.level)
            }
        };
        let old = trim_blank_lines(&self.text, span.clone());
        let shown = if prose == Prose::Document {
            0..self.text.len()
        } else {
            old.clone()
        };
        self.check_markdown_is_expected(shown, edit)?;
        let lines = match (edit.operation, prose, &edit.value) {
            (Operation::Delete, Prose::Document, _) => {
                return Err(refuse("a poke can't delete a whole node").with_hint("remove its file"));
            }
            (Operation::Delete, _, _) => String::new(),
            (
                Operation::Set,
                Prose::Section(index),
                Parameter::Value(Value::List(_) | Value::Map(_)),
            ) => {
                let emptied = self.rewritten(old.clone(), vec![self.clearing(old)])?;
                let edit = Edit {
                    if_value: None,
                    ..edit.clone()
                };
                let fenced = emptied.with_fence(index, "yaml")?;
                return Ok(fenced.edit_unchecked(&edit)?.node);
            }
            _ => edit.lines()?,
        };
        let trimmed = &lines[trim_blank_lines(&lines, 0..lines.len())];
        let (splice, added) = match edit.operation {
            Operation::Set if prose == Prose::Document && edit.raw && lines == self.text => {
                return Ok(self.clone());
            }
            Operation::Set if prose == Prose::Document => placed(span, "", &lines, ""),
            Operation::Append | Operation::Prepend if trimmed.is_empty() => return Ok(self.clone()),
            _ if trimmed.is_empty() => placed(self.clearing(old).span, "", "", ""),
            operation => (self.joining(&old, operation, trimmed))
                .unwrap_or_else(|| self.placement(old, operation, trimmed)),
        };
        // Only a parse in place tells which lines are headings, and which are prose.
        let draft = self.spliced(vec![splice.clone()]);
        draft.check_fences_are_closed(added.clone())?;
        let escapes = if edit.raw {
            Vec::new()
        } else {
            draft.escapes(added.clone())
        };
        let added = added.start..added.end + escapes.len();
        let escaped = draft.refined(escapes);
        let lowered = escaped.lowered_headings(added, level)?;
        let node = escaped.refined(lowered);
        self.check_same_around(splice.span, &node)?;
        Ok(node)
    }

    /// The node with some further splices made, parsed again only if there are any.
    fn refined(self, splices: Vec<Splice>) -> Self {
        if splices.is_empty() {
            self
        } else {
            self.spliced(splices)
        }
    }

    pub(super) fn check_markdown_is_expected(&self, span: Range<usize>, edit: &Edit) -> Result<()> {
        if edit.if_value.is_none() {
            return Ok(());
        }
        let shown = (self.pieces(span.clone()).into_iter()).map(|piece| piece.unescaped());
        edit.check_expected(Some(&self.text[span].into()))
            .or_else(|_| edit.check_expected(Some(&shown.collect::<String>().into())))
    }

    /// Removes lines, and one of the blank lines around them.
    pub(super) fn clearing(&self, lines: Range<usize>) -> Splice {
        let (before, after) = (&self.text[..lines.start], &self.text[lines.end..]);
        let is_spaced = before.ends_with("\n\n") && (after.starts_with("\n\n") || after.len() <= 1);
        let span = match lines.is_empty() {
            true => lines,
            false => lines.start - usize::from(is_spaced)..lines.end + after.len().min(1),
        };
        Splice::replace(span, "")
    }

    /// Puts paragraphs in place of, before or after the old ones. Also gives their new span.
    pub(super) fn placement(
        &self,
        old: Range<usize>,
        operation: Operation,
        text: &str,
    ) -> (Splice, Range<usize>) {
        let after = &self.text[old.end..];
        if old.is_empty() {
            let lead = match &self.text[..old.start] {
                "" => "",
                before if before.ends_with('\n') => "\n",
                _ => "\n\n",
            };
            let is_spaced = after.is_empty() || after.starts_with('\n');
            return placed(old, lead, text, if is_spaced { "\n" } else { "\n\n" });
        }
        let tail = self.tail_after(&old, text);
        match operation {
            Operation::Prepend => placed(old.start..old.start, "", text, "\n\n"),
            Operation::Append => placed(old.end..old.end, "\n\n", text, tail),
            _ => placed(old, "", text, tail),
        }
    }

    /// The line end, if one is needed, that keeps text added after `old` from joining the next block.
    pub(super) fn tail_after(&self, old: &Range<usize>, text: &str) -> &'static str {
        let after = &self.text[old.end..];
        // Only a `#` heading can follow with no blank line, and not even that after HTML.
        let is_safe = after.len() <= 1
            || after.starts_with("\n\n")
            || after.starts_with("\n#") && !text.contains('<');
        if is_safe { "" } else { "\n" }
    }

    /// A line of prose with its substitutions and includes made text.
    pub(in crate::node) fn escaped_line(&self, line: &str) -> String {
        // With a word before it, the line is parsed as a paragraph whatever it starts with.
        const LEAD: &str = "x ";
        let text = [LEAD, line].concat();
        let alone = Self::from_text(
            &self.slug,
            text,
            Default::default(),
            self.bounds,
            self.dialects,
        );
        let span = LEAD.len()..alone.text.len();
        crate::formats::splice::apply(&alone.text, span.clone(), &alone.escapes(span))
    }

    /// Insertions of one byte each, which make text of the substitutions and includes in a span.
    fn escapes(&self, span: Range<usize>) -> Vec<Splice> {
        let mut splices = Vec::new();
        for (place, mark) in self.prose_marks(span.clone()) {
            let is_include = matches!(mark, Mark::Include { .. } | Mark::Escape { include: true });
            let escape = if is_include { "\\" } else { "$" };
            splices.push(Splice::insert(place.start, escape));
        }
        for (index, fence) in self.fences.iter().enumerate() {
            let substitutes = fence.substitutes_values() || fence.substitutes_text();
            if substitutes && span.contains(&fence.span.start) && Some(index) != self.metadata_fence
            {
                let start = line_end(&self.text, fence.span.start).min(fence.span.end);
                let found = marks(&self.text[start..fence.span.end], false).into_iter();
                splices.extend(found.map(|(place, _)| Splice::insert(start + place.start, "$")));
            }
        }
        splices
    }

    /// Splices that demote the headings in a span until all are below `level`, each by the same amount.
    fn lowered_headings(&self, span: Range<usize>, level: usize) -> Result<Vec<Splice>> {
        let sections = self.sections[1..].iter();
        let inside: Vec<_> = sections
            .filter(|it| span.contains(&it.heading.start))
            .collect();
        let highest = inside.iter().map(|it| it.level).min();
        let Some(highest) = highest.filter(|it| *it <= level) else {
            return Ok(Vec::new());
        };
        if level == MAX_HEADING_LEVEL {
            return Err(refuse("a section of level six can't hold headings"));
        }
        let lower = |section: &&Section| {
            let lowered = section.level + level + 1 - highest;
            self.with_level(section, lowered.min(MAX_HEADING_LEVEL))
        };
        Ok(inside.iter().map(lower).collect())
    }

    fn with_level(&self, section: &Section, level: usize) -> Splice {
        let (start, hashes) = (section.heading.start, "#".repeat(level));
        let heading = self.text[section.heading.clone()].trim_end_matches('\n');
        match heading.rsplit_once('\n') {
            // An underline can say only levels one and two.
            Some((words, _underline)) => {
                let words: Vec<_> = words.lines().map(str::trim).collect();
                let line = format!("{hashes} {}", words.join(" "));
                Splice::replace(start..start + heading.len(), line)
            }
            None => {
                let first = start + heading.len() - heading.trim_start().len();
                Splice::replace(first..first + section.level, hashes)
            }
        }
    }

    fn check_fences_are_closed(&self, span: Range<usize>) -> Result<()> {
        let mut added = (self.fences.iter()).filter(|fence| span.contains(&fence.span.start));
        match added.find(|fence| self.closing_marks(fence).is_none_or(|it| it.end > span.end)) {
            Some(open) => {
                Err(refuse("the text opens a fence and never closes it").on_line(open.line))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn placed(
    span: Range<usize>,
    lead: &str,
    text: &str,
    tail: &str,
) -> (Splice, Range<usize>) {
    let start = span.start + lead.len();
    let splice = Splice::replace(span, [lead, text, tail].concat());
    (splice, start..start + text.len())
}
