//! `context.request`, which is built only if a fence asks for it.

use std::borrow::Cow;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, COOKIE, HeaderName};
use hyper::{HeaderMap, Method, Uri};

use super::proxies::Proxies;
use super::request::{Request, lenient_pairs};
use crate::engines::Describe;
use crate::value::{Map, Value};

pub(super) struct Described {
    method: Method,
    uri: Uri,
    pub headers: HeaderMap,
    body: Bytes,
    client: IpAddr,
}

impl Described {
    pub fn of(request: &Request<'_>, proxies: &Proxies) -> Self {
        let head = request.head;
        Self {
            method: head.method.clone(),
            uri: head.uri.clone(),
            headers: head.headers.clone(),
            body: request.body.clone(),
            client: proxies.client(request),
        }
    }

    fn lines(&self, name: &HeaderName) -> impl Iterator<Item = Cow<'_, str>> {
        let lines = self.headers.get_all(name).into_iter();
        lines.map(|line| String::from_utf8_lossy(line.as_bytes()))
    }

    /// Of two with one name the first counts: a browser sends that of the longer path first.
    fn cookies(&self) -> Map {
        let mut cookies = Map::new();
        for line in self.lines(&COOKIE) {
            for (name, value) in line.split(';').filter_map(|pair| pair.split_once('=')) {
                let (name, value) = (name.trim(), value.trim());
                let unquoted = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
                if !cookies.contains_key(name) {
                    cookies.insert(name, unquoted.unwrap_or(value));
                }
            }
        }
        cookies
    }

    /// The fields and the files. A body that isn't the form that it claims to be is only a body.
    fn form(&self) -> Option<(Map, Vec<Value>)> {
        let content_type = self.lines(&CONTENT_TYPE).next()?;
        match Form::of(&content_type)? {
            // curl gives this type to whatever it sends.
            Form::UrlEncoded if self.body.trim_ascii_start().starts_with(b"{") => None,
            Form::UrlEncoded => {
                let text = str::from_utf8(&self.body).ok()?;
                Some((lenient_pairs(text).into_iter().collect(), Vec::new()))
            }
            Form::Multipart => self.parts(&content_type),
        }
    }

    fn parts(&self, content_type: &str) -> Option<(Map, Vec<Value>)> {
        let (mut fields, mut files) = (Map::new(), Vec::new());
        for part in crate::formats::multipart::parse(content_type, self.body.clone()).ok()? {
            let Some(name) = part.file_name else {
                fields.insert(part.name, &*String::from_utf8_lossy(&part.bytes));
                continue;
            };
            files.push(Value::from(map! {
                "field" => part.name,
                "name" => name,
                "type" => part.content_type.as_deref().unwrap_or("application/octet-stream"),
                "size" => part.bytes.len(),
                "base64" => BASE64_STANDARD.encode(&part.bytes),
            }));
        }
        Some((fields, files))
    }
}

impl Describe for Described {
    fn describe(&self) -> Map {
        let joined = |name: &HeaderName| {
            (
                name.clone(),
                self.lines(name).collect::<Vec<_>>().join(", "),
            )
        };
        let query = lenient_pairs(self.uri.query().unwrap_or_default());
        let mut query_all = Map::new();
        for (key, value) in &query {
            match query_all.get_mut(key) {
                Some(Value::List(values)) => values.push(value.as_str().into()),
                _ => drop(query_all.insert(key, vec![value.as_str()])),
            }
        }
        let text = str::from_utf8(&self.body).ok();
        let mut described = map! {
            "method" => self.method.as_str(),
            "headers" => self.headers.keys().map(joined).collect::<Map>(),
            "query" => query.into_iter().collect::<Map>(),
            "body" => text,
            "path" => self.uri.path(),
            "client" => self.client.to_string(),
            "query_all" => query_all,
            "cookies" => self.cookies(),
        };
        // A value's strings are UTF-8, and a mended body would no longer fit its signature.
        if text.is_none() {
            described.insert("body_base64", BASE64_STANDARD.encode(&self.body));
        }
        if let Some((fields, files)) = self.form() {
            described.insert("form", fields);
            described.insert("files", files);
        }
        described
    }
}

#[derive(PartialEq)]
pub(super) enum Form {
    UrlEncoded,
    Multipart,
}

impl Form {
    pub fn of(content_type: &str) -> Option<Self> {
        let is = |name: &str| {
            (content_type.get(..name.len())).is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        match is("multipart/form-data") {
            true => Some(Self::Multipart),
            false => is("application/x-www-form-urlencoded").then_some(Self::UrlEncoded),
        }
    }
}
