//! What a step is in a draft and in a plan alike, and the order that steps must run in.

use std::collections::{HashMap, HashSet};

use super::fields::{Fields, Problems, refuse};
use super::references;
use crate::value::{Map, Value};

pub(super) struct Outline {
    pub id: String,
    pub inputs: Map,
    /// Hosts and groups.
    pub targets: Vec<String>,
    /// With the steps that the inputs refer to.
    pub depends_on: Vec<String>,
    pub has_references: bool,
}

pub(super) fn place_of(id: &str) -> String {
    format!("step `{id}`")
}

/// The fields of each of a document's steps.
pub(super) fn steps_of<'a>(document: &Fields<'a>) -> Vec<Fields<'a>> {
    let steps = document.require("steps").list("steps").iter().zip(1..);
    let fields = steps.map(|(step, number): (&Value, usize)| {
        let place = match step.get("id") {
            Some(id) => place_of(&id.to_text()),
            None => format!("step {number}"),
        };
        Fields::of(step, place, document.problems)
    });
    fields.collect()
}

impl Outline {
    pub fn read(id: String, fields: &Fields<'_>) -> Self {
        let inputs = fields.inner("inputs").map;
        let mut referred = Vec::new();
        for (_, value) in inputs.iter() {
            fields.check(references::collect(value, &mut referred));
        }
        let has_references = !referred.is_empty();
        let mut depends_on = [fields.names("depends_on"), referred].concat();
        let mut seen = HashSet::new();
        depends_on.retain(|id| seen.insert(id.clone()));
        Self {
            id,
            inputs: inputs.clone(),
            targets: fields.names("targets"),
            depends_on,
            has_references,
        }
    }
}

/// For each step, the positions of those that wait for it. Repeated ids, unknown steps and cycles
/// are problems.
pub(super) fn dependents(steps: &[&Outline], problems: &Problems) -> Vec<Vec<usize>> {
    let mut positions = HashMap::new();
    for (position, step) in steps.iter().enumerate().filter(|it| !it.1.id.is_empty()) {
        if positions.insert(step.id.as_str(), position).is_some() {
            problems.add(&place_of(&step.id), refuse("another step has the same id"));
        }
    }
    let mut dependents = vec![Vec::new(); steps.len()];
    for (position, step) in steps.iter().enumerate() {
        for id in &step.depends_on {
            match positions.get(id.as_str()) {
                Some(&earlier) => dependents[earlier].push(position),
                None => problems.add_unknown(
                    &place_of(&step.id),
                    refuse(format!("there is no step `{id}`")),
                    id,
                    steps.iter().map(|other| &other.id),
                ),
            }
        }
    }
    for cycle in cycles(&dependents) {
        let mut ids: Vec<&str> = cycle.iter().map(|&at| steps[at].id.as_str()).collect();
        ids.push(ids[0]);
        ids.reverse();
        let message = format!("a cycle of dependencies: {}", ids.join(" -> "));
        problems.add(&place_of(ids[0]), refuse(message));
    }
    dependents
}

/// Cycles of the graph that share no vertex, so the message grows no faster than the plan.
fn cycles(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut found = Vec::new();
    let mut unfollowed: Vec<_> = edges.iter().map(|next| next.iter()).collect();
    let mut visited = vec![false; edges.len()];
    let mut depths = vec![None; edges.len()];
    for start in 0..edges.len() {
        let mut path = Vec::new();
        let mut next = Some(start);
        loop {
            let cut = match next {
                Some(vertex) if !std::mem::replace(&mut visited[vertex], true) => {
                    depths[vertex] = Some(path.len());
                    path.push(vertex);
                    path.len()
                }
                Some(vertex) => depths[vertex]
                    .inspect(|&depth| found.push(path[depth..].to_vec()))
                    .unwrap_or(path.len()),
                None => path.len() - 1,
            };
            path.drain(cut..).for_each(|vertex| depths[vertex] = None);
            let Some(&last) = path.last() else { break };
            next = unfollowed[last].next().copied();
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn has_walk(edges: &[Vec<usize>], from: usize, length: usize) -> bool {
        length == 0
            || edges[from]
                .iter()
                .any(|&to| has_walk(edges, to, length - 1))
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let ring: Vec<_> = (0..200_000).map(|at| vec![(at + 1) % 200_000]).collect();
        assert_eq!(cycles(&ring)[0].len(), 200_000);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn cycles_are_found_exactly_when_there_are_any(edges in vec(vec(0..8usize, 0..3), 8)) {
            let found = cycles(&edges);
            prop_assert_eq!(!found.is_empty(), (0..8).any(|from| has_walk(&edges, from, 8)));
            for cycle in found {
                for (at, from) in cycle.iter().enumerate() {
                    prop_assert!(edges[*from].contains(&cycle[(at + 1) % cycle.len()]));
                }
            }
        }
    }
}
