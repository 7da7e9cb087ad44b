//! Finds the nodes that a move concerns, and renames, removes and restores a node's file.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::cache::FRESH_FOR;
use super::disk::{self, failure, path_with};
use super::entry::Entry;
use super::save::Locked;
use super::{Folder, NodeRef, Store, no_such_node};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::decode_text;
use crate::node::{
    ENDINGS, LinkTargets, Node, Renaming, lower_case, name_key, split_target, stem_of,
};

/// What the index says of a move, before any file is read.
pub(crate) struct Survey {
    pub renaming: Renaming,
    /// The other nodes that may link to either name, or have the old one in a fence or metadata.
    pub concerned: Vec<String>,
    /// The nodes that can't be read, such as those in a wrong encoding.
    pub unreadable: Vec<String>,
    /// The files of `lib/`.
    pub modules: Vec<String>,
}

/// All that it takes to make a node's file again.
pub(crate) struct FileCopy {
    pub ending: String,
    pub mode: u32,
    pub bytes: Vec<u8>,
}

impl Store {
    /// The folder, for changes that only it can take.
    pub fn writable(&self) -> Result<&Arc<Folder>> {
        match self {
            Self::Folder(folder) => Ok(folder),
            Self::Bundle(_) => Err(ErrorKind::Forbidden
                .because("the nodes of a plan, or of a worker's job, are read-only")),
        }
    }
}

/// All of these block.
impl Folder {
    /// Only links that end in one of the two names can change their meaning, so no others are resolved.
    /// It refuses a name that a disk which ignores letter case would take for another node's.
    pub fn survey(&self, node: &Node, new: &str, deadline: Instant) -> Result<Survey> {
        let (old, snapshot) = (node.slug(), self.snapshot());
        let keys = [old, split_target(old).0, new, split_target(new).0].map(name_key);
        let quoted = format!("\"{old}");
        let summaries = self.summaries(&snapshot, Some(deadline))?;
        let concerned = summaries.iter().filter(|other| {
            (other.has_fences
                || other.edges.iter().any(|edge| keys.contains(&edge.key))
                || other.meta.as_ref().is_none_or(|it| it.contains(&quoted)))
                && other.slug != old
        });
        let own = node.references();
        let own = own.iter().map(|it| name_key(it.style.name_in(&it.target)));
        let keys = BTreeSet::from_iter(own.chain(keys));
        let matters = |path: &&str| keys.contains(&name_key(path)) || path.contains(':');
        let slugs = snapshot.entries.iter().map(|entry| entry.slug.as_str());
        let slugs = Vec::from_iter(slugs.filter(matters));
        let others = || slugs.iter().copied().filter(|slug| *slug != old);
        if let Some(twin) = others().find(|slug| lower_case(slug) == lower_case(new)) {
            let hint = "on macOS and Windows, names that differ only in letter case are one file";
            return Err(taken(twin).with_hint(hint));
        }
        let is_unreadable = |entry: &&Arc<Entry>| entry.summary.get().is_none_or(Option::is_none);
        let unreadable = snapshot.entries.iter().filter(is_unreadable);
        let files = || snapshot.names.attachments.iter().map(String::as_str);
        let is_code = |path: &&str| path.ends_with(".lua") || path.ends_with(".py");
        let modules = files()
            .filter(|path| path.starts_with("lib/"))
            .filter(is_code);
        Ok(Survey {
            renaming: Renaming {
                old: old.to_owned(),
                new: new.to_owned(),
                before: LinkTargets::new(others().chain([old])),
                after: LinkTargets::new(others().chain([new])),
                files: LinkTargets::new(files().filter(matters)),
            },
            concerned: concerned.map(|other| other.slug.clone()).collect(),
            unreadable: unreadable.map(|entry| entry.slug.clone()).collect(),
            modules: modules.map(str::to_owned).collect(),
        })
    }

    /// The node as it is on disk, with no version of it kept.
    pub fn read_node(&self, slug: &str) -> Result<NodeRef> {
        let file = self.read(slug)?.ok_or_else(|| no_such_node(slug))?;
        self.parse(slug, &file.bytes)
    }

    /// What can be made out of a node in a wrong encoding. It is for a report, and never to be saved.
    pub fn read_garbled(&self, slug: &str) -> Option<Node> {
        let text = legible(&self.read(slug).ok()??.bytes);
        Node::parse(slug, text.as_bytes(), &self.limits, self.dialects).ok()
    }

    pub fn read_text(&self, path: &str) -> Option<String> {
        let file = disk::read(self.root(), &self.root().join(path), self.limits.file_size);
        Some(legible(&file.ok()??.bytes))
    }

    /// Refuses a file that a save would refuse.
    pub fn check_is_replaceable(&self, slug: &str) -> Result<()> {
        self.lock(slug)?.check_is_replaceable()
    }

    /// Refuses a symbolic link, whose name is all that there would be to move or to keep a copy of.
    pub fn check_is_own_file(&self, slug: &str) -> Result<()> {
        let path = self.path_of(slug);
        if path.is_symlink() {
            let message = format!("{} is a symbolic link", path.display());
            let hint = "name the file that it leads to, or change the link by hand";
            return Err(ErrorKind::BadRequest.because(message).with_hint(hint));
        }
        Ok(())
    }

