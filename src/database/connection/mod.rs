//! What every connection is given: its settings, its functions and its authorizer.

pub(super) mod guard;
mod math;
mod pattern;
pub(super) mod text;

use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, FileControl, MAIN_DB, OpenFlags};

use super::fault::Outcome;
use super::format::{self, Formats};
use super::work::is_cancelled;
use crate::system::sqlite_vfs;

/// How many steps SQLite makes between two checks of the deadline.
const STEPS_PER_CHECK: i32 = 100;

/// Never creates the file.
pub(super) fn open(uri: &str) -> Outcome<Connection> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
    let mut connection = Connection::open_with_flags_and_vfs(uri, flags, sqlite_vfs::name())?;
    // Whoever meets a lock tries again, until a deadline of their own.
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    // Otherwise a statement with `LIMIT ?`, among others, is compiled again at each use.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Otherwise a misspelt "name" would be taken for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
    let pure = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    math::register(&connection, pure)?;
    text::register(&connection, pure)?;
    connection.progress_handler(STEPS_PER_CHECK, Some(is_cancelled))?;
    connection.authorizer(Some(guard::authorize))?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}

/// Stands in for a file that hasn't been made: it has these tables, empty, and can't be written.
pub(super) fn open_empty(formats: Formats) -> Outcome<Connection> {
    let connection = open(":memory:")?;
    format::migrate(&connection, formats, 0)?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    Ok(connection)
}

/// Whether the file was deleted or replaced under the connection, as by `git clean`.
pub(super) fn has_moved(connection: &Connection) -> bool {
    let mut moved = 0;
    let asked = connection.file_control(Some(MAIN_DB), FileControl::HasMoved(&mut moved));
    asked.is_ok() && moved != 0
}

/// Runs a statement that takes and gives nothing, and keeps it compiled.
pub(super) fn run(connection: &Connection, statement: &str) -> Outcome<()> {
    connection.prepare_cached(statement)?.execute([])?;
    Ok(())
}
