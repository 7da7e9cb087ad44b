//! The one index of the folder, which routes, schedules, events, links and search all read.
//!
//! Each question first brings the index up to date, so no answer is stale. Where the kernel
//! reports changes, that takes two system calls and a look at the files that changed. Elsewhere it
//! takes a scan of the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::disk::{self, Stamp};
use super::entry::Entry;
use super::links::Backlinks;
use super::notifier::{Changes, Notifier};
use super::parallel::map_chunks;
use super::{Folder, Summary};
use crate::error::{Error, Result};
use crate::node::{LinkTargets, stem_of};

/// Closing a notifier takes milliseconds, so a short command does without one.
const SCANS_BEFORE_NOTIFIER: u32 = 4;

/// A few changes raise no event, such as a write through a memory map. This scan finds them.
const RESCAN_EVERY: Duration = Duration::from_secs(60);

/// The folder at one moment. It stays the same `Arc` for as long as nothing changes.
#[derive(Default)]
pub(super) struct Snapshot {
    /// Sorted by slug.
    pub entries: Vec<Arc<Entry>>,
    pub names: Arc<Names>,
    /// How many snapshots there were before it.
    pub generation: u64,
    summaries: OnceLock<Arc<[Arc<Summary>]>>,
}

/// What depends only on which files there are, and so outlasts an edit.
#[derive(Default)]
pub(super) struct Names {
    /// The paths of the files that are no nodes.
    pub attachments: BTreeSet<String>,
    pub node_targets: OnceLock<Arc<LinkTargets>>,
    pub attachment_targets: OnceLock<Arc<LinkTargets>>,
}

#[derive(Default)]
pub(super) struct Index {
    state: Mutex<State>,
    pub backlinks: Mutex<Option<Backlinks>>,
}

#[derive(Default)]
struct State {
    snapshot: Arc<Snapshot>,
    /// The slugs whose files can change without an event, and are looked at for each question.
    unwatched: Vec<String>,
    /// So are the slugs of symbolic links whose targets are missing, perhaps only during a save.
    broken_links: BTreeSet<String>,
    notifier: Option<Notifier>,
    last_scan: Option<Scan>,
    scans: u32,
}

struct Scan {
    started: Instant,
    took: Duration,
    /// The root's device and inode. It may be a link, and be pointed elsewhere.
    root: Option<(u64, u64)>,
    is_partial: bool,
}

impl Snapshot {
    /// For nodes that have no files. The slugs must be sorted.
    pub fn of_slugs<'a>(slugs: impl Iterator<Item = &'a String>) -> Self {
        Self {
            entries: slugs.map(|it| Entry::new(it, None, false).into()).collect(),
            ..Self::default()
        }
    }

    pub fn entry(&self, slug: &str) -> Option<&Arc<Entry>> {
        let found = (self.entries).binary_search_by(|entry| entry.slug.as_str().cmp(slug));
        found.ok().map(|at| &self.entries[at])
    }

    /// The known entry if its file is unchanged, and else a new one.
    fn current(&self, root: &Path, slug: &str) -> Arc<Entry> {
        let (stamp, has_other_name) = disk::inspect(root, slug);
        let stamp = stamp.filter(Stamp::is_settled);
        match self.entry(slug) {
            Some(known) if stamp.is_some() && known.stamp == stamp => known.clone(),
            _ => Arc::new(Entry::new(slug, stamp, has_other_name)),
        }
    }

    pub fn slugs(&self) -> Vec<String> {
        self.entries.iter().map(|it| it.slug.clone()).collect()
    }
}

impl Index {
    /// For a process that will ask again and again.
    pub fn start_notifier(&self) {
        let mut state = self.state.lock();
        state.scans = state.scans.max(SCANS_BEFORE_NOTIFIER);
    }

