//! A reply, and its body as text.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use crate::error::{ErrorKind, Result};

/// The last reply to a request, read whole.
#[derive(Debug, Clone)]
pub(crate) struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    /// The first header of a name.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        let found = self.headers.get(name);
        found.map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The body, decoded as its byte order mark, content type or XML declaration says. Bytes that
    /// are wrong in that encoding are `bad_result`.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        if let (text, _, false) = self.declared_encoding().decode(&self.body) {
            return Ok(text);
        }
        let charset = self.charset().unwrap_or_else(|| "utf-8".into());
        Err(ErrorKind::BadResult
            .because(format!("the reply can't be read as {charset} text"))
            .with_hint("Lua's `http` gives any bytes"))
    }

    pub(super) fn declared_encoding(&self) -> &'static Encoding {
        // Python's spelling is not among the standard's labels.
        let label = self.charset().map(|it| it.replace("latin-1", "latin1"));
        (label.and_then(|it| Encoding::for_label(it.as_bytes()))).unwrap_or(UTF_8)
    }

    fn charset(&self) -> Option<String> {
        let declaration = || {
            let start = self.body.strip_prefix(b"<?xml")?;
            let end = start.iter().take(200).position(|byte| *byte == b'>')?;
            name_after(std::str::from_utf8(&start[..end]).ok()?, "encoding=")
        };
        (self.headers.get(CONTENT_TYPE))
            .filter(|header| header.as_bytes().contains(&b'='))
            .and_then(|header| name_after(&String::from_utf8_lossy(header.as_bytes()), "charset="))
            .or_else(declaration)
    }
}

fn name_after(text: &str, key: &str) -> Option<String> {
    let lowered = text.to_ascii_lowercase();
    let (_, rest) = lowered.split_once(key)?;
    let mut words = rest.split(['"', '\'', ';', ' ']);
    words.find(|word| !word.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(content_type: &str, body: &[u8]) -> Result<String> {
        let reply = Response {
            status: 200,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, content_type.parse().unwrap())]),
            body: body.to_vec().into(),
        };
        reply.text().map(String::from)
    }

    #[test]
    fn a_body_is_decoded_as_it_says() {
        for (content_type, body) in [
            ("text/plain", "\u{feff}é€".as_bytes()),
            ("text/plain", b"\xFF\xFE\xE9\x00\xAC\x20"),
            ("text/plain; charset=\"ISO-8859-1\"", b"\xE9\x80"),
            ("text/plain; charset=latin-1", b"\xE9\x80"),
            ("text/plain; charset=iso-8859-15", b"\xE9\xA4"),
            ("text/xml", b"<?xml encoding='latin1'?>\xE9\x80"),
        ] {
            assert!(text(content_type, body).unwrap().ends_with("é€"));
        }
        let error = text("image/png", b"\x89PNG").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadResult);
    }
}
