//! `time`: the clock, reading dates, and waiting.

use jiff::Timestamp;

use super::datetime::Moment;
use super::{Arguments, Functions, Reply};
use crate::engines::lua::vm::Kind;
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("now", now), ("parse", parse), ("sleep", sleep)];

fn now(_: &mut Arguments) -> Result<Reply> {
    Moment::in_utc(Timestamp::now()).to_reply()
}

fn parse(arguments: &mut Arguments) -> Result<Reply> {
    let moment = match arguments.stack.kind(1) {
        Kind::Number => Moment::in_utc(Timestamp::UNIX_EPOCH).plus(arguments.number(1)?),
        Kind::Table => Moment::parse(&arguments.value(1, "time")?.to_text()),
        _ => Moment::parse(arguments.text(1)?),
    };
    moment?.to_reply()
}

fn sleep(arguments: &mut Arguments) -> Result<Reply> {
    let duration = arguments.seconds(1)?;
    Ok(Reply::later(async move {
        tokio::time::sleep(duration).await;
        Ok(Reply::Pushed)
    }))
}
