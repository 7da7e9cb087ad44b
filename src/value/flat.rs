//! A read-only value in two allocations, however many parts it has.
//!
//! A template reads its result once. Building and dropping a [`Value`] for that, with an allocation
//! for each string and map, took longer than the fence that made the result.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::map::LINEAR_SEARCH_LIMIT;
use super::{Map, Value, is_same_key};

pub(crate) struct Flat {
    /// The first is the whole value. The children of each list and map lie side by side.
    cells: Vec<Cell>,
    /// All keys and strings, end to end.
    text: String,
    /// For each cell of a large map, the cell that would be in its place if the keys were sorted.
    sorted: OnceLock<Vec<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    key: Span,
    content: Content,
}

#[derive(Clone, Copy, Default)]
enum Content {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Span),
    List(Span),
    Map(Span),
}

/// A stretch of a flat value's text, or of its cells.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Span {
    start: usize,
    end: usize,
}

/// One part of a flat value. A datetime is its text.
#[derive(Clone, Copy)]
pub(crate) enum Item<'f> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'f str),
    List(Children<'f>),
    Map(Children<'f>),
}

/// What a list or a map holds. In a list every key is empty.
#[derive(Clone, Copy)]
pub(crate) struct Children<'f> {
    flat: &'f Flat,
    pub span: Span,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

impl Flat {
    pub fn root(&self) -> Item<'_> {
        self.item(&self.cells[0])
    }

    /// The children whose span was taken from this value.
    pub fn children(&self, span: Span) -> Children<'_> {
        Children { flat: self, span }
    }

    /// About how many bytes of memory it holds.
    pub fn footprint(&self) -> usize {
        Self::footprint_of(self.text.len(), self.cells.len())
    }

    pub fn footprint_of(text_size: usize, parts: usize) -> usize {
        text_size + parts * size_of::<Cell>()
    }

    #[inline(always)]
    fn item(&self, cell: &Cell) -> Item<'_> {
        match cell.content {
            Content::Null => Item::Null,
            Content::Bool(flag) => Item::Bool(flag),
            Content::Int(number) => Item::Int(number),
            Content::Float(number) => Item::Float(number),
            Content::Text(span) => Item::Text(&self.text[span.range()]),
            Content::List(span) => Item::List(self.children(span)),
            Content::Map(span) => Item::Map(self.children(span)),
        }
    }

    #[inline(always)]
    fn key(&self, cell: &Cell) -> &[u8] {
        &self.text.as_bytes()[cell.key.range()]
    }

    fn search(&self, map: Span, key: &[u8]) -> Option<&Cell> {
        let key_at = |place: &usize| self.key(&self.cells[*place]);
        let sorted = self.sorted.get_or_init(|| {
            let mut sorted = Vec::from_iter(0..self.cells.len());
            for cell in &self.cells {
                if let Content::Map(span) = cell.content
                    && span.range().len() > LINEAR_SEARCH_LIMIT
                {
                    sorted[span.range()].sort_unstable_by_key(key_at);
                }
            }
            sorted
        });
        let places = &sorted[map.range()];
        let found = places.binary_search_by_key(&key, key_at).ok()?;
        Some(&self.cells[places[found]])
    }
}

impl fmt::Debug for Flat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Flat").finish_non_exhaustive()
    }
}

impl<'f> Children<'f> {
    pub fn len(self) -> usize {
        self.span.end - self.span.start
    }

    #[inline(always)]
    pub fn at(self, position: usize) -> Option<Item<'f>> {
        self.cells().get(position).map(|cell| self.flat.item(cell))
    }

    /// The value of a map's key.
    #[inline(always)]
    pub fn get(self, key: &str) -> Option<Item<'f>> {
        let (flat, key) = (self.flat, key.as_bytes());
        let cell = match self.len() > LINEAR_SEARCH_LIMIT {
            true => flat.search(self.span, key),
            false => (self.cells().iter()).find(|cell| is_same_key(flat.key(cell), key)),
        };
        cell.map(|cell| flat.item(cell))
    }

    pub fn values(self) -> impl Iterator<Item = Item<'f>> {
        self.cells().iter().map(|cell| self.flat.item(cell))
    }

    pub fn entries(self) -> impl Iterator<Item = (&'f str, Item<'f>)> {
        let keys = (self.cells().iter()).map(|cell| &self.flat.text[cell.key.range()]);
        keys.zip(self.values())
    }

    #[inline(always)]
    fn cells(self) -> &'f [Cell] {
        &self.flat.cells[self.span.range()]
    }
}

/// As for a [`Value`], the order of a map's keys doesn't count.
impl PartialEq for Item<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::List(left), Self::List(right)) => left.values().eq(right.values()),
            (Self::Map(left), Self::Map(right)) => {
                left.len() == right.len()
                    && (left.entries()).all(|(key, item)| right.get(key) == Some(item))
            }
            (Self::List(_) | Self::Map(_), _) | (_, Self::List(_) | Self::Map(_)) => false,
            (Self::Text(left), Self::Text(right)) => left == right,
            (Self::Text(_), _) | (_, Self::Text(_)) => false,
            (left, right) => Value::from(left) == Value::from(right),
        }
    }
}

