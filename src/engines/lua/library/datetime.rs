//! The methods and operators of a datetime, which is a table with `iso` and perhaps `zone`.
//! `lua-stdlib/datetime.lua` describes them.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::moment::Moment;
use super::{Arguments, Functions, Return, zones};
use crate::engines::lua::vm::{Index, Kind, Shape, Slot, Stack};
use crate::error::{Error, ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("strftime", strftime),
    ("in_zone", in_zone),
    ("isoformat", isoformat),
    ("timestamp", timestamp),
    ("replace", replace),
    ("index", index),
    ("equals", equals),
    ("is_before", is_before),
    ("is_not_after", is_not_after),
    ("add", add),
    ("subtract", subtract),
];

/// The most that one byte of a format can become.
const WIDEST_EXPANSION: usize = 64;

fn is_datetime(arguments: &mut Arguments, position: Index) -> bool {
    let stack = &mut *arguments.stack;
    stack.kind(position) == Kind::Table && stack.shape(position) == Some(Shape::Datetime)
}

fn mismatch(arguments: &Arguments, position: Index, wanted: &str) -> Error {
    let found = arguments.stack.kind(position).name();
    ErrorKind::FenceError.because(format!("{wanted}, not a {found}"))
}

fn iso<'s>(arguments: &'s mut Arguments, position: Index) -> Result<&'s [u8]> {
    if !is_datetime(arguments, position) {
        return Err(mismatch(arguments, position, "a datetime was expected"));
    }
    let iso = arguments.stack.text_field(position, "iso");
    iso.ok_or_else(|| ErrorKind::FenceError.because("the datetime has lost its `iso`"))
}

fn moment(arguments: &mut Arguments, position: Index) -> Result<Moment> {
    Moment::of_iso(iso(arguments, position)?)
}

/// The microseconds since 1970 of a table that has a datetime's shape, by which it is sorted.
pub(super) fn instant(stack: &mut Stack, datetime: Index) -> Result<i64> {
    let moment = Moment::of_iso(stack.text_field(datetime, "iso").unwrap_or_default());
    let epoch = Moment::in_utc(Timestamp::UNIX_EPOCH);
    Ok(moment?.since(epoch).as_micros() as i64)
}

/// The zone of a datetime that has already been read.
fn zone(arguments: &Arguments, position: Index) -> Result<Option<TimeZone>> {
    let name = arguments.stack.text_field(position, "zone");
    (name.map(|name| zones::find(&String::from_utf8_lossy(name)))).transpose()
}

/// A datetime's `__index`: a field, or else a method, which `datetime.lua` has put in the metatable.
fn index(arguments: &mut Arguments) -> Result<Return> {
    let read: fn(DateTime) -> i32 = match arguments.stack.argument_string(2) {
        Some(b"year") => |it| it.year().into(),
        Some(b"month") => |it| it.month().into(),
        Some(b"day") => |it| it.day().into(),
        Some(b"hour") => |it| it.hour().into(),
        Some(b"minute") => |it| it.minute().into(),
        Some(b"second") => |it| it.second().into(),
        Some(b"microsecond") => |it| it.subsec_nanosecond() / 1000,
        Some(b"weekday") => |it| it.weekday().to_monday_zero_offset().into(),
        Some(b"unix") => return timestamp(arguments),
        None | Some([b'_', ..]) => return Ok(Return::Pushed),
        Some(_) => {
            let metatable = arguments.stack.push_slot(Slot::DatetimeMetatable);
            arguments.stack.push_copy(2);
            arguments.stack.look_up(metatable);
            return Ok(arguments.give_top());
        }
    };
    let field = read(moment(arguments, 1)?.civil);
    arguments.stack.push_integer(field.into());
    Ok(Return::Pushed)
}

fn isoformat(arguments: &mut Arguments) -> Result<Return> {
    iso(arguments, 1)?;
    arguments.stack.push_field(1, "iso");
    Ok(Return::Pushed)
}

fn timestamp(arguments: &mut Arguments) -> Result<Return> {
    let epoch = Moment::in_utc(Timestamp::UNIX_EPOCH);
    Ok(Return::Value(moment(arguments, 1)?.seconds_since(epoch)))
}

fn in_zone(arguments: &mut Arguments) -> Result<Return> {
    let moment = moment(arguments, 1)?;
    let zone = zones::named(arguments, 2)?;
    let zone = zone.ok_or_else(|| mismatch(arguments, 2, "in_zone needs a zone's name"))?;
    zones::reply(arguments, moment, Some(zone))
}

