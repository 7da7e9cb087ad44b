//! Cuts a series at its gaps, and keeps no more points than can be told apart.

use super::scale::Scale;

/// Points that one line joins.
pub(super) type Run = Vec<(f64, f64)>;

/// The longest step between two times that means no missing point. At a steady rate that is less
/// than two steps; among events that come as they please, only a long silence counts.
pub(super) fn longest_step(xs: &[f64]) -> f64 {
    let mut steps: Vec<_> = steps(xs).collect();
    if steps.len() < 3 {
        return f64::INFINITY;
    }
    let middle = (steps.len() - 1) / 2;
    let usual = *steps.select_nth_unstable_by(middle, f64::total_cmp).1;
    let steady = steps
        .iter()
        .filter(|step| (*step / usual - 1.0).abs() < 0.15);
    usual
        * if steady.count() * 3 >= steps.len() * 2 {
            1.75
        } else {
            10.0
        }
}

pub(super) fn steps(xs: &[f64]) -> impl Iterator<Item = f64> {
    xs.windows(2)
        .map(|pair| pair[1] - pair[0])
        .filter(|step| *step > 0.0)
}

/// [`runs`] on a time axis. A series that is blank in many rows is taken to have a clock of its own,
/// and the blanks to be the times of other series.
pub(super) fn timed_runs(
    xs: &[f64],
    values: &[Option<f64>],
    scale: Scale,
    longest_of_rows: f64,
    slices: usize,
) -> Vec<Run> {
    let blanks = values.iter().filter(|value| value.is_none()).count();
    if blanks * 4 < values.len() {
        return runs(xs, values, scale, longest_of_rows, slices);
    }
    let points = xs.iter().zip(values).filter(|(_, value)| value.is_some());
    let (xs, values): (Vec<f64>, Vec<_>) = points.unzip();
    runs(&xs, &values, scale, longest_step(&xs), slices)
}

/// With more than two points for each of `slices`, each slice of the axis keeps its lowest and its
/// highest, and gaps that are narrower than one are closed.
pub(super) fn runs(
    xs: &[f64],
    values: &[Option<f64>],
    scale: Scale,
    longest_step: f64,
    slices: usize,
) -> Vec<Run> {
    let is_dense = xs.len() > 2 * slices;
    let narrowest_gap = if is_dense {
        (scale.high - scale.low) / slices as f64
    } else {
        0.0
    };
    let mut runs: Vec<Run> = Vec::new();
    let (mut last_x, mut is_after_blank) = (None, false);
    for (&x, value) in xs.iter().zip(values) {
        let Some(y) = *value else {
            is_after_blank = true;
            continue;
        };
        let is_gap = |step: f64| step >= narrowest_gap && (is_after_blank || step > longest_step);
        match runs.last_mut() {
            Some(run) if !last_x.is_some_and(|last| is_gap(x - last)) => run.push((x, y)),
            _ => runs.push(vec![(x, y)]),
        }
        (last_x, is_after_blank) = (Some(x), false);
    }
    if is_dense {
        let slice = |x| (scale.place(x) * slices as f64) as usize;
        for run in &mut runs {
            let peaks = run
                .chunk_by(|one, other| slice(one.0) == slice(other.0))
                .flat_map(extremes);
            *run = run
                .first()
                .copied()
                .into_iter()
                .chain(peaks)
                .chain(run.last().copied())
                .collect();
            run.dedup();
        }
    }
    runs
}

/// The lowest and the highest, in their order.
pub(super) fn extremes(points: &[(f64, f64)]) -> [(f64, f64); 2] {
    let by_height = |one: &usize, other: &usize| points[*one].1.total_cmp(&points[*other].1);
    let low = (0..points.len()).min_by(by_height).unwrap_or(0);
    let high = (0..points.len()).max_by(by_height).unwrap_or(0);
    [points[low.min(high)], points[low.max(high)]]
}
