//! `mock`: what a suite puts in place of the outside world, and how it tries what that would start.

use hyper::HeaderMap;
use regex::Regex;
use serde::de::IgnoredAny;
use tokio::task::JoinSet;

use super::arguments::{FromArguments, Payload};
use super::entry::{Builder, Pending, answer};
use super::{Caller, Function};
use crate::database::read_timestamp;
use crate::engines::{Answer, Context, Effect, Reach, awaited_here};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_options;
use crate::node::topics::{check_topic, overlap};
use crate::runtime::mocks::{MockedNode, MockedReply, Mocks};
use crate::runtime::runs::message_fields;
use crate::runtime::{Call, Intent, entry_of};
use crate::system::clock;
use crate::system::http::{Request, Response, add_header, normalize_url};
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    let declare = |name| Function::declare(name, Effect::Remembers, Reach::Process);
    let declare_trigger = |name| Function::declare(name, Effect::RunsFences, Reach::Nodes);
    vec![
        declare("mock.http")
            .summary("Answers the requests that match `[METHOD] URL`, in which `*` is any text.")
            .takes(
                "options",
                "{ status?: integer, headers?: table, body?: string, json?: any, error?: string }?",
            )
            .takes("body", "string?")
            .only_in_tests(["pattern", "options", "body"], |caller, mocks, given| {
                changing(caller, mock_http(mocks, given))
            }),
        declare("mock.call")
            .summary("Makes `slug` or `slug:section` give this data without running.")
            .only_in_tests(["target", "data"], |caller, mocks, (target, data)| {
                changing(caller, mock_call(caller, mocks, target, data))
            }),
        declare("mock.time")
            .summary(
                "Stops the clock of `time`, `os` and `db` here. Only `time.sleep` moves it on.",
            )
            .takes("time", "Time")
            .only_in_tests(["time"], |caller, _, (time,)| {
                changing(caller, mock_time(time))
            }),
        declare("mock.sent")
            .summary(
                "The requests, messages, mails and calls of mocked nodes so far, oldest first.",
            )
            .returns("table[]")
            .only_in_tests([], |_, mocks, ()| answer(async move { Ok(mocks.sent()) })),
        declare_trigger("mock.request")
            .summary("Sends `METHOD /path` to a route or a webhook, with no server.")
            .takes("options", "http.Options?")
            .takes("body", "string?")
            .returns("http.Reply")
            .only_in_tests(["line", "options", "body"], |caller, mocks, given| {
                Box::pin(request(caller, mocks, given))
            }),
        declare_trigger("mock.message")
            .summary("Runs the topic's subscribers, and gives their results by slug.")
            .returns("table<string, any>")
            .only_in_tests(["topic", "payload"], |caller, _, (topic, payload)| {
                answer(message(caller, topic, payload))
            }),
    ]
}

/// The mocked clock, for `os.time` and `os.date`. Only under `test` is it in the table, so that
/// elsewhere those two stay Lua's own.
pub(super) fn clock_for_os() -> Function {
    Function::declare("os.time", Effect::Reads, Reach::Process)
        .lua_only()
        .body([], |_, ()| {
            Ok(Answer::Value(clock::now().as_second().into()))
        })
}

impl Builder {
    fn only_in_tests<const N: usize, A: FromArguments<N>>(
        self,
        names: [&'static str; N],
        body: impl for<'a> Fn(&'a Caller<'a>, &'a Mocks, A) -> Pending<'a> + Send + Sync + 'static,
    ) -> Function {
        let refusal = || ErrorKind::Forbidden.because("`mock` works only under `moonfence test`");
        self.async_body(names, move |_, _: A| answer(async move { Err(refusal()) }))
            .mocked::<N, A>(body)
    }
}

/// Ends a change of the mocks. A cached result would hide the change from the next call.
fn changing<'a>(caller: &Caller<'_>, outcome: Result<()>) -> Pending<'a> {
    caller.runtime().0.cache.clear();
    Box::pin(std::future::ready(outcome.map(|()| Answer::Nothing)))
}

fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}

/// Splits `GET target` into its parts. The method may be left out.
fn split_method(line: &str) -> (Option<String>, &str) {
    let is_method = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
    match line.trim().split_once(' ') {
        Some((method, rest)) if is_method(method) => (Some(method.to_uppercase()), rest.trim()),
        _ => (None, line.trim()),
    }
}

fn mock_http(mocks: &Mocks, (pattern, reply, body): (String, Map, Option<Payload>)) -> Result<()> {
    let (method, url) = split_method(&pattern);
    mocks.add_reply(MockedReply {
        method,
        url: url_pattern(url)?,
        reply: read_reply(reply, body)?,
    })
}

