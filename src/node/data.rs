//! What a node holds as values: data fences, config, metadata and the template.

use std::sync::Arc;

use super::section::{Named, trim_blank_lines};
use super::{Fence, FenceKind, Metadata, Node, is_conflict_copy};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{splice, yaml};
use crate::node::blocking;
use crate::value::{Map, Value};

static NO_CONFIG: Map = Map::new();

/// A fence's body as it is stored, before any substitution.
#[derive(Debug)]
pub(crate) struct Data<'a, T> {
    pub value: &'a T,
    /// Whether some string holds `${`.
    pub templated: bool,
    /// The line of the fence's opening marks.
    pub line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Template<'a> {
    /// Handlebars, or else Jinja2.
    pub handlebars: bool,
    pub source: &'a str,
    pub slug: &'a str,
    /// The line of the file on which the source starts.
    pub first_line: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Parsed {
    value: Value,
    templated: bool,
    pub footprint: usize,
}

impl Parsed {
    pub(super) fn new(value: Value) -> Self {
        let templated = !super::interpolation::templated(&value).is_empty();
        Self {
            footprint: value.footprint(),
            value,
            templated,
        }
    }
}

impl Node {
    /// The body of a data, call, `http:` or `aws:` fence of this node.
    pub(crate) fn data<'a>(&self, fence: &'a Fence) -> Result<Data<'a, Value>> {
        let parse = || {
            let strict = fence.is_jsonc().then(|| fence.data_lines());
            let body = strict.as_deref().unwrap_or(&fence.body);
            let value = yaml::read(body, fence.is_json(), self.bounds, fence.line + 1)
                .map_err(|error| error.in_node(&self.slug).on_line(fence.line))?;
            Ok(Parsed::new(value))
        };
        let parsed = (fence.parsed.get()).unwrap_or_else(|| {
            let size = fence.body.len();
            let parse = || blocking::within_budget(size, self.bounds.budget, parse);
            blocking::in_place(size, || fence.parsed.get_or_init(parse))
        });
        let parsed = parsed.as_ref().map_err(Error::clone)?;
        Ok(Data {
            value: &parsed.value,
            templated: parsed.templated,
            line: fence.line,
        })
    }

    /// A data fence's body with another value, in its own comments and layout where they can stay.
    pub(crate) fn data_rewritten(&self, fence: &Fence, new: &Value) -> Result<String> {
        let change = yaml::Change {
            old: self.data(fence)?.value,
            new,
            steps: &[],
            action: yaml::Action::Set,
        };
        let body = fence.body_lines();
        let patch = yaml::patch(&fence.data_lines(), fence.is_json(), self.bounds, &change);
        Ok(match patch {
            Ok(patch) => splice::apply(&body, 0..body.len(), &patch.splices),
            Err(_) if fence.is_json() => format!("{new:#}"),
            Err(_) => yaml::to_string(new),
        })
    }

    /// The defaults that count: the stored ones, with any `--override` laid over them.
    pub(crate) fn config(&self) -> Result<Data<'_, Map>> {
        let stored = self.stored_config()?;
        let Some(overridden) = &self.overridden else {
            return Ok(stored);
        };
        let parsed = overridden.config.as_ref().map_err(Error::clone)?;
        Ok(Data {
            value: self.expect_map("config", &parsed.value, stored.line)?,
            templated: parsed.templated,
            line: stored.line,
        })
    }

    /// The defaults as the file has them, which are empty if there is no `config`.
    pub(crate) fn stored_config(&self) -> Result<Data<'_, Map>> {
        let Some(fence) = self.config_fence()? else {
            return Ok(Data {
                value: &NO_CONFIG,
                templated: false,
                line: 1,
            });
        };
        let data = self.data(fence)?;
        Ok(Data {
            value: self.expect_map("config", data.value, data.line)?,
            templated: data.templated,
            line: data.line,
        })
    }

    pub(super) fn config_fence(&self) -> Result<Option<&Fence>> {
        let found = self.config_fence.get_or_init(|| self.find_config_fence());
        Ok(found.clone()?.map(|index| &self.fences[index]))
    }

    pub(super) fn is_config(&self, fence: &Fence) -> bool {
        matches!(self.config_fence(), Ok(Some(config)) if config.line == fence.line)
    }

    fn find_config_fence(&self) -> Result<Option<usize>> {
        let candidates = match self.find("config")? {
            Some(Named::Section(index)) => self.sections[index].fences.clone(),
            Some(Named::Fence(index)) => index..index + 1,
            None => return Ok(None),
        };
        Ok(self.first_data_fence(candidates.filter(|index| Some(*index) != self.metadata_fence)))
    }

    /// A `jsonc` fence beside other data is taken for an example.
    pub(super) fn first_data_fence(&self, among: impl Iterator<Item = usize>) -> Option<usize> {
        let data = among.filter(|index| self.fences[*index].kind == FenceKind::Data);
        data.min_by_key(|index| self.fences[*index].is_jsonc())
    }

    /// A fence without a type that stands in for `config`'s data, because it holds a map.
    pub(super) fn untyped_config_fence(&self) -> Option<usize> {
        // Not `config_fence`, which would cache "none" just before this fence becomes the config.
        let (Ok(Some(Named::Section(index))), Ok(None)) =
            (self.find("config"), self.find_config_fence())
        else {
            return None;
        };
        self.sections[index].fences.clone().find(|index| {
            let fence = &self.fences[*index];
            fence.info.is_empty() && self.data(fence).is_ok_and(|it| it.value.as_map().is_some())
        })
    }

    /// The metadata fence's keys and the front matter's, which win.
    pub(crate) fn metadata(&self) -> Result<&Arc<Metadata>> {
        let metadata = self.metadata.get_or_init(|| {
            let mut all = Map::new();
            if let Some(index) = self.metadata_fence {
                let data = self.data(&self.fences[index])?;
                let value = data.value.get("metadata").unwrap_or(&Value::Null);
                all = self.expect_map("metadata", value, data.line)?.clone();
            }
            let value = self.front_matter_value()?;
            let front = self.expect_map("front matter", &value, 1)?;
            all.extend(front.clone().into_entries());
            let mut metadata = Metadata::read(all);
            // A stale copy must not stay open to strangers once the original is closed.
            if is_conflict_copy(&self.slug) {
                (metadata.webhook, metadata.public, metadata.call_page) = (false, false, false);
            }
            Ok(Arc::new(metadata))
        });
        metadata.as_ref().map_err(Error::clone)
    }

    pub(super) fn front_matter_value(&self) -> Result<Value> {
        let Some(front) = &self.front_matter else {
            return self.check_front_matter_rules().map(|()| Value::Null);
        };
        let first_line = self.line_at(front.lines.start);
        let source = &self.text[front.lines.clone()];
        let value = match front.is_toml {
            true => crate::formats::toml::read(source, first_line),
            false => yaml::read(source, false, self.bounds, first_line),
        };
        value.map_err(|error| error.in_node(&self.slug))
    }

    /// For a text in which no front matter was found. Metadata keys right under a leading rule mean
    /// that a `---` is mistyped, and to read them as prose would silently switch them all off.
    pub(super) fn check_front_matter_rules(&self) -> Result<()> {
        let text = self.text.trim_start_matches('\n');
        if !text.starts_with(['-', '+']) {
            return Ok(());
        }
        let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let (rule, separator) = match text.starts_with('+') {
            true => ("+++", '='),
            false => ("---", ':'),
        };
        let first = first.trim_end();
        let has_metadata = || {
            let paragraphs = rest.split("\n\n").map(|it| keys_in(it, separator));
            let mut keys = paragraphs.take_while(|keys| !keys.is_empty()).flatten();
            keys.any(|key| Metadata::KEYS.iter().any(|(known, _)| *known == key))
        };
        if first.len() < 2 || !first.chars().all(|c| rule.contains(c)) || !has_metadata() {
            return Ok(());
        }
        let message = match first == rule {
            true => format!("the front matter has no closing `{rule}`"),
            false => format!("the front matter must open with `{rule}`, not `{first}`"),
        };
        let hint = "if this is a rule above prose, put a blank line under it";
        let error = ErrorKind::BadNode.because(message).with_hint(hint);
        Err(error.at(&self.slug, self.line_at(self.text.len() - text.len())))
    }

    fn expect_map<'a>(&self, what: &str, value: &'a Value, line: usize) -> Result<&'a Map> {
        match value {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(&NO_CONFIG),
            other => Err(ErrorKind::BadNode
                .because(format!("{what} must be a map, not {}", other.describe()))
                .with_hint(yaml::hint_for_map(other))
                .at(&self.slug, line)),
        }
    }

    /// What presents this node's results, if anything does. Its source may be blank.
    pub(crate) fn template(&self) -> Option<Template<'_>> {
        if let Some(index) = self.template_fence() {
            let fence = &self.fences[index];
            return Some(Template {
                handlebars: fence.type_name == "handlebars",
                source: &fence.body,
                slug: &self.slug,
                first_line: fence.line + 1,
            });
        }
        let Named::Section(index) = self.template_holder()? else {
            return None;
        };
        let section = &self.sections[index];
        let span = trim_blank_lines(&self.text, section.heading.end..section.end);
        Some(Template {
            handlebars: false,
            first_line: self.line_at(span.start),
            source: &self.text[span],
            slug: &self.slug,
        })
    }

    pub(super) fn template_fence(&self) -> Option<usize> {
        let mut candidates = match self.template_holder()? {
            Named::Section(index) => self.sections[index].fences.clone(),
            Named::Fence(index) => index..index + 1,
        };
        let is_typed = |index: &usize| self.fences[*index].kind == FenceKind::Template;
        let typed = candidates.clone().find(is_typed);
        typed.or_else(|| candidates.find(|index| !self.fences[*index].runnable))
    }

    /// The section or label called `template`. A node's title doesn't count.
    fn template_holder(&self) -> Option<Named> {
        let named = self.find("template").ok()??;
        (named != Named::Section(1) || !self.has_lone_title()).then_some(named)
    }
}

/// The single words that start a line and are followed by the separator.
fn keys_in(paragraph: &str, separator: char) -> Vec<&str> {
    let starts = paragraph.lines().filter_map(|it| it.split_once(separator));
    let keys = starts.map(|(key, _)| key.trim_end());
    keys.filter(|key| !key.contains(' ')).collect()
}
