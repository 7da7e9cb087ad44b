//! How series are stored.

use rusqlite::{Connection, OptionalExtension};

use crate::database::fault::Outcome;

/// `nth` tells apart the points of one moment. `value` has no type, so integers stay integers.
pub(in crate::database) const TABLES: &str = "
    CREATE TABLE moonfence_series (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, keep INTEGER);
    CREATE TABLE moonfence_points (
        series INTEGER, time INTEGER, nth INTEGER, value NOT NULL, PRIMARY KEY (series, time, nth)
    ) WITHOUT ROWID";

/// The series' id, and how long it keeps its points.
pub(super) fn find(connection: &Connection, name: &str) -> Outcome<Option<(i64, Option<i64>)>> {
    let select = "SELECT id, keep FROM moonfence_series WHERE name = ?";
    let mut select = connection.prepare_cached(select)?;
    Ok(select.query_row([name], |row| row.try_into()).optional()?)
}
