//! Finds includes that lead back to themselves.

use std::collections::HashSet;

use crate::error::{Error, ErrorKind};
use crate::node::Node;
use crate::node::interpolation::Mark;
use crate::runtime::Runtime;

/// One search serves all the nodes of a check, so each page or section is read once, and each
/// cycle is reported once, at the include that closes it.
pub(super) struct Search<'a> {
    runtime: &'a Runtime,
    seen: HashSet<String>,
    /// The pages and sections being read, outermost first.
    trail: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            seen: HashSet::new(),
            trail: Vec::new(),
        }
    }

    /// An include of something that isn't there is passed over: it is reported as a reference.
    pub fn follow(&mut self, node: &Node, section: Option<&str>, errors: &mut Vec<Error>) {
        let name = name_of(node.slug(), section);
        if !self.seen.insert(name.clone()) {
            return;
        }
        let Ok(span) = section.map_or(Ok(node.body()), |name| node.section_span(name)) else {
            return;
        };
        self.trail.push(name);
        let most = self.runtime.limits().call_depth;
        for (place, mark) in node.prose_marks(span) {
            let Mark::Include { target } = mark else {
                continue;
            };
            let (slug, section) = self.runtime.store().split_include(target);
            let (name, line) = (name_of(slug, section), node.line_at(place.start));
            if let Some(start) = self.trail.iter().position(|other| *other == name) {
                let message = format!("a cycle: {} -> {name}", self.trail[start..].join(" -> "));
                errors.push(ErrorKind::BadNode.because(message).at(node.slug(), line));
            } else if self.trail.len() > most {
                let message = format!("includes are nested more than {most} deep");
                errors.push(ErrorKind::Limit.because(message).at(node.slug(), line));
            } else if let Ok(Some(included)) = self.runtime.store().find(slug) {
                self.follow(&included, section, errors);
            }
        }
        self.trail.pop();
    }
}

fn name_of(slug: &str, section: Option<&str>) -> String {
    format!("{slug}:{}", section.unwrap_or("content"))
}
