//! The one look-up that peek, poke and call share: from a path to a place in the document.

use std::ops::Range;

use super::address::Root;
use super::info::canonical_type;
use super::listing::OWN_TASKS;
use super::names::EVERYWHERE;
use super::section::{Name, Named, Section, normalise, trim_blank_lines};
use super::{Fence, Node, Path};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Step;

/// Where a path leads. The steps are what remains of it, to be followed inside the value.
#[derive(Debug)]
pub(crate) enum Place<'a> {
    Document,
    Meta(Vec<Step>),
    History(Vec<Step>),
    Links(Vec<Step>),
    Last(Vec<Step>),
    Runs(Vec<Step>),
    Outline(Vec<Step>),
    /// A table or a list, with its name as the first step.
    Listing(Box<super::Listing<'a>>, Vec<Step>),
    Markdown(Range<usize>),
    /// `config.text` with no such default: a call's parameter, or else the section's text.
    ConfigText(Range<usize>),
    /// Also when the section is missing or empty.
    Config(Vec<Step>),
    Fence {
        fence: &'a Fence,
        rest: Vec<Step>,
        /// The section's text, if `rest` is just `text` and the value has no such key.
        or_text: Option<Range<usize>>,
    },
}

impl Section {
    /// Its direct subsections among these names, or else its own labels.
    pub(super) fn children_among<'n>(&self, mut names: Vec<&'n Name>) -> Vec<&'n Name> {
        names.retain(|each| each.depth == self.depth + 1);
        let is_section = |each: &&Name| matches!(each.named, Named::Section(_));
        if names.iter().any(is_section) {
            names.retain(is_section);
        }
        names
    }
}

impl Place<'_> {
    /// Whether the value comes from the node's own file, and not from its runs, history or backlinks.
    pub fn is_in_text(&self) -> bool {
        matches!(
            self,
            Self::Document
                | Self::Meta(_)
                | Self::Markdown(_)
                | Self::ConfigText(_)
                | Self::Config(_)
                | Self::Fence { .. }
                | Self::Outline(_)
                | Self::Listing(..)
        )
    }
}

