//! The data folder, which the first write makes.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::system::files::{is_remote, parent};

pub(super) struct DataFolder {
    pub path: PathBuf,
    nodes: PathBuf,
    warning: Once,
}

impl DataFolder {
    pub fn new(path: PathBuf, nodes: &Path) -> Self {
        Self {
            path,
            nodes: nodes.to_owned(),
            warning: Once::new(),
        }
    }

    /// Another folder for the same nodes.
    pub fn sibling(&self, path: &Path) -> Self {
        Self::new(path.to_owned(), &self.nodes)
    }

    /// Makes the folder, and an empty file in it, unless they are there.
    pub fn make_with(&self, file: &Path) -> io::Result<()> {
        if file.exists() {
            return Ok(());
        }
        self.make()?;
        self.create(file, b"")?;
        File::open(&self.path)?.sync_all()
    }

    pub fn make(&self) -> io::Result<()> {
        if !self.path.is_dir() {
            let parent = parent(&self.path);
            fs::create_dir_all(parent)?;
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700).create(&self.path)?;
            self.hand_over(&self.path);
            File::open(parent)?.sync_all()?;
        }
        // A folder that already holds other things must not be hidden from git.
        if fs::read_dir(&self.path)?.next().is_none() {
            self.create(&self.path.join(".gitignore"), b"*\n")?;
        }
        Ok(())
    }

    /// Never opens a file that is there: closing it would drop SQLite's locks on it.
    pub fn create(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut options = OpenOptions::new();
        match options.write(true).create_new(true).mode(0o600).open(path) {
            Err(why) if why.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => {
                self.hand_over(path);
                created?.write_all(contents)
            }
        }
    }

    /// Gives what root makes to the folder's owner, or one `sudo moonfence …` would lock the service
    /// out. SQLite gives its `-wal` and `-shm` files the owner of the main one.
    fn hand_over(&self, path: &Path) {
        if !rustix::process::geteuid().is_root() {
            return;
        }
        let folders = [&self.path, &self.nodes].into_iter();
        let mut folders = folders.filter_map(|folder| folder.metadata().ok());
        if let Some(owned) = folders.find(|folder| folder.uid() != 0) {
            let _not_every_disk_has_owners = lchown(path, Some(owned.uid()), Some(owned.gid()));
        }
    }

    pub fn warn_of_network_drive(&self) {
        self.warning.call_once(|| {
            if rustix::fs::statfs(&self.path).is_ok_and(|drive| is_remote(&drive)) {
                tracing::warn!(
                    "{} is on a network drive, where SQLite isn't safe: name a local folder with --data",
                    self.path.display()
                );
            }
        });
    }
}
