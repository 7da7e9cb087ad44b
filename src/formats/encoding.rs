//! Bytes as editors save them, to text with LF line ends, and back.

use std::ops::Range;

use super::lines::count_lines;
use crate::error::{Error, ErrorKind, Result};

/// What decoding took out of a file, so that it can be put back.
#[derive(Debug, Clone, Default)]
pub(crate) struct Encoding {
    form: Form,
    /// The first line's end, which new lines get too.
    usual_end: LineEnd,
    /// Every line's end, or nothing if all are the usual one.
    mixed_ends: Vec<LineEnd>,
}

#[derive(Debug, Clone, Copy, Default)]
enum Form {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16LittleEndian,
    Utf16BigEndian,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum LineEnd {
    #[default]
    Lf,
    CrLf,
    Cr,
}

/// Reads UTF-8, or UTF-16 with a BOM, as text with LF line ends. Anything else is `bad_node`.
pub(crate) fn decode_text(bytes: &[u8]) -> Result<String> {
    decode(bytes).map(|(text, _)| text)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    let (form, text) = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(refusal("is UTF-32")),
        [0xFF, 0xFE, rest @ ..] => (Form::Utf16LittleEndian, utf16(rest, u16::from_le_bytes)?),
        [0xFE, 0xFF, rest @ ..] => (Form::Utf16BigEndian, utf16(rest, u16::from_be_bytes)?),
        [0xEF, 0xBB, 0xBF, rest @ ..] => (Form::Utf8WithBom, utf8(rest)?),
        _ => (Form::Utf8, utf8(bytes)?),
    };
    if let Some(at) = text.find('\0') {
        let error = refusal("holds NUL bytes, as binary data and UTF-16 without a BOM do");
        return Err(error.on_line(count_lines(&text.as_bytes()[..at]) + 1));
    }
    let (text, ends) = take_line_ends(text);
    let usual_end = ends.first().copied().unwrap_or_default();
    let is_mixed = ends.iter().any(|end| *end != usual_end);
    let encoding = Encoding {
        form,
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

fn utf8(bytes: &[u8]) -> Result<String> {
    std::str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|why| {
            let (valid, rest) = bytes.split_at(why.valid_up_to());
            let byte = rest.first().copied().unwrap_or_default();
            refusal(&format!("holds the stray byte 0x{byte:02X}")).on_line(count_lines(valid) + 1)
        })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|_| odd_byte.is_empty())
        .ok_or_else(|| refusal("is damaged UTF-16"))
}

/// Turns every line end into LF. The list of what they were is empty if all were LF.
fn take_line_ends(text: String) -> (String, Vec<LineEnd>) {
    let mut ends = Vec::new();
    if !text.contains('\r') {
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
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        let is_plain = matches!((self.form, self.usual_end), (Form::Utf8, LineEnd::Lf));
        if is_plain && self.mixed_ends.is_empty() && !text.contains('\r') {
            return text.into();
        }
        let mut saved = String::with_capacity(text.len() + 3);
        if !matches!(self.form, Form::Utf8) {
            saved.push('\u{feff}');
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
        match self.form {
            Form::Utf8 | Form::Utf8WithBom => saved.into_bytes(),
            Form::Utf16LittleEndian => saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16BigEndian => saved.encode_utf16().flat_map(u16::to_be_bytes).collect(),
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
                let mut replaced: Vec<_> = old_ends.by_ref().take(lines_in(span)).collect();
                replaced.resize(count_lines(new.as_bytes()), self.usual_end);
                mixed_ends.append(&mut replaced);
            }
            mixed_ends.extend(old_ends);
        }
        Self {
            mixed_ends,
            ..*self
        }
    }
}
