//! A temporary copy of the nodes folder, on which suites run so that their pokes are thrown away.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{ErrorKind, Result};
use crate::node::stem_of;

/// A larger file that is no node or module, such as a photo, is linked instead of copied.
const MAX_COPIED_BYTES: u64 = 1024 * 1024;

/// Hidden files, such as `.git` and the data folder, are left out. Dropping the copy removes it.
pub(crate) fn copy_of(nodes: &Path) -> Result<TempDir> {
    let copy = || {
        let scratch = tempfile::Builder::new()
            .prefix("moonfence-test-")
            .tempdir()?;
        let (root, copy_root) = (nodes.canonicalize()?, scratch.path().canonicalize()?);
        Copying {
            root: &root,
            copy_root: &copy_root,
        }
        .folder(&root, &copy_root)?;
        Ok(scratch)
    };
    copy().map_err(|why: io::Error| {
        ErrorKind::Io.because(format!(
            "can't copy {} for its suites: {why}",
            nodes.display()
        ))
    })
}

struct Copying<'a> {
    root: &'a Path,
    copy_root: &'a Path,
}

impl Copying<'_> {
    fn folder(&self, from: &Path, to: &Path) -> io::Result<()> {
        // A folder that can't be read holds no nodes for any other command either.
        for entry in fs::read_dir(from).into_iter().flatten().flatten() {
            if !is_hidden(entry.file_name().as_ref()) && entry.path() != self.copy_root {
                self.entry(&entry.path(), &to.join(entry.file_name()))?;
            }
        }
        Ok(())
    }

    fn entry(&self, from: &Path, to: &Path) -> io::Result<()> {
        let Ok(real) = from.canonicalize() else {
            return Ok(());
        };
        match real.strip_prefix(self.root) {
            // A link out of the folder stays one, and pokes refuse to follow those.
            Err(_) => return symlink(real, to),
            Ok(inside) if real != from && !is_hidden(inside) => {
                return symlink(self.copy_root.join(inside), to);
            }
            // A link to a folder above it would be copied without end.
            Ok(_) if real != from && from.starts_with(&real) => return Ok(()),
            Ok(_) => {}
        }
        let (file, name) = (real.metadata()?, from.to_string_lossy());
        let is_source = stem_of(&name).is_some() || name.ends_with(".lua");
        if file.is_dir() {
            fs::create_dir(to)?;
            self.folder(&real, to)
        } else if file.is_file() && (is_source || file.len() <= MAX_COPIED_BYTES) {
            match fs::copy(&real, to) {
                Err(why) if why.kind() == io::ErrorKind::PermissionDenied => symlink(real, to),
                copied => copied.map(drop),
            }
        } else {
            symlink(real, to)
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."))
}