/// Matches a URL as it is sent, such as with `%20` for a space. A pattern with no query matches any.
fn url_pattern(written: &str) -> Result<Regex> {
    if !written.starts_with('*') && !written.to_ascii_lowercase().starts_with("http") {
        return Err(refuse(format!(
            "`mock.http` needs a URL such as https://example.com/*, not `{written:.200}`"
        )));
    }
    let expression = |glob: &str| regex::escape(glob).replace(r"\*", ".*");
    let sent = normalize_url(written).unwrap_or_else(|_| written.to_owned());
    let (written, sent) = (expression(written), expression(&sent));
    Regex::new(&format!(r"^(?:{written}|{sent})(?:\?.*)?$"))
        .map_err(|_| refuse("the pattern of `mock.http` is too long"))
}

/// The inner error is the one that the requests are to fail with.
fn read_reply(mut given: Map, body: Option<Payload>) -> Result<Result<Response>> {
    #[derive(serde::Deserialize)]
    #[expect(
        dead_code,
        reason = "the last three are read below, as a request's are"
    )]
    struct Fields {
        status: Option<u16>,
        error: Option<String>,
        headers: Option<IgnoredAny>,
        body: Option<IgnoredAny>,
        json: Option<IgnoredAny>,
    }
    let Fields { status, error, .. } = read_options("the reply of `mock.http`", &given)?;
    if let Some(message) = error {
        return Ok(Err(ErrorKind::FenceError.because(message)));
    }
    let status = status.unwrap_or(200);
    if !(100..600).contains(&status) {
        return Err(refuse(format!("`status` is 100 to 599, not {status}")));
    }
    given.remove("status");
    given.remove("error");
    let (parts, mut headers) = (Request::default().with_options(&given)?, HeaderMap::new());
    for (name, value) in &parts.headers {
        add_header(&mut headers, name, value)?;
    }
    Ok(Ok(Response {
        status,
        headers,
        body: body.map_or(parts.body, |Payload(bytes)| bytes).into(),
    }))
}

fn mock_call(caller: &Caller<'_>, mocks: &Mocks, target: String, data: Value) -> Result<()> {
    let target = caller.qualify(&target);
    let (slug, section) = caller.runtime().store().split_address(&target);
    let node = caller.runtime().store().node(slug)?;
    let fence_id = match section {
        "" => None,
        _ => Some(entry_of(&node, section)?.id),
    };
    mocks.add_node(MockedNode {
        slug: node.slug().to_owned(),
        fence_id,
        data,
    })
}

fn mock_time(time: Value) -> Result<()> {
    let wrong = || refuse("`mock.time` needs a datetime, ISO 8601 or seconds since 1970");
    clock::set(Some(read_timestamp(&time).ok_or_else(wrong)?));
    Ok(())
}

async fn request(
    caller: &Caller<'_>,
    mocks: &Mocks,
    (line, options, body): (String, Map, Option<Payload>),
) -> Result<Answer> {
    let (method, path) = split_method(&line);
    if !path.starts_with('/') {
        return Err(refuse(format!(
            "`mock.request` needs a path such as `POST /items`, not `{line:.200}`"
        )));
    }
    let url = format!("http://localhost{path}");
    let mut request =
        Request::new(method.as_deref().unwrap_or("GET"), url).with_options(&options)?;
    if let Some(Payload(body)) = body {
        request.body = body;
    }
    request.is_nested = true;
    // In a task of its own, so that a route that requests itself can't overflow the stack. Dropping
    // the set stops the task.
    let mut task = JoinSet::new();
    let serving = (mocks.serve)(caller.runtime().clone(), request);
    task.spawn(awaited_here(serving));
    let Some(Ok(reply)) = task.join_next().await else {
        return Err(ErrorKind::FenceError.because("the request ended without a reply"));
    };
    Ok(Answer::Http(Box::new(reply?)))
}

async fn message(caller: &Caller<'_>, topic: String, Payload(payload): Payload) -> Result<Value> {
    check_topic(&topic)?;
    let context = Context {
        message: message_fields(&topic, &payload, false),
        ..Context::default()
    };
    let mut results = Map::new();
    let nodes = caller.runtime().catalogue().summaries();
    for node in nodes.iter().filter(|node| node.may_be_triggered) {
        let Ok(metadata) = &node.metadata else {
            continue;
        };
        let subscriptions = metadata.subscribe.get().ok().flatten();
        if (subscriptions.into_iter().flatten()).any(|it| overlap(&it.filter, &topic)) {
            let call = Call {
                intent: Intent::Call,
                context: &context,
                ..Call::new(&node.slug, Vec::new())
            };
            let (outcome, _) = caller.inner_scope()?.call(call).await?;
            results.insert(&node.slug, outcome.output.into_value()?);
        }
    }
    Ok(results.into())
}
