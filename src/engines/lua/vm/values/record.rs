//! Small maps whose keys are all plain strings, as the rows of a large result are.
//!
//! Rows share their keys, and Lua then puts them in the same buckets. So the keys are checked and
//! sorted for the first row alone, and the rest are only compared with it, by their addresses.

use super::text::Text;
use crate::engines::lua::vm::stack::layout::{Bucket, Item, TValue, Table};
use crate::engines::lua::vm::{Cursor, Index, Stack};

const MAX_BUCKETS: usize = 32;
/// Enough for rows that hold a few other maps.
const MAX_RECORDS: usize = 8;

/// A table with at least one key, and the order of its keys.
#[derive(Clone, Copy)]
pub(super) struct Record<'v> {
    buckets: &'v [Bucket],
    order: Order,
}

/// Which buckets are full, sorted by their keys.
#[derive(Clone, Copy)]
struct Order {
    places: [u8; MAX_BUCKETS],
    length: usize,
}

/// The most recent records with distinct sets of keys, within one value.
#[derive(Default)]
pub(super) struct Records<'v> {
    known: [Option<Record<'v>>; MAX_RECORDS],
    next: usize,
}

impl<'v> Records<'v> {
    /// `None` if the table is not a record.
    #[inline(always)]
    pub fn recognise(&mut self, table: &'v Table) -> Option<Record<'v>> {
        let buckets = table.buckets();
        if !table.array().is_empty() || buckets.len() > MAX_BUCKETS {
            return None;
        }
        for known in &self.known {
            let Some(known) = known else { break };
            if known.has_keys_of(buckets) {
                return Some(Record { buckets, ..*known });
            }
        }
        self.remember(buckets)
    }

    fn remember(&mut self, buckets: &'v [Bucket]) -> Option<Record<'v>> {
        let order = Order::of(buckets)?;
        let record = Some(Record { buckets, order });
        self.known[self.next] = record;
        self.next = (self.next + 1) % MAX_RECORDS;
        record
    }
}

impl<'v> Record<'v> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.order.length
    }

    /// The entry at a position from 0, in the order of the keys.
    #[inline(always)]
    pub fn entry(&self, position: usize) -> (Text<'v>, &'v TValue) {
        let bucket = &self.buckets[usize::from(self.order.places[position])];
        // SAFETY: `Order::of` found a string plain, and `has_keys_of` that this is the same one.
        let key = unsafe { Text::of_plain(bucket.name().unwrap_or_default()) };
        (key, bucket.value())
    }

    #[inline(always)]
    fn has_keys_of(&self, others: &[Bucket]) -> bool {
        if self.buckets.len() != others.len() {
            return false;
        }
        for (at, other) in others.iter().enumerate() {
            if !self.buckets[at].has_name_of(other) {
                return false;
            }
        }
        true
    }
}

impl Stack<'_> {
    /// If a table is a record, a cursor for each of its entries, in the order of their keys.
    #[inline]
    pub fn cursors_by_name(
        &self,
        table: Index,
    ) -> Option<impl ExactSizeIterator<Item = Cursor> + use<>> {
        let Item::Table(table) = self.item(table) else {
            return None;
        };
        let is_small = table.array().is_empty() && table.buckets().len() <= MAX_BUCKETS;
        let order = is_small.then(|| Order::of(table.buckets()))??;
        let places = order.places.into_iter().take(order.length);
        Some(places.map(|place| Cursor(place.into())))
    }
}

impl Order {
    fn of(buckets: &[Bucket]) -> Option<Self> {
        let (mut places, mut length) = ([0; MAX_BUCKETS], 0);
        let name_at = |place: u8| buckets[usize::from(place)].name().unwrap_or_default();
        for (place, bucket) in (0..).zip(buckets) {
            let name = match bucket.entry() {
                None => continue,
                Some((Item::Text(name), _)) if Text::of(name)?.is_plain => name,
                Some(_) => return None,
            };
            let mut at = length;
            // Names differ early, so a loop beats a call of `memcmp`.
            while at > 0 && name.iter().lt(name_at(places[at - 1])) {
                places[at] = places[at - 1];
                at -= 1;
            }
            places[at] = place;
            length += 1;
        }
        (length > 0).then_some(Self { places, length })
    }
}
