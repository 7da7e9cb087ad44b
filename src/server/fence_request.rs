//! `context.request`, which is built only if a fence asks for it.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderName};
use hyper::{HeaderMap, Method, Uri};

use super::reply_stream::ReplyStream;
use super::request::{Request, lenient_pairs};
use super::{Keys, Server, body, browser};
use crate::engines::{Describe, ReplyWriter};
use crate::formats::form::FormKind;
use crate::value::{Map, Value};

pub(super) struct FenceRequest {
    method: Method,
    uri: Uri,
    pub headers: HeaderMap,
    body: Bytes,
    client: IpAddr,
    keys: Arc<Keys>,
    reply: Option<Arc<ReplyStream>>,
}

impl FenceRequest {
    pub fn of(request: &Request<'_>, server: &Server) -> Self {
        let head = request.head;
        Self {
            method: head.method.clone(),
            uri: head.uri.clone(),
            headers: head.headers.clone(),
            body: request.body.clone(),
            client: server.proxies.client(request),
            reply: request.reply.cloned(),
            keys: server.keys.clone(),
        }
    }

    /// A header's lines, less any that holds a token or the cookie of a key, which a browser
    /// sends unasked. Of `Cookie`, only the cookie that holds it is left out.
    fn lines(&self, name: &HeaderName) -> impl Iterator<Item = Cow<'_, str>> {
        let is_harmless = |text: &str| {
            !self.keys.appear_in(text.as_bytes()) && !browser::mentions_cookie(text.as_bytes())
        };
        let (lines, is_cookie) = (self.headers.get_all(name).into_iter(), name == COOKIE);
        lines.filter_map(move |line| {
            let line = String::from_utf8_lossy(line.as_bytes());
            if is_harmless(&line) {
                return Some(line);
            }
            let others: Vec<_> = line.split(';').filter(|it| is_harmless(it)).collect();
            let others = others.join(";").trim().to_owned();
            (is_cookie && !others.is_empty() && is_harmless(&others)).then_some(others.into())
        })
    }

    /// The headers by name. Those of a gzip body are changed to describe it unpacked, as the fence gets it.
    fn headers(&self) -> Map {
        let joined = |name| {
            let joined = (self.lines(name)).reduce(|earlier, line| earlier + ", " + line)?;
            Some((name, joined.into_owned()))
        };
        let mut headers = Map::with_capacity(self.headers.keys_len());
        headers.extend(self.headers.keys().filter_map(joined));
        if body::is_gzip(&self.headers, &self.body) {
            headers.remove(CONTENT_ENCODING.as_str());
            headers.insert(CONTENT_LENGTH, self.body.len().to_string());
        }
        headers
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
        let kind = FormKind::of(&content_type)?;
        // curl gives this type to whatever it sends.
        let is_binary = || str::from_utf8(&self.body).is_err() && !content_type.contains("charset");
        let is_other = || self.body.trim_ascii_start().starts_with(b"{") || is_binary();
        if kind == FormKind::UrlEncoded && is_other() {
            return None;
        }
        let (mut fields, mut files) = (Map::new(), Vec::new());
        for part in kind.parse(&content_type, &self.body).ok()? {
            let Some(name) = &part.file_name else {
                fields.insert(&part.name, &*part.lossy_text());
                continue;
            };
            files.push(Value::from(map! {
                "field" => part.name.as_str(),
                "name" => name.as_str(),
                "type" => part.content_type.as_deref().unwrap_or("application/octet-stream"),
                "size" => part.bytes.len(),
                "base64" => BASE64_STANDARD.encode(&part.bytes),
            }));
        }
        Some((fields, files))
    }
}

impl Describe for FenceRequest {
    fn reply(&self) -> Option<&dyn ReplyWriter> {
        Some(self.reply.as_deref()?)
    }

    fn describe(&self) -> Map {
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
            "headers" => self.headers(),
            "query" => query.into_iter().collect::<Map>(),
            "body" => text,
            "path" => self.uri.path(),
            "client" => self.client.to_string(),
            "query_all" => query_all,
            "cookies" => self.cookies(),
        };
        // Strings must be UTF-8, and replacing bad bytes would break a signature of the body.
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
