//! Copies the data folder while others use it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::opening::{Location, side_file};
use super::writer::LOCK_PAUSE;
use super::{DataFolder, Database, Outcome};
use crate::error::{ErrorKind, Result};
use crate::system::files::remove_if_there;

impl Database {
    /// Replaces an earlier backup only once every file of the new one is on disk. It blocks.
    pub fn back_up(&self, folder: &Path) -> Result<()> {
        let sources = [
            &self.data.file.shared()?.location,
            &self.runs.shared()?.location,
        ];
        let home = &sources[0].folder;
        if !sources.iter().any(|source| source.path.exists()) {
            let message = format!("{} holds no data to back up", home.path.display());
            let error = ErrorKind::NotFound.because(message);
            return Err(error.with_hint("name the data folder with --data"));
        }
        if folder.canonicalize().ok() == home.path.canonicalize().ok() {
            let message = format!("{} is the data folder itself", folder.display());
            return Err(ErrorKind::BadRequest.because(message));
        }
        let failure = |why: io::Error| {
            ErrorKind::Io.because(format!("can't back up to {}: {why}", folder.display()))
        };
        let target = home.sibling(folder);
        target.make().map_err(failure)?;
        let lock = File::open(folder).map_err(failure)?;
        lock.lock().map_err(failure)?;
        let copies = sources.map(|source| FileCopy::new(source, folder));
        for copy in &copies {
            copy.check_may_replace()?;
        }
        for copy in &copies {
            copy.write_draft(&target)?;
        }
        copies
            .iter()
            .try_for_each(FileCopy::put_in_place)
            .map_err(failure)?;
        lock.sync_all().map_err(failure)
    }
}

/// One file on its way. Dropping it removes a draft that is left.
struct FileCopy<'a> {
    source: &'a Location,
    draft: PathBuf,
    path: PathBuf,
}

impl<'a> FileCopy<'a> {
    fn new(source: &'a Location, folder: &Path) -> Self {
        let path = folder.join(source.path.file_name().unwrap_or_default());
        let draft = path.with_extension("db.new");
        Self {
            source,
            draft,
            path,
        }
    }

    /// Another program may well have a `data.db`, and only an earlier backup is ours to replace.
    fn check_may_replace(&self) -> Result<()> {
        let earlier = Location {
            folder: self.source.folder.clone(),
            path: self.path.clone(),
            formats: self.source.formats,
        };
        let is_ours = || -> Outcome<bool> {
            let found = earlier.open_as_it_is()?;
            let format = found.map(|(it, _)| super::format::detected(&it, earlier.formats));
            Ok(format.transpose()?.is_some_and(|format| format > 0))
        };
        if earlier.size() == 0 || is_ours().unwrap_or(false) {
            return Ok(());
        }
        let path = self.path.display();
        let message = format!("{path} is in the way: it is no backup that this moonfence can read");
        let error = ErrorKind::Io.because(message);
        Err(error.with_hint("move it away, or name another folder"))
    }

    fn write_draft(&self, folder: &DataFolder) -> Result<()> {
        let outcome = loop {
            match self.try_to_write_draft(folder) {
                Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                outcome => break outcome,
            }
        };
        let error = |fault: super::Fault| fault.in_file(&self.source.path);
        let doing = format!("no backup was made in {}", folder.path.display());
        outcome.map_err(|fault| error(fault).context(doing))
    }

    fn try_to_write_draft(&self, folder: &DataFolder) -> Outcome<()> {
        let failure = |why: io::Error| ErrorKind::Io.because(why.to_string());
        remove_with_side_files(&self.draft).map_err(failure)?;
        let Some((source, _)) = self.source.open_as_it_is()? else {
            return Ok(());
        };
        folder.create(&self.draft, b"").map_err(failure)?;
        let draft = std::path::absolute(&self.draft).map_err(failure)?;
        let name = draft.as_os_str().as_encoded_bytes();
        source.execute("VACUUM INTO CAST(? AS TEXT)", [name])?;
        // Damage must not replace the last good copy.
        let check = "PRAGMA quick_check(1)";
        let verdict: String = Connection::open(&draft)?.query_row(check, [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(self.source.failure(&verdict).into());
        }
        Ok(File::open(&draft)
            .and_then(|it| it.sync_all())
            .map_err(failure)?)
    }

    fn put_in_place(&self) -> io::Result<()> {
        if !self.draft.exists() {
            return remove_with_side_files(&self.path);
        }
        // A log that the earlier copy has gained would be replayed into this one.
        remove_side_files(&self.path)?;
        fs::rename(&self.draft, &self.path)
    }
}

impl Drop for FileCopy<'_> {
    fn drop(&mut self) {
        let _best_effort = remove_with_side_files(&self.draft);
    }
}

fn remove_with_side_files(path: &Path) -> io::Result<()> {
    remove_side_files(path).and_then(|()| remove_if_there(path))
}

fn remove_side_files(path: &Path) -> io::Result<()> {
    let mut endings = ["-wal", "-shm", "-journal"].into_iter();
    endings.try_for_each(|ending| remove_if_there(&side_file(path, ending)))
}
