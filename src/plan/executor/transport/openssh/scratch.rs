//! A private folder for sockets, and for keys while a login lasts.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::process::{Child, Command};

use crate::error::{Error, ErrorKind, Result};
use crate::plan::random_name;

/// A socket's whole path must fit in about 100 bytes, with 17 that ssh adds while it makes one.
const MAX_PARENT_LENGTH: usize = 50;

/// Waits for the end of its input, which comes when this process dies in any way.
const CLEANUP_SCRIPT: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1""#;

/// It is removed when dropped, and after SIGKILL too.
pub(super) struct Scratch {
    root: Private,
    names_given: AtomicUsize,
    _janitor: Child,
}

/// A folder that only this user can enter, removed when dropped.
pub(super) struct Private(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        // ssh expands `%` and `${` in paths, and splits them at spaces.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        let parent = Some(std::env::temp_dir()).filter(|parent| {
            let bytes = parent.as_os_str().as_encoded_bytes();
            parent.is_absolute() && bytes.len() <= MAX_PARENT_LENGTH && bytes.iter().all(is_plain)
        });
        let name = format!("moonfence-{}", random_name()?);
        let root = Private::new(parent.unwrap_or_else(|| "/tmp".into()).join(name))?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", CLEANUP_SCRIPT, "sh"])
            .arg(&root.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|why| failure(&root.0, &why))?;
        Ok(Self {
            root,
            names_given: AtomicUsize::new(0),
            _janitor: janitor,
        })
    }

    /// A path inside that nothing else has.
    pub fn fresh_path(&self) -> PathBuf {
        let number = self.names_given.fetch_add(1, Ordering::Relaxed);
        self.root.0.join(number.to_string())
    }
}

impl Private {
    pub fn new(path: PathBuf) -> Result<Self> {
        let made = DirBuilder::new().mode(0o700).create(&path);
        made.map_err(|why| failure(&path, &why))?;
        Ok(Self(path))
    }

    /// Writes a file of whole lines that only this user can read.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path);
        file.and_then(|mut file| writeln!(file, "{}", text.trim_end_matches('\n')))
            .map_err(|why| failure(&path, &why))?;
        Ok(path)
    }

    /// Gives a file a second path, one that ssh takes literally.
    pub fn link(&self, name: &str, original: &Path) -> Result<PathBuf> {
        let path = self.0.join(name);
        std::path::absolute(original)
            .and_then(|original| std::os::unix::fs::symlink(original, &path))
            .map_err(|why| failure(&path, &why))?;
        Ok(path)
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        let _janitor_tries_again = fs::remove_dir_all(&self.0);
    }
}

fn failure(path: &Path, why: &io::Error) -> Error {
    ErrorKind::Io.because(format!("can't make {}: {why}", path.display()))
}
