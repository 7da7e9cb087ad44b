//! Where the children of a long list or map are written, found without loading them.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::value::Value;

/// A shorter text is patched whole in about a millisecond.
pub(super) const LONG: usize = 8 * 1024;

/// The text of a list or a map: in block style, or in JSON without its brackets.
pub(super) struct Layout {
    span: Range<usize>,
    pub style: Style,
    is_list: bool,
    /// Where each child starts: at its first line, or in JSON after the comma before it.
    starts: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Block { indent: usize },
    Json,
}

/// A few neighbouring children, as a document of their own.
pub(super) struct Window {
    pub text: String,
    /// The part of that text which is copied from the whole document, and its offset there.
    copied: Range<usize>,
    origin: usize,
}

impl Window {
    /// The same span in the whole document, if that has it.
    pub fn place(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let place = |offset: usize| self.origin + offset - self.copied.start;
        (self.copied.start <= span.start && span.end <= self.copied.end)
            .then(|| place(span.start)..place(span.end))
    }
}

impl Layout {
    /// `value` is what the whole text loads as.
    pub fn of(text: &str, is_json: bool, value: &Value) -> Option<Self> {
        match is_json {
            true => Self::of_json(text, 0, value),
            false => Self::of_block(text, 0..text.len(), value),
        }
    }

    /// Of the value that comes next from this offset.
    fn of_json(text: &str, offset: usize, value: &Value) -> Option<Self> {
        let is_list = value.as_list().is_some();
        let start = after_sign(text, offset, if is_list { '[' } else { '{' })?;
        let (mut starts, mut end) = (Vec::new(), start);
        for index in 0..length(value) {
            let mut at = if index == 0 {
                start
            } else {
                after_sign(text, end, ',')?
            };
            starts.push(at);
            if !is_list {
                at = after_key(text, at)?;
            }
            end = after_value(text, at)?;
        }
        Some(Self {
            span: start..after_sign(text, end, if is_list { ']' } else { '}' })? - 1,
            style: Style::Json,
            is_list,
            starts,
        })
    }

    /// Every child starts a line with the collection's indentation. So if there are as many such
    /// lines as children, each is a child's.
    fn of_block(text: &str, span: Range<usize>, value: &Value) -> Option<Self> {
        let is_list = value.as_list().is_some();
        let (mut indent, mut starts, mut next) = (None, Vec::new(), span.start);
        for line in text[span.clone()].split_inclusive('\n') {
            let start = next;
            next += line.len();
            let content = line.trim_start_matches(' ');
            if content.trim_ascii().is_empty() || content.starts_with('#') || line == "---\n" {
                continue;
            }
            let own = line.len() - content.len();
            let is_item = content.starts_with("- ") || content == "-\n";
            match own.cmp(indent.get_or_insert(own)) {
                std::cmp::Ordering::Greater => {}
                std::cmp::Ordering::Less => return None,
                // A map's list may have the map's own indentation.
                _ if is_item && !is_list => {}
                // Flow style, merge keys and properties all reach beyond a child's own lines.
                _ if is_item != is_list || content.starts_with(['{', '<', '&', '!', '?']) => {
                    return None;
                }
                _ => starts.push(start),
            }
        }
        (starts.len() == length(value)).then_some(Self {
            span,
            style: Style::Block { indent: indent? },
            is_list,
            starts,
        })
    }

    /// The first child has the comments above it.
    fn span_of(&self, children: Range<usize>) -> Range<usize> {
        let start = match children.start {
            0 => self.span.start,
            index => self.starts[index],
        };
        start..*self.starts.get(children.end).unwrap_or(&self.span.end)
    }

    pub fn window(&self, text: &str, children: Range<usize>) -> Window {
        let span = self.span_of(children);
        let own = &text[span.clone()];
        let (opening, own, closing) = match self.style {
            Style::Block { .. } => ("", own, ""),
            Style::Json if self.is_list => ("[", own.trim_end_matches(','), "]\n"),
            Style::Json => ("{", own.trim_end_matches(','), "}\n"),
        };
        Window {
            text: [opening, own, closing].concat(),
            copied: opening.len()..opening.len() + own.len(),
            origin: span.start,
        }
    }

    /// A map's child, if that is a long collection. In block style it must stand below a line with
    /// nothing but its key.
    pub fn inside(&self, text: &str, index: usize, child: &Value) -> Option<Self> {
        let span = *self.starts.get(index)?..self.span_of(index..index + 1).end;
        if self.is_list || span.len() < LONG {
            return None;
        }
        if self.style == Style::Json {
            return Self::of_json(text, after_key(text, span.start)?, child);
        }
        let (first_line, below) = text[span.clone()].split_once('\n')?;
        let key = first_line
            .split(" #")
            .next()?
            .trim_end()
            .strip_suffix(':')?;
        let is_plain = !key.contains([':', '&', '!']);
        is_plain.then(|| Self::of_block(text, span.end - below.len()..span.end, child))?
    }
}

pub(super) fn length(collection: &Value) -> usize {
    match collection {
        Value::List(items) => items.len(),
        Value::Map(map) => map.len(),
        _ => 0,
    }
}

fn after_sign(json: &str, offset: usize, sign: char) -> Option<usize> {
    Some(json.len() - json[offset..].trim_ascii_start().strip_prefix(sign)?.len())
}

fn after_key(json: &str, offset: usize) -> Option<usize> {
    after_sign(json, after_value(json, offset)?, ':')
}

fn after_value(json: &str, offset: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(&json[offset..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(offset + values.byte_offset())
}