impl Node {
    pub(crate) fn locate(&self, path: &Path) -> Result<Place<'_>> {
        let rest = || path.steps.clone();
        match path.root {
            Root::Content => return Ok(Place::Document),
            Root::Outline => return Ok(Place::Outline(rest())),
            Root::Meta => return Ok(Place::Meta(rest())),
            Root::History => return Ok(Place::History(rest())),
            Root::Links => return Ok(Place::Links(rest())),
            Root::Runs => return Ok(Place::Runs(rest())),
            Root::Last => return Ok(Place::Last(rest())),
            Root::Document if self.is_whole_document(path) => return Ok(Place::Document),
            Root::Document => {}
        }
        let (named, rest) = self.follow(&path.steps)?;
        if let Some(listing) = self.listing(named, rest).filter(|it| it.exists()) {
            return Ok(Place::Listing(listing.into(), rest.to_vec()));
        }
        let is_config = named == self.find("config").unwrap_or(None);
        match (named, rest) {
            (Some(Named::Fence(index)), _) => Ok(self.fence_place(&self.fences[index], rest, None)),
            (Some(Named::Section(index)), _) => self.section_place(index, rest, is_config),
            (None, [Step::Key(name), rest @ ..]) if normalise(name) == "config" => {
                let rest = without_fence_type(rest).to_vec();
                Ok(Place::Config(rest))
            }
            (None, [Step::Key(name), ..]) => Err(self.no_section(name)),
            (None, _) => Err(ErrorKind::BadRequest
                .because(format!("`{path}` must start with a section or a label"))),
        }
    }

    /// A section called "Content" is reached by its own spelling, or by any longer path.
    pub(super) fn is_whole_document(&self, path: &Path) -> bool {
        matches!(&path.steps[..], [Step::Key(name)] if name == "content"
            || name.eq_ignore_ascii_case("content") && !self.has_section(name))
    }

    /// Follows a path for as long as it names sections and fences, and gives what is left of it.
    pub(super) fn follow<'p>(&self, steps: &'p [Step]) -> Result<(Option<Named>, &'p [Step])> {
        let (mut named, mut rest) = (None, steps);
        while let [Step::Key(name), after @ ..] = rest {
            let (mut next, span) = match named {
                None => (self.start(name, after), EVERYWHERE),
                Some(Named::Section(index)) => {
                    let section = &self.sections[index];
                    let inside = section.heading.end..section.end;
                    (self.enter(index, name, after), inside)
                }
                Some(Named::Fence(_)) => break,
            };
            // A dot is part of a heading only where the path would otherwise lead nowhere.
            let leads_on = || match (&next, named) {
                (Ok(Some((inner, after))), _) => self.leads_on(*inner, after),
                (Ok(None), Some(outer)) => self.leads_on(outer, rest),
                _ => false,
            };
            if self.has_dotted_names
                && !leads_on()
                && let Some(dotted) = self.find_dotted(rest, span)?
            {
                next = Ok(Some(dotted));
            }
            let Some((inner, after)) = next? else { break };
            (named, rest) = (Some(inner), after);
        }
        Ok((named, rest))
    }

    /// Tries the first name of a path, anywhere in the document.
    fn start<'p>(&self, name: &str, after: &'p [Step]) -> Result<Option<(Named, &'p [Step])>> {
        let is_title = |name| self.sections[1].name == normalise(name);
        let spells_out_title = self.has_lone_title()
            && is_title(name)
            && matches!(after, [Step::Key(next), ..] if is_title(next));
        Ok(self.find(name)?.map(|named| match spells_out_title {
            true => (Named::Section(1), after),
            false => (named, after),
        }))
    }

    /// Whether the first of these steps names something inside that section.
    pub(super) fn leads_on(&self, named: Named, steps: &[Step]) -> bool {
        let (Named::Section(index), [Step::Key(name), after @ ..]) = (named, steps) else {
            return true;
        };
        matches!(
            name.as_str(),
            "text" | "rows" | "tasks" | "items" | OWN_TASKS
        ) || self.may_hold(index, name)
            || !matches!(self.enter(index, name, after), Ok(None))
    }

    /// Tries a name inside a section as a subsection, a label and a fence's type.
    fn enter<'p>(
        &self,
        index: usize,
        name: &str,
        after: &'p [Step],
    ) -> Result<Option<(Named, &'p [Step])>> {
        let section = &self.sections[index];
        let below = self.matching(name, section.heading.end..section.end);
        let children = section.children_among(below.clone());
        if let Some(named) = self.shallowest(name, children)? {
            return Ok(Some((named, after)));
        }
        let type_name = canonical_type(name, self.dialects);
        let mut of_type = section.fences.clone().filter(|index| {
            let fence = &self.fences[*index];
            !name.is_empty() && (fence.type_name == type_name || fence.family() == type_name)
        });
        // A task list comes before a query of the type `tasks`.
        let names_listing = || {
            let listing = self.listing(Some(Named::Section(index)), &[Step::Key(name.to_owned())]);
            listing.is_some_and(|it| it.exists())
        };
        match (of_type.clone().next(), after) {
            (Some(_), _) if names_listing() => Ok(None),
            (Some(_), [Step::Index(nth), after @ ..]) => match of_type.nth(*nth) {
                Some(fence) => Ok(Some((Named::Fence(fence), after))),
                None => Err(self.absent(index, &format!("fence `{name}[{nth}]`"))),
            },
            (Some(fence), _) => Ok(Some((Named::Fence(fence), after))),
            // A path may skip levels of headings, but a data key or `text` of that name comes first.
            (None, _) if below.is_empty() || name == "text" || self.may_hold(index, name) => {
                Ok(None)
            }
            (None, _) => Ok(self.shallowest(name, below)?.map(|named| (named, after))),
        }
    }

    fn may_hold(&self, section: usize, key: &str) -> bool {
        let holds = |fence| self.data(fence).is_ok_and(|it| it.value.get(key).is_some());
        (self.value_fence(section)).is_some_and(|fence| fence.runnable || holds(fence))
    }

    fn section_place(&self, index: usize, rest: &[Step], is_config: bool) -> Result<Place<'_>> {
        let section = &self.sections[index];
        let markdown = |end| trim_blank_lines(&self.text, section.heading.end..end);
        let text =
            matches!(rest, [Step::Key(key)] if key == "text").then(|| markdown(section.text_end));
        match (self.value_fence(index), text, rest) {
            (Some(fence), Some(span), _) if is_config && !self.may_hold(index, "text") => {
                self.data(fence)?;
                Ok(Place::ConfigText(span))
            }
            (Some(fence), text, _) => Ok(self.fence_place(fence, rest, text)),
            (None, Some(span), _) if is_config => Ok(Place::ConfigText(span)),
            (None, Some(span), _) => Ok(Place::Markdown(span)),
            (None, _, _) if is_config => Ok(Place::Config(rest.to_vec())),
            (None, _, []) => Ok(Place::Markdown(markdown(section.end))),
            (None, _, [Step::Key(name), ..]) => {
                let inside =
                    |each: &&Name| (section.heading.end..section.end).contains(&each.offset);
                let names = self.names.iter().filter(inside).map(|each| &*each.name);
                let error = self.absent(index, &format!("`{name}`"));
                Err(error.suggest(name, names.chain(["text"])))
            }
            (None, _, _) => Err(self.absent(index, "list")),
        }
    }

    fn fence_place<'a>(
        &'a self,
        fence: &'a Fence,
        rest: &[Step],
        or_text: Option<Range<usize>>,
    ) -> Place<'a> {
        let rest = rest.to_vec();
        match self.is_config(fence) {
            true => Place::Config(rest),
            false => Place::Fence {
                fence,
                rest,
                or_text,
            },
        }
    }

    /// The fence that gives a section its value: the first that runs, else the first of data.
    pub(super) fn value_fence(&self, index: usize) -> Option<&Fence> {
        let section = &self.sections[index];
        let own = &self.fences[section.fences.clone()];
        // `fetch` exists to be run, so its fence may also stand under a subheading.
        let nested = || {
            let following = self.fences[section.fences.end..].iter();
            following
                .take_while(|fence| section.name == "fetch" && fence.span.start < section.end)
                .find(|fence| fence.runnable)
        };
        let runnable = own.iter().find(|fence| fence.runnable).or_else(nested);
        runnable.or_else(|| Some(&self.fences[self.first_data_fence(section.fences.clone())?]))
    }

    /// The fence that a call of this section or label runs.
    pub(crate) fn entry(&self, section: &str) -> Result<&Fence> {
        let find_fetch = || {
            let line = self.find_entry(section).ok()?.line;
            Some(self.fence_on(line))
        };
        match (section == "fetch").then(|| *self.fetch_fence.get_or_init(find_fetch)) {
            Some(Some(index)) => Ok(&self.fences[index]),
            _ => self.find_entry(section),
        }
    }

    fn find_entry(&self, section: &str) -> Result<&Fence> {
        let (fence, offset) = match self.resolve(section)? {
            Named::Fence(index) => (Some(&self.fences[index]), self.fences[index].span.start),
            Named::Section(index) => (self.value_fence(index), self.sections[index].heading.start),
        };
        fence.filter(|fence| fence.runnable).ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("`{section}` has no runnable fence"))
                .with_hint("mark one with `execute=true`, as in ```lua[execute=true]")
                .at(&self.slug, self.line_at(offset))
        })
    }

    /// What an include of this section or label shows: its content, without the heading.
    pub(crate) fn section_span(&self, name: &str) -> Result<Range<usize>> {
        Ok(match self.resolve(name)? {
            Named::Fence(index) => self.fences[index].span.clone(),
            Named::Section(index) => {
                let section = &self.sections[index];
                trim_blank_lines(&self.text, section.heading.end..section.end)
            }
        })
    }

    pub(crate) fn is_graphnode(&self) -> bool {
        self.has_section("fetch") && self.entry("fetch").is_ok()
    }

    /// Whether a section or a label has this name.
    pub(crate) fn has_section(&self, name: &str) -> bool {
        !self.matching(name, EVERYWHERE).is_empty()
    }

    /// The number of the fence with this label.
    pub(crate) fn labelled(&self, label: &str) -> Result<Option<usize>> {
        let mut names = self.matching(label, EVERYWHERE);
        names.retain(|each| matches!(each.named, Named::Fence(_)));
        Ok(match self.shallowest(label, names)? {
            Some(Named::Fence(index)) => Some(index),
            _ => None,
        })
    }

    /// Whether a fence is of this type or family, in any of its spellings.
    pub(crate) fn is_of_type(&self, fence: &Fence, name: &str) -> bool {
        let name = canonical_type(name, self.dialects);
        fence.type_name.to_lowercase() == name || fence.family() == name
    }

    /// Finds a section or fence by a name, by names joined with dots, or as `[N]` by its number.
    fn resolve(&self, name: &str) -> Result<Named> {
        let number = || name.strip_prefix('[')?.strip_suffix(']')?.parse().ok();
        if let Some(index) = number().filter(|it| *it < self.fences.len()) {
            return Ok(Named::Fence(index));
        }
        if name.contains(['.', '['])
            && let Ok(path) = Path::parse(name)
            && let (Some(named), []) = self.follow(&path.steps)?
        {
            return Ok(named);
        }
        let named = self.find(name)?;
        named.ok_or_else(|| self.no_section(name))
    }

    fn no_section(&self, name: &str) -> Error {
        let error = ErrorKind::NotFound.because(format!("there is no section or label `{name}`"));
        match self.failed_heading(&normalise(name)) {
            Some(line) => error
                .with_hint("a heading needs a plain space after its `#` marks")
                .at(&self.slug, line),
            None => error
                .suggest(name, self.names.iter().map(|each| &each.name))
                .in_node(&self.slug),
        }
    }

    /// The line that would be this section's heading, but for a missing or a no-break space.
    fn failed_heading(&self, name: &str) -> Option<usize> {
        let is_meant = |line: &str| {
            line.starts_with("##")
                && !line.trim_start_matches('#').starts_with([' ', '\t'])
                && normalise(line) == name
        };
        self.text.lines().position(is_meant).map(|index| index + 1)
    }

    fn absent(&self, section: usize, what: &str) -> Error {
        let section = &self.sections[section];
        ErrorKind::NotFound
            .because(format!("the section `{}` has no {what}", section.name))
            .at(&self.slug, self.line_at(section.heading.start))
    }
}

/// `config.yaml.port` means `config.port` even before there is a fence.
pub(super) fn without_fence_type(steps: &[Step]) -> &[Step] {
    match steps {
        [Step::Key(name), rest @ ..] if name == "yaml" => rest,
        _ => steps,
    }
}
