//! What a walk over a Lua value builds: JSON, a tree, or nothing.

use super::text::Text;
use crate::formats::json;
use crate::value::{Key, Map, Value};

/// Room is made ahead for a list's JSON, so that it is not moved again and again as it grows.
const LIKELY_ITEM_SIZE: usize = 32;
const MOST_GUESSED: usize = 16 * 1024;

/// Is told of a value's parts in order. `Built` is what a finished part amounts to.
pub(super) trait Sink: Default {
    type Built;
    type List;
    type Map;

    /// Null, a boolean or a float.
    fn scalar(&mut self, value: Value) -> Self::Built;
    fn integer(&mut self, number: i64) -> Self::Built;
    fn text(&mut self, text: Text) -> Self::Built;
    fn datetime(&mut self, text: Text) -> Self::Built {
        self.text(text)
    }

    fn open_list(&mut self, length: usize) -> Self::List;
    fn add_item(&mut self, list: &mut Self::List, item: Self::Built);
    fn close_list(&mut self, list: Self::List) -> Self::Built;

    fn open_map(&mut self, length: usize) -> Self::Map;
    fn announce_key(&mut self, key: Text);
    fn add_entry(&mut self, map: &mut Self::Map, key: &str, value: Self::Built);
    fn close_map(&mut self, map: Self::Map) -> Self::Built;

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

    #[inline(always)]
    fn close(&mut self, bracket: u8) {
        match self.0.last_mut() {
            Some(last @ b',') => *last = bracket,
            _ => self.0.push(bracket),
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
    type Built = ();
    type List = ();
    type Map = ();

    fn scalar(&mut self, value: Value) {
        json::write(&mut self.0, &value);
    }

    fn integer(&mut self, number: i64) {
        self.append(itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline(always)]
    fn text(&mut self, Text { text, is_plain }: Text) {
        if !is_plain {
            return json::write(&mut self.0, text);
        }
        self.append_between(b"\"", text.as_bytes(), b"\"");
    }

    fn open_list(&mut self, length: usize) {
        self.0
            .reserve(length.saturating_mul(LIKELY_ITEM_SIZE).min(MOST_GUESSED));
        self.append(b"[");
    }

    #[inline(always)]
    fn add_item(&mut self, (): &mut (), (): ()) {
        self.append(b",");
    }

    fn close_list(&mut self, (): ()) {
        self.close(b']');
    }

    #[inline(always)]
    fn open_map(&mut self, _: usize) {
        self.append(b"{");
    }

    #[inline(always)]
    fn announce_key(&mut self, key: Text) {
        if key.is_plain {
            return self.append_between(b"\"", key.text.as_bytes(), b"\":");
        }
        json::write(&mut self.0, key.text);
        self.append(b":");
    }

    #[inline(always)]
    fn add_entry(&mut self, (): &mut (), _: &str, (): ()) {
        self.append(b",");
    }

    #[inline(always)]
    fn close_map(&mut self, (): ()) {
        self.close(b'}');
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

impl Sink for Tree {
    type Built = Value;
    type List = Vec<Value>;
    type Map = Map;

    fn scalar(&mut self, value: Value) -> Value {
        self.size += 3;
        value
    }

    fn integer(&mut self, number: i64) -> Value {
        self.size += number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
        Value::Int(number)
    }

    #[inline(always)]
    fn text(&mut self, Text { text, .. }: Text) -> Value {
        self.size += text.len() + 2;
        text.into()
    }

    fn datetime(&mut self, Text { text, .. }: Text) -> Value {
        self.size += text.len() + 2;
        Value::Datetime(text.to_owned())
    }

    fn open_list(&mut self, length: usize) -> Vec<Value> {
        self.size += length + 1;
        Vec::with_capacity(length)
    }

    #[inline(always)]
    fn add_item(&mut self, list: &mut Vec<Value>, item: Value) {
        list.push(item);
    }

    fn close_list(&mut self, list: Vec<Value>) -> Value {
        Value::List(list)
    }

    #[inline(always)]
    fn open_map(&mut self, length: usize) -> Map {
        self.size += length + 1;
        Map::with_capacity(length)
    }

    #[inline(always)]
    fn announce_key(&mut self, key: Text) {
        self.size += key.text.len() + 3;
    }

    #[inline(always)]
    fn add_entry(&mut self, map: &mut Map, key: &str, value: Value) {
        map.push_new(key, value);
    }

    #[inline(always)]
    fn close_map(&mut self, map: Map) -> Value {
        Value::Map(map)
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.size
    }

    fn footprint(size: usize, values: usize) -> usize {
        size + values * size_of::<(Key, Value)>()
    }
}

/// For a walk that only counts.
#[derive(Default)]
pub(super) struct Discard;

impl Sink for Discard {
    type Built = ();
    type List = ();
    type Map = ();

    fn scalar(&mut self, _: Value) {}
    fn integer(&mut self, _: i64) {}
    fn text(&mut self, _: Text) {}
    fn open_list(&mut self, _: usize) {}
    fn add_item(&mut self, (): &mut (), (): ()) {}
    fn close_list(&mut self, (): ()) {}
    fn open_map(&mut self, _: usize) {}
    fn announce_key(&mut self, _: Text) {}
    fn add_entry(&mut self, (): &mut (), _: &str, (): ()) {}
    fn close_map(&mut self, (): ()) {}

    fn size(&self) -> usize {
        0
    }
}
