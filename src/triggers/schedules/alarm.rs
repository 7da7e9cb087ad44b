//! Says when a time of `cron:` has come, by a clock that may jump.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

use crate::runtime::Cron;
use crate::triggers::clock::Reading;

/// As in cron, a clock that jumps further than this was wrong before. The times that it skips
/// don't ring, and those that it meets again do.
pub(super) const MAX_ADJUSTMENT: SignedDuration = SignedDuration::from_hours(3);

#[derive(Default)]
pub(super) struct Alarm {
    /// The last reading of the clock. The times since then are due.
    pub since: Option<Reading>,
    rung: Vec<Timestamp>,
}

impl Alarm {
    /// Waits for a time to come, and gives it.
    pub async fn ring(
        &mut self,
        cron: &Cron,
        catches_up: bool,
        clock_jumps: &mut watch::Receiver<()>,
    ) -> Timestamp {
        loop {
            let now = Reading::now();
            if let Some(time) = self.check(cron, catches_up, now) {
                return time;
            }
            let until = |next: jiff::ZonedDateTime| next.timestamp().duration_since(now.wall);
            let left = cron.after(now.wall).map(until);
            tokio::select! {
                () = tokio::time::sleep(left.map_or(Duration::MAX, |it| it.unsigned_abs())) => {}
                Ok(()) = clock_jumps.changed() => {}
            }
        }
    }

    /// Of several times that have passed, only the last rings.
    fn check(&mut self, cron: &Cron, catches_up: bool, now: Reading) -> Option<Timestamp> {
        let since = self.since.replace(now)?;
        if now.jump_since(since) > MAX_ADJUSTMENT && !catches_up {
            return None;
        }
        let time = cron.latest(since.wall, now.wall)?;
        if self.rung.contains(&time) {
            return None;
        }
        (self.rung).retain(|other| other.duration_since(time).abs() <= MAX_ADJUSTMENT);
        self.rung.push(time);
        Some(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What rings, as `reading>time`, when the clock is set to each of these readings in turn.
    fn rings_with(catches_up: bool, pattern: &str, readings: &str) -> String {
        let cron = Cron::new(&[pattern.to_owned()], Some("UTC")).unwrap();
        let (mut alarm, monotonic) = (Alarm::default(), std::time::Instant::now());
        let rung = readings.split(' ').filter_map(|reading| {
            let wall = format!("2027-01-{reading}Z").parse().unwrap();
            let time = alarm.check(&cron, catches_up, Reading { wall, monotonic })?;
            Some(format!("{reading}>{}", time.strftime("%dT%H:%M")))
        });
        rung.collect::<Vec<_>>().join(" ")
    }

    fn rings(pattern: &str, readings: &str) -> String {
        rings_with(true, pattern, readings)
    }

    #[test]
    fn a_correction_rings_nothing_without_catch_up() {
        let readings = "01T10:30 01T13:30 01T16:31 01T17:00";
        let expected = "01T13:30>01T13:00 01T17:00>01T17:00";
        assert_eq!(rings_with(false, "@hourly", readings), expected);
    }

    #[test]
    fn a_jump_forward_rings_once() {
        let readings = "01T10:30 20T10:30 20T10:31 20T11:00";
        let expected = "20T10:30>20T10:00 20T11:00>20T11:00";
        assert_eq!(rings("@hourly", readings), expected);
    }

    #[test]
    fn a_jump_back_repeats_nothing() {
        let readings = "05T09:59 05T10:00 05T11:00 05T08:30 05T09:00 05T10:00 05T11:00 05T12:00";
        let expected = "05T10:00>05T10:00 05T11:00>05T11:00 05T09:00>05T09:00 05T12:00>05T12:00";
        assert_eq!(rings("@hourly", readings), expected);
        let readings = "05T02:59 05T03:00 04T12:00 05T03:00 06T03:00";
        let expected = "05T03:00>05T03:00 06T03:00>06T03:00";
        assert_eq!(rings("0 3 * * *", readings), expected);
    }

    #[test]
    fn a_clock_that_was_far_ahead_silences_nothing() {
        let readings = "30T09:59 30T10:00 02T07:59 02T08:00";
        let expected = "30T10:00>30T10:00 02T08:00>02T08:00";
        assert_eq!(rings("@hourly", readings), expected);
    }
}
