//! `time`: the clock, and reading dates.

use jiff::Timestamp;

use super::moment::Moment;
use super::{Arguments, Functions, Return, zones};
use crate::engines::lua::vm::Kind;
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("now", now), ("parse", parse)];

fn now(arguments: &mut Arguments) -> Result<Return> {
    let now = Moment::in_utc(crate::system::clock::now());
    zones::reply(arguments, now, zones::named(arguments, 1)?)
}

fn parse(arguments: &mut Arguments) -> Result<Return> {
    let moment = match arguments.stack.kind(1) {
        _ if arguments.stack.kind(2) == Kind::String => {
            Moment::parse_by(arguments.text(1)?, arguments.text(2)?)
        }
        Kind::Number => Moment::in_utc(Timestamp::UNIX_EPOCH).plus(arguments.number(1)?),
        Kind::Table => Moment::parse(&arguments.value(1, "time")?.to_text()),
        _ => Moment::parse(arguments.text(1)?),
    };
    let zone = zones::named(arguments, 3)?;
    zones::reply(arguments, moment?.on_clocks_of(zone.as_ref())?, zone)
}
