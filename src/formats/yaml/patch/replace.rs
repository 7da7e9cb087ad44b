//! Writes one value in place of another, in the same style where the new value allows it.

use std::mem::discriminant;
use std::ops::Range;

use super::{Container, Patcher, Slot};
use crate::formats::lines::line_end;
use crate::formats::splice::Splice;
use crate::formats::yaml::outline::{Shape, Written};
use crate::formats::yaml::write;
use crate::value::Value;

impl Patcher<'_> {
    pub(super) fn replace(&mut self, slot: Slot<'_>, old: &Value, new: &Value) {
        let written = slot.written;
        self.forget_anchors(written);
        if let Some(tag) = &written.tag
            && discriminant(old) != discriminant(new)
        {
            let space = usize::from(self.text[..tag.start].ends_with(' '));
            self.splice(tag.start - space..tag.end, "");
        }
        match (&written.shape, slot.container) {
            (Shape::Omitted, Container::Document) if written.span.start == self.text.len() => {
                let document = if self.is_json {
                    format!("{new:#}\n")
                } else {
                    write::to_string(new)
                };
                self.splices.push(Splice::insert(self.text.len(), document));
            }
            (_, container) if self.is_json || container == Container::Flow => {
                let gap = match written.shape {
                    Shape::Omitted if slot.lacks_colon => ": ",
                    Shape::Omitted => " ",
                    _ => "",
                };
                let text = format!("{gap}{}", self.inline(written, new, true));
                self.splice(written.span.clone(), text);
            }
            _ => self.replace_in_block(slot, new),
        }
    }

    /// A value has a head, on the line of its key or dash, and may have lines below. Each is
    /// replaced apart, so that a comment after the head stays where it is.
    fn replace_in_block(&mut self, slot: Slot<'_>, new: &Value) {
        let written = slot.written;
        let mut head = self.head(slot);
        let text = self.in_block(slot, new);
        let (first, below) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let is_beside_lead = self.text[written.lead..head.start]
            .trim_matches(' ')
            .is_empty();
        if first.is_empty() && is_beside_lead {
            head.start = written.lead;
        }
        let needs_gap = head.is_empty() && !first.is_empty();
        let gap = if needs_gap { " " } else { "" };
        let lines = line_end(self.text, head.end)..line_end(self.text, written.span.end);
        self.splice(head, format!("{gap}{first}"));
        self.splice(lines, below);
    }

    fn head(&self, slot: Slot<'_>) -> Range<usize> {
        let Written { lead, span, .. } = slot.written;
        let is_below =
            slot.container != Container::Document && self.text[*lead..span.start].contains('\n');
        match &slot.written.shape {
            Shape::BlockScalar { header_end, .. } => span.start..*header_end,
            Shape::List(all) | Shape::Map(all) if !all.is_flow && is_below => *lead..*lead,
            _ => span.clone(),
        }
    }

    fn in_block(&self, slot: Slot<'_>, new: &Value) -> String {
        let written = slot.written;
        let indent = match slot.container {
            Container::BlockList { indent } | Container::BlockMap { indent } => indent + 2,
            Container::Document | Container::Flow => self.column(written.span.start),
        };
        let stays_flow = match &written.shape {
            // A document of just `{}` is a place holder, not a choice of style.
            Shape::List(all) | Shape::Map(all) => {
                all.is_flow && !(slot.container == Container::Document && all.children.is_empty())
            }
            _ => false,
        };
        let lines = match (new, &written.shape) {
            _ if self.cautious || stays_flow => None,
            (Value::String(text), Shape::BlockScalar { indent: own, .. }) => {
                let is_folded = self.text[written.span.start..].starts_with('>');
                let literal = write::literal(text, own.unwrap_or(indent).max(1));
                // With no break inside, a folded scalar means the same as a literal one.
                let stays_folded = is_folded && !text.trim_end().contains('\n');
                literal.map(|literal| match stays_folded {
                    true => literal.replacen('|', ">", 1),
                    false => literal,
                })
            }
            (Value::String(text), Shape::Plain | Shape::Omitted) if text.contains('\n') => {
                write::literal(text, indent.max(2))
            }
            _ if write::is_block(new) => {
                let has_properties = written.anchor.is_some() || written.tag.is_some();
                let starts_below =
                    has_properties || matches!(slot.container, Container::BlockMap { .. });
                let start = starts_below.then(|| write::new_line(indent));
                Some(start.unwrap_or_default() + &write::block(new, indent))
            }
            _ => None,
        };
        lines.unwrap_or_else(|| self.inline(written, new, false))
    }

    /// The new value on one line, in the old one's quotes.
    fn inline(&self, written: &Written, new: &Value, in_flow: bool) -> String {
        match (&written.shape, new) {
            _ if self.is_json => write::json(new),
            (Shape::DoubleQuoted, Value::String(text)) => write::double_quoted(text),
            (Shape::SingleQuoted, Value::String(text)) => {
                write::single_quoted(text).unwrap_or_else(|| write::double_quoted(text))
            }
            _ => write::flow(new, in_flow),
        }
    }
}
