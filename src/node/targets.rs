//! Which files are nodes, and which of them a `[[link]]` means.

use std::collections::HashMap;

use super::spelling::lower_case;

/// How a node's file may end. Of two files with one slug, the earlier ending wins.
pub(crate) const ENDINGS: [&str; 6] = [".md", ".markdown", ".MD", ".Md", ".Markdown", ".MARKDOWN"];

/// A file's name or path without its ending, if that is a node's.
pub(crate) fn stem_of(file: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| file.strip_suffix(ending))
}

/// Dropbox writes its notice in the user's language. These are whole phrases, since a word for
/// "conflict" alone may be part of any name.
const CONFLICT_NOTICES: [&str; 12] = [
    "conflicted copy",
    "case conflict",
    "selective sync conflict",
    "in konflikt stehende kopie",
    "konflikt durch selektive synchronisierung",
    "copie en conflit",
    "copia en conflicto",
    "copia in conflitto",
    "cópia em conflito",
    "конфликтующая копия",
    "競合コピー",
    "冲突副本",
];

/// Whether a sync program made this file, or a folder above it, to keep the loser of two edits:
/// Syncthing's `a.sync-conflict-…`, or `a (… conflicted copy …)` from Dropbox or Nextcloud.
pub(crate) fn is_conflict_copy(slug: &str) -> bool {
    let is_notice = |bracketed: &str| {
        let words = bracketed
            .split(')')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        CONFLICT_NOTICES.iter().any(|notice| words.contains(notice))
    };
    slug.contains(".sync-conflict-") || slug.split('(').skip(1).any(is_notice)
}

/// The slug that a path leads to from a node's own folder; `None` if it leaves the nodes folder.
pub(crate) fn relative_to(from: &str, path: &str) -> Option<String> {
    let mut parts: Vec<_> = from.split('/').collect();
    parts.truncate(if path.starts_with('/') {
        0
    } else {
        parts.len() - 1
    });
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Slugs by each way that a link may name them: with all, some or none of their folders.
pub(crate) struct LinkTargets {
    slugs: Vec<String>,
    /// Each list starts with the slug nearest the top.
    by_folded_end: HashMap<String, Vec<usize>>,
}

impl LinkTargets {
    pub fn new(mut slugs: Vec<String>) -> Self {
        slugs.sort_by_cached_key(|slug| (slug.matches('/').count(), slug.clone()));
        let mut by_folded_end: HashMap<_, Vec<_>> = HashMap::new();
        for (index, slug) in slugs.iter().enumerate() {
            let whole = format!("/{}", fold(slug));
            let ends = whole.match_indices('/').map(|(at, _)| &whole[at + 1..]);
            for end in ends.chain([&*whole]) {
                by_folded_end.entry(end.to_owned()).or_default().push(index);
            }
        }
        Self {
            slugs,
            by_folded_end,
        }
    }

    /// The slug itself, else a path from the linking node's folder, else the end of any slug.
    pub fn resolve(&self, from: &str, link: &str) -> Option<&str> {
        let ending_with = |end: &str| {
            let found = self.by_folded_end.get(&fold(end)).into_iter().flatten();
            found.map(|index| self.slugs[*index].as_str())
        };
        let whole = |path: &str| ending_with(&format!("/{path}"));
        let beside = || {
            let path = relative_to(from, link)?;
            whole(&path).min_by_key(|slug| *slug != path)
        };
        (whole(link).find(|slug| *slug == link))
            .or_else(beside)
            .or_else(|| ending_with(link).next())
    }
}

/// Wikis that keep their pages in files write a hyphen for each space.
fn fold(name: &str) -> String {
    lower_case(name).replace(' ', "-")
}
