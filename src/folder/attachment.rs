//! Finds and opens an image or a PDF of the nodes folder, and no other file.

use std::fs::File;

use super::{Store, disk};
use crate::node::attachment_type;

impl Store {
    /// The file that a node's link to `path` leads to: that one, or else one with the name that was
    /// written, found as a `[[link]]` is. Only visible files count. It blocks.
    pub fn attachment_meant_by(
        &self,
        from: &str,
        path: &str,
        is_visible: &dyn Fn(&str) -> bool,
    ) -> Option<String> {
        let targets = self.attachment_targets();
        let folder = &from[..from.rfind('/').map_or(0, |at| at + 1)];
        let written = path.strip_prefix(folder).unwrap_or(path);
        // The index leaves out what is reached through a linked folder.
        let exists =
            || targets.resolve("", path) == Some(path) || self.open_attachment(path).is_some();
        match is_visible(path) && exists() {
            true => Some(path.to_owned()),
            false => (targets.resolve_among(from, written, is_visible)).map(str::to_owned),
        }
    }

    /// `None` for a hidden file, and for a link to one, to another kind of file or out of the folder.
    pub fn open_attachment(&self, path: &str) -> Option<File> {
        let Self::Folder(folder) = self else {
            return None;
        };
        let is_hidden = |name: &str| name.is_empty() || name.starts_with('.');
        if attachment_type(path).is_none() || path.split('/').any(is_hidden) {
            return None;
        }
        let root = folder.root().canonicalize().ok()?;
        let real = root.join(path).canonicalize().ok()?;
        let inside = real.strip_prefix(&root).ok()?.to_str()?;
        // The files of a Kubernetes ConfigMap are links into folders such as `..data`.
        let is_secret = |name: &str| is_hidden(name) && !name.starts_with("..");
        if attachment_type(inside).is_none() || inside.split('/').any(is_secret) {
            return None;
        }
        disk::open(&real).ok()?
    }
}
