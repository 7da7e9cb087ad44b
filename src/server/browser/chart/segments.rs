//! Breaks a series's line where readings are missing, and thins it to what a screen can show.

use super::scale::Scale;

/// Points that one unbroken line joins.
pub(super) type Segment = Vec<(f64, f64)>;

/// How far apart some times usually are.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The median step, or 0 if there is only one time.
    pub usual: f64,
    /// Whether most steps are near the median, as a timer's are.
    is_steady: bool,
    step_count: usize,
}

impl Pace {
    pub fn of(xs: &[f64]) -> Self {
        let mut steps: Vec<_> = steps(xs).collect();
        let usual = match steps.len() {
            0 => 0.0,
            count => {
                *steps
                    .select_nth_unstable_by((count - 1) / 2, f64::total_cmp)
                    .1
            }
        };
        let near = steps.iter().filter(|it| (*it / usual - 1.0).abs() < 0.15);
        Self {
            usual,
            is_steady: near.count() * 3 >= steps.len() * 2,
            step_count: steps.len(),
        }
    }

    /// Fewer steps than three say nothing of what is usual.
    fn is_known(self) -> bool {
        self.step_count >= 3
    }

    /// A step longer than this means that a reading is missing. With a timer, that is less than two
    /// usual steps. Among irregular events, only a long silence counts.
    pub fn longest_step(self) -> f64 {
        match (self.is_known(), self.is_steady) {
            (false, _) => f64::INFINITY,
            (true, true) => self.usual * 1.75,
            (true, false) => self.usual * 10.0,
        }
    }
}

pub(super) fn steps(xs: &[f64]) -> impl Iterator<Item = f64> {
    xs.windows(2)
        .map(|pair| pair[1] - pair[0])
        .filter(|step| *step > 0.0)
}

/// Where one series's line breaks.
pub(super) struct Breaks {
    /// At each row that has no value for it.
    at_blanks: bool,
    longest_step: f64,
    /// How far along the axis a reading still counts as the series's value.
    pub reach: f64,
}

impl Breaks {
    /// For an axis of names or numbers.
    pub fn at_blanks(reach: f64) -> Self {
        Self {
            at_blanks: true,
            longest_step: f64::INFINITY,
            reach,
        }
    }

    /// For a time axis. If the rows hold other series too, a blank may only mean that the row is
    /// another sensor's, and then the series is judged by its own pace.
    pub fn in_time(xs: &[f64], values: &[Option<f64>], rows: Pace, shares_rows: bool) -> Self {
        let blanks = values.iter().filter(|value| value.is_none()).count();
        let own = match blanks {
            0 => rows,
            _ => {
                let filled = xs.iter().zip(values).filter(|(_, value)| value.is_some());
                Pace::of(&filled.map(|(x, _)| *x).collect::<Vec<_>>())
            }
        };
        let has_own_timer = own.is_known() && own.is_steady;
        let is_often_blank = blanks * 4 >= values.len();
        let has_own_pace = shares_rows && (has_own_timer || (is_often_blank && !rows.is_steady));
        let pace = if has_own_pace { own } else { rows };
        Self {
            at_blanks: !has_own_pace,
            longest_step: pace.longest_step(),
            // A little over half a step, since a timer's readings are never exactly on time.
            reach: pace.usual * 0.6,
        }
    }
}

/// One series, as it is drawn.
pub(super) struct Line {
    pub segments: Vec<Segment>,
    pub reach: f64,
    /// The width of the slices that it was thinned by, or 0 if it has all its points.
    pub slice: f64,
}

impl Line {
    /// A series with more than two points for each of `slices` is thinned: each slice of the axis
    /// keeps its lowest and its highest point, and a gap narrower than a slice is closed.
    pub fn new(
        xs: &[f64],
        values: &[Option<f64>],
        breaks: &Breaks,
        scale: Scale,
        slices: usize,
    ) -> Self {
        let slice = match values.iter().flatten().count() > 2 * slices {
            true => (scale.high - scale.low) / slices as f64,
            false => 0.0,
        };
        let mut segments: Vec<Segment> = Vec::new();
        let (mut last_x, mut is_after_blank) = (0.0, false);
        for (&x, value) in xs.iter().zip(values) {
            let Some(y) = *value else {
                is_after_blank = breaks.at_blanks;
                continue;
            };
            let step = x - last_x;
            let is_gap = step >= slice && (is_after_blank || step > breaks.longest_step);
            match segments.last_mut() {
                Some(segment) if !is_gap => segment.push((x, y)),
                _ => segments.push(vec![(x, y)]),
            }
            (last_x, is_after_blank) = (x, false);
        }
        if slice > 0.0 {
            let slice_of = |x| ((x - scale.low) / slice) as usize;
            for segment in &mut segments {
                let slices = segment.chunk_by(|one, other| slice_of(one.0) == slice_of(other.0));
                let (first, last) = (segment[0], segment[segment.len() - 1]);
                let kept = [first].into_iter().chain(slices.flat_map(extremes));
                *segment = kept.chain([last]).collect();
                segment.dedup();
            }
        }
        Self {
            segments,
            reach: breaks.reach,
            slice,
        }
    }

    pub fn points(&self) -> impl Iterator<Item = &(f64, f64)> {
        self.segments.iter().flatten()
    }
}

/// The lowest and the highest point, in the order of their x.
fn extremes(points: &[(f64, f64)]) -> [(f64, f64); 2] {
    let by_height = |one: &usize, other: &usize| points[*one].1.total_cmp(&points[*other].1);
    let low = (0..points.len()).min_by(by_height).unwrap_or(0);
    let high = (0..points.len()).max_by(by_height).unwrap_or(0);
    [points[low.min(high)], points[low.max(high)]]
}
