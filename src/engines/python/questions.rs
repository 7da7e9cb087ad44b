//! Answers what a running Python fence asks: `peek`, `poke`, `call`, the registry, `state` and `db`.

use std::time::Duration;

use super::line_of;
use crate::engines::{Job, Request, Services, State};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::duration_from_seconds;
use crate::value::{Map, Value};

/// A function's name, and its arguments by name.
struct Question {
    function: String,
    arguments: Map,
}

/// An error is placed at the line that asked.
pub(super) async fn answer(mut fields: Map, job: &Job<'_>, services: &Services) -> Result<Value> {
    let line = line_of(&fields).unwrap_or(job.code.first_line);
    let function = fields.remove("function").unwrap_or_default();
    let question = Question {
        function: function.to_text().into_owned(),
        arguments: fields,
    };
    let answer = question.answer(job, services).await;
    answer.map_err(|error| error.at(job.code.slug, line))
}

impl Question {
    async fn answer(mut self, job: &Job<'_>, services: &Services) -> Result<Value> {
        let state = &services.state;
        let request = match self.function.as_str() {
            "peek" => Request::Peek(self.text("address")?),
            "poke" => Request::Poke {
                address: self.text("address")?,
                value: self.take("value"),
                options: self.map("options")?,
            },
            "call" => Request::Call {
                target: self.text("target")?,
                params: self.map("params")?,
            },
            "runs.start" => Request::StartRun {
                target: self.text("target")?,
                params: self.map("params")?,
                options: self.map("options")?,
            },
            "runs.get" => Request::GetRun(self.text("id")?),
            "runs.alert" => Request::Alert {
                key: self.key()?,
                problem: match self.arguments.get("problem") {
                    None | Some(Value::Null) => None,
                    Some(_) => Some(self.text("problem")?),
                },
            },
            "registry.list" => Request::ListNodes,
            "registry.exists" => Request::NodeExists(self.text("slug")?),
            "registry.find" => Request::Find(self.take("words"), self.map("options")?),
            "state.get" => return Ok(state.get(&self.key()?)),
            "state.incr" => {
                return state.increment(&self.key()?, &self.take("by"), self.lifetime()?);
            }
            "state.set" => return self.set(state).map(|()| Value::Null),
            name if name.starts_with("db.") => {
                return with_feature!(
                    "database",
                    (services.database.call(name, self.arguments, job.deadline)).await
                );
            }
            other => return Err(ErrorKind::FenceError.because(format!("no function `{other}`"))),
        };
        job.host.ask(request).await
    }

    fn set(&mut self, state: &State) -> Result<()> {
        state.set(&self.key()?, self.take("value"), self.lifetime()?)
    }

    fn lifetime(&mut self) -> Result<Option<Duration>> {
        match self.take("seconds") {
            Value::Null => Ok(None),
            seconds => (seconds.as_float().and_then(duration_from_seconds))
                .ok_or_else(|| self.wrong("seconds", "0 or more", &seconds))
                .map(Some),
        }
    }

    fn take(&mut self, name: &str) -> Value {
        self.arguments.remove(name).unwrap_or_default()
    }

    fn text(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) => Ok(text),
            other => Err(self.wrong(name, "a string", &other)),
        }
    }

    /// A number stands for its digits, as it does in Lua.
    fn key(&mut self) -> Result<String> {
        match self.arguments.get("key") {
            Some(number @ (Value::Int(_) | Value::Float(_))) => Ok(number.to_string()),
            _ => self.text("key"),
        }
    }

    fn map(&mut self, name: &str) -> Result<Map> {
        match self.take(name) {
            Value::Null => Ok(Map::new()),
            Value::Map(map) => Ok(map),
            other => Err(self.wrong(name, "a map", &other)),
        }
    }

    fn wrong(&self, name: &str, expected: &str, found: &Value) -> Error {
        let function = &self.function;
        let found = match found {
            Value::Int(_) | Value::Float(_) => found.to_text(),
            _ => found.describe().into(),
        };
        ErrorKind::FenceError.because(format!(
            "`{function}` needs {expected} for `{name}`, not {found}"
        ))
    }
}
