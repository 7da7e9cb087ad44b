//! Reading files, without ever leaving the nodes folder.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::describe_size;
use crate::node::{ENDINGS, check_slug};

/// A write in progress makes a file grow by whole pages.
pub(super) const PAGE_SIZE: usize = 4096;

/// What tells one version of a file from the next without reading it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn size(self) -> usize {
        self.size as usize
    }

    pub fn modified(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_second(self.modified.0).ok()
    }

    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    /// Whether the file system's clock has moved on, so that another save would show.
    pub fn is_settled(&self) -> bool {
        !self.is_newer_than(self.tick())
    }

    pub fn is_newer_than(&self, age: Duration) -> bool {
        let changed = Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32);
        (UNIX_EPOCH.elapsed()).is_ok_and(|now| now.abs_diff(changed) <= age)
    }

    /// The coarsest step that the file system's clock may take. FAT counts in twos of seconds.
    pub fn tick(self) -> Duration {
        Duration::from_millis(if self.changed.1 == 0 { 2_100 } else { 20 })
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

pub(super) struct Contents {
    pub bytes: Vec<u8>,
    /// As it was before the bytes were read.
    pub stamp: Stamp,
}

impl Contents {
    /// Whether a program that saves in place may be partway through this file.
    pub fn looks_unfinished(&self, before: Stamp) -> bool {
        let rewritten = self.stamp.inode == before.inode && self.stamp != before;
        self.bytes.is_empty()
            || self.bytes.len() as u64 != self.stamp.size
            || (rewritten && self.ends_at_a_page())
    }

    pub fn ends_at_a_page(&self) -> bool {
        self.bytes.len().is_multiple_of(PAGE_SIZE)
    }
}

pub(super) fn failure(doing: &str, path: &Path, why: &io::Error) -> Error {
    ErrorKind::Io.because(format!("can't {doing} {}: {why}", path.display()))
}

/// `None` in place of the errors that mean there is nothing at the path.
fn if_present<T>(outcome: io::Result<T>, path: &Path) -> Result<Option<T>> {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match outcome {
        Ok(found) => Ok(Some(found)),
        Err(why) if matches!(why.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
        Err(why) => Err(failure("read", path, &why)),
    }
}

/// The path with its links followed, which must not lead out of `root`; `None` if it is absent.
pub(super) fn resolve(root: &Path, path: &Path) -> Result<Option<PathBuf>> {
    let mut below_root = path.ancestors().take_while(|part| *part != root);
    if !below_root.any(Path::is_symlink) {
        return Ok(Some(path.to_owned()));
    }
    let Some(real) = if_present(path.canonicalize(), path)? else {
        return Ok(None);
    };
    if !root.canonicalize().is_ok_and(|root| real.starts_with(root)) {
        let link = path.display();
        let message = format!("{link} is a link that leads outside the nodes folder");
        return Err(ErrorKind::BadRequest.because(message));
    }
    Ok(Some(real))
}

pub(super) fn is_file_inside(root: &Path, path: &Path) -> bool {
    matches!(resolve(root, path), Ok(Some(real)) if real.is_file())
}

/// Opens a regular file; `None` if there is none. Opening a pipe would wait for ever.
pub(super) fn open(real: &Path) -> Result<Option<File>> {
    match if_present(fs::metadata(real), real)? {
        Some(found) if found.is_file() => if_present(File::open(real), real),
        _ => Ok(None),
    }
}

pub(super) fn read(root: &Path, path: &Path, limit: usize) -> Result<Option<Contents>> {
    let Some(real) = resolve(root, path)? else {
        return Ok(None);
    };
    open(&real)?
        .map(|file| read_open(&file, path, limit))
        .transpose()
}

pub(super) fn read_open(file: &File, path: &Path, limit: usize) -> Result<Contents> {
    let refused = |why| failure("read", path, &why);
    let stamp = Stamp::from(&file.metadata().map_err(refused)?);
    check_size(stamp.size, limit)?;
    let mut bytes = Vec::with_capacity(stamp.size as usize + 1);
    let most = (limit as u64).saturating_add(1);
    file.take(most).read_to_end(&mut bytes).map_err(refused)?;
    check_size(bytes.len() as u64, limit)?;
    Ok(Contents { bytes, stamp })
}

pub(super) fn check_size(size: u64, limit: usize) -> Result<()> {
    if size <= limit as u64 {
        return Ok(());
    }
    let limit = describe_size(limit);
    let message = format!("a file of {size} bytes is over the limit of {limit}");
    Err(ErrorKind::TooLarge
        .because(message)
        .with_hint("raise --max-file"))
}

/// A node's file and its stamp. One that isn't there would end in `.md`.
pub(super) fn locate(root: &Path, slug: &str) -> (PathBuf, Option<Stamp>) {
    let ending_in = |ending| path_with(root, slug, ending);
    let mut paths = ENDINGS.into_iter().map(ending_in);
    let found = paths.find_map(|path| Stamp::of(&path).map(|stamp| (path, Some(stamp))));
    found.unwrap_or_else(|| (ending_in(ENDINGS[0]), None))
}

pub(super) fn path_with(root: &Path, slug: &str, ending: &str) -> PathBuf {
    let mut path = PathBuf::with_capacity(root.as_os_str().len() + slug.len() + "/.md".len());
    path.push(root);
    path.push(slug);
    path.as_mut_os_string().push(ending);
    path
}

pub(crate) fn file_of(root: &Path, slug: &str) -> PathBuf {
    locate(root, slug).0
}

/// A slug with each of its names spelt as the disk has it, if it has it. Keyboards type `é` as one
/// character, while files from a Mac often have a letter and a separate accent.
pub(super) fn spelling<'s>(root: &Path, slug: &'s str) -> Cow<'s, str> {
    if slug.is_ascii() || check_slug(slug).is_err() {
        return slug.into();
    }
    let mut spelt = String::new();
    for name in slug.split_inclusive('/') {
        let exists = |form: &String| match [&*spelt, form].concat() {
            folder if name.ends_with('/') => root.join(folder).is_dir(),
            slug => locate(root, &slug).1.is_some(),
        };
        let forms: [String; 3] = [name.to_owned(), name.nfc().collect(), name.nfd().collect()];
        let found = forms.into_iter().find(exists);
        spelt += found.as_deref().unwrap_or(name);
    }
    spelt.into()
}

