//! Which files are nodes, and which of them a `[[link]]` means.

use std::hash::{BuildHasher, RandomState};

use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;

use super::spelling::lower_case;
use super::{Style, split_address};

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
    let folder = from.rsplit_once('/').filter(|_| !path.starts_with('/'));
    let mut parts: Vec<_> = folder.iter().flat_map(|it| it.0.split('/')).collect();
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
    /// Those nearest the top come first.
    slugs: Vec<CompactString>,
    /// The hash of each folded end of a slug, and that slug's place, sorted. With a random key and
    /// 64 bits, the hash can stand for the text.
    ends: Vec<(u64, usize)>,
    hasher: RandomState,
}

impl LinkTargets {
    pub fn new(slugs: impl IntoIterator<Item: Into<CompactString>>) -> Self {
        let mut slugs: Vec<CompactString> = slugs.into_iter().map(Into::into).collect();
        slugs.sort_by_cached_key(|slug| (slug.matches('/').count(), slug.clone()));
        let (hasher, mut ends) = (RandomState::new(), Vec::new());
        for (index, slug) in slugs.iter().enumerate() {
            let whole = format!("/{}", fold(slug));
            let parts = whole.match_indices('/').map(|(at, _)| &whole[at + 1..]);
            ends.extend(
                parts
                    .chain([&*whole])
                    .map(|it| (hasher.hash_one(it), index)),
            );
        }
        ends.sort_unstable();
        ends.shrink_to_fit();
        Self {
            slugs,
            ends,
            hasher,
        }
    }

    /// The slug that a reference in the node `from` leads to.
    pub fn follow(&self, from: &str, style: Style, target: &str) -> Option<&str> {
        self.follow_among(from, style, target, &|_| true)
    }

    /// The same, as if the slugs that aren't visible weren't there.
    pub fn follow_among(
        &self,
        from: &str,
        style: Style,
        target: &str,
        is_visible: &dyn Fn(&str) -> bool,
    ) -> Option<&str> {
        match style {
            Style::Wiki => self.resolve_among(from, target, is_visible),
            Style::Path => {
                let name = style.name_in(target);
                let beside = relative_to(from, name)?;
                // A link with no ending may as well be to a folder, or to a page of the server.
                let is_file = target.rsplit('/').next()?.contains('.');
                let by_name = || is_file.then(|| self.resolve_among(from, name, is_visible))?;
                self.at_path(&beside, is_visible).or_else(by_name)
            }
            Style::Include | Style::Call | Style::Code => {
                let is_node = |slug: &str| self.exact_among(slug, is_visible).is_some();
                self.exact_among(split_address(target, is_node).0.trim(), is_visible)
            }
            Style::Substitution | Style::Slot(_) => self.exact_among(target, is_visible),
        }
    }

    /// This very slug, with its accents composed or not.
    pub fn exact(&self, slug: &str) -> Option<&str> {
        self.exact_among(slug, &|_| true)
    }

    fn exact_among(&self, slug: &str, is_visible: &dyn Fn(&str) -> bool) -> Option<&str> {
        (self.at_path(slug, is_visible))
            .filter(|found| *found == slug || found.nfc().eq(slug.nfc()))
    }

    /// The slug with this whole path, in the same letter case if there is one.
    fn at_path(&self, path: &str, is_visible: &dyn Fn(&str) -> bool) -> Option<&str> {
        let found = self.ending_with(&["/", path].concat());
        (found.filter(|slug| is_visible(slug))).min_by_key(|slug| *slug != path)
    }

    fn ending_with<'a>(&'a self, end: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let wanted = self.hasher.hash_one(fold(end).as_str());
        let from = &self.ends[self.ends.partition_point(|(hash, _)| *hash < wanted)..];
        let found = from.iter().take_while(move |(hash, _)| *hash == wanted);
        found.map(|(_, index)| self.slugs[*index].as_str())
    }

    /// The slug itself, else a path from the linking node's folder, else the end of any slug.
    pub fn resolve(&self, from: &str, link: &str) -> Option<&str> {
        self.resolve_among(from, link, &|_| true)
    }

    /// The same, as if the slugs that aren't visible weren't there.
    pub fn resolve_among(
        &self,
        from: &str,
        link: &str,
        is_visible: &dyn Fn(&str) -> bool,
    ) -> Option<&str> {
        let from_top = self.at_path(link, is_visible);
        let beside = || match relative_to(from, link)? {
            path if path == link => from_top,
            path => self.at_path(&path, is_visible),
        };
        (from_top.filter(|slug| *slug == link).or_else(beside))
            .or_else(|| self.ending_with(link).find(|slug| is_visible(slug)))
    }
}

/// Wikis that keep their pages in files write a hyphen for each space.
pub(super) fn fold(name: &str) -> String {
    let lowered = lower_case(name);
    match lowered.contains(' ') {
        true => lowered.replace(' ', "-"),
        false => lowered,
    }
}

/// A hash of a path's last name. A link can mean only those slugs whose key it shares.
pub(crate) fn name_key(path: &str) -> u32 {
    let hash = |name: &str| {
        let folded = |byte: u8| {
            if byte == b' ' {
                b'-'
            } else {
                byte.to_ascii_lowercase()
            }
        };
        let mix = |hash: u32, byte| hash.wrapping_mul(31).wrapping_add(u32::from(folded(byte)));
        name.bytes().fold(0, mix)
    };
    match path.rsplit('/').next().unwrap_or_default() {
        name if name.is_ascii() => hash(name),
        name => hash(&fold(name)),
    }
}
