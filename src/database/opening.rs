//! Opens connections to one file, and checks its format.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, FileControl, MAIN_DB, OpenFlags};

use super::{DataFolder, Outcome};
use crate::error::{Error, ErrorKind};

/// Kept in `user_version`. A file that has no tables yet says 0.
const FORMAT: i64 = 1;

pub(super) struct Location {
    pub folder: Arc<DataFolder>,
    pub path: PathBuf,
    tables: &'static [&'static str],
}

impl Location {
    pub fn new(folder: Arc<DataFolder>, name: &str, tables: &'static [&'static str]) -> Self {
        Self {
            path: folder.path.join(name),
            folder,
            tables,
        }
    }

    /// `None` until something has been written.
    pub fn open_to_read(&self) -> Outcome<Option<Connection>> {
        if !self.path.try_exists().map_err(|why| self.failure(&why))? {
            return Ok(None);
        }
        let connection = self.open()?;
        if self.format(&connection)? == 0 {
            return Ok(None);
        }
        connection.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")?;
        Ok(Some(connection))
    }

    /// Makes the folder, the file and its tables, if need be.
    pub fn open_to_write(&self) -> Outcome<Connection> {
        (self.folder.make_with(&self.path)).map_err(|why| self.failure(&why))?;
        let connection = self.open()?;
        let format = self.format(&connection)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -1024;
             PRAGMA journal_size_limit = 8388608",
        )?;
        if format == 0 {
            connection.execute_batch("BEGIN IMMEDIATE")?;
            // Another process may have been quicker.
            if self.format(&connection)? == 0 {
                connection.execute_batch(&self.tables.join(";"))?;
                connection.pragma_update(None::<&str>, "user_version", FORMAT)?;
            }
            connection.execute_batch("COMMIT")?;
        }
        Ok(connection)
    }

    fn open(&self) -> Outcome<Connection> {
        self.folder.warn_of_network_drive();
        // Absolute, so that SQLite takes no folder's name for a URI.
        let path = std::path::absolute(&self.path).map_err(|why| self.failure(&why))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        // Whoever meets a lock tries again, until a deadline of their own.
        connection.busy_timeout(Duration::ZERO)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_prepared_statement_cache_capacity(48);
        Ok(connection)
    }

    fn format(&self, connection: &Connection) -> Outcome<i64> {
        let format = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        if !(0..=FORMAT).contains(&format) {
            let why = format!("its format is {format}, and this moonfence knows only {FORMAT}");
            let hint = "use a newer moonfence, or name another folder with --data";
            return Err(self.failure(&why).with_hint(hint).into());
        }
        Ok(format)
    }

    pub fn failure(&self, why: &dyn std::fmt::Display) -> Error {
        ErrorKind::Io.because(format!("can't use {}: {why}", self.path.display()))
    }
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
