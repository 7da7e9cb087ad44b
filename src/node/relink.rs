//! Rewrites a node's references so that, once a node has moved, each leads where it led before.

use std::fmt::Write;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::{FenceKind, LinkTargets, Node, Reference, Style, split_address, stem_of};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::splice::Splice;
use crate::formats::yaml;
use crate::value::Value;

/// One node's change of name. The targets need hold only the names that matter to it.
pub(crate) struct Renaming {
    pub old: String,
    pub new: String,
    pub before: LinkTargets,
    pub after: LinkTargets,
    pub files: LinkTargets,
}

/// What a rewrite replaced: spans of the new text, each with what stood there.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Spellings(Vec<(Range<usize>, String)>);

impl Spellings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(PartialEq)]
enum Destination<'a> {
    Node(&'a str),
    File(&'a str),
    /// The path of a markdown link to something that the index doesn't have.
    Elsewhere(String),
    Nowhere,
}

/// One node's references, seen before and after the move.
struct Relinker<'a> {
    node: &'a Node,
    renaming: &'a Renaming,
    /// The node's slug after the move.
    slug: &'a str,
}

impl Renaming {
    pub fn slug_after<'a>(&'a self, slug: &'a str) -> &'a str {
        if slug == self.old { &self.new } else { slug }
    }

    fn destination<'a>(
        &'a self,
        nodes: &'a LinkTargets,
        from: &str,
        (style, target): (Style, &str),
    ) -> Destination<'a> {
        let may_be_file = matches!(style, Style::Wiki | Style::Path);
        let file = || may_be_file.then(|| self.files.follow(from, style, target))?;
        match nodes.follow(from, style, target) {
            Some(slug) => Destination::Node(slug),
            None => match file() {
                Some(path) => Destination::File(path),
                None if style == Style::Path => Destination::Elsewhere(joined(from, target)),
                None => Destination::Nowhere,
            },
        }
    }
}

impl Node {
    /// The node with its references rewritten, and what they were; `None` if none has to be. The
    /// spellings that the opposite move took out of this very text are put back, if they are right.
    pub(crate) fn relinked(
        &self,
        renaming: &Renaming,
        earlier: Option<&Spellings>,
    ) -> Result<Option<(Self, Spellings)>> {
        let relinker = Relinker::new(self, renaming);
        let references = self.references_outside_code();
        let leads_alike = |it: &Reference| relinker.leads_alike(it, &it.target);
        match earlier {
            Some(Spellings(earlier)) if !earlier.is_empty() => {
                let splices = earlier.iter().cloned();
                let splices = splices.map(|(span, text)| Splice::replace(span, text));
                if let Ok(restored) = relinker.apply(&references, splices.collect()) {
                    return Ok(Some(restored));
                }
            }
            Some(_) if references.iter().all(leads_alike) => return Ok(None),
            _ => {}
        }
        let mut splices = Vec::new();
        for reference in &references {
            splices.extend(relinker.respell(reference)?);
        }
        let rewrite = (!splices.is_empty()).then(|| relinker.apply(&references, splices));
        rewrite.transpose()
    }

    fn references_outside_code(&self) -> Vec<Reference> {
        let mut all = self.references();
        all.retain(|reference| reference.style != Style::Code);
        all
    }

    pub(crate) fn has_fences(&self) -> bool {
        !self.fences.is_empty()
    }

    /// The lines whose references a move would rewrite, for a file that it can't save.
    pub(crate) fn lines_to_relink(&self, renaming: &Renaming) -> Vec<usize> {
        Relinker::new(self, renaming).lines_led_astray(self.references())
    }

    /// The lines of fences and metadata that still name the old slug once the node is relinked. A
    /// line may come twice.
    pub(crate) fn lines_naming(&self, renaming: &Renaming) -> Vec<usize> {
        let (slug, relinker) = (&*renaming.old, Relinker::new(self, renaming));
        let mut lines = self.metadata_lines_naming(slug);
        let fences = self.fences.iter().enumerate();
        for (_, fence) in fences.filter(|(index, _)| Some(*index) != self.metadata_fence) {
            lines.extend(lines_quoting(&fence.body, slug).map(|line| fence.line + line));
            lines.extend(relinker.lines_led_astray(self.wiki_links(fence.span.clone())));
            if fence.kind == FenceKind::Data || fence.kind.is_request() {
                let numbered = (fence.line + 1..).zip(fence.body.lines());
                lines.extend(numbered.filter_map(|(at, line)| has_value(line, slug).then_some(at)));
            }
        }
        // The links of broken metadata are not among the references, so none was rewritten.
        for span in self.metadata_spans().filter(|_| self.metadata().is_err()) {
            lines.extend(relinker.lines_led_astray(self.wiki_links(span)));
        }
        lines
    }

