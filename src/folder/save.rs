//! Replacing one file so that a crash leaves the old one or the new one, and no other
//! program's save is overwritten.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{Access, AtFlags, CWD, OFlags, RenameFlags, accessat, fcntl_getfl, renameat_with};
use rustix::io::Errno;

use super::cache::{FRESH_FOR, SAVE_GRACE};
use super::disk::{self, Contents, Stamp, failure};
use super::draft::{Draft, is_at};
use crate::error::{Error, ErrorKind, Result};
use crate::system::files::has_writer;

/// A node's file, locked against every other moonfence process. Editors take no lock, so the
/// file is looked at once more when it has been replaced.
pub(super) struct Locked {
    /// With links followed, so that a link stays a link.
    path: PathBuf,
    /// The file, or its folder while there is no file.
    lock: File,
    pub contents: Option<Contents>,
    mode: Option<u32>,
}

impl Locked {
    /// Waits for the lock and reads the file; `None` if there is no file.
    pub fn existing(root: &Path, path: &Path, limit: usize) -> Result<Option<Self>> {
        loop {
            let Some(path) = disk::resolve(root, path)? else {
                return Ok(None);
            };
            let Some(file) = disk::open(&path)? else {
                return Ok(None);
            };
            let lock = lock(file, &path).map_err(|why| failure("lock", &path, &why))?;
            let contents = Some(disk::read_open(&lock, &path, limit)?);
            // Whoever held the lock may have put another file in this one's place.
            if is_at(&lock, &path) {
                return Ok(Some(Self {
                    path,
                    lock,
                    contents,
                    mode: None,
                }));
            }
        }
    }

    /// Whether what was read may be only the start of what another program is writing in place.
    pub fn is_being_written(&self, was_known: impl FnOnce(&[u8]) -> bool) -> bool {
        // Writers can't always be detected, and some close the file between emptying and filling it.
        let is_suspect = |it: &Contents| {
            it.ends_at_a_page() && it.stamp.is_newer_than(SAVE_GRACE) && !was_known(&it.bytes)
        };
        self.has_writer() || self.has_changed() || self.contents.as_ref().is_some_and(is_suspect)
    }

    fn has_writer(&self) -> bool {
        let is_reader = |flags: OFlags| !flags.contains(OFlags::RDWR);
        has_writer(&self.lock) && fcntl_getfl(&self.lock).is_ok_and(is_reader)
    }

    fn has_changed(&self) -> bool {
        Stamp::of(&self.path) != self.contents.as_ref().map(|old| old.stamp)
    }

    /// Makes the folders for a file that isn't there, and locks the innermost; `None` if another has.
    pub fn vacant(root: &Path, path: &Path) -> Result<Option<Self>> {
        let folder = parent(path);
        let missing: Vec<_> = folder
            .ancestors()
            .take_while(|part| !part.as_os_str().is_empty() && !part.exists())
            .collect();
        if !missing.contains(&root) {
            let existing = missing.last().map_or(folder, |outermost| parent(outermost));
            disk::resolve(root, existing)?;
        }
        let prepare = || {
            fs::create_dir_all(folder)?;
            for made in &missing {
                File::open(parent(made))?.sync_all()?;
            }
            let lock = File::open(folder)?;
            lock.try_lock()?;
            io::Result::Ok(lock)
        };
        let lock = match prepare() {
            Err(why) if why.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            lock => lock.map_err(|why| failure("create", path, &why))?,
        };
        if path.symlink_metadata().is_ok() && !path.is_file() {
            let message = format!("{} is there, but is not a file", path.display());
            return Err(ErrorKind::Io.because(message));
        }
        Ok(Some(Self {
            path: path.to_owned(),
            lock,
            contents: None,
            mode: None,
        }))
    }

