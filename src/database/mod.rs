//! What a box learns while it runs: two SQLite files in the data folder.

mod absence;
mod backup;
mod bounds;
mod connection;
mod data;
mod fault;
mod file;
mod folder;
mod format;
mod inline;
mod keys;
mod location;
mod moves;
mod pending_sync;
mod pokes;
mod readers;
pub(crate) mod runs;
mod series;
mod shared;
mod snapshot;
mod sql;
mod times;
mod wal;
mod work;
mod worker;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use data::{CallContext, DataFile};
pub(crate) use fault::Outcome;
pub(crate) use file::SqliteFile;
pub(crate) use moves::Move;
pub(crate) use pending_sync::PendingSync;
pub(crate) use pokes::{POKES_KEPT, PokeFilter, Poked, UndoRecord};
pub(crate) use series::{Point, Query};
pub(crate) use sql::{Script, has_side_effects};
pub(crate) use times::read_timestamp;

use crate::error::Result;
use crate::limits::Limits;
use folder::DataFolder;
use format::{Format, Formats};
use location::Location;

const DATA_FORMATS: Formats = &[Format {
    marker: "moonfence_keys",
    steps: &[keys::TABLES, series::TABLES, sql::TABLES],
}];

const RUNS_FORMATS: Formats = &[
    Format {
        marker: "runs",
        steps: &[runs::TABLES, pokes::TABLES],
    },
    Format {
        marker: "deliveries",
        steps: &[runs::TO_FORMAT_2, moves::TABLES],
    },
];

/// Making one touches nothing: that waits for the first read or write.
#[derive(Default)]
pub(crate) struct Database {
    /// Keys, series and users' tables.
    pub data: DataFile,
    /// Runs, and the history of pokes.
    pub runs: SqliteFile,
}

impl Database {
    /// Without a folder, every read and write is `unavailable`.
    pub fn new(folder: Option<PathBuf>, nodes: &Path, limits: Limits, read_only: bool) -> Self {
        let folder = folder.map(|path| Arc::new(DataFolder::new(path, nodes)));
        let file = |name, formats| {
            SqliteFile::new((folder.clone()).map(|folder| Location::new(folder, name, formats)))
        };
        Self {
            data: DataFile::new(file("data.db", DATA_FORMATS), limits, read_only),
            runs: file("runs.db", RUNS_FORMATS),
        }
    }

    /// Each file's name, and the bytes that it takes with its log.
    pub fn sizes(&self) -> [(&'static str, u64); 2] {
        let size = |file: &SqliteFile| file.shared().map_or(0, |it| it.location.size());
        [
            ("data.db", size(&self.data.file)),
            ("runs.db", size(&self.runs)),
        ]
    }

    /// Copies both files into a folder. It blocks.
    pub fn back_up(&self, folder: &Path) -> Result<()> {
        let (data, runs) = (self.data.file.shared()?, self.runs.shared()?);
        backup::back_up(&data.location, &runs.location, folder)
    }

    /// Commits what is waiting and closes the files, which a later use opens again.
    pub async fn close(&self) {
        self.data.file.close().await;
        self.runs.close().await;
    }
}