    fn metadata_lines_naming(&self, slug: &str) -> Vec<usize> {
        let mut lines = Vec::new();
        let keys = self.metadata().into_iter().flat_map(|it| it.written.iter());
        let keys = Vec::from_iter(keys.filter(|(key, it)| may_name(key) && names(it, slug)));
        for span in self.metadata_spans().filter(|_| !keys.is_empty()) {
            // Values have no lines, so the slug is looked up under each key that has it.
            let (first, mut is_under_key) = (self.line_at(span.start), false);
            for (number, line) in (first..).zip(self.text[span].lines()) {
                let key = line.split([':', '=']).next().unwrap_or_default();
                let key = key.trim().trim_matches(['"', '\'', '[', ']']);
                if self.metadata().is_ok_and(|it| it.written.contains_key(key)) {
                    is_under_key = keys.iter().any(|(named, _)| *named == key);
                }
                let value = line
                    .trim_start()
                    .strip_prefix(key)
                    .filter(|it| it.starts_with(':'));
                let has_slug = stands_in(value.unwrap_or(line), slug, " [{,'\"", " ]},'\":");
                lines.extend((is_under_key && has_slug).then_some(number));
            }
        }
        lines
    }
}

/// These keys hold words, which may be the same as a slug by chance.
fn may_name(key: &str) -> bool {
    !matches!(key, "tags" | "title" | "aliases" | "description")
}

fn names(value: &Value, slug: &str) -> bool {
    match value {
        Value::List(items) => items.iter().any(|item| names(item, slug)),
        Value::Map(map) => map.iter().any(|(_, item)| names(item, slug)),
        _ => (value.as_str().and_then(|text| text.strip_prefix(slug)))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(':')),
    }
}

/// Whether a line of YAML has the slug, or an address in it, as a whole value without quotes.
fn has_value(line: &str, slug: &str) -> bool {
    let line = line.split(" #").next().unwrap_or_default();
    let key = line.split(':').next().unwrap_or_default();
    let is_slug = |item: &str| {
        let value = item.rsplit(": ").next().unwrap_or_default();
        let rest = value
            .trim_start_matches([' ', '-'])
            .trim_end()
            .strip_prefix(slug);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':') && rest != ":")
    };
    may_name(key.trim_matches([' ', '-'])) && line.split([',', '[', ']', '{', '}']).any(is_slug)
}

/// The lines of some code, from 1, in which a string or a link starts with the slug.
pub(crate) fn lines_quoting<'a>(code: &'a str, slug: &'a str) -> impl Iterator<Item = usize> {
    let file = format!("{slug}.md");
    let quotes = move |line: &str| {
        stands_in(line, slug, "'\"", "'\":")
            || stands_in(line, &format!("[{slug}"), "[", "]|#")
            || stands_in(line, &file, "(/'\"", ")#'\"")
    };
    let lines = (1..).zip(code.lines());
    lines.filter_map(move |(number, line)| (line.contains(slug) && quotes(line)).then_some(number))
}

/// Whether a word stands between two of these characters, or one of the first and the line's end.
fn stands_in(line: &str, word: &str, before: &str, after: &str) -> bool {
    line.match_indices(word).any(|(at, _)| {
        let next = line[at + word.len()..].chars().next();
        line[..at].ends_with(|c| before.contains(c)) && next.is_none_or(|c| after.contains(c))
    })
}

impl<'a> Relinker<'a> {
    fn new(node: &'a Node, renaming: &'a Renaming) -> Self {
        Self {
            node,
            renaming,
            slug: renaming.slug_after(&node.slug),
        }
    }

    /// The lines of the references that will lead elsewhere, or nowhere, if they stay as they are.
    fn lines_led_astray(&self, mut references: Vec<Reference>) -> Vec<usize> {
        references.retain(|it| !self.leads_alike(it, &it.target));
        references.iter().map(|it| it.line).collect()
    }

