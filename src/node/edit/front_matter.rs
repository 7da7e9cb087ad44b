//! Edits of the front matter, in its own language.

use super::{Edit, Edited, refuse};
use crate::error::Result;
use crate::formats::splice::Splice;
use crate::formats::{Step, yaml};
use crate::node::Node;
use crate::value::{Map, Value};

impl Node {
    pub(super) fn edit_front_matter(&self, steps: &[Step], edit: &Edit) -> Result<Edited> {
        let Some(front) = &self.front_matter else {
            return self.with_front_matter()?.edit_front_matter(steps, edit);
        };
        let old = match self.front_matter_value()? {
            Value::Null => Map::new().into(),
            value => value,
        };
        let outcome = edit.outcome(&old, steps, false, self.bounds.nesting)?;
        let (text, change) = (&self.text[front.lines.clone()], outcome.change_from(&old));
        let mut splices: Vec<Splice> = match front.is_toml {
            true => crate::formats::toml::patch(text, &change)?,
            false => yaml::patch(text, false, self.bounds, &change)?.splices,
        };
        for Splice { span, .. } in &mut splices {
            *span = front.lines.start + span.start..front.lines.start + span.end;
        }
        let node = self.rewritten(front.lines.clone(), splices)?;
        Ok(outcome.edited(node))
    }

    /// Front matter above another tool's would turn that into prose.
    fn with_front_matter(&self) -> Result<Self> {
        let first = self
            .text
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default()
            .trim_end();
        let names_language = (first.strip_prefix("---"))
            .is_some_and(|rest| rest.trim_start().starts_with(char::is_alphabetic));
        if names_language || matches!(first, "{" | ";;;" | "+++") || first.starts_with("{\"") {
            return Err(
                refuse("the file starts with front matter of a kind that can't be poked")
                    .with_hint(
                        "write it as YAML between `---` lines, or as TOML between `+++` lines",
                    )
                    .at(&self.slug, 1),
            );
        }
        self.rewritten(0..0, vec![Splice::insert(0, "---\n---\n")])
    }
}
