//! Calendar work for datetime values; `lua-stdlib/datetime.lua` describes them.

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{Arguments, Functions, Return, zones};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

pub(super) const FUNCTIONS: Functions = &[
    ("field", field),
    ("shift", shift),
    ("difference", difference),
    ("format", format),
];

/// The most that one byte of a format can become.
const WIDEST_EXPANSION: usize = 64;

/// A datetime as Python has them: to the microsecond, with or without an offset.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub civil: DateTime,
    pub offset: Option<Offset>,
}

impl Moment {
    pub fn in_utc(timestamp: Timestamp) -> Self {
        Self {
            civil: Offset::UTC.to_datetime(timestamp),
            offset: Some(Offset::UTC),
        }
    }

    /// Reads ISO 8601, or the dates of HTTP, mail and RSS.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let pieces = Pieces::parse(text).ok().filter(|pieces| {
            // With no table of zones, a zone's name alone says nothing.
            pieces.time_zone_annotation().is_none() || pieces.offset().is_some()
        });
        if let Some(pieces) = pieces {
            return Ok(Self {
                civil: pieces.date().to_datetime(pieces.time().unwrap_or_default()),
                offset: pieces.to_numeric_offset(),
            });
        }
        let mail = jiff::fmt::rfc2822::parse(text).map_err(|_| {
            let shown: String = text.chars().take(80).collect();
            ErrorKind::FenceError
                .because(format!("`{shown}` is not a valid date or time"))
                .with_hint("write it as 2026-01-02 or 2026-01-02T03:04:05Z")
        })?;
        Ok(Self {
            civil: mail.datetime(),
            offset: Some(mail.offset()),
        })
    }

    pub fn plus(self, seconds: f64) -> Result<Self> {
        // Whole microseconds, so that a float's error doesn't show.
        let micros = (seconds * 1e6).round();
        let duration = (!micros.is_nan()).then(|| SignedDuration::from_micros(micros as i64));
        let civil = duration.and_then(|duration| self.civil.checked_add(duration).ok());
        let civil = civil.ok_or_else(out_of_range)?;
        Ok(Self { civil, ..self })
    }

    /// The datetime value, whose text is what Python's `isoformat` writes.
    pub fn to_value(self) -> Result<Value> {
        if self.civil.year() < 1 {
            return Err(out_of_range());
        }
        let has_fraction = self.civil.subsec_nanosecond() >= 1000;
        let fraction = if has_fraction { "%.6f" } else { "" };
        let offset = self.offset.map_or("", |_| "%:z");
        let text = self.format(&format!("%Y-%m-%dT%H:%M:%S{fraction}{offset}"))?;
        Ok(Value::Datetime(text))
    }

    fn format(self, pattern: &str) -> Result<String> {
        let mut parts = BrokenDownTime::from(self.civil);
        parts.set_offset(Some(self.offset.unwrap_or(Offset::UTC)));
        let formatted = parts.to_string(pattern);
        formatted.map_err(|why| ErrorKind::FenceError.because(why.to_string()))
    }

    /// A moment without an offset counts as UTC.
    fn seconds_since(self, other: Self) -> Value {
        let ahead = |moment: Self| i64::from(moment.offset.map_or(0, Offset::seconds));
        let zones = SignedDuration::from_secs(ahead(self) - ahead(other));
        let elapsed = self.civil.duration_since(other.civil) - zones;
        match elapsed.subsec_nanos() {
            0 => Value::Int(elapsed.as_secs()),
            _ => Value::Float(elapsed.as_secs_f64()),
        }
    }
}

fn out_of_range() -> Error {
    ErrorKind::FenceError.because("the datetime is outside the years 1 to 9999")
}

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
