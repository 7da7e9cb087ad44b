//! The tables and lists of some markdown, as spans.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::extensions::{Masks, is_block_id};
use crate::formats::lines::{line_end, line_start, next_line};

/// Each kind in the order of the text, at any depth.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    pub tables: Vec<Table>,
    pub lists: Vec<List>,
    pub items: Vec<Item>,
}

#[derive(Debug)]
pub(super) struct Table {
    /// Rows are without their margins and line ends.
    pub head: Range<usize>,
    /// The line of dashes, with its margin.
    pub rule: Range<usize>,
    pub rows: Vec<Range<usize>>,
    /// A line such as `^stock` under the rows, which is none of them.
    pub block_id: Option<Range<usize>>,
    /// Whether a quote or a list holds it.
    pub is_nested: bool,
}

#[derive(Debug)]
pub(super) struct List {
    /// Its own, as indexes of all items.
    pub items: Vec<usize>,
    pub is_nested: bool,
}

#[derive(Debug)]
pub(super) struct Item {
    /// `-`, or `12.`
    pub marker: Range<usize>,
    /// The paragraph that it starts with, which is empty if it starts with anything else.
    pub text: Range<usize>,
    /// Where its last line that isn't blank ends, its children's included.
    pub end: usize,
    pub list: usize,
}

impl Table {
    pub fn end(&self) -> usize {
        self.rows.last().unwrap_or(&self.rule).end
    }
}

impl Blocks {
    /// For markdown that is no part of a node yet.
    pub fn of(text: &str, within: Range<usize>) -> Self {
        Self::masked(text, within.clone(), &Masks::of(text, within))
    }

    /// Spans count from the start of `text`, though only `within` is read.
    pub fn masked(text: &str, within: Range<usize>, masks: &Masks) -> Self {
        let mut blocks = Self::default();
        let (mut open_lists, mut quotes) = (Vec::new(), 0);
        // The item whose first paragraph is being read.
        let mut reading: Option<usize> = None;
        let masked = masks.apply(text, within.clone());
        let parser = Parser::new_ext(&masked, Options::ENABLE_TABLES);
        for (event, span) in parser.into_offset_iter() {
            let span = within.start + span.start..within.start + span.end;
            let is_nested = quotes > 0 || !open_lists.is_empty();
            match reading {
                Some(_) if event == Event::Start(Tag::Paragraph) && blocks.has_no_text_yet() => {}
                Some(index) if is_inline(&event) => blocks.items[index].take_in(text, &span),
                _ => reading = None,
            }
            match event {
                Event::Start(Tag::BlockQuote(_)) => quotes += 1,
                Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
                Event::Start(Tag::List(_)) => {
                    open_lists.push(blocks.lists.len());
                    let items = Vec::new();
                    blocks.lists.push(List { items, is_nested });
                }
                Event::End(TagEnd::List(_)) => drop(open_lists.pop()),
                Event::Start(Tag::Item) => {
                    let list = open_lists.last().copied().unwrap_or_default();
                    reading = Some(blocks.items.len());
                    blocks.lists[list].items.push(blocks.items.len());
                    blocks.items.push(Item::new(text, span, list));
                }
                Event::Start(Tag::Table(_)) => {
                    let head = row_at(text, span.start);
                    let rule = next_line(text, head.end);
                    blocks.tables.push(Table {
                        head,
                        rule: rule..line_end(text, rule),
                        rows: Vec::new(),
                        block_id: None,
                        is_nested,
                    });
                }
                Event::Start(Tag::TableRow) => {
                    if let Some(table) = blocks.tables.last_mut() {
                        let row = row_at(text, span.start);
                        match is_block_id(text[row.clone()].trim_end()) {
                            true => table.block_id = Some(row),
                            false => table.rows.push(row),
                        }
                    }
                }
                _ => {}
            }
        }
        blocks
    }

    fn has_no_text_yet(&self) -> bool {
        self.items.last().is_some_and(|item| item.text.is_empty())
    }

    pub fn first_item(&self, list: &List) -> &Item {
        &self.items[list.items[0]]
    }

    pub fn last_item(&self, list: &List) -> &Item {
        &self.items[list.items[list.items.len() - 1]]
    }

    /// What stands between two items: a line end, and in a loose list a blank line too.
    pub fn spacing<'t>(&self, text: &'t str, list: &List) -> &'t str {
        let [.., one, other] = list.items[..] else {
            return "\n";
        };
        let gap = self.items[one].end..line_start(text, self.items[other].marker.start);
        let gap = text.get(gap).unwrap_or("\n");
        let second_end = gap.match_indices('\n').nth(1);
        second_end.map_or("\n", |(at, _)| &gap[..=at])
    }
}

impl Item {
    fn new(text: &str, span: Range<usize>, list: usize) -> Self {
        let written = &text[span.clone()];
        let is_margin = |c| matches!(c, ' ' | '\t' | '\n' | '>');
        let from_marker = written.trim_start_matches(is_margin);
        let start = span.end - from_marker.len();
        let marker = start..start + from_marker.bytes().take_while(u8::is_ascii_digit).count() + 1;
        // A line of only quote marks is blank too, but a `>` may also end the last line's text.
        let last_ink = span.start + written.trim_end_matches(is_margin).len();
        Self {
            text: marker.end..marker.end,
            marker,
            end: line_end(text, last_ink),
            list,
        }
    }

    fn take_in(&mut self, text: &str, inline: &Range<usize>) {
        if self.text.is_empty() {
            // The parser leaves out the backslash of an escape.
            self.text.start = inline.start - usize::from(text[..inline.start].ends_with('\\'));
        }
        self.text.end = self.text.end.max(inline.end);
    }
}

fn row_at(text: &str, start: usize) -> Range<usize> {
    let end = line_end(text, start);
    end - text[start..end].trim_start_matches([' ', '\t']).len()..end
}

fn is_inline(event: &Event<'_>) -> bool {
    let is_span = |tag| {
        matches!(
            tag,
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image
        )
    };
    match event {
        Event::Start(tag) => is_span(tag.to_end()),
        Event::End(tag) => is_span(*tag),
        Event::Html(_) | Event::Rule => false,
        _ => true,
    }
}
