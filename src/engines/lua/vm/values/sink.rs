//! What a walk over a Lua value builds: JSON, a tree, a flat value, or nothing.

use super::text::Text;
use crate::formats::json;
use crate::value::flat::Builder;
use crate::value::{Flat, Key, Map, Value};

/// Room is made ahead for a list's JSON, so that it is not moved again and again as it grows.
const LIKELY_ITEM_SIZE: usize = 32;
const MAX_GUESSED: usize = 16 * 1024;

/// Receives a value's parts in order. Each is built in the `Place` where it will stay.
pub(super) trait Sink: Default {
    type Place: Default;
    type List;
    type Map;

    /// Null, a boolean or a float.
    fn scalar(&mut self, place: &mut Self::Place, value: Value);
    fn integer(&mut self, place: &mut Self::Place, number: i64);
    fn text(&mut self, place: &mut Self::Place, text: Text);
    fn datetime(&mut self, place: &mut Self::Place, text: Text) {
        self.text(place, text);
    }

    fn open_list<'p>(&mut self, place: &'p mut Self::Place, length: usize) -> &'p mut Self::List;
    fn open_item<'p>(&mut self, list: &'p mut Self::List, position: usize) -> &'p mut Self::Place;
    fn open_map<'p>(&mut self, place: &'p mut Self::Place, length: usize) -> &'p mut Self::Map;
    fn open_entry<'p>(&mut self, map: &'p mut Self::Map, key: Text) -> &'p mut Self::Place;

    /// Ends an item or an entry.
    fn close_part(&mut self) {}
    /// Ends a list or a map.
    fn close(&mut self, _bracket: u8) {}

    /// How many bytes of JSON the parts so far come to, at least.
    fn size(&self) -> usize;

    /// About the memory that so many values of that size take. JSON is copied into its reply.
    fn footprint(size: usize, _values: usize) -> usize {
        2 * size
    }
}

/// Writes a comma after every item, and takes the last one back.
#[derive(Default)]
pub(super) struct Json(pub Vec<u8>);

impl Json {
    #[inline(always)]
    fn append(&mut self, bytes: &[u8]) {
        self.append_between(b"", bytes, b"");
    }

    /// As `extend_from_slice` three times, which stays three calls when optimising for size.
    #[inline(always)]
    fn append_between(&mut self, before: &[u8], bytes: &[u8], after: &[u8]) {
        let (length, more) = (self.0.len(), before.len() + bytes.len() + after.len());
        if self.0.capacity() - length < more {
            self.0.reserve(more);
        }
        // SAFETY: there is room for the bytes, which are written before they are counted.
        unsafe {
            let end = self.0.as_mut_ptr().add(length);
            copy(after, copy(bytes, copy(before, end)));
            self.0.set_len(length + more);
        }
    }
}

/// Gives the place after the copy. Most keys and values are too short to be worth a call of `memcpy`.
///
/// # Safety
/// `to` has room for the bytes, and is not among them.
#[inline(always)]
unsafe fn copy(bytes: &[u8], to: *mut u8) -> *mut u8 {
    let (from, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: by this function's contract. The two pieces together cover the bytes.
    unsafe {
        let both_ends = |piece: usize| {
            let last = length - piece;
            to.copy_from_nonoverlapping(from, piece);
            to.add(last).copy_from_nonoverlapping(from.add(last), piece);
        };
        match length {
            2..4 => both_ends(2),
            4..8 => both_ends(4),
            8..=16 => both_ends(8),
            _ => to.copy_from_nonoverlapping(from, length),
        }
        to.add(length)
    }
}

impl Sink for Json {
    type Place = ();
    type List = ();
    type Map = ();

    fn scalar(&mut self, (): &mut (), value: Value) {
        json::write(&mut self.0, &value);
    }

    fn integer(&mut self, (): &mut (), number: i64) {
        self.append(itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline(always)]
    fn text(&mut self, (): &mut (), Text { text, is_plain }: Text) {
        if !is_plain {
            return json::write(&mut self.0, text);
        }
        self.append_between(b"\"", text.as_bytes(), b"\"");
    }

    fn open_list<'p>(&mut self, place: &'p mut (), length: usize) -> &'p mut () {
        self.0
            .reserve(length.saturating_mul(LIKELY_ITEM_SIZE).min(MAX_GUESSED));
        self.append(b"[");
        place
    }

    fn open_item<'p>(&mut self, list: &'p mut (), _: usize) -> &'p mut () {
        list
    }

    #[inline(always)]
    fn open_map<'p>(&mut self, place: &'p mut (), _: usize) -> &'p mut () {
        self.append(b"{");
        place
    }

    #[inline(always)]
    fn open_entry<'p>(&mut self, map: &'p mut (), key: Text) -> &'p mut () {
        if key.is_plain {
            self.append_between(b"\"", key.text.as_bytes(), b"\":");
        } else {
            json::write(&mut self.0, key.text);
            self.append(b":");
        }
        map
    }

    #[inline(always)]
    fn close_part(&mut self) {
        self.append(b",");
    }

    #[inline(always)]
    fn close(&mut self, bracket: u8) {
        match self.0.last_mut() {
            Some(last @ b',') => *last = bracket,
            _ => self.0.push(bracket),
        }
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default)]
pub(super) struct Tree {
    size: usize,
}

