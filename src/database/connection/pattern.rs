//! The patterns of `LIKE` and `GLOB`, matched as SQLite does, but within the deadline.

use std::ops::RangeInclusive;

/// How many comparisons are made between two checks of the deadline.
const STEPS_PER_CHECK: usize = 50_000;

/// A character's bytes as one number, which sorts as its code point does.
type Character = u32;

/// Splits text into its characters. Like SQLite, it takes invalid UTF-8 as it comes.
pub(super) fn characters(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.chunk_by(|_, next| next & 0xC0 == 0x80)
}

fn pack(bytes: &[u8]) -> Character {
    (bytes.iter()).fold(0, |packed, byte| packed << 8 | Character::from(*byte))
}

enum Item {
    /// `%` or `*`
    AnyText,
    /// `_` or `?`
    AnyCharacter,
    /// A character, in its two cases.
    Either(Character, Character),
    /// `[a-z]`, or with `false` `[^a-z]`.
    Set(Vec<RangeInclusive<Character>>, bool),
}

pub(super) struct Pattern(Vec<Item>);

/// The match was given up.
pub(super) struct Cancelled;

impl Pattern {
    /// `None` for a pattern that ends in its escape character, and so matches nothing.
    pub fn like(pattern: &[u8], escape: Option<&[u8]>) -> Option<Self> {
        let literal = |bytes: &[u8]| match bytes {
            [byte] => Item::Either(
                byte.to_ascii_lowercase().into(),
                byte.to_ascii_uppercase().into(),
            ),
            _ => Item::Either(pack(bytes), pack(bytes)),
        };
        let (mut rest, mut items) = (characters(pattern), Vec::new());
        while let Some(character) = rest.next() {
            items.push(match character {
                _ if Some(character) == escape => literal(rest.next()?),
                b"%" => Item::AnyText,
                b"_" => Item::AnyCharacter,
                _ => literal(character),
            });
        }
        Some(Self(items))
    }

    /// `None` for a pattern with an unclosed set, which matches nothing.
    pub fn glob(pattern: &[u8]) -> Option<Self> {
        let (mut rest, mut items) = (characters(pattern), Vec::new());
        while let Some(character) = rest.next() {
            items.push(match character {
                b"*" => Item::AnyText,
                b"?" => Item::AnyCharacter,
                b"[" => read_set(&mut rest)?,
                _ => Item::Either(pack(character), pack(character)),
            });
        }
        Some(Self(items))
    }

    pub fn matches(&self, text: &[u8], is_cancelled: fn() -> bool) -> Result<bool, Cancelled> {
        let (mut items, mut rest, mut steps) = (&self.0[..], text, 0);
        // What follows the latest `%`, and the text against which that was last tried.
        let mut retry: Option<(&[Item], &[u8])> = None;
        loop {
            steps += match items.first() {
                Some(Item::Set(ranges, _)) => ranges.len(),
                _ => 1,
            };
            if steps > STEPS_PER_CHECK {
                steps = 0;
                if is_cancelled() {
                    return Err(Cancelled);
                }
            }
            match (items, characters(rest).next()) {
                ([], None) | ([Item::AnyText], _) => return Ok(true),
                ([Item::AnyText, later @ ..], _) => (items, retry) = (later, Some((later, rest))),
                (_, None) => return Ok(false),
                ([item, later @ ..], Some(character)) if item.accepts(pack(character)) => {
                    (items, rest) = (later, &rest[character.len()..]);
                }
                _ => {
                    let Some((later, tried)) = retry else {
                        return Ok(false);
                    };
                    (items, rest) = (later, next_start(later, tried));
                    retry = Some((items, rest));
                }
            }
        }
    }
}

/// The text from the next place at which these items could match.
fn next_start<'a>(items: &[Item], tried: &'a [u8]) -> &'a [u8] {
    let rest = &tried[characters(tried).next().map_or(0, <[u8]>::len)..];
    match items.first() {
        Some(&Item::Either(lower @ ..0x80, upper)) => {
            &rest[memchr::memchr2(lower as u8, upper as u8, rest).unwrap_or(rest.len())..]
        }
        _ => rest,
    }
}

/// Reads what follows a `[`. A `]` that comes first is a member, as is a `-` that ends no range.
fn read_set<'a>(rest: &mut impl Iterator<Item = &'a [u8]>) -> Option<Item> {
    let mut members: Vec<&[u8]> = Vec::new();
    for character in rest {
        if character == b"]" && !matches!(members[..], [] | [b"^"]) {
            return Some(set_of(&members));
        }
        members.push(character);
    }
    None
}

fn set_of(members: &[&[u8]]) -> Item {
    let (mut members, wanted) = match members {
        [b"^", members @ ..] => (members, false),
        _ => (members, true),
    };
    let mut ranges = Vec::new();
    while let [first, later @ ..] = members {
        ranges.push(pack(first)..=pack(first));
        members = match later {
            [b"-", last, later @ ..] if *first != b"]" => {
                ranges.push(pack(first)..=pack(last));
                later
            }
            _ => later,
        };
    }
    Item::Set(ranges, wanted)
}

impl Item {
    fn accepts(&self, character: Character) -> bool {
        match self {
            Self::AnyText | Self::AnyCharacter => true,
            Self::Either(lower, upper) => character == *lower || character == *upper,
            Self::Set(ranges, wanted) => ranges.iter().any(|it| it.contains(&character)) == *wanted,
        }
    }
}
