//! Where one SQLite file is, and how it is opened, made and migrated.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode};

use super::connection;
use super::fault::Outcome;
use super::folder::DataFolder;
use super::format::{self, Formats};
use crate::error::{Error, ErrorKind};

pub(super) struct Location {
    pub folder: Arc<DataFolder>,
    pub path: PathBuf,
    pub formats: Formats,
}

impl Location {
    pub fn new(folder: Arc<DataFolder>, name: &str, formats: Formats) -> Self {
        Self {
            path: folder.path.join(name),
            folder,
            formats,
        }
    }

    /// `None` until something has been written. A file of an older format is migrated first.
    pub fn open_to_read(&self) -> Outcome<Option<Connection>> {
        let connection = match self.open_as_it_is()? {
            None => return Ok(None),
            Some((connection, format)) if format == self.formats.len() => connection,
            Some(_) => self.open_to_write()?,
        };
        connection.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")?;
        Ok(Some(connection))
    }

    /// Gives the file's format too, and changes nothing. `None` if it has none of our tables.
    pub fn open_as_it_is(&self) -> Outcome<Option<(Connection, usize)>> {
        if !self.path.try_exists().map_err(|why| self.failure(&why))? {
            return Ok(None);
        }
        let mut connection = self.open("mode=rw")?;
        let mut format = self.format(&connection);
        // On a disk that is read-only or full, SQLite can't make its side files. Nor can any
        // writer, and without a log the file alone is whole.
        use ErrorCode::{CannotOpen, DiskFull, ReadOnly, SystemIoFailure};
        let code = format.as_ref().err().and_then(|fault| fault.code());
        if matches!(
            code,
            Some(CannotOpen | ReadOnly | DiskFull | SystemIoFailure)
        ) && size_of_file(&side_file(&self.path, "-wal")) == 0
        {
            connection = self.open("mode=ro&immutable=1")?;
            format = self.format(&connection);
        }
        Ok(Some((connection, format?)).filter(|(_, format)| *format > 0))
    }

    /// Makes the folder, the file and its tables, or migrates them, if need be.
    pub fn open_to_write(&self) -> Outcome<Connection> {
        (self.folder.make_with(&self.path)).map_err(|why| self.failure(&why))?;
        let connection = self.open("mode=rw")?;
        // A newer format is refused before anything is written.
        self.format(&connection)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -1024;
             PRAGMA journal_size_limit = 8388608",
        )?;
        if format::declared(&connection)? != self.formats.len() as i64 {
            connection.execute_batch("BEGIN IMMEDIATE")?;
            // The format is read again under the lock, since another process may have been quicker.
            format::migrate(&connection, self.formats, self.format(&connection)?)?;
            connection.execute_batch("COMMIT")?;
        }
        Ok(connection)
    }

    fn open(&self, mode: &str) -> Outcome<Connection> {
        self.folder.warn_of_network_drive();
        let path = percent_encode(self.path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        connection::open(&format!("file:{path}?{mode}"))
    }

    /// The bytes that the file and its log take on the disk.
    pub fn size(&self) -> u64 {
        size_of_file(&self.path) + size_of_file(&side_file(&self.path, "-wal"))
    }

    fn format(&self, connection: &Connection) -> Outcome<usize> {
        let (declared, newest) = (format::declared(connection)?, self.formats.len());
        match usize::try_from(declared) {
            Ok(0) => format::detected(connection, self.formats),
            Ok(format) if format <= newest => Ok(format),
            _ => {
                let why =
                    format!("its format is {declared}, and this moonfence knows up to {newest}");
                let hint = "use a newer moonfence, or name another folder with --data";
                Err(self.failure(&why).with_hint(hint).into())
            }
        }
    }

    pub fn failure(&self, why: &dyn std::fmt::Display) -> Error {
        ErrorKind::Io.because(format!("can't use {}: {why}", self.path.display()))
    }
}

pub(super) fn side_file(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn size_of_file(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}
