//! Values into Lua, from a tree or straight from JSON.

use futures_util::future::Either;

use crate::engines::lua::vm::{Index, NULL, Slot, Stack};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Tape;
use crate::formats::tape::{Entries, Part};
use crate::value::{Map, Value};

/// Stack slots that one level of a value takes while it is built.
const SLOTS_PER_LEVEL: Index = 10;

/// What can be copied into Lua.
pub(crate) trait Data {
    fn is_null(&self) -> bool;
    fn push(self, stack: &mut Stack) -> Result<Index>;
}

impl Data for &Value {
    fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    fn push(self, stack: &mut Stack) -> Result<Index> {
        Ok(match self {
            Value::Null => stack.push_token(NULL),
            Value::Bool(flag) => stack.push_boolean(*flag),
            Value::Int(number) => stack.push_integer(*number),
            Value::Float(number) => stack.push_float(*number),
            Value::String(text) => stack.push_bytes(text),
            Value::Datetime(text) => stack.push_datetime(text, None)?,
            Value::List(items) => stack.push_rows::<&Map>(items.iter())?,
            Value::Map(map) => map.push(stack)?,
        })
    }
}

impl Data for &str {
    fn is_null(&self) -> bool {
        false
    }

    fn push(self, stack: &mut Stack) -> Result<Index> {
        Ok(stack.push_bytes(self))
    }
}

impl Data for &Map {
    fn is_null(&self) -> bool {
        false
    }

    fn push(self, stack: &mut Stack) -> Result<Index> {
        stack.push_map(self.iter(), Slot::MapMetatable, None)
    }
}

impl Data for Part<'_> {
    fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline(always)]
    fn push(self, stack: &mut Stack) -> Result<Index> {
        Ok(match self {
            Self::Null => stack.push_token(NULL),
            Self::Bool(flag) => stack.push_boolean(flag),
            Self::Int(number) => stack.push_integer(number),
            Self::Float(number) => stack.push_float(number),
            Self::Text(text) => stack.push_bytes(text),
            Self::List(items) => stack.push_rows::<Entries>(items)?,
            Self::Map(entries) => stack.push_map(entries, Slot::MapMetatable, None)?,
        })
    }
}

impl<A: Data, B: Data> Data for Either<A, B> {
    fn is_null(&self) -> bool {
        match self {
            Self::Left(data) => data.is_null(),
            Self::Right(data) => data.is_null(),
        }
    }

    fn push(self, stack: &mut Stack) -> Result<Index> {
        match self {
            Self::Left(data) => data.push(stack),
            Self::Right(data) => data.push(stack),
        }
    }
}

impl Stack<'_> {
    /// Pushes a deep copy. After an error, the stack holds whatever was built so far.
    pub fn push_value(&mut self, data: impl Data) -> Result<Index> {
        data.push(self)
    }

    /// The lists and maps of `unbuilt` take the place of their empty stand-ins.
    pub fn push_config(&mut self, config: &Map, unbuilt: Option<&Tape>) -> Result<Index> {
        let Some(unbuilt) = unbuilt else {
            return self.push_config_entries(config.iter());
        };
        let has_stand_in = |key| matches!(config.get(key), Some(Value::List(_) | Value::Map(_)));
        let given = (unbuilt.entries())
            .filter(|(key, part)| part.has_parts() && has_stand_in(key))
            .map(|(key, part)| (key, Either::Right(part)));
        let stored = config.iter().map(|(key, value)| (key, Either::Left(value)));
        self.push_config_entries(stored.chain(given))
    }

    pub(super) fn push_config_entries<'k>(
        &mut self,
        entries: impl Iterator<Item = (&'k str, impl Data)>,
    ) -> Result<Index> {
        self.push_map(entries, Slot::ConfigMetatable, Some("get"))
    }

    /// A datetime is its ISO 8601 text, and the name of its zone if it has one.
    pub fn push_datetime(&mut self, iso: &str, zone: Option<&str>) -> Result<Index> {
        self.descend()?;
        let table = self.push_table(0, 1 + usize::from(zone.is_some()));
        self.set_field(table, "iso", |stack| stack.push_bytes(iso));
        if let Some(zone) = zone {
            self.set_field(table, "zone", |stack| stack.push_bytes(zone));
        }
        self.push_slot(Slot::DatetimeMetatable);
        self.set_metatable(table);
        Ok(table)
    }

    /// Pushes the table that a fence catches.
    pub fn push_error(&mut self, error: &Error) -> Result<Index> {
        self.push_map(error.to_map().iter(), Slot::ErrorMetatable, None)
    }

    pub fn push_list<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut push: impl FnMut(T, &mut Stack) -> Result<Index>,
    ) -> Result<Index> {
        self.descend()?;
        let table = self.push_table(items.size_hint().0, 0);
        for (position, item) in (1..).zip(items) {
            self.watch.checkpoint()?;
            push(item, self)?;
            self.set_item(table, position);
        }
        Ok(table)
    }

    /// Of a key that comes twice, the last value counts.
    pub(super) fn push_map<'k>(
        &mut self,
        entries: impl Iterator<Item = (&'k str, impl Data)>,
        metatable: Slot,
        reserved: Option<&str>,
    ) -> Result<Index> {
        self.descend()?;
        let table = self.push_table(0, entries.size_hint().0);
        let mut hidden = None;
        for (key, value) in entries {
            self.watch.checkpoint()?;
            let (holder, other) = match value.is_null() || reserved == Some(key) {
                true => (
                    *hidden.get_or_insert_with(|| self.push_table(0, 1)),
                    Some(table),
                ),
                false => (table, hidden),
            };
            if let Some(other) = other {
                self.set_field(other, key, Self::push_nil);
            }
            self.push_bytes(key);
            value.push(self)?;
            self.set_entry(holder);
        }
        let shared_metatable = self.push_slot(metatable);
        if let Some(hidden) = hidden {
            let own_metatable = self.push_shallow_copy(shared_metatable);
            self.push_copy(hidden);
            self.set_item(own_metatable, 2);
        }
        self.set_metatable(table);
        if hidden.is_some() {
            self.truncate(table);
        }
        Ok(table)
    }

    pub(super) fn descend(&mut self) -> Result<()> {
        let full = || ErrorKind::Limit.because("Lua's stack has no room for the value");
        self.reserve(SLOTS_PER_LEVEL).then_some(()).ok_or_else(full)
    }
}