    /// Whether a question about links would read no file and wait for no other question.
    pub fn is_ready(&self) -> bool {
        const MAX_UNWATCHED: usize = 8;
        let is_recent = |scan: &Scan| !scan.is_partial && scan.started.elapsed() < RESCAN_EVERY;
        self.state.try_lock().is_some_and(|state| {
            state.snapshot.summaries.get().is_some()
                && state.unwatched.len() + state.broken_links.len() <= MAX_UNWATCHED
                && state.last_scan.as_ref().is_some_and(is_recent)
                && state.notifier.as_ref().is_some_and(Notifier::is_quiet)
        }) && self.backlinks.try_lock().is_some_and(|it| it.is_some())
    }

    /// How long each question takes, if each has to scan the folder.
    pub fn cost_of_polling(&self) -> Option<Duration> {
        let state = self.state.lock();
        let is_notified = state.notifier.as_ref().is_some_and(Notifier::is_complete);
        (state.last_scan.as_ref())
            .and_then(|scan| (!is_notified || scan.is_partial).then_some(scan.took))
    }
}

impl State {
    fn refresh(&mut self, root: &Path, asked: Instant) {
        // Questions that waited for the lock together share one scan.
        if self.last_scan.as_ref().is_some_and(|it| it.started > asked) {
            return;
        }
        if self.notifier.is_none() && self.scans >= SCANS_BEFORE_NOTIFIER {
            self.notifier = Notifier::new();
        }
        let changes = (self.notifier.as_mut()).map_or(Changes::Unknown, |it| it.take_changes(root));
        let still_holds = |scan: &Scan| {
            !scan.is_partial && scan.started.elapsed() < RESCAN_EVERY && scan.root == identity(root)
        };
        match changes {
            Changes::Files(paths) if self.last_scan.as_ref().is_some_and(still_holds) => {
                self.update(root, &paths);
            }
            _ => self.scan(root),
        }
    }

    fn scan(&mut self, root: &Path) {
        let (started, identity) = (Instant::now(), identity(root));
        let notifier = &mut self.notifier;
        notifier.iter_mut().for_each(Notifier::begin_scan);
        let watch = |folder: &str| notifier.iter_mut().for_each(|it| it.watch(root, folder));
        let found = disk::scan(root, watch);
        notifier.iter_mut().for_each(Notifier::end_scan);

        let mut slugs: Vec<_> = found.files.iter().filter_map(|it| stem_of(it)).collect();
        slugs.sort_unstable();
        slugs.dedup();
        let old = &self.snapshot;
        let look = |slugs: &[&str]| Vec::from_iter(slugs.iter().map(|it| old.current(root, it)));
        let entries = map_chunks(&slugs, look).into_iter().flatten().collect();
        let broken_links = found.broken_links.iter().filter_map(|path| stem_of(path));
        self.broken_links = broken_links.map(str::to_owned).collect();
        let attachments = found
            .files
            .into_iter()
            .filter(|path| stem_of(path).is_none());
        self.publish(entries, Some(attachments.collect()));
        self.scans = self.scans.saturating_add(1);
        self.last_scan = Some(Scan {
            started,
            took: started.elapsed(),
            root: identity,
            is_partial: found.is_partial,
        });
    }

