//! Each place where a node names another node or a file, with the bytes that do so.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::code::Usage;
use super::interpolation::{Mark, marks, templated};
use super::{Fence, FenceKind, Node, relative_to, split_target, stem_of};
use crate::formats::lines::{count_lines, line_end};
use crate::formats::{Step, one_or_many, yaml};
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Direction {
    North,
    South,
    East,
    West,
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::North, Self::South, Self::East, Self::West];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// `[[name]]`, in the text or the metadata.
    Wiki,
    /// `[text](path)`, an image, or a link to a definition.
    Path,
    Include,
    /// A `graphnode:` fence.
    Call,
    /// `call("slug")` in Lua or Python.
    Code,
    Substitution,
    Slot(Direction),
}

#[derive(Debug)]
pub(crate) struct Reference {
    pub style: Style,
    /// A link's name, a path without its escapes, or a slug. An include's and a call's may go on
    /// with a section, since only the folder can tell at which colon the slug ends.
    pub target: String,
    /// Where the target is written. It is empty in code, and where escapes hide the target.
    pub span: Range<usize>,
    pub line: usize,
}

impl Style {
    /// The part of a target that ends with a node's name, if that name has no colon.
    pub fn name_in(self, target: &str) -> &str {
        match self {
            Self::Path => stem_of(target).unwrap_or(target),
            Self::Include | Self::Call | Self::Code => split_target(target).0.trim(),
            Self::Wiki | Self::Substitution | Self::Slot(_) => target,
        }
    }

    /// The slug that a target names by its text alone.
    pub fn slug_as_written(self, from: &str, target: &str) -> String {
        let name = self.name_in(target);
        let beside = (self == Self::Path).then(|| relative_to(from, name));
        beside.flatten().unwrap_or_else(|| name.to_owned())
    }
}

impl Node {
    /// In the order of their lines. Those to the node itself by an empty slug are left out.
    pub(crate) fn references(&self) -> Vec<Reference> {
        let mut found = self.links_in_metadata();
        for prose in self.prose(self.body()) {
            found.extend(self.wiki_links(prose));
        }
        found.extend(self.markdown_links());
        for (span, mark) in self.prose_marks(self.body()) {
            found.extend(match mark {
                Mark::Address(address) => {
                    Some(self.after("${", span, Style::Substitution, &address.slug))
                }
                Mark::Include { target } => Some(self.after(":", span, Style::Include, target)),
                Mark::Escape { .. } | Mark::Env(_) => None,
            });
        }
        for fence in &self.fences {
            found.extend(self.calls_in(fence));
            found.extend(self.substitutions_in(fence));
        }
        for direction in Direction::ALL {
            let sections = self
                .sections
                .iter()
                .filter(|it| it.name == direction.name());
            for fence in sections.flat_map(|section| &self.fences[section.fences.clone()]) {
                found.extend(self.slots_in(fence, direction));
            }
        }
        found.retain(|it| !it.style.name_in(&it.target).is_empty());
        found.sort_by_key(|it| it.line);
        found
    }

    fn reference(&self, style: Style, target: &str, span: Range<usize>) -> Reference {
        Reference {
            style,
            target: target.to_owned(),
            line: self.line_at(span.start),
            span,
        }
    }

    /// The reference whose target follows the first `opening` in a span, and any spaces.
    fn after(&self, opening: &str, within: Range<usize>, style: Style, target: &str) -> Reference {
        let rest = self.text[within.clone()].split_once(opening);
        let rest = rest.map_or("", |(_, rest)| rest.trim_start());
        let start = within.end - rest.len();
        match rest.starts_with(target) {
            true => self.reference(style, target, start..start + target.len()),
            false => self.reference(style, target, within.start..within.start),
        }
    }

    pub(super) fn wiki_links(&self, within: Range<usize>) -> Vec<Reference> {
        let text = &self.text[within.clone()];
        // From the end, so that in a list's `[[[a]]]` the innermost two brackets open the link.
        let links = text.rmatch_indices("[[").filter_map(|(at, _)| {
            let name = wiki_link(&text[at + 2..])?;
            Some(self.after("[[", within.start + at..within.end, Style::Wiki, name))
        });
        let mut links = Vec::from_iter(links);
        links.reverse();
        links
    }

