//! A node's edges: slots, `[[links]]`, calls, includes and substitutions.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::code::Usage;
use super::interpolation::{Mark, marks, templated};
use super::{Fence, FenceKind, LinkTargets, Node, relative_to, stem_of};
use crate::formats::one_or_many;
use crate::value::{Map, Value};

pub(super) const DIRECTIONS: [&str; 4] = ["north", "south", "east", "west"];

/// The other nodes that one names. No list repeats a slug.
#[derive(Debug, Clone, Default)]
pub(crate) struct Links {
    /// Each slot's direction and slug.
    pub slots: Vec<(&'static str, String)>,
    pub links: Vec<Link>,
    pub calls: Vec<Link>,
    pub includes: Vec<Link>,
    pub peeks: Vec<Link>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Link {
    pub slug: String,
    /// Where it is first named.
    pub line: usize,
}

impl Links {
    /// The graph's edges: `calls`, `links`, `includes` or a slot's direction, and where it leads.
    pub fn edges(&self) -> impl Iterator<Item = (&str, &str)> {
        let lists = [&self.calls, &self.links, &self.includes];
        let named = (["calls", "links", "includes"].into_iter().zip(lists))
            .flat_map(|(kind, links)| links.iter().map(move |link| (kind, link.slug.as_str())));
        named.chain(self.slots.iter().map(|(side, slug)| (*side, slug.as_str())))
    }

    /// The edges of the node `from`, with each link resolved to the slug that it means.
    pub fn resolved_edges<'a>(
        &'a self,
        from: &'a str,
        targets: &'a LinkTargets,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.edges().map(move |(kind, to)| match kind {
            "links" => (kind, targets.resolve(from, to).unwrap_or(to)),
            _ => (kind, to),
        })
    }

    /// A list of slugs for each direction.
    pub fn slots_by_direction(&self) -> Map {
        let slugs = |direction: &str| {
            let slots = self.slots.iter().filter(|slot| slot.0 == direction);
            slots.map(|(_, slug)| slug.as_str()).collect::<Value>()
        };
        DIRECTIONS.into_iter().map(|it| (it, slugs(it))).collect()
    }
}

impl Node {
    pub(crate) fn links(&self) -> Links {
        let mut found = Links::default();
        for direction in DIRECTIONS {
            let slugs = self.slots(direction).into_iter();
            let slots = slugs.map(|slug| (direction, slug.to_owned()));
            found.slots.extend(slots);
        }
        for prose in self.prose(self.body()) {
            let text = &self.text[prose.clone()];
            for (at, _) in text.match_indices("[[") {
                let line = self.line_at(prose.start + at);
                found
                    .links
                    .extend(wiki_link(&text[at + 2..]).map(|slug| link(slug, line)));
            }
        }
        found.links.extend(self.links_in_metadata());
        let body = self.body();
        let markdown = self.masks.apply(&self.text, body.clone());
        for (at, path) in linked_paths(&markdown, &self.slug, false) {
            let line = self.line_at(body.start + at);
            found
                .links
                .extend(stem_of(&path).map(|slug| link(slug, line)));
        }
        for (span, mark) in self.prose_marks(self.body()) {
            let line = self.line_at(span.start);
            match mark {
                Mark::Address(address) => found.peeks.push(link(&address.slug, line)),
                Mark::Include { slug, .. } => found.includes.push(link(slug, line)),
                Mark::Escape { .. } | Mark::Env(_) => {}
            }
        }
        for fence in &self.fences {
            if let (FenceKind::Call { target }, true) = (&fence.kind, fence.runnable) {
                let slug = target.split(':').next().unwrap_or_default();
                found.calls.push(link(slug, fence.line));
            }
            if let Some(script) = fence.script() {
                let calls = script.mentions().filter(|it| it.usage == Usage::Call);
                found.calls.extend(calls.map(|it| link(it.slug(), it.line)));
            }
            let texts = self.substituted(fence);
            for (_, mark) in texts.iter().flat_map(|it| marks(it, false)) {
                if let Mark::Address(address) = mark {
                    found.peeks.push(link(&address.slug, fence.line));
                }
            }
        }
        for list in [
            &mut found.links,
            &mut found.calls,
            &mut found.includes,
            &mut found.peeks,
        ] {
            let mut seen = HashSet::new();
            list.sort_by_key(|link| link.line);
            list.retain(|link| !link.slug.is_empty() && seen.insert(link.slug.clone()));
        }
        found
    }

