//! `mqtt` and `http`.

use rumqttc::{Publish, QoS};

use super::arguments::Payload;
use super::entry::answer;
use super::{Caller, Function};
use crate::engines::{Answer, Effect, Host, Reach};
use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::node::topics::check_topic;
use crate::runtime::scope::Scope;
use crate::system::http::Request;
use crate::trace::Span;
use crate::value::{Map, Value, with_bytes};

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct PublishOptions {
    qos: Option<i64>,
    retain: bool,
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("mqtt.publish", Effect::Writes, Reach::Outside)
            .summary("Sends a string as it is and anything else as JSON, and waits for the broker.")
            .takes("options", "{ qos?: 0|1, retain?: boolean }?")
            .async_body(["topic", "payload", "options"], |caller, given| {
                answer(publish(given, caller.scope))
            })
            .mocked(|caller, mocks, given: (String, Payload, Map)| {
                answer(async move {
                    let message = read_message(given, caller.scope)?;
                    let sent = map! {"kind" => "mqtt", "topic" => message.topic.as_str()};
                    mocks.record(with_bytes(sent, "payload", &message.payload))?;
                    Ok(Value::Null)
                })
            }),
        http("http.get", "GET", Effect::Reads),
        http("http.head", "HEAD", Effect::Reads),
        http("http.post", "POST", Effect::Writes),
        http("http.put", "PUT", Effect::Writes),
        http("http.patch", "PATCH", Effect::Writes),
        http("http.delete", "DELETE", Effect::Writes),
    ]
}

/// `lua-stdlib/http.lua` wraps and describes these. It takes a string `body` out of the options,
/// because that needn't be UTF-8, and in place of `stream = true` gives an id for the stream.
/// In tests the client itself asks the mocks, as for `http:` fences.
fn http(name: &'static str, method: &'static str, effect: Effect) -> Function {
    Function::declare(name, effect, Reach::Outside)
        .lua_only()
        .async_body(
            ["url", "stream", "options", "body"],
            move |caller, arguments| Box::pin(send(caller, method, arguments)),
        )
        .unchanged_in_tests()
}

async fn send(
    caller: &Caller<'_>,
    method: &'static str,
    (url, stream, options, body): (String, Option<String>, Map, Option<Payload>),
) -> Result<Answer> {
    let mut request = Request::new(method, url).with_options(&options)?;
    // A large `json` option would otherwise be held twice until the reply comes.
    drop(options);
    if let Some(Payload(body)) = body {
        request.body = body;
    }
    request.is_nested = caller.scope.nested;
    let request = request.on_behalf_of(&caller.context.credentials, &caller.context.target);
    let _span = Span::start(caller.scope.trace, || request.summary());
    // The engine keeps the deadline, so that the fence can't catch its error.
    let client = &caller.services().http;
    let reply = match stream {
        None => client.send_untimed(request, caller.scope.deadline).await,
        Some(id) => (Box::pin(client.send_streamed(request, caller.scope.deadline)).await)
            .and_then(|(reply, body)| caller.streams.add(id, body).map(|()| reply)),
    };
    let reply = reply.inspect_err(|error| caller.record_http_failure(error));
    let reply = reply.map_err(|error| caller.hide_url_paths(error))?;
    caller.record_http_status(reply.status);
    Ok(Answer::Http(Box::new(reply)))
}

fn read_message(given: (String, Payload, Map), scope: Scope<'_>) -> Result<Publish> {
    let (topic, Payload(payload), options) = given;
    scope.require_explicit("mqtt.publish")?;
    check_topic(&topic)?;
    let wrong = |message: String| ErrorKind::BadRequest.because(message);
    let PublishOptions { qos, retain } = read_options("`mqtt.publish`", &options)?;
    let qos = match qos {
        Some(0) => QoS::AtMostOnce,
        Some(1) | None => QoS::AtLeastOnce,
        Some(other) => return Err(wrong(format!("`qos` is 0 or 1, not {other}"))),
    };
    let mut message = Publish::new(topic, qos, payload);
    message.retain = retain;
    Ok(message)
}

async fn publish(given: (String, Payload, Map), scope: Scope<'_>) -> Result<Value> {
    let message = read_message(given, scope)?;
    let no_broker = || {
        (ErrorKind::Unavailable.because("there is no MQTT broker"))
            .with_hint("name one with --mqtt")
    };
    let broker = scope.runtime().policy().broker.as_ref();
    broker.ok_or_else(no_broker)?.publish(message).await?;
    Ok(Value::Null)
}
