//! Each thread's emptied strings and maps, from a value that has been used up to the next one built.
//!
//! A result that becomes a table is built, read once and dropped. The C library keeps only a few
//! freed blocks at hand, and allocating the rest afresh takes an eighth of such a call's time.

use std::cell::RefCell;

use super::{Key, Map, Value};

/// The room in a spare string. `malloc` gives no less for a shorter one.
const TEXT_ROOM: usize = 24;
const LARGEST_MAP: usize = 8;
/// The room in one thread's spares. With the lists that hold them, they take up to four times this.
const MOST_BYTES: usize = 128 * 1024;

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares::new()) };
}

struct Spares {
    texts: Vec<String>,
    /// By their room. Each is used for just that many entries, so no value holds more than it counts.
    maps: [Vec<Vec<(Key, Value)>>; LARGEST_MAP + 1],
    bytes: usize,
}

/// A copy of the text.
#[inline]
pub(crate) fn text(text: &str) -> String {
    if text.is_empty() || text.len() > TEXT_ROOM {
        return text.to_owned();
    }
    let spare = SPARES.try_with(|spares| spares.borrow_mut().take_text());
    let mut copy = (spare.ok().flatten()).unwrap_or_else(|| String::with_capacity(TEXT_ROOM));
    copy.push_str(text);
    copy
}

/// An empty map with room for this many entries.
#[inline]
pub(crate) fn map(room: usize) -> Map {
    let spare = SPARES.try_with(|spares| spares.borrow_mut().take_map(room));
    Map::in_room((spare.ok().flatten()).unwrap_or_else(|| Vec::with_capacity(room)))
}

/// Drops a value, but for the parts that can be used again.
pub(crate) fn recycle(value: Value) {
    let _thread_is_ending = SPARES.try_with(|spares| spares.borrow_mut().keep(value));
}

impl Spares {
    const fn new() -> Self {
        Self {
            texts: Vec::new(),
            maps: [const { Vec::new() }; LARGEST_MAP + 1],
            bytes: 0,
        }
    }

    #[inline]
    fn take_text(&mut self) -> Option<String> {
        let text = self.texts.pop()?;
        self.bytes -= TEXT_ROOM;
        Some(text)
    }

    #[inline]
    fn take_map(&mut self, room: usize) -> Option<Vec<(Key, Value)>> {
        let entries = self.maps.get_mut(room)?.pop()?;
        self.bytes -= map_size(room);
        Some(entries)
    }

    fn keep(&mut self, value: Value) {
        match value {
            Value::String(mut text) if text.capacity() == TEXT_ROOM && self.admit(TEXT_ROOM) => {
                text.clear();
                self.texts.push(text);
            }
            Value::List(items) => items.into_iter().for_each(|item| self.keep(item)),
            Value::Map(map) => {
                let mut entries = map.into_pairs();
                while let Some((_, value)) = entries.pop() {
                    self.keep(value);
                }
                let room = entries.capacity();
                if (1..=LARGEST_MAP).contains(&room) && self.admit(map_size(room)) {
                    self.maps[room].push(entries);
                }
            }
            _ => {}
        }
    }

    fn admit(&mut self, bytes: usize) -> bool {
        let fits = self.bytes + bytes <= MOST_BYTES;
        if fits {
            self.bytes += bytes;
        }
        fits
    }
}

fn map_size(room: usize) -> usize {
    room * size_of::<(Key, Value)>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spares_come_back_empty_and_stay_within_their_limit() {
        let row = |_| {
            let mut row = map(1);
            row.insert("key", text("secret"));
            row
        };
        recycle((0..10_000).map(row).collect());
        let (texts, maps) = SPARES.with_borrow(|it| (it.texts.len(), it.maps[1].len()));
        assert!(texts > 0 && maps > 0);
        assert!(texts * TEXT_ROOM + maps * map_size(1) <= MOST_BYTES);

        for _ in 0..10_000 {
            assert_eq!((text("new"), map(1)), ("new".to_owned(), Map::new()));
        }
        assert_eq!(SPARES.with_borrow(|it| it.bytes), 0);
    }
}
