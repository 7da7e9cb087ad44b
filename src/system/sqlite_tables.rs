//! Read-only virtual tables for SQLite, over rows that stay where they are in Rust's memory.
#![allow(unsafe_code, reason = "a virtual table has no safe form")]

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::{CStr, c_int};
use std::hash::BuildHasher;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use foldhash::fast::FixedState;
use rusqlite::types::{Null, ValueRef};
use rusqlite::vtab::{
    Context, CreateVTab, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection,
    VTabCursor, VTabKind,
};
use rusqlite::{Connection, Error, Result, ffi};

pub(crate) struct Table {
    pub name: &'static str,
    /// A `CREATE TABLE` statement. Its first column is the name of a row's group.
    pub declaration: &'static CStr,
    /// One more column of text that joins are likely to use. It is indexed when one does.
    pub indexed: usize,
    /// A guess, for the query planner.
    pub rows_per_group: usize,
}

pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Text(Cow<'a, str>),
}

/// A row, by its group and its place among the group's rows of one table.
#[derive(Clone, Copy)]
pub(crate) struct RowId {
    pub group: usize,
    pub row: usize,
}

/// Tables whose rows come in the same named groups. A table is given by its place in `tables`.
pub(crate) trait Tables: Send + Sync {
    fn tables(&self) -> &'static [Table];
    fn groups(&self) -> usize;
    fn group_named(&self, name: &str) -> Option<usize>;
    fn rows_in(&self, table: usize, group: usize) -> usize;
    fn cell(&self, table: usize, id: RowId, column: usize) -> Cell<'_>;
}

/// After this, `CREATE VIRTUAL TABLE schema.NAME USING module` makes the table of that name. The
/// connection keeps the tables alive only for as long as it has such a table.
pub(crate) fn register(
    connection: &Connection,
    (module, schema): (&CStr, &'static str),
    tables: &Arc<dyn Tables>,
) -> Result<()> {
    const MODULE: Module<VirtualTable> = Module::read_only_module();
    let tables = AssertUnwindSafe(Arc::downgrade(tables));
    connection.create_module(module, &MODULE, Some(Source { schema, tables }))
}

struct Source {
    schema: &'static str,
    tables: AssertUnwindSafe<Weak<dyn Tables>>,
}

/// The ways to find rows, as `best_index` tells them to `filter`.
const SCAN: c_int = 0;
const BY_GROUP: c_int = 1;
const BY_INDEX: c_int = 2;

#[repr(C)]
struct VirtualTable {
    base: ffi::sqlite3_vtab,
    tables: Arc<dyn Tables>,
    number: usize,
    /// The rows, sorted by the hash of the indexed column. SQLite compares the text itself.
    index: OnceCell<Vec<(u64, RowId)>>,
}

// SAFETY: the pointers in `base` are SQLite's, which uses a table only under its connection's lock.
unsafe impl Send for VirtualTable {}

// SAFETY: the struct is `repr(C)`, and starts with a `sqlite3_vtab`.
unsafe impl VTab for VirtualTable {
    type Aux = Source;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        source: Option<&Source>,
        module: &str,
        schema: &str,
        name: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let missing = || Error::ModuleError(format!("no such module: {module}"));
        let source = source.filter(|source| source.schema == schema);
        let tables = (source.and_then(|source| source.tables.upgrade())).ok_or_else(missing)?;
        let all = tables.tables();
        let number = (all.iter().position(|table| table.name == name)).ok_or_else(missing)?;
        let table = Self {
            base: ffi::sqlite3_vtab::default(),
            tables,
            number,
            index: OnceCell::new(),
        };
        Ok((all[number].declaration.into(), table))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let table = self.table();
        let equality_on = |column: usize| {
            let mut constraints = info.constraints().enumerate();
            let found = constraints.find(|(at, constraint)| {
                constraint.is_usable()
                    && constraint.column() == column as c_int
                    && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
                    && (info.collation(*at)).is_ok_and(|it| it.eq_ignore_ascii_case("binary"))
            });
            found.map(|(at, _)| at)
        };
        let few = table.rows_per_group;
        let (way, constraint, rows) = match (equality_on(0), equality_on(table.indexed)) {
            (Some(at), _) => (BY_GROUP, Some(at), few),
            (None, Some(at)) => (BY_INDEX, Some(at), 4 * few),
            (None, None) => (SCAN, None, self.tables.groups().max(100) * few),
        };
        if let Some(at) = constraint {
            info.constraint_usage(at).set_argv_index(1);
        }
        info.set_idx_num(way);
        info.set_estimated_rows(rows as i64);
        info.set_estimated_cost(rows as f64);
        Ok(true)
    }

    fn open<'a>(&'a self) -> Result<Cursor<'a>> {
        Ok(Cursor {
            base: ffi::sqlite3_vtab_cursor::default(),
            table: self,
            current: None,
            rest: Box::new(std::iter::empty()),
        })
    }
}

