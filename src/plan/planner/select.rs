//! Finds a step's tool, by its name or by its metadata.

use std::sync::OnceLock;

use crate::error::{ErrorKind, Result};
use crate::folder::NodeRef;
use crate::plan::fields::{Fields, listed, one_or_many, refuse};
use crate::runtime::Runtime;
use crate::value::Value;

const CRITERIA: [&str; 3] = ["platform", "category", "tags"];

pub(super) struct Tool {
    pub node: NodeRef,
    pub platform: Option<String>,
    pub category: Option<String>,
    pub execution: Value,
}

pub(super) struct Registry<'a> {
    runtime: &'a Runtime,
    /// Every graphnode, read when a step first selects.
    tools: OnceLock<Vec<NodeRef>>,
}

impl<'a> Registry<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        let tools = OnceLock::new();
        Self { runtime, tools }
    }

    pub fn choose(&self, step: &Fields<'_>) -> Option<Tool> {
        let node = match (step.get("tool"), step.get("select")) {
            (Some(_), None) => step.note(self.named(&step.name("tool")?))?,
            (None, Some(_)) => self.selected(step.inner("select"))?,
            _ => return step.note(Err(refuse("a step has either `tool` or `select`"))),
        };
        let metadata = Fields {
            map: step.note(node.metadata())?,
            place: format!("{}, the tool `{}`", step.place, node.slug()),
            problems: step.problems,
        };
        Some(Tool {
            platform: metadata.name("platform"),
            category: metadata.name("category"),
            execution: metadata.get("execution").cloned().unwrap_or_default(),
            node: node.clone(),
        })
    }

    pub fn named(&self, slug: &str) -> Result<NodeRef> {
        let node = self
            .runtime
            .node(slug)
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    let absent = refuse(format!("there is no tool `{slug}`"));
                    error
                        .hint()
                        .into_iter()
                        .fold(absent, crate::Error::with_hint)
                }
                _ => error,
            })?;
        let entry = Runtime::entry_of(&node, "");
        entry.map_err(|error| error.context(format_args!("`{slug}` is not a tool")))?;
        Ok(node)
    }

    fn selected(&self, select: Fields<'_>) -> Option<NodeRef> {
        let problems_before = select.problems.count();
        let select = select.only(&CRITERIA);
        let criteria = CRITERIA.map(|key| (key, select.names(key)));
        if select.problems.count() > problems_before {
            return None;
        }
        let tools = self.tools.get_or_init(|| {
            let slugs = self.runtime.slugs();
            let nodes = slugs.iter().filter_map(|slug| self.runtime.node(slug).ok());
            nodes.filter(|node| node.is_graphnode()).collect()
        });
        let fits = |node: &&NodeRef| {
            let has_all =
                |(key, names): &(&str, Vec<String>)| names.iter().all(|it| has(node, key, it));
            criteria.iter().all(has_all)
        };
        let wanted = Value::from(select.map.clone());
        let error = match tools.iter().filter(fits).collect::<Vec<_>>()[..] {
            [only] => return Some(only.clone()),
            [] => refuse(format!("no tool matches {wanted}")),
            ref many => {
                let slugs = listed(many.iter().map(|node| node.slug()));
                refuse(format!("{} tools match {wanted}: {slugs}", many.len()))
                    .with_hint("add `tags`, or name one with `tool`")
            }
        };
        select.note(Err(error))
    }
}

fn has(node: &NodeRef, key: &str, wanted: &str) -> bool {
    let value = node.metadata().ok().and_then(|metadata| metadata.get(key));
    let mut values = value.into_iter().flat_map(one_or_many);
    values.any(|value| value.to_text().eq_ignore_ascii_case(wanted))
}