    /// Refuses a name that is taken, or at which no file can be made.
    pub fn check_is_free(&self, slug: &str) -> Result<()> {
        for ending in ENDINGS {
            let path = path_with(self.root(), slug, ending);
            match path.symlink_metadata() {
                Ok(_) => return Err(taken(slug)),
                Err(why) if why.kind() == std::io::ErrorKind::NotFound => {}
                Err(why) if ending == ENDINGS[0] => {
                    return Err(failure("create", &path, &why).with_kind(ErrorKind::BadRequest));
                }
                Err(_) => {}
            }
        }
        let path = self.path_of(slug);
        let nearest = path.ancestors().find(|folder| folder.exists());
        nearest.map_or(Ok(()), |it| disk::resolve(self.root(), it).map(drop))
    }

    /// How many of the folders above a node's file are not there.
    pub fn missing_folders(&self, slug: &str) -> usize {
        self.folders_above(slug)
            .take_while(|it| !it.exists())
            .count()
    }

    /// Removes up to this many folders above a node's file, the innermost first, while they are empty.
    pub fn remove_empty_folders(&self, slug: &str, most: usize) {
        let _ends_at_one_in_use =
            (self.folders_above(slug).take(most)).try_for_each(std::fs::remove_dir);
    }

    fn folders_above(&self, slug: &str) -> impl Iterator<Item = PathBuf> {
        (slug.rmatch_indices('/')).map(move |(at, _)| self.root().join(&slug[..at]))
    }

    /// Returns once the new name is on disk. It overwrites nothing.
    pub fn rename(&self, old: &str, new: &str) -> Result<()> {
        let file = self.lock(old)?;
        let place = self.vacancy(&path_with(self.root(), new, &self.ending_of(old)))?;
        if !file.rename_to(&place)? {
            return Err(taken(new));
        }
        self.see_gone(old);
        Ok(())
    }

    pub fn copy_of(&self, slug: &str) -> Result<FileCopy> {
        self.check_is_own_file(slug)?;
        let (file, path) = (self.lock(slug)?, self.path_of(slug));
        file.check_is_writable()?;
        let found = path
            .metadata()
            .map_err(|why| failure("read", &path, &why))?;
        Ok(FileCopy {
            ending: self.ending_of(slug),
            mode: found.permissions().mode() & 0o777,
            bytes: file.contents.map(|it| it.bytes).unwrap_or_default(),
        })
    }

    /// False, with nothing changed, if the file has other bytes by now.
    pub fn remove_if_it_holds(&self, slug: &str, bytes: &[u8]) -> Result<bool> {
        let is_removed = self.lock(slug)?.remove_if_it_holds(bytes)?;
        if is_removed {
            self.see_gone(slug);
        }
        Ok(is_removed)
    }

    /// Makes the file again, unless it is there with these very bytes. It overwrites nothing.
    pub fn restore(&self, slug: &str, copy: &FileCopy) -> Result<()> {
        let stale = || {
            let hint = "move that node out of the way first";
            taken(slug).with_kind(ErrorKind::Stale).with_hint(hint)
        };
        if let Some(file) = self.read(slug)? {
            return (file.bytes == copy.bytes).then_some(()).ok_or_else(stale);
        }
        let place = self.vacancy(&path_with(self.root(), slug, &copy.ending))?;
        let place = place.with_mode(copy.mode);
        // The first try may only clear away the draft that a crash has left.
        let is_made = || place.replace(&copy.bytes, || ()).map(|it| it.is_some());
        (is_made()? || is_made()?).then_some(()).ok_or_else(stale)
    }

    fn lock(&self, slug: &str) -> Result<Locked> {
        let file = Locked::existing(self.root(), &self.path_of(slug), self.limits.file_size)?;
        file.ok_or_else(|| no_such_node(slug))
    }

    /// Waits for the lock on the folder of a file that is to be made.
    fn vacancy(&self, path: &Path) -> Result<Locked> {
        let deadline = self.limits.deadline();
        while Instant::now() < deadline {
            match Locked::vacant(self.root(), path)? {
                Some(place) => return Ok(place),
                None => std::thread::sleep(FRESH_FOR),
            }
        }
        Err(Error::timed_out())
    }

    /// Keeps the last version from standing in, as it does for a file that an editor has moved aside.
    /// Each thread of each process trusts its last look at a file for [`FRESH_FOR`], so this sleeps
    /// that long: then nobody who hears the reply can still be given the node.
    fn see_gone(&self, slug: &str) {
        self.forget(slug);
        std::thread::sleep(FRESH_FOR);
    }

    fn ending_of(&self, slug: &str) -> String {
        let path = self.path_of(slug).to_string_lossy().into_owned();
        path[stem_of(&path).map_or(path.len(), str::len)..].to_owned()
    }
}

/// A file's text, or enough of it to find a name in: a stray byte is read as Latin-1, and the NULs
/// of UTF-16 are left out.
fn legible(bytes: &[u8]) -> String {
    decode_text(bytes).unwrap_or_else(|_| {
        let chars = bytes.utf8_chunks().flat_map(|chunk| {
            let strays = chunk.invalid().iter().copied().map(char::from);
            chunk.valid().chars().chain(strays)
        });
        chars.filter(|c| *c != '\0').collect()
    })
}

fn taken(slug: &str) -> Error {
    ErrorKind::BadRequest.because(format!("there is a node `{slug}` already"))
}
