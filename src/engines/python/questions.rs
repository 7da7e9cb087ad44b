//! A Python fence's call of a function in the runtime's table.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::engines::{Answer, Argument, Job};
use crate::error::Result;
use crate::formats::json;
use crate::value::Value;

pub(super) struct Question {
    function: usize,
    /// The line that asks. There is none in a thread that runs none of the fence's own code.
    line: Option<usize>,
    arguments: Vec<Argument>,
}

impl Question {
    /// Reads `[function, line, positions of the arguments in base64, arguments…]`.
    pub fn read(frame: &[u8], function_count: usize) -> Option<Self> {
        // The worker has checked the nesting.
        let Ok(Value::List(items)) = json::parse(frame, usize::MAX) else {
            return None;
        };
        let mut items = items.into_iter();
        let mut count = || usize::try_from(items.next()?.as_int()?).ok();
        let (function, line) = (count().filter(|it| *it < function_count)?, count()?);
        let in_base64 = items.next()?;
        let argument = |(position, value): (usize, Value)| {
            Some(match in_base64.as_list()?.contains(&position.into()) {
                true => Argument::Bytes(BASE64_STANDARD.decode(value.as_str()?).ok()?),
                false => Argument::Value(value),
            })
        };
        Some(Self {
            function,
            line: (line > 0).then_some(line),
            arguments: items.enumerate().map(argument).collect::<Option<_>>()?,
        })
    }

    /// An error is placed at the line that asked.
    pub async fn answer(self, job: &Job<'_>) -> Result<Value> {
        let answer = job.host.call(self.function, self.arguments).await;
        // Python's own I/O can't be seen, so whatever it does next may tell of a write to `db`.
        match job.caller.pending_sync.wait().await.and(answer) {
            Ok(Answer::Value(value)) => Ok(value),
            Ok(Answer::Nothing | Answer::Bytes(_) | Answer::Http(_)) => Ok(Value::Null),
            Err(error) => Err(error.at(job.code.slug, self.line.unwrap_or(job.code.first_line))),
        }
    }
}