impl From<Item<'_>> for Value {
    fn from(item: Item<'_>) -> Self {
        match item {
            Item::Null => Self::Null,
            Item::Bool(flag) => flag.into(),
            Item::Int(number) => number.into(),
            Item::Float(number) => number.into(),
            Item::Text(text) => text.into(),
            Item::List(items) => items.values().collect(),
            Item::Map(map) => Self::Map(map.entries().collect()),
        }
    }
}

/// Makes a flat value from its parts, in the order in which JSON would give them.
pub(crate) struct Builder {
    flat: Flat,
    /// The cell that the next part fills.
    next: usize,
    /// The same, for each list and map around the open one.
    outer: Vec<usize>,
}

impl Default for Builder {
    fn default() -> Self {
        let flat = Flat {
            cells: vec![Cell::default()],
            text: String::new(),
            sorted: OnceLock::new(),
        };
        let (next, outer) = (0, Vec::new());
        Self { flat, next, outer }
    }
}

impl Builder {
    #[inline(always)]
    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.fill(Content::Null),
            Value::Bool(flag) => self.fill(Content::Bool(*flag)),
            Value::Int(number) => self.fill(Content::Int(*number)),
            Value::Float(number) => self.fill(Content::Float(*number)),
            Value::String(text) | Value::Datetime(text) => self.text(text),
            Value::List(items) => self.list(items),
            Value::Map(map) => self.map(map),
        }
    }

    fn list(&mut self, items: &[Value]) {
        self.open_list(items.len());
        items.iter().for_each(|item| self.value(item));
        self.close();
    }

    pub fn map(&mut self, map: &Map) {
        self.open_map(map.len());
        for (key, item) in map.iter() {
            self.key(key);
            self.value(item);
        }
        self.close();
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        let span = self.store(text);
        self.fill(Content::Text(span));
    }

    /// Names the next part.
    #[inline(always)]
    pub fn key(&mut self, key: &str) {
        self.flat.cells[self.next].key = self.store(key);
    }

    /// Starts a list that will have at most so many items.
    #[inline(always)]
    pub fn open_list(&mut self, room: usize) {
        self.open(room, Content::List);
    }

    #[inline(always)]
    pub fn open_map(&mut self, room: usize) {
        self.open(room, Content::Map);
    }

    #[inline(always)]
    pub fn close(&mut self) {
        let Some(parent) = self.outer.pop() else {
            return;
        };
        if let Content::List(span) | Content::Map(span) = &mut self.flat.cells[parent].content {
            span.end = self.next;
        }
        self.next = parent + 1;
    }

    pub fn finish(self) -> Flat {
        self.flat
    }

    #[inline(always)]
    fn open(&mut self, room: usize, kind: fn(Span) -> Content) {
        let start = self.flat.cells.len();
        self.outer.push(self.next);
        self.fill(kind(Span { start, end: start }));
        self.flat.cells.resize(start + room, Cell::default());
        self.next = start;
    }

    #[inline(always)]
    fn fill(&mut self, content: Content) {
        self.flat.cells[self.next].content = content;
        self.next += 1;
    }

    #[inline(always)]
    fn store(&mut self, text: &str) -> Span {
        let start = self.flat.text.len();
        self.flat.text.push_str(text);
        let end = self.flat.text.len();
        Span { start, end }
    }
}

impl From<&Value> for Flat {
    fn from(value: &Value) -> Self {
        let mut builder = Builder::default();
        builder.value(value);
        builder.finish()
    }
}

impl From<&Map> for Flat {
    fn from(map: &Map) -> Self {
        let mut builder = Builder::default();
        builder.map(map);
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(500))]

        #[test]
        fn a_flat_value_holds_the_same_as_its_tree(one in generate::value(), other in generate::value()) {
            let flat = Flat::from(&one);
            prop_assert_eq!(Value::from(flat.root()).to_string(), one.to_string());
            prop_assert!(flat.root() == Flat::from(&one).root());
            prop_assert_eq!(flat.root() == Flat::from(&other).root(), one == other);
        }

        #[test]
        fn every_key_is_found_in_a_map_of_any_size(keys in prop::collection::vec("[a-d]{0,4}", 0..60), sought in "[a-d]{0,4}") {
            let map: Map = keys.iter().zip(0..).collect();
            let flat = Flat::from(&Value::from(vec![Value::from(map.clone()); 2]));
            let Item::List(maps) = flat.root() else { panic!("not a list") };
            let Some(Item::Map(second)) = maps.at(1) else { panic!("not a map") };
            for key in keys.iter().chain([&sought]) {
                prop_assert_eq!(second.get(key).map(Value::from), map.get(key).cloned());
            }
        }
    }
}
