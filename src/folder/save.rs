//! Replacing one file so that a crash leaves the old one or the new one, and no writer is undone.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Instant;

use ring::digest::{SHA256, digest};

use super::disk::{self, Contents, Stamp, failure};
use super::shelf::FRESH_FOR;
use crate::error::{ErrorKind, Result};
use crate::formats::hex;

/// The bytes of a file's name that most file systems allow.
const LONGEST_NAME: usize = 255;

/// A node's file, locked against every other moonfence process. Editors take no lock, so the
/// file is looked at once more just before it is replaced.
pub(super) struct Locked {
    /// With links followed, so that a link stays a link.
    path: PathBuf,
    /// The file, or its folder while there is no file.
    lock: File,
    pub contents: Option<Contents>,
}

impl Locked {
    /// Waits for the lock and reads the file; `None` if there is no file.
    pub fn existing(root: &Path, path: &Path, limit: usize) -> Result<Option<Self>> {
        loop {
            let Some(path) = disk::resolve(root, path)? else {
                return Ok(None);
            };
            let Some(lock) = disk::open(&path)? else {
                return Ok(None);
            };
            lock.lock().map_err(|why| failure("lock", &path, &why))?;
            let contents = disk::read_open(&lock, &path, limit)?;
            // Whoever held the lock may have put another file in this one's place.
            if Stamp::of(&path) == Some(contents.stamp) {
                let contents = Some(contents);
                return Ok(Some(Self {
                    path,
                    lock,
                    contents,
                }));
            }
        }
    }

    /// Makes the folders for a file that isn't there, and locks the innermost.
    pub fn vacant(root: &Path, path: &Path) -> Result<Self> {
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
            lock.lock().map(|()| lock)
        };
        let lock = prepare().map_err(|why| failure("create", path, &why))?;
        if path.symlink_metadata().is_ok() && !path.is_file() {
            let message = format!("{} is there, but is not a file", path.display());
            return Err(ErrorKind::Io.because(message));
        }
        Ok(Self {
            path: path.to_owned(),
            lock,
            contents: None,
        })
    }

    /// Puts the bytes on disk and gives the new file's stamp; `None`, with nothing changed, if
    /// someone else saved the file in the meantime.
    pub fn replace(&self, bytes: &[u8]) -> Result<Option<Stamp>> {
        let (path, draft) = (&self.path, self.draft_path());
        self.swap_in(&draft, bytes)
            .map_err(|why| failure("write", path, &why))
    }

    fn swap_in(&self, draft: &Path, bytes: &[u8]) -> io::Result<Option<Stamp>> {
        let old = self.contents.as_ref();
        let (stamp, renamed) = match old.filter(|old| old.bytes == bytes) {
            Some(old) => (old.stamp, Instant::now()),
            None => {
                let outcome = self.write_and_rename(draft, bytes);
                if !matches!(outcome, Ok(Some(_))) {
                    let _best_effort = fs::remove_file(draft);
                }
                let Some(stamp) = outcome? else {
                    return Ok(None);
                };
                (stamp, Instant::now())
            }
        };
        // Released before the slow step, which gives a waiting process its turn.
        self.lock.unlock()?;
        File::open(parent(&self.path))?.sync_all()?;
        while renamed.elapsed() < FRESH_FOR {
            std::thread::yield_now();
        }
        Ok(Some(stamp))
    }

    fn write_and_rename(&self, draft: &Path, bytes: &[u8]) -> io::Result<Option<Stamp>> {
        let mut file = self.create_draft(draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        if Stamp::of(&self.path) != self.contents.as_ref().map(|old| old.stamp) {
            return Ok(None);
        }
        fs::rename(draft, &self.path)?;
        Ok(Some(Stamp::from(&file.metadata()?)))
    }

    /// An empty file with the owner and mode of the old one.
    fn create_draft(&self, draft: &Path) -> io::Result<File> {
        let mut options = OpenOptions::new();
        let mode = self.contents.as_ref().map_or(0o666, |_| 0o600);
        options.write(true).create_new(true).mode(mode);
        let file = match options.open(draft) {
            Err(why) if why.kind() == io::ErrorKind::AlreadyExists => {
                fs::remove_file(draft)?;
                options.open(draft)?
            }
            opened => opened?,
        };
        if self.contents.is_some() {
            let (old, new) = (self.lock.metadata()?, file.metadata()?);
            if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
                // Only root may give a file away; anyone may keep a group that they are in.
                let _best_effort = fchown(&file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(&file, None, Some(old.gid())));
            }
            file.set_permissions(old.permissions())?;
        }
        Ok(file)
    }

    /// One name for every save, so that crashes leave one stray file at most. The lock guards it.
    fn draft_path(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let purpose = self.contents.as_ref().map_or("new", |_| "poke");
        let mut draft = format!(".{name}.{purpose}");
        // Named by its hash, if the file's own name leaves no room.
        if draft.len() > LONGEST_NAME {
            let hash = hex(digest(&SHA256, name.as_bytes()).as_ref());
            draft = format!(".{hash}.{purpose}");
        }
        self.path.with_file_name(draft)
    }
}

fn parent(path: &Path) -> &Path {
    let is_named = |parent: &&Path| !parent.as_os_str().is_empty();
    path.parent().filter(is_named).unwrap_or(Path::new("."))
}
