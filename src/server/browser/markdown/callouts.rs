//! A quote that opens with `[!warning] Title`.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::Converter;
use crate::server::browser::html::Text;

struct Marker<'a> {
    /// All of it, such as `[!tip]-`.
    written: &'a str,
    kind: &'a str,
    /// Whether it starts out open, if it can be folded.
    is_open: Option<bool>,
}

impl<'a> Marker<'a> {
    fn of(quote: &'a str) -> Option<Self> {
        let text = quote.trim_start().strip_prefix('>')?;
        let text = text.trim_start_matches([' ', '\t']);
        let end = text.find([']', '\n'])?;
        let rest = text[end..].strip_prefix(']')?;
        // What follows a bar is for themes.
        let kind = text[..end].strip_prefix("[!")?.split('|').next()?;
        let is_open = rest.starts_with(['+', '-']).then(|| rest.starts_with('+'));
        let is_in_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
        let is_link = rest.starts_with('(');
        (!kind.is_empty() && kind.chars().all(is_in_name) && !is_link).then(|| Self {
            written: &text[..end + 1 + usize::from(is_open.is_some())],
            kind,
            is_open,
        })
    }

    /// The class that gives it its colour.
    fn tone(&self) -> &'static str {
        match &*self.kind.to_lowercase() {
            "tip" | "hint" | "success" | "check" | "done" => "good",
            "warning" | "attention" | "question" | "help" | "faq" => "wary",
            "caution" | "danger" | "error" | "failure" | "fail" | "missing" | "bug" => "bad",
            "quote" | "cite" => "plain",
            _ => "note",
        }
    }

    fn default_title(&self) -> String {
        let lowered = self.kind.to_lowercase();
        let mut letters = lowered.chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        first.chain(letters).collect()
    }
}

impl Converter<'_> {
    pub(super) fn open_quote(&mut self, span: Range<usize>) {
        let has_paragraph = matches!(self.parser.peek(), Some((Event::Start(Tag::Paragraph), _)));
        let Some(marker) = Marker::of(&self.markdown[span]).filter(|_| has_paragraph) else {
            self.quote_closings.push("</blockquote>\n");
            return self.emit(Event::Start(Tag::BlockQuote(None)));
        };
        let (opening, after_title, closing) = match marker.is_open {
            None => (r#"<p class="title">"#, "</p>", "</blockquote>\n"),
            Some(is_open) => (
                ["<details><summary>", "<details open><summary>"][usize::from(is_open)],
                "</summary>",
                "</details></blockquote>\n",
            ),
        };
        self.quote_closings.push(closing);
        self.write(format!(
            r#"<blockquote class="callout {}" data-callout="{}">{opening}"#,
            marker.tone(),
            Text(&marker.kind.to_lowercase()),
        ));
        self.parser.next();
        let has_body = self.title(&marker);
        self.write(after_title);
        if has_body {
            self.start(Tag::Paragraph, 0..0);
        }
    }

    /// Converts the first line of the callout's first paragraph. Tells whether that goes on.
    fn title(&mut self, marker: &Marker<'_>) -> bool {
        let (before, mut depth, mut is_first) = (self.ready.len(), 0, true);
        let mut goes_on = false;
        self.is_in_title = true;
        while let Some((mut event, span)) = self.pull() {
            match &mut event {
                Event::End(TagEnd::Paragraph) => break,
                Event::SoftBreak | Event::HardBreak if depth == 0 => {
                    goes_on = true;
                    break;
                }
                // An image is read to its end at once.
                Event::Start(Tag::Image { .. }) => {}
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                Event::Text(text) if is_first => {
                    let title = text.strip_prefix(marker.written).unwrap_or(text);
                    *text = title.trim_start().to_owned().into();
                }
                _ => {}
            }
            is_first = false;
            self.add(event, span);
        }
        self.is_in_title = false;
        if self.ready.len() == before {
            self.emit(Event::Text(marker.default_title().into()));
        }
        goes_on
    }
}
