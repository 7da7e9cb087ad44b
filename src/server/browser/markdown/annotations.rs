//! Acts on what the renderer noted beside the markdown.

use std::ops::Range;

use pulldown_cmark::Event;

use super::Converter;
use crate::rights::Right;
use crate::runtime::{Annotation, Figure};
use crate::server::browser::audience::Audience;
use crate::server::browser::chart;
use crate::server::browser::html::Text;
use crate::server::browser::tick;
use crate::server::names;

impl<'a> Converter<'a> {
    /// Takes in the annotations up to this event, and gives the HTML that replaces it, if any does.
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
        while let [(at, annotation), later @ ..] = self.annotations
            && *at <= reach
        {
            // A paragraph's start comes before its task's box, though its span may begin after it.
            if matches!(
                (annotation, event),
                (Annotation::Task { .. }, Event::Start(_))
            ) {
                break;
            }
            self.annotations = later;
            // A result that leaves a code block open swallows what follows it.
            let is_in_place = matches!(event, Event::Rule) && *at == reach;
            match annotation {
                Annotation::Include(slug) => {
                    self.includers.push(std::mem::replace(&mut self.from, slug))
                }
                Annotation::IncludeEnd => self.from = self.includers.pop().unwrap_or(self.from),
                Annotation::Text => self.keeps_line_breaks = true,
                Annotation::TextEnd => self.keeps_line_breaks = false,
                Annotation::Button {
                    fence,
                    words,
                    confirm,
                } if is_in_place => {
                    html = Some(self.button(*fence, words, *confirm));
                }
                Annotation::Waiting(why) if is_in_place => {
                    html = Some(format!(r#"<p class="waiting">{why}</p>"#));
                }
                Annotation::Figure(figure) if is_in_place => {
                    html = Some(match &**figure {
                        Figure::Chart(drawn) => chart::to_html(drawn),
                        Figure::Table(table) => format!(r#"<div class="scroller">{table}</div>"#),
                        Figure::Nodes(rows) => self.table_of_nodes(rows),
                    });
                }
                Annotation::Task { id, path, text } => {
                    if let (Event::TaskListMarker(is_done), true) = (event, *at == reach)
                        && self.conversion.rights.may(Right::Poke, self.from)
                    {
                        html = Some(tick::checkbox(self.from, *id, path, text, *is_done));
                    }
                }
                Annotation::Figure(_) | Annotation::Button { .. } | Annotation::Waiting(_) => {}
            }
        }
        html
    }

    fn button(&self, id: u64, words: &str, confirm: bool) -> String {
        if self.conversion.audience == Audience::Public {
            return String::new();
        }
        // The reader may have no right to an included node, so its button is pressed through the page.
        let slug = match self.includers.first() {
            Some(page) if !self.conversion.rights.may(Right::View, self.from) => *page,
            _ => self.from,
        };
        format!(
            r#"<div class="action" id="b-{id:x}"><button type="button" data-path="/api/press/{slug}?button={id:x}"{confirm}>{words}</button><div id="o-{id:x}" class="outcome" aria-live="polite" data-keep></div></div>"#,
            slug = names::in_url(slug),
            confirm = if confirm { " data-confirm" } else { "" },
            words = Text(words),
        )
    }
}
