//! Pokes as a request, a command or an agent asks for them: one or several, perhaps as a preview.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::{Author, Pokes, Write};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Change, NodeRef};
use crate::node::{Edited, Node, Parameter};
use crate::runtime::Poke;
use crate::runtime::blocking::off_thread;
use crate::value::{Map, Value};

/// Some kinds of poke parse the node again, also in a batch.
const MAX_POKES: usize = 1000;

/// The way by which a poke came in, as the history records it.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum By {
    Command,
    Http,
    Agent,
}

impl By {
    pub(super) fn author(self) -> Author {
        match self {
            Self::Command => Author::Operator,
            Self::Http | Self::Agent => Author::Caller,
        }
    }
}

/// The pokes of one node that are saved together.
pub(crate) struct Batch {
    pub(super) slug: String,
    /// Each with its path as the caller wrote it.
    pub(super) pokes: Vec<(String, Write)>,
    pub(super) context: Option<String>,
    pub(super) by: By,
    /// Whether they came as a list. The reply is then a list too, and an error names its poke.
    is_list: bool,
    is_dry_run: bool,
    /// The value of an `If-Match` header.
    pub if_match: Option<String>,
    /// The name of the key that sent it.
    pub caller: Option<String>,
}

fn malformed(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}

pub(crate) fn take_text(fields: &mut Map, key: &str) -> Result<Option<String>> {
    match fields.remove(key) {
        Some(Value::String(text)) => Ok(Some(text)),
        Some(other) => Err(malformed(format!(
            "`{key}` is a string, not {}",
            other.describe()
        ))),
        None => Ok(None),
    }
}

impl Batch {
    /// From the body of `POST /api/poke/{slug}`. With `makes_sections`, a poke that doesn't say
    /// otherwise makes a missing section, though not a node.
    pub fn read(slug: &str, mut fields: Map, by: By, makes_sections: bool) -> Result<Self> {
        let is_dry_run = match fields.remove("dry_run").unwrap_or_default() {
            Value::Null => false,
            Value::Bool(flag) => flag,
            _ => return Err(malformed("`dry_run` is true or false")),
        };
        let mut contexts = Vec::from_iter(fields.remove("context"));
        let list = fields.remove("pokes").filter(|it| *it != Value::Null);
        let is_list = list.is_some();
        let other_key = fields.keys().next().map(String::from);
        let items = match (list, other_key) {
            (None, _) => vec![fields.into()],
            (Some(_), Some(key)) => {
                return Err(malformed(format!(
                    "`{key}` belongs inside one of the `pokes`"
                )));
            }
            (Some(Value::List(items)), _) if !items.is_empty() => items,
            _ => return Err(malformed("`pokes` is a list of one poke or more")),
        };
        if items.len() > MAX_POKES {
            let message = format!("a batch holds at most {MAX_POKES} pokes");
            return Err(ErrorKind::TooLarge.because(message));
        }
        let mut pokes = Vec::new();
        for (number, item) in (1..).zip(items) {
            let poke = match item {
                Value::Map(mut fields) => {
                    contexts.extend(fields.remove("context"));
                    read_poke(slug, fields, by, makes_sections)
                }
                other => Err(malformed(format!(
                    "a poke is a map, not {}",
                    other.describe()
                ))),
            };
            pokes.push(poke.map_err(|error| match is_list {
                true => error.context(format_args!("poke {number}")),
                false => error,
            })?);
        }
        contexts.retain(|note| *note != Value::Null);
        let contexts: Vec<_> = contexts.iter().map(Value::to_text).collect();
        Ok(Self {
            slug: slug.to_owned(),
            pokes,
            context: (!contexts.is_empty()).then(|| contexts.join("; ")),
            by,
            is_list,
            is_dry_run,
            if_match: None,
            caller: None,
        })
    }

    /// For the history: all the paths, and their common operation or else `batch`.
    pub(super) fn summary(&self) -> (String, &'static str) {
        let paths: Vec<_> = self.pokes.iter().map(|(path, _)| path.as_str()).collect();
        let names = self.pokes.iter().map(|(_, it)| it.edit.operation.name());
        let shared = names.reduce(|one, next| if one == next { one } else { "batch" });
        (paths.join(", "), shared.unwrap_or_default())
    }

    pub(super) fn creates_node(&self) -> bool {
        !self.needs_node() && self.pokes.iter().any(|(_, write)| write.create_node)
    }

    fn needs_node(&self) -> bool {
        (self.if_match.as_deref()).is_some_and(|tags| tags.trim() == "*")
    }

    fn reply(&self, node: &NodeRef, sums: Vec<Option<Value>>) -> Map {
        let mut outcomes = (self.pokes.iter().zip(sums)).map(|((path, write), sum)| {
            let mut outcome = map! {"path" => &**path, "operation" => write.edit.operation.name()};
            outcome.extend(sum.map(|sum| ("value", sum)));
            outcome
        });
        let mut reply = map! {"slug" => node.slug()};
        match self.is_list {
            true => drop(reply.insert("pokes", outcomes.collect::<Value>())),
            false => reply.extend(outcomes.next().unwrap_or_default().into_entries()),
        }
        reply.insert("etag", node.etag());
        reply
    }
}

