//! A node's edges: slots, `[[links]]`, calls, includes and substitutions.

use std::collections::HashSet;

use super::code::Usage;
use super::interpolation::{Mark, marks};
use super::{Fence, FenceKind, Node};
use crate::formats::one_or_many;
use crate::value::{Map, Value};

/// The other nodes that one names. No list repeats a slug.
#[derive(Debug, Clone, Default)]
pub(crate) struct Links {
    /// `north`, `south`, `east` and `west`, each a list of slugs.
    pub slots: Map,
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
        let named = [
            ("calls", &self.calls),
            ("links", &self.links),
            ("includes", &self.includes),
        ];
        let named = named
            .into_iter()
            .flat_map(|(kind, links)| links.iter().map(move |link| (kind, link.slug.as_str())));
        let slots = self.slots.iter().flat_map(|(direction, slugs)| {
            let slugs = slugs.as_list().unwrap_or_default().iter();
            slugs.filter_map(move |slug| Some((direction, slug.as_str()?)))
        });
        named.chain(slots)
    }
}

impl Node {
    pub(crate) fn links(&self) -> Links {
        let mut found = Links::default();
        for direction in ["north", "south", "east", "west"] {
            found.slots.insert(direction, self.slots(direction));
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
            self.visit_substituted(fence, &mut |text| {
                for (_, mark) in marks(text, false) {
                    if let Mark::Address(address) = mark {
                        found.peeks.push(link(&address.slug, fence.line));
                    }
                }
            });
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

    /// Visits each text of a fence in which substitution works.
    fn visit_substituted(&self, fence: &Fence, visit: &mut impl FnMut(&str)) {
        if fence.substitutes_values() {
            if let Ok(data) = self.data(fence) {
                visit_strings(data.value, visit);
            }
        } else if fence.substitutes_text() {
            visit(&fence.body);
        }
    }

    fn slots(&self, direction: &str) -> Vec<&str> {
        let sections = self
            .sections
            .iter()
            .filter(|section| section.name == direction);
        let mut seen = HashSet::new();
        sections
            .flat_map(|section| &self.fences[section.fences.clone()])
            .filter(|fence| fence.kind == FenceKind::Data)
            .filter_map(|fence| self.data(fence).ok()?.value.get("slots"))
            .flat_map(one_or_many)
            .filter_map(|slot| slot.get("slug").unwrap_or(slot).as_str())
            .filter(|slug| seen.insert(*slug))
            .collect()
    }
}

fn link(slug: &str, line: usize) -> Link {
    Link {
        slug: slug.to_owned(),
        line,
    }
}

/// The slug of `slug]]`, `slug|text]]` or `slug#section]]`.
fn wiki_link(text: &str) -> Option<&str> {
    let (inside, rest) = text.split_at(text.find(['[', ']', '\n'])?);
    let slug = inside.split(['|', '#']).next()?;
    // In a table the bar is written `\|`.
    rest.starts_with("]]")
        .then(|| slug.trim_end_matches('\\').trim().trim_end_matches(".md"))
}

fn visit_strings(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::List(items) => items.iter().for_each(|item| visit_strings(item, visit)),
        Value::Map(map) => map.iter().for_each(|(_, item)| visit_strings(item, visit)),
        _ => {}
    }
}
