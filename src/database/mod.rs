//! What a box learns while it runs: two SQLite files in the data folder.

mod fault;
mod file;
mod folder;
mod opening;
mod pending;
mod readers;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use fault::{Fault, Outcome};
pub(crate) use file::SqliteFile;
pub(crate) use pending::Receipt;

use folder::DataFolder;
use opening::Location;

/// What makes each file's tables in the present format.
const DATA_TABLES: &[&str] = &[];
const RUNS_TABLES: &[&str] = &[];

/// Making one touches nothing: that waits for the first read or write.
#[derive(Default)]
pub(crate) struct Database {
    /// Keys, series and users' tables.
    pub data: SqliteFile,
    /// Runs, and the history of pokes.
    pub runs: SqliteFile,
}

impl Database {
    /// Without a folder, every read and write is `unavailable`.
    pub fn new(folder: Option<PathBuf>, nodes: &Path) -> Self {
        let folder = folder.map(|path| Arc::new(DataFolder::new(path, nodes)));
        let file = |name, tables| {
            SqliteFile::new((folder.clone()).map(|folder| Location::new(folder, name, tables)))
        };
        Self {
            data: file("data.db", DATA_TABLES),
            runs: file("runs.db", RUNS_TABLES),
        }
    }

    /// Commits what is waiting and closes the files, which a later use opens again.
    pub async fn close(&self) {
        self.data.close().await;
        self.runs.close().await;
    }
}
