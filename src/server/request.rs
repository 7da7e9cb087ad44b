//! Reads the parts of a request: its body, its query and the slug in its path.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderName};
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::access::Rights;
use super::activity::Activity;
use super::described::Form;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Tape, json, without_bom};
use crate::limits::Limits;
use crate::node::Parameter;
use crate::runtime::Given;
use crate::value::{Map, Value};

/// A request, read whole.
pub(super) struct Request<'a> {
    pub head: &'a Parts,
    /// The parameter of the route's path, decoded.
    pub slug: &'a str,
    pub rights: Rights,
    pub body: Bytes,
    pub limits: &'a Limits,
    pub activity: &'a Arc<Activity>,
}

impl<'a> Request<'a> {
    pub fn header(&self, name: HeaderName) -> Option<Cow<'a, str>> {
        self.head
            .headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// A header that holds a list, which may come on several lines.
    pub fn list(&self, name: HeaderName) -> Option<String> {
        let lines = self.head.headers.get_all(name).into_iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        lines.reduce(|earlier, line| earlier + ", " + &line)
    }

    pub fn query(&self) -> Result<Vec<(String, String)>> {
        let query = self.head.uri.query();
        query.map_or(Ok(Vec::new()), |text| pairs(text, decode))
    }

    /// With what is not UTF-8 mended, where [`Self::query`] refuses it.
    pub fn lenient_query(&self) -> Map {
        let query = self.head.uri.query().unwrap_or_default();
        lenient_pairs(query).into_iter().collect()
    }

    /// The values of these query keys. Any other key is an error.
    pub fn options<const N: usize>(&self, names: [&str; N]) -> Result<[Option<String>; N]> {
        let mut values = [const { None }; N];
        for (key, value) in self.query()? {
            let Some(at) = names.iter().position(|name| *name == key) else {
                return Err(
                    malformed(format!("this route has no option `{key}`")).suggest(&key, names)
                );
            };
            values[at] = Some(value).filter(|value| !value.is_empty());
        }
        Ok(values)
    }

    pub fn json_map(&self) -> Result<Map> {
        match json::parse(&self.body, self.limits.nesting)
            .map_err(|error| error.context("the request's body"))?
        {
            Value::Map(map) => Ok(map),
            other => Err(malformed(format!(
                "the request's body must be a JSON map, not {}",
                other.describe()
            ))),
        }
    }

    /// A call's parameters: the body if it is a JSON map, and then those of a form and of the query.
    pub fn parameters(&self) -> Result<(Option<Tape<'_>>, Given)> {
        let as_text = |(key, text): (String, _)| (key.into(), Parameter::Text(text));
        let body = without_bom(&self.body[..]).trim_ascii();
        let tape = || Tape::parse(&self.body, self.limits.nesting, usize::MAX).ok();
        let tape = body.starts_with(b"{").then(tape).flatten();
        let mut parameters = match body.first().filter(|_| tape.is_none()) {
            None => Vec::new(),
            Some(b'{' | b'[') => Parameter::all_of(self.json_map()?),
            Some(_) if self.content_type_has("json") && !self.content_type_has("multipart/") => {
                Parameter::all_of(self.json_map()?)
            }
            Some(_) => self.form(body)?.into_iter().map(as_text).collect(),
        };
        parameters.extend(self.query()?.into_iter().map(as_text));
        Ok((tape, parameters))
    }

    /// A route's parameters. Files, and a body that is no JSON map or form, are not among them.
    pub fn fields(&self) -> Result<Given> {
        let as_text = |(key, text): (String, _)| (key.into(), Parameter::Text(text));
        let body = without_bom(&self.body[..]).trim_ascii();
        let content_type = self.header(CONTENT_TYPE);
        let form = (content_type.as_deref()).map_or(Some(Form::UrlEncoded), Form::of);
        let may_be_json =
            form.is_some() || self.content_type_has("json") || self.content_type_has("text/plain");
        let mut fields = match (form, str::from_utf8(body)) {
            (Some(Form::Multipart), _) => {
                let content_type = content_type.unwrap_or_default();
                let parts = crate::formats::multipart::parse(&content_type, self.body.clone())?;
                let fields = parts.into_iter().filter(|part| part.file_name.is_none());
                fields
                    .map(|it| Ok(as_text((it.name.clone(), it.text()?))))
                    .collect::<Result<_>>()
            }?,
            _ if may_be_json && body.starts_with(b"{") => Parameter::all_of(self.json_map()?),
            (Some(_), Ok(text)) if text.contains('=') && !text.starts_with('[') => {
                self.form(body)?.into_iter().map(as_text).collect()
            }
            _ => Given::new(),
        };
        fields.extend(self.query()?.into_iter().map(as_text));
        Ok(fields)
    }

    fn form(&self, body: &[u8]) -> Result<Vec<(String, String)>> {
        if self.content_type_has("multipart/") {
            return {
                let content_type = self.header(CONTENT_TYPE).unwrap_or_default();
                let parts = crate::formats::multipart::parse(&content_type, self.body.clone())?;
                let as_field =
                    |part: &crate::formats::multipart::Part| Ok((part.name.clone(), part.text()?));
                parts.iter().map(as_field).collect()
            };
        }
        match std::str::from_utf8(body) {
            Ok(text) if text.contains('=') => pairs(text, decode),
            _ => Err(malformed(
                "the request's body is neither a JSON map nor a form",
            )),
        }
    }

    fn content_type_has(&self, word: &str) -> bool {
        self.header(CONTENT_TYPE)
            .is_some_and(|kind| kind.to_ascii_lowercase().contains(word))
    }
}

/// With what is not UTF-8 mended.
pub(super) fn lenient_pairs(text: &str) -> Vec<(String, String)> {
    pairs(text, |it| Ok(percent_decode_str(it).decode_utf8_lossy())).unwrap_or_default()
}

/// The keys and values of a query or a form.
fn pairs<T: FromIterator<(String, String)>>(
    text: &str,
    decode: impl Fn(&str) -> Result<Cow<'_, str>>,
) -> Result<T> {
    let decode_part = |part: &str| match part.contains('+') {
        true => decode(&part.replace('+', " ")).map(Cow::into_owned),
        false => decode(part).map(Cow::into_owned),
    };
    text.split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((decode_part(key)?, decode_part(value)?))
        })
        .collect()
}

/// Undoes percent-encoding.
pub(super) fn decode(text: &str) -> Result<Cow<'_, str>> {
    if !text.contains('%') {
        return Ok(text.into());
    }
    let not_utf8 = |_| malformed(format!("`{text}` is not percent-encoded UTF-8"));
    percent_decode_str(text).decode_utf8().map_err(not_utf8)
}

pub(super) fn malformed(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}
