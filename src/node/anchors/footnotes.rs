//! Where a note's footnotes are used and defined.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

#[derive(Default)]
pub(super) struct Footnotes {
    /// The offset and the label of each reference, in order.
    references: Vec<(usize, String)>,
    definitions: HashMap<String, Range<usize>>,
}

impl Footnotes {
    /// `start` is the markdown's offset in its note.
    pub fn of(markdown: &str, start: usize) -> Self {
        let mut found = Self::default();
        if !markdown.contains("[^") {
            return found;
        }
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        for (event, span) in Parser::new_ext(markdown, options).into_offset_iter() {
            let span = start + span.start..start + span.end;
            match event {
                Event::FootnoteReference(label) => {
                    found.references.push((span.start, label.to_lowercase()));
                }
                Event::Start(Tag::FootnoteDefinition(label)) => {
                    (found.definitions.entry(label.to_lowercase())).or_insert(span);
                }
                _ => {}
            }
        }
        found
    }

    /// A footnote may use another, which is then needed too.
    pub fn outside(&self, shown: &Range<usize>) -> Vec<Range<usize>> {
        let (mut needed, mut unread) = (BTreeMap::new(), vec![shown]);
        while let Some(span) = unread.pop() {
            let before = |end: usize| self.references.partition_point(|(at, _)| *at < end);
            for (_, label) in &self.references[before(span.start)..before(span.end)] {
                if let Some(definition) = self.definitions.get(label)
                    && !shown.contains(&definition.start)
                    && needed.insert(definition.start, definition).is_none()
                {
                    unread.push(definition);
                }
            }
        }
        needed.into_values().cloned().collect()
    }
}