#[derive(Deserialize)]
struct Fields {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    hour: Option<i8>,
    minute: Option<i8>,
    second: Option<i8>,
    microsecond: Option<i32>,
}

fn replace(arguments: &mut Arguments) -> Result<Return> {
    let (old, zone) = (moment(arguments, 1)?, zone(arguments, 1)?);
    let given: Fields = arguments.options(2)?;
    let nanosecond = match given.microsecond {
        Some(microsecond @ 0..1_000_000) => microsecond * 1000,
        Some(_) => return Err(arguments.bad(2, "`microsecond` must be from 0 to 999999")),
        None => old.civil.subsec_nanosecond(),
    };
    let civil = (old.civil.with())
        .year(given.year.unwrap_or(old.civil.year()))
        .month(given.month.unwrap_or(old.civil.month()))
        .day(given.day.unwrap_or(old.civil.day()))
        .hour(given.hour.unwrap_or(old.civil.hour()))
        .minute(given.minute.unwrap_or(old.civil.minute()))
        .second(given.second.unwrap_or(old.civil.second()))
        .subsec_nanosecond(nanosecond)
        .build();
    let civil = civil.map_err(|why| arguments.bad(2, &why.to_string()))?;
    let mut new = Moment { civil, ..old };
    // The offset stays while the zone still has it then, as in the hour that autumn repeats.
    if let Some(zone) = &zone
        && Some(new.in_zone(zone.clone())?.offset()) != new.offset
    {
        new.offset = None;
    }
    zones::reply(arguments, new.on_clocks_of(zone.as_ref())?, zone)
}

fn difference(arguments: &mut Arguments) -> Result<SignedDuration> {
    Ok(moment(arguments, 1)?.since(moment(arguments, 2)?))
}

fn is_before(arguments: &mut Arguments) -> Result<Return> {
    Ok(Return::value(difference(arguments)?.is_negative()))
}

fn is_not_after(arguments: &mut Arguments) -> Result<Return> {
    Ok(Return::value(!difference(arguments)?.is_positive()))
}

fn equals(arguments: &mut Arguments) -> Result<Return> {
    let are_alike = is_datetime(arguments, 1) && is_datetime(arguments, 2);
    Ok(Return::value(are_alike && difference(arguments)?.is_zero()))
}

fn add(arguments: &mut Arguments) -> Result<Return> {
    match is_datetime(arguments, 2) {
        true => shift(arguments, 2, 1, 1.0),
        false => shift(arguments, 1, 2, 1.0),
    }
}

fn subtract(arguments: &mut Arguments) -> Result<Return> {
    if !is_datetime(arguments, 2) {
        return shift(arguments, 1, 2, -1.0);
    }
    let seconds = moment(arguments, 1)?.seconds_since(moment(arguments, 2)?);
    Ok(Return::Value(seconds))
}

/// Moves the datetime at one position by the seconds at another.
fn shift(arguments: &mut Arguments, datetime: Index, seconds: Index, sign: f64) -> Result<Return> {
    let (moment, zone) = (moment(arguments, datetime)?, zone(arguments, datetime)?);
    if arguments.stack.kind(seconds) != Kind::Number {
        let wanted = "a datetime moves by a number of seconds";
        return Err(mismatch(arguments, seconds, wanted));
    }
    let moved = moment.plus(sign * arguments.number(seconds)?)?;
    zones::reply(arguments, moved, zone)
}

fn strftime(arguments: &mut Arguments) -> Result<Return> {
    let moment = moment(arguments, 1)?;
    let mut pattern = Cow::from(arguments.text(2)?);
    arguments.afford(pattern.len().saturating_mul(WIDEST_EXPANSION))?;
    // Python's `%f` has six digits, and jiff's drops its last zeros.
    if pattern.contains("%f") {
        let parts: Vec<_> = (pattern.split("%%").map(|part| part.replace("%f", "%6f"))).collect();
        pattern = parts.join("%%").into();
    }
    let parts = if pattern.contains("%Z") {
        let unnamed = || TimeZone::fixed(moment.offset.unwrap_or(Offset::UTC));
        BrokenDownTime::from(&moment.in_zone(zone(arguments, 1)?.unwrap_or_else(unnamed))?)
    } else {
        moment.broken_down()
    };
    // This writes `%c`, `%x` and `%X` as C and Python do.
    let config = Config::new().custom(PosixCustom::new());
    let formatted = parts.to_string_with_config(&config, &*pattern);
    (formatted.map(Return::value)).map_err(|why| ErrorKind::FenceError.because(why.to_string()))
}
