//! A note's tags: those of its metadata, and each `#tag` in its text.

use super::Node;
use super::extensions::covers;
use crate::formats::one_or_many;
use crate::value::Value;

impl Node {
    /// As they are written, but for the `#`. A tag may come more than once.
    pub(crate) fn tags(&self) -> Vec<String> {
        let declared = self.metadata().ok().and_then(|it| it.tags.written.as_ref());
        let mut tags = declared.map_or(Vec::new(), split_tags);
        let comments = self.comments();
        for prose in self.prose(self.body()) {
            for (at, _) in self.text[prose.clone()].match_indices('#') {
                let at = prose.start + at;
                let tag = tag_at(&self.text, at).filter(|_| !covers(comments, at));
                tags.extend(tag.map(str::to_owned));
            }
        }
        tags
    }
}

/// The tags in a list, or in text such as `garden, tools` or `#garden #tools`.
pub(crate) fn split_tags(written: &Value) -> Vec<String> {
    let mut tags = Vec::new();
    for item in one_or_many(written).iter().filter(|it| **it != Value::Null) {
        let text = item.to_text();
        let names = text.split(',').flat_map(|part| part.split(" #"));
        let names = names.map(|name| name.trim().trim_start_matches('#'));
        tags.extend(names.filter(|it| !it.is_empty()).map(str::to_owned));
    }
    tags
}

/// The tag that a `#` starts. One inside a word or a URL starts none, and `#12` is a number.
pub(crate) fn tag_at(text: &str, hash: usize) -> Option<&str> {
    let before = text[..hash].chars().next_back();
    let starts_word = before.is_none_or(|c| c.is_whitespace() || "*~|>".contains(c));
    let is_punctuation = |c: char| {
        c.is_ascii_punctuation() && !"_-/".contains(c)
            || matches!(c, '«' | '»' | '‐'..='‧' | '、' | '。' | '〈'..='】' | '！'..='／' | '：'..='？')
    };
    let rest = Some(&text[hash + 1..]).filter(|_| starts_word)?;
    let name = rest
        .split(|c: char| c.is_whitespace() || is_punctuation(c))
        .next()?;
    Some(name).filter(|name| name.contains(|c: char| !c.is_ascii_digit()))
}
