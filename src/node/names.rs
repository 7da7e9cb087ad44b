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

impl Name {
    /// Signs may be left out, but those that are given must be this heading's: `C++` is not `C`.
    fn answers_to(&self, asked: &str) -> bool {
        signs(asked).next().is_none() || signs(asked).eq(signs(&self.spelling))
    }

    pub(super) fn has_inner_dot(&self) -> bool {
        self.spelling.trim_matches('.').contains('.')
    }
}

impl Node {
    /// The shallowest section or label that a name means, however it is spelt.
    pub(super) fn find(&self, asked: &str) -> Result<Option<Named>> {
        if let [only] = self.named_within(&normalise(asked), EVERYWHERE) {
            return Ok(only.answers_to(asked).then_some(only.named));
        }
        let mut all = self.matching(asked, EVERYWHERE);
        prefer(
            &mut all,
            |each| !matches!(each.named, Named::Section(index) if self.is_shadowed_title(index)),
        );
        self.shallowest(asked, all)
    }

    fn named_within(&self, name: &str, span: Range<usize>) -> &[Name] {
        let from = &self.names[self.names.partition_point(|each| *each.name < *name)..];
        let before =
            |offset: usize| from.partition_point(|each| each.offset < offset && each.name == name);
        &from[before(span.start)..before(span.end)]
    }

    /// The sections and labels in a span that a name could mean.
    pub(super) fn matching(&self, asked: &str, span: Range<usize>) -> Vec<&Name> {
        let namesakes = self.named_within(&normalise(asked), span).iter();
        let mut all: Vec<_> = namesakes.filter(|each| each.answers_to(asked)).collect();
        prefer(&mut all, |each| !each.is_alias);
        prefer(&mut all, |each| {
            word_signs(&each.spelling).eq(word_signs(asked))
        });
        all
    }

    /// The least deeply nested of these. In a tie, the one that is spelt exactly as asked wins.
    pub(super) fn shallowest(&self, asked: &str, mut names: Vec<&Name>) -> Result<Option<Named>> {
        if names.len() > 1 {
            let (depth, spelt) = (names.iter().map(|each| each.depth).min(), spelling(asked));
            names.retain(|each| Some(each.depth) == depth);
            prefer(&mut names, |each| signs(&each.spelling).eq(signs(asked)));
            prefer(&mut names, |each| each.spelling == spelt);
        }
        let [first, second, ..] = names[..] else {
            return Ok(names.first().map(|each| each.named));
        };
        let (one, other) = (self.line_at(first.offset), self.line_at(second.offset));
        let hint = match first.spelling == second.spelling {
            true => "put its parent section in front, or rename one of them".to_owned(),
            false => format!(
                "spell it out: `{}` or `{}`",
                first.spelling, second.spelling
            ),
        };
        let message = format!("`{}` is on both line {one} and line {other}", first.name);
        let error = ErrorKind::Ambiguous.because(message).with_hint(hint);
        Err(error.at(&self.slug, other))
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

/// Keeps only the names that pass the test, unless none does.
fn prefer(names: &mut Vec<&Name>, is_better: impl Fn(&Name) -> bool) {
    if names.len() > 1 && names.iter().any(|each| is_better(each)) {
        names.retain(|each| is_better(each));
    }
}
