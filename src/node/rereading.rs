//! Reads the edited text of a node, and parses only the sections in which it differs.
//!
//! No block is open at a heading that starts a section. So what stands before one such heading, or
//! after another, is read the same whatever stands between them.

use std::ops::Range;
use std::sync::OnceLock;

use super::Node;
use super::section::Section;
use crate::formats::encoding::Encoding;
use crate::formats::splice::common_ends;

impl Node {
    /// The same node as [`Self::from_text`] would make of this text.
    pub(super) fn reread(&self, text: String, encoding: Encoding) -> Self {
        match self.reread_blocks(&text, &encoding) {
            Some(node) => node.finish(text),
            None => Self::from_text(&self.slug, text, encoding, self.bounds, self.dialects),
        }
    }

    /// `None` if the change may reach beyond the headings around it.
    fn reread_blocks(&self, text: &str, encoding: &Encoding) -> Option<Self> {
        if !self.masks.is_empty() || may_define_link(&self.text) || may_define_link(text) {
            return None;
        }
        let (slug, bounds, dialects) = (&self.slug, self.bounds, self.dialects);
        let mut new = Self::unread(slug, text, encoding.clone(), bounds, dialects);
        let (head, tail) = common_ends(&self.text, text);
        let body = self.body().start;
        if !new.masks.is_empty() || new.body().start != body || head < body {
            return None;
        }
        let shifted = |offset: usize| offset + text.len() - self.text.len();

        // The last heading before the change, and the first after it.
        let headed = &self.sections[1..];
        let first = headed.partition_point(|it| it.heading.end < head);
        let next = 1 + headed.partition_point(|it| it.heading.start < self.text.len() - tail);
        let start = self.sections[first].heading.start;
        let following = self.sections.get(next).map(|it| &it.heading);
        let end = following.map_or(self.text.len(), |heading| heading.end);

        if first > 0 {
            new.sections.clear();
            new.copy_sections(self, 0..first, |offset| offset);
        }
        let code_before = self.code.iter().take_while(|it| it.start < start);
        new.code.extend(code_before.cloned());
        new.read_blocks(text, start..shifted(end));
        if new.sections.get(first)?.heading != self.sections[first].heading {
            return None;
        }
        if let Some(heading) = following {
            let reread = new.sections.pop().filter(|_| new.sections.len() > first)?;
            if reread.heading != (shifted(heading.start)..shifted(end)) {
                return None;
            }
            new.copy_sections(self, next..self.sections.len(), shifted);
            let code_after = self.code.iter().filter(|it| it.start >= end);
            (new.code).extend(code_after.map(|it| shifted(it.start)..shifted(it.end)));
        }
        Some(new)
    }

    /// Adds sections of another version with their fences, each at the offset that `place` gives.
    fn copy_sections(&mut self, old: &Self, indexes: Range<usize>, place: impl Fn(usize) -> usize) {
        for section in &old.sections[indexes] {
            self.sections.push(Section {
                heading: place(section.heading.start)..place(section.heading.end),
                fences: self.fences.len()..self.fences.len(),
                contents: OnceLock::new(),
                ..section.clone()
            });
            for fence in &old.fences[section.fences.clone()] {
                let span = place(fence.span.start)..place(fence.span.end);
                self.add_fence(&fence.info, &fence.body, span);
            }
        }
    }
}

/// A link's definition changes how brackets are read anywhere in the document.
fn may_define_link(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"]:").is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::limits::Limits;
    use crate::value::generate;

    const PIECES: &[&str] = &[
        "\n",
        "\n",
        "\n\n",
        "\n# a\n",
        "\n## fetch\n",
        "\n## config\n",
        "\n### `b` [c]\n",
        "#",
        "x",
        " ",
        "    ",
        "\n===\n",
        "\n---\n",
        "\n```\n",
        "\n```lua\nx\n```\n",
        "\n~~~yaml\n",
        "`",
        "> ",
        "- ",
        "<!--",
        "-->",
        "<div>",
        "a | b\n",
        "-|-\n",
        "%%",
        "\n[c]: d\n",
        "é",
    ];

    fn pieces(most: usize) -> impl Strategy<Value = Vec<&'static str>> {
        prop::collection::vec(prop::sample::select(PIECES), 0..most)
    }

    proptest! {
        #![proptest_config(generate::config(8192))]

        #[test]
        fn an_edited_text_is_read_as_a_new_file_would_be(
            before in pieces(8), old in pieces(3), new in pieces(3), after in pieces(8),
        ) {
            let text = |middle: &[&'static str]| [&before[..], middle, &after[..]].concat().concat();
            let parse = |text: String| {
                Node::parse("n", text.as_bytes(), &Limits::default(), crate::engines::dialect).unwrap()
            };
            let reread = parse(text(&old)).reread(text(&new), Encoding::default());
            prop_assert_eq!(format!("{reread:?}"), format!("{:?}", parse(text(&new))));
        }
    }
}
