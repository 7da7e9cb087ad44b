//! What a box learns while it runs: two SQLite files in the data folder.

mod backup;
mod bounds;
mod fault;
mod file;
mod folder;
mod functions;
mod keys;
mod opening;
mod pending;
mod pokes;
mod readers;
pub(crate) mod runs;
mod series;
mod sql;
mod times;
mod unsynced;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

pub(crate) use fault::{Fault, Outcome};
pub(crate) use file::SqliteFile;
pub(crate) use pending::Receipt;
pub(crate) use pokes::{POKES_KEPT, PokeFilter, Poked, Trace};
pub(crate) use sql::{Script, has_side_effects};
pub(crate) use unsynced::Points;

use crate::limits::Limits;
use folder::DataFolder;
use opening::Location;

/// What makes each file's tables in the present format.
const DATA_TABLES: &[&str] = &[keys::TABLES, series::TABLES, sql::TABLES];
const RUNS_TABLES: &[&str] = &[runs::TABLES, pokes::TABLES];

/// Making one touches nothing: that waits for the first read or write.
#[derive(Default)]
pub(crate) struct Database {
    /// Keys, series and users' tables.
    pub data: SqliteFile,
    /// Runs, and the history of pokes.
    pub runs: SqliteFile,
    limits: Limits,
    /// Whether writes to `data` are refused.
    read_only: bool,
    /// When `data` was last rid of what has expired.
    last_sweep: Arc<AtomicI64>,
    unsynced: unsynced::Unsynced,
}

impl Database {
    /// Without a folder, every read and write is `unavailable`.
    pub fn new(folder: Option<PathBuf>, nodes: &Path, limits: Limits, read_only: bool) -> Self {
        let folder = folder.map(|path| Arc::new(DataFolder::new(path, nodes)));
        let file = |name, tables| {
            SqliteFile::new((folder.clone()).map(|folder| Location::new(folder, name, tables)))
        };
        Self {
            data: file("data.db", DATA_TABLES),
            runs: file("runs.db", RUNS_TABLES),
            limits,
            read_only,
            last_sweep: Arc::default(),
            unsynced: Default::default(),
        }
    }

    /// Each file's name, and the bytes that it takes with its log.
    pub fn sizes(&self) -> [(&'static str, u64); 2] {
        let size = |file: &SqliteFile| file.shared().map_or(0, |it| it.location.size());
        [("data.db", size(&self.data)), ("runs.db", size(&self.runs))]
    }

    /// Commits what is waiting and closes the files, which a later use opens again.
    pub async fn close(&self) {
        self.data.close().await;
        self.runs.close().await;
    }
}
