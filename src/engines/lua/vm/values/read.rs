//! Values out of Lua, by the contract's rules. Metamethods play no part.

use std::collections::HashMap;
use std::sync::Arc;

use super::entry::{self, ConvertedEntry, Entry};
use super::fault::{Cause, Fault};
use super::frozen::Frozen;
use super::items::Items;
use super::record::{Record, Records};
use super::sink::{Cells, Discard, Json, Sink, Tree};
use super::text::Text;
use crate::engines::lua::vm::stack::layout::{Item, TValue, Table};
use crate::engines::lua::vm::{Index, Shape, Stack, Watch};
use crate::error::Error;
use crate::limits::Limits;
use crate::value::{Flat, Value};

/// The least heap that a distinct value takes: Lua needs 16 bytes, and a list may be half gaps.
const MIN_BYTES_PER_VALUE: usize = 8;

/// A value of this many bytes as JSON draws nothing on the process's budget.
const SMALL: usize = 32 * 1024;

impl Stack<'_> {
    /// The value at an index, which errors call `name`.
    pub fn read_value(&mut self, at: Index, name: &str, limits: &Limits) -> Result<Value, Error> {
        // Most arguments of functions are one of these, for which a walk is too much to set up.
        match self.item(at) {
            Item::Null => return Ok(Value::Null),
            Item::Integer(number) => return Ok(number.into()),
            Item::Text(bytes) if bytes.len() + 2 <= limits.output_size.min(SMALL) => {
                if let Ok(text) = str::from_utf8(bytes) {
                    return Ok(text.into());
                }
            }
            _ => {}
        }
        let (value, _) = self.read(at, name, limits, Tree::default)?;
        Ok(value)
    }

    /// The same as compact JSON.
    pub fn read_json(&mut self, at: Index, name: &str, limits: &Limits) -> Result<Vec<u8>, Error> {
        let ((), json) = self.read(at, name, limits, || Json(Vec::with_capacity(256)))?;
        Ok(json.0)
    }

    /// The same, for a template.
    pub fn read_flat(
        &mut self,
        at: Index,
        name: &str,
        limits: &Limits,
    ) -> Result<Arc<Flat>, Error> {
        let ((), cells) = self.read(at, name, limits, Cells::default)?;
        Ok(Arc::new(cells.builder.finish()))
    }

    /// A value with more parts than the heap could hold repeats its tables, and may be far too
    /// large to write out. It is counted first, visiting each table once.
    fn read<S: Sink>(
        &mut self,
        at: Index,
        name: &str,
        limits: &Limits,
        sink: impl Fn() -> S,
    ) -> Result<(S::Place, S), Error> {
        let held = self.watch.heap.used() / MIN_BYTES_PER_VALUE;
        let allowed = held.max(limits.output_size / MIN_BYTES_PER_VALUE);
        let (watch, vm) = (self.watch, Frozen::new(self, at));
        let mut outcome = Walk::new(vm, watch, limits, held, sink()).run();
        if (outcome.as_ref()).is_err_and(|fault| matches!(fault.cause(), Cause::Repeats)) {
            let mut count = Walk::new(vm, watch, limits, allowed, Discard);
            count.counted = Some(HashMap::new());
            let write_out = |_| Walk::new(vm, watch, limits, allowed, sink()).run();
            outcome = count.run().and_then(write_out);
        }
        outcome.map_err(|fault| fault.into_error(name, limits))
    }
}

struct Walk<'v, S> {
    vm: Frozen<'v>,
    watch: &'v Watch,
    limits: &'v Limits,
    sink: S,
    values: usize,
    max_values: usize,
    /// How large the value may get before the limit and the budget are looked at.
    allowed_size: usize,
    /// The tables that contain the current value, but for the outermost. A flat value so needs no list.
    ancestors: Vec<usize>,
    /// The address of the outermost, once the walk is inside it.
    outermost: Option<usize>,
    records: Records<'v>,
    /// The entries of every open map that have strings as keys.
    pending: Vec<Entry<'v, 'v>>,
    /// The entries of the innermost open map whose keys are not strings.
    converted: Vec<ConvertedEntry<'v>>,
    /// In a walk that only counts: how many values each finished table has.
    counted: Option<HashMap<usize, usize>>,
}

impl<'v, S: Sink> Walk<'v, S> {
    fn new(
        vm: Frozen<'v>,
        watch: &'v Watch,
        limits: &'v Limits,
        max_values: usize,
        sink: S,
    ) -> Self {
        Self {
            vm,
            watch,
            limits,
            sink,
            values: 0,
            max_values,
            allowed_size: limits.output_size.min(SMALL),
            ancestors: Vec::new(),
            outermost: None,
            records: Records::default(),
            pending: Vec::new(),
            converted: Vec::new(),
            counted: None,
        }
    }

