//! Bytes as editors save them, to text with LF line ends, and back.

use std::borrow::Cow;
use std::ops::{Index, Range, RangeFrom};

use encoding_rs::{Encoding as Charset, UTF_8, UTF_16BE, UTF_16LE};

use super::lines::count_lines;
use crate::error::{Error, ErrorKind, Result};

const BOM: &str = "\u{feff}";

/// What decoding took out of a file, so that it can be put back.
#[derive(Debug, Clone, Default)]
pub(crate) struct Encoding {
    /// What the BOM names. Without one, a file is UTF-8.
    marked: Option<&'static Charset>,
    /// The first line's end, which new lines get too.
    usual_end: LineEnd,
    /// Every line's end, or nothing if all are the usual one.
    mixed_ends: Vec<LineEnd>,
}

/// A file's line ends as runs of one kind, the first being the usual one.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct LineEnds(Vec<(LineEnd, usize)>);

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
enum LineEnd {
    #[default]
    Lf,
    CrLf,
    Cr,
}

/// UTF-8, as text or as bytes, after its BOM if it has one.
pub(crate) fn without_bom<T>(text: &T) -> &T
where
    T: AsRef<[u8]> + Index<RangeFrom<usize>, Output = T> + ?Sized,
{
    match text.as_ref().starts_with(BOM.as_bytes()) {
        true => &text[BOM.len()..],
        false => text,
    }
}

/// Reads UTF-8, or UTF-16 with a BOM, as text with LF line ends. Anything else is `bad_node`.
pub(crate) fn decode_text(bytes: &[u8]) -> Result<String> {
    decode(bytes).map(|(text, _)| text)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    if let [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] = bytes {
        return Err(refusal("is UTF-32"));
    }
    let text = match UTF_8.decode(bytes) {
        (text, _, false) => text.into_owned(),
        (_, charset, true) if charset == UTF_8 => return Err(stray_byte(bytes)),
        _ => return Err(refusal("is damaged UTF-16")),
    };
    if let Some(at) = memchr::memchr(0, text.as_bytes()) {
        let error = refusal("holds NUL bytes, as binary data and UTF-16 without a BOM do");
        return Err(error.on_line(count_lines(&text.as_bytes()[..at]) + 1));
    }
    let (text, ends) = take_line_ends(text);
    let usual_end = ends.first().copied().unwrap_or_default();
    let is_mixed = ends.iter().any(|end| *end != usual_end);
    let encoding = Encoding {
        marked: Charset::for_bom(bytes).map(|(charset, _)| charset),
        usual_end,
        mixed_ends: if is_mixed { ends } else { Vec::new() },
    };
    Ok((text, encoding))
}

fn refusal(fault: &str) -> Error {
    ErrorKind::BadNode
        .because(format!(
            "the file's encoding must be UTF-8, or UTF-16 with a BOM, but it {fault}"
        ))
        .with_hint("save it as UTF-8")
}

fn stray_byte(bytes: &[u8]) -> Error {
    let (valid, rest) = bytes.split_at(Charset::utf8_valid_up_to(bytes));
    let byte = rest.first().copied().unwrap_or_default();
    refusal(&format!("holds the stray byte 0x{byte:02X}")).on_line(count_lines(valid) + 1)
}

fn has_cr(text: &str) -> bool {
    memchr::memchr(b'\r', text.as_bytes()).is_some()
}

/// Turns every line end into LF. The list of what they were is empty if all were LF.
fn take_line_ends(text: String) -> (String, Vec<LineEnd>) {
    let mut ends = Vec::new();
    if !has_cr(&text) {
        return (text, ends);
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some(at) = memchr::memchr2(b'\r', b'\n', rest.as_bytes()) {
        let end = match rest.as_bytes()[at..] {
            [b'\r', b'\n', ..] => LineEnd::CrLf,
            [b'\r', ..] => LineEnd::Cr,
            _ => LineEnd::Lf,
        };
        plain.push_str(&rest[..at]);
        plain.push('\n');
        ends.push(end);
        rest = &rest[at + end.as_str().len()..];
    }
    plain.push_str(rest);
    (plain, ends)
}

impl LineEnd {
    fn as_str(self) -> &'static str {
        match self {
            Self::Lf => "\n",
            Self::CrLf => "\r\n",
            Self::Cr => "\r",
        }
    }
}

