//! Puts items in the order of their keys, with no call of Lua for a comparison.
//!
//! A key is read as a series of 64-bit digits that compare as the key does: a number is one digit, a
//! string has one for every seven bytes, and a list has those of its parts. Items are sorted by their
//! first digit, those that tie by their second, and so on. So each sort is of plain integers, and the
//! deadline is kept between them, however long the strings are.

use std::ops::Range;

use super::List;
use super::numerals::{Number, Numeral};
use crate::engines::lua::library::{datetime, operators};
use crate::engines::lua::vm::{Index, Items, Kind, Scalar, Shape, Stack, Watch};
use crate::error::Result;

/// The memory that sorting takes for each item: its entry, and as much again while merging.
pub(in super::super) const BYTES_PER_ITEM: usize = 2 * size_of::<Entry>();
/// Sorting this many entries can outlast a time slice.
const MANY: usize = 200_000;
const SIGN: u64 = 1 << 63;
/// The digit of a blank or a NaN. Only a list that has ended can come later.
const LAST: u64 = u64::MAX - 1;

#[derive(Clone, Copy, PartialEq)]
pub(in super::super) enum Order {
    /// These two are those of `list`, in which text may be a number and a key may be a list.
    Ascending,
    Descending,
    /// That of `dict`: numbers, then strings, then the rest.
    Names,
}

#[derive(Clone, Copy)]
struct Entry {
    digit: u64,
    position: u32,
    rest: Rest,
}

impl Entry {
    fn position(&self) -> i64 {
        self.position.into()
    }
}

/// What follows a digit, to settle a tie.
#[derive(Clone, Copy, PartialEq)]
enum Rest {
    Digits,
    /// The next part, if the key is a list.
    Parts,
    Nothing,
}

/// Pushes a sorted copy of the items. Those with equal keys keep their order.
pub(in super::super) fn push_sorted(
    stack: &mut Stack,
    items: List,
    keys: List,
    order: Order,
) -> Result<Index> {
    let sorter = Sorter::new(keys, order, false);
    let column = sorter.survey(stack)?;
    let entries = sorter.run(stack, column)?;
    Ok(stack.push_picked(items.at, entries.iter().map(Entry::position))?)
}

/// The position of the key that would be sorted first.
pub(super) fn first(stack: &mut Stack, keys: List, order: Order) -> Result<Option<i64>> {
    let sorter = Sorter::new(keys, order, true);
    let column = sorter.survey(stack)?;
    let entries = sorter.run(stack, column)?;
    Ok(entries.first().map(Entry::position))
}

/// Sorts a list in place if it has only numbers or only strings, and says whether it has.
pub(in super::super) fn sort_if_plain(stack: &mut Stack, items: List) -> Result<bool> {
    if sort_if_alike(stack, items)? {
        return Ok(true);
    }
    let sorter = Sorter::new(items, Order::Names, false);
    let column = sorter.survey(stack)?;
    if column != Column::Others {
        let entries = sorter.run(stack, column)?;
        let sorted = stack.push_picked(items.at, entries.iter().map(Entry::position))?;
        stack.copy_items(sorted, items.positions(), items.at, 1);
    }
    Ok(column != Column::Others)
}

/// The same for a list of only integers or only floats. Such a number can be rebuilt from its digit,
/// so the digits are sorted alone, without their positions.
fn sort_if_alike(stack: &mut Stack, items: List) -> Result<bool> {
    let (watch, list) = (stack.watch(), stack.items(items.at));
    let (first, numbers) = (list.get(1), list.in_array(items.length));
    let (Scalar::Integer(_) | Scalar::Float(_), Some(numbers)) = (first, numbers) else {
        return Ok(false);
    };
    let (are_integers, mut reservation) = (matches!(first, Scalar::Integer(_)), watch.reserve());
    reservation.grow(items.length * size_of::<u64>())?;
    let mut digits = vec![0; items.length];
    for (digit, number) in digits.iter_mut().zip(numbers) {
        *digit = match number {
            Scalar::Integer(number) if are_integers => number.cast_unsigned() ^ SIGN,
            Scalar::Float(number) if !are_integers && !number.is_nan() => digit_of_float(number),
            _ => return Ok(false),
        };
    }
    if digits.len() >= MANY {
        watch.move_other_tasks();
    }
    digits.sort_unstable();
    let digits = digits.into_iter();
    match are_integers {
        true => stack.set_integers(items.at, digits.map(|it| (it ^ SIGN).cast_signed())),
        false => stack.set_floats(items.at, digits.map(float_of_digit)),
    }
    Ok(true)
}