    #[inline(always)]
    fn run(&mut self) -> Result<(S::Place, S), Fault> {
        let mut place = S::Place::default();
        self.root(&mut place)?;
        Ok((place, std::mem::take(&mut self.sink)))
    }

    fn root(&mut self, place: &mut S::Place) -> Result<(), Fault> {
        self.value(place, self.vm.root)?;
        self.check_size(0)
    }

    #[inline(always)]
    fn value(&mut self, place: &mut S::Place, item: Item<'v>) -> Result<(), Fault> {
        match item {
            Item::Text(bytes) => {
                self.check_size(bytes.len())?;
                let text = Text::of(bytes).ok_or_else(|| Fault::not_data("is not UTF-8 text"))?;
                self.sink.text(place, text);
            }
            Item::Integer(number) => self.sink.integer(place, number),
            Item::Table(table) => return self.table(place, table),
            Item::Null => self.sink.scalar(place, Value::Null),
            Item::Boolean(flag) => self.sink.scalar(place, Value::Bool(flag)),
            Item::Float(number) if !number.is_finite() => return Err(Fault::not_finite(number)),
            Item::Float(number) => self.sink.scalar(place, Value::Float(number)),
            Item::Token(_) => return Err(Fault::not_data("is a userdata, not data")),
            Item::Other(what) => return Err(Fault::not_data(format!("is {what}, not data"))),
        }
        Ok(())
    }

    fn table(&mut self, place: &mut S::Place, table: &'v Table) -> Result<(), Fault> {
        self.watch.checkpoint()?;
        let address = table.address();
        if self.outermost == Some(address) || self.ancestors.contains(&address) {
            return Err(Fault::not_data("is a table that contains itself: a cycle"));
        }
        if let Some(&values) = (self.counted.as_ref()).and_then(|counted| counted.get(&address)) {
            return self.count(values);
        }

        let values_before = self.values;
        let shape = self.vm.shape(table);
        match self.outermost {
            Some(_) => self.ancestors.push(address),
            None => self.outermost = Some(address),
        }
        match shape {
            Some((Shape::Datetime, _)) => self.datetime(place, table),
            _ if self.ancestors.len() >= self.limits.nesting => Err(Fault::new(Cause::TooDeep)),
            Some((Shape::Map | Shape::Error, Some(hidden))) => {
                self.gather_map(place, table, Some(hidden))
            }
            _ => match self.records.recognise(table) {
                Some(record) => self.record(place, &record),
                None => self.list_or_map(place, table, shape.map(|(shape, _)| shape)),
            },
        }?;
        self.ancestors.pop();
        if let Some(counted) = &mut self.counted {
            counted.insert(address, self.values - values_before);
        }
        Ok(())
    }

    /// A record's keys are few and short, so neither their size nor the deadline is checked for each.
    #[inline(always)]
    fn record(&mut self, place: &mut S::Place, record: &Record<'v>) -> Result<(), Fault> {
        self.count(record.len())?;
        let map = self.sink.open_map(place, record.len());
        for position in 0..record.len() {
            let (key, value) = record.entry(position);
            self.entry(map, key, value)?;
        }
        self.sink.close(b'}');
        Ok(())
    }

    fn gather_map(
        &mut self,
        place: &mut S::Place,
        table: &'v Table,
        hidden: Option<&'v Table>,
    ) -> Result<(), Fault> {
        let first = self.pending.len();
        self.gather(table, false)?;
        if let Some(hidden) = hidden {
            self.gather(hidden, true)?;
        }
        self.map(place, first)
    }

    #[inline(never)]
    fn list_or_map(
        &mut self,
        place: &mut S::Place,
        table: &'v Table,
        mark: Option<Shape>,
    ) -> Result<(), Fault> {
        if matches!(mark, None | Some(Shape::List))
            && let Some(items) = Items::of(table)
            && (mark.is_some() || items.is_half_full())
        {
            return self.list(place, &items);
        }
        self.gather_map(place, table, None)
    }

    fn list(&mut self, place: &mut S::Place, items: &Items<'v>) -> Result<(), Fault> {
        self.check_size(items.length)?;
        self.count(items.length)?;
        let list = self.sink.open_list(place, items.length);
        for position in 0..items.length {
            self.watch.checkpoint()?;
            let place = self.sink.open_item(list, position);
            self.value(place, items.at(position))
                .map_err(|fault| fault.in_item(position))?;
            self.sink.close_part();
        }
        self.sink.close(b']');
        Ok(())
    }

