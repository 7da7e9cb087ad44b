//! The places in a note that a link can lead to: headings, blocks with an id, and footnotes.

mod blocks;
mod footnotes;

use std::ops::Range;

pub(crate) use blocks::marked_blocks;
use foldhash::{HashMap, HashMapExt};

use super::Node;
use super::listing::inline::plain_words;
use super::spelling::{lower_case, spelling, split_id};
use footnotes::Footnotes;

/// How many ways there are to write a link to one heading.
const SPELLINGS: usize = 5;

pub(crate) struct Anchor {
    /// That of its element on the note's page. It needs no escaping.
    pub id: String,
    /// The block, or the section with its heading.
    pub span: Range<usize>,
}

pub(crate) struct Anchors {
    /// In the order of the text, each with the id of the first heading that has its words.
    headings: Vec<(Anchor, String)>,
    /// Indexes of `headings`, by each way to write a link to one, and by `#` and its id.
    by_name: HashMap<String, usize>,
    /// By their elements' ids.
    blocks: HashMap<String, Anchor>,
    footnotes: Footnotes,
}

/// Gives the headings of a page their ids, in order.
#[derive(Default)]
pub(crate) struct HeadingIds(HashMap<String, usize>);

impl HeadingIds {
    /// `s-notes`, and `s-notes~2` for the next heading with these words.
    pub fn next(&mut self, words: &str) -> String {
        let id = heading_id(words);
        match count_use(&mut self.0, &id) {
            1 => id,
            number => format!("{id}~{number}"),
        }
    }
}

/// The id of the first heading with these words.
pub(crate) fn heading_id(words: &str) -> String {
    let (lowered, mut id) = (lower_case(words), String::with_capacity(2 + words.len()));
    id.push('s');
    let words = lowered.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    id.extend(words.filter(|it| !it.is_empty()).flat_map(|it| ["-", it]));
    id
}

/// How often this name has come, this time included.
fn count_use(uses: &mut HashMap<String, usize>, name: &str) -> usize {
    let count = uses.entry(name.to_owned()).or_default();
    *count += 1;
    *count
}

/// GitHub drops punctuation and writes a hyphen for each space.
fn github_anchor(words: &str) -> String {
    let mut anchor = lower_case(words).replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
    anchor
}

impl Anchors {
    pub fn of(node: &Node) -> Self {
        let (mut ids, mut github_uses) = (HeadingIds::default(), HashMap::new());
        let (mut headings, mut names) = (Vec::new(), Vec::new());
        for section in &node.sections[1..] {
            let (written, own_id) = split_id(&section.words).unwrap_or((&section.words, ""));
            let words = match written.contains("[[") {
                true => plain_words(written),
                false => written.to_owned(),
            };
            let github = github_anchor(&words);
            let github = match count_use(&mut github_uses, &github) {
                1 => github,
                number => format!("{github}-{}", number - 1),
            };
            let (id, span) = (ids.next(&words), section.heading.start..section.end);
            // The first of these wins over the later ones of any other heading.
            let spellings: [String; SPELLINGS] = [
                spelling(own_id),
                spelling(&words),
                github,
                format!("#{id}"),
                format!("#{}", heading_id(written)),
            ];
            names.push(spellings);
            headings.push((Anchor { id, span }, heading_id(&words)));
        }
        let mut by_name = HashMap::new();
        for rank in 0..SPELLINGS {
            for (index, names) in names.iter_mut().enumerate() {
                (by_name.entry(std::mem::take(&mut names[rank]))).or_insert(index);
            }
        }
        by_name.remove("");

        let body = node.body();
        let markdown = node.masks.apply(&node.text, body.clone());
        let mut blocks = HashMap::new();
        for block in marked_blocks(&markdown) {
            let span = body.start + block.span.start..body.start + block.span.end;
            let id = block.id;
            blocks.entry(id.clone()).or_insert(Anchor { id, span });
        }
        Self {
            headings,
            by_name,
            blocks,
            footnotes: Footnotes::of(&markdown, body.start),
        }
    }

    /// What follows the `#` of a link: `^block`, a heading, or `parent#child`.
    pub fn find(&self, fragment: &str) -> Option<&Anchor> {
        if let Some(name) = fragment.strip_prefix('^') {
            return self.blocks.get(&blocks::block_id(name.trim()));
        }
        let index = (self.by_name.get(&spelling(fragment)).copied())
            .or_else(|| self.nested_heading(fragment))
            .or_else(|| {
                self.by_name
                    .get(&format!("#{}", heading_id(fragment)))
                    .copied()
            });
        Some(&self.headings[index?].0)
    }

    /// Each heading of `a#b#c` is looked for inside the one before it.
    fn nested_heading(&self, fragment: &str) -> Option<usize> {
        fragment.contains('#').then_some(())?;
        let (mut first, mut end) = (0, usize::MAX);
        for part in fragment.split('#') {
            let wanted = heading_id(part);
            let inside = self.headings[first..].iter();
            let mut inside = inside.take_while(|(anchor, _)| anchor.span.start < end);
            let index = first + inside.position(|(_, id)| *id == wanted)?;
            (first, end) = (index + 1, self.headings[index].0.span.end);
        }
        Some(first - 1)
    }

    /// Whether one of the note's headings has this id.
    pub fn has_heading(&self, id: &str) -> bool {
        self.by_name.contains_key(&format!("#{id}"))
    }

    /// The definitions of the footnotes that a span uses and doesn't hold, in order.
    pub fn footnotes_outside(&self, span: &Range<usize>) -> Vec<Range<usize>> {
        self.footnotes.outside(span)
    }
}
