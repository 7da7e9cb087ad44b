//! Finds a step's tool, by its name or by its metadata.

use std::sync::{Arc, OnceLock};

use crate::error::{ErrorKind, Result};
use crate::folder::{NodeRef, Summary};
use crate::formats::one_or_many;
use crate::plan::fields::{Fields, listed, refuse};
use crate::runtime::{Runtime, entry_of};
use crate::value::Value;

const CRITERIA: [&str; 3] = ["platform", "category", "tags"];

pub(super) struct Tool {
    pub node: NodeRef,
    pub platform: Option<String>,
    pub category: Option<String>,
    pub execution: Value,
}

/// Every node, read when a step first selects.
pub(super) type Summaries = OnceLock<Vec<Arc<Summary>>>;

pub(super) fn choose(runtime: &Runtime, all: &Summaries, step: &Fields<'_>) -> Option<Tool> {
    let node = match (step.get("tool"), step.get("select")) {
        (Some(_), None) => step.check(named(runtime, &step.name("tool")?))?,
        (None, Some(_)) => selected(runtime, all, step.inner("select"))?,
        _ => return step.check(Err(refuse("a step has either `tool` or `select`"))),
    };
    let metadata = step.check(node.metadata())?;
    let place = format!("{}, the tool `{}`", step.place, node.slug());
    let read =
        |field: Result<Option<&String>>| step.problems.check(&place, field).flatten().cloned();
    Some(Tool {
        platform: read(metadata.platform.get()),
        category: read(metadata.category.get()),
        execution: metadata.execution.clone(),
        node: node.clone(),
    })
}

pub(super) fn named(runtime: &Runtime, slug: &str) -> Result<NodeRef> {
    let found = runtime.store().node(slug);
    let node = found.map_err(|error| match error.kind() {
        ErrorKind::NotFound => error
            .restated(format!("there is no tool `{slug}`"))
            .with_kind(ErrorKind::BadRequest),
        _ => error,
    })?;
    let entry = entry_of(&node, "");
    entry.map_err(|error| error.context(format_args!("`{slug}` is not a tool")))?;
    Ok(node)
}

fn selected(runtime: &Runtime, all: &Summaries, select: Fields<'_>) -> Option<NodeRef> {
    let problems_before = select.problems.count();
    let select = select.only(&CRITERIA);
    let criteria = CRITERIA.map(|key| select.names(key));
    if select.problems.count() > problems_before {
        return None;
    }
    let tools = all.get_or_init(|| runtime.catalogue().summaries());
    let fits = |tool: &&Arc<Summary>| {
        let written = tool.metadata.as_ref().map_or([&None; 3], |it| {
            [&it.platform.written, &it.category.written, &it.tags.written]
        });
        let mut pairs = written.into_iter().zip(&criteria);
        tool.is_graphnode && pairs.all(|(value, names)| names.iter().all(|it| has(value, it)))
    };
    let wanted = Value::from(select.map.clone());
    let error = match tools.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => return select.check(runtime.store().node(&only.slug)),
        [] => refuse(format!("no tool matches {wanted}")),
        ref many => {
            let slugs = listed(many.iter().map(|tool| &tool.slug));
            refuse(format!("{} tools match {wanted}: {slugs}", many.len()))
                .with_hint("add `tags`, or name one with `tool`")
        }
    };
    select.check(Err(error))
}

fn has(written: &Option<Value>, wanted: &str) -> bool {
    let mut values = written.iter().flat_map(one_or_many);
    values.any(|value| value.to_text().eq_ignore_ascii_case(wanted))
}
