//! Turns a draft into a plan. This is the only part of plans that reads the nodes folder.

pub(super) mod gather;
mod select;

use std::sync::Arc;

use super::connection::Connection;
use super::document::{Plan, Step, VERSION, check_version};
use super::execution::{Block, Execution};
use super::fields::{Fields, Problems, refuse};
use super::inventory::Inventory;
use super::outline::{self, Outline, place_of};
use crate::error::{ErrorKind, Result};
use crate::limits::describe_size;
use crate::node::{Node, Parameter};
use crate::runtime::{Runtime, entry_of};
use crate::value::{Map, Value};
use select::{Summaries, Tool};

const STEP_KEYS: [&str; 8] = [
    "id",
    "description",
    "tool",
    "select",
    "targets",
    "inputs",
    "depends_on",
    "execution",
];

pub(crate) struct Planner<'a> {
    pub runtime: &'a Runtime,
    /// If there is one, targets are checked against it.
    pub inventory: Option<&'a Inventory>,
    /// Whether inference is refused.
    pub strict: bool,
}

impl Planner<'_> {
    /// The plan, or one error that tells of every problem.
    pub async fn plan(&self, draft: &Value) -> Result<Value> {
        check_version(draft)?;
        let problems = Problems::default();
        let summaries = Summaries::new();
        let draft = Fields::of(draft, "the draft", &problems);
        let draft = draft.only(&["version", "description", "steps"]);

        let (mut outlines, mut tools, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for fields in outline::steps_of(&draft) {
            let fields = fields.only(&STEP_KEYS);
            let id = fields.require("id").name("id").unwrap_or_default();
            let outline = Outline::read(id, &fields);
            if let Some(inventory) = self.inventory {
                inventory.expand(&outline.targets, &fields.place, &problems);
            }
            if let Some(tool) = select::choose(self.runtime, &summaries, &fields) {
                steps.push(self.enrich(&outline, &tool, &fields));
                self.try_out(&outline, &tool.node, &fields).await;
                tools.push(tool.node);
            }
            outlines.push(outline);
        }
        outline::dependents(&outlines.iter().collect::<Vec<_>>(), &problems);
        let texts = gather::texts(self.runtime, tools, &problems);
        problems.finish()?;

        let plan = map! {"version" => VERSION, "steps" => steps, "bundle" => texts.to_value()};
        let (plan, limit) = (Value::from(plan), self.runtime.limits().output_size);
        if plan.footprint() > limit {
            let message = format!("the plan is over {}", describe_size(limit));
            return Err(ErrorKind::Limit
                .because(message)
                .with_hint("raise --max-output"));
        }
        Ok(plan)
    }

    /// The step as the plan has it.
    fn enrich(&self, outline: &Outline, tool: &Tool, fields: &Fields<'_>) -> Map {
        let problems_before = fields.problems.count();
        let (execution, declared) = self.settle(tool, fields);
        // If the settings were refused, further checks would only repeat that problem.
        if fields.problems.count() == problems_before {
            check_fit(outline, &tool.node, &execution, fields);
        }
        let source = declared.as_ref().map_or("inferred", |_| "declared");
        let (step, slug) = (outline.id.as_str(), tool.node.slug());
        let connection = execution.connection.name();
        tracing::debug!(
            step,
            tool = slug,
            connection,
            metadata_source = source,
            "planned"
        );

        let settled = execution.to_map();
        let mut metadata = declared.unwrap_or_else(|| settled.clone());
        let named = metadata.get("connection").and_then(|it| it.get("type"));
        if named.is_none() {
            metadata.insert("connection", settled.get("connection").cloned());
        }
        map! {
            "id" => step,
            "tool" => slug,
            "platform" => tool.platform.clone(),
            "category" => tool.category.clone(),
            "inputs" => outline.inputs.clone(),
            "targets" => outline.targets.clone(),
            "depends_on" => outline.depends_on.clone(),
            "requires_credentials" => execution.requires_credentials,
            "execution_location" => execution.location,
            "tool_metadata" => metadata,
            "metadata_source" => source,
        }
    }

    /// The step's settings, and the block that declared them: the tool's, else the draft's.
    fn settle(&self, tool: &Tool, fields: &Fields<'_>) -> (Execution, Option<Map>) {
        let slug = tool.node.slug();
        let place = format!("{}, the `execution` of `{slug}`", fields.place);
        let of_tool = Block::read(Fields::of(&tool.execution, place, fields.problems));
        let (block, declared) = match (of_tool, Block::read(fields.inner("execution"))) {
            (Some(block), later) => {
                if later.is_some() {
                    let place = &fields.place;
                    tracing::warn!("{place}: the tool's own `execution` comes before the step's");
                }
                (
                    block.or_connection_of(later.as_ref()),
                    Some(&tool.execution),
                )
            }
            (None, Some(block)) => (block, fields.get("execution")),
            (None, None) => (Block::default(), None),
        };
        let guess = Connection::infer(slug, tool.platform.as_deref(), tool.category.as_deref());
        let is_guessed = block.connection.is_none() && guess != Connection::Local;
        if self.strict && (declared.is_none() || is_guessed) {
            let message = format!("--strict refuses to infer the connection of `{slug}`");
            let hint = format!(
                "declare `execution: {{connection: {{type: {}}}}}`",
                guess.name()
            );
            fields.add(refuse(message).with_hint(hint));
        }
        let block = block.or_connection_of(Some(&Block::inferred(guess)));
        (
            block.settle(fields),
            declared.and_then(Value::as_map).cloned(),
        )
    }

    /// Finds, without running it, what would stop the tool on every target.
    async fn try_out(&self, outline: &Outline, node: &Node, fields: &Fields<'_>) {
        if let Ok(fence) = entry_of(node, "")
            && let Err(error) = self.runtime.checker().compile(node, fence).await
            // Only a syntax error counts: the target may have a Python that this machine lacks.
            && error.kind() == ErrorKind::BadNode
        {
            fields.add(error);
        }
        if !outline.has_references {
            let inputs = Parameter::all_of(outline.inputs.clone());
            fields.check(self.runtime.checker().check_parameters(node, inputs));
        }
    }
}

fn check_fit(outline: &Outline, node: &Node, execution: &Execution, fields: &Fields<'_>) {
    let has_targets = !outline.targets.is_empty();
    if let Ok(fence) = entry_of(node, "") {
        let fit = execution.connection.check(fence, has_targets);
        fields.check(fit.map_err(|error| error.at(node.slug(), fence.line)));
    }
    if execution.needs_target() && !has_targets {
        let message = format!("`{}` needs a target, and the step names none", node.slug());
        fields.add(refuse(message).with_hint("list hosts or groups under `targets`"));
    }
}

/// Adds the text of its tools to a plan that another program wrote. Their metadata is not consulted.
pub(crate) fn complete(mut plan: Plan, runtime: impl FnOnce() -> Runtime) -> Result<Plan> {
    if plan.texts.is_some() {
        return Ok(plan);
    }
    let (runtime, problems) = (runtime(), Problems::default());
    let find = |step: &Step| {
        let tool = select::named(&runtime, &step.tool);
        problems.check(&place_of(&step.outline.id), tool)
    };
    let tools = plan.steps.iter().filter_map(find).collect();
    plan.texts = Some(Arc::new(gather::texts(&runtime, tools, &problems)));
    problems.finish().map(|()| plan)
}
