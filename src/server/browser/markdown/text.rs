//! Plain text: its bare URLs and tags become links, and the words of a search are marked.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{CowStr, Event};

use super::Converter;
use super::links::Destination;
use crate::node::tag_at;
use crate::server::browser::marks;

impl<'a> Converter<'a> {
    /// The next event. The parser cuts text at each sign that might have been markup, and a URL or a
    /// tag may hold one, so the pieces are joined again.
    pub(super) fn pull(&mut self) -> Option<(Event<'a>, Range<usize>)> {
        let (mut event, mut span) = self.parser.next()?;
        let markdown = self.markdown;
        // An escaped `#` starts a piece, where `text` can see that it is no tag.
        let goes_on = |(event, span): &(Event<'_>, Range<usize>)| {
            matches!(event, Event::Text(more)
                if !more.starts_with('#') || !markdown[..span.start].ends_with('\\'))
        };
        if let Event::Text(text) = &mut event
            && self.parser.peek().is_some_and(goes_on)
        {
            let mut joined = text.to_string();
            while let Some((Event::Text(more), next)) = self.parser.next_if(goes_on) {
                joined += &more;
                span.end = next.end;
            }
            *text = joined.into();
        }
        Some((event, span))
    }

    /// `start` is the text's offset in the markdown.
    pub(super) fn text(&mut self, text: CowStr<'a>, start: usize) {
        let mut links = Vec::new();
        if !self.is_in_code && self.link_depth == 0 && may_link(&text) {
            links = bare_urls(&text);
            for at in memchr::memchr_iter(b'#', text.as_bytes()) {
                let starts_word = at > 0
                    || self.markdown[start..].starts_with('#')
                        && tag_at(self.markdown, start).is_some();
                if let Some(tag) = tag_at(&text, at).filter(|_| starts_word) {
                    links.push((at..at + 1 + tag.len(), self.links.tag(tag)));
                }
            }
        }
        if links.is_empty() {
            return self.words(text);
        }
        links.sort_by_key(|(span, _)| span.start);
        let mut done = 0;
        for (span, destination) in links {
            if span.start >= done {
                self.words(text[done..span.start].to_owned().into());
                self.open_link(&destination);
                self.words(text[span.clone()].to_owned().into());
                self.close_link();
                done = span.end;
            }
        }
        self.words(text[done..].to_owned().into());
    }

    /// Text that is only shown. The page's first mark is where a search's link lands.
    pub(super) fn words(&mut self, text: CowStr<'a>) {
        if text.is_empty() {
            return;
        }
        if self.conversion.marked.is_empty() {
            return self.emit(Event::Text(text));
        }
        let mut html = marks::to_html(&text, self.conversion.marked);
        if self.conversion.embed.is_none() && !self.has_hit && html.contains("<mark>") {
            html = html.replacen("<mark>", r#"<mark id="hit">"#, 1);
            self.has_hit = true;
        }
        self.write(html);
    }
}

/// False for text that surely holds no tag and no bare URL.
pub(super) fn may_link(text: &str) -> bool {
    let is_sign = |at: usize| text.as_bytes()[at] != b'.' || text[..at].ends_with("www");
    memchr::memchr3_iter(b'#', b':', b'.', text.as_bytes()).any(is_sign)
}

/// Those that start with `http://`, `https://` or `www.`
fn bare_urls(text: &str) -> Vec<(Range<usize>, Destination)> {
    let has_www = text.contains("www.");
    if !has_www && !text.contains("://") {
        return Vec::new();
    }
    let mut finder = LinkFinder::new();
    finder
        .kinds(&[LinkKind::Url])
        .url_must_have_scheme(!has_www);
    let found = finder.links(text).filter_map(|link| {
        let url = match link.as_str().split_once("://") {
            _ if link.as_str().starts_with("www.") => format!("https://{}", link.as_str()),
            Some((scheme, _)) if matches!(&*scheme.to_lowercase(), "http" | "https") => {
                link.as_str().to_owned()
            }
            _ => return None,
        };
        Some((link.start()..link.end(), Destination::Url(url)))
    });
    found.collect()
}
