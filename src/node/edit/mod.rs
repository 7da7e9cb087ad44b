//! Pokes, as text in and text out. Every edit is parsed again and compared with what was meant.

mod batch;
mod body;
mod create;
mod data;
mod front_matter;
mod guard;
mod joining;
mod listing;
mod outcome;
mod prose;
mod request;
mod sections;
mod undo;
mod verify;

pub(crate) use request::{Edit, Edited, Operation};
pub(crate) use undo::Patch;

use super::address::Root;
use super::lookup::without_fence_type;
use super::section::{Named, normalise};
use super::{Fence, FenceKind, Node};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Step, one_or_many};
use crate::value::Value;
use data::ValueSource;
use prose::Prose;

/// What a path means to an edit.
enum Target<'p> {
    Value(ValueSource, &'p [Step]),
    /// A fence's body, as text.
    Code(usize),
    Prose(Prose),
    Listing(Box<super::Listing<'p>>, &'p [Step]),
    /// A section or a fence that is to be deleted.
    Whole(Named),
    /// The steps don't exist in this section, which may be the whole body.
    Missing(usize, &'p [Step]),
}

impl Node {
    /// The node after a poke. Only the bytes of the value differ.
    pub(crate) fn edit(&self, edit: &Edit) -> Result<Edited> {
        let edited = self.edit_unchecked(edit).and_then(|edited| {
            self.check_still_works(&edited.node)?;
            Ok(edited)
        });
        edited.map_err(|error| error.in_node(&self.slug))
    }

    fn edit_unchecked(&self, edit: &Edit) -> Result<Edited> {
        let node = match self.target(edit)? {
            Target::Value(source, steps) => return self.edit_value(source, steps, edit),
            Target::Listing(listing, steps) => return listing.edit(steps, edit),
            Target::Missing(section, steps) => return self.edit_missing(section, steps, edit),
            Target::Code(_) | Target::Prose(_) if edit.deletes_one() => {
                return Err(edit.has_no_items());
            }
            Target::Code(fence) => self.edit_code(fence, edit)?,
            Target::Prose(prose) => self.edit_prose(prose, edit)?,
            Target::Whole(named) => {
                self.check_whole_is_expected(named, edit)?;
                self.delete(named)?
            }
        };
        Ok(Edited { node, sum: None })
    }

    fn target<'p>(&'p self, edit: &'p Edit) -> Result<Target<'p>> {
        let path = &edit.path;
        if path.steps.len() > self.bounds.nesting {
            let message = format!("the path is more than {} levels deep", self.bounds.nesting);
            return Err(ErrorKind::Limit.because(message));
        }
        match path.root {
            Root::Meta => {
                let source = self.metadata_source(&path.steps)?;
                return Ok(Target::Value(source, &path.steps));
            }
            Root::Outline | Root::History | Root::Links | Root::Last | Root::Runs => {
                return Err(refuse(format!("`{path}` can be read, but not poked")));
            }
            Root::Content => return Ok(Target::Prose(Prose::Document)),
            Root::Document if self.is_whole_document(path) => {
                return match self.has_section("content") {
                    true => Err(ErrorKind::Ambiguous
                        .because("`content` is both the whole document and a section of it")
                        .with_hint(
                            "write `Content` for the section, or `.content` for the document",
                        )),
                    false => Ok(Target::Prose(Prose::Document)),
                };
            }
            Root::Document => {}
        }
        let (named, rest) = self.follow(&path.steps)?;
        // Beside a query of the type `tasks`, an added task starts a list and isn't put in the query.
        if let (Some(Named::Fence(index)), []) = (named, rest)
            && self.fences[index].kind == FenceKind::Other
            && self.fences[index].label.is_none()
            && let (above, name) = path.steps.split_at(path.steps.len() - 1)
            && let (section @ Some(_), []) = self.follow(above)?
            && let Some(listing) = self.listing(section, name).filter(|it| it.takes(&[], edit))
        {
            return Ok(Target::Listing(listing.into(), &[]));
        }
        if let Some(listing) = self
            .listing(named, rest)
            .filter(|it| it.takes(&rest[1..], edit))
        {
            return Ok(Target::Listing(listing.into(), &rest[1..]));
        }
        if let Some(Named::Section(index)) = named
            && edit.create
            && edit.operation != Operation::Delete
            && let (above, steps) = path.steps.split_at(path.steps.len() - rest.len() - 1)
            && self.only_resembles(index, &steps[0])
        {
            return Ok(match self.follow(above)? {
                (Some(Named::Section(parent)), []) => Target::Missing(parent, steps),
                _ => Target::Missing(0, steps),
            });
        }
        match (named, rest) {
            (Some(named), []) if edit.deletes_all() => Ok(Target::Whole(named)),
            (Some(Named::Fence(index)), rest) => self.fence_target(index, rest, edit),
            (Some(Named::Section(index)), rest) => self.section_target(index, rest, edit),
            (None, [Step::Key(name), rest @ ..]) if normalise(name) == "config" => {
                Ok(Target::Value(ValueSource::Config, without_fence_type(rest)))
            }
            (None, steps) => Ok(Target::Missing(0, steps)),
        }
    }

    fn section_target<'p>(
        &self,
        index: usize,
        rest: &'p [Step],
        edit: &Edit,
    ) -> Result<Target<'p>> {
        let is_text = matches!(rest, [Step::Key(key)] if key == "text");
        let is_config = self.find("config").ok().flatten() == Some(Named::Section(index));
        match self.value_fence(index) {
            // A parameter called `text` must not wipe out the defaults.
            None if is_config => Ok(Target::Value(ValueSource::Config, without_fence_type(rest))),
            Some(fence) if is_config && !fence.runnable => {
                Ok(Target::Value(ValueSource::Config, rest))
            }
            Some(fence) if fence.runnable && !rest.is_empty() && !is_text => {
                Err(result_is_not_stored(edit))
            }
            Some(fence)
                if !is_text || !fence.runnable && self.data(fence)?.value.get("text").is_some() =>
            {
                if rest.is_empty() {
                    self.check_is_not_meant_for_prose(index, fence, edit)?;
                }
                self.fence_target(self.fence_on(fence.line), rest, edit)
            }
            _ if is_text => Ok(Target::Prose(Prose::Text(index))),
            _ if rest.is_empty() => Ok(Target::Prose(Prose::Section(index))),
            _ => Ok(Target::Missing(index, rest)),
        }
    }

    /// Refuses to add text to a section that has prose around a map or a list of maps: the text would
    /// go into the data, where it doesn't fit, and was probably meant for the prose.
    fn check_is_not_meant_for_prose(&self, index: usize, fence: &Fence, edit: &Edit) -> Result<()> {
        let adds_text = matches!(edit.operation, Operation::Append | Operation::Prepend)
            && edit.typed_freely().as_str().is_some();
        if !adds_text || fence.kind != FenceKind::Data {
            return Ok(());
        }
        let section = &self.sections[index];
        let prose = self.prose(section.heading.end..section.text_end);
        let has_prose = prose.into_iter().any(|it| !self.text[it].trim().is_empty());
        let items = one_or_many(self.data(fence)?.value);
        let is_nested = |item: &Value| matches!(item, Value::Map(_) | Value::List(_));
        if !has_prose || items.is_empty() || !items.iter().all(is_nested) {
            return Ok(());
        }
        let (path, data) = (&edit.path, &fence.type_name);
        Err(ErrorKind::Ambiguous
            .because(format!(
                "`{path}` has both prose and data, and text is unlike that data"
            ))
            .with_hint(format!(
                "write `{path}.text` for the prose, or `{path}.{data}` for the data"
            )))
    }

    fn fence_target<'p>(&self, index: usize, rest: &'p [Step], edit: &Edit) -> Result<Target<'p>> {
        let kind = &self.fences[index].kind;
        let is_data =
            !rest.is_empty() || matches!(edit.value, super::Parameter::Value(Value::Map(_)));
        match rest {
            _ if *kind == FenceKind::Data || kind.is_request() && is_data => {
                Ok(Target::Value(ValueSource::Fence(index), rest))
            }
            [] => Ok(Target::Code(index)),
            _ => Err(result_is_not_stored(edit)),
        }
    }
}

fn result_is_not_stored(edit: &Edit) -> Error {
    let path = &edit.path;
    refuse(format!(
        "`{path}` is not stored in the file, so it can't be poked"
    ))
    .with_hint("poke the `config` that the fence reads, or the fence's source as a whole")
}

fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}
