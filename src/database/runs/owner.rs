//! Tells whether the process that took a run still lives, by a lock that ends when it does.
//!
//! A process locks the first free `runs.N.lock` and writes a new name into it. Unlike a process id
//! or a heartbeat, that holds across containers and jumps of the clock, and an idle disk stays idle.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::row::random_name;
use crate::database::file::SqliteFile;
use crate::database::shared::Shared;
use crate::error::Result;

pub(crate) struct Owner {
    /// An error if there is no data folder.
    file: Result<Arc<Shared>>,
    lock: Mutex<Option<(File, String)>>,
}

impl Owner {
    pub fn new(file: &SqliteFile) -> Self {
        let (file, lock) = (file.shared().cloned(), Mutex::default());
        Self { file, lock }
    }

    /// This process's name. It is asked for during a write, when the folder is there.
    pub fn name(&self) -> Result<String> {
        let mut lock = self.lock.lock();
        let is_there = |file: &File| file.metadata().is_ok_and(|file| file.nlink() > 0);
        if let Some((_, name)) = lock.as_ref().filter(|(file, _)| is_there(file)) {
            return Ok(name.clone());
        }
        let location = &self.file.as_ref().map_err(Clone::clone)?.location;
        let mut slot = 0;
        loop {
            let name = format!("{slot}-{}", random_name()?);
            let path = self.path_of(&name)?;
            let take = || {
                location.folder.create(&path, b"")?;
                let file = File::options().write(true).open(&path)?;
                match file.try_lock() {
                    Ok(()) => file.write_all_at(name.as_bytes(), 0).map(|()| Some(file)),
                    Err(TryLockError::WouldBlock) => Ok(None),
                    Err(TryLockError::Error(why)) => Err(why),
                }
            };
            match take().map_err(|why| location.failure(&why))? {
                Some(file) => return Ok(lock.insert((file, name)).1.clone()),
                None => slot += 1,
            }
        }
    }

    /// In doubt it is alive, since its run might otherwise be started a second time.
    pub(super) fn is_alive(&self, name: &str) -> bool {
        let mut file = match self.path_of(name).map(File::open) {
            Ok(Ok(file)) => file,
            Ok(Err(why)) => return why.kind() != io::ErrorKind::NotFound,
            Err(_) => return true,
        };
        let mut holder = String::new();
        file.try_lock_shared().is_err()
            && (file.read_to_string(&mut holder).is_err() || holder == name)
    }

    fn path_of(&self, name: &str) -> Result<PathBuf> {
        let slot = name.split('-').next().and_then(|slot| slot.parse().ok());
        let slot: u32 = slot.unwrap_or_default();
        let folder = &self.file.as_ref().map_err(Clone::clone)?.location.folder;
        Ok(folder.path.join(format!("runs.{slot}.lock")))
    }
}
