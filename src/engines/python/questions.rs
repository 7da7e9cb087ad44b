//! A Python fence's call of a function in the runtime's table.

use super::marshal::{self, Refusal};
use crate::engines::{Answer, Argument, Job, Passing, Signature};
use crate::error::Result;
use crate::formats::json;
use crate::limits::Limits;
use crate::system::http::Response;
use crate::value::{Map, Value};

pub(super) struct Question<'a> {
    function: usize,
    signature: &'a Signature,
    /// The line that asks. It is 0 in a thread that runs none of the fence's own code.
    line: usize,
    /// One packed value for each parameter.
    arguments: &'a [u8],
}

impl<'a> Question<'a> {
    /// The frame starts with the function's number and the line, in four bytes each.
    pub fn read(frame: &'a [u8], functions: &'a [Signature]) -> Option<Self> {
        let (function, rest) = frame.split_first_chunk()?;
        let (line, arguments) = rest.split_first_chunk()?;
        let function = u32::from_le_bytes(*function) as usize;
        Some(Self {
            function,
            signature: functions.get(function)?,
            line: u32::from_le_bytes(*line) as usize,
            arguments,
        })
    }

    /// `None` if the worker must convert the arguments first. An error is placed at the line that asked.
    pub async fn answer(self, job: &Job<'_>, limits: &Limits) -> Option<Result<Value>> {
        let answer = match self.unpack(limits) {
            Ok(arguments) => job.host.call(self.function, arguments).await,
            Err(Refusal::Invalid(error)) => Err(error),
            Err(Refusal::NeedsConversion) => return None,
        };
        // Python's own I/O can't be seen, so whatever it does next may tell of a write to `db`.
        let synced = job.caller.pending_sync.wait().await;
        let line = Some(self.line).filter(|line| *line > 0);
        Some(match synced.and(answer) {
            Ok(Answer::Value(value)) => Ok(value),
            Ok(Answer::Http(reply)) => Ok(describe(&reply)),
            Ok(Answer::Nothing | Answer::Bytes(_)) => Ok(Value::Null),
            Err(error) => Err(error.at(job.code.slug, line.unwrap_or(job.code.first_line))),
        })
    }

    fn unpack(&self, limits: &Limits) -> Result<Vec<Argument>, Refusal> {
        let mut input = self.arguments;
        let parameters = self.signature.parameters.iter();
        let arguments = parameters.map(|parameter| {
            if parameter.passing == Passing::Bytes
                && let Some(bytes) = marshal::take_bytes(&mut input)
            {
                return Ok(Argument::Bytes(bytes.to_vec()));
            }
            let text = marshal::take_json(&mut input, parameter.name, limits)?;
            // The nesting has just been checked.
            let value = json::parse(&text, usize::MAX).map_err(Refusal::Invalid)?;
            Ok(Argument::Value(value))
        });
        arguments.collect()
    }
}

/// The fields of `HttpReply` in `worker/host.py`.
fn describe(reply: &Response) -> Value {
    let joined = |name| {
        let lines = reply.headers.get_all(name).iter();
        let lines: Vec<_> = lines
            .map(|it| String::from_utf8_lossy(it.as_bytes()))
            .collect();
        (name, lines.join(", "))
    };
    let text = (reply.text()).unwrap_or_else(|_| String::from_utf8_lossy(&reply.body));
    Value::from(map! {
        "status" => i32::from(reply.status),
        "ok" => reply.status < 400,
        "headers" => reply.headers.keys().map(joined).collect::<Map>(),
        "text" => &*text,
    })
}
