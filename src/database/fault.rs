//! SQLite's errors, until they are given the name of their file.

use std::path::Path;

use rusqlite::ErrorCode;

use crate::error::{Error, ErrorKind};

/// What work on a connection comes to. `?` takes both SQLite's errors and our own.
pub(crate) type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub(crate) enum Fault {
    Sqlite(rusqlite::Error),
    Own(Error),
}

impl From<rusqlite::Error> for Fault {
    fn from(why: rusqlite::Error) -> Self {
        Self::Sqlite(why)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl Fault {
    pub(super) fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(why) => why.sqlite_error_code(),
            Self::Own(_) => None,
        }
    }

    /// Whether another connection is in the way, so that the same work may succeed in a moment.
    pub(super) fn is_locked(&self) -> bool {
        use ErrorCode::{DatabaseBusy, FileLockingProtocolFailed};
        matches!(self.code(), Some(DatabaseBusy | FileLockingProtocolFailed))
    }

    pub(super) fn in_file(self, path: &Path) -> Error {
        let code = self.code();
        let why = match self {
            Self::Own(error) => return error,
            Self::Sqlite(why) => why,
        };
        let error = ErrorKind::Io.because(format!("can't use {}: {why}", path.display()));
        match code {
            Some(ErrorCode::OperationInterrupted) => Error::timed_out(),
            // A deferred foreign key is checked by the commit.
            Some(ErrorCode::ConstraintViolation) => ErrorKind::FenceError.because(why.to_string()),
            Some(ErrorCode::TooBig | ErrorCode::OutOfMemory) => {
                let message = format!("the SQL needs more than its limits allow: {why}");
                (ErrorKind::Limit.because(message)).with_hint("raise --max-output and --memory")
            }
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                error.with_hint("restore it from a backup, or move it away to start afresh")
            }
            _ => error,
        }
    }
}
