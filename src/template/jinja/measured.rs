//! Lists and maps that know their size and depth, so that a guard walks each only once.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value as Dynamic};

use crate::value::flat::Item;

/// The bytes that a value takes in its container.
pub(super) const SLOT: usize = size_of::<Dynamic>();

/// How large a value would be if nothing in it were shared.
#[derive(Debug, Clone, Copy)]
pub(super) struct Extent {
    pub size: usize,
    pub depth: usize,
}

impl Extent {
    pub const EMPTY: Self = Self {
        size: SLOT,
        depth: 1,
    };

    pub fn of_scalar(value: &Dynamic) -> Self {
        Self::of_text(value.as_str().unwrap_or_default())
    }

    pub fn of_data(item: Item<'_>) -> Self {
        match item {
            Item::List(items) => {
                (items.values().map(Self::of_data)).fold(Self::EMPTY, Self::with_item)
            }
            Item::Map(map) => (map.entries())
                .flat_map(|(key, item)| [Self::of_text(key), Self::of_data(item)])
                .fold(Self::EMPTY, Self::with_item),
            Item::Text(text) => Self::of_text(text),
            _ => Self::of_text(""),
        }
    }

    fn of_text(text: &str) -> Self {
        let size = SLOT + text.len();
        Self { size, depth: 0 }
    }

    /// The extent of this container once it also holds the item.
    pub fn with_item(self, item: Self) -> Self {
        Self {
            size: self.size.saturating_add(item.size),
            depth: self.depth.max(item.depth + 1),
        }
    }
}

#[derive(Debug)]
pub(super) struct Measured {
    /// A plain list or map.
    inner: Dynamic,
    pub extent: Extent,
}

pub(super) fn wrap(inner: Dynamic, extent: Extent) -> (Dynamic, Extent) {
    (Dynamic::from_object(Measured { inner, extent }), extent)
}

impl Object for Measured {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        let inner = self.inner.as_object();
        inner.map_or(ObjectRepr::Plain, |inner| inner.repr())
    }

    fn get_value(self: &Arc<Self>, key: &Dynamic) -> Option<Dynamic> {
        self.inner.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let inner = self.inner.as_object();
        inner.map_or(Enumerator::Empty, |inner| inner.enumerate())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.inner.len()
    }

    /// A key named `items` must not hide Python's method.
    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        _: &str,
        _: &[Dynamic],
    ) -> Result<Dynamic, Error> {
        Err(ErrorKind::UnknownMethod.into())
    }
}