impl CreateVTab for VirtualTable {
    const KIND: VTabKind = VTabKind::Default;
}

impl VirtualTable {
    fn table(&self) -> &'static Table {
        &self.tables.tables()[self.number]
    }

    fn rows_of(&self, groups: Range<usize>) -> impl Iterator<Item = RowId> {
        groups.flat_map(move |group| {
            (0..self.tables.rows_in(self.number, group)).map(move |row| RowId { group, row })
        })
    }

    fn rows_that_may_have<'a>(&'a self, text: &str) -> impl Iterator<Item = RowId> + use<'a> {
        let hash_of = |text: &str| FixedState::default().hash_one(text);
        let index = self.index.get_or_init(|| {
            let hashed = |id| match self.tables.cell(self.number, id, self.table().indexed) {
                Cell::Text(text) => Some((hash_of(&text), id)),
                _ => None,
            };
            let mut index =
                Vec::from_iter(self.rows_of(0..self.tables.groups()).filter_map(hashed));
            index.sort_by_key(|(hash, _)| *hash);
            index
        });
        let wanted = hash_of(text);
        let from = &index[index.partition_point(|(hash, _)| *hash < wanted)..];
        (from.iter()).map_while(move |(hash, id)| (*hash == wanted).then_some(*id))
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'a VirtualTable,
    current: Option<RowId>,
    rest: Box<dyn Iterator<Item = RowId> + 'a>,
}

// SAFETY: the struct is `repr(C)`, and starts with a `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, way: c_int, _: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let table = self.table;
        let wanted = arguments.iter().next();
        self.rest = match (way, wanted.as_ref().and_then(|it| it.as_str().ok())) {
            (BY_GROUP, Some(name)) => {
                let group = table.tables.group_named(name);
                Box::new(table.rows_of(group.map_or(0..0, |at| at..at + 1)))
            }
            (BY_INDEX, Some(text)) => Box::new(table.rows_that_may_have(text)),
            _ if matches!(wanted, Some(ValueRef::Null)) => Box::new(std::iter::empty()),
            // A number may equal a text, by rules that are left to SQLite.
            _ => Box::new(table.rows_of(0..table.tables.groups())),
        };
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        self.current = self.rest.next();
        Ok(())
    }

    fn eof(&self) -> bool {
        self.current.is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let VirtualTable { tables, number, .. } = self.table;
        let cell = |id| tables.cell(*number, id, column as usize);
        match self.current.map_or(Cell::Null, cell) {
            Cell::Null => context.set_result(Null),
            Cell::Int(number) => context.set_result(number),
            Cell::Text(text) => context.set_result(ValueRef::Text(text.as_bytes())),
        }
    }

    fn rowid(&self) -> Result<i64> {
        let number = |id: RowId| ((id.group as i64) << 32) | id.row as i64;
        Ok(self.current.map_or(0, number))
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
