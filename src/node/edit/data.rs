//! Edits of values: in data fences, the config and the metadata.

use std::borrow::Cow;

use super::outcome::to_stored;
use super::verify::disturbs;
use super::{Edit, Edited};
use crate::error::Result;
use crate::formats::splice::{self, Splice};
use crate::formats::yaml::{Action, Change, Revision, WindowPatch};
use crate::formats::{Step, jsonc, yaml};
use crate::node::data::Parsed;
use crate::node::section::Named;
use crate::node::{Fence, Node};
use crate::value::{Map, Value};

/// What holds the value that a path names, or is to hold it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueSource {
    Fence(usize),
    /// The config's fence, which is made if it is missing.
    Config,
    /// Made if it is missing.
    FrontMatter,
    /// The `metadata` key of this fence.
    MetadataFence(usize),
}

/// Where a value is written in the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Storage {
    FrontMatter,
    Fence(usize),
}

impl Node {
    /// Empty front matter and an empty config are maps with no keys.
    pub(super) fn stored(&self, storage: Storage) -> Result<Cow<'_, Value>> {
        let (value, is_map) = match storage {
            Storage::FrontMatter => (Cow::Owned(self.front_matter_value()?), true),
            Storage::Fence(index) => {
                let fence = &self.fences[index];
                (
                    Cow::Borrowed(self.data(fence)?.value),
                    self.is_config(fence),
                )
            }
        };
        Ok(match *value {
            Value::Null if is_map => Cow::Owned(Map::new().into()),
            _ => value,
        })
    }

    /// The splices of the document that give a fence or the front matter this value.
    pub(super) fn revised(
        &self,
        storage: Storage,
        new: &Value,
        revision: &Revision,
    ) -> Result<Vec<Splice>> {
        let old = self.stored(storage)?;
        let change = Change {
            old: &old,
            new,
            steps: &[],
            action: Action::Revise(revision),
        };
        match (storage, &self.front_matter) {
            (Storage::FrontMatter, Some(front)) => self.patch_front_matter(front, &change),
            (Storage::Fence(index), _) if self.closing_marks(&self.fences[index]).is_some() => {
                let fence = &self.fences[index];
                let patch =
                    yaml::patch(&fence.data_lines(), fence.is_json(), self.bounds, &change)?;
                self.check_avoids_comments(fence, &patch)?;
                Ok(self.in_document(fence, &patch.splices))
            }
            _ => Err(disturbs()),
        }
    }

    /// The node with these keys of its config set, all in one step.
    pub(crate) fn persist(&self, values: &Map) -> Result<Self> {
        let persist = || {
            let stored = to_stored(values.clone().into(), true, self.bounds.nesting)?;
            let Some(entries) = stored.as_map().filter(|entries| !entries.is_empty()) else {
                return Ok(self.clone());
            };
            let mut new = self.stored_config()?.value.clone();
            new.extend(entries.clone().into_entries());
            let (node, index) = self.with_config_fence()?;
            let change = Change {
                old: node.data(&node.fences[index])?.value,
                new: &new.into(),
                steps: &[],
                action: Action::SetKeys(entries),
            };
            let fence = &node.fences[index];
            let patch = yaml::patch(&fence.data_lines(), fence.is_json(), self.bounds, &change)?;
            let persisted = node.with_patch(index, patch)?;
            self.check_still_works(&persisted)?;
            Ok(persisted)
        };
        persist().map_err(|error: crate::Error| error.in_node(&self.slug))
    }

    /// Where a key of the metadata is, or is to go.
    pub(super) fn metadata_source(&self, steps: &[Step]) -> Result<ValueSource> {
        let Some(index) = self.metadata_fence else {
            return Ok(ValueSource::FrontMatter);
        };
        let in_fence = self.data(&self.fences[index])?.value.get("metadata");
        let holds_key = |value: &Value| steps.first().and_then(|it| it.enter(value)).is_some();
        let is_in_fence = self.front_matter.is_none()
            || in_fence.is_some_and(holds_key) && !holds_key(&self.front_matter_value()?);
        Ok(if is_in_fence {
            ValueSource::MetadataFence(index)
        } else {
            ValueSource::FrontMatter
        })
    }

    pub(super) fn edit_value(
        &self,
        source: ValueSource,
        steps: &[Step],
        edit: &Edit,
    ) -> Result<Edited> {
        match source {
            ValueSource::Fence(index) => self.edit_fence_value(index, steps, edit, !edit.raw),
            ValueSource::Config => {
                let (node, index) = self.with_config_fence()?;
                node.edit_fence_value(index, steps, edit, !edit.raw)
            }
            // Nothing is substituted into metadata, so nothing in it is escaped.
            ValueSource::MetadataFence(index) => {
                let steps = [&[Step::Key("metadata".to_owned())], steps].concat();
                self.edit_fence_value(index, &steps, edit, false)
            }
            ValueSource::FrontMatter => self.edit_front_matter(steps, edit),
        }
    }

    fn edit_fence_value(
        &self,
        index: usize,
        steps: &[Step],
        edit: &Edit,
        escapes: bool,
    ) -> Result<Edited> {
        let old = self.stored(Storage::Fence(index))?;
        let outcome = edit.outcome(Value::clone(&old), steps, escapes, self.bounds.nesting)?;
        let fence = &self.fences[index];
        let lines = fence.data_lines();
        let change = outcome.change_from(&old);
        if let Some(window) = WindowPatch::of(&lines, fence.is_json(), self.bounds, &change) {
            let node = self.with_patch(index, window.into_patched(outcome.root))?;
            let sum = outcome.sum;
            return Ok(Edited { node, sum });
        }
        let proposal = yaml::propose(&lines, fence.is_json(), &change)?;
        // The intended value is freed first, or a large one would be in memory three times.
        let sum = outcome.into_sum();
        let node = self.with_patch(index, proposal.verify(self.bounds)?)?;
        Ok(Edited { node, sum })
    }

    /// A patch sees a `jsonc` fence without its comments, and may have written into one.
    fn check_avoids_comments(&self, fence: &Fence, patch: &yaml::Patched) -> Result<()> {
        if fence.is_jsonc() {
            let body = fence.body_lines();
            let patched = jsonc::blanked(&splice::apply(&body, 0..body.len(), &patch.splices));
            if yaml::read(&patched, true, self.bounds, 1).ok().as_ref() != Some(&patch.value) {
                return Err(super::refuse("a comment is in the way of this change"));
            }
        }
        Ok(())
    }

    fn with_patch(&self, index: usize, patch: yaml::Patched) -> Result<Self> {
        let fence = &self.fences[index];
        self.check_avoids_comments(fence, &patch)?;
        let node = self.with_body(index, &patch.splices)?;
        // The new body is the text that the patch has just loaded, so it needs no second parse.
        let new = &node.fences[index];
        if new.body.ends_with('\n') && new.is_json() == fence.is_json() {
            new.parsed.get_or_init(|| Ok(Parsed::new(patch.value)));
        }
        Ok(node)
    }

    /// This node, or a copy that has gained an empty config, and the index of the config's fence.
    fn with_config_fence(&self) -> Result<(Cow<'_, Self>, usize)> {
        let node = match (self.config_fence()?, self.find("config")?) {
            (Some(_), _) | (_, Some(Named::Fence(_))) => Cow::Borrowed(self),
            (None, Some(Named::Section(index))) => Cow::Owned(self.with_fence(index, "yaml")?),
            (None, None) => {
                let (node, section) = self.with_section(0, "config")?;
                Cow::Owned(node.with_fence(section, "yaml")?)
            }
        };
        let index = node.config_fence()?.map(|fence| node.fence_on(fence.line));
        let index = index
            .ok_or_else(|| super::refuse("the fence labelled `config` is neither YAML nor JSON"))?;
        Ok((node, index))
    }
}
