//! Hands a reply to `lua-stdlib/http.lua`.

use std::borrow::Cow;

use hyper::header::{HeaderValue, SET_COOKIE};

use crate::engines::lua::vm::Stack;
use crate::error::Result;
use crate::system::http;

/// Pushes the reply's table without its metatables, its headers again, its body's bytes, and its
/// `Set-Cookie` headers, a line each.
pub(super) fn push_reply(stack: &mut Stack, reply: &http::Response) -> Result<()> {
    let data = stack.push_table(0, 4);
    let headers = stack.push_table(0, reply.headers.keys_len());
    // The lines of one name come together.
    let mut lines = reply.headers.iter().peekable();
    while let Some((name, line)) = lines.next() {
        stack.watch().checkpoint()?;
        let mut joined = text_of(line);
        while let Some((_, line)) = lines.next_if(|(next, _)| *next == name) {
            joined = joined + ", " + text_of(line);
        }
        stack.set_field(headers, name.as_str(), |stack| stack.push_bytes(&*joined));
    }
    let body = stack.push_bytes(&reply.body);
    let text = reply
        .text()
        .ok()
        .filter(|text| *text.as_bytes() != *reply.body);
    stack.set_field(data, "status", |stack| {
        stack.push_integer(reply.status.into())
    });
    stack.set_field(data, "ok", |stack| stack.push_boolean(reply.status < 400));
    stack.set_field(data, "headers", |stack| stack.push_copy(headers));
    stack.set_field(data, "text", |stack| match text {
        Some(text) => stack.push_bytes(&*text),
        None => stack.push_copy(body),
    });
    let cookies = reply.headers.get_all(SET_COOKIE).iter();
    let cookies: Vec<_> = cookies.map(|line| line.as_bytes()).collect();
    stack.push_bytes(cookies.join(&b'\n'));
    Ok(())
}

/// Nearly every header is ASCII, which is quicker to check than UTF-8.
fn text_of(line: &HeaderValue) -> Cow<'_, str> {
    (line.to_str()).map_or_else(|_| String::from_utf8_lossy(line.as_bytes()), Cow::from)
}
