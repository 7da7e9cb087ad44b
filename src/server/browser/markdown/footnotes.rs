//! Keeps apart the footnotes of the notes that one page joins, which may all have a `[^1]`.

use std::collections::HashSet;

use pulldown_cmark::{Event, Tag};

use super::Converter;
use crate::runtime::Annotation;
use crate::server::browser::version;

/// Each label, in lower case, with the node whose text defines it.
pub(super) type Labels<'a> = HashSet<(&'a str, String)>;

/// The parser has one list of labels for the whole page, and can't tell whose each is.
fn defined<'a>(
    markdown: &str,
    mut annotations: &'a [(usize, Annotation)],
    slug: &'a str,
) -> Labels<'a> {
    let (mut labels, mut nodes) = (Labels::new(), vec![slug]);
    for (start, _) in markdown.match_indices("[^") {
        while let [(at, annotation), later @ ..] = annotations
            && *at <= start
        {
            annotations = later;
            match annotation {
                Annotation::Include(slug) => nodes.push(slug),
                Annotation::IncludeEnd => drop(nodes.pop()),
                _ => {}
            }
        }
        let rest = &markdown[start + "[^".len()..];
        let (label, after) = rest.split_at(rest.find(['[', ']', '\n']).unwrap_or(0));
        if after.starts_with("]:") {
            labels.insert((nodes.last().copied().unwrap_or(slug), label.to_lowercase()));
        }
    }
    labels
}

impl Converter<'_> {
    pub(super) fn footnote_reference(&mut self, label: &str) {
        let all = || defined(self.markdown, self.all_annotations, self.conversion.slug);
        let labels = self.footnote_labels.get_or_init(all);
        self.emit(match labels.contains(&(self.from, label.to_lowercase())) {
            true => Event::FootnoteReference(self.footnote_id(label).into()),
            false => Event::Text(format!("[^{label}]").into()),
        });
    }

    /// Two sections of one note may both bring a footnote along. It is shown once.
    pub(super) fn open_footnote(&mut self, label: &str) {
        let id = self.footnote_id(label);
        if self.shown_footnotes.insert(id.clone()) {
            self.depth += 1;
            return self.emit(Event::Start(Tag::FootnoteDefinition(id.into())));
        }
        let mut depth = 1;
        while depth > 0
            && let Some((event, _)) = self.parser.next()
        {
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
    }

    fn footnote_id(&self, label: &str) -> String {
        let label = label.to_lowercase();
        match (self.conversion.embed, self.from == self.conversion.slug) {
            (None, true) => format!("n-{label}"),
            // A digest, since a reader may not know which node is included.
            _ => format!(
                "n{}-{label}",
                version::digest((self.conversion.embed, self.from))
            ),
        }
    }
}
