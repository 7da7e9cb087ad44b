//! The hidden file that a node's new text is written to, before it takes the old one's place.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use super::disk;
use crate::formats::hex;
use crate::system::files::{copy_attributes, remove_if_there};

/// The bytes of a file's name that most file systems allow.
const MAX_NAME_LENGTH: usize = 255;

/// Locked, so that it is no other process's to remove, nor to poke once it is the node.
pub(super) struct Draft {
    pub path: PathBuf,
    pub file: File,
}

impl Draft {
    /// An empty draft of the file at `node`; `None` if one was in the way.
    pub fn create(node: &Path, is_new: bool) -> io::Result<Option<Self>> {
        let path = path_for(node, if is_new { "new" } else { "poke" });
        let mode = if is_new { 0o666 } else { 0o600 };
        let mut options = OpenOptions::new();
        let file = match options.write(true).create_new(true).mode(mode).open(&path) {
            Err(why) if why.kind() == io::ErrorKind::AlreadyExists => {
                return remove_if_abandoned(&path).map(|()| None);
            }
            opened => opened?,
        };
        file.lock()?;
        // Until it was locked, it looked abandoned.
        Ok(is_at(&file, &path).then_some(Self { path, file }))
    }

    /// Takes the owner, the extended attributes and the mode of the old file.
    pub fn resemble(&self, old_file: &File) -> io::Result<()> {
        let (old, new) = (old_file.metadata()?, self.file.metadata()?);
        if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
            // Only root may give a file away; anyone may keep a group that they are in.
            let _best_effort = fchown(&self.file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&self.file, None, Some(old.gid())));
        }
        copy_attributes(old_file, &self.file)?;
        self.file.set_permissions(old.permissions())
    }
}

pub(super) fn is_at(file: &File, path: &Path) -> bool {
    let inodes = file.metadata().ok().zip(path.symlink_metadata().ok());
    inodes.is_some_and(|(open, named)| open.ino() == named.ino())
}

/// A living process can have a draft there too, if an editor replaced the file that it had locked.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let stray = disk::open(path).ok().flatten();
    if let Some(Err(TryLockError::WouldBlock)) = stray.as_ref().map(File::try_lock_shared) {
        return Ok(());
    }
    remove_if_there(path)
}

/// One name for every save, so that crashes leave one stray file at most.
fn path_for(node: &Path, purpose: &str) -> PathBuf {
    let name = node.file_name().unwrap_or_default().to_string_lossy();
    let mut draft = format!(".{name}.{purpose}");
    // Named by its hash, if the file's own name leaves no room.
    if draft.len() > MAX_NAME_LENGTH {
        let hash = hex(digest(&SHA256, name.as_bytes()).as_ref());
        draft = format!(".{hash}.{purpose}");
    }
    node.with_file_name(draft)
}
