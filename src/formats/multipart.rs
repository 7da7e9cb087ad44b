//! `multipart/form-data`: a form's fields and files.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};

use crate::error::{ErrorKind, Result};

/// One field or file.
pub(crate) struct Part {
    pub name: String,
    /// Only a file has one.
    pub file_name: Option<String>,
    pub content_type: Option<String>,
    pub bytes: Bytes,
}

impl Part {
    /// A field's value as it was sent, or a file's text in any encoding that a node may have.
    pub fn text(&self) -> Result<String> {
        let text = match self.file_name {
            Some(_) => super::decode_text(&self.bytes).ok(),
            None => String::from_utf8(self.bytes.to_vec()).ok(),
        };
        let message = || format!("the form's `{}` is not UTF-8 text", self.name);
        text.ok_or_else(|| ErrorKind::BadRequest.because(message()))
    }
}

/// The parts of a whole body, in order. A file input that was left empty is none.
pub(crate) fn parse(content_type: &str, body: Bytes) -> Result<Vec<Part>> {
    // The body is all there, so nothing is waited for.
    let parts = read(content_type, body).now_or_never();
    (parts.unwrap_or(Err(multer::Error::IncompleteStream)))
        .map_err(|why| ErrorKind::BadRequest.because(format!("not a multipart form: {why}")))
}

async fn read(content_type: &str, body: Bytes) -> multer::Result<Vec<Part>> {
    let whole = stream::iter([Ok::<_, Infallible>(body)]);
    let mut form = multer::Multipart::new(whole, multer::parse_boundary(content_type)?);
    let mut parts = Vec::new();
    while let Some(field) = form.next_field().await? {
        let part = Part {
            name: (field.name().ok_or(multer::Error::IncompleteHeaders)?).to_owned(),
            file_name: field.file_name().map(str::to_owned),
            content_type: field.content_type().map(ToString::to_string),
            bytes: field.bytes().await?,
        };
        if part.file_name.as_deref() != Some("") || !part.bytes.is_empty() {
            parts.push(part);
        }
    }
    Ok(parts)
}