    /// The map of the entries that have been gathered, which are pending from `first` on.
    fn map(&mut self, place: &mut S::Place, first: usize) -> Result<(), Fault> {
        if !self.converted.is_empty() {
            return self.map_with_converted_keys(place, first);
        }
        let end = self.pending.len();
        self.count(end - first)?;
        entry::sort(&mut self.pending[first..]);
        let map = self.sink.open_map(place, end - first);
        for at in first..end {
            let repeats = at > first && self.pending[at].has_key_of(&self.pending[at - 1]);
            self.gathered_entry(map, self.pending[at], repeats)?;
        }
        self.pending.truncate(first);
        self.sink.close(b'}');
        Ok(())
    }

    #[cold]
    fn map_with_converted_keys(&mut self, place: &mut S::Place, first: usize) -> Result<(), Fault> {
        let converted = std::mem::take(&mut self.converted);
        let mut entries = self.pending.split_off(first);
        entries.extend(converted.iter().map(ConvertedEntry::entry));
        self.count(entries.len())?;
        entry::sort(&mut entries);
        let map = self.sink.open_map(place, entries.len());
        for (at, entry) in entries.iter().enumerate() {
            let repeats = at > 0 && entry.has_key_of(&entries[at - 1]);
            self.gathered_entry(map, *entry, repeats)?;
        }
        self.sink.close(b'}');
        Ok(())
    }

    fn gathered_entry(
        &mut self,
        map: &mut S::Map,
        entry: Entry<'_, 'v>,
        repeats: bool,
    ) -> Result<(), Fault> {
        if repeats {
            if entry.hidden {
                return Ok(());
            }
            let problem = "is given twice, by keys that differ only in type";
            return Err(Fault::not_data(problem).in_entry(entry.key.text));
        }
        self.watch.checkpoint()?;
        self.check_size(entry.key.text.len())?;
        self.entry(map, entry.key, entry.value)
    }

    #[inline(always)]
    fn entry(&mut self, map: &mut S::Map, key: Text, value: &'v TValue) -> Result<(), Fault> {
        let place = self.sink.open_entry(map, key);
        match self.value(place, value.item()) {
            Ok(()) => self.sink.close_part(),
            Err(fault) => return Err(fault.in_entry(key.text)),
        }
        Ok(())
    }

    /// Adds a table's entries to the open map. A `hidden` entry is dropped if a visible one has its key.
    #[inline(always)]
    fn gather(&mut self, table: &'v Table, hidden: bool) -> Result<(), Fault> {
        for bucket in table.buckets() {
            let Some((key, value)) = bucket.entry() else {
                continue;
            };
            if let Item::Text(bytes) = key
                && let Some(key) = Text::of(bytes)
            {
                self.pending.push(Entry::new(key, value, hidden));
            } else {
                self.gather_converted(key, value, hidden)?;
            }
        }
        for (position, cell) in (1..).zip(table.array()) {
            if !cell.is_empty() {
                self.gather_converted(Item::Integer(position), cell, hidden)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn gather_converted(
        &mut self,
        key: Item<'v>,
        value: &'v TValue,
        hidden: bool,
    ) -> Result<(), Fault> {
        self.watch.checkpoint()?;
        let refusal = |what| Fault::not_data(format!("has {what} as a key"));
        self.converted
            .push(ConvertedEntry::new(key, value, hidden).map_err(refusal)?);
        Ok(())
    }

    fn datetime(&mut self, place: &mut S::Place, table: &'v Table) -> Result<(), Fault> {
        let mut entries = table.buckets().iter().filter_map(|bucket| bucket.entry());
        let iso = entries.find_map(|(key, value)| match (key, value.item()) {
            (Item::Text(b"iso"), Item::Text(bytes)) => Text::of(bytes),
            _ => None,
        });
        let iso = iso.ok_or_else(|| Fault::not_data("is a datetime that has lost its `iso`"))?;
        self.check_size(iso.text.len())?;
        self.sink.datetime(place, iso);
        Ok(())
    }

    /// Accounts for the values in a table, before they are visited.
    #[inline(always)]
    fn count(&mut self, values: usize) -> Result<(), Fault> {
        self.values = self.values.saturating_add(values);
        if self.values > self.max_values {
            return Err(Fault::new(Cause::Repeats));
        }
        self.check_size(0)
    }

    #[inline(always)]
    fn check_size(&mut self, coming: usize) -> Result<(), Fault> {
        let size = self.sink.size().saturating_add(coming);
        if size > self.allowed_size {
            return self.allow(size);
        }
        Ok(())
    }

    #[cold]
    fn allow(&mut self, size: usize) -> Result<(), Fault> {
        if size > self.limits.output_size {
            return Err(Fault::new(Cause::TooLarge));
        }
        self.allowed_size = self.limits.output_size.min(size + size / 4);
        let bytes = S::footprint(self.allowed_size, self.values);
        self.watch.draw_for_value(bytes)?;
        Ok(())
    }
}
