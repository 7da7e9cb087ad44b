//! A document as a tree of blocks: sections, and in them paragraphs, items, tables and fences.

use std::ops::Range;

use compact_str::CompactString;

use super::tree::Tree;
use crate::formats::lines::{line_end, line_start, next_line};
use crate::node::blocks::{Blocks, Item, Table};
use crate::node::listing::cells;
use crate::node::listing::inline::trimmed;
use crate::node::parameters::read_freely;
use crate::node::section::{Section, trim_blank_lines};
use crate::node::{FenceKind, Node};
use crate::value::digest::{combined, digest_of};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Document,
    FrontMatter,
    /// A heading and its text up to the next heading. The level is 0 above the first heading.
    Section {
        level: usize,
    },
    /// A fence of data, by its index.
    Data(usize),
    Code,
    Table,
    Row,
    Item,
    /// A paragraph, a line of code, or a field that has words.
    Words,
    /// A field that has a number, a flag or nothing.
    Figure,
    /// What stands between a task's brackets.
    Mark,
}

pub(super) struct Block {
    pub kind: Kind,
    /// Whole lines without the last line end; of a field, its own text.
    pub span: Range<usize>,
    /// Where the lines before its first child end: a heading, an item's text, a table's rule.
    pub head_end: usize,
    pub fields: Vec<(CompactString, Block)>,
    pub children: Vec<Block>,
    /// A table's headings.
    pub columns: Vec<String>,
    digest: u64,
}

impl Block {
    fn new(kind: Kind, span: Range<usize>, digest: u64) -> Self {
        Self {
            kind,
            head_end: span.start,
            span,
            fields: Vec::new(),
            children: Vec::new(),
            columns: Vec::new(),
            digest,
        }
    }

    fn verbatim(kind: Kind, text: &str, span: Range<usize>) -> Self {
        Self::new(kind, span.clone(), digest_of(&text[span]))
    }

    /// Gives it a `name`, which is written nowhere.
    fn named(mut self, name: &str) -> Self {
        let field = Self::new(Kind::Words, 0..0, digest_of(name));
        self.digest = combined([field.digest, self.digest]);
        self.fields.reserve_exact(1);
        self.fields.push(("name".into(), field));
        self
    }

    /// The front matter and the sections, whose blocks are still to be read.
    pub fn document(node: &Node) -> Self {
        let text = node.text();
        // The digest of the whole is seldom needed, so it is left to those who do need it.
        let mut document = Self::new(Kind::Document, 0..text.len(), 0);
        if node.front_matter.is_some() {
            let span = trim_blank_lines(text, 0..node.body().start);
            let block = Self::verbatim(Kind::FrontMatter, text, span);
            document.children.push(block.named("front matter"));
        }
        let (mut headings, mut name) = (Vec::new(), String::new());
        document.children.reserve(node.sections.len());
        for section in &node.sections {
            headings.truncate(section.depth);
            headings.push(section.words.as_str());
            // A title can be added or reworded, and the sections under it stay what they were.
            let is_under_title = node.has_lone_title() && section.depth > 1;
            let names = &headings[1 + usize::from(is_under_title)..];
            name.replace_range(.., "#");
            name.extend(names.iter().flat_map(|it| ["\n", *it]).skip(1));
            let span = trim_blank_lines(text, section.heading.start..section.text_end);
            if !span.is_empty() {
                let level = section.level;
                let digest = *(section.digest).get_or_init(|| digest_of(&text[span.clone()]));
                let mut block = Self::new(Kind::Section { level }, span, digest);
                if level > 0 {
                    block.head_end = line_end(text, section.heading.end - 1);
                }
                document.children.push(block.named(&name));
            }
        }
        document
    }

    /// The whole tree.
    pub fn read(node: &Node) -> Self {
        let mut document = Self::document(node);
        document.digest = digest_of(node.text());
        (document.children.iter_mut()).for_each(|section| section.read_section(node));
        document
    }

    pub fn read_section(&mut self, node: &Node) {
        let Kind::Section { level } = self.kind else {
            return;
        };
        let text = node.text();
        let mut body = self.span.clone();
        if level > 0 {
            let heading = Self::verbatim(Kind::Figure, text, self.span.start..self.head_end);
            self.fields.push(("heading".into(), heading));
            body.start = next_line(text, self.head_end).min(body.end);
        }
        let starts_before = |it: &Section| it.heading.start <= self.span.start;
        let index = node.sections[1..].partition_point(starts_before);
        let blocks = &node.contents(index).blocks;
        self.children = BlockReader { node, text, blocks }.blocks_in(body);
    }

    /// A sum over the sections' names and the kinds of all blocks. Adding or removing a block
    /// changes it by the same amount wherever that is done, unless other text is then read anew.
    pub fn census(&self) -> u64 {
        let own = match self.kind {
            Kind::Section { .. } => self.fields[0].1.digest,
            Kind::Data(_) | Kind::Code => digest_of("fence"),
            Kind::Table => digest_of("table"),
            Kind::Row => digest_of("row"),
            Kind::Item => digest_of("item"),
            _ => 1,
        };
        (self.children.iter().map(Self::census)).fold(own, u64::wrapping_add)
    }

    /// A digest of all but its data and the padding of its tables.
    pub fn digest_of_prose(&self) -> u64 {
        match self.kind {
            Kind::Document | Kind::Section { .. } => {
                let fields = self.fields.iter().map(|(_, field)| field);
                combined(fields.chain(&self.children).map(Self::digest_of_prose))
            }
            Kind::FrontMatter | Kind::Data(_) => 0,
            _ => self.digest,
        }
    }
}

struct BlockReader<'a> {
    node: &'a Node,
    text: &'a str,
    blocks: &'a Blocks,
}

