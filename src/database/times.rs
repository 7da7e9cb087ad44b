//! Times as `data.db` keeps them: in microseconds since 1970.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use crate::formats::{duration_from_seconds, parse_duration};
use crate::system::clock;
use crate::value::Value;

pub(super) const SECOND: i64 = 1_000_000;

/// The years 1 to 9999, but for the last days.
const CALENDAR: Range<i64> = -62_135_596_800 * SECOND..253_402_000_000 * SECOND;

pub(super) fn now() -> i64 {
    clock::now().as_microsecond()
}

pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_micros() as i64
}

/// A time as it was given.
pub(super) enum Written {
    Exact(i64),
    /// It has no offset, so it needs a zone.
    Local(DateTime),
}

impl Written {
    /// Reads a datetime, ISO 8601 or seconds since 1970.
    pub fn read(value: &Value) -> Option<Self> {
        let pieces = match value {
            Value::Int(seconds) => return seconds.checked_mul(SECOND).map(Self::Exact),
            Value::Float(seconds) => return Some(Self::Exact((seconds * 1e6).round() as i64)),
            _ => Pieces::parse(value.as_str()?.trim()).ok()?,
        };
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match pieces.to_numeric_offset() {
            Some(offset) => Some(Self::Exact(
                offset.to_timestamp(civil).ok()?.as_microsecond(),
            )),
            None => (pieces.time_zone_annotation().is_none()).then_some(Self::Local(civil)),
        }
    }
}

/// A time, which is on this zone's clocks unless it has an offset.
pub(super) fn read_time_in(value: &Value, zone: &TimeZone) -> Option<i64> {
    let time = match Written::read(value)? {
        Written::Exact(time) => time,
        Written::Local(civil) => zone.to_timestamp(civil).ok()?.as_microsecond(),
    };
    CALENDAR.contains(&time).then_some(time)
}

pub(super) fn read_time(value: &Value) -> Option<i64> {
    read_time_in(value, &TimeZone::UTC)
}

pub(crate) fn read_timestamp(value: &Value) -> Option<Timestamp> {
    Timestamp::from_microsecond(read_time(value)?).ok()
}

/// Text such as `90d`, or a number of seconds. Text of digits alone is more likely meant as a time.
pub(super) fn read_span(value: &Value) -> Option<i64> {
    let duration = match value.as_str() {
        Some(text)
            if text
                .trim_end()
                .ends_with(|last: char| last.is_ascii_digit()) =>
        {
            None
        }
        Some(text) => parse_duration(text).ok(),
        None => duration_from_seconds(value.as_float()?),
    };
    duration.map(micros)
}

/// As a fence's datetimes are written, in UTC.
pub(super) fn to_text(time: i64) -> String {
    to_text_in(time, &TimeZone::UTC)
}

pub(super) fn to_text_in(time: i64, zone: &TimeZone) -> String {
    let time = Timestamp::from_microsecond(time).unwrap_or_default();
    let digits = if time.subsec_microsecond() == 0 { 0 } else { 6 };
    format!(
        "{:.digits$}",
        time.display_with_offset(zone.to_offset(time))
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn a_time_reads_back_from_its_text(time in CALENDAR) {
            for time in [time, time / SECOND * SECOND] {
                prop_assert_eq!(read_time(&to_text(time).into()), Some(time));
            }
        }
    }
}
