//! The images and PDFs beside the nodes, and which of them a page shows to others.

use std::collections::HashSet;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::{Node, Piece, local_path};

/// The only files that are served from the nodes folder.
const TYPES: [(&str, &str); 9] = [
    ("avif", "image/avif"),
    ("bmp", "image/bmp"),
    ("gif", "image/gif"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("webp", "image/webp"),
];

/// The media type of a path, if it is an image's or a PDF's.
pub(crate) fn attachment_type(path: &str) -> Option<&'static str> {
    let (_, ending) = path.rsplit_once('.')?;
    let found = TYPES.iter().find(|it| it.0.eq_ignore_ascii_case(ending));
    found.map(|(_, media_type)| *media_type)
}

impl Node {
    /// The files that its metadata opens to those who may not peek at them.
    pub(crate) fn open_attachments(&self) -> HashSet<String> {
        match self.metadata().is_ok_and(|it| it.public || it.call_page) {
            true => self.linked_attachments(),
            false => HashSet::new(),
        }
    }

    /// The files that its shown source or its template links to. No result or substitution can add one.
    pub(crate) fn linked_attachments(&self) -> HashSet<String> {
        let pieces = self.public_pieces(self.body()).unwrap_or_default();
        let written = pieces.iter().filter(|it| !matches!(it, Piece::Metadata(_)));
        let shown: String = written.map(Piece::unescaped).collect();
        let template = self.template().map(|it| it.source).unwrap_or_default();
        let paths = [&*shown, template].map(|text| linked_paths(text, &self.slug));
        let paths = paths.into_iter().flatten();
        paths.filter(|it| attachment_type(it).is_some()).collect()
    }
}

/// The path in the nodes folder of each link and image of some markdown.
fn linked_paths(markdown: &str, from: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_WIKILINKS;
    let path = |event: Event<'_>| match event {
        Event::Start(
            Tag::Link {
                link_type,
                dest_url,
                ..
            }
            | Tag::Image {
                link_type,
                dest_url,
                ..
            },
        ) if link_type != LinkType::Email => local_path(from, &dest_url),
        _ => None,
    };
    Parser::new_ext(markdown, options)
        .filter_map(path)
        .collect()
}
