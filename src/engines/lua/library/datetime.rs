//! Calendar work for datetime values; `lua-stdlib/datetime.lua` describes them.

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};

use super::moment::Moment;
use super::{Arguments, Functions, Return, zones};
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("field", field),
    ("shift", shift),
    ("difference", difference),
    ("format", format),
];

/// The most that one byte of a format can become.
const WIDEST_EXPANSION: usize = 64;

fn moment(arguments: &Arguments, position: i32) -> Result<Moment> {
    Moment::parse(arguments.text(position)?)
}

fn field(arguments: &mut Arguments) -> Result<Return> {
    let moment = moment(arguments, 1)?;
    let civil = moment.civil;
    Ok(Return::value(match arguments.text(2)? {
        "year" => i32::from(civil.year()),
        "month" => civil.month().into(),
        "day" => civil.day().into(),
        "hour" => civil.hour().into(),
        "minute" => civil.minute().into(),
        "second" => civil.second().into(),
        "microsecond" => civil.subsec_nanosecond() / 1000,
        "weekday" => civil.weekday().to_monday_zero_offset().into(),
        "unix" => {
            let epoch = Moment::in_utc(Timestamp::UNIX_EPOCH);
            return Ok(Return::Value(moment.seconds_since(epoch)));
        }
        _ => return Ok(Return::Pushed),
    }))
}

fn shift(arguments: &mut Arguments) -> Result<Return> {
    let moved = moment(arguments, 1)?.plus(arguments.number(2)?)?;
    zones::reply(arguments, moved, zones::named(arguments, 3)?)
}

fn difference(arguments: &mut Arguments) -> Result<Return> {
    let seconds = moment(arguments, 1)?.seconds_since(moment(arguments, 2)?);
    Ok(Return::Value(seconds))
}

fn format(arguments: &mut Arguments) -> Result<Return> {
    let pattern = arguments.text(2)?;
    arguments.afford(pattern.len().saturating_mul(WIDEST_EXPANSION))?;
    // Python's `%f` has six digits, and jiff's drops its last zeros.
    let parts: Vec<_> = (pattern.split("%%").map(|part| part.replace("%f", "%6f"))).collect();
    let pattern = parts.join("%%");
    let pattern = pattern.as_str();
    let moment = moment(arguments, 1)?;
    if !pattern.contains("%Z") {
        return moment.format(pattern).map(Return::value);
    }
    let unnamed = || TimeZone::fixed(moment.offset.unwrap_or(Offset::UTC));
    let zoned = moment.in_zone(zones::named(arguments, 3)?.unwrap_or_else(unnamed))?;
    let formatted = BrokenDownTime::from(&zoned).to_string(pattern);
    (formatted.map(Return::value)).map_err(|why| ErrorKind::FenceError.because(why.to_string()))
}