    /// Puts the bytes on disk and gives the new file's stamp; `None`, with nothing changed, if
    /// someone else saved the file in the meantime. `in_place` is called once readers see it.
    pub fn replace(&self, bytes: &[u8], in_place: impl FnOnce()) -> Result<Option<Stamp>> {
        let unwritten = |why| failure("write", &self.path, &why);
        let folder = File::open(parent(&self.path)).map_err(unwritten)?;
        let stamp = match &self.contents {
            Some(old) if old.bytes == bytes => Some(old.stamp),
            _ => {
                self.check_is_replaceable()?;
                self.swap_in(bytes).map_err(unwritten)?
            }
        };
        if stamp.is_none() {
            return Ok(None);
        }
        let renamed = Instant::now();
        in_place();
        // Released before the slow step, which gives a waiting process its turn.
        let _closing_releases_it_too = self.lock.unlock();
        match folder.sync_all() {
            // Some file systems can't sync a folder.
            Err(why) if why.kind() != io::ErrorKind::InvalidInput => {
                return Err(match self.take_back(bytes) {
                    true => unwritten(why),
                    false => unwritten(why).with_hint("the change may be in the file all the same"),
                });
            }
            _ => {}
        }
        while renamed.elapsed() < FRESH_FOR {
            std::thread::yield_now();
        }
        Ok(stamp)
    }

    /// False, with nothing changed, if the file has other bytes or is being written.
    pub fn remove_if_it_holds(&self, bytes: &[u8]) -> Result<bool> {
        if self.has_changed() || !self.still_holds(bytes) {
            return Ok(false);
        }
        let removed = fs::remove_file(&self.path).and_then(|()| sync_folder_of(&self.path));
        removed.map_err(|why| failure("remove", &self.path, &why))?;
        Ok(true)
    }

