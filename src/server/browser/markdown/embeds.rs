//! What `![…](…)` and `![[…]]` show: a picture, another note, or else a link.

use std::time::Instant;

use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::links::Destination;
use super::{Conversion, Converter, text_of};
use crate::budget::Share;
use crate::runtime::{Page, Runtime};
use crate::server::browser::audience::Audience;
use crate::server::browser::html::Text;

/// What the embeds of one page have left. Past that, an embed is a link.
pub(super) struct Allowance {
    bytes: usize,
    deadline: Instant,
    memory: Vec<Share>,
}

impl Allowance {
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            bytes: runtime.limits().output_size,
            deadline: runtime.limits().deadline(),
            memory: Vec::new(),
        }
    }
}

impl Converter<'_> {
    pub(super) fn image(&mut self, kind: LinkType, url: &str) {
        let words = self.words_of_image();
        let destination = self.links.resolve(self.from, kind, url);
        let is_wiki = matches!(kind, LinkType::WikiLink { .. });
        let (words, size) = match &destination {
            Destination::Node { .. } => (&*words, String::new()),
            // The number in `![2024](chart.png)` is no width.
            _ if !is_wiki && !words.contains('|') => (&*words, String::new()),
            _ => split_size(&words),
        };
        let name = if words.trim().is_empty() { url } else { words };
        let name = name.trim_end_matches('\\');
        let embedded = match &destination {
            Destination::Image(source) => {
                // A link's picture is all that a screen reader can say of it.
                let alt = if self.link_depth > 0 { name } else { words };
                let (source, alt) = (Text(source), Text(alt));
                return self.write(format!(r#"<img src="{source}" alt="{alt}"{size}>"#));
            }
            Destination::Node { slug, fragment, .. } if is_wiki => self.embedded(slug, fragment),
            _ => None,
        };
        let splits_paragraph = embedded.is_some() && self.is_in_paragraph;
        if splits_paragraph {
            self.write("</p>");
        }
        if embedded.is_some() {
            self.write(r#"<div class="embed"><p class="source">"#);
        }
        self.open_link(&destination);
        self.words(name.to_owned().into());
        self.close_link();
        if let Some(html) = embedded {
            self.write(format!("</p>{html}</div>"));
        }
        if splits_paragraph {
            self.write("<p>");
        }
    }

    /// The HTML of a note or a part of one, as this reader would get it on that note's page.
    fn embedded(&mut self, slug: &str, fragment: &str) -> Option<String> {
        let has_room = self.link_depth == 0 && !self.is_in_title;
        let allowance =
            (self.embeds.as_mut()).filter(|it| has_room && Instant::now() < it.deadline)?;
        let Conversion {
            rights, runtime, ..
        } = self.conversion;
        let audience = Audience::of(rights, slug, runtime)?;
        let node = runtime.store().node(slug).ok()?;
        let span = match fragment {
            "" => node.body(),
            _ => node.kept_anchors().find(fragment)?.span.clone(),
        };
        allowance.bytes.checked_sub(span.len())?;
        let is_public = audience != Audience::Owner;
        let (page, memory) = Page::of_embed(&node, span, is_public, runtime.limits())?;
        allowance.bytes = allowance.bytes.saturating_sub(page.text().len());
        allowance.memory.push(memory);
        let conversion = Conversion {
            embed: Some(allowance.memory.len()),
            marked: self.conversion.marked,
            ..Conversion::new(slug, audience, rights, runtime)
        };
        Some(conversion.to_html(&page))
    }

    /// Reads to the end of the image, which may hold others.
    fn words_of_image(&mut self) -> String {
        let (mut words, mut depth) = (String::new(), 1);
        while depth > 0
            && let Some((event, _)) = self.parser.next()
        {
            match event {
                Event::Start(Tag::Image { .. }) => depth += 1,
                Event::End(TagEnd::Image) => depth -= 1,
                _ => words += text_of(&event),
            }
        }
        words
    }
}

/// Splits `A plan|100` or `100x80` into its words, and the size as attributes.
fn split_size(words: &str) -> (&str, String) {
    let (before, last) = words.rsplit_once('|').unwrap_or(("", words));
    let pixels = |text: &str| text.trim().parse::<u16>().ok();
    let size = match last.split_once('x') {
        Some((width, height)) => (pixels(width).zip(pixels(height)))
            .map(|(width, height)| format!(r#" width="{width}" height="{height}""#)),
        None => pixels(last).map(|width| format!(r#" width="{width}""#)),
    };
    size.map_or((words, String::new()), |size| (before, size))
}
