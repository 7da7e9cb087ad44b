//! Which section or label a name means.

use std::ops::Range;

use super::Node;
use super::section::{Name, Named, normalise};
use super::spelling::{signs, spelling, word_signs};
use crate::error::{ErrorKind, Result};
use crate::formats::Step;

pub(super) const EVERYWHERE: Range<usize> = 0..usize::MAX;

/// How many steps of a path may spell one heading.
const MAX_DOTTED_PARTS: usize = 12;

/// How many of the names of repeated headings an error spells out.
const MAX_LISTED: usize = 10;

impl Name {
    /// Signs may be left out, but those that are given must be this heading's: `C++` is not `C`.
    fn answers_to(&self, asked: &str) -> bool {
        self.spelling == asked
            || signs(asked).next().is_none()
            || signs(asked).eq(signs(&self.spelling))
    }

    pub(super) fn has_inner_dot(&self) -> bool {
        self.spelling.trim_matches('.').contains('.')
    }
}

impl Node {
    /// The shallowest section or label that a name means, however it is spelt.
    pub(super) fn find(&self, asked: &str) -> Result<Option<Named>> {
        match self.split_ordinal(asked) {
            ("", Some(nth)) => {
                return Ok((1..self.sections.len())
                    .contains(&nth)
                    .then_some(Named::Section(nth)));
            }
            (_, Some(_)) => {}
            (_, None) => {
                if let [only] = self.named_within(&normalise(asked), EVERYWHERE) {
                    return Ok(only.answers_to(asked).then_some(only.named));
                }
            }
        }
        self.shallowest(asked, self.matching_anywhere(asked))
    }

    /// The sections and labels that a name could mean as the first step of a path.
    pub(super) fn matching_anywhere(&self, asked: &str) -> Vec<&Name> {
        let mut all = self.matching(asked, EVERYWHERE);
        prefer(
            &mut all,
            |each| !matches!(each.named, Named::Section(index) if self.is_shadowed_title(index)),
        );
        all
    }