/// The stamp of a node's file, and whether that is a symbolic link or has another hard link.
pub(super) fn inspect(root: &Path, slug: &str) -> (Option<Stamp>, bool) {
    let mut paths = ENDINGS.into_iter().map(|it| path_with(root, slug, it));
    let found = paths.find_map(|path| match path.symlink_metadata().ok()? {
        link if link.is_symlink() => Some((Some(Stamp::of(&path)?), true)),
        file => Some((Some(Stamp::from(&file)), file.nlink() > 1)),
    });
    found.unwrap_or_default()
}

/// Reads, with three system calls, a plain `.md` file that a scan has found inside the folder.
/// `None` if it is anything else by now, or has another size.
pub(super) fn read_listed(root: &Path, slug: &str, stamp: Stamp) -> Option<Vec<u8>> {
    let mut options = File::options();
    (options.read(true)).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut file = options.open(path_with(root, slug, ENDINGS[0])).ok()?;
    // Asking for one byte more shows that the file ends there.
    let mut bytes = vec![0; stamp.size() + 1];
    let length = file.read(&mut bytes).ok()?;
    bytes.truncate(length);
    (length == stamp.size()).then_some(bytes)
}

/// What a scan has found, by paths under the root.
#[derive(Default)]
pub(super) struct Found {
    pub files: Vec<String>,
    /// Symbolic links that lead to no file in the folder, though they may later.
    pub broken_links: Vec<String>,
    /// Whether a folder couldn't be listed, for a reason that may pass.
    pub is_partial: bool,
}

/// Lists all under `root` but hidden files and folders, such as `.git`. `entering` is given each
/// folder's path before that is listed.
pub(super) fn scan(root: &Path, mut entering: impl FnMut(&str)) -> Found {
    let mut found = Found::default();
    let mut folders = vec![String::new()];
    let mut followed = HashSet::new();
    while let Some(prefix) = folders.pop() {
        entering(&prefix);
        let entries = fs::read_dir(root.join(&prefix));
        let may_pass = |why: &io::Error| why.kind() != io::ErrorKind::PermissionDenied;
        found.is_partial |= entries.as_ref().is_err_and(may_pass);
        for entry in entries.into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                continue;
            };
            if name.starts_with('.') {
                continue;
            }
            let target = kind
                .is_symlink()
                .then(|| hidden_folder(root, &entry.path()));
            if kind.is_dir() || target.flatten().is_some_and(|real| followed.insert(real)) {
                folders.push(format!("{prefix}{name}/"));
            } else if kind.is_file() || is_file_inside(root, &entry.path()) {
                found.files.push(format!("{prefix}{name}"));
            } else if kind.is_symlink() {
                found.broken_links.push(format!("{prefix}{name}"));
            }
        }
    }
    found
}

/// Where a link leads, if that is a folder which a scan finds in no other way, as the subfolders of
/// a Kubernetes volume are. Following any other would list its nodes twice, or without end.
fn hidden_folder(root: &Path, link: &Path) -> Option<PathBuf> {
    let real = link.canonicalize().ok().filter(|real| real.is_dir())?;
    let mut parts = real.strip_prefix(root.canonicalize().ok()?).ok()?.iter();
    let is_hidden = parts.any(|part| part.as_encoded_bytes().starts_with(b"."));
    let leads_up = link.parent()?.canonicalize().ok()?.starts_with(&real);
    (is_hidden && !leads_up).then_some(real)
}