/// Stores a value without dropping the old one. That is always null, and dropping it would cost a call.
#[inline(always)]
fn fill(place: &mut Value, value: Value) -> &mut Value {
    std::mem::forget(std::mem::replace(place, value));
    place
}

impl Sink for Tree {
    type Place = Value;
    type List = Vec<Value>;
    type Map = Map;

    fn scalar(&mut self, place: &mut Value, value: Value) {
        self.size += 3;
        fill(place, value);
    }

    fn integer(&mut self, place: &mut Value, number: i64) {
        self.size += digits_of(number);
        fill(place, Value::Int(number));
    }

    #[inline(always)]
    fn text(&mut self, place: &mut Value, Text { text, .. }: Text) {
        self.size += text.len() + 2;
        fill(place, Value::String(text.to_owned()));
    }

    fn datetime(&mut self, place: &mut Value, Text { text, .. }: Text) {
        self.size += text.len() + 2;
        fill(place, Value::Datetime(text.to_owned()));
    }

    fn open_list<'p>(&mut self, place: &'p mut Value, length: usize) -> &'p mut Vec<Value> {
        self.size += length + 1;
        let nulls = std::iter::repeat_with(Value::default).take(length);
        match fill(place, nulls.collect()) {
            Value::List(items) => items,
            _ => unreachable!("it was made a list"),
        }
    }

    fn open_item<'p>(&mut self, list: &'p mut Vec<Value>, position: usize) -> &'p mut Value {
        &mut list[position]
    }

    #[inline(always)]
    fn open_map<'p>(&mut self, place: &'p mut Value, length: usize) -> &'p mut Map {
        self.size += length + 1;
        match fill(place, Value::Map(Map::with_capacity(length))) {
            Value::Map(map) => map,
            _ => unreachable!("it was made a map"),
        }
    }

    #[inline(always)]
    fn open_entry<'p>(&mut self, map: &'p mut Map, key: Text) -> &'p mut Value {
        self.size += key.text.len() + 3;
        map.push_null(key.text)
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.size
    }

    fn footprint(size: usize, values: usize) -> usize {
        size + values * size_of::<(Key, Value)>()
    }
}

fn digits_of(number: i64) -> usize {
    number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1
}

/// Builds a flat value, and counts its size as [`Tree`] does.
#[derive(Default)]
pub(super) struct Cells {
    pub builder: Builder,
    size: usize,
}

impl Sink for Cells {
    type Place = ();
    type List = ();
    type Map = ();

    fn scalar(&mut self, (): &mut (), value: Value) {
        self.size += 3;
        self.builder.value(&value);
    }

    #[inline(always)]
    fn integer(&mut self, (): &mut (), number: i64) {
        self.size += digits_of(number);
        self.builder.value(&Value::Int(number));
    }

    #[inline(always)]
    fn text(&mut self, (): &mut (), Text { text, .. }: Text) {
        self.size += text.len() + 2;
        self.builder.text(text);
    }

    fn open_list<'p>(&mut self, place: &'p mut (), length: usize) -> &'p mut () {
        self.size += length + 1;
        self.builder.open_list(length);
        place
    }

    fn open_item<'p>(&mut self, list: &'p mut (), _: usize) -> &'p mut () {
        list
    }

    #[inline(always)]
    fn open_map<'p>(&mut self, place: &'p mut (), length: usize) -> &'p mut () {
        self.size += length + 1;
        self.builder.open_map(length);
        place
    }

    #[inline(always)]
    fn open_entry<'p>(&mut self, map: &'p mut (), key: Text) -> &'p mut () {
        self.size += key.text.len() + 3;
        self.builder.key(key.text);
        map
    }

    #[inline(always)]
    fn close(&mut self, _: u8) {
        self.builder.close();
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.size
    }

    fn footprint(size: usize, values: usize) -> usize {
        Flat::footprint_of(size, values)
    }
}

/// For a walk that only counts.
#[derive(Default)]
pub(super) struct Discard;

impl Sink for Discard {
    type Place = ();
    type List = ();
    type Map = ();

    fn scalar(&mut self, (): &mut (), _: Value) {}
    fn integer(&mut self, (): &mut (), _: i64) {}
    fn text(&mut self, (): &mut (), _: Text) {}

    fn open_list<'p>(&mut self, place: &'p mut (), _: usize) -> &'p mut () {
        place
    }

    fn open_item<'p>(&mut self, list: &'p mut (), _: usize) -> &'p mut () {
        list
    }

    fn open_map<'p>(&mut self, place: &'p mut (), _: usize) -> &'p mut () {
        place
    }

    fn open_entry<'p>(&mut self, map: &'p mut (), _: Text) -> &'p mut () {
        map
    }

    fn size(&self) -> usize {
        0
    }
}