    /// False, with nothing changed, if there is a file at that place.
    pub fn rename_to(&self, place: &Self) -> Result<bool> {
        let (old, new) = (&self.path, &place.path);
        let renamed = match renameat_with(CWD, old, CWD, new, RenameFlags::NOREPLACE) {
            Err(Errno::EXIST) => return Ok(false),
            // NFS and others have only the plain rename.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if !new.exists() => {
                fs::rename(old, new)
            }
            renamed => renamed.map_err(io::Error::from),
        };
        let synced = renamed.and_then(|()| sync_folder_of(new).and(sync_folder_of(old)));
        synced.map_err(|why| failure("move", old, &why))?;
        Ok(true)
    }

    /// The permissions that the file which is yet to be made shall have.
    pub fn with_mode(self, mode: u32) -> Self {
        let mode = Some(mode);
        Self { mode, ..self }
    }

    pub fn check_is_replaceable(&self) -> Result<()> {
        if self.contents.is_none() {
            return Ok(());
        }
        self.check_is_writable()?;
        match self.lock.metadata().is_ok_and(|file| file.nlink() > 1) {
            true => Err(self.refusal(
                "has other hard links, which would keep the old text",
                "use a symbolic link, or a copy",
            )),
            false => Ok(()),
        }
    }

    /// A rename or a removal needs only permission on the folder, so the file's own is checked here.
    pub fn check_is_writable(&self) -> Result<()> {
        let file = (self.lock.metadata()).map_err(|why| failure("read", &self.path, &why))?;
        let access = accessat(CWD, &self.path, Access::WRITE_OK, AtFlags::EACCESS);
        match file.permissions().readonly() || access == Err(Errno::ACCESS) {
            true => Err(self.refusal("is read-only", "make it writable for this user")),
            false => Ok(()),
        }
    }

    fn refusal(&self, fault: &str, hint: &str) -> Error {
        let message = format!("{} {fault}", self.path.display());
        ErrorKind::Forbidden.because(message).with_hint(hint)
    }

    fn swap_in(&self, bytes: &[u8]) -> io::Result<Option<Stamp>> {
        let Some(mut draft) = Draft::create(&self.path, self.contents.is_none())? else {
            return Ok(None);
        };
        let is_saved = self
            .fill(&mut draft, bytes)
            .and_then(|()| self.put_in_place(&draft));
        if is_at(&draft.file, &draft.path) {
            let _best_effort = fs::remove_file(&draft.path);
        }
        let stamp = Stamp::from(&draft.file.metadata()?);
        // A child process that is just starting shares the descriptor, so a close may not unlock it.
        let _best_effort = draft.file.unlock();
        Ok(is_saved?.then_some(stamp))
    }

    fn fill(&self, draft: &mut Draft, bytes: &[u8]) -> io::Result<()> {
        if self.contents.is_some() {
            draft.resemble(&self.lock)?;
        }
        if let Some(mode) = self.mode {
            draft.file.set_permissions(Permissions::from_mode(mode))?;
        }
        draft.file.write_all(bytes)?;
        draft.file.sync_all()
    }

    /// False, with the other program's save in place, if there was one since the file was read.
    fn put_in_place(&self, draft: &Draft) -> io::Result<bool> {
        let rename = |how| renameat_with(CWD, &draft.path, CWD, &self.path, how);
        let how =
            (self.contents.as_ref()).map_or(RenameFlags::NOREPLACE, |_| RenameFlags::EXCHANGE);
        if self.has_changed() {
            return Ok(false);
        }
        match (rename(how), &self.contents) {
            (Ok(()), None) => Ok(true),
            (Ok(()), Some(old)) => {
                let is_saved = is_at(&self.lock, &draft.path) && self.still_holds(&old.bytes);
                // Swapping back leaves our draft in the draft's place, unless yet another save came between.
                if !is_saved {
                    let is_back = rename(RenameFlags::EXCHANGE).is_ok();
                    if !is_back || !is_at(&draft.file, &draft.path) {
                        fs::rename(&draft.path, &self.path)?;
                    }
                    File::open(parent(&self.path))?.sync_all()?;
                } else {
                    let _best_effort = fs::remove_file(&draft.path);
                }
                Ok(is_saved)
            }
            (Err(Errno::EXIST | Errno::NOENT), _) => Ok(false),
            // NFS and others have only the plain rename.
            (Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP), _) => {
                fs::rename(&draft.path, &self.path).map(|()| true)
            }
            (Err(why), _) => Err(why.into()),
        }
    }

    /// It compares the bytes, since two writes within one tick of the clock can leave the same stamp.
    fn still_holds(&self, bytes: &[u8]) -> bool {
        let read = || disk::read_open(&self.lock, &self.path, bytes.len());
        !self.has_writer()
            && (&self.lock).rewind().is_ok()
            && read().is_ok_and(|now| now.bytes == bytes)
    }

    /// Puts back what was there before `written`, since an error must mean that nothing changed.
    fn take_back(&self, written: &[u8]) -> bool {
        let now = Self::existing(parent(&self.path), &self.path, written.len());
        let is_ours = |now: &Self| now.contents.as_ref().is_some_and(|it| it.bytes == written);
        match (now.ok().flatten().filter(is_ours), &self.contents) {
            (Some(now), Some(old)) => matches!(now.swap_in(&old.bytes), Ok(Some(_))),
            (Some(_), None) => fs::remove_file(&self.path).is_ok(),
            (None, _) => false,
        }
    }
}

/// NFS locks only a file that is open for writing. Elsewhere it is opened for reading, since our
/// own write handle would defeat the check for other writers.
fn lock(file: File, path: &Path) -> io::Result<File> {
    match file.lock() {
        Err(why) if Errno::from_io_error(&why) == Some(Errno::BADF) => {
            let file = File::options().read(true).write(true).open(path)?;
            file.lock().map(|()| file)
        }
        locked => locked.map(|()| file),
    }
}

/// Some file systems can't sync a folder, which is no fault.
fn sync_folder_of(file: &Path) -> io::Result<()> {
    match File::open(parent(file))?.sync_all() {
        Err(why) if why.kind() == io::ErrorKind::InvalidInput => Ok(()),
        synced => synced,
    }
}

fn parent(path: &Path) -> &Path {
    let is_named = |parent: &&Path| !parent.as_os_str().is_empty();
    path.parent().filter(is_named).unwrap_or(Path::new("."))
}
