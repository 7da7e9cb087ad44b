//! `graph`: the nodes and their edges, as Mermaid, DOT or data.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::error::Result;
use crate::node::Style;
use crate::runtime::Runtime;
use crate::value::Value;

pub(crate) struct Graph {
    /// Each slug, and whether there is such a node.
    nodes: BTreeMap<String, bool>,
    edges: BTreeSet<Edge>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    from: String,
    to: String,
    /// `calls`, `links`, `includes`, or a slot's direction.
    kind: String,
}

impl Graph {
    /// The whole graph, or one node with the edges that leave and reach it.
    pub fn of(runtime: &Runtime, centre: Option<&str>) -> Result<Self> {
        let slugs = runtime.slugs();
        let mut edges = BTreeSet::new();
        let targets = runtime.store().node_targets();
        for node in runtime.catalogue().summaries() {
            edges.extend(node.links().iter().map(|edge| Edge {
                from: node.slug.clone(),
                to: edge.slug(&node.slug, &targets),
                kind: match edge.style {
                    Style::Slot(direction) => direction.name().to_owned(),
                    _ => format!("{}s", edge.kind().unwrap_or_default()),
                },
            }));
        }
        let mut shown: Vec<_> = slugs.iter().map(String::as_str).collect();
        if let Some(centre) = centre {
            runtime.store().node(centre)?;
            edges.retain(|edge| edge.from == centre || edge.to == centre);
            shown = vec![centre];
        }
        shown.extend(edges.iter().flat_map(|edge| [&*edge.from, &*edge.to]));
        let mut nodes = BTreeMap::new();
        for slug in shown.into_iter().map(str::to_owned) {
            let is_there = slugs.binary_search(&slug).is_ok();
            nodes.insert(slug, is_there);
        }
        Ok(Self { nodes, edges })
    }

    /// Nodes go by number, since a slug may be anything, Mermaid's own words included.
    pub fn to_mermaid(&self) -> String {
        let numbers: HashMap<&String, usize> = self.nodes.keys().zip(0..).collect();
        let mut lines = vec!["flowchart LR".to_owned()];
        for ((slug, is_there), number) in self.nodes.iter().zip(0..) {
            let suffix = if *is_there { "" } else { " (missing)" };
            lines.push(format!("    n{number}[\"{}{suffix}\"]", mermaid_text(slug)));
        }
        for Edge { from, to, kind } in &self.edges {
            lines.push(format!(
                "    n{} -->|{kind}| n{}",
                numbers[from], numbers[to]
            ));
        }
        lines.join("\n")
    }

    pub fn to_dot(&self) -> String {
        let quote = |slug: &str| format!("\"{}\"", slug.replace('\\', "\\\\").replace('"', "\\\""));
        let mut lines = vec!["digraph nodes {".to_owned()];
        for (slug, is_there) in &self.nodes {
            let style = if *is_there { "" } else { " [style=dashed]" };
            lines.push(format!("    {}{style};", quote(slug)));
        }
        for Edge { from, to, kind } in &self.edges {
            lines.push(format!(
                "    {} -> {} [label={kind}];",
                quote(from),
                quote(to)
            ));
        }
        lines.push("}".to_owned());
        lines.join("\n")
    }

    pub fn to_value(&self) -> Value {
        let node = |(slug, is_there): (&String, &bool)| map! {"slug" => slug.as_str(), "exists" => *is_there};
        let edge = |edge: &Edge| map! {"from" => edge.from.as_str(), "to" => edge.to.as_str(), "kind" => edge.kind.as_str()};
        Value::from(map! {
            "nodes" => self.nodes.iter().map(node).collect::<Value>(),
            "edges" => self.edges.iter().map(edge).collect::<Value>(),
        })
    }
}

/// Writes what Mermaid would read as markup in its own entity form.
fn mermaid_text(text: &str) -> String {
    let escape = |character: char| match character.is_alphanumeric() || " -_./".contains(character)
    {
        true => character.to_string(),
        false => format!("#{};", u32::from(character)),
    };
    text.chars().map(escape).collect()
}
