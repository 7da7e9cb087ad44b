//! Headings, and the ids by which links land on them.

use std::fmt::Write;

use pulldown_cmark::{Event, HeadingLevel, TagEnd};

use super::{Converter, text_of};
use crate::node::split_id;

/// Sections that may mean something to the runtime.
const WORKINGS: [&str; 7] = [
    "config", "fetch", "template", "north", "south", "east", "west",
];

impl Converter<'_> {
    /// A heading's id comes from its text, so its opening is filled in last.
    pub(super) fn heading(&mut self, level: HeadingLevel) {
        let (opening, from) = (self.ready.len(), self.from);
        self.write("");
        let is_end = |event: &Event<'_>| matches!(event, Event::End(TagEnd::Heading(_)));
        let mut words = String::new();
        self.is_in_title = true;
        while let Some((mut event, span)) = self.pull()
            && !is_end(&event)
        {
            if let Event::Text(text) = &mut event
                && let Some((shown, _)) = split_id(text)
                && self.parser.peek().is_some_and(|(next, _)| is_end(next))
            {
                *text = shown.to_owned().into();
            }
            words += text_of(&event);
            self.add(event, span);
        }
        self.is_in_title = false;
        let node = |slug| self.conversion.runtime.store().node(slug).ok();
        let mut tag = String::with_capacity(32 + words.len());
        let _cannot_fail = write!(tag, "<{level}");
        // Links lead to the note's own sections, so no other heading may take the id of one.
        let id = match (
            self.conversion.embed,
            from == self.conversion.slug && self.depth == 0,
        ) {
            (Some(_), _) => None,
            (None, true) => Some(self.section_ids.next(&words)),
            (None, false) => Some(self.other_ids.next(&words)).filter(|id| {
                node(self.conversion.slug).is_none_or(|it| !it.kept_anchors().has_heading(id))
            }),
        };
        if let Some(id) = id {
            tag.extend([r#" id=""#, &id, "\""]);
        }
        let name = WORKINGS.iter().find(|it| it.eq_ignore_ascii_case(&words));
        if name.is_some_and(|name| node(from).is_some_and(|it| it.has_working_section(name))) {
            tag += r#" class="working""#;
        }
        self.ready[opening] = Event::InlineHtml((tag + ">").into());
        self.emit(Event::End(TagEnd::Heading(level)));
    }
}
