//! The datetime that the `time` library and datetime values work on: parsing, arithmetic and zones.

use std::cell::RefCell;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

const MAX_ISO: usize = "2026-01-02T03:04:05.678901+02:00:00".len();

/// A datetime as Python has them: to the microsecond, with or without an offset.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub civil: DateTime,
    pub offset: Option<Offset>,
}

thread_local! {
    /// The datetime that was last made or read, and its text. A fence mostly goes on with that one,
    /// as in `(start + 60):strftime(...)`, and parsing its text again would be a third of the work.
    static LATEST: RefCell<(String, Option<Moment>)> = const { RefCell::new((String::new(), None)) };
}

impl Moment {
    pub fn in_utc(timestamp: Timestamp) -> Self {
        Self {
            civil: Offset::UTC.to_datetime(timestamp),
            offset: Some(Offset::UTC),
        }
    }

    /// That of a datetime whose `iso` is this.
    pub fn of_iso(iso: &[u8]) -> Result<Self> {
        LATEST.with_borrow_mut(|(text, latest)| {
            if let Some(moment) = latest.filter(|_| text.as_bytes() == iso) {
                return Ok(moment);
            }
            let iso = str::from_utf8(iso).map_err(fault)?.trim();
            let moment = Self::parse(iso)?;
            if iso.len() <= MAX_ISO {
                iso.clone_into(text);
                *latest = Some(moment);
            }
            Ok(moment)
        })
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

    /// Passes on its `iso`, which is what Python's `isoformat` writes.
    pub fn with_iso<T>(mut self, take: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        // The text has no digits below a microsecond.
        let excess = self.civil.nanosecond();
        if excess > 0 {
            self.civil -= SignedDuration::from_nanos(excess.into());
        }
        LATEST.with_borrow_mut(|(text, latest)| {
            *latest = None;
            text.clear();
            self.write_iso(text)?;
            *latest = Some(self);
            take(text)
        })
    }

    fn write_iso(self, text: &mut String) -> Result<()> {
        if self.civil.year() < 1 {
            return Err(out_of_range());
        }
        let has_fraction = self.civil.subsec_nanosecond() > 0;
        let printer = DateTimePrinter::new().precision(Some(if has_fraction { 6 } else { 0 }));
        (printer.print_datetime(&self.civil, &mut *text)).map_err(fault)?;
        // The printer would round an offset that has seconds, as those before 1900 do.
        if let Some(offset) = self.offset {
            let seconds = offset.seconds().unsigned_abs();
            let sign = if offset.is_negative() { '-' } else { '+' };
            let parts = [
                (sign, seconds / 3600),
                (':', seconds / 60 % 60),
                (':', seconds % 60),
            ];
            let shown = if seconds.is_multiple_of(60) { 2 } else { 3 };
            for (mark, number) in parts.into_iter().take(shown) {
                let digit = |digit: u32| char::from(b'0' + digit as u8);
                for character in [mark, digit(number / 10), digit(number % 10)] {
                    text.push(character);
                }
            }
        }
        Ok(())
    }

    /// Its fields, for `strftime`. One without an offset counts as UTC.
    pub fn broken_down(self) -> BrokenDownTime {
        let mut parts = BrokenDownTime::from(self.civil);
        parts.set_offset(Some(self.offset.unwrap_or(Offset::UTC)));
        parts
    }

    /// A moment without an offset counts as UTC.
    pub fn since(self, other: Self) -> SignedDuration {
        let ahead = |moment: Self| i64::from(moment.offset.map_or(0, Offset::seconds));
        let zones = SignedDuration::from_secs(ahead(self) - ahead(other));
        self.civil.duration_since(other.civil) - zones
    }

    pub fn seconds_since(self, other: Self) -> Value {
        let elapsed = self.since(other);
        match elapsed.subsec_nanos() {
            0 => Value::Int(elapsed.as_secs()),
            _ => Value::Float(elapsed.as_secs_f64()),
        }
    }

    /// One without an offset counts as UTC.
    pub fn in_zone(self, zone: TimeZone) -> Result<ZonedDateTime> {
        let instant = self.offset.unwrap_or(Offset::UTC).to_timestamp(self.civil);
        Ok(instant.map_err(fault)?.to_zoned_datetime(zone))
    }

    /// Gives one without an offset that of the zone's clocks: the earlier, if they show it twice.
    pub fn on_clocks_of(self, zone: Option<&TimeZone>) -> Result<Self> {
        match zone.filter(|_| self.offset.is_none()) {
            Some(zone) => Ok(Self::from(
                &zone.to_zoned_datetime(self.civil).map_err(fault)?,
            )),
            None => Ok(self),
        }
    }

    /// As Python's `strptime` does, to which a missing date is the first of January 1900.
    pub fn parse_by(text: &str, pattern: &str) -> Result<Self> {
        let parse = |pattern: &str| {
            let parts = BrokenDownTime::parse(pattern, text.trim())?;
            if parts.year().or(parts.iso_week_year()) < Some(1000) {
                require_whole_year(text.trim(), pattern)?;
            }
            Ok::<_, jiff::Error>(parts)
        };
        // Python's `%z` and `%Z` take more spellings than jiff's.
        let respelt = [("%z", "%:z"), ("%z", "Z"), ("%Z", "UTC"), ("%Z", "GMT")];
        let in_another_spelling = |(from, to): (&str, &str)| {
            let respelt = pattern.contains(from).then(|| pattern.replace(from, to))?;
            let mut parts = parse(&respelt).ok()?;
            parts.set_offset(parts.offset().or(Some(Offset::UTC)));
            Some(parts)
        };
        let parsed = parse(pattern)
            .or_else(|why| respelt.into_iter().find_map(in_another_spelling).ok_or(why));
        let moment = parsed.and_then(|mut parts| {
            if let Some(timestamp) = parts.timestamp() {
                return Ok(Self::in_utc(timestamp));
            }
            let by_other_means = [parts.sunday_based_week(), parts.monday_based_week()];
            if parts.iso_week_year().is_none() {
                parts.set_year(parts.year().or(Some(1900)))?;
                if parts.day_of_year().is_none() && by_other_means == [None, None] {
                    parts.set_month(parts.month().or(Some(1)))?;
                    parts.set_day(parts.day().or(Some(1)))?;
                }
            }
            let (civil, offset) = (parts.to_datetime()?, parts.offset());
            Ok(Self { civil, offset })
        });
        moment.map_err(|why| {
            let shown: String = text.chars().take(80).collect();
            let why: String = why.to_string().chars().take(300).collect();
            fault(format!(
                "`{shown}` is no valid date or time in this pattern: {why}"
            ))
        })
    }
}

/// Fails if the pattern asks for a whole year where the text has fewer than four digits. jiff would
/// read `26` as the year 26.
fn require_whole_year(text: &str, pattern: &str) -> Result<(), jiff::Error> {
    let directives = pattern.replace("%%", "  ");
    let places = ["%Y", "%F", "%G"].map(|directive| directives.rfind(directive));
    for place in places.into_iter().flatten() {
        let (_, start) = BrokenDownTime::parse_prefix(&pattern[..place], text)?;
        let digits = text.as_bytes()[start..].trim_ascii_start().iter();
        if digits.take_while(|byte| byte.is_ascii_digit()).count() < 4 {
            let why = format_args!("the year needs four digits, and `%y` reads one of two");
            return Err(jiff::Error::from_args(why));
        }
    }
    Ok(())
}

impl From<&ZonedDateTime> for Moment {
    fn from(zoned: &ZonedDateTime) -> Self {
        let (civil, offset) = (zoned.datetime(), Some(zoned.offset()));
        Self { civil, offset }
    }
}

fn fault(why: impl ToString) -> Error {
    ErrorKind::FenceError.because(why.to_string())
}

fn out_of_range() -> Error {
    ErrorKind::FenceError.because("the datetime is outside the years 1 to 9999")
}
