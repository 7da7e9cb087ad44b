//! Time zones by their IANA names, and dates read by a pattern.

use jiff::ZonedDateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

use super::datetime::Moment;
use super::{Arguments, Return};
use crate::engines::lua::vm::{Index, Kind};
use crate::error::{Error, ErrorKind, Result};

/// The zone that an argument names. What is no string is passed over, as `list.map`'s index is.
pub(super) fn named(arguments: &Arguments, position: Index) -> Result<Option<TimeZone>> {
    if arguments.stack.kind(position) != Kind::String {
        return Ok(None);
    }
    let name = arguments.text(position)?;
    crate::system::zones::named(name).map(Some).ok_or_else(|| {
        let shown: String = name.chars().take(80).collect();
        let hint = "use a name such as Europe/Oslo; the system's `tzdata` must be installed";
        fault(format!("there is no time zone `{shown}`")).with_hint(hint)
    })
}

/// The datetime, moved to the zone if there is one, which it then remembers.
pub(super) fn reply(
    arguments: &mut Arguments,
    moment: Moment,
    zone: Option<TimeZone>,
) -> Result<Return> {
    let Some(zone) = zone else {
        return moment.to_value().map(Return::Value);
    };
    let moved = Moment::from(&moment.in_zone(zone.clone())?);
    let table = arguments.stack.push_value(&moved.to_value()?)?;
    let name = zone.iana_name().unwrap_or("UTC");
    (arguments.stack).set_field(table, "zone", |stack| stack.push_bytes(name));
    Ok(Return::Pushed)
}

impl Moment {
    /// One without an offset counts as UTC.
    pub(super) fn in_zone(self, zone: TimeZone) -> Result<ZonedDateTime> {
        let instant = self
            .offset
            .unwrap_or(jiff::tz::Offset::UTC)
            .to_timestamp(self.civil);
        Ok(instant.map_err(fault)?.to_zoned_datetime(zone))
    }

    /// Gives one without an offset that of the zone's clocks: the earlier, if they show it twice.
    pub(super) fn on_clocks_of(self, zone: Option<&TimeZone>) -> Result<Self> {
        match zone.filter(|_| self.offset.is_none()) {
            Some(zone) => Ok(Self::from(
                &zone.to_zoned_datetime(self.civil).map_err(fault)?,
            )),
            None => Ok(self),
        }
    }

    /// As Python's `strptime` does, to which a missing date is the first of January 1900.
    pub(super) fn parse_by(text: &str, pattern: &str) -> Result<Self> {
        let parse = |pattern: &str| {
            let parts = BrokenDownTime::parse(pattern, text.trim())?;
            require_whole_year(text.trim(), pattern).map(|()| parts)
        };
        // Python's `%z` and `%Z` take more spellings than jiff's.
        let respelt = [("%z", "%:z"), ("%z", "Z"), ("%Z", "UTC"), ("%Z", "GMT")];
        let in_another_spelling = |(from, to): (&str, &str)| {
            let mut parts = parse(&pattern.replace(from, to))
                .ok()
                .filter(|_| pattern.contains(from))?;
            parts.set_offset(parts.offset().or(Some(jiff::tz::Offset::UTC)));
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
            fault(format!("`{shown}` doesn't fit the pattern: {why}"))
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
