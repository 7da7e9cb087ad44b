//! Matches steps against a subject, by backtracking.

use std::ops::Range;
use std::rc::Rc;

use super::compiled::Compiled;
use super::set::Set;
use super::steps::{Group, Step, Steps};
use crate::engines::lua::vm::{Loan, Stopped, Watch};

/// How many captures and choices may be open at once, as in Lua.
const DEEPEST: usize = 200;

pub(crate) enum Failure {
    /// Lua's message for a fault in a pattern or a replacement.
    Invalid(String),
    /// An error is on top of the stack, or the call was stopped.
    Raised,
}

impl From<Stopped> for Failure {
    fn from(_: Stopped) -> Self {
        Self::Raised
    }
}

pub(crate) enum Capture<'a> {
    Text(&'a [u8]),
    /// From 1.
    Position(usize),
}

pub(crate) struct Matcher<'a> {
    pattern: Rc<Compiled>,
    anchored: bool,
    search: Search<'a>,
    _memory: Loan<'a>,
}

/// The part of a matcher that changes.
struct Search<'a> {
    subject: &'a [u8],
    /// By group. A group with a position, or one that is unfinished, has only a start.
    spans: Vec<Range<usize>>,
    watch: &'a Watch,
}

impl<'a> Matcher<'a> {
    /// `gmatch` alone takes a leading `^` for itself, and not for an anchor.
    #[inline(always)]
    pub fn new(
        subject: &'a [u8],
        pattern: &[u8],
        may_anchor: bool,
        watch: &'a Watch,
    ) -> Result<Self, Stopped> {
        let mut memory = watch.loan();
        memory.grow(pattern.len().saturating_mul(size_of::<Step>()))?;
        let anchored = may_anchor && pattern.starts_with(b"^");
        let pattern = Compiled::of(&pattern[usize::from(anchored)..]);
        Ok(Self {
            search: Search {
                subject,
                spans: vec![0..0; pattern.steps.groups.len()],
                watch,
            },
            anchored,
            pattern,
            _memory: memory,
        })
    }

    pub fn is_anchored(&self) -> bool {
        self.anchored
    }

    /// The first match at or after `from`, other than an empty one where the previous match ended.
    pub fn find(
        &mut self,
        from: usize,
        previous_end: Option<usize>,
    ) -> Result<Option<Range<usize>>, Failure> {
        let (subject, steps) = (self.search.subject, &self.pattern.steps);
        let mut start = from;
        while start <= subject.len() {
            if let Some(first) = self.pattern.first_bytes.as_ref().filter(|_| !self.anchored) {
                match subject[start..]
                    .iter()
                    .position(|byte| first.contains(*byte))
                {
                    Some(skipped) => start += skipped,
                    None => break,
                }
            }
            match self.search.attempt(steps, &steps.list, start, 1)? {
                Some(end) if Some(end) != previous_end => return Ok(Some(start..end)),
                _ if self.anchored => break,
                _ => start += 1,
            }
        }
        Ok(None)
    }

    pub fn group_count(&self) -> usize {
        self.pattern.steps.groups.len()
    }

    /// A capture of the latest match, from 0. Without groups, the first is the whole match.
    pub fn capture(&self, group: usize, whole: &Range<usize>) -> Result<Capture<'a>, Failure> {
        let Search { subject, spans, .. } = &self.search;
        match self.pattern.steps.groups.get(group) {
            Some(Group::Text) => Ok(Capture::Text(&subject[spans[group].clone()])),
            Some(Group::Position) => Ok(Capture::Position(spans[group].start + 1)),
            Some(Group::Unfinished) => Err(Failure::Invalid("unfinished capture".into())),
            None if group == 0 => Ok(Capture::Text(&subject[whole.clone()])),
            None => Err(Failure::Invalid(format!(
                "invalid capture index %{}",
                group + 1
            ))),
        }
    }
}

impl Search<'_> {
    /// Where a match of the steps `ahead` ends, if there is one that starts at `at`.
    fn attempt(
        &mut self,
        steps: &Steps,
        mut ahead: &[Step],
        mut at: usize,
        mut depth: usize,
    ) -> Result<Option<usize>, Failure> {
        loop {
            self.watch.pace()?;
            if depth > DEEPEST {
                return Err(Failure::Invalid("pattern too complex".into()));
            }
            let Some((step, rest)) = ahead.split_first() else {
                return Ok(Some(at));
            };
            ahead = rest;
            let tail = &self.subject[at..];
            let starts_with = |set: &Set| tail.first().is_some_and(|byte| set.contains(*byte));
            let taken = match step {
                Step::One(set) => starts_with(set).then_some(1),
                Step::Longest { set, least, .. } if !starts_with(set) => (*least == 0).then_some(0),
                Step::Optional(set) | Step::Shortest(set) if !starts_with(set) => Some(0),
                Step::Optional(_) => match self.attempt(steps, rest, at + 1, depth + 1)? {
                    None => Some(0),
                    end => return Ok(end),
                },
                Step::Longest {
                    set,
                    least,
                    keeps_all,
                } => {
                    let most = tail.iter().take_while(|byte| set.contains(**byte)).count();
                    if !keeps_all {
                        return self.first_of(
                            steps,
                            rest,
                            (at + least..at + most + 1).rev(),
                            depth,
                        );
                    }
                    depth += 1;
                    Some(most)
                }
                Step::Shortest(set) => {
                    let run = tail.iter().take_while(|byte| set.contains(**byte));
                    let further = (at + 1..).zip(run).map(|(next, _)| next);
                    return self.first_of(steps, rest, std::iter::once(at).chain(further), depth);
                }
                Step::Open(group) => {
                    (self.spans[*group].start, depth) = (at, depth + 1);
                    Some(0)
                }
                Step::Close(group) => {
                    (self.spans[*group].end, depth) = (at, depth + 1);
                    Some(0)
                }
                Step::SameAs(group) if steps.groups[*group] == Group::Position => None,
                Step::SameAs(group) => {
                    let earlier = &self.subject[self.spans[*group].clone()];
                    tail.starts_with(earlier).then_some(earlier.len())
                }
                Step::Balanced(open, close) => balanced_length(tail, *open, *close),
                Step::Frontier(set) => {
                    let before = self.subject[..at].last().unwrap_or(&0);
                    let after = tail.first().unwrap_or(&0);
                    (!set.contains(*before) && set.contains(*after)).then_some(0)
                }
                Step::End => tail.is_empty().then_some(0),
                Step::Malformed(why) => return Err(Failure::Invalid(why.clone())),
            };
            match taken {
                Some(length) => at += length,
                None => return Ok(None),
            }
        }
    }

    fn first_of(
        &mut self,
        steps: &Steps,
        ahead: &[Step],
        starts: impl Iterator<Item = usize>,
        depth: usize,
    ) -> Result<Option<usize>, Failure> {
        for start in starts {
            if let Some(end) = self.attempt(steps, ahead, start, depth + 1)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }
}

fn balanced_length(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let inside = text.strip_prefix(&[open])?;
    let mut depth = 1_usize;
    let last = inside.iter().position(|byte| {
        if *byte == close {
            depth -= 1;
        } else if *byte == open {
            depth += 1;
        }
        depth == 0
    })?;
    Some(last + 2)
}