    /// The `[[links]]` in the metadata's values, as in `project: "[[shed]]"`.
    fn links_in_metadata(&self) -> Vec<Reference> {
        let Ok(metadata) = self.metadata() else {
            return Vec::new();
        };
        let mut values: Vec<_> = metadata.written.iter().map(|(_, value)| value).collect();
        let mut names = HashSet::new();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => names.extend(text.split("[[").skip(1).filter_map(wiki_link)),
                Value::Map(map) => values.extend(map.iter().map(|(_, value)| value)),
                Value::List(items) => {
                    // Without quotes, YAML reads `[[shed]]` as a list in a list.
                    if let [Value::List(inner)] = &items[..]
                        && let [Value::String(target)] = &inner[..]
                    {
                        names.extend(link_name(target));
                    }
                    values.extend(items);
                }
                _ => {}
            }
        }
        // Values have no places, so each link is looked up in the text.
        let mut links = Vec::from_iter(self.metadata_spans().flat_map(|it| self.wiki_links(it)));
        links.retain(|link| names.contains(&*link.target));
        links
    }

    /// The front matter, and the metadata fence if there is one.
    pub(super) fn metadata_spans(&self) -> impl Iterator<Item = Range<usize>> {
        let fence = self.metadata_fence.map(|it| self.fences[it].span.clone());
        std::iter::once(0..self.body().start).chain(fence)
    }

    fn markdown_links(&self) -> Vec<Reference> {
        let (body, mut found) = (self.body(), Vec::new());
        let markdown = self.masks.apply(&self.text, body.clone());
        if !markdown.contains("](") && !markdown.contains("]:") {
            return found;
        }
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let mut events = Parser::new_ext(&markdown, options).into_offset_iter();
        // The links that have begun, and how far the text inside them reaches.
        let (mut open, mut reached) = (Vec::new(), 0);
        while let Some((event, span)) = events.next() {
            match event {
                Event::Start(
                    Tag::Link {
                        link_type,
                        dest_url,
                        id,
                        ..
                    }
                    | Tag::Image {
                        link_type,
                        dest_url,
                        id,
                        ..
                    },
                ) => {
                    open.push((link_type, dest_url, id));
                    reached = span.start;
                    continue;
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    if let Some((kind, url, id)) = open.pop()
                        && let Some(path) = written_path(&url).filter(|_| kind != LinkType::Email)
                    {
                        let place = match events.reference_definitions().get(&id) {
                            Some(defined) => path_after("]:", &markdown, defined.span.clone()),
                            None => path_after("](", &markdown, reached..span.end),
                        };
                        found.push(Reference {
                            style: Style::Path,
                            target: path.into_owned(),
                            span: body.start + place.start..body.start + place.end,
                            line: self.line_at(body.start + span.start),
                        });
                    }
                }
                _ => {}
            }
            reached = span.end;
        }
        found
    }

    fn calls_in(&self, fence: &Fence) -> Vec<Reference> {
        let start = fence.span.start;
        if let (FenceKind::Call { target }, true) = (&fence.kind, fence.runnable) {
            let opening_line = start..line_end(&self.text, start);
            return vec![self.after(":", opening_line, Style::Call, target)];
        }
        let Some(script) = fence.script() else {
            return Vec::new();
        };
        let calls = script.mentions().filter(|it| it.usage == Usage::Call);
        Vec::from_iter(calls.map(|call| Reference {
            line: call.line,
            ..self.reference(Style::Code, call.text, start..start)
        }))
    }

    /// Values have no places, so each slug that they name is looked up in the fence's text.
    fn substitutions_in(&self, fence: &Fence) -> Vec<Reference> {
        let texts = match fence.substitutes_values() {
            true => (self.data(fence)).map_or(Vec::new(), |it| templated(it.value)),
            false => Vec::from_iter(fence.substitutes_text().then_some(&*fence.body)),
        };
        let addresses = texts.iter().flat_map(|text| marks(text, false));
        let slugs = BTreeSet::from_iter(addresses.filter_map(|(_, mark)| match mark {
            Mark::Address(address) => Some(address.slug),
            _ => None,
        }));
        if slugs.is_empty() {
            return Vec::new();
        }
        let (start, text) = (fence.span.start, &self.text[fence.span.clone()]);
        let (mut found, mut unseen) = (Vec::new(), slugs.clone());
        for (at, _) in text.match_indices("${") {
            let inside = text[at + 2..].split(['{', '}', '[', '\n']).next();
            let slug = inside.and_then(|it| it.trim_start().rsplit_once(':'));
            if let Some((slug, _)) = slug.filter(|(slug, _)| slugs.contains(*slug))
                && !text[..at].ends_with('$')
            {
                unseen.remove(slug);
                found.push(self.after("${", start + at..fence.span.end, Style::Substitution, slug));
            }
        }
        let hidden = |slug: &String| self.reference(Style::Substitution, slug, start..start);
        found.extend(unseen.iter().map(hidden));
        found
    }

    /// A slot's span has its quotes in it.
    fn slots_in(&self, fence: &Fence, direction: Direction) -> Vec<Reference> {
        let data = (fence.kind == FenceKind::Data).then(|| self.data(fence).ok());
        let Some(slots) = data.flatten().and_then(|it| it.value.get("slots")) else {
            return Vec::new();
        };
        let (body, start) = (fence.data_lines(), fence.span.start);
        let spans = yaml::Spans::of(&body);
        let slot = |(index, slot): (usize, &Value)| {
            let mut steps = vec![Step::Key("slots".to_owned())];
            steps.extend(slots.as_list().map(|_| Step::Index(index)));
            steps.extend(slot.get("slug").map(|_| Step::Key("slug".to_owned())));
            let slug = slot.get("slug").unwrap_or(slot).as_str()?;
            let span = (spans.at(&steps)).and_then(|span| self.span_in_body(fence, span));
            Some(self.reference(Style::Slot(direction), slug, span.unwrap_or(start..start)))
        };
        Vec::from_iter(one_or_many(slots).iter().enumerate().filter_map(slot))
    }

    /// Where a span of a fence's body is in the document, whose lines may have margins.
    fn span_in_body(&self, fence: &Fence, span: Range<usize>) -> Option<Range<usize>> {
        let written = fence.body.get(span.clone())?;
        let line = fence.line + 1 + count_lines(&fence.body.as_bytes()[..span.start]);
        let to_line_end = line_end(&fence.body, span.start) - span.start;
        let start = line_end(&self.text, self.start_of_line(line)).checked_sub(to_line_end)?;
        let span = start..start + written.len();
        (self.text.get(span.clone()) == Some(written)).then_some(span)
    }
}