    /// Splits `meeting~2` into its name and its number, unless a heading or a label is spelt so.
    /// With no name, the number counts all the headings of the document.
    pub(super) fn split_ordinal<'n>(&self, asked: &'n str) -> (&'n str, Option<usize>) {
        let split = || {
            let tilde = asked.bytes().rposition(|byte| byte == b'~')?;
            let (name, digits) = (&asked[..tilde], &asked[tilde + 1..]);
            let nth = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
            let (namesakes, spelt) = (
                self.named_within(&normalise(asked), EVERYWHERE),
                spelling(asked),
            );
            let is_taken = nth > 0 && namesakes.iter().any(|each| each.spelling == spelt);
            (!is_taken).then_some((name, Some(nth)))
        };
        split().unwrap_or((asked, None))
    }

    fn named_within(&self, name: &str, span: Range<usize>) -> &[Name] {
        let from = &self.names[self.names.partition_point(|each| *each.name < *name)..];
        let before =
            |offset: usize| from.partition_point(|each| each.offset < offset && each.name == name);
        &from[before(span.start)..before(span.end)]
    }

    /// The sections and labels in a span that a name could mean.
    pub(super) fn matching(&self, asked: &str, span: Range<usize>) -> Vec<&Name> {
        let (asked, _) = self.split_ordinal(asked);
        let namesakes = self.named_within(&normalise(asked), span).iter();
        let mut all: Vec<_> = namesakes.filter(|each| each.answers_to(asked)).collect();
        prefer(&mut all, |each| !each.is_alias);
        prefer(&mut all, |each| {
            word_signs(&each.spelling).eq(word_signs(asked))
        });
        all
    }

    /// The least deeply nested of these. In a tie, the one that is spelt exactly as asked wins, and
    /// then the one with the number that is asked for.
    pub(super) fn shallowest(&self, asked: &str, names: Vec<&Name>) -> Result<Option<Named>> {
        let (asked, nth) = self.split_ordinal(asked);
        let names = tied(asked, names);
        if let Some(nth) = nth {
            return Ok(nth.checked_sub(1).and_then(|at| Some(names.get(at)?.named)));
        }
        let [first, second, ..] = names[..] else {
            return Ok(names.first().map(|each| each.named));
        };
        let (one, other) = (self.line_at(first.offset), self.line_at(second.offset));
        let hint = match first.spelling == second.spelling {
            true => {
                let numbered = |nth| format!("`{}`", self.numbered(asked, nth));
                let mut listed = Vec::from_iter((1..names.len()).take(MAX_LISTED).map(numbered));
                listed.extend((names.len() > MAX_LISTED + 1).then(|| "…".to_owned()));
                let (listed, last) = (listed.join(", "), numbered(names.len()));
                format!("write {listed} or {last}, or put its parent section in front")
            }
            false => format!(
                "spell it out: `{}` or `{}`",
                first.spelling, second.spelling
            ),
        };
        let message = format!("`{}` is on both line {one} and line {other}", first.name);
        let error = ErrorKind::Ambiguous.because(message).with_hint(hint);
        Err(error.at(&self.slug, other))
    }

    /// `name~nth`, with as many zeros before the number as it takes to differ from every heading.
    pub(super) fn numbered(&self, name: &str, nth: usize) -> String {
        let mut spellings = (0..).map(|zeros| format!("{name}~{}{nth}", "0".repeat(zeros)));
        (spellings.find(|it| self.split_ordinal(it).1.is_some())).unwrap_or_default()
    }

    /// The heading in a span that takes up the most of these steps, as `v1.2` takes two, and the
    /// steps that are left.
    pub(super) fn find_dotted<'p>(
        &self,
        steps: &'p [Step],
        span: Range<usize>,
    ) -> Result<Option<(Named, &'p [Step])>> {
        let keys = steps.iter().map_while(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            _ => None,
        });
        let keys: Vec<_> = keys.take(MAX_DOTTED_PARTS).collect();
        for count in (2..=keys.len()).rev() {
            let asked = keys[..count].join(".");
            let mut names = self.matching(&asked, span.clone());
            names.retain(|each| each.has_inner_dot());
            let Some(named) = self.shallowest(&asked, names)? else {
                continue;
            };
            // `v1.2.3` is another version, and no part of `v1.2`.
            let is_digit = |c: char| c.is_ascii_digit();
            let cuts_number = asked.ends_with(is_digit)
                && keys.get(count).is_some_and(|it| it.starts_with(is_digit));
            if !cuts_number || self.leads_on(named, &steps[count..]) {
                return Ok(Some((named, &steps[count..])));
            }
        }
        Ok(None)
    }

    /// Whether one first-level heading holds all the others.
    pub(super) fn has_lone_title(&self) -> bool {
        self.title.is_some() && self.sections[1].end == self.text.len()
    }

    /// Under `# Config`, `config` means `## config`: the title is the one that may be left out.
    pub(super) fn is_shadowed_title(&self, index: usize) -> bool {
        index == 1 && self.has_lone_title() && {
            let namesakes = self.named_within(&self.sections[1].name, EVERYWHERE);
            namesakes.iter().any(|each| each.depth == 2)
        }
    }
}

/// Those of these names that nothing but their order tells apart, for the one who asked.
pub(super) fn tied<'n>(asked: &str, mut names: Vec<&'n Name>) -> Vec<&'n Name> {
    if names.len() > 1 {
        let (depth, spelt) = (names.iter().map(|each| each.depth).min(), spelling(asked));
        names.retain(|each| Some(each.depth) == depth);
        prefer(&mut names, |each| signs(&each.spelling).eq(signs(asked)));
        prefer(&mut names, |each| each.spelling == spelt);
    }
    names
}

/// Keeps only the names that pass the test, unless none does.
fn prefer(names: &mut Vec<&Name>, is_better: impl Fn(&Name) -> bool) {
    if names.len() > 1 && names.iter().any(|each| is_better(each)) {
        names.retain(|each| is_better(each));
    }
}
