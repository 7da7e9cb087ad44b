//! Where each value of a YAML or JSON document is written.
//!
//! The parser places scalars and brackets. Dashes, colons, anchors, tags and the headers of block
//! scalars lie between those, and are found by skipping spaces and comments.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

use super::focus::Focus;
use crate::formats::lines::{line_end, line_start};

/// One value as it is written.
#[derive(Debug)]
pub(super) struct Written {
    /// Right after the colon, dash, anchor or tag that precedes the value.
    pub lead: usize,
    pub anchor: Option<usize>,
    pub tag: Option<Range<usize>>,
    /// The value itself, without a comment after it.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Debug)]
pub(super) enum Shape {
    /// Nothing is written, which means null.
    Omitted,
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// `|` or `>`, and the column of its lines if it has any.
    BlockScalar {
        header_end: usize,
        indent: Option<usize>,
    },
    Alias(usize),
    List(Collection),
    Map(Collection),
    /// The map without braces in `[key: value]`.
    Pair(Collection),
}

#[derive(Debug)]
pub(super) struct Collection {
    pub is_flow: bool,
    /// How many items before the first of `children` were left out, as out of focus.
    pub skipped: usize,
    pub children: Vec<Child>,
}

/// An item of a list, or an entry of a map.
#[derive(Debug)]
pub(super) struct Child {
    /// Where its dash or its key starts.
    pub start: usize,
    /// `None` in a list, and for the merge key.
    pub key: Option<String>,
    /// Whether the key stands alone, as in `{a, b}`.
    pub lacks_colon: bool,
    pub value: Written,
}

impl Written {
    pub(super) fn children(&self) -> &[Child] {
        match &self.shape {
            Shape::List(all) | Shape::Map(all) | Shape::Pair(all) => &all.children,
            _ => &[],
        }
    }
}

/// The outline of a document that is known to load, which bounds its depth.
pub(super) fn outline(text: &str, focus: Focus<'_>) -> Option<Written> {
    let mut outliner = Outliner {
        text,
        events: super::events(text, false),
    };
    let mut lead = 0;
    loop {
        match outliner.next()? {
            (Event::DocumentStart { explicit: true, .. }, span) => lead = span.end,
            (Event::StreamEnd { .. }, _) => {
                let span = text.len()..text.len();
                return Some(Written {
                    lead,
                    anchor: None,
                    tag: None,
                    span,
                    shape: Shape::Omitted,
                });
            }
            event if event.0.is_node() => return outliner.value(event, lead, focus),
            _ => {}
        }
    }
}

type Placed<'a> = (Event<'a>, Range<usize>);

struct Outliner<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
}

