//! Answers what a running Python fence asks: `peek`, `poke`, `call`, the registry, `state` and `db`.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::line_of;
use crate::engines::{Job, Request, Services};
use crate::error::Result;
use crate::formats::NamedArguments;
use crate::value::{Map, Value};

/// An error is placed at the line that asked.
pub(super) async fn answer(mut fields: Map, job: &Job<'_>, services: &Services) -> Result<Value> {
    let line = line_of(&fields).unwrap_or(job.code.first_line);
    let function = fields.remove("function").unwrap_or_default();
    let given = NamedArguments {
        function: function.as_str().unwrap_or_default(),
        by_name: fields,
    };
    let answer = call(given, job, services).await;
    answer.map_err(|error| error.at(job.code.slug, line))
}

async fn call(mut given: NamedArguments<'_>, job: &Job<'_>, services: &Services) -> Result<Value> {
    let state = &services.state;
    let request = match given.function {
        "peek" => Request::Peek(given.text("address")?),
        "poke" => Request::Poke {
            address: given.text("address")?,
            value: given.take("value"),
            options: given.map("options")?,
        },
        "call" => Request::Call {
            target: given.text("target")?,
            params: given.map("params")?,
        },
        "runs.start" => Request::StartRun {
            target: given.text("target")?,
            params: given.map("params")?,
            options: given.map("options")?,
        },
        "mqtt.publish" => Request::Publish {
            topic: given.text("topic")?,
            payload: match (given.take("base64"), given.take("payload")) {
                (Value::String(bytes), _) => (BASE64_STANDARD.decode(bytes))
                    .map_err(|why| crate::error::ErrorKind::BadRequest.because(why.to_string()))?,
                (_, Value::String(text)) => text.into_bytes(),
                (_, other) => other.to_string().into_bytes(),
            },
            options: given.map("options")?,
        },
        "runs.get" => Request::GetRun(given.text("id")?),
        "runs.alert" => Request::Alert {
            key: given.key("key")?,
            problem: match given.is_given("problem") {
                true => Some(given.text("problem")?),
                false => None,
            },
        },
        "registry.list" => Request::ListNodes,
        "registry.exists" => Request::NodeExists(given.text("slug")?),
        "registry.find" => Request::Find(given.take("words"), given.map("options")?),
        "state.get" => return Ok(state.get(&given.key("key")?)),
        "state.incr" => {
            let (key, by) = (given.key("key")?, given.take("by"));
            return state.increment(&key, &by, given.seconds("seconds")?);
        }
        "state.set" => {
            let (key, value) = (given.key("key")?, given.take("value"));
            state.set(&key, value, given.seconds("seconds")?)?;
            return Ok(Value::Null);
        }
        name if name.starts_with("db.") => {
            let answer = services.database.data.call(given, job.caller).await;
            // Python's own I/O can't be seen, so whatever it does next may tell of the write.
            return job.caller.pending_sync.wait().await.and(answer);
        }
        _ => return Err(given.no_such_function()),
    };
    job.host.ask(request).await
}