impl Encoding {
    pub(crate) fn encode<'t>(&self, text: &'t str) -> Cow<'t, [u8]> {
        let is_plain = self.marked.is_none() && self.usual_end == LineEnd::Lf;
        if is_plain && self.mixed_ends.is_empty() && !has_cr(text) {
            return text.as_bytes().into();
        }
        let mut saved = String::with_capacity(text.len() + 3);
        if self.marked.is_some() {
            saved.push_str(BOM);
        }
        let mut ends = self.mixed_ends.iter().copied();
        for (number, line) in text.split('\n').enumerate() {
            if number > 0 {
                let end = ends.next().unwrap_or(self.usual_end);
                // After a lone CR, an LF would be read as the rest of the same line end.
                let would_join = end == LineEnd::Lf && saved.ends_with('\r');
                saved.push_str(if would_join { "\r" } else { end.as_str() });
            }
            saved.push_str(line);
        }
        // The library reads UTF-16, but doesn't write it.
        let unit = match self.marked {
            Some(charset) if charset == UTF_16LE => u16::to_le_bytes,
            Some(charset) if charset == UTF_16BE => u16::to_be_bytes,
            _ => return saved.into_bytes().into(),
        };
        saved.encode_utf16().flat_map(unit).collect()
    }

    pub(crate) fn line_ends(&self) -> LineEnds {
        let runs = self.mixed_ends.chunk_by(|one, next| one == next);
        let runs = runs.map(|run| (run[0], run.len()));
        LineEnds([(self.usual_end, 0)].into_iter().chain(runs).collect())
    }

    pub(crate) fn with_line_ends(&self, LineEnds(runs): &LineEnds) -> Self {
        let ends = runs
            .iter()
            .flat_map(|&(end, count)| std::iter::repeat_n(end, count));
        Self {
            marked: self.marked,
            usual_end: runs.first().map(|run| run.0).unwrap_or_default(),
            mixed_ends: ends.collect(),
        }
    }

    /// The encoding of `text` once these spans, which are in order, have been replaced.
    pub(crate) fn after<'a>(
        &self,
        text: &str,
        replacements: impl Iterator<Item = (Range<usize>, &'a str)>,
    ) -> Self {
        let mut mixed_ends = Vec::new();
        if !self.mixed_ends.is_empty() {
            let lines_in = |span: Range<usize>| count_lines(&text.as_bytes()[span]);
            let mut old_ends = self.mixed_ends.iter().copied();
            let mut done = 0;
            for (span, new) in replacements {
                mixed_ends.extend(old_ends.by_ref().take(lines_in(done..span.start)));
                done = span.end;
                let replaced: Vec<_> = old_ends.by_ref().take(lines_in(span.clone())).collect();
                mixed_ends.extend(self.ends_after(&text[span], new, &replaced));
            }
            mixed_ends.extend(old_ends);
        }
        Self {
            mixed_ends,
            ..*self
        }
    }

    /// The ends of the lines of `new`. A line that `old` has too keeps its end, wherever it has moved.
    fn ends_after(&self, old: &str, new: &str, old_ends: &[LineEnd]) -> Vec<LineEnd> {
        let [old, new] = [old, new].map(|text| {
            let lines = text.split_inclusive('\n');
            lines.filter(|it| it.ends_with('\n')).collect::<Vec<_>>()
        });
        let mut ends = Vec::new();
        for (_, before, after) in super::diff::runs(&old, &new) {
            ends.extend_from_slice(old_ends.get(before).unwrap_or_default());
            ends.resize(after.end, self.usual_end);
        }
        ends
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::value::generate::config(256))]

        #[test]
        fn a_line_that_outlasts_a_rewrite_keeps_its_end(
            lines in prop::collection::vec((0..3_usize, any::<bool>(), any::<bool>()), 1..12),
        ) {
            let line = |at: usize| format!("old {at}{}", ["\n", "\r\n", "\r"][lines[at].0]);
            let file: String = (0..lines.len()).map(line).collect();
            let (text, encoding) = decode(file.as_bytes()).unwrap();
            let mut new = String::new();
            for (at, (_, is_kept, is_followed)) in lines.iter().enumerate() {
                new.extend(is_kept.then(|| format!("old {at}\n")));
                new.extend(is_followed.then(|| format!("new {at}\n")));
            }
            let after = encoding.after(&text, [(0..text.len(), &*new)].into_iter());
            let saved = String::from_utf8(after.encode(&new).into_owned()).unwrap();
            for at in (0..lines.len()).filter(|at| lines[*at].1) {
                let (_, rest) = saved.split_once(&line(at)).unwrap();
                prop_assert!(!rest.starts_with('\n'), "{:?}", saved);
            }
            prop_assert_eq!(decode_text(saved.as_bytes()).unwrap(), new);
        }
    }
}
