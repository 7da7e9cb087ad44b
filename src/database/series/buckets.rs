//! Divides time into buckets that follow a zone's clocks and calendar.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};

use crate::database::times::{self, SECOND};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

const DAY: i64 = 86_400 * SECOND;

/// 5 January 1970.
const FIRST_MONDAY: i64 = 4 * DAY;

/// A bucket's length, as the option `every` gives it.
#[derive(Clone, Copy)]
pub(super) enum Period {
    Months(i64),
    Weeks(i64),
    Micros(i64),
}

impl Period {
    /// Reads `1mo`, `2w`, or any duration.
    pub fn read(value: &Value) -> Option<Self> {
        let count_of = |unit| {
            let count = value.as_str()?.trim().strip_suffix(unit)?.trim_end();
            count.parse::<u16>().ok().map(i64::from)
        };
        let period = (count_of("mo").map(Self::Months))
            .or_else(|| count_of("w").map(Self::Weeks))
            .or_else(|| times::read_span(value).map(Self::Micros))?;
        let (Self::Months(count) | Self::Weeks(count) | Self::Micros(count)) = period;
        (count > 0).then_some(period)
    }
}

pub(super) struct Buckets {
    pub period: Period,
    pub zone: TimeZone,
}

impl Buckets {
    /// When the bucket that holds this time starts.
    pub fn start_of(&self, time: i64) -> Result<i64> {
        let start = match self.period {
            Period::Months(count) => self.start_of_months(time, count),
            Period::Weeks(count) => self.start_of_days(time, count * 7 * DAY, FIRST_MONDAY),
            Period::Micros(length) if length % DAY == 0 => self.start_of_days(time, length, 0),
            Period::Micros(length) => self.start_by_clock(time, length),
        };
        start.map_err(|why| ErrorKind::BadRequest.because(format!("`every` is too long: {why}")))
    }

    fn start_of_months(&self, time: i64, count: i64) -> Result<i64, jiff::Error> {
        let local = civil(self.on_clock(time)?)?;
        let month = floor(
            i64::from(local.year()) * 12 + i64::from(local.month()) - 1,
            count,
        );
        let first = Date::new(
            month.div_euclid(12) as i16,
            month.rem_euclid(12) as i8 + 1,
            1,
        )?;
        Ok(self.zone.to_timestamp(first.into())?.as_microsecond())
    }

    /// Whole days run from midnight to midnight, however many hours that is.
    fn start_of_days(&self, time: i64, length: i64, origin: i64) -> Result<i64, jiff::Error> {
        let midnight = civil(origin + floor(self.on_clock(time)? - origin, length))?;
        Ok(self.zone.to_timestamp(midnight)?.as_microsecond())
    }

    /// A bucket starts when the clock shows a multiple of its length, or is set into another
    /// bucket. So the hour that autumn repeats is two buckets of an hour.
    fn start_by_clock(&self, time: i64, length: i64) -> Result<i64, jiff::Error> {
        let reading = self.on_clock(time)?;
        let start = time - reading.rem_euclid(length);
        let mut changes = self
            .zone
            .preceding(Timestamp::from_microsecond(time + SECOND)?);
        let change = changes.find_map(|change| {
            Some(change.timestamp().as_microsecond()).filter(|change| *change <= time)
        });
        let Some(change) = change.filter(|change| *change > start) else {
            return Ok(start);
        };
        match floor(self.on_clock(change - 1)?, length) == floor(reading, length) {
            true => self.start_by_clock(change - 1, length),
            false => Ok(change),
        }
    }

    /// What the zone's clocks show at this time, in microseconds since they showed 1970.
    fn on_clock(&self, time: i64) -> Result<i64, jiff::Error> {
        let offset = self.zone.to_offset(Timestamp::from_microsecond(time)?);
        Ok(time + i64::from(offset.seconds()) * SECOND)
    }
}

fn floor(number: i64, step: i64) -> i64 {
    number - number.rem_euclid(step)
}

fn civil(reading: i64) -> Result<DateTime, jiff::Error> {
    Ok(Offset::UTC.to_datetime(Timestamp::from_microsecond(reading)?))
}
