//! Says when a time of `cron:` has come, by a clock that may jump.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::runtime::Cron;

/// How often the clock is read, since a sleep doesn't notice a jump.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A clock that goes back by less meets times that have rung already. One that goes back by more
/// was wrong before, and waiting for it would silence the node.
pub(super) const MEMORY: SignedDuration = SignedDuration::from_hours(3);

#[derive(Default)]
pub(super) struct Alarm {
    /// The last reading of the clock. The times since then are due.
    pub since: Option<Timestamp>,
    rung: Vec<Timestamp>,
}

impl Alarm {
    /// Waits for a time to come, and gives it.
    pub async fn ring(&mut self, cron: &Cron) -> Timestamp {
        loop {
            let now = Timestamp::now();
            if let Some(time) = self.check(cron, now) {
                return time;
            }
            let left = cron.after(now).map(|it| it.timestamp().duration_since(now));
            let pause = left.map_or(LOOK_EVERY, |left| left.unsigned_abs().min(LOOK_EVERY));
            tokio::time::sleep(pause).await;
        }
    }

    /// Of several times that have passed, only the last rings.
    fn check(&mut self, cron: &Cron, now: Timestamp) -> Option<Timestamp> {
        let time = cron.latest(self.since.replace(now)?, now)?;
        if self.rung.contains(&time) {
            return None;
        }
        (self.rung).retain(|other| other.duration_since(time).abs() <= MEMORY);
        self.rung.push(time);
        Some(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What rings, as `reading>time`, when the clock shows each of these readings in turn.
    fn rings(pattern: &str, readings: &str) -> String {
        let cron = Cron::new(&[pattern.to_owned()], Some("UTC")).unwrap();
        let mut alarm = Alarm::default();
        let rung = readings.split(' ').filter_map(|reading| {
            let time = alarm.check(&cron, format!("2027-01-{reading}Z").parse().unwrap())?;
            Some(format!("{reading}>{}", time.strftime("%dT%H:%M")))
        });
        rung.collect::<Vec<_>>().join(" ")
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