fn read_poke(slug: &str, mut fields: Map, by: By, makes_sections: bool) -> Result<(String, Write)> {
    let path = take_text(&mut fields, "path")?.ok_or_else(|| malformed("a poke needs a `path`"))?;
    let value = match (take_text(&mut fields, "text")?, fields.remove("value")) {
        (Some(_), Some(_)) => return Err(malformed("a poke has a `value` or a `text`, not both")),
        (text, value) => text.map(Parameter::Text).or(value.map(Parameter::Value)),
    };
    let says_create = fields.get("create").is_some_and(|it| *it != Value::Null);
    let poke = Poke::from_options(Value::Null, fields)?.with_value(value)?;
    let mut write = poke.at((slug, &path))?;
    write.edit.create |= makes_sections && !says_create;
    write.author = by.author();
    Ok((path, write))
}

impl Pokes {
    /// Saves all the pokes or none, and gives the reply of the HTTP API.
    pub(crate) async fn apply_batch(self: &Arc<Self>, mut batch: Batch) -> Result<Map> {
        // The history goes by the name as the file has it.
        batch.slug = self.store.spelling(&batch.slug).into_owned();
        // Otherwise a whole address in the slug's place could create a file of that name.
        if batch.slug.contains(':') && !self.store.exists(&batch.slug) {
            let message = format!("`{}` is not a slug: it holds a colon", batch.slug);
            return Err(malformed(message));
        }
        if batch.needs_node() && !self.store.exists(&batch.slug) {
            let message = format!("there is no node `{}` for `If-Match: *`", batch.slug);
            return Err(ErrorKind::Stale.because(message));
        }
        let deadline = self.limits.deadline();
        let (batch, sums) = (Arc::new(batch), Arc::default());
        let change = self.change_for(batch.clone(), Arc::clone(&sums), deadline);
        if batch.is_dry_run {
            let previewed: Result<(NodeRef, String)> = self.preview(&batch, change, deadline).await;
            let (old, diff) = previewed?;
            let mut reply = batch.reply(&old, std::mem::take(&mut sums.lock()));
            reply.insert("diff", diff);
            return Ok(reply);
        }
        let saving = self.save_and_remember(&batch, change, deadline);
        let saved = saving.await?;
        let (slug, (path, operation)) = (&*batch.slug, batch.summary());
        let caller = batch.caller.as_deref();
        match (&batch.context, batch.by) {
            (_, By::Command) => {}
            (Some(note), _) => tracing::info!(slug, path, operation, caller, note, "poked"),
            (None, _) => tracing::debug!(slug, path, operation, caller, "poked"),
        }
        Ok(batch.reply(&saved.node, std::mem::take(&mut sums.lock())))
    }

    /// What the folder applies under the file's lock. It puts each increment's sum in `sums`.
    fn change_for(
        &self,
        batch: Arc<Batch>,
        sums: Arc<Mutex<Vec<Option<Value>>>>,
        deadline: Instant,
    ) -> Change {
        let guard = self.guard(batch.by.author());
        Box::new(move |old: &NodeRef| {
            if let Some(wanted) = &batch.if_match {
                old.check_etag(wanted)?;
            }
            let edits: Vec<_> = batch.pokes.iter().map(|(_, write)| &write.edit).collect();
            let name_the_poke = |(index, error): (usize, Error)| {
                let (number, path) = (index + 1, &batch.pokes[index].0);
                match batch.is_list && error.kind() != ErrorKind::Timeout {
                    true => error.context(format_args!("poke {number}, of `{path}`")),
                    false => error,
                }
            };
            let (node, found) = (old.edit_all(&edits, &guard, deadline)).map_err(name_the_poke)?;
            *sums.lock() = found;
            Ok(Edited { node, sum: None })
        })
    }

    /// The node as it is, and what the change would do to it.
    async fn preview(
        &self,
        batch: &Batch,
        change: Change,
        deadline: Instant,
    ) -> Result<(NodeRef, String)> {
        let slug = &batch.slug;
        let old = match self.store.node(slug) {
            Err(error) if error.kind() == ErrorKind::NotFound && batch.creates_node() => {
                NodeRef::new(Node::parse(
                    slug,
                    b"",
                    &self.limits,
                    crate::engines::dialect,
                )?)
            }
            found => found?,
        };
        let _memory = self.memory_to_change(slug, deadline).await?;
        let previewing = off_thread(move || {
            let new = change(&old).map_err(|error| error.in_node(old.slug()))?;
            old.check_overrides_kept(&new.node)?;
            let file = format!("{}.md", old.slug());
            let diff = crate::formats::diff::unified(&file, old.text(), new.node.text());
            Ok((old, diff))
        });
        previewing.await
    }
}
