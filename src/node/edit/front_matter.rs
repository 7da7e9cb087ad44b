//! Edits of the front matter, in its own language.

use super::data::Storage;
use super::{Edit, Edited, refuse};
use crate::error::Result;
use crate::formats::splice::Splice;
use crate::formats::{Step, yaml};
use crate::node::{FrontMatter, Node};
use crate::value::Value;

impl Node {
    pub(super) fn edit_front_matter(&self, steps: &[Step], edit: &Edit) -> Result<Edited> {
        let Some(front) = &self.front_matter else {
            return self.with_front_matter()?.edit_front_matter(steps, edit);
        };
        let old = self.stored(Storage::FrontMatter)?;
        let outcome = edit.outcome(Value::clone(&old), steps, false, self.bounds.nesting)?;
        let splices = self.patch_front_matter(front, &outcome.change_from(&old))?;
        let node = self.rewritten(front.lines.clone(), splices)?;
        let sum = outcome.into_sum();
        Ok(Edited { node, sum })
    }

    /// The splices of the document that make a change.
    pub(super) fn patch_front_matter(
        &self,
        front: &FrontMatter,
        change: &yaml::Change<'_>,
    ) -> Result<Vec<Splice>> {
        let text = &self.text[front.lines.clone()];
        let mut splices: Vec<Splice> = match front.is_toml {
            true => crate::formats::toml::patch(text, change)?,
            false => yaml::patch(text, false, self.bounds, change)?.splices,
        };
        for Splice { span, .. } in &mut splices {
            *span = front.lines.start + span.start..front.lines.start + span.end;
        }
        Ok(splices)
    }

    /// The node with empty front matter. It refuses a file that starts with another tool's kind, such
    /// as JSON, which would become prose once it no longer stood first.
    fn with_front_matter(&self) -> Result<Self> {
        self.check_front_matter_rules()?;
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
