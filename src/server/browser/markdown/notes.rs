//! Acts on what the renderer noted beside the markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::Converter;
use crate::runtime::{Note, Shown};
use crate::server::browser::chart;
use crate::server::browser::html::Text;
use crate::server::browser::reader::Reader;
use crate::server::browser::version;
use crate::server::names;

impl<'a> Converter<'a> {
    /// Takes in the notes up to this event, and gives the HTML that replaces it, if any does.
    pub(super) fn read_notes(&mut self, event: &Event<'_>, span: &Range<usize>) -> Option<String> {
        // An event's span may start with the margin of a list item.
        let first = |sign| span.start + self.markdown[span.clone()].find(sign).unwrap_or(0);
        let reach = match event {
            Event::End(_) => return None,
            Event::Rule => first('_'),
            Event::TaskListMarker(_) => first('['),
            _ => span.start,
        };
        let mut html = None;
        while let [(at, note), later @ ..] = self.notes
            && *at <= reach
        {
            // A paragraph's start comes before its task's box, though its span may begin after it.
            if matches!((note, event), (Note::Task { .. }, Event::Start(_))) {
                break;
            }
            self.notes = later;
            // A result that leaves a code block open swallows what follows it.
            let is_in_place = matches!(event, Event::Rule) && *at == reach;
            match note {
                Note::Include(slug) => self.includers.push(std::mem::replace(&mut self.from, slug)),
                Note::IncludeEnd => self.from = self.includers.pop().unwrap_or(self.from),
                Note::Result(shown) => self.shown = *shown,
                Note::ResultEnd => self.shown = Shown::Markup,
                Note::Button {
                    fence,
                    words,
                    confirm,
                } if is_in_place => {
                    html = Some(self.button(*fence, words, *confirm));
                }
                Note::Waiting(why) if is_in_place => {
                    html = Some(format!(r#"<p class="waiting">{why}</p>"#));
                }
                Note::Chart(drawn) if is_in_place => html = Some(chart::to_html(drawn)),
                Note::Task { path, text } => {
                    if let (Event::TaskListMarker(is_done), true) = (event, *at == reach) {
                        html = Some(self.checkbox(path, text, *is_done));
                    }
                }
                Note::Chart(_) | Note::Button { .. } | Note::Waiting(_) => {}
            }
        }
        html
    }

    fn button(&self, id: u64, words: &str, confirm: bool) -> String {
        if self.reader == Reader::Public {
            return String::new();
        }
        format!(
            r#"<div class="action" id="b-{id:x}"><button type="button" data-path="/api/press/{slug}?button={id:x}"{confirm}>{words}</button><div class="outcome" aria-live="polite" data-keep></div></div>"#,
            slug = names::in_url(self.from),
            confirm = if confirm { " data-confirm" } else { "" },
            words = Text(words),
        )
    }

    fn checkbox(&self, path: &str, text: &str, is_done: bool) -> String {
        format!(
            r#"<input type="checkbox" id="t-{id}" data-path="/api/poke/{slug}" data-task="{path}" aria-label="{text}"{state}> "#,
            id = version::digest((self.from, path)),
            slug = names::in_url(self.from),
            path = Text(path),
            text = Text(text),
            state = if is_done { " checked" } else { "" },
        )
    }

    /// Adds a cell as the text that was written into it, and gives its end.
    pub(super) fn plain_cell(&mut self, span: Range<usize>) -> Event<'a> {
        let is_inside = |(event, _): &(Event<'_>, _)| *event != Event::End(TagEnd::TableCell);
        let is_empty = self.parser.by_ref().take_while(is_inside).count() == 0;
        self.ready.push_back(Event::Start(Tag::TableCell));
        if !is_empty {
            let text = unescape(self.markdown[span].trim());
            let lines = format!("{}", Text(&text)).replace('\n', "<br />");
            self.ready.push_back(super::markup(lines));
        }
        Event::End(TagEnd::TableCell)
    }
}

/// Undoes what a markdown table does to a cell, which is to escape these, and to double the
/// backslashes before them.
fn unescape(mut cell: &str) -> String {
    const ESCAPES: [(&str, char); 5] = [
        ("|", '|'),
        ("&lt;", '<'),
        ("&gt;", '>'),
        ("&amp;", '&'),
        ("<br>", '\n'),
    ];
    let mut text = String::with_capacity(cell.len());
    loop {
        let rest = cell.trim_start_matches('\\');
        let backslashes = &cell[..cell.len() - rest.len()];
        let escape = ESCAPES
            .iter()
            .find(|(written, _)| rest.starts_with(written));
        text += &backslashes[..backslashes.len() / if escape.is_some() { 2 } else { 1 }];
        let (length, letter) = match (escape, rest.chars().next()) {
            (Some((written, letter)), _) => (written.len(), *letter),
            (None, Some(letter)) => (letter.len_utf8(), letter),
            (None, None) => return text,
        };
        text.push(letter);
        cell = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::middleware::markdown_table;
    use crate::runtime::{Options, Runtime};
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(512))]

        #[test]
        fn a_results_cell_is_shown_as_it_is(text in "[\\\\|<>&`*_~\\[\\]()!\nbr;é]{0,10}") {
            let runtime = Runtime::new(Options::new("no-such-folder"));
            let table = markdown_table(&["a", "b"], [[text.as_str(), "last"]]);
            let notes = [(0, Note::Result(Shown::Data))];
            let html = Converter::new(&table, &notes, "n", Reader::Owner, &runtime).into_html();
            let cell = Text(&text).to_string().replace('\n', "<br />");
            prop_assert!(html.contains(&format!("<td>{cell}</td><td>last</td>")), "{}", html);
        }
    }
}
