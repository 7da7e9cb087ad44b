//! Round ticks, and where a value lies between an axis's ends.

use jiff::Timestamp;

const SECOND: f64 = 1000.0;
pub(super) const DAY: f64 = 86_400.0 * SECOND;
/// The distances that the ticks of a time axis may have below a day, in seconds.
const CLOCK_STEPS: [f64; 9] = [
    1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 10_800.0, 21_600.0, 43_200.0,
];

#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    pub low: f64,
    pub high: f64,
}

/// Each tick's value and label.
pub(super) type Ticks = Vec<(f64, String)>;

impl Scale {
    /// Ends that are equal, or nearly, are moved apart by at least `room` each, since an axis needs
    /// a length.
    pub fn between(low: f64, high: f64, room: f64) -> Self {
        let least = (high.abs() * 1e-12).max(1e-100);
        let room = if high - low > least {
            0.0
        } else {
            room.max(least)
        };
        Self {
            low: low - room,
            high: high + room,
        }
    }

    /// From 0 at the low end to 1 at the high one.
    pub fn place(self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    /// Widened to start and end on a tick.
    pub fn rounded(self, least_step: f64) -> (Self, Ticks) {
        let step = round_step((self.high - self.low) / 6.0).max(least_step);
        let wide = Self {
            low: (self.low / step + 1e-9).floor() * step,
            high: (self.high / step - 1e-9).ceil() * step,
        };
        (wide, wide.labelled(step))
    }

    pub fn ticks(self, least_step: f64) -> Ticks {
        self.labelled(round_step((self.high - self.low) / 7.0).max(least_step))
    }

    /// A few ticks in UTC, for a reader without the script, which draws its own.
    pub fn time_ticks(self, zone: &str) -> Ticks {
        let least = (self.high - self.low) / 3.0;
        let mut steps = CLOCK_STEPS.iter().map(|seconds| seconds * SECOND);
        let step = (steps.find(|step| *step >= least))
            .unwrap_or_else(|| round_step(least / DAY).max(1.0) * DAY);
        let pattern = match step {
            DAY.. => "%F".to_owned(),
            60_000.0.. => format!("%H:%M{zone}"),
            _ => format!("%T{zone}"),
        };
        let tick = |at: f64| {
            Some((
                at,
                Timestamp::from_millisecond(at as i64)
                    .ok()?
                    .strftime(&pattern)
                    .to_string(),
            ))
        };
        self.multiples(step).filter_map(tick).collect()
    }

    fn multiples(self, step: f64) -> impl Iterator<Item = f64> {
        let (first, last) = (
            (self.low / step - 1e-3).ceil(),
            (self.high / step + 1e-3).floor(),
        );
        (first as i64..=last as i64).map(move |count| count as f64 * step)
    }

    /// Ticks at this step, with just enough decimals to differ. Large numbers are written as `20k`.
    fn labelled(self, step: f64) -> Ticks {
        let largest = self.low.abs().max(self.high.abs());
        let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
        let suits = |(size, _): &(f64, _)| largest >= size.max(1e4) && step >= size / 10.0;
        let (size, prefix) = prefixes.into_iter().find(suits).unwrap_or((1.0, ""));
        let decimals_for = |step: f64| (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let label = |at: f64| match largest {
            _ if at == 0.0 => "0".to_owned(),
            1e-5..1e15 => format!("{:.*}{prefix}", decimals_for(step / size), at / size),
            _ => format!(
                "{at:.*e}",
                decimals_for(step / 10_f64.powf(largest.log10().floor()))
            ),
        };
        self.multiples(step).map(|at| (at, label(at))).collect()
    }
}

/// The next 1, 2 or 5 times a power of ten.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|step| *step >= least).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(2000))]

        #[test]
        fn any_range_gets_a_few_distinct_ticks_around_it(
            (start, length) in (-9.0..9.0_f64, 0.0..9.0_f64),
            (size, narrowing) in (-320..298, 0..20),
        ) {
            let low = start * 10_f64.powi(size);
            let high = low + length * 10_f64.powi(size - narrowing);
            let (scale, mut ticks) = Scale::between(low, high, high.abs() / 10.0).rounded(0.0);
            let count = ticks.len();
            ticks.dedup_by(|one, other| one.1 == other.1);
            prop_assert!((2..=9).contains(&count) && ticks.len() == count, "{:?}", ticks);
            prop_assert!(scale.place(low) > -0.001 && scale.place(high) < 1.001);
        }
    }
}