/// What the keys are, or their parts at one place if they are lists.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    Numbers,
    Texts,
    Datetimes,
    Lists,
    /// Lua's `<` must rank them, or refuse to.
    Others,
}

struct Sorter {
    keys: List,
    order: Order,
    wants_only_first: bool,
    /// If the keys are lists, the place in them that is being sorted by.
    place: Option<i64>,
    entries: Vec<Entry>,
    /// The runs of entries that the next place must settle.
    ties: Vec<Range<usize>>,
}

impl Sorter {
    fn new(keys: List, order: Order, wants_only_first: bool) -> Self {
        Self {
            keys,
            order,
            wants_only_first,
            place: None,
            entries: Vec::new(),
            ties: Vec::new(),
        }
    }

    fn run(mut self, stack: &mut Stack, column: Column) -> Result<Vec<Entry>> {
        let mut reservation = stack.watch().reserve();
        reservation.grow(self.keys.length.saturating_mul(BYTES_PER_ITEM))?;
        let entry = |position| Entry {
            digit: 0,
            position,
            rest: Rest::Nothing,
        };
        self.entries = (1..self.keys.length as u32 + 1).map(entry).collect();
        let all = 0..self.entries.len();
        match column {
            Column::Lists => self.ties.push(all),
            _ => self.sort(stack, column, all)?,
        }
        while !self.ties.is_empty() {
            self.place = Some(self.place.unwrap_or(0) + 1);
            let column = self.survey(stack)?;
            for tie in std::mem::take(&mut self.ties) {
                self.sort(stack, column, tie)?;
            }
        }
        Ok(self.entries)
    }

