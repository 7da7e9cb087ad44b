//! Times as `data.db` keeps them: in microseconds since 1970.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::formats::{duration_from_seconds, parse_duration};
use crate::value::Value;

const SECOND: i64 = 1_000_000;

/// The years 1 to 9999, but for the last days.
const CALENDAR: Range<i64> = -62_135_596_800 * SECOND..253_402_000_000 * SECOND;

pub(super) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_micros() as i64
}

/// A datetime, ISO 8601 or seconds since 1970. One without an offset is in UTC.
pub(super) fn read_time(value: &Value) -> Option<i64> {
    let time = match value {
        Value::Int(seconds) => seconds.checked_mul(SECOND)?,
        Value::Float(seconds) => (seconds * SECOND as f64).round() as i64,
        _ => {
            let pieces = Pieces::parse(value.as_str()?.trim()).ok()?;
            let is_unzoned = pieces.time_zone_annotation().is_none();
            let offset = (pieces.to_numeric_offset()).or(is_unzoned.then_some(Offset::UTC))?;
            let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            offset.to_timestamp(civil).ok()?.as_microsecond()
        }
    };
    CALENDAR.contains(&time).then_some(time)
}

/// Text such as `90d`, or seconds. Digits alone are more likely a time, and `6M` is meant as months.
pub(super) fn read_span(value: &Value) -> Option<i64> {
    let is_doubtful = |last: char| last.is_ascii_digit() || last == 'M';
    let duration = match value.as_str() {
        Some(text) if text.trim_end().ends_with(is_doubtful) => None,
        Some(text) => parse_duration(text).ok(),
        None => duration_from_seconds(value.as_float()?),
    };
    duration.map(micros)
}

/// As a fence's datetimes are written.
pub(super) fn to_text(time: i64) -> String {
    let time = Timestamp::from_microsecond(time).unwrap_or_default();
    let digits = if time.subsec_microsecond() == 0 { 0 } else { 6 };
    format!("{:.digits$}", time.display_with_offset(Offset::UTC))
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