    /// Where a reference leads now, under the name that this will have.
    fn meant_by(&self, reference: &Reference) -> Destination<'_> {
        let (renaming, written) = (self.renaming, (reference.style, &*reference.target));
        match renaming.destination(&renaming.before, &self.node.slug, written) {
            Destination::Node(slug) => Destination::Node(renaming.slug_after(slug)),
            other => other,
        }
    }

    /// Whether a target will lead where the reference does, once the node has moved.
    fn leads_alike(&self, reference: &Reference, target: &str) -> bool {
        let (renaming, written) = (self.renaming, (reference.style, target));
        match self.meant_by(reference) {
            Destination::Nowhere => true,
            Destination::Elsewhere(path) => joined(self.slug, target) == path,
            meant => renaming.destination(&renaming.after, self.slug, written) == meant,
        }
    }

    /// Other programs don't look for a markdown link's file by its name, so a path must stay a path.
    fn serves(&self, reference: &Reference, target: &str) -> bool {
        let stays_straight = || match self.meant_by(reference) {
            Destination::Node(path) | Destination::File(path) => {
                same_name(Style::Path.name_in(&joined(self.slug, target)), path)
            }
            Destination::Elsewhere(_) | Destination::Nowhere => true,
        };
        self.leads_alike(reference, target)
            && (reference.style != Style::Path || !self.is_straight(reference) || stays_straight())
    }

    /// Whether the target, as a path from the node's folder, is all that it takes to get there.
    fn is_straight(&self, reference: &Reference) -> bool {
        let (renaming, slug) = (self.renaming, &self.node.slug);
        let path = joined(slug, reference.style.name_in(&reference.target));
        match renaming.destination(&renaming.before, slug, (reference.style, &reference.target)) {
            Destination::Node(found) | Destination::File(found) => same_name(&path, found),
            Destination::Elsewhere(_) | Destination::Nowhere => true,
        }
    }

    fn respell(&self, reference: &Reference) -> Result<Option<Splice>> {
        if self.serves(reference, &reference.target) {
            return Ok(None);
        }
        let Reference { style, span, .. } = reference;
        let mut targets = self.spellings(reference).into_iter();
        let target = targets.find(|it| !span.is_empty() && self.serves(reference, it));
        let target = target.ok_or_else(|| self.refusal(reference))?;
        let (before, written) = (&self.node.text[..span.start], &self.node.text[span.clone()]);
        let text = match style {
            Style::Path => encoded(&target, written, before.ends_with('<')),
            Style::Slot(_) => self.quoted(&target, written),
            _ => target,
        };
        Ok(Some(Splice::replace(span.clone(), text)))
    }

    /// The targets that could take a reference's place, those most like it first.
    fn spellings(&self, reference: &Reference) -> Vec<String> {
        let (style, target) = (reference.style, &*reference.target);
        let path = match self.meant_by(reference) {
            Destination::Node(slug) => [slug, ending_of(reference, self.renaming)].concat(),
            Destination::File(path) => path.to_owned(),
            Destination::Elsewhere(path) => path,
            Destination::Nowhere => return Vec::new(),
        };
        if !matches!(style, Style::Wiki | Style::Path) {
            return vec![path];
        }
        let mut relative = relative_path(self.slug, &path);
        if target.starts_with("./") && !relative.starts_with("../") {
            relative.insert_str(0, "./");
        }
        relative.extend(target.ends_with('/').then_some('/'));
        let folders = target.matches('/').count();
        let is_whole = |slug| same_name(style.name_in(target), slug);
        if target.starts_with('/') {
            return vec![format!("/{path}")];
        } else if style == Style::Wiki && folders > 0 && is_whole(&self.renaming.old) {
            return vec![path];
        }
        let is_relative = self.is_straight(reference) && (style == Style::Path || folders > 0);
        // The end of the path with as many folders as before, and then with more and more.
        let starts = path.rmatch_indices('/').map(|(at, _)| at + 1).skip(folders);
        let ends = starts.chain([0]).map(|start| path[start..].to_owned());
        let first = is_relative.then(|| relative.clone());
        first.into_iter().chain(ends).chain([relative]).collect()
    }

    /// A slot's slug as YAML, in the quotes that it had, or in some if it needs them.
    fn quoted(&self, slug: &str, written: &str) -> String {
        let read = yaml::read(&format!("[{slug}]"), false, self.node.bounds, 1);
        let may_be_plain = read.is_ok_and(|it| it == Value::List(vec![slug.into()]));
        match written.chars().next() {
            Some('\'') => format!("'{}'", slug.replace('\'', "''")),
            Some(first) if first != '"' && may_be_plain => slug.to_owned(),
            _ => {
                let mut json = Vec::new();
                crate::formats::json::write_str(&mut json, slug);
                String::from_utf8_lossy(&json).into_owned()
            }
        }
    }

    /// Makes the splices, and reads the outcome to see that every reference is there and right.
    fn apply(&self, old: &[Reference], mut splices: Vec<Splice>) -> Result<(Node, Spellings)> {
        splices.sort_by_key(|splice| splice.span.start);
        // Links to one definition share its path.
        splices.dedup_by_key(|splice| splice.span.start);
        let (mut removed, mut added, mut spellings) = (0, 0, Vec::new());
        for Splice { span, text } in &splices {
            let start = span.start + added - removed;
            let written = self.node.text[span.clone()].to_owned();
            spellings.push((start..start + text.len(), written));
            (removed, added) = (removed + span.len(), added + text.len());
        }
        let is_rewritten = |it: &&Reference| {
            (splices.binary_search_by_key(&it.span.start, |splice| splice.span.start)).is_ok()
        };
        let suspect = old.iter().find(is_rewritten);
        let node = self.node.spliced(splices);
        let new = node.references_outside_code();
        let is_sound = new.len() == old.len()
            && node.metadata().is_ok() == self.node.metadata().is_ok()
            && (old.iter().zip(&new))
                .all(|(old, new)| old.style == new.style && self.leads_alike(old, &new.target));
        match suspect {
            Some(suspect) if !is_sound => Err(self.refusal(suspect)),
            _ => Ok((node, Spellings(spellings))),
        }
    }

    fn refusal(&self, reference: &Reference) -> Error {
        let Renaming { old, new, .. } = self.renaming;
        let target = &reference.target;
        ErrorKind::BadRequest
            .because(format!(
                "`{target}` can't be rewritten here to lead to the same place once `{old}` is `{new}`"
            ))
            .with_hint("choose a name without signs such as # | [ ] or :, or change this line first")
            .at(&self.node.slug, reference.line)
    }
}

