//! A pattern's text as a list of steps.

use super::set::Set;

const MOST_CAPTURES: usize = 32;

pub(super) enum Step {
    One(Set),
    /// `?`
    Optional(Set),
    /// `*` and `+`
    Longest {
        set: Set,
        least: usize,
        /// What follows can't match if this takes less, so that is never tried.
        keeps_all: bool,
    },
    /// `-`
    Shortest(Set),
    Open(usize),
    Close(usize),
    /// `%1`
    SameAs(usize),
    /// `%b()`
    Balanced(u8, u8),
    /// `%f[…]`
    Frontier(Set),
    /// `$`
    End,
    /// The last step of a pattern with a fault: Lua's message for it.
    Malformed(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    Unfinished,
    Text,
    /// `()`
    Position,
}

pub(super) struct Steps {
    pub list: Vec<Step>,
    pub groups: Vec<Group>,
}

impl Steps {
    pub fn parse(mut text: &[u8]) -> Self {
        let mut steps = Self {
            list: Vec::with_capacity(text.len()),
            groups: Vec::new(),
        };
        while !text.is_empty() {
            let (step, rest) =
                (steps.next_step(text)).unwrap_or_else(|why| (Step::Malformed(why), &[]));
            steps.list.push(step);
            text = rest;
        }
        steps.rule_out_backtracking();
        steps
    }

    fn rule_out_backtracking(&mut self) {
        // The bytes with which the steps that follow must start. At the end, any match will do.
        let mut following = Some(Set::NONE);
        for step in self.list.iter_mut().rev() {
            following = match step {
                Step::Open(_) | Step::Close(_) => following,
                Step::End => Some(Set::NONE),
                Step::One(set) => Some(*set),
                Step::Longest {
                    set,
                    least,
                    keeps_all,
                } => {
                    *keeps_all = following.is_some_and(|next| !next.overlaps(set));
                    (*least > 0).then_some(*set)
                }
                _ => None,
            };
        }
    }

    /// The bytes of which a match must start with one, if that is plain to see.
    pub fn first_bytes(&self) -> Option<Set> {
        match self
            .list
            .iter()
            .find(|step| !matches!(step, Step::Open(_)))?
        {
            Step::One(set) | Step::Longest { set, least: 1, .. } => Some(*set),
            _ => None,
        }
    }

    fn next_step<'p>(&mut self, text: &'p [u8]) -> Result<(Step, &'p [u8]), String> {
        Ok(match text {
            [b'(', b')', rest @ ..] => (self.open(Group::Position)?, rest),
            [b'(', rest @ ..] => (self.open(Group::Unfinished)?, rest),
            [b')', rest @ ..] => {
                let innermost = self.groups.iter().rposition(|it| *it == Group::Unfinished);
                let group = innermost.ok_or("invalid pattern capture")?;
                self.groups[group] = Group::Text;
                (Step::Close(group), rest)
            }
            [b'$'] => (Step::End, &[]),
            [b'%', b'b', open, close, rest @ ..] => (Step::Balanced(*open, *close), rest),
            [b'%', b'b', ..] => Err("malformed pattern (missing arguments to '%b')")?,
            [b'%', b'f', b'[', ..] => {
                let (set, rest) = parse_set(&text[2..])?;
                (Step::Frontier(set), rest)
            }
            [b'%', b'f', ..] => Err("missing '[' after '%f' in pattern")?,
            [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                let number = usize::from(digit - b'0');
                let group = number.wrapping_sub(1);
                match self.groups.get(group) {
                    Some(Group::Text | Group::Position) => (Step::SameAs(group), rest),
                    _ => Err(format!("invalid capture index %{number}"))?,
                }
            }
            _ => match parse_set(text)? {
                (set, [b'?', rest @ ..]) => (Step::Optional(set), rest),
                (set, [b'*', rest @ ..]) => (longest(set, 0), rest),
                (set, [b'+', rest @ ..]) => (longest(set, 1), rest),
                (set, [b'-', rest @ ..]) => (Step::Shortest(set), rest),
                (set, rest) => (Step::One(set), rest),
            },
        })
    }

    fn open(&mut self, group: Group) -> Result<Step, &'static str> {
        if self.groups.len() == MOST_CAPTURES {
            return Err("too many captures");
        }
        self.groups.push(group);
        Ok(Step::Open(self.groups.len() - 1))
    }
}

fn longest(set: Set, least: usize) -> Step {
    Step::Longest {
        set,
        least,
        keeps_all: false,
    }
}

fn parse_set(text: &[u8]) -> Result<(Set, &[u8]), &'static str> {
    match text {
        [] | [b'%'] => Err("malformed pattern (ends with '%')"),
        [b'%', byte, rest @ ..] => Ok((Set::escaped(*byte), rest)),
        [b'[', rest @ ..] => Set::bracketed(rest).ok_or("malformed pattern (missing ']')"),
        [b'.', rest @ ..] => Ok((Set::ALL, rest)),
        [byte, rest @ ..] => Ok((Set::of(*byte), rest)),
    }
}
