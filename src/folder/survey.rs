//! Follows which files of a folder hold a word, keeping a stamp of each and none of their text.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::disk::{self, Stamp};
use super::notices::Notices;
use super::{Folder, Store};
use crate::formats::decode_text;
use crate::node::Node;

/// Unprompted, the folder is swept again after this many times as long as a sweep takes. That
/// finds what the system gives no notice of, such as an edit on a network drive.
const REST_PER_SWEEP: u32 = 300;

pub(crate) struct Survey {
    folder: Arc<Folder>,
    word: &'static str,
    notices: Notices,
    /// The folder may be a link, and be pointed elsewhere.
    root: Option<Stamp>,
    /// `None` for a file so fresh that another save could leave it the same stamp.
    stamps: HashMap<Box<str>, Option<Stamp>>,
    next_sweep: Instant,
}

impl Survey {
    /// Reads nothing yet. `None` for a store that has no folder.
    pub fn of(store: &Store, word: &'static str) -> Option<Self> {
        let Store::Folder(folder) = store else {
            return None;
        };
        Some(Self {
            folder: folder.clone(),
            word,
            notices: Notices::new(),
            root: None,
            stamps: HashMap::new(),
            next_sweep: Instant::now(),
        })
    }

    /// Whether [`Self::changes`] may have something to tell. It takes two system calls.
    pub fn is_due(&mut self) -> bool {
        self.notices.take()
            || Instant::now() >= self.next_sweep
            || Stamp::of(self.folder.root()) != self.root
    }

    /// Visits each file that is new, changed or gone, with its node if it holds the word.
    pub fn changes(&mut self, mut visit: impl FnMut(&str, Option<Node>)) {
        let started = Instant::now();
        let root = self.folder.root();
        self.root = Stamp::of(root);
        self.notices.watch(root);
        let slugs = disk::scan(root);
        self.stamps.retain(|slug, _| {
            let is_there = slugs.binary_search_by(|it| it.as_str().cmp(slug)).is_ok();
            if !is_there {
                visit(slug, None);
            }
            is_there
        });
        let mut is_quiet = true;
        for slug in slugs {
            let stamp = self.settled_stamp(&slug);
            if stamp.is_none() || self.stamps.get(slug.as_str()) != Some(&stamp) {
                visit(&slug, self.read(&slug));
                self.stamps.insert(slug.into(), stamp);
                is_quiet = false;
            }
        }
        // A change is followed by one more sweep, which finds its files settled.
        let rest = match is_quiet {
            true => started.elapsed() * REST_PER_SWEEP,
            false => Duration::ZERO,
        };
        self.next_sweep = Instant::now() + rest;
    }

    fn settled_stamp(&self, slug: &str) -> Option<Stamp> {
        let file = fs::metadata(self.folder.path_of(slug)).ok()?;
        let (stamp, age) = (Stamp::from(&file), file.modified().ok()?.elapsed());
        (!age.is_ok_and(|age| age <= stamp.tick())).then_some(stamp)
    }

    /// A file that can't be read as text holds no word. Its callers are told why.
    fn read(&self, slug: &str) -> Option<Node> {
        let Self { folder, word, .. } = self;
        let found = disk::read(
            folder.root(),
            &folder.path_of(slug),
            folder.limits.file_size,
        );
        (found.ok().flatten())
            .filter(|file| decode_text(&file.bytes).is_ok_and(|text| text.contains(word)))
            .and_then(|file| Node::parse(slug, &file.bytes, &folder.limits, folder.dialects).ok())
    }
}
