//! Where a page's links and images lead.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use pulldown_cmark::LinkType;

use super::anchor;
use crate::node::{LinkTargets, attachment_type, local_path, stem_of};
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::server::browser::audience::{Audience, files_opened_by};
use crate::server::browser::html::{Text, view_path};
use crate::server::{base_path, names};

const SCHEMES: [&str; 3] = ["http", "https", "mailto"];

/// In each method, `from` is the node that the link is written in.
pub(super) struct Links<'a> {
    audience: Audience,
    rights: &'a Rights,
    runtime: &'a Runtime,
    nodes: OnceCell<Arc<LinkTargets>>,
    files: OnceCell<Arc<LinkTargets>>,
    /// The files that each node opens to a reader who may not peek at them.
    opened: HashMap<&'a str, HashSet<String>>,
}

impl<'a> Links<'a> {
    pub fn new(audience: Audience, rights: &'a Rights, runtime: &'a Runtime) -> Self {
        Self {
            audience,
            rights,
            runtime,
            nodes: OnceCell::new(),
            files: OnceCell::new(),
            opened: HashMap::new(),
        }
    }

    /// The URL of an image in the nodes folder that the reader may have.
    pub fn image(&mut self, from: &'a str, kind: LinkType, url: &str) -> Option<String> {
        let path = self.file_meant_by(from, kind, url)?;
        attachment_type(&path).filter(|it| it.starts_with("image/"))?;
        self.url_of_file(from, &path)
    }

    /// The opening tag; `None` for a link that is to stay text.
    pub fn open(&mut self, from: &'a str, kind: LinkType, url: &str) -> Option<String> {
        let (path, fragment) = url.split_once('#').unwrap_or((url, ""));
        let section = percent_decode_str(fragment).decode_utf8_lossy();
        let scheme = url.split_once(':').map(|(scheme, _)| scheme);
        let scheme = scheme.filter(|it| !it.contains(['/', '?', '#']));
        if let Some(file) = self.file_meant_by(from, kind, url) {
            let (file, place) = (self.url_of_file(from, &file)?, Text(&url[path.len()..]));
            return Some(format!(r#"<a href="{file}{place}">"#));
        }
        let target = match (kind, scheme) {
            (LinkType::WikiLink { .. }, _) => {
                // In a table, the bar before a link's text is written `\|`.
                let link = path.trim_end_matches('\\').trim();
                let link = stem_of(link).unwrap_or(link);
                return self.open_node(self.node_meant_by(from, link), fragment);
            }
            (LinkType::Email, _) => format!("mailto:{url}"),
            (_, Some(scheme)) => {
                let is_known = SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(scheme));
                is_known.then(|| url.to_owned())?
            }
            _ if path.is_empty() => return self.open_node("", &section),
            _ if stem_of(path).is_some() && !path.starts_with("//") => {
                return self.open_node(stem_of(&local_path(from, url)?)?, &section);
            }
            _ if path.starts_with(['/', '?']) => base_path::resolve(url),
            // The browser would count it from the page that includes it.
            _ => match from.rsplit_once('/') {
                Some((folder, _)) => format!("{}/{url}", view_path(folder)),
                None => base_path::public(format_args!("/view/{url}")),
            },
        };
        Some(format!(r#"<a href="{}">"#, Text(&target)))
    }

    /// The index is asked only for a link that is no slug.
    fn node_meant_by<'s>(&'s self, from: &str, link: &'s str) -> &'s str {
        if link.is_empty() || self.runtime.store().exists(link) {
            return link;
        }
        let nodes = (self.nodes).get_or_init(|| self.runtime.store().node_targets());
        nodes.resolve(from, link).unwrap_or(link)
    }

    /// The path of an image or a PDF. For the owner, `![[plan.png]]` finds one in any folder.
    fn file_meant_by(&self, from: &str, kind: LinkType, url: &str) -> Option<String> {
        let url = url.trim_end_matches('\\');
        let path = local_path(from, url).filter(|path| attachment_type(path).is_some())?;
        match kind {
            LinkType::Email => None,
            LinkType::WikiLink { .. } if self.runtime.store().exists(url) => None,
            LinkType::WikiLink { .. } if self.audience == Audience::Owner => {
                let files = (self.files).get_or_init(|| self.runtime.store().attachment_targets());
                Some(files.resolve(from, url).map_or(path, str::to_owned))
            }
            // The server's other paths, such as `/static/`, have images too.
            _ if url.starts_with('/') && self.runtime.store().open_attachment(&path).is_none() => {
                None
            }
            _ => Some(path),
        }
    }

    fn url_of_file(&mut self, from: &'a str, path: &str) -> Option<String> {
        let (rights, runtime) = (self.rights, self.runtime);
        if rights.may(Right::Peek, path) {
            return Some(view_path(path));
        }
        let opened =
            (self.opened.entry(from)).or_insert_with(|| files_opened_by(from, rights, runtime));
        (opened.contains(path)).then(|| format!("{}?page={}", view_path(path), names::in_url(from)))
    }

    /// An empty slug means this page.
    pub fn open_node(&self, slug: &str, section: &str) -> Option<String> {
        let place = match anchor(section) {
            name if name.is_empty() => name,
            name => format!("#s-{name}"),
        };
        if slug.is_empty() {
            return Some(format!(r#"<a href="{place}">"#));
        }
        Audience::of(self.rights, slug, self.runtime)?;
        let class = if self.runtime.store().exists(slug) {
            ""
        } else {
            r#" class="missing""#
        };
        Some(format!(r#"<a href="{}{place}"{class}>"#, view_path(slug)))
    }
}
