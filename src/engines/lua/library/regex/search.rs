//! Finds one match after another.
//!
//! An ordinary search reads a match three times: for its end, backwards for its start, and for its
//! groups. One that is told the start reads it once. So the start is first guessed, where that is cheap.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::{self, Cache, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::pool::{Pool, PoolGuard};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Anchored, Input, MatchKind, PatternID};
use regex_syntax::hir::{Hir, HirKind, Look, LookSet, Repetition};

/// Guessing ends when this many more guesses have been wrong than right.
const SPARE_GUESSES: usize = 3;

/// What a search works out as it goes, and the groups of its latest match.
type Scratch = (Cache, Captures);
type NewScratch = Box<dyn Fn() -> Scratch + Send + Sync>;

pub(super) struct Pattern {
    pub regex: Regex,
    scratch: Pool<Scratch, NewScratch>,
    /// Finds the text with which every match starts.
    prefix: Option<Prefilter>,
    starts_with_text: bool,
    relaxed: Option<Relaxed>,
}

/// A pattern without its `\b`s, which are slow beyond ASCII. It is compiled when such a text comes.
struct Relaxed {
    tree: Hir,
    regex: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// `None` if it is too large for the configuration.
    pub fn new(tree: &Hir, config: meta::Config) -> Option<Self> {
        let regex = Regex::builder().configure(config).build_from_hir(tree);
        let (regex, properties) = (regex.ok()?, tree.properties());
        let copy = regex.clone();
        let new_scratch: NewScratch =
            Box::new(move || (copy.create_cache(), copy.create_captures()));
        let prefix = (properties.explicit_captures_len() > 0)
            .then(|| Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, tree));
        Some(Self {
            regex,
            scratch: Pool::new(new_scratch),
            prefix: prefix.flatten().filter(Prefilter::is_fast),
            starts_with_text: properties.look_set_prefix().contains(Look::Start),
            relaxed: (properties.look_set().contains_word_unicode()).then(|| Relaxed {
                tree: relax(tree),
                regex: OnceLock::new(),
            }),
        })
    }

    /// For the whole match and then each group, its name if it has one.
    pub fn names(&self) -> impl Iterator<Item = Option<&str>> {
        self.regex.group_info().pattern_names(PatternID::ZERO)
    }

    fn start_finder(&self, text: &str, wants_groups: bool) -> Option<StartFinder<'_>> {
        if self.starts_with_text {
            return None;
        }
        if let Some(relaxed) = self.relaxed.as_ref().filter(|_| !text.is_ascii()) {
            let mut builder = Regex::builder();
            let builder = builder.configure(self.regex.get_config().clone());
            let regex = (relaxed.regex).get_or_init(|| builder.build_from_hir(&relaxed.tree).ok());
            return regex.as_ref().map(StartFinder::Relaxed);
        }
        wants_groups.then(|| {
            self.prefix
                .as_ref()
                .map_or(StartFinder::Here, StartFinder::Prefix)
        })
    }
}

/// Takes out the groups and the word boundaries. The parser bounds the depth of the tree.
fn relax(tree: &Hir) -> Hir {
    match tree.kind() {
        HirKind::Look(look) if LookSet::singleton(*look).contains_word_unicode() => Hir::empty(),
        HirKind::Capture(group) => relax(&group.sub),
        HirKind::Concat(all) => Hir::concat(all.iter().map(relax).collect()),
        HirKind::Alternation(any) => Hir::alternation(any.iter().map(relax).collect()),
        HirKind::Repetition(repeat) => {
            Hir::repetition(Repetition::with(repeat, relax(&repeat.sub)))
        }
        _ => tree.clone(),
    }
}

/// A way to guess where the next match starts. It never guesses too late.
#[derive(Clone, Copy)]
enum StartFinder<'p> {
    Here,
    Prefix(&'p Prefilter),
    Relaxed(&'p Regex),
}

impl StartFinder<'_> {
    /// `None` if there can be no match.
    fn guess(self, input: &Input) -> Option<usize> {
        match self {
            Self::Here => Some(input.start()),
            Self::Prefix(prefix) => Some(prefix.find(input.haystack(), input.get_span())?.start),
            Self::Relaxed(regex) => Some(regex.search(input)?.start()),
        }
    }
}

/// The places of the matches in a text.
pub(super) struct Search<'p, 't> {
    regex: &'p Regex,
    scratch: PoolGuard<'p, Scratch, NewScratch>,
    text: &'t str,
    /// The end of the latest match.
    done: Option<usize>,
    wants_groups: bool,
    start_finder: Option<StartFinder<'p>>,
    guesses_left: usize,
}

impl<'p, 't> Search<'p, 't> {
    pub fn new(pattern: &'p Pattern, text: &'t str, wants_groups: bool) -> Self {
        Self {
            regex: &pattern.regex,
            scratch: pattern.scratch.get(),
            text,
            done: None,
            wants_groups,
            start_finder: pattern.start_finder(text, wants_groups),
            guesses_left: SPARE_GUESSES,
        }
    }

    /// Those of the latest match, if they are wanted.
    pub fn groups(&self) -> &Captures {
        &self.scratch.1
    }

    #[inline(always)]
    fn find_from(&mut self, mut start: usize) -> Option<Range<usize>> {
        let text = self.text;
        let input = |start| Input::new(text).range(start..);
        if let Some(start_finder) = self.start_finder.filter(|_| self.guesses_left > 0) {
            start = start_finder.guess(&input(start))?;
            if let Some(found) = self.search(&input(start).anchored(Anchored::Yes)) {
                self.guesses_left += 1;
                return Some(found);
            }
            self.guesses_left -= 1;
        }
        self.search(&input(start))
    }

    #[inline(always)]
    fn search(&mut self, input: &Input) -> Option<Range<usize>> {
        let (cache, groups) = &mut *self.scratch;
        if !self.wants_groups {
            return Some(self.regex.search_with(cache, input)?.range());
        }
        self.regex.search_captures_with(cache, input, groups);
        let slots = groups.pattern().map(|_| groups.slots())?;
        Some(slots[0]?.get()..slots[1]?.get())
    }
}

impl Iterator for Search<'_, '_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let first = self.done.unwrap_or(0);
        // An empty match doesn't count where another match ends.
        for start in first..(first + 2).min(self.text.len() + 1) {
            let found = self.find_from(start)?;
            if Some(found.end) != self.done {
                self.done = Some(found.end);
                return Some(found);
            }
        }
        None
    }
}