impl<'a> Outliner<'a> {
    fn next(&mut self) -> Option<Placed<'a>> {
        let (event, span) = self.events.next()?.ok()?;
        Some((event, span.byte_range()?))
    }

    /// The first byte from here on that is neither a space nor in a comment.
    fn skip_blank(&self, mut at: usize) -> usize {
        loop {
            match self.text.as_bytes().get(at) {
                Some(b' ' | b'\t' | b'\n') => at += 1,
                Some(b'#') => at = line_end(self.text, at),
                _ => return at,
            }
        }
    }

    /// The place after this mark, if it comes next.
    fn skip_mark(&self, at: usize, mark: char) -> Option<usize> {
        let at = self.skip_blank(at);
        self.text[at..].starts_with(mark).then_some(at + 1)
    }

    fn word_end(&self, start: usize) -> usize {
        let length = self.text[start..].find([' ', '\t', '\n', ',', ']', '}']);
        length.map_or(self.text.len(), |length| start + length)
    }

    fn value(
        &mut self,
        (event, mut span): Placed<'a>,
        mut lead: usize,
        focus: Focus<'_>,
    ) -> Option<Written> {
        let anchor = event.anchor_id();
        let mut tag = None;
        for _ in 0..usize::from(anchor.is_some()) + usize::from(event.tag().is_some()) {
            let start = self.skip_blank(lead);
            lead = self.word_end(start);
            if self.text[start..].starts_with('!') {
                tag = Some(start..lead);
            }
        }
        let shape = match event {
            Event::Alias { anchor_id, .. } => Shape::Alias(anchor_id),
            Event::Scalar { style, .. } => match style {
                ScalarStyle::Plain { implicit: true, .. } => {
                    span = lead..lead;
                    Shape::Omitted
                }
                ScalarStyle::Plain { .. } => Shape::Plain,
                ScalarStyle::SingleQuoted { .. } => Shape::SingleQuoted,
                ScalarStyle::DoubleQuoted { .. } => Shape::DoubleQuoted,
                _ => self.block_scalar(self.skip_blank(lead), &mut span),
            },
            Event::SequenceStart { style, .. } => {
                Shape::List(self.collection(style, false, lead, &mut span, focus)?)
            }
            Event::MappingStart { style, .. }
                if style == StructureStyle::Flow && span.is_empty() =>
            {
                Shape::Pair(self.collection(style, true, lead, &mut span, focus)?)
            }
            Event::MappingStart { style, .. } => {
                Shape::Map(self.collection(style, true, lead, &mut span, focus)?)
            }
            _ => return None,
        };
        Some(Written {
            lead,
            anchor,
            tag,
            span,
            shape,
        })
    }

    /// Turns the span of a block scalar's lines into one from its header to its last own line.
    fn block_scalar(&self, start: usize, span: &mut Range<usize>) -> Shape {
        let header_end = self.word_end(start);
        let keeps_blank_lines = self.text[start..header_end].contains('+');
        let has_ink = span.start >= header_end && !self.text[span.clone()].trim_ascii().is_empty();
        let indent = has_ink.then(|| span.start - line_start(self.text, span.start));
        let mut end = header_end;
        let mut at = line_end(self.text, header_end) + 1;
        let lines = self.text.get(at..span.end).unwrap_or_default();
        for line in lines.split_inclusive('\n') {
            let Some(line) = line.strip_suffix('\n') else {
                break;
            };
            let is_content =
                !line.trim_ascii().is_empty() || indent.is_some_and(|indent| line.len() > indent);
            if is_content || keeps_blank_lines {
                end = at + line.len();
            }
            at += line.len() + 1;
        }
        *span = start..end;
        Shape::BlockScalar { header_end, indent }
    }

    fn collection(
        &mut self,
        style: StructureStyle,
        is_map: bool,
        lead: usize,
        span: &mut Range<usize>,
        focus: Focus<'_>,
    ) -> Option<Collection> {
        let is_flow = style == StructureStyle::Flow;
        let has_brackets = is_flow && span.start < span.end;
        let start = self.skip_blank(lead);
        let mut end = start + usize::from(has_brackets);
        let (mut children, mut skipped, mut index) = (Vec::new(), 0, 0);
        loop {
            let event = self.next()?;
            if !event.0.is_node() {
                *span = start..if has_brackets { event.1.end } else { end };
                return Some(Collection {
                    is_flow,
                    skipped,
                    children,
                });
            }
            let after_comma = self.skip_mark(end, ',').filter(|_| is_flow);
            let start = self.skip_blank(after_comma.unwrap_or(end));
            let child = if is_map {
                self.entry(event, start, index, focus)?
            } else {
                let lead = if is_flow {
                    start
                } else {
                    self.skip_mark(start, '-')?
                };
                Child {
                    start,
                    key: None,
                    lacks_colon: false,
                    value: self.value(event, lead, focus.inside(index, None))?,
                }
            };
            end = child.value.span.end;
            match focus.lists(index) {
                true => children.push(child),
                false => skipped += usize::from(children.is_empty()),
            }
            index += 1;
        }
    }

    fn entry(
        &mut self,
        event: Placed<'a>,
        start: usize,
        index: usize,
        focus: Focus<'_>,
    ) -> Option<Child> {
        let key = match event.0.scalar() {
            Some(("<<", ScalarStyle::Plain { .. })) | None => None,
            Some((key, _)) => Some(key.to_owned()),
        };
        let is_explicit =
            self.text[start..].starts_with("? ") || self.text[start..].starts_with("?\n");
        let written_key = self.value(event, start + usize::from(is_explicit), Focus::Nothing)?;
        let key_end = written_key.span.end;
        let after_colon = self.skip_mark(key_end, ':');
        let event = self.next()?;
        let focus = focus.inside(index, key.as_deref());
        let value = self.value(event, after_colon.unwrap_or(key_end), focus)?;
        Some(Child {
            start,
            key,
            lacks_colon: after_colon.is_none(),
            value,
        })
    }
}
