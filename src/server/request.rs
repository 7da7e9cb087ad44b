//! Reads the parts of a request: its body, its query and the slug in its path.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderName};
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::connection_state::ConnectionState;
use super::reply_stream::ReplyStream;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::form::{self, FormKind, Part};
use crate::formats::{Tape, json, unknown_option, without_bom};
use crate::limits::Limits;
use crate::node::Parameter;
use crate::rights::Rights;
use crate::runtime::{Intent, Parameters};
use crate::value::{Key, Map, Value};

/// A request, read whole.
pub(super) struct Request<'a> {
    pub head: &'a Parts,
    /// The parameter of the route's path, decoded.
    pub slug: &'a str,
    pub rights: &'a Rights,
    pub body: Bytes,
    pub limits: &'a Limits,
    pub connection: &'a Arc<ConnectionState>,
    /// Only a webhook or a node's route has one.
    pub reply: Option<&'a Arc<ReplyStream>>,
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
        let query = self.head.uri.query().unwrap_or_default();
        let not_utf8 = |_| malformed("the query is not percent-encoded UTF-8");
        let text = |bytes| String::from_utf8(bytes).map_err(not_utf8);
        (form::pairs(query.as_bytes()).map(|(key, value)| Ok((text(key)?, text(value)?)))).collect()
    }

    /// With what is not UTF-8 mended, where [`Self::query`] refuses it.
    pub fn lenient_query(&self) -> Map {
        let query = self.head.uri.query().unwrap_or_default();
        lenient_pairs(query).into_iter().collect()
    }

    pub fn refuse_query(&self) -> Result<()> {
        match self.query()?.first() {
            Some((key, _)) => Err(unknown_option("this route", key, &[])),
            None => Ok(()),
        }
    }

    /// What a POST may cause. Only an admin's call persists.
    pub fn explicit_intent(&self) -> Intent {
        match self.rights.is_admin() {
            true => Intent::CallOrPersist,
            false => Intent::Call,
        }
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
    pub fn parameters(&self) -> Result<(Option<Tape<'_>>, Parameters)> {
        let body = self.trimmed_body();
        let tape = || Tape::parse(&self.body, self.limits.nesting, usize::MAX).ok();
        let tape = body.starts_with(b"{").then(tape).flatten();
        let mut parameters = match body.first().filter(|_| tape.is_none()) {
            None => Vec::new(),
            Some(b'{' | b'[') => Parameter::all_of(self.json_map()?),
            Some(_) if self.is_said_to_be_json() => Parameter::all_of(self.json_map()?),
            Some(_) => texts_of(self.form(self.form_kind().unwrap_or(FormKind::UrlEncoded))?)?,
        };
        parameters.extend(self.query()?.into_iter().map(as_text));
        Ok((tape, parameters))
    }

    /// The parameters of a route that has `params`: the body's fields, and then the query's.
    pub fn fields(&self, is_webhook: bool) -> Result<Parameters> {
        let mut fields = match self.fields_of_body() {
            Ok(fields) => fields,
            // A webhook's sender chooses the format, and the fence can read any from the request.
            Err(_) if is_webhook && !self.is_broken_json() => Parameters::new(),
            Err(error) => return Err(error),
        };
        fields.extend(self.query()?.into_iter().map(as_text));
        Ok(fields)
    }

    /// A form's files are left out.
    fn fields_of_body(&self) -> Result<Parameters> {
        let mut parts = match (self.trimmed_body(), self.form_kind()) {
            ([], _) => Vec::new(),
            (_, Some(FormKind::Multipart)) => self.form(FormKind::Multipart)?,
            ([b'{' | b'[', ..], _) => return self.json_map().map(Parameter::all_of),
            _ if self.is_said_to_be_json() => return self.json_map().map(Parameter::all_of),
            (_, Some(kind)) => self.form(kind)?,
            (_, None) => return Err(neither_map_nor_form()),
        };
        parts.retain(|part| part.file_name.is_none());
        texts_of(parts)
    }

    /// For a body whose fields couldn't be read: whether it is labelled JSON, and is anything but a
    /// valid list or scalar.
    fn is_broken_json(&self) -> bool {
        let body = self.trimmed_body();
        self.is_said_to_be_json() && (body.starts_with(b"{") || !Tape::is_json(body))
    }

    fn form(&self, kind: FormKind) -> Result<Vec<Part>> {
        if kind == FormKind::UrlEncoded && !self.body.contains(&b'=') {
            return Err(neither_map_nor_form());
        }
        kind.parse(&self.header(CONTENT_TYPE).unwrap_or_default(), &self.body)
    }

    /// A body with no type may be a URL-encoded form.
    fn form_kind(&self) -> Option<FormKind> {
        (self.header(CONTENT_TYPE).as_deref()).map_or(Some(FormKind::UrlEncoded), FormKind::of)
    }

    fn trimmed_body(&self) -> &[u8] {
        without_bom(&self.body[..]).trim_ascii()
    }

    fn is_said_to_be_json(&self) -> bool {
        let content_type = self.header(CONTENT_TYPE).unwrap_or_default();
        let media_type = content_type.split(';').next().unwrap_or_default();
        media_type.to_ascii_lowercase().contains("json")
    }
}

fn as_text((key, text): (String, String)) -> (Key, Parameter) {
    (key.into(), Parameter::Text(text))
}

fn texts_of(parts: Vec<Part>) -> Result<Parameters> {
    let parameter = |part: Part| part.text().map(|text| as_text((part.name, text)));
    parts.into_iter().map(parameter).collect()
}

fn neither_map_nor_form() -> Error {
    malformed("the request's body is neither a JSON map nor a form")
}

/// A query's keys and values, with U+FFFD for what is not UTF-8.
pub(super) fn lenient_pairs(query: &str) -> Vec<(String, String)> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    (form::pairs(query.as_bytes()).map(|(key, value)| (text(key), text(value)))).collect()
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
