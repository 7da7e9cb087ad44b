//! Forms and queries: URL-encoded pairs, and the fields and files of `multipart/form-data`.

use std::borrow::Cow;
use std::convert::Infallible;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::{FutureExt, stream};
use hyper::header::CONTENT_DISPOSITION;
use mime_guess::mime::{CHARSET, Mime};
use percent_encoding::percent_decode;

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FormKind {
    UrlEncoded,
    Multipart,
}

/// One field or file.
pub(crate) struct Part {
    pub name: String,
    /// Only a file has one.
    pub file_name: Option<String>,
    pub content_type: Option<String>,
    pub bytes: Bytes,
    charset: &'static Encoding,
}

impl FormKind {
    pub fn of(content_type: &str) -> Option<Self> {
        let is = |name: &str| {
            (content_type.get(..name.len())).is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        match is("multipart/form-data") {
            true => Some(Self::Multipart),
            false => is("application/x-www-form-urlencoded").then_some(Self::UrlEncoded),
        }
    }

    /// The parts of a whole body, in order.
    pub fn parse(self, content_type: &str, body: &Bytes) -> Result<Vec<Part>> {
        let charset = match charset_label(content_type) {
            Some(label) => Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| malformed(format!("the form's charset `{label}` is unknown")))?,
            None => UTF_8,
        };
        match self {
            Self::UrlEncoded => {
                let text = super::without_bom(&body[..]).trim_ascii();
                Ok(url_encoded(text, charset).collect())
            }
            // The body is all there, so nothing is waited for.
            Self::Multipart => (multipart(content_type, body.clone(), charset).now_or_never())
                .unwrap_or(Err(multer::Error::IncompleteStream))
                .map_err(|why| malformed(format!("not a multipart form: {why}"))),
        }
    }
}

impl Part {
    /// A field's value as it was sent. A file's text has LF line ends, and may start with a BOM.
    pub fn text(&self) -> Result<String> {
        let decoded = || {
            let charset = self.charset;
            charset.decode_without_bom_handling_and_without_replacement(&self.bytes)
        };
        let text = match self.file_name {
            None => decoded().map(Cow::into_owned),
            Some(_) if self.charset == UTF_8 => super::decode_text(&self.bytes).ok(),
            Some(_) => decoded().and_then(|text| super::decode_text(text.as_bytes()).ok()),
        };
        let (name, charset) = (&self.name, self.charset.name());
        text.ok_or_else(|| malformed(format!("the field `{name}` is not {charset} text")))
    }

    /// A field's value, with U+FFFD for bytes that don't fit its charset.
    pub fn lossy_text(&self) -> Cow<'_, str> {
        self.charset.decode_without_bom_handling(&self.bytes).0
    }
}

/// The keys and values of a query or a URL-encoded form, as the bytes that they stand for.
pub(crate) fn pairs(text: &[u8]) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    let decode = |part: &[u8]| {
        if !part.iter().any(|byte| matches!(byte, b'+' | b'%')) {
            return part.to_vec();
        }
        let mut decoded = Vec::with_capacity(part.len());
        for word in part.split(|byte| *byte == b'+') {
            decoded.extend(percent_decode(word).chain([b' ']));
        }
        decoded.pop();
        decoded
    };
    let pairs = text.split(|byte| *byte == b'&');
    pairs.filter(|pair| !pair.is_empty()).map(move |pair| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        let mut next = || decode(halves.next().unwrap_or_default());
        (next(), next())
    })
}

fn url_encoded(text: &[u8], charset: &'static Encoding) -> impl Iterator<Item = Part> {
    pairs(text).map(move |(name, value)| Part {
        name: charset.decode_without_bom_handling(&name).0.into_owned(),
        file_name: None,
        content_type: None,
        bytes: value.into(),
        charset,
    })
}

/// A part's own charset comes before the form's. A file input that was left empty is no part.
async fn multipart(
    content_type: &str,
    body: Bytes,
    mut of_form: &'static Encoding,
) -> multer::Result<Vec<Part>> {
    let whole = stream::iter([Ok::<_, Infallible>(body)]);
    let mut form = multer::Multipart::new(whole, multer::parse_boundary(content_type)?);
    let mut parts = Vec::new();
    while let Some(field) = form.next_field().await? {
        let disposition = field.headers().get(CONTENT_DISPOSITION);
        let file_name = disposition
            .and_then(|header| extended_file_name(&String::from_utf8_lossy(header.as_bytes())))
            .or_else(|| field.file_name().map(str::to_owned));
        let own = (field.content_type())
            .and_then(|mime| Encoding::for_label(mime.get_param(CHARSET)?.as_str().as_bytes()));
        let part = Part {
            name: (field.name().ok_or(multer::Error::IncompleteHeaders)?).to_owned(),
            charset: own.unwrap_or(if file_name.is_some() { UTF_8 } else { of_form }),
            file_name,
            content_type: field.content_type().map(ToString::to_string),
            bytes: field.bytes().await?,
        };
        // By RFC 7578, this field names the charset of those that follow.
        if part.name == "_charset_" {
            of_form = Encoding::for_label(&part.bytes).unwrap_or(of_form);
        } else if part.file_name.as_deref() != Some("") || !part.bytes.is_empty() {
            parts.push(part);
        }
    }
    Ok(parts)
}

/// Reads `filename*=utf-8'en'bl%C3%A5.txt` (RFC 8187), which multer doesn't.
fn extended_file_name(disposition: &str) -> Option<String> {
    let mut parameters = disposition.split(';').filter_map(|it| it.split_once('='));
    let (_, value) = parameters.find(|(key, _)| key.trim().eq_ignore_ascii_case("filename*"))?;
    let mut pieces = value.trim().trim_matches('"').splitn(3, '\'');
    let (label, _language, name) = (pieces.next()?, pieces.next()?, pieces.next()?);
    let bytes: Vec<_> = percent_decode(name.as_bytes()).collect();
    let (name, _) = Encoding::for_label(label.as_bytes())?.decode_without_bom_handling(&bytes);
    Some(name.into_owned())
}

fn charset_label(content_type: &str) -> Option<String> {
    let mime: Mime = content_type.parse().ok()?;
    Some(mime.get_param(CHARSET)?.as_str().to_owned())
}

fn malformed(message: String) -> Error {
    ErrorKind::BadRequest.because(message)
}
