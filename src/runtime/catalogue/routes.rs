//! The routes of a folder's nodes, and which of them a request is for.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use matchit::Router;

use crate::error::{Error, ErrorKind, Result};
use crate::folder::Summary;
use crate::node::Metadata;
use crate::node::route::{Pattern, Segment};

/// One route of one node.
pub(crate) struct Binding {
    pub slug: String,
    pub pattern: Pattern,
    pub is_webhook: bool,
}

pub(crate) enum Matched {
    One(Arc<Binding>),
    /// Different nodes have the route.
    Clash(Vec<Arc<Binding>>),
    /// These fit the path, and none the method.
    WrongMethod(Vec<Arc<Binding>>),
}

/// Refuses a path that the server keeps for itself. The server lies above this module, so it hands this down.
pub(crate) type PathCheck = fn(&str) -> Result<()>;

/// Bindings whose patterns fit the same paths.
type Alike = Vec<Arc<Binding>>;

/// matchit allows no rest of a path beside a parameter. So those routes go into routers of their
/// own by what stands before the rest, and are looked for with each beginning of a path.
#[derive(Default)]
pub(crate) struct Routes {
    by_shape: HashMap<String, Alike>,
    /// By method, and by the number of segments before a rest.
    routers: BTreeMap<(Option<&'static str>, Option<usize>), Router<Alike>>,
}

impl Routes {
    pub fn of(nodes: &[Arc<Summary>], check: PathCheck) -> Self {
        let mut routes = Self::default();
        let mut groups = BTreeMap::<_, Alike>::new();
        for binding in nodes.iter().flat_map(|node| bindings_of(node, check)) {
            let (Binding { pattern, .. }, shape) = (&*binding, binding.pattern.shape());
            let has_rest = matches!(pattern.segments.last(), Some(Segment::Rest(_)));
            let depth = has_rest.then(|| pattern.segments.len() - 1);
            let fixed = if has_rest {
                shape.trim_end_matches("{...}")
            } else {
                &shape
            };
            let group = ((pattern.method, depth), fixed.to_owned());
            groups.entry(group).or_default().push(binding.clone());
            routes.by_shape.entry(shape).or_default().push(binding);
        }
        for ((kind, path), alike) in groups {
            if let Err(why) = routes.routers.entry(kind).or_default().insert(&path, alike) {
                tracing::warn!(path, "can't add a route: {why}");
            }
        }
        routes
    }

    /// A node's routes. If one can't be read or served, it has none.
    pub fn patterns_of(metadata: &Metadata, check: PathCheck) -> Result<&[Pattern]> {
        let patterns = metadata.route.get()?.map_or(&[][..], Vec::as_slice);
        for pattern in patterns {
            check(&pattern.shape())
                .map_err(|error| error.context(format_args!("`route: {pattern}`")))?;
        }
        Ok(patterns)
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.by_shape.values().flatten()
    }

    /// The error for a node's route if another node has it too.
    pub fn clash(&self, slug: &str, pattern: &Pattern) -> Option<Error> {
        let mut alike = self.by_shape.get(&pattern.shape())?.iter();
        let rival = alike.find(|it| it.slug != slug && it.pattern.shares_a_method_with(pattern))?;
        let message = format!("the route `{pattern}` is also that of `{}`", rival.slug);
        Some(ErrorKind::Ambiguous.because(message).in_node(slug))
    }

    /// The path is in the form that `canonical_path` gives.
    pub fn find(&self, method: &str, path: &str) -> Option<Matched> {
        let best_for = |method: &str| self.best(path, |own| own.is_none_or(|own| own == method));
        let has_head = || {
            self.fitting(path, |own| own == Some("HEAD"))
                .next()
                .is_some()
        };
        let found = match method {
            "HEAD" if !has_head() => best_for("GET"),
            _ => best_for(method),
        };
        found.or_else(|| {
            let others: Vec<_> = self.fitting(path, |_| true).cloned().collect();
            (!others.is_empty()).then_some(Matched::WrongMethod(others))
        })
    }