    /// An item's key, or the part of it at the present place, unless it has ended.
    #[inline(always)]
    fn key(keys: Items<'_>, place: Option<i64>, position: i64) -> Option<Scalar<'_>> {
        let Some(place) = place else {
            return Some(keys.get(position));
        };
        let parts = keys.inner(position)?;
        (!parts.ends_before(place)).then(|| parts.get(place))
    }

    /// Pushes the same.
    fn push_key(&self, stack: &mut Stack, position: i64) -> Option<Index> {
        Self::key(stack.items(self.keys.at), self.place, position)?;
        let key = stack.push_item(self.keys.at, position);
        if let Some(place) = self.place {
            stack.push_item(key, place);
            stack.keep_top_at(key);
        }
        Some(key)
    }

    fn survey(&self, stack: &mut Stack) -> Result<Column> {
        let (mut has_number, mut has_text) = (false, false);
        let (mut has_decimal, mut has_words) = (false, self.order == Order::Names);
        let (watch, keys) = (stack.watch(), stack.items(self.keys.at));
        for position in self.keys.positions() {
            watch.checkpoint()?;
            match Self::key(keys, self.place, position) {
                None => {}
                Some(Scalar::Integer(_) | Scalar::Float(_)) => has_number = true,
                Some(Scalar::Text(_)) if has_words => has_text = true,
                Some(Scalar::Text(text)) => {
                    let numeral = Numeral::of(text);
                    has_decimal |= numeral == Numeral::Decimal;
                    (has_text, has_words) = (true, numeral == Numeral::Other);
                }
                Some(_) => return self.survey_tables(stack),
            }
        }
        Ok(match (has_number, has_text) {
            (_, false) => Column::Numbers,
            _ if !has_words && (has_number || has_decimal) => Column::Numbers,
            (false, true) => Column::Texts,
            (true, true) => Column::Others,
        })
    }

    /// For keys of which one is neither a number nor a string.
    fn survey_tables(&self, stack: &mut Stack) -> Result<Column> {
        let mut common = None;
        for position in self.keys.positions() {
            stack.watch().checkpoint()?;
            if let Some(key) = self.push_key(stack, position) {
                let column = self.column_of_table(stack, key);
                stack.pop();
                if column == Column::Others || *common.get_or_insert(column) != column {
                    return Ok(Column::Others);
                }
            }
        }
        Ok(common.unwrap_or(Column::Others))
    }

    fn column_of_table(&self, stack: &mut Stack, key: Index) -> Column {
        if self.order == Order::Names || stack.kind(key) != Kind::Table {
            return Column::Others;
        }
        if stack.has_special_metatable(key) && stack.shape(key) == Some(Shape::Datetime) {
            return Column::Datetimes;
        }
        // An empty list is refused, since it is what `{ row.misspelt }` gives.
        match self.place.is_none() && !stack.items(key).ends_before(1) {
            true => Column::Lists,
            false => Column::Others,
        }
    }

    /// Sorts a run of entries by all the digits of one column.
    fn sort(&mut self, stack: &mut Stack, column: Column, run: Range<usize>) -> Result<()> {
        let (mut next, mut unsettled) = (Some((run, 0)), Vec::new());
        while let Some((run, depth)) = next.take().or_else(|| unsettled.pop()) {
            self.read_digits(stack, column, run.clone(), depth)?;
            let (mut start, mut entries) = (run.start, &mut self.entries[run]);
            if self.wants_only_first {
                entries = keep_least(entries);
            } else {
                if entries.len() >= MANY {
                    stack.watch().move_other_tasks();
                }
                entries.sort_by_key(|entry| entry.digit);
            }
            // Numbers mostly end here.
            if self.place.is_none() && entries.iter().all(|entry| entry.rest != Rest::Digits) {
                continue;
            }
            for equal in entries.chunk_by(|left, right| left.digit == right.digit) {
                let tie = start..start + equal.len();
                start = tie.end;
                match equal[0].rest {
                    _ if equal.len() == 1 => {}
                    Rest::Digits => unsettled.push((tie, depth + 1)),
                    Rest::Parts if self.place.is_some() => self.ties.push(tie),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn read_digits(
        &mut self,
        stack: &mut Stack,
        column: Column,
        run: Range<usize>,
        depth: usize,
    ) -> Result<()> {
        let (top, watch, place) = (stack.top(), stack.watch(), self.place);
        let flip = u64::MAX * u64::from(self.order == Order::Descending);
        // These two kinds of key are first replaced by a list of integers.
        let stand_ins = match column {
            Column::Datetimes | Column::Others => {
                Some(self.push_stand_ins(stack, column, run.clone())?)
            }
            _ => None,
        };
        let (keys, stand_ins) = stack.two_items(self.keys.at, stand_ins.unwrap_or(self.keys.at));
        let (entries, mut used) = (&mut self.entries[run], 0);
        let reader = DigitReader {
            watch,
            keys,
            place,
            flip,
        };
        match column {
            Column::Texts => reader.read(entries, |key| match key {
                Scalar::Text(text) => Some(digit_of_text(text, depth)),
                _ => None,
            }),
            Column::Numbers => reader.read(entries, |key| digit_of_number(Number::of(key)?, depth)),
            _ => reader.read(entries, |_| {
                used += 1;
                match stand_ins.get(used) {
                    Scalar::Integer(it) => Some((it.cast_unsigned() ^ SIGN, Rest::Parts)),
                    _ => None,
                }
            }),
        }?;
        stack.truncate(top);
        Ok(())
    }

    /// Pushes a list with the instant or the rank of each key of a run that hasn't ended.
    fn push_stand_ins(
        &self,
        stack: &mut Stack,
        column: Column,
        run: Range<usize>,
    ) -> Result<Index> {
        let (values, mut count) = (stack.push_list_for(run.len())?, 0);
        for entry in &self.entries[run] {
            stack.watch().checkpoint()?;
            let Some(key) = self.push_key(stack, entry.position()) else {
                continue;
            };
            if column == Column::Datetimes && stack.kind(key) == Kind::Table {
                let instant = datetime::instant(stack, key)?;
                stack.pop();
                stack.push_integer(instant);
            }
            super::replace_nil_by_null(stack, key);
            count += 1;
            stack.set_item(values, count);
        }
        if column == Column::Datetimes {
            return Ok(values);
        }
        let ranking = match (self.order, self.place) {
            (Order::Names, _) => "rank_names",
            (_, None) => "rank_keys",
            (_, Some(_)) => "rank_parts",
        };
        Ok(operators::apply(stack, ranking, &[values])?)
    }
}

/// Gives entries their digits, in a loop that is compiled for each kind of key.
struct DigitReader<'v> {
    watch: &'v Watch,
    keys: Items<'v>,
    place: Option<i64>,
    /// The bits to invert, which are all for a descending order.
    flip: u64,
}

impl<'v> DigitReader<'v> {
    #[inline(never)]
    fn read(
        self,
        entries: &mut [Entry],
        mut digit_of: impl FnMut(Scalar<'v>) -> Option<(u64, Rest)>,
    ) -> Result<()> {
        for entry in entries {
            self.watch.checkpoint()?;
            let digit = match Sorter::key(self.keys, self.place, entry.position()) {
                Some(key) => digit_of(key),
                None => Some((0, Rest::Nothing)),
            };
            (entry.digit, entry.rest) = digit.map_or((LAST, Rest::Parts), |(digit, rest)| {
                (digit ^ self.flip, rest)
            });
        }
        Ok(())
    }
}

/// Moves the entries that have the least digit to the front, over the others.
fn keep_least(entries: &mut [Entry]) -> &mut [Entry] {
    let least = entries.iter().map(|entry| entry.digit).min();
    let mut kept = 0;
    for at in 0..entries.len() {
        if Some(entries[at].digit) == least {
            entries[kept] = entries[at];
            kept += 1;
        }
    }
    &mut entries[..kept]
}

/// Seven bytes, and then how many are left, so that a text comes before those that continue it.
#[inline(always)]
fn digit_of_text(text: &[u8], depth: usize) -> (u64, Rest) {
    let text = text.get(7 * depth..).unwrap_or_default();
    if let Some(bytes) = text.first_chunk() {
        return (u64::from_be_bytes(*bytes) | 0xFF, Rest::Digits);
    }
    let bytes = (text.iter()).fold(0, |bytes, byte| bytes << 8 | u64::from(*byte));
    let padded = bytes << 8 << (8 * (7 - text.len()));
    (padded | (text.len() as u64 + 1), Rest::Parts)
}

/// The number as a float. Where that may have rounded an integer, a second digit says by how much.
#[inline(always)]
fn digit_of_number(number: Number, depth: usize) -> Option<(u64, Rest)> {
    const MIN_ROUNDED: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    // The sum turns -0 into 0.
    let float = number.to_float() + 0.0;
    if depth > 0 {
        let rounded_off = match number {
            Number::Integer(exact) => i128::from(exact) - float as i128,
            Number::Float(_) => 0,
        };
        return Some((rounded_off as u64 ^ SIGN, Rest::Parts));
    }
    let digit = digit_of_float(float);
    match float.abs() {
        ..MIN_ROUNDED => Some((digit, Rest::Parts)),
        MIN_ROUNDED.. => Some((digit, Rest::Digits)),
        _ => None,
    }
}

#[inline(always)]
fn digit_of_float(float: f64) -> u64 {
    let bits = float.to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

#[inline(always)]
fn float_of_digit(digit: u64) -> f64 {
    f64::from_bits(if digit & SIGN == 0 {
        !digit
    } else {
        digit ^ SIGN
    })
}
