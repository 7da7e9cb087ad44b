//! The tables that describe matches. They are built from the bounds of the matches' parts: each one's
//! whole text, and then its groups.

use std::ops::Range;

use super::search::{Pattern, Search};
use crate::engines::lua::library::dict;
use crate::engines::lua::vm::{Index, ListBuilder, NULL, Slot, Stack, Watch};
use crate::error::{ErrorKind, Result};

const KEYS: [&str; 3] = ["text", "groups", "named"];
/// How many strings are made together. It is more than any one match has.
const PARTS_AT_ONCE: Index = 64;
/// Slots that stay free for describing a match.
const SPARE_SLOTS: Index = 20;

/// For each of [`KEYS`], the bucket that it has in a description.
type Places = [usize; 3];

/// A part's start and end, as bytes that a Lua string can keep. No text that is searched has 4 GB.
pub(super) type Bounds = [u8; 8];
/// Those of a group that took no part.
const ABSENT: Bounds = [0xFF; 8];

fn pack(start: usize, end: usize) -> Bounds {
    ((start as u64) << 32 | end as u64).to_ne_bytes()
}

#[inline(always)]
fn unpack(packed: Bounds) -> Range<usize> {
    let ends = u64::from_ne_bytes(packed);
    (ends >> 32) as usize..ends as u32 as usize
}

/// The bounds of the first `most` matches.
pub(super) fn find_bounds(
    watch: &Watch,
    pattern: &Pattern,
    text: &str,
    most: usize,
) -> Result<Vec<Bounds>> {
    let parts = pattern.regex.captures_len();
    let mut search = Search::new(pattern, text, parts > 1);
    let (mut bounds, mut reservation) = (Vec::new(), watch.reserve());
    for _ in 0..most {
        watch.checkpoint()?;
        let Some(whole) = search.next() else { break };
        reservation.grow(parts * size_of::<Bounds>())?;
        bounds.push(pack(whole.start, whole.end));
        let groups = search.groups().slots()[2..].chunks_exact(2);
        bounds.extend(groups.map(|ends| match *ends {
            [Some(start), Some(end)] => pack(start.get(), end.get()),
            _ => ABSENT,
        }));
    }
    Ok(bounds)
}

pub(super) struct MatchBuilder<'p, 't> {
    text: &'t [u8],
    /// The number of parts in a match: one more than the pattern has groups.
    pub parts: Index,
    /// The numbers and names of the groups that have names.
    names: Vec<(i64, &'p str)>,
}

impl<'p, 't> MatchBuilder<'p, 't> {
    /// Each part has a name or `None`.
    pub fn new(names: impl Iterator<Item = Option<&'p str>>, text: &'t [u8]) -> Self {
        let (mut named, mut parts): (_, Index) = (Vec::new(), 0);
        for name in names {
            named.extend(name.map(|name| (i64::from(parts), name)));
            parts += 1;
        }
        Self {
            text,
            parts,
            names: named,
        }
    }

    /// Leaves the description of one match on top.
    pub fn push_one(&self, stack: &mut Stack, bounds: &[Bounds]) -> Result<()> {
        let strings = self.push_parts(stack, bounds)?;
        let (_, places) = push_blank(stack);
        self.fill(stack, places, bounds, strings)
    }

    /// Leaves a list of descriptions on top.
    pub fn push_list(&self, stack: &mut Stack, bounds: &[Bounds]) -> Result<()> {
        let ((blank, places), parts) = (push_blank(stack), self.parts);
        let mut list = ListBuilder::new(stack);
        for batch in bounds.chunks((PARTS_AT_ONCE / parts * parts) as usize) {
            let (first, count) = (self.push_parts(stack, batch)?, batch.len() as Index / parts);
            // Each description takes the place of a string that has been used.
            for (number, bounds) in (0..).zip(batch.chunks_exact(parts as usize)) {
                stack.push_clone(blank);
                self.fill(stack, places, bounds, first + number * parts)?;
                stack.move_top_to(first + number);
            }
            stack.truncate(first + count - 1);
            list.add_many(stack, count)?;
        }
        list.finish(stack);
        Ok(())
    }

    /// Pushes a string for each part, and gives the index of the first.
    fn push_parts(&self, stack: &mut Stack, bounds: &[Bounds]) -> Result<Index> {
        let (first, count) = (stack.top() + 1, bounds.len() as Index);
        if !stack.reserve(count + SPARE_SLOTS) {
            return Err(ErrorKind::FenceError.because("stack overflow"));
        }
        let mut texts = bounds
            .iter()
            .map(|part| self.text.get(unpack(*part)).unwrap_or_default());
        // Groups may lie within each other, and so take many times the text's memory.
        stack
            .watch()
            .afford(bounds.iter().map(|part| unpack(*part).len()).sum())?;
        stack.push_texts(&mut texts, count);
        Ok(first)
    }

    /// Fills in the description on top, from one match's bounds and their strings.
    #[inline(always)]
    fn fill(
        &self,
        stack: &mut Stack,
        places: Places,
        bounds: &[Bounds],
        strings: Index,
    ) -> Result<()> {
        let (description, [text_place, groups_place, named_place]) = (stack.top(), places);
        stack.push_copy(strings);
        stack.replace_value(description, text_place);

        let groups = stack.push_table(bounds.len() - 1, 0);
        stack.copy_to_items(strings + 1..strings + self.parts, groups, 1);
        for (number, _) in (0..).zip(bounds).filter(|(_, part)| **part == ABSENT) {
            stack.push_token(NULL);
            stack.set_item(groups, number);
        }

        let named = stack.push_table(0, self.names.len());
        for (number, name) in &self.names {
            stack.set_field(named, name, |stack| stack.push_item(groups, *number));
        }
        match self.names.is_empty() {
            true => mark_as_plain_map(stack, named),
            false => dict::mark_as_map(stack, named)?,
        }
        stack.replace_value(description, named_place);
        stack.replace_value(description, groups_place);
        Ok(())
    }
}

/// For a table that has no nulls.
#[inline(always)]
fn mark_as_plain_map(stack: &mut Stack, table: Index) {
    stack.push_slot(Slot::MapMetatable);
    stack.set_metatable(table);
}

/// Pushes a description whose fields are all false.
fn push_blank(stack: &mut Stack) -> (Index, Places) {
    let blank = stack.push_table(0, KEYS.len());
    for key in KEYS {
        stack.set_field(blank, key, |stack| stack.push_boolean(false));
    }
    mark_as_plain_map(stack, blank);
    let places = KEYS.map(|key| stack.bucket_of(blank, key).unwrap_or_default());
    (blank, places)
}
