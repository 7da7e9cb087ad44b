//! The times that `cron:` names.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::error::{Error, ErrorKind, Result};
use crate::system::zones;

#[derive(Clone, PartialEq)]
pub(crate) struct Cron {
    patterns: Vec<croner::Cron>,
    zone: TimeZone,
}

impl Cron {
    /// Without a zone's name, the times are the system's.
    pub fn new(patterns: &[String], zone: Option<&str>) -> Result<Self> {
        Ok(Self {
            patterns: patterns.iter().map(|it| parse(it)).collect::<Result<_>>()?,
            zone: zones::find(zone).map_err(|error| error.context("`timezone`"))?,
        })
    }

    /// The first time that is later than this one.
    pub fn after(&self, time: Timestamp) -> Option<ZonedDateTime> {
        let second = Timestamp::from_second(time.as_second()).ok()?;
        let from = second.to_zoned_datetime(self.zone.clone());
        let next = |pattern: &croner::Cron| pattern.find_next_occurrence(&from, false).ok();
        self.patterns.iter().filter_map(next).min()
    }

    /// The last time that is later than `since`, and no later than `now`. It halves the span,
    /// which may be decades.
    pub fn latest(&self, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let passed = |from| Some(self.after(from)?.timestamp()).filter(|time| *time <= now);
        let (mut latest, mut bound) = (passed(since)?, now);
        while let Some(next) = passed(latest) {
            let middle = next + bound.duration_since(next) / 2;
            match passed(middle) {
                Some(later) => latest = later,
                None => (latest, bound) = (next, middle),
            }
        }
        Some(latest)
    }
}

fn parse(text: &str) -> Result<croner::Cron> {
    use croner::parser::{CronParser, FixedTimeRule, Seconds};

    let refusal = |why: &dyn std::fmt::Display| {
        let hint = "write the minute, hour, day, month and weekday, as in `30 2 * * mon-fri`";
        wrong(format!("`cron`: `{text}` {why}")).with_hint(hint)
    };
    let fields: Vec<_> = text.split_whitespace().collect();
    let is_starred = match fields[..] {
        [_, _, day, _, weekday] => day.starts_with('*') || weekday.starts_with('*'),
        [name] if name.starts_with('@') => true,
        _ => return Err(refusal(&"doesn't have five fields")),
    };
    // In a crontab either day field will do, unless one starts with a star.
    let parser = CronParser::builder().seconds(Seconds::Disallowed);
    let parser = parser.sloppy_ranges(true).dom_and_dow(is_starred);
    let parse = |rule| {
        let parsed = parser.fixed_time_rule(rule).build().parse(text);
        parsed.map_err(|why| refusal(&format_args!("is no schedule: {why}")))
    };
    let mut cron = parse(FixedTimeRule::SingleValue)?;
    // Whatever leaves out an hour names times of day, which happen once when the clocks change.
    if !(0..24).all(|hour| cron.pattern.hour_match(hour).unwrap_or(false)) {
        cron = parse(FixedTimeRule::All)?;
    }
    match cron.find_next_occurrence(&jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0), true) {
        Ok(_) => Ok(cron),
        Err(_) => Err(refusal(&"names a day that never comes")),
    }
}

fn wrong(message: String) -> Error {
    ErrorKind::BadNode.because(message)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::value::generate;

    const MINUTE: Duration = Duration::from_secs(60);

    /// The night before a change of the clocks: by an hour, by half of one, and at midnight.
    const EVES: &[(&str, &str)] = &[
        ("Europe/Oslo", "2027-03-27T20:00Z"),
        ("Europe/Oslo", "2027-10-30T20:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T10:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T10:00Z"),
        ("America/Havana", "2027-03-14T00:00Z"),
        ("America/Havana", "2027-11-07T00:00Z"),
    ];

    /// Whether a schedule runs in this minute, by the manual's rules.
    fn is_due(zone: &TimeZone, time: Timestamp, minutes: &[i8], hours: &[i8]) -> bool {
        let fits = |at: jiff::civil::DateTime| {
            minutes.contains(&at.minute()) && hours.contains(&at.hour())
        };
        let (before, now) = (zone.to_datetime(time - MINUTE), zone.to_datetime(time));
        if hours.len() == 24 {
            return fits(now);
        }
        let is_first = zone.to_ambiguous_timestamp(now).earlier().unwrap() == time;
        let skipped = (1..).map(|count| before + MINUTE * count);
        (fits(now) && is_first) || skipped.take_while(|at| *at < now).any(fits)
    }

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn the_times_around_a_change_of_the_clocks_are_those_of_a_slow_walk(
            (zone, eve) in select(EVES),
            minutes in prop::collection::vec(select(&[0i8, 15, 29, 30, 59][..]), 1..4),
            hours in prop_oneof![prop::collection::vec(0i8..5, 1..4), Just((0..24).collect())],
        ) {
            let list = |all: &[i8]| all.iter().map(i8::to_string).collect::<Vec<_>>().join(",");
            let pattern = format!("{} {} * * *", list(&minutes), list(&hours));
            let cron = Cron::new(&[pattern], Some(zone)).unwrap();
            let start: Timestamp = eve.parse().unwrap();
            let (mut next, mut latest) = (cron.after(start).unwrap().timestamp(), None);
            for time in (1..600).map(|count| start + MINUTE * count) {
                prop_assert_eq!(time == next, is_due(&cron.zone, time, &minutes, &hours), "{}", time);
                if time == next {
                    (next, latest) = (cron.after(time).unwrap().timestamp(), Some(time));
                }
                prop_assert_eq!(cron.after(time).unwrap().timestamp(), next, "{}", time);
            }
            prop_assert_eq!(cron.latest(start, start + MINUTE * 599), latest);
        }

        #[test]
        fn no_text_makes_the_parser_panic(text in "([-*/,#?+LW0-9é]{1,5}|mon|dec)( ([-*/,#?+LW0-9é]{1,5}|mon|dec)){4}") {
            let _ = parse(&text);
        }
    }
}
