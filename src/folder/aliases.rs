//! Finds the node or the file that a slug leads to through symbolic links.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::file_of;
use crate::node::{attachment_type, check_slug, stem_of};

/// How long a slug is believed to be no link. Looking at every request would slow a busy node.
const FRESH: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Aliases {
    root: PathBuf,
    last_plain: Mutex<(String, Instant)>,
}

impl Aliases {
    pub fn new(root: PathBuf) -> Self {
        let last_plain = Mutex::new((String::new(), Instant::now()));
        Self { root, last_plain }
    }

    /// `None` if no link is on the way, or one leads out of the folder, where nothing is read.
    pub fn target_of(&self, slug: &str) -> Option<String> {
        if matches!(&*self.last_plain.lock(), (plain, at) if plain == slug && at.elapsed() < FRESH)
        {
            return None;
        }
        check_slug(slug).ok()?;
        let spelt = super::disk::spelling(&self.root, slug);
        let file = attachment_type(slug).map(|_| self.root.join(slug));
        let path = file
            .filter(|it| it.exists())
            .unwrap_or_else(|| file_of(&self.root, &spelt));
        let mut below_root = path.ancestors().take_while(|part| *part != self.root);
        if !below_root.any(Path::is_symlink) {
            *self.last_plain.lock() = (slug.to_owned(), Instant::now());
            return None;
        }
        // A poke may be about to make the file, in a folder that is a link.
        let existing = path.ancestors().find(|part| part.exists())?;
        let real = existing.canonicalize().ok()?;
        let real = Vec::from_iter(real.iter().chain(path.strip_prefix(existing).ok()?));
        let real = PathBuf::from_iter(real);
        let inside = real
            .strip_prefix(self.root.canonicalize().ok()?)
            .ok()?
            .to_str()?;
        // The files of a Kubernetes volume are links into a folder such as `..data`.
        let volume = inside
            .split_once('/')
            .filter(|(folder, _)| folder.starts_with(".."));
        let inside = volume.map_or(inside, |(_, rest)| rest);
        Some(stem_of(inside).unwrap_or(inside).to_owned())
    }
}