    /// Looks only at these files, and at the unwatched ones.
    fn update(&mut self, root: &Path, paths: &[String]) {
        let old = self.snapshot.clone();
        let slugs = paths.iter().filter_map(|path| stem_of(path));
        let mut changed = BTreeMap::new();
        let (were_broken, mut broken_links) = (self.broken_links.iter(), BTreeSet::new());
        for slug in slugs.chain(self.unwatched.iter().chain(were_broken).map(String::as_str)) {
            let path = disk::file_of(root, slug);
            let exists = disk::is_file_inside(root, &path);
            if !exists && path.is_symlink() {
                broken_links.insert(slug.to_owned());
            }
            let entry = exists.then(|| old.current(root, slug));
            if entry.as_ref().map(Arc::as_ptr) != old.entry(slug).map(Arc::as_ptr) {
                changed.insert(slug.to_owned(), entry);
            }
        }
        self.broken_links = broken_links;
        let mut attachments = None;
        for path in paths.iter().filter(|path| stem_of(path).is_none()) {
            let (known, exists) = (
                &old.names.attachments,
                disk::is_file_inside(root, &root.join(path)),
            );
            if exists != known.contains(path) {
                let all = attachments.get_or_insert_with(|| known.clone());
                match exists {
                    true => all.insert(path.clone()),
                    false => all.remove(path),
                };
            }
        }
        if changed.is_empty() && attachments.is_none() {
            return;
        }
        // The others are copied in runs, without a look at their slugs.
        let (mut entries, mut rest) = (Vec::with_capacity(old.entries.len() + 1), &old.entries[..]);
        for (slug, entry) in changed {
            let (before, from) = rest.split_at(rest.partition_point(|it| it.slug < slug));
            entries.extend(before.iter().cloned().chain(entry));
            rest = &from[usize::from(from.first().is_some_and(|it| it.slug == slug))..];
        }
        entries.extend_from_slice(rest);
        self.publish(entries, attachments);
    }

    /// Makes a new snapshot if anything differs. `attachments` is `None` if they don't.
    fn publish(&mut self, entries: Vec<Arc<Entry>>, attachments: Option<BTreeSet<String>>) {
        let old = &self.snapshot;
        let attachments = attachments.filter(|new| *new != old.names.attachments);
        if attachments.is_none() && are_same(&entries, &old.entries) {
            return;
        }
        let has_same_slugs = entries.len() == old.entries.len()
            && (entries.iter().zip(&old.entries))
                .all(|(new, old)| Arc::ptr_eq(new, old) || new.slug == old.slug);
        let names = match attachments {
            None if has_same_slugs => old.names.clone(),
            new => Arc::new(Names {
                attachments: new.unwrap_or_else(|| old.names.attachments.clone()),
                ..Names::default()
            }),
        };
        let unwatched = entries
            .iter()
            .filter(|it| it.stamp.is_none() || it.has_other_name);
        self.unwatched = unwatched.map(|it| it.slug.clone()).collect();
        self.snapshot = Arc::new(Snapshot {
            entries,
            names,
            generation: old.generation + 1,
            summaries: OnceLock::new(),
        });
    }
}

impl Folder {
    /// The folder as it is now.
    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        let asked = Instant::now();
        let mut state = self.index.state.lock();
        let old_names = state.snapshot.names.clone();
        state.refresh(self.root(), asked);
        let snapshot = state.snapshot.clone();
        drop(state);
        if !Arc::ptr_eq(&old_names, &snapshot.names) {
            self.forget_nodes_outside(&snapshot);
        }
        snapshot
    }

    /// The summary of each node that can be read. Those that were worked out before a deadline
    /// passed are kept, so the next question gets further.
    pub(super) fn summaries(
        &self,
        snapshot: &Snapshot,
        deadline: Option<Instant>,
    ) -> Result<Arc<[Arc<Summary>]>> {
        if let Some(known) = snapshot.summaries.get() {
            return Ok(known.clone());
        }
        let mut summaries = Vec::with_capacity(snapshot.entries.len());
        for entry in &snapshot.entries {
            if !entry.has_summary() {
                check_deadline(deadline)?;
            }
            summaries.extend(self.summary(entry));
        }
        // A file that couldn't be read is tried again next time.
        Ok(match snapshot.entries.iter().all(|it| it.has_summary()) {
            true => snapshot.summaries.get_or_init(|| summaries.into()).clone(),
            false => summaries.into(),
        })
    }
}

pub(super) fn check_deadline(deadline: Option<Instant>) -> Result<()> {
    match deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        true => Err(Error::timed_out()),
        false => Ok(()),
    }
}

/// Whether two lists hold the very same versions.
pub(crate) fn are_same<T>(one: &[Arc<T>], other: &[Arc<T>]) -> bool {
    (one.iter().map(Arc::as_ptr)).eq(other.iter().map(Arc::as_ptr))
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|it| (it.dev(), it.ino()))
}