    /// The `[[links]]` in the metadata's values, as in `project: "[[shed]]"`.
    fn links_in_metadata(&self) -> Vec<Link> {
        let Ok(metadata) = self.metadata() else {
            return Vec::new();
        };
        let mut values: Vec<_> = metadata.written.iter().map(|(_, value)| value).collect();
        let mut slugs = HashSet::new();
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => slugs.extend(text.split("[[").skip(1).filter_map(wiki_link)),
                Value::Map(map) => values.extend(map.iter().map(|(_, value)| value)),
                Value::List(items) => {
                    // Without quotes, YAML reads `[[shed]]` as a list in a list.
                    if let [Value::List(inner)] = &items[..]
                        && let [Value::String(target)] = &inner[..]
                    {
                        slugs.extend(link_slug(target));
                    }
                    values.extend(items);
                }
                _ => {}
            }
        }
        // Values have no lines, so each link is looked up in the text.
        let end = (self.metadata_fence).map_or(self.body().start, |it| self.fences[it].span.end);
        // From the end, so that in a list's `[[[a]]]` the innermost two brackets open the link.
        let openings: Vec<_> = self.text[..end].rmatch_indices("[[").collect();
        let written = openings.into_iter().rev().filter_map(|(at, _)| {
            let slug = wiki_link(&self.text[at + 2..end]).filter(|it| slugs.contains(it))?;
            Some(link(slug, self.line_at(at)))
        });
        written.collect()
    }

    /// The texts of a fence in which substitution works.
    fn substituted<'a>(&self, fence: &'a Fence) -> Vec<&'a str> {
        if fence.substitutes_values() {
            self.data(fence)
                .map_or(Vec::new(), |it| templated(it.value))
        } else {
            Vec::from_iter(fence.substitutes_text().then_some(&*fence.body))
        }
    }

    fn slots(&self, direction: &str) -> Vec<&str> {
        let mut seen = HashSet::new();
        (self.sections.iter())
            .filter(|section| section.name == direction)
            .flat_map(|section| &self.fences[section.fences.clone()])
            .filter(|fence| fence.kind == FenceKind::Data)
            .filter_map(|fence| self.data(fence).ok()?.value.get("slots"))
            .flat_map(one_or_many)
            .filter_map(|slot| slot.get("slug").unwrap_or(slot).as_str())
            .filter(|slug| seen.insert(*slug))
            .collect()
    }
}

/// Where each link and image of some markdown stands, and its path in the nodes folder.
pub(super) fn linked_paths(markdown: &str, from: &str, wiki_too: bool) -> Vec<(usize, String)> {
    if !wiki_too && !markdown.contains("](") && !markdown.contains("]:") {
        return Vec::new();
    }
    let mut options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    options.set(Options::ENABLE_WIKILINKS, wiki_too);
    let found = |(event, span): (Event<'_>, std::ops::Range<usize>)| match event {
        Event::Start(
            Tag::Link {
                link_type,
                dest_url,
                ..
            }
            | Tag::Image {
                link_type,
                dest_url,
                ..
            },
        ) if link_type != LinkType::Email => Some((span.start, local_path(from, &dest_url)?)),
        _ => None,
    };
    let events = Parser::new_ext(markdown, options).into_offset_iter();
    events.filter_map(found).collect()
}

/// The path in the nodes folder that a node's link leads to; `None` if it leads anywhere else.
pub(crate) fn local_path(from: &str, url: &str) -> Option<String> {
    let path = url.split(['#', '?']).next()?;
    let has_scheme = path.split('/').next()?.contains(':');
    if path.is_empty() || has_scheme || path.starts_with("//") {
        return None;
    }
    relative_to(from, &percent_decode_str(path).decode_utf8_lossy())
}

fn link(slug: &str, line: usize) -> Link {
    let slug = slug.to_owned();
    Link { slug, line }
}

/// The slug of `slug]]`, `slug|text]]` or `slug#section]]`.
fn wiki_link(text: &str) -> Option<&str> {
    let (inside, rest) = text.split_at(text.find(['[', ']', '\n'])?);
    // A citation, `[[1]](url)`, is an ordinary link, and `[[_TOC_]]` is where a wiki puts the outline.
    if rest.starts_with("]](") || inside == "_TOC_" {
        return None;
    }
    link_slug(inside).filter(|_| rest.starts_with("]]"))
}

/// The slug in what stands between a link's brackets.
fn link_slug(inside: &str) -> Option<&str> {
    let slug = inside.split(['|', '#']).next()?;
    // In a table the bar may be written `\|`.
    let slug = slug.trim_end_matches('\\').trim();
    Some(stem_of(slug).unwrap_or(slug))
}