    fn best(&self, path: &str, takes: impl Fn(Option<&str>) -> bool) -> Option<Matched> {
        let mut fitting = self.fitting(path, takes);
        let (mut best, mut rivals) = (fitting.next()?, Vec::new());
        for other in fitting {
            match other.pattern.ranks().cmp(best.pattern.ranks()) {
                order if order.is_lt() => (best, rivals) = (other, Vec::new()),
                order if order.is_eq() && other.slug != best.slug => rivals.push(other.clone()),
                _ => {}
            }
        }
        Some(match rivals.is_empty() {
            true => Matched::One(best.clone()),
            false => Matched::Clash([vec![best.clone()], rivals].concat()),
        })
    }

    fn fitting(
        &self,
        path: &str,
        takes: impl Fn(Option<&str>) -> bool,
    ) -> impl Iterator<Item = &Arc<Binding>> {
        let routers = self.routers.iter().filter(move |((own, _), _)| takes(*own));
        let found = routers.filter_map(|((_, depth), router)| {
            let start = match *depth {
                Some(depth) => &path[..=path.match_indices('/').nth(depth)?.0],
                None => path,
            };
            let found = router.at(start).ok()?;
            let is_filled = found.params.iter().all(|(_, value)| !value.is_empty());
            is_filled.then_some(found.value)
        });
        found.flatten()
    }
}

fn bindings_of(node: &Summary, check: PathCheck) -> impl Iterator<Item = Arc<Binding>> {
    let metadata = node.metadata.iter().filter(|_| node.may_be_triggered);
    metadata.flat_map(move |metadata| {
        let patterns = Routes::patterns_of(metadata, check).into_iter().flatten();
        patterns.map(|pattern| {
            Arc::new(Binding {
                slug: node.slug.clone(),
                pattern: pattern.clone(),
                is_webhook: metadata.webhook,
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::node::Node;
    use crate::value::generate;

    /// The ranks of a route, if it fits the path.
    fn fit(route: &[&str], path: &[&str]) -> Option<Vec<u8>> {
        let (rank, below) = match (route, path) {
            ([], []) => return Some(Vec::new()),
            (["{rest...}"], [_, ..]) => return Some(vec![2]),
            ([own, route @ ..], [part, path @ ..]) if own == part => (0, fit(route, path)?),
            (["{}", route @ ..], [part, path @ ..]) if !part.is_empty() => (1, fit(route, path)?),
            _ => return None,
        };
        Some([vec![rank], below].concat())
    }

    fn summary(number: usize, route: &[&str]) -> Arc<Summary> {
        let name = |(at, it): (usize, &&str)| {
            format!("/{}", it.replace("{}", &format!("{{n{number}x{at}}}")))
        };
        let path: String = route.iter().enumerate().map(name).collect();
        let text = format!("---\nroute: {path}\n---\n## fetch\n```lua\nresult = 1\n```\n");
        let (slug, limits) = (number.to_string(), Default::default());
        Summary::of(&Node::parse(&slug, text.as_bytes(), &limits, crate::engines::dialect).unwrap())
    }

    fn segments(names: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
        prop::collection::vec(prop::sample::select(names), 1..4)
    }

    proptest! {
        #![proptest_config(generate::config(512))]

        #[test]
        fn the_most_literal_route_that_fits_answers(
            routes in prop::collection::vec((segments(&["a", "ab", "{}"]), any::<bool>()), 1..12),
            paths in prop::collection::vec(segments(&["a", "ab", "abc", ""]), 20),
        ) {
            let ending = |(route, has_rest): (Vec<_>, bool)| [route, vec!["{rest...}"; has_rest.into()]].concat();
            let routes: Vec<_> = routes.into_iter().map(ending).collect();
            let nodes: Vec<_> = routes.iter().enumerate().map(|(at, it)| summary(at, it)).collect();
            let table = Routes::of(&nodes, |_| Ok(()));
            for path in paths {
                let fits: Vec<_> = routes.iter().map(|route| fit(route, &path)).collect();
                let best = fits.iter().flatten().min();
                let is_best = |at: &usize| best.is_some() && fits[*at].as_ref() == best;
                let expected: Vec<_> = (0..fits.len()).filter(is_best).collect();
                let found = match table.find("GET", &format!("/{}", path.join("/"))) {
                    Some(Matched::One(only)) => vec![only],
                    Some(Matched::Clash(all) | Matched::WrongMethod(all)) => all,
                    None => Vec::new(),
                };
                let found: Vec<usize> = found.iter().map(|it| it.slug.parse().unwrap()).collect();
                prop_assert_eq!(found, expected, "{:?}", path);
            }
        }
    }
}
