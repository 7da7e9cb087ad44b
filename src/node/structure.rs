//! Finds a document's front matter, sections, fences and code, with a CommonMark parser.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::extensions::Masks;
use super::info::Info;
use super::section::{Name, Named, Section, normalise};
use super::spelling::{spelling, split_id};
use super::{Dialects, Fence, FenceKind, FrontMatter, Node};
use crate::formats::encoding::Encoding;
use crate::formats::lines::{line_start, next_line};
use crate::limits::Bounds;

/// Compiled code is cached by a fence's hash. The random key keeps anyone from crafting a collision.
static FENCE_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

impl Node {
    pub(super) fn from_text(
        slug: &str,
        text: String,
        encoding: Encoding,
        bounds: Bounds,
        dialects: Dialects,
    ) -> Self {
        let mut node = Self::unread(slug, &text, encoding, bounds, dialects);
        node.read_blocks(&text, node.body().start..text.len());
        node.finish(text)
    }

    /// A node that knows its lines, but none of its blocks yet, and doesn't hold its text.
    pub(super) fn unread(
        slug: &str,
        text: &str,
        encoding: Encoding,
        bounds: Bounds,
        dialects: Dialects,
    ) -> Self {
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes());
        let mut node = Self {
            slug: slug.to_owned(),
            text: String::new(),
            encoding,
            bounds,
            dialects,
            line_starts: [0].into_iter().chain(line_ends.map(|at| at + 1)).collect(),
            front_matter: front_matter(text),
            sections: Vec::new(),
            fences: Vec::new(),
            names: Vec::new(),
            has_dotted_names: false,
            code: Vec::new(),
            masks: Masks::default(),
            comments: OnceLock::new(),
            title: None,
            metadata_fence: None,
            metadata: OnceLock::new(),
            fetch_fence: OnceLock::new(),
            config_fence: OnceLock::new(),
            overridden: None,
            fingerprint: OnceLock::new(),
        };
        let start = node.body().start;
        node.add_section("", 0, start..start);
        node.masks = Masks::of(text, start..text.len());
        node
    }

    /// Works out what follows from all the blocks together.
    pub(super) fn finish(mut self, text: String) -> Self {
        self.text = text;
        self.code.extend(self.masks.comments.iter().cloned());
        self.code.sort_by_key(|span| span.start);
        self.code.dedup_by(|inner, outer| inner.start < outer.end);
        let title = self.sections.get(1).filter(|first| first.level == 1);
        self.title = title.map(|first| first.words.to_string());
        self.nest_sections();
        self.index_names();
        self.assign_roles();
        self.line_starts.shrink_to_fit();
        self.sections.shrink_to_fit();
        self.fences.shrink_to_fit();
        self.names.shrink_to_fit();
        self.code.shrink_to_fit();
        self
    }

    /// Adds the sections, fences and code of a span, at whose start no block may be open.
    pub(super) fn read_blocks(&mut self, text: &str, span: Range<usize>) {
        let start = span.start;
        // A heading inside a quote or a list belongs to it, and starts no section.
        let mut containers = 0_usize;
        let mut words = String::new();
        let mut info = None;
        let masked = self.masks.apply(text, span);
        // In a table, no code span reaches from one cell into another.
        let parser = Parser::new_ext(&masked, Options::ENABLE_TABLES);
        for (event, span) in parser.into_offset_iter() {
            let span = start + span.start..start + span.end;
            match event {
                Event::Start(Tag::BlockQuote(_) | Tag::Item) => containers += 1,
                Event::End(TagEnd::BlockQuote(_) | TagEnd::Item) => containers -= 1,
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::End(TagEnd::Heading(level)) if containers == 0 => {
                    let lines = line_start(text, span.start)..next_line(text, span.end - 1);
                    self.add_section(&words, level as usize, lines);
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    words.clear();
                    if let CodeBlockKind::Fenced(written) = kind {
                        info = Some(written);
                    }
                }
                Event::End(TagEnd::CodeBlock) => {
                    if let Some(info) = info.take() {
                        self.add_fence(&info, &words, span.clone());
                    }
                    self.code.push(span);
                }
                Event::Code(code) => {
                    words.push_str(&code);
                    self.code.push(span);
                }
                Event::Text(more) => words.push_str(&more),
                Event::SoftBreak | Event::HardBreak => words.push(' '),
                _ => {}
            }
        }
    }

    fn add_section(&mut self, words: &str, level: usize, heading: Range<usize>) {
        self.sections.push(Section {
            name: normalise(split_id(words).map_or(words, |(words, _)| words)).into(),
            words: words.trim().into(),
            level,
            depth: 0,
            heading,
            text_end: 0,
            end: 0,
            fences: self.fences.len()..self.fences.len(),
            contents: OnceLock::new(),
            digest: OnceLock::new(),
        });
    }

    pub(super) fn add_fence(&mut self, written: &str, body: &str, span: Range<usize>) {
        let info = Info::parse(written, self.dialects);
        let line = self.line_at(span.start);
        let runnable = match info.kind {
            FenceKind::Data | FenceKind::Template => false,
            _ => info.execute.unwrap_or(info.kind.is_request()),
        };
        self.fences.push(Fence {
            id: FENCE_HASHER.hash_one((&self.slug, line, written, body)),
            kind: info.kind,
            dialect: info.dialect,
            type_name: info.type_name,
            info: written.to_owned(),
            label: info.label,
            button: info.button,
            runnable,
            body: body.to_owned(),
            line,
            span,
            options: info.options.map_err(|error| error.at(&self.slug, line)),
            marked: info.execute,
            parsed: OnceLock::new(),
        });
        if let Some(section) = self.sections.last_mut() {
            section.fences.end = self.fences.len();
        }
    }

    fn nest_sections(&mut self) {
        let sections = &mut self.sections;
        let mut open: Vec<usize> = Vec::new();
        for index in 0..sections.len() {
            let (level, start) = (sections[index].level, sections[index].heading.start);
            while let Some(closed) = open.pop_if(|last| sections[*last].level >= level) {
                sections[closed].end = start;
            }
            let next_start = sections.get(index + 1).map(|next| next.heading.start);
            sections[index].text_end = next_start.unwrap_or(self.text.len());
            sections[index].end = self.text.len();
            sections[index].depth = open.len();
            open.push(index);
        }
    }

    fn index_names(&mut self) {
        let entry = |written: &str, offset, depth, named| Name {
            name: normalise(written).into(),
            spelling: spelling(written).into(),
            is_alias: false,
            offset,
            depth,
            named,
        };
        for (index, section) in self.sections.iter().enumerate() {
            let (offset, depth) = (section.heading.start, section.depth);
            let of_section = |written| entry(written, offset, depth, Named::Section(index));
            self.names.push(of_section(&section.words));
            let aliases = split_id(&section.words).map(<[_; 2]>::from);
            for alias in aliases.into_iter().flatten() {
                self.names.push(Name {
                    is_alias: true,
                    ..of_section(alias)
                });
            }
            for index in section.fences.clone() {
                let fence = &self.fences[index];
                let of_fence = |it| entry(it, fence.span.start, depth + 1, Named::Fence(index));
                self.names.extend(fence.label.as_deref().map(of_fence));
            }
        }
        self.names.retain(|entry| !entry.name.is_empty());
        self.names.sort_by(|one, other| one.name.cmp(&other.name));
        (self.names).dedup_by(|one, other| one.name == other.name && one.named == other.named);
        self.has_dotted_names = self.names.iter().any(Name::has_inner_dot);
    }

    /// Settles what a fence is by where it stands: `fetch`'s code, the template, the metadata.
    fn assign_roles(&mut self) {
        for index in 0..self.sections.len() {
            let section = &self.sections[index];
            if section.name != "fetch" || self.is_shadowed_title(index) {
                continue;
            }
            let fences = &mut self.fences[section.fences.clone()];
            if fences.iter().all(|fence| fence.marked != Some(true)) {
                let is_code = |fence: &&mut Fence| fence.kind == FenceKind::Code;
                if let Some(first) = fences.iter_mut().find(is_code) {
                    first.runnable = first.marked.is_none();
                }
            }
        }
        self.metadata_fence = self.find_metadata_fence();
        if let Some(index) = self.untyped_config_fence() {
            self.fences[index].kind = FenceKind::Data;
            self.fences[index].type_name = "yaml".to_owned();
        }
        if let Some(index) = self.template_fence() {
            self.fences[index].kind = FenceKind::Template;
        }
    }

    fn find_metadata_fence(&self) -> Option<usize> {
        let title = self.sections.get(1).filter(|_| self.title.is_some())?;
        let index = title.fences.clone().next()?;
        let fence = &self.fences[index];
        let is_right_under = self.text[title.heading.end..fence.span.start]
            .trim()
            .is_empty();
        let has_key = || match self.data(fence) {
            Ok(data) => data.value.get("metadata").is_some(),
            // Broken metadata must fail its readers, or `side_effects: true` would be lost.
            Err(_) => fence.body.lines().any(|line| line.starts_with("metadata")),
        };
        let may_be = fence.type_name == "yaml" && fence.body.contains("metadata");
        (is_right_under && may_be && has_key()).then_some(index)
    }
}

fn front_matter(text: &str) -> Option<FrontMatter> {
    let opening = text.len() - text.trim_start_matches('\n').len();
    let start = next_line(text, opening);
    let closings: &[&str] = match text[opening..start].trim_end() {
        "---" => &["---", "..."],
        "+++" => &["+++"],
        _ => return None,
    };
    let mut at = start;
    for line in text[start..].split_inclusive('\n') {
        if closings.contains(&line.trim_end()) {
            return Some(FrontMatter {
                lines: start..at,
                is_toml: line.starts_with('+'),
                end: at + line.len(),
            });
        }
        at += line.len();
    }
    None
}
