//! Bodies that come or go in parts: `reply`, and the reading of a request with `stream = true`.

use std::collections::BTreeMap;

use hyper::header::CONTENT_TYPE;
use parking_lot::Mutex;

use super::arguments::Payload;
use super::entry::answer;
use super::{Caller, Function};
use crate::budget::Intake;
use crate::engines::{Answer, Effect, Reach, ReplyWriter};
use crate::error::{Awaited, ErrorKind, Result};
use crate::system::http::{BodyReader, Response};
use crate::value::{Map, Value};

/// Each holds a connection and its buffer.
const MAX_OPEN_STREAMS: usize = 64;

/// The bodies that one fence has not read to their end, by the ids that `lua-stdlib/http.lua`
/// gives them. They are closed when the fence ends.
#[derive(Default)]
pub(in crate::runtime) struct OpenStreams(Mutex<BTreeMap<String, BodyReader>>);

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("reply.start", Effect::Remembers, Reach::Outside)
            .summary("Sends the status and the headers of a route's or a webhook's reply.")
            .takes(
                "options",
                "{ status?: integer, headers?: table<string, any> }?",
            )
            .async_body(["options"], |caller, (options,): (Map,)| {
                answer(async move {
                    writer(caller, "reply.start")?.start(options).await?;
                    Ok(Value::Null)
                })
            })
            .unchanged_in_tests(),
        Function::declare("reply.write", Effect::Remembers, Reach::Outside)
            .summary(
                "Sends a part of that reply at once: a string as it is, anything else as JSON.",
            )
            .async_body(["text"], |caller, (text,): (Option<Payload>,)| {
                answer(write(caller, text))
            })
            .unchanged_in_tests(),
        // `lua-stdlib/http.lua` wraps these three.
        Function::declare("http.read", Effect::Reads, Reach::Process)
            .lua_only()
            .async_body(
                ["stream", "by_lines"],
                |caller, (id, by_lines): (String, Value)| {
                    Box::pin(read(caller, id, by_lines == Value::Bool(true)))
                },
            ),
        Function::declare("http.decode", Effect::Reads, Reach::Process)
            .lua_only()
            .body(["body", "content_type"], |_, (body, content_type)| {
                Ok(decode(body, content_type))
            }),
        Function::declare("http.close", Effect::Reads, Reach::Process)
            .lua_only()
            .body(["stream"], |caller, (id,): (String,)| {
                caller.streams.0.lock().remove(&id);
                Ok(Answer::Nothing)
            }),
    ]
}

fn writer<'a>(caller: &Caller<'a>, function: &str) -> Result<&'a dyn ReplyWriter> {
    caller.context.reply().ok_or_else(|| {
        let error = ErrorKind::BadRequest
            .because(format!(
                "`{function}` works only in the fence of a route or a webhook"
            ))
            .with_hint("assign the value to `result`");
        match caller.scope.forbids_writes() {
            true => error.awaiting(Awaited::Reply),
            false => error,
        }
    })
}

async fn write(caller: &Caller<'_>, text: Option<Payload>) -> Result<Value> {
    let writer = writer(caller, "reply.write")?;
    let Some(Payload(bytes)) = text else {
        return Err(ErrorKind::FenceError.because("`reply.write` needs a `text`"));
    };
    writer.write(bytes).await.map(|()| Value::Null)
}

impl OpenStreams {
    pub(super) fn add(&self, id: String, body: BodyReader) -> Result<()> {
        let mut open = self.0.lock();
        if open.len() >= MAX_OPEN_STREAMS {
            return Err(ErrorKind::Limit
                .because(format!(
                    "a fence has at most {MAX_OPEN_STREAMS} streams open"
                ))
                .with_hint("read each to its end, or `close()` it"));
        }
        open.insert(id, body);
        Ok(())
    }
}

/// The next bytes, or nil at the end. A body that has ended or failed is not put back.
async fn read(caller: &Caller<'_>, id: String, by_lines: bool) -> Result<Answer> {
    let body = caller.streams.0.lock().remove(&id);
    let mut body = body.ok_or_else(|| {
        ErrorKind::FenceError.because("this stream has failed, or is being read elsewhere")
    })?;
    let intake = || Intake::new(caller.runtime().limits(), caller.scope.nested);
    let bytes = match by_lines {
        true => body.lines(intake()).await,
        false => body.chunk().await,
    };
    let Some(bytes) = bytes.map_err(|error| caller.hide_url_paths(error))? else {
        return Ok(Answer::Nothing);
    };
    caller.streams.0.lock().insert(id, body);
    Ok(Answer::Bytes(bytes))
}

/// The `text` of a body that was read in parts, as a whole reply would have it. Nil if that is the
/// body itself.
fn decode(Payload(body): Payload, content_type: Option<String>) -> Answer {
    let content_type = content_type.and_then(|it| Some((CONTENT_TYPE, it.parse().ok()?)));
    let reply = Response {
        status: 200,
        headers: content_type.into_iter().collect(),
        body: body.into(),
    };
    match reply.text() {
        Ok(text) if *text.as_bytes() != *reply.body => Answer::Bytes(text.into_owned().into()),
        _ => Answer::Nothing,
    }
}