impl BlockReader<'_> {
    /// Lists and quotes are no blocks of their own: what they hold stands among the paragraphs.
    fn blocks_in(&self, span: Range<usize>) -> Vec<Block> {
        let mut found: Vec<Block> = Vec::new();
        let mut paragraph: Option<Range<usize>> = None;
        let words = |span| Block::verbatim(Kind::Words, self.text, span);
        let mut start = span.start;
        while start < span.end {
            let line = start..line_end(self.text, start);
            let block = self.block_on(&line);
            start = block
                .as_ref()
                .map_or(line.end, |it| it.span.end.max(line.end))
                + 1;
            if block.is_some()
                || self.text[line.clone()]
                    .trim_matches([' ', '\t', '>'])
                    .is_empty()
            {
                found.extend(paragraph.take().map(words));
                found.extend(block);
            } else {
                paragraph.get_or_insert(line.clone()).end = line.end;
            }
        }
        found.extend(paragraph.map(words));
        found
    }

    /// The item, table or fence that starts on a line.
    fn block_on(&self, line: &Range<usize>) -> Option<Block> {
        fn on<T>(all: &[T], line: &Range<usize>, start: impl Fn(&T) -> usize) -> Option<usize> {
            let index = all.partition_point(|it| start(it) < line.start);
            line.contains(&start(all.get(index)?)).then_some(index)
        }
        let Blocks { items, tables, .. } = self.blocks;
        if let Some(index) = on(items, line, |item| item.marker.start) {
            return Some(self.item(&items[index], line.start));
        }
        if let Some(index) = on(tables, line, |table| table.head.start) {
            return Some(self.table(&tables[index], line.start));
        }
        on(&self.node.fences, line, |fence| fence.span.start).map(|it| self.fence(it, line.start))
    }

    fn item(&self, item: &Item, start: usize) -> Block {
        let text = self.text;
        let head_end = line_end(text, item.text.end).min(item.end);
        let mark = item.mark(text);
        let words = mark.as_ref().map_or(item.marker.end, |mark| mark.end + 1);
        let words = Block::verbatim(Kind::Words, text, trimmed(text, words..head_end));
        let mut fields = vec![(CompactString::from("text"), words)];
        let mark = mark.map(|mark| Block::verbatim(Kind::Mark, text, mark));
        fields.extend(mark.map(|mark| ("mark".into(), mark)));
        let children = self.blocks_in(head_end + 1..item.end);
        let parts = fields.iter().map(|(_, field)| field).chain(&children);
        let digest = combined(parts.map(Tree::digest));
        Block {
            head_end,
            fields,
            children,
            ..Block::new(Kind::Item, start..item.end, digest)
        }
    }

    fn table(&self, table: &Table, start: usize) -> Block {
        let text = self.text;
        let columns = cells::keys(text, table);
        let cell = |span| {
            let span = trimmed(text, span);
            let is_words = read_freely(&text[span.clone()]).is_words();
            Block::verbatim(
                if is_words { Kind::Words } else { Kind::Figure },
                text,
                span,
            )
        };
        let row = |row: &Range<usize>| {
            let cells: Vec<_> = cells::split(text, row).into_iter().map(cell).collect();
            let digest = combined(cells.iter().map(Tree::digest));
            let names = columns
                .iter()
                .map(|name| CompactString::from(name.as_str()));
            Block {
                fields: names.zip(cells).collect(),
                ..Block::new(Kind::Row, line_start(text, row.start)..row.end, digest)
            }
        };
        let children: Vec<_> = table.rows.iter().map(row).collect();
        let headings = columns.iter().map(digest_of);
        let digest = combined(headings.chain(children.iter().map(Tree::digest)));
        let block = Block {
            head_end: table.rule.end,
            children,
            columns,
            ..Block::new(Kind::Table, start..table.end(), digest)
        };
        block.named("table")
    }

    fn fence(&self, index: usize, start: usize) -> Block {
        let (text, fence) = (self.text, &self.node.fences[index]);
        let span = trim_blank_lines(text, start..fence.span.end);
        let kind = match fence.kind == FenceKind::Data || fence.kind.is_request() {
            true => Kind::Data(index),
            false => Kind::Code,
        };
        let mut block = Block::verbatim(kind, text, span);
        block.head_end = line_end(text, start);
        if kind == Kind::Code {
            let lines = (fence.line + 1..).take(fence.body.lines().count());
            let starts = lines.map(|line| self.node.start_of_line(line));
            let line = |start| Block::verbatim(Kind::Words, text, start..line_end(text, start));
            block.children = starts.map(line).collect();
        }
        // Its marks are part of its name, as lines that needed longer ones can't go back alone.
        block.named(&text[fence.span.start..line_end(text, start)])
    }
}

impl Tree for Block {
    fn digest(&self) -> u64 {
        self.digest
    }

    fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    fn is_like(&self, other: &Self) -> bool {
        let names = self.fields().map(|(name, _)| name);
        let name = |block: &Self| block.field("name").map(Tree::digest);
        !self.is_scalar()
            && std::mem::discriminant(&self.kind) == std::mem::discriminant(&other.kind)
            && self.columns == other.columns
            && names.eq(other.fields().map(|(name, _)| name))
            && (self.kind == Kind::Row || name(self) == name(other))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        (self.fields.iter()).map(|(name, field)| (name.as_str(), field))
    }

    fn field(&self, name: &str) -> Option<&Self> {
        Some(&self.fields.iter().find(|field| field.0 == name)?.1)
    }

    fn children(&self) -> &[Self] {
        &self.children
    }

    fn is_words(&self) -> bool {
        self.kind == Kind::Words
    }

    fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Words | Kind::Figure | Kind::Mark)
    }

    fn is_flag(&self) -> bool {
        self.kind == Kind::Mark
    }
}
