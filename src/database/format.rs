//! The formats that a file has had, and the migration from each to the next.
//!
//! A new file goes through every step too, so it can't differ from one that was migrated.

use rusqlite::Connection;

use super::fault::Outcome;

/// A file's formats, oldest first. They are numbered from 1, and a file with no tables has 0.
pub(super) type Formats = &'static [Format];

pub(super) struct Format {
    /// A table that this format adds and all later ones keep. It identifies a file that has lost
    /// its `user_version`, as `sqlite3 .dump` makes it.
    pub marker: &'static str,
    /// The SQL that makes this format from the one before. Once released, it never changes.
    pub steps: &'static [&'static str],
}

/// The number in the file's header.
pub(super) fn declared(connection: &Connection) -> Outcome<i64> {
    Ok(connection.query_row("PRAGMA user_version", [], |row| row.get(0))?)
}

/// The newest format whose marker the file has.
pub(super) fn detected(connection: &Connection, formats: Formats) -> Outcome<usize> {
    for (index, format) in formats.iter().enumerate().rev() {
        if connection.table_exists(None::<&str>, format.marker)? {
            return Ok(index + 1);
        }
    }
    Ok(0)
}

/// A random number that a file is given when it is made, and that its copies keep. It is 0 in a
/// file from version 0.2.0 or from a dump.
pub(super) fn identity(connection: &Connection) -> Outcome<i32> {
    Ok(connection.query_row("PRAGMA application_id", [], |row| row.get(0))?)
}

/// Takes the file from this format to the newest. The caller provides the transaction.
pub(super) fn migrate(connection: &Connection, formats: Formats, from: usize) -> Outcome<()> {
    if from == 0 {
        let random = "SELECT 1 + abs(random() % 2147483647)";
        let identity: i32 = connection.query_row(random, [], |row| row.get(0))?;
        connection.pragma_update(None::<&str>, "application_id", identity)?;
    }
    for step in formats.iter().skip(from).flat_map(|format| format.steps) {
        connection.execute_batch(step)?;
    }
    Ok(connection.pragma_update(None::<&str>, "user_version", formats.len() as i64)?)
}
