//! Where a page's links and images lead, for one reader.
//!
//! Names are looked up among only what that reader may open, so a page is the same whether a closed
//! note or file exists or not.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pulldown_cmark::LinkType;

use crate::node::{
    LinkTargets, Style, attachment_type, heading_id, local_path, relative_to, stem_of,
};
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::server::browser::audience::{Audience, files_opened_by};
use crate::server::browser::html::{Text, view_path};
use crate::server::{base_path, names};

const SCHEMES: [&str; 3] = ["http", "https", "mailto"];

pub(super) enum Destination {
    /// A page that the reader may open. `fragment` is as it was written, without its `#`.
    Node {
        slug: String,
        fragment: String,
        url: String,
    },
    /// A picture in the nodes folder, by its URL.
    Image(String),
    Url(String),
    /// A tag's search.
    Tag(String),
    /// The URL of a page that isn't there yet.
    MissingNode(String),
    /// A file that isn't there, or isn't served.
    MissingFile,
    /// The reader may not go there, so the link stays text.
    Closed,
}

impl Destination {
    pub fn opening_tag(&self) -> Option<String> {
        let (url, class) = match self {
            Self::Node { url, .. } | Self::Image(url) | Self::Url(url) => (url, ""),
            Self::Tag(url) => (url, r#" class="tag""#),
            Self::MissingNode(url) => (url, r#" class="missing""#),
            Self::MissingFile => {
                let tag = r#"<a class="missing" title="This file is missing, or isn't served">"#;
                return Some(tag.to_owned());
            }
            Self::Closed => return None,
        };
        Some([r#"<a href=""#, &Text(url).escaped(), "\"", class, ">"].concat())
    }
}

/// In each method, `from` is the node that the link is written in.
pub(super) struct Links<'a> {
    is_in_embed: bool,
    rights: &'a Rights,
    runtime: &'a Runtime,
    nodes: OnceCell<Arc<LinkTargets>>,
    /// The files that each node opens to a reader who may not peek at them.
    opened: RefCell<HashMap<&'a str, HashSet<String>>>,
}

impl<'a> Links<'a> {
    pub fn new(is_in_embed: bool, rights: &'a Rights, runtime: &'a Runtime) -> Self {
        Self {
            is_in_embed,
            rights,
            runtime,
            nodes: OnceCell::new(),
            opened: RefCell::default(),
        }
    }

    pub fn resolve(&self, from: &'a str, kind: LinkType, url: &str) -> Destination {
        match kind {
            // In a table, the bar before a link's text is written `\|`.
            LinkType::WikiLink { .. } => self.wiki_link(from, url.trim_end_matches('\\')),
            LinkType::Email => Destination::Url(format!("mailto:{url}")),
            _ => self.markdown_link(from, url),
        }
    }

    pub fn tag(&self, name: &str) -> Destination {
        match self.rights.may_some(Right::Peek) {
            true => Destination::Tag(format!(
                "{}/?tag={}",
                base_path::get(),
                utf8_percent_encode(name, NON_ALPHANUMERIC)
            )),
            false => Destination::Closed,
        }
    }

    fn wiki_link(&self, from: &'a str, url: &str) -> Destination {
        let (written, fragment) = url.split_once('#').unwrap_or((url, ""));
        let written = written.trim();
        if written.is_empty() {
            return self.place_on_page(from, fragment);
        }
        let name = stem_of(written).unwrap_or(written);
        if let Some(slug) = self.node_named(from, name) {
            return self.node(slug, "", fragment);
        }
        match relative_to(from, written) {
            Some(path) if attachment_type(&path).is_some() => self.file(from, &path, fragment),
            _ => self.missing(name, name.len() == written.len()),
        }
    }

    fn markdown_link(&self, from: &'a str, url: &str) -> Destination {
        let (before, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (written, query) = before.split_at(before.find('?').unwrap_or(before.len()));
        let decoded = percent_decode_str(fragment).decode_utf8_lossy();
        let scheme = written.split_once(':').map(|(scheme, _)| scheme);
        if let Some(scheme) = scheme.filter(|it| !it.contains('/')) {
            return match SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(scheme)) {
                true => Destination::Url(url.to_owned()),
                false => Destination::Closed,
            };
        }
        if before.is_empty() {
            return self.place_on_page(from, &decoded);
        }
        let is_absolute = url.starts_with(['/', '?']);
        let Some(path) = local_path(from, url) else {
            return match stem_of(written) {
                _ if is_absolute => Destination::Url(base_path::resolve(url)),
                Some(_) => Destination::Closed,
                // It leaves `/view/`, and the browser would count it from the page that includes it.
                None => {
                    let folder = &from[..from.rfind('/').map_or(0, |at| at + 1)];
                    Destination::Url(view_path(folder) + url)
                }
            };
        };
        let stem = stem_of(&path);
        if stem.is_none() && (is_absolute || attachment_type(&path).is_some()) {
            let is_there = || self.runtime.store().open_attachment(&path).is_some();
            // The server has other paths, such as `/static/`, and they have images too.
            return match !is_absolute || self.may_have(from, &path) && is_there() {
                true => self.file(from, &path, fragment),
                false => Destination::Url(base_path::resolve(url)),
            };
        }
        let name = stem.unwrap_or(&path);
        let beside = Some(name).filter(|it| self.may_open(it) && self.runtime.store().exists(it));
        let by_name = || {
            let written = percent_decode_str(written).decode_utf8_lossy();
            (self.node_targets()).follow_among(from, Style::Path, &written, &|it| self.may_open(it))
        };
        match beside.or_else(by_name) {
            Some(slug) => self.node(slug, query, &decoded),
            None => self.missing(name, stem.is_none()),
        }
    }

    fn may_open(&self, slug: &str) -> bool {
        Audience::of(self.rights, slug, self.runtime).is_some()
    }

    fn may_have(&self, from: &'a str, file: &str) -> bool {
        self.rights.may(Right::Peek, file) || {
            let mut opened = self.opened.borrow_mut();
            let find = || files_opened_by(from, self.rights, self.runtime);
            opened.entry(from).or_insert_with(find).contains(file)
        }
    }

    fn node_targets(&self) -> &LinkTargets {
        (self.nodes).get_or_init(|| self.runtime.store().node_targets())
    }

    fn node_named<'s>(&'s self, from: &str, name: &'s str) -> Option<&'s str> {
        let found = (self.node_targets()).resolve_among(from, name, &|it| self.may_open(it));
        // The index leaves out what is reached through a linked folder.
        let is_unlisted = found != Some(name)
            && name.contains('/')
            && self.may_open(name)
            && self.runtime.store().exists(name);
        if is_unlisted { Some(name) } else { found }
    }

    pub fn node(&self, slug: &str, query: &str, fragment: &str) -> Destination {
        if !self.may_open(slug) {
            return Destination::Closed;
        }
        Destination::Node {
            url: view_path(slug) + query + &self.place(slug, fragment),
            slug: slug.to_owned(),
            fragment: fragment.trim().to_owned(),
        }
    }

    /// A link with only a fragment stays on the page. In an embed, it leads to the note's own.
    fn place_on_page(&self, from: &str, fragment: &str) -> Destination {
        match self.node(from, "", fragment) {
            Destination::Node { slug, fragment, .. } if !self.is_in_embed => Destination::Node {
                url: self.place(from, &fragment),
                slug,
                fragment,
            },
            Destination::Closed => Destination::Url(format!("#{}", heading_id(fragment))),
            elsewhere => elsewhere,
        }
    }

    /// The `#id` that a fragment means on a node's page. A heading that the node's text lacks may
    /// come from a result or an include.
    fn place(&self, slug: &str, fragment: &str) -> String {
        let fragment = fragment.trim();
        if fragment.is_empty() {
            return String::new();
        }
        let node = self.runtime.store().find(slug).ok().flatten();
        match node
            .as_ref()
            .and_then(|it| it.kept_anchors().find(fragment))
        {
            Some(anchor) => format!("#{}", anchor.id),
            None => format!("#{}", heading_id(fragment)),
        }
    }

    fn missing(&self, name: &str, may_be_file: bool) -> Destination {
        let is_ending = |it: &str| {
            it.len() <= 10
                && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && it.contains(char::is_alphabetic)
        };
        match name.rsplit_once('.') {
            _ if !self.rights.may(Right::Peek, name) => Destination::Closed,
            Some((_, ending)) if may_be_file && is_ending(ending) => Destination::MissingFile,
            _ => Destination::MissingNode(view_path(name)),
        }
    }

    /// `path` is where the image or PDF would be if it lay beside the note.
    fn file(&self, from: &'a str, path: &str, fragment: &str) -> Destination {
        let may_have = |file: &str| self.may_have(from, file);
        let found = (self.runtime.store()).attachment_meant_by(from, path, &may_have);
        let path = found.as_deref().unwrap_or(path);
        if !may_have(path) {
            return Destination::Closed;
        }
        let mut url = view_path(path);
        if !self.rights.may(Right::Peek, path) {
            url.extend(["?page=", &names::in_url(from)]);
        }
        if !fragment.is_empty() {
            url.extend(["#", fragment]);
        }
        match found.as_deref().and_then(attachment_type) {
            Some(media_type) if media_type.starts_with("image/") => Destination::Image(url),
            Some(_) => Destination::Url(url),
            None => Destination::MissingFile,
        }
    }
}
