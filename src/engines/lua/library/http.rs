//! The Rust part of `http`; `lua-stdlib/http.lua` describes it.

use hyper::header::SET_COOKIE;

use super::{Arguments, Functions, Reply};
use crate::engines::lua::vm::Stack;
use crate::error::Result;
use crate::system::http::{self, Request};

pub(super) const FUNCTIONS: Functions = &[
    ("get", |arguments| send("GET", arguments)),
    ("head", |arguments| send("HEAD", arguments)),
    ("post", |arguments| send("POST", arguments)),
    ("put", |arguments| send("PUT", arguments)),
    ("patch", |arguments| send("PATCH", arguments)),
    ("delete", |arguments| send("DELETE", arguments)),
];

/// Takes the URL, the options and a string body, which comes apart because it needn't be UTF-8.
fn send(method: &str, arguments: &mut Arguments) -> Result<Reply> {
    let url = arguments.text(1)?;
    let options = arguments.map(2, "options")?;
    let mut request = Request::new(method, url).with_options(options.iter())?;
    if arguments.is_given(3) {
        request.body = arguments.bytes(3)?.to_vec();
    }
    request.is_nested = arguments.job().nested;
    let context = arguments.job().context;
    let request = request.on_behalf_of(&context.credentials, &context.target);
    let client = arguments.services().http.clone();
    // The engine keeps the deadline, past catching. The client's error for it could be caught.
    Ok(Reply::later(async move {
        let reply = client.send_untimed(request).await?;
        Ok(Reply::Http(Box::new(reply)))
    }))
}

/// Pushes the reply's table without its metatables, its headers again, its body's bytes, and its
/// `Set-Cookie` headers, a line each.
pub(super) fn push_reply(stack: &mut Stack, reply: &http::Reply) -> Result<()> {
    let data = stack.push_table(0, 4);
    let headers = stack.push_table(0, reply.headers.keys_len());
    // The lines of one name come together.
    let mut lines = reply.headers.iter().peekable();
    while let Some((name, line)) = lines.next() {
        stack.watch().pace()?;
        let mut joined = String::from_utf8_lossy(line.as_bytes());
        while let Some((_, line)) = lines.next_if(|(next, _)| *next == name) {
            joined = joined + ", " + String::from_utf8_lossy(line.as_bytes());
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
