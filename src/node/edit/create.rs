//! Makes and deletes whole sections and fences.

use super::body::check_source_is_expected;
use super::verify::disturbs;
use super::{Edit, Edited, Operation, refuse};
use crate::error::Result;
use crate::formats::Step;
use crate::formats::lines::line_start;
use crate::formats::splice::Splice;
use crate::node::section::{Named, normalise, trim_blank_lines};
use crate::node::spelling::word_signs;
use crate::node::{FenceKind, Node};

impl Node {
    /// Makes what `steps` name inside a section, if the edit may, and then edits it.
    pub(super) fn edit_missing(
        &self,
        section: usize,
        steps: &[Step],
        edit: &Edit,
    ) -> Result<Edited> {
        let may_create = edit.create && edit.operation != Operation::Delete;
        let (true, [Step::Key(name), rest @ ..]) = (may_create, steps) else {
            let error = self.locate(&edit.path).err().unwrap_or_else(disturbs);
            return Err(match (error.hint(), edit.operation) {
                (Some(_), _) | (_, Operation::Delete) => error,
                (None, _) => error.with_hint("ask for `create` to make it"),
            });
        };
        edit.check_expected(None)?;
        let holder = &self.sections[section];
        let is_blank = self.text[holder.heading.end..holder.end].trim().is_empty();
        let is_title = section == 0 || section == 1 && self.has_lone_title();
        let node = match fence_type(steps) {
            Some(type_name) if section > 0 => self.with_fence(section, type_name)?,
            _ if is_blank && !is_title => self.with_fence(section, "yaml")?,
            _ => {
                let (name, rest) = with_its_dots(name, rest);
                let (node, made) = self.with_section(section, &name)?;
                let is_prose = match rest {
                    [] => {
                        edit.operation != Operation::Increment
                            && edit.typed_freely().as_str().is_some()
                    }
                    _ => matches!(rest, [Step::Key(key)] if key == "text"),
                };
                if is_prose {
                    node
                } else {
                    node.with_fence(made, fence_type(rest).unwrap_or("yaml"))?
                }
            }
        };
        node.edit_unchecked(&Edit {
            create: false,
            if_value: None,
            ..edit.clone()
        })
    }

    /// Whether a name found this section only by ignoring its signs. A peek of `C` finds `C++`,
    /// but a poke that creates `C` means a new section.
    pub(super) fn only_resembles(&self, section: usize, step: &Step) -> bool {
        let (section, Step::Key(asked)) = (&self.sections[section], step) else {
            return false;
        };
        let is_signed = |name| word_signs(name).any(|sign| matches!(sign, '+' | '#'));
        is_signed(&section.words) && !is_signed(asked) && normalise(asked) == section.name
    }

    /// The node with an empty section added at the end of `parent`, and that section's index.
    pub(super) fn with_section(&self, parent: usize, name: &str) -> Result<(Self, usize)> {
        let is_one_line = !name.contains(char::is_control);
        if normalise(name).is_empty() || !is_one_line {
            let name = name.escape_debug();
            return Err(refuse(format!("`{name}` can't be a section's name")));
        }
        let is_under_title = parent == 0 && self.has_lone_title();
        let parent = &self.sections[if is_under_title { 1 } else { parent }];
        let inside = parent.heading.end..parent.end;
        let mut sections = self.sections[1..].iter();
        let sibling =
            sections.rfind(|it| it.depth == parent.depth + 1 && inside.contains(&it.heading.start));
        let level = sibling.map_or(parent.level.max(1) + 1, |sibling| sibling.level);
        let heading = format!("{} {}", "#".repeat(level), name.trim());
        let old = trim_blank_lines(&self.text, inside);
        let (mut splice, added) = self.placement(old, Operation::Append, &heading);
        if splice.span.end == self.text.len() && !splice.text.ends_with('\n') {
            splice.text.push('\n');
        }
        let node = self.rewritten(splice.span.clone(), vec![splice])?;
        let mut sections = node.sections.iter();
        let made =
            sections.position(|it| it.heading.start == added.start && it.name == normalise(name));
        let made =
            made.ok_or_else(|| refuse(format!("a section called `{name}` can't be made here")))?;
        Ok((node, made))
    }

    /// The node with an empty fence added at the end of a section's text.
    pub(super) fn with_fence(&self, section: usize, type_name: &str) -> Result<Self> {
        let section = &self.sections[section];
        let old = trim_blank_lines(&self.text, section.heading.end..section.text_end);
        let (splice, _) = self.placement(old, Operation::Append, &format!("```{type_name}\n```"));
        let node = self.rewritten(splice.span.clone(), vec![splice])?;
        if node.fences.len() == self.fences.len() + 1 {
            Ok(node)
        } else {
            Err(disturbs())
        }
    }

    pub(super) fn check_whole_is_expected(&self, named: Named, edit: &Edit) -> Result<()> {
        let fence = match named {
            _ if edit.if_value.is_none() => return Ok(()),
            Named::Fence(index) => &self.fences[index],
            Named::Section(index) => match self.value_fence(index) {
                Some(fence) => fence,
                None => {
                    let section = &self.sections[index];
                    let span = trim_blank_lines(&self.text, section.heading.end..section.end);
                    return self.check_markdown_is_expected(span, edit);
                }
            },
        };
        match fence.kind {
            FenceKind::Data => edit.check_expected(Some(self.data(fence)?.value)),
            _ => check_source_is_expected(fence, edit),
        }
    }

    /// The node without a fence, or without a section, its heading and its subsections.
    pub(super) fn delete(&self, named: Named) -> Result<Self> {
        let splice = match named {
            Named::Section(index) => {
                let section = &self.sections[index];
                let whole = section.heading.start..section.end;
                self.clearing(trim_blank_lines(&self.text, whole))
            }
            Named::Fence(index) => {
                let span = self.fences[index].span.clone();
                let start = line_start(&self.text, span.start);
                // A list marker on the fence's first line holds what follows, so it stays.
                match self.text[start..span.start].trim_matches([' ', '\t', '>']) {
                    "" => self.clearing(trim_blank_lines(&self.text, start..span.end)),
                    _ => Splice::replace(span, ""),
                }
            }
        };
        self.rewritten(splice.span.clone(), vec![splice])
    }
}

/// A dot between digits, as in `v1.3`, is part of a new section's name.
fn with_its_dots<'p>(first: &str, mut rest: &'p [Step]) -> (String, &'p [Step]) {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut name = first.to_owned();
    while let [Step::Key(next), after @ ..] = rest
        && name.ends_with(is_digit)
        && next.starts_with(is_digit)
    {
        (name, rest) = (format!("{name}.{next}"), after);
    }
    (name, rest)
}

/// The type of data fence that a path asks for by name.
fn fence_type(steps: &[Step]) -> Option<&str> {
    match steps.first()? {
        Step::Key(name) if matches!(name.as_str(), "yaml" | "json") => Some(name),
        _ => None,
    }
}
