//! A reply, and its body as text.

use std::borrow::Cow;

use bytes::Bytes;
use hyper::HeaderMap;

use crate::error::{ErrorKind, Result};

/// Windows-1252 from 0x80 to 0x9F, where it differs from Latin-1. Servers name either for it.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// The last reply to a request, read whole.
#[derive(Debug, Clone)]
pub(crate) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    /// The first header of a name.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        let found = self.headers.get(name);
        found.map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The body, decoded as its byte order mark, content type or XML declaration says. What is in
    /// no encoding known here is `bad_result`.
    pub fn text(&self) -> Result<String> {
        let charset = self.charset().unwrap_or_else(|| "utf-8".into());
        let decoded = match (&self.body[..], charset.as_str()) {
            ([0xEF, 0xBB, 0xBF, rest @ ..], _) => utf8(rest),
            ([0xFF, 0xFE, rest @ ..], _) | (rest, "utf-16" | "utf-16le") => {
                utf16(rest, u16::from_le_bytes)
            }
            ([0xFE, 0xFF, rest @ ..], _) | (rest, "utf-16be") => utf16(rest, u16::from_be_bytes),
            (bytes, "iso-8859-1" | "latin1" | "latin-1" | "windows-1252" | "cp1252") => {
                Some(bytes.iter().map(|byte| western(*byte)).collect())
            }
            (bytes, _) => utf8(bytes),
        };
        decoded.ok_or_else(|| {
            ErrorKind::BadResult
                .because(format!("the reply can't be read as {charset} text"))
                .with_hint("UTF-8, UTF-16 and Latin-1 are read; Lua's `http` gives any bytes")
        })
    }

    fn charset(&self) -> Option<String> {
        let declaration = || {
            let start = self.body.strip_prefix(b"<?xml")?;
            let end = start.iter().take(200).position(|byte| *byte == b'>')?;
            name_after(std::str::from_utf8(&start[..end]).ok()?, "encoding=")
        };
        self.header("content-type")
            .and_then(|header| name_after(&header, "charset="))
            .or_else(declaration)
    }
}

fn name_after(text: &str, key: &str) -> Option<String> {
    let lowered = text.to_ascii_lowercase();
    let (_, rest) = lowered.split_once(key)?;
    let mut words = rest.split(['"', '\'', ';', ' ']);
    words.find(|word| !word.is_empty()).map(str::to_owned)
}

fn utf8(bytes: &[u8]) -> Option<String> {
    std::str::from_utf8(bytes).ok().map(str::to_owned)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    characters.map(Result::ok).collect()
}

fn western(byte: u8) -> char {
    let special = (0x80..0xA0).contains(&byte);
    special
        .then(|| WINDOWS_1252.chars().nth(usize::from(byte - 0x80)))
        .flatten()
        .unwrap_or(char::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(content_type: &str, body: &[u8]) -> Result<String> {
        let reply = Reply {
            status: 200,
            headers: HeaderMap::from_iter([(
                hyper::header::CONTENT_TYPE,
                content_type.parse().unwrap(),
            )]),
            body: body.to_vec().into(),
        };
        reply.text()
    }

    #[test]
    fn a_body_is_decoded_as_it_says() {
        for (content_type, body) in [
            ("text/plain", "\u{feff}é€".as_bytes()),
            ("text/plain", b"\xFF\xFE\xE9\x00\xAC\x20"),
            ("text/plain; charset=\"ISO-8859-1\"", b"\xE9\x80"),
            ("text/xml", b"<?xml encoding='latin1'?>\xE9\x80"),
        ] {
            assert!(text(content_type, body).unwrap().ends_with("é€"));
        }
        let error = text("image/png", b"\x89PNG").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadResult);
    }
}
