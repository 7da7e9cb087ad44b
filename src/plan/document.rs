//! Reads a plan, and settles each step's settings from the first source that is present.

use std::sync::Arc;

use super::connection::Connection;
use super::execution::{Block, Execution};
use super::fields::{Fields, Problems, refuse};
use super::outline::{self, Outline};
use super::sha256;
use super::texts::Texts;
use crate::error::Result;
use crate::formats::{json, yaml};
use crate::limits::Limits;
use crate::value::Value;

/// The format that this program writes, and the newest that it reads.
pub(super) const VERSION: i64 = 1;

const STEP_KEYS: [&str; 12] = [
    "id",
    "tool",
    "platform",
    "category",
    "inputs",
    "targets",
    "depends_on",
    "requires_credentials",
    "execution_location",
    "tool_metadata",
    "metadata_source",
    "execution",
];

/// A plan whose form has been checked.
pub(crate) struct Plan {
    pub(super) steps: Vec<Step>,
    /// For each step, the positions of those that wait for it.
    pub(super) dependents: Vec<Vec<usize>>,
    /// Absent from a plan that was written elsewhere, until the planner completes it.
    pub(super) texts: Option<Arc<Texts>>,
    /// A hash of the plan as it was given, whatever its spacing.
    pub(super) digest: String,
}

pub(super) struct Step {
    pub outline: Outline,
    pub tool: String,
    pub execution: Execution,
    /// `plan`, `execution` or `inferred`.
    pub source: &'static str,
}

/// Reads a draft or a plan. JSON may hold characters that YAML refuses, so it is tried first.
pub(crate) fn parse_document(text: &str, limits: &Limits) -> Result<Value> {
    json::parse(text.as_bytes(), limits.nesting).or_else(|_| yaml::parse(text, limits))
}

impl Plan {
    pub fn read(document: &Value) -> Result<Self> {
        check_version(document)?;
        let problems = Problems::default();
        let fields = Fields::of(document, "the plan", &problems);
        let fields = fields.mainly(&["version", "steps", "bundle"]);
        let steps: Vec<Step> = outline::steps_of(&fields)
            .into_iter()
            .zip(1..)
            .map(|(fields, number)| Step::read(fields, number))
            .collect();
        let outlines: Vec<_> = steps.iter().map(|step| &step.outline).collect();
        let dependents = outline::dependents(&outlines, &problems);
        let read_texts = |_| Arc::new(Texts::read(fields.inner("bundle")));
        let texts = fields.get("bundle").map(read_texts);
        problems.finish()?;
        Ok(Self {
            steps,
            dependents,
            texts,
            digest: sha256(&document.to_string()),
        })
    }
}

pub(super) fn check_version(document: &Value) -> Result<()> {
    match document.get("version") {
        None | Some(Value::Null) => Ok(()),
        Some(given) if given.to_text().parse() == Ok(VERSION as f64) => Ok(()),
        Some(other) => Err(refuse(format!(
            "this is in format version {other}, and this moonfence reads version {VERSION}"
        ))
        .with_hint("upgrade moonfence, or plan again with this one")),
    }
}

impl Step {
    /// A step without an id goes by its `number`.
    fn read(fields: Fields<'_>, number: usize) -> Self {
        let fields = fields.mainly(&STEP_KEYS);
        if fields.get("select").is_some() && fields.get("tool").is_none() {
            let hint = "turn a draft into a plan with `moonfence plan`";
            fields.add(refuse("a plan's step can't `select` its tool").with_hint(hint));
        } else {
            fields.require("tool");
        }
        let tool = fields.name("tool").unwrap_or_default();
        let [platform, category] = ["platform", "category"].map(|key| fields.name_or_blank(key));
        let guess = Connection::infer(&tool, platform.as_deref(), category.as_deref());

        let mut own = Block::read(fields.inner("tool_metadata"));
        if let Some(flag) = fields.flag("requires_credentials") {
            own.get_or_insert_default().requires_credentials = Some(flag);
        }
        let later = || Block::read(fields.inner("execution"));
        let (block, source) = match own {
            // The plan's own connection wins, so faults in the tool's block are not reported.
            Some(own) if own.connection.is_some() => (own, "plan"),
            Some(own) => (own.or_connection_of(later().as_ref()), "plan"),
            None => later().map_or((Block::default(), "inferred"), |it| (it, "execution")),
        };
        let mut block = block.or_connection_of(Some(&Block::inferred(guess)));
        block.location = fields
            .name_or_blank("execution_location")
            .or(block.location);
        let id = fields.name("id").unwrap_or_else(|| number.to_string());
        Self {
            outline: Outline::read(id, &fields),
            execution: block.settle(&fields),
            tool,
            source,
        }
    }
}
