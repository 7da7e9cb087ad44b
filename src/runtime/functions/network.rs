//! `mqtt` and `http`.

use rumqttc::{Publish, QoS};

use super::arguments::Payload;
use super::entry::answer;
use super::{Caller, Function};
use crate::engines::{Answer, Effect, Host, Reach};
use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::node::topics::is_topic;
use crate::runtime::scope::Scope;
use crate::system::http::Request;
use crate::value::{Map, Value};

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
            .async_body(
                ["topic", "payload", "options"],
                |caller, (topic, Payload(payload), options)| {
                    answer(publish(topic, payload, options, caller.scope))
                },
            ),
        http("http.get", "GET", Effect::Reads),
        http("http.head", "HEAD", Effect::Reads),
        http("http.post", "POST", Effect::Writes),
        http("http.put", "PUT", Effect::Writes),
        http("http.patch", "PATCH", Effect::Writes),
        http("http.delete", "DELETE", Effect::Writes),
    ]
}

/// `lua-stdlib/http.lua` wraps and describes these. It takes a string `body` out of the options,
/// because that needn't be UTF-8.
fn http(name: &'static str, method: &'static str, effect: Effect) -> Function {
    Function::declare(name, effect, Reach::Outside)
        .lua_only()
        .async_body(
            ["url", "options", "body"],
            move |caller, (url, options, body)| Box::pin(send(caller, method, url, options, body)),
        )
}

async fn send(
    caller: &Caller<'_>,
    method: &'static str,
    url: String,
    options: Map,
    body: Option<Payload>,
) -> Result<Answer> {
    let mut request = Request::new(method, &url).with_options(&options)?;
    // A large `json` option would otherwise be held twice until the reply comes.
    drop(options);
    if let Some(Payload(body)) = body {
        request.body = body;
    }
    request.is_nested = caller.scope.nested;
    let request = request.on_behalf_of(&caller.context.credentials, &caller.context.target);
    // The engine keeps the deadline, so that the fence can't catch its error.
    let reply = caller.services().http.send_untimed(request).await;
    let reply = reply.inspect_err(|error| caller.record_http_failure(error))?;
    caller.record_http_status(reply.status);
    Ok(Answer::Http(Box::new(reply)))
}

async fn publish(topic: String, payload: Vec<u8>, options: Map, scope: Scope<'_>) -> Result<Value> {
    scope.require_explicit("mqtt.publish")?;
    let wrong = |message: String| ErrorKind::BadRequest.because(message);
    if !is_topic(&topic) {
        let topic = topic.escape_debug().to_string();
        return Err(wrong(format!(
            "`{topic:.200}` is no topic: it needs 1 to 65,535 bytes, and no `+`, `#` or control character"
        )));
    }
    let PublishOptions { qos, retain } = read_options("`mqtt.publish`", &options)?;
    let qos = match qos {
        Some(0) => QoS::AtMostOnce,
        Some(1) | None => QoS::AtLeastOnce,
        Some(other) => return Err(wrong(format!("`qos` is 0 or 1, not {other}"))),
    };
    let mut message = Publish::new(topic, qos, payload);
    message.retain = retain;
    let no_broker = || {
        (ErrorKind::Unavailable.because("there is no MQTT broker"))
            .with_hint("name one with --mqtt")
    };
    let broker = scope.runtime().policy().broker.as_ref();
    broker.ok_or_else(no_broker)?.publish(message).await?;
    Ok(Value::Null)
}
