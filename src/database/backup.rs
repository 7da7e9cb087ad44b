//! Copies the data folder while others use it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, ffi};

use super::fault::{Fault, Outcome};
use super::folder::DataFolder;
use super::format;
use super::location::{Location, side_file};
use super::runs::restore::interrupt_unfinished;
use super::writer::LOCK_PAUSE;
use crate::error::{ErrorKind, Result};
use crate::system::files::remove_if_there;

/// Replaces an earlier backup only once every file of the new one is on disk. It blocks.
pub(super) fn back_up(data: &Location, runs: &Location, folder: &Path) -> Result<()> {
    let home = &data.folder;
    if data.size() == 0 && runs.size() == 0 {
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
    let target = Arc::new(home.sibling(folder));
    target.make().map_err(failure)?;
    let lock = File::open(folder).map_err(failure)?;
    lock.lock().map_err(failure)?;
    let copies = [
        FileCopy::new(data, &target, |_| Ok(())),
        FileCopy::new(runs, &target, interrupt_unfinished),
    ];
    let doing = format!("no backup was made in {}", folder.display());
    let mut drafted = Vec::new();
    for copy in &copies {
        if copy.prepare().map_err(|error| error.context(&doing))? {
            drafted.push(copy);
        }
    }
    drafted
        .into_iter()
        .try_for_each(FileCopy::put_in_place)
        .map_err(failure)?;
    lock.sync_all().map_err(failure)
}

type Amend = fn(&Connection) -> Outcome<()>;

/// One file on its way. Dropping it removes a draft that is left.
struct FileCopy<'a> {
    source: &'a Location,
    draft: Location,
    target: Location,
    /// Makes the changes by which a copy differs from its source.
    amend: Amend,
}

impl<'a> FileCopy<'a> {
    fn new(source: &'a Location, folder: &Arc<DataFolder>, amend: Amend) -> Self {
        let name = source.path.file_name().unwrap_or_default().display();
        let located = |name: String| Location::new(folder.clone(), &name, source.formats);
        Self {
            source,
            draft: located(format!("{name}.new")),
            target: located(format!("{name}")),
            amend,
        }
    }

    /// Writes the draft, and gives whether there was anything to copy.
    fn prepare(&self) -> Result<bool> {
        let earlier = self.identity_of_earlier_copy()?;
        let drafted = loop {
            match self.write_draft() {
                Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                outcome => break outcome.map_err(|fault| fault.in_file(&self.source.path))?,
            }
        };
        let problem = match (earlier, drafted) {
            (Some(_), None) => "is missing or empty",
            // A server that has lost a file makes a new one at its next write.
            (Some(earlier), Some(own)) if own != 0 && own != earlier => {
                "is not the file that was backed up before"
            }
            _ => return Ok(drafted.is_some()),
        };
        let (source, copy) = (self.source.path.display(), self.target.path.display());
        let message = format!("{source} {problem}, and {copy} may be the last copy");
        let hint = "restore from that copy, move it away, or name another folder";
        Err(ErrorKind::Io.because(message).with_hint(hint))
    }

    /// Another program may well have a `data.db`, and only an earlier backup is ours to replace.
    fn identity_of_earlier_copy(&self) -> Result<Option<i32>> {
        if self.target.size() == 0 {
            return Ok(None);
        }
        if let Ok(Some((copy, _))) = self.target.open_as_it_is()
            && format::detected(&copy, self.target.formats).is_ok_and(|format| format > 0)
            && let Ok(identity) = format::identity(&copy)
        {
            return Ok(Some(identity));
        }
        let path = self.target.path.display();
        let message = format!("{path} is in the way: it is no backup that this moonfence can read");
        let error = ErrorKind::Io.because(message);
        Err(error.with_hint("move it away, or name another folder"))
    }

    /// Gives the source's identity, or `None` if there is nothing to copy.
    fn write_draft(&self) -> Outcome<Option<i32>> {
        let (draft, failure) = (&self.draft, |why: io::Error| self.target.failure(&why));
        remove_with_side_files(&draft.path).map_err(failure)?;
        let Some((source, _)) = self.source.open_as_it_is()? else {
            return Ok(None);
        };
        draft.folder.create(&draft.path, b"").map_err(failure)?;
        let path = std::path::absolute(&draft.path).map_err(failure)?;
        // The copy's tables are made from the stored SQL, which may have strings in double quotes.
        source.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, true)?;
        source.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
        let name = path.as_os_str().as_encoded_bytes();
        let copied = source.execute("VACUUM INTO CAST(? AS TEXT)", [name]);
        let finished = copied
            .map_err(Fault::from)
            .and_then(|_| self.finish_draft());
        finished.map_err(|fault| self.blame(fault))?;
        File::open(&path)
            .and_then(|it| it.sync_all())
            .map_err(failure)?;
        format::identity(&source).map(Some)
    }

    fn finish_draft(&self) -> Outcome<()> {
        let (draft, format) = (self.draft.open_as_it_is()?)
            .ok_or_else(|| self.source.failure(&"it has no tables"))?;
        // Damage must not replace the last good copy.
        let verdict: String = draft.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(self.source.failure(&verdict).into());
        }
        draft.execute_batch("BEGIN")?;
        format::migrate(&draft, self.draft.formats, format)?;
        (self.amend)(&draft)?;
        Ok(draft.execute_batch("COMMIT")?)
    }

    /// SQLite doesn't say which file failed, but only the copy is made and written.
    fn blame(&self, fault: Fault) -> Fault {
        use ErrorCode::{CannotOpen, DiskFull, ReadOnly, SystemIoFailure};
        let is_read = matches!(&fault, Fault::Sqlite(why) if why.sqlite_error().is_some_and(|it| it.extended_code.get() == ffi::SQLITE_IOERR_READ));
        match fault.code() {
            Some(CannotOpen | DiskFull | ReadOnly | SystemIoFailure) if !is_read => {
                fault.in_file(&self.target.path).into()
            }
            _ => fault,
        }
    }

    fn put_in_place(&self) -> io::Result<()> {
        // A log that the earlier copy has gained would be replayed into this one.
        remove_side_files(&self.target.path)?;
        fs::rename(&self.draft.path, &self.target.path)
    }
}

impl Drop for FileCopy<'_> {
    fn drop(&mut self) {
        let _best_effort = remove_with_side_files(&self.draft.path);
    }
}

fn remove_with_side_files(path: &Path) -> io::Result<()> {
    remove_side_files(path).and_then(|()| remove_if_there(path))
}

fn remove_side_files(path: &Path) -> io::Result<()> {
    let mut endings = ["-wal", "-shm", "-journal"].into_iter();
    endings.try_for_each(|ending| remove_if_there(&side_file(path, ending)))
}