/// What follows a node's name in a target: a file's ending, or a section.
fn ending_of<'a>(reference: &'a Reference, renaming: &Renaming) -> &'a str {
    let target = &*reference.target;
    let name = match reference.style {
        Style::Path => stem_of(target).unwrap_or(target),
        Style::Include | Style::Call => {
            let is_node = |slug: &str| renaming.before.exact(slug).is_some();
            split_address(target, is_node).0.trim_end()
        }
        _ => target,
    };
    &target[name.len()..]
}

fn same_name(one: &str, other: &str) -> bool {
    super::targets::fold(one) == super::targets::fold(other)
}

/// A path from a node's folder, as one from the top. It starts with `..` if it leaves the nodes folder.
fn joined(from: &str, path: &str) -> String {
    let mut parts = Vec::from_iter(from.split('/').filter(|_| !path.starts_with('/')));
    parts.pop();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// The opposite of [`joined`].
fn relative_path(from: &str, path: &str) -> String {
    let folders = Vec::from_iter(from.rsplit_once('/').iter().flat_map(|it| it.0.split('/')));
    let parts = Vec::from_iter(path.split('/'));
    let above = parts[..parts.len() - 1].iter().zip(&folders);
    let shared = above.take_while(|(one, other)| one == other).count();
    let relative = "../".repeat(folders.len() - shared) + &parts[shared..].join("/");
    Some(relative)
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| ".".to_owned())
}

/// A path as a markdown link has it. Each part that is in the old path keeps its spelling.
fn encoded(path: &str, old: &str, is_bracketed: bool) -> String {
    let encode = |part: &str| {
        let is_same = |written: &&str| percent_decode_str(written).decode_utf8_lossy() == part;
        if let Some(written) = old.split('/').find(is_same) {
            return written.to_owned();
        }
        let mut text = String::new();
        for c in part.chars() {
            match "%#?<>:&|`".contains(c) || !is_bracketed && " ()".contains(c) {
                true => drop(write!(text, "%{:02X}", c as u8)),
                false => text.push(c),
            }
        }
        text
    };
    Vec::from_iter(path.split('/').map(encode)).join("/")
}