/// The path of a link's URL without its escapes; `None` if it leads to another site or no other page.
pub(super) fn written_path(url: &str) -> Option<Cow<'_, str>> {
    let path = url.split(['#', '?']).next()?;
    let has_scheme = path.split('/').next()?.contains(':');
    let is_local = !path.is_empty() && !has_scheme && !path.starts_with("//");
    is_local.then(|| percent_decode_str(path).decode_utf8_lossy())
}

/// Where the path of the destination is that follows the first `opening` in a span.
fn path_after(opening: &str, markdown: &str, within: Range<usize>) -> Range<usize> {
    let rest = (markdown.get(within.clone())).and_then(|it| it.split_once(opening));
    let rest = rest.map_or("", |(_, rest)| rest.trim_start());
    let (path, is_bracketed) = rest
        .strip_prefix('<')
        .map_or((rest, false), |it| (it, true));
    let (mut depth, mut is_escaped) = (0, false);
    let length = path.find(|c: char| {
        let was_escaped = std::mem::take(&mut is_escaped);
        match c {
            '#' | '?' => return true,
            _ if was_escaped => {}
            '\\' => is_escaped = true,
            _ if is_bracketed => return c == '>',
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => return c.is_ascii_whitespace(),
        }
        depth < 0
    });
    let start = within.end - path.len();
    start..start + length.unwrap_or(path.len())
}

/// The name in `name]]`, `name|text]]` or `name#section]]`.
fn wiki_link(text: &str) -> Option<&str> {
    let (inside, rest) = text.split_at(text.find(['[', ']', '\n'])?);
    // A citation, `[[1]](url)`, is an ordinary link, and `[[_TOC_]]` is where a wiki puts the outline.
    if rest.starts_with("]](") || inside == "_TOC_" {
        return None;
    }
    link_name(inside).filter(|_| rest.starts_with("]]"))
}

/// The name in what stands between a link's brackets.
fn link_name(inside: &str) -> Option<&str> {
    let name = inside.split(['|', '#']).next()?;
    // In a table the bar may be written `\|`.
    let name = name.trim_end_matches('\\').trim();
    Some(stem_of(name).unwrap_or(name))
}
