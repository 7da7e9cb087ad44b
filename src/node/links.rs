//! A node's edges: slots, `[[links]]`, calls, includes and substitutions.

use std::collections::HashSet;

use super::references::written_path;
use super::{Direction, Node, Style, relative_to, split_address, stem_of};
use crate::value::{Map, Value};

/// The other nodes that one names. No list repeats a slug.
#[derive(Debug, Clone, Default)]
pub(crate) struct Links {
    /// Each slot's direction and slug.
    pub slots: Vec<(&'static str, String)>,
    pub links: Vec<Link>,
    pub calls: Vec<Link>,
    pub includes: Vec<Link>,
    pub peeks: Vec<Link>,
    /// The targets of calls and includes that have a colon, which may be part of a slug.
    pub with_colons: Vec<String>,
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

    /// A list of slugs for each direction.
    pub fn slots_by_direction(&self) -> Map {
        let slugs = |direction: &str| {
            let slots = self.slots.iter().filter(|slot| slot.0 == direction);
            slots.map(|(_, slug)| slug.as_str()).collect::<Value>()
        };
        let names = Direction::ALL.into_iter().map(Direction::name);
        names.map(|it| (it, slugs(it))).collect()
    }
}

impl Node {
    /// Takes the first colon of a target for the end of its slug.
    pub(crate) fn links(&self) -> Links {
        self.links_among(|_| false)
    }

    pub(crate) fn links_among(&self, is_node: impl Fn(&str) -> bool) -> Links {
        let mut found = Links::default();
        let mut slots = Vec::new();
        for reference in self.references() {
            let slug = match (reference.style, &reference.target) {
                (Style::Call | Style::Code | Style::Include, target) if target.contains(':') => {
                    found.with_colons.push(target.clone());
                    split_address(target, &is_node).0.trim().to_owned()
                }
                (style, target) => style.slug_as_written(&self.slug, target),
            };
            let list = match reference.style {
                Style::Path if stem_of(&reference.target).is_none() => continue,
                Style::Path if relative_to(&self.slug, &reference.target).is_none() => continue,
                Style::Wiki | Style::Path => &mut found.links,
                Style::Call | Style::Code => &mut found.calls,
                Style::Include => &mut found.includes,
                Style::Substitution => &mut found.peeks,
                Style::Slot(direction) => {
                    slots.push((direction, slug));
                    continue;
                }
            };
            let line = reference.line;
            list.push(Link { slug, line });
        }
        for list in [
            &mut found.links,
            &mut found.calls,
            &mut found.includes,
            &mut found.peeks,
        ] {
            let mut seen = HashSet::new();
            list.retain(|link| seen.insert(link.slug.clone()));
        }
        slots.sort_by_key(|(direction, _)| *direction as u8);
        let (named, mut seen) = (slots.into_iter(), HashSet::new());
        let named = named.map(|(direction, slug)| (direction.name(), slug));
        found.slots = named.filter(|slot| seen.insert(slot.clone())).collect();
        found
    }
}

/// The path in the nodes folder that a node's link leads to; `None` if it leads anywhere else.
pub(crate) fn local_path(from: &str, url: &str) -> Option<String> {
    relative_to(from, &written_path(url)?)
}
