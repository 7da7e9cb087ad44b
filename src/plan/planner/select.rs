//! Finds a step's tool, by its name or by its metadata.

use std::sync::{Arc, OnceLock};

use crate::error::{ErrorKind, Result};
use crate::folder::{NodeRef, Summary};
use crate::formats::one_or_many;
use crate::plan::fields::{Fields, listed, refuse};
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
    /// Every node, read when a step first selects.
    tools: OnceLock<Vec<Arc<Summary>>>,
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
        let metadata = step.note(node.metadata())?;
        let place = format!("{}, the tool `{}`", step.place, node.slug());
        let tool = Fields::of(&Value::Null, place, step.problems);
        Some(Tool {
            platform: tool.note(metadata.platform.get()).flatten().cloned(),
            category: tool.note(metadata.category.get()).flatten().cloned(),
            execution: metadata.execution.clone(),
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
        let criteria = CRITERIA.map(|key| select.names(key));
        if select.problems.count() > problems_before {
            return None;
        }
        let tools = self.tools.get_or_init(|| self.runtime.summaries());
        let fits = |tool: &&Arc<Summary>| {
            let written = tool.metadata.as_ref().map_or([&None; 3], |it| {
                [&it.platform.written, &it.category.written, &it.tags.written]
            });
            let mut pairs = written.into_iter().zip(&criteria);
            tool.is_graphnode && pairs.all(|(value, names)| names.iter().all(|it| has(value, it)))
        };
        let wanted = Value::from(select.map.clone());
        let error = match tools.iter().filter(fits).collect::<Vec<_>>()[..] {
            [only] => return select.note(self.runtime.node(&only.slug)),
            [] => refuse(format!("no tool matches {wanted}")),
            ref many => {
                let slugs = listed(many.iter().map(|tool| &tool.slug));
                refuse(format!("{} tools match {wanted}: {slugs}", many.len()))
                    .with_hint("add `tags`, or name one with `tool`")
            }
        };
        select.note(Err(error))
    }
}

fn has(written: &Option<Value>, wanted: &str) -> bool {
    let mut values = written.iter().flat_map(one_or_many);
    values.any(|value| value.to_text().eq_ignore_ascii_case(wanted))
}
