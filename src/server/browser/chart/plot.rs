//! A chart's axes and marks, as SVG. The marks stretch with the page, and the text doesn't.

use unicode_width::UnicodeWidthStr;

use super::scale::{Scale, Ticks};
use super::thinning::{self, Run};
use crate::middleware::chart::{Axis, Chart, Series};
use crate::server::browser::html::Text;
use crate::value::Value;

/// The side of the square in which marks are drawn.
const SIDE: f64 = 2000.0;
/// How many slices of the axis all series have between them, and one at most.
const ALL_SLICES: usize = 1000;
const MAX_SLICES: usize = 500;
const MAX_NAMES: usize = 24;

pub(super) struct Plot<'a> {
    chart: &'a Chart,
    x: Scale,
    y: Scale,
    y_ticks: Ticks,
    /// The width of one group of bars.
    slot: f64,
    /// For each series.
    runs: Vec<Vec<Run>>,
}

impl<'a> Plot<'a> {
    /// `None` if there are no points.
    pub fn of(chart: &'a Chart) -> Option<Self> {
        let values = || {
            chart
                .series
                .iter()
                .flat_map(|it| &it.values)
                .flatten()
                .copied()
        };
        let (mut low, mut high) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        if chart.is_bar {
            (low, high) = (
                low.min(0.0),
                if low == high {
                    high.max(1.0)
                } else {
                    high.max(0.0)
                },
            );
        }
        let (y, y_ticks) =
            Scale::between(low, high, (high.abs() / 10.0).max(1.0)).rounded(least_step(values()));

        let (first, last) = (*chart.xs.first()?, *chart.xs.last()?);
        let is_time = matches!(chart.axis, Axis::Time | Axis::WallClock);
        let slices = (ALL_SLICES / chart.series.len()).min(MAX_SLICES);
        let lone_slot = if is_time { 3_600_000.0 } else { 1.0 };
        let slot = thinning::steps(&chart.xs)
            .reduce(f64::min)
            .unwrap_or(lone_slot);
        let slot = slot.max((last - first) / slices as f64);
        let has_slots = chart.is_bar || matches!(chart.axis, Axis::Names(_));
        let margin = if has_slots { slot / 2.0 } else { 0.0 };
        let x = Scale::between(first - margin, last + margin, slot);
        let longest = is_time.then(|| thinning::longest_step(&chart.xs));
        let runs_of = |series: &Series| match longest {
            Some(step) => thinning::timed_runs(&chart.xs, &series.values, x, step, slices),
            None => thinning::runs(&chart.xs, &series.values, x, f64::INFINITY, slices),
        };
        let runs = chart.series.iter().map(runs_of).collect();
        Some(Self {
            chart,
            x,
            y,
            y_ticks,
            slot,
            runs,
        })
    }

    pub fn to_svg(&self, description: &str) -> String {
        let row = |(value, label): &(f64, String)| {
            let y = percent(1.0 - self.y.place(*value));
            let class = if *value == 0.0 {
                r#" class="zero""#
            } else {
                ""
            };
            format!(
                r#"<line{class} x2="100%" y1="{y}" y2="{y}"/><text x="-8" y="{y}">{label}</text>"#
            )
        };
        let column = |(value, label): &(f64, String)| {
            let x = percent(self.x.place(*value));
            format!(
                r#"<text x="{x}" y="100%" dy="1.4em">{}</text>"#,
                Text(label)
            )
        };
        let x_ticks = self.x_ticks();
        let widest = |ticks: &Ticks| ticks.iter().map(|it| it.1.width()).max().unwrap_or(0);
        let crowding = match (&self.chart.axis, (widest(&x_ticks) + 1) * x_ticks.len()) {
            (Axis::Time | Axis::WallClock, _) | (_, ..=42) => "",
            (_, ..=80) => " tight",
            _ => " crowded",
        };
        let many = if x_ticks.len() > MAX_NAMES / 2 {
            " many"
        } else {
            ""
        };
        let marks: String = self
            .runs
            .iter()
            .enumerate()
            .map(|(at, runs)| self.marks(at, runs))
            .collect();
        format!(
            r#"<svg class="plot margin-{margin}{crowding}{many}" role="img" aria-label="{description}"><g class="y">{rows}</g><svg viewBox="0 0 {SIDE} {SIDE}" preserveAspectRatio="none">{marks}</svg><g class="x">{columns}</g></svg>"#,
            margin = widest(&self.y_ticks).div_ceil(3).min(4),
            description = Text(description),
            rows = self.y_ticks.iter().map(row).collect::<String>(),
            columns = x_ticks.iter().map(column).collect::<String>(),
        )
    }

    fn x_ticks(&self) -> Ticks {
        match &self.chart.axis {
            Axis::Time => self.x.time_ticks(" UTC"),
            Axis::WallClock => self.x.time_ticks(""),
            Axis::Number => self.x.ticks(least_step(self.chart.xs.iter().copied())),
            Axis::Names(names) => {
                let shown = names
                    .iter()
                    .enumerate()
                    .step_by(names.len().div_ceil(MAX_NAMES));
                shown
                    .map(|(at, name)| (at as f64, shortened(name, 14)))
                    .collect()
            }
        }
    }

    fn marks(&self, series: usize, runs: &[Run]) -> String {
        let x = |value| (self.x.place(value) * SIDE * 10.0).round() / 10.0;
        let y = |value| ((1.0 - self.y.place(value)) * SIDE).round();
        let class = super::class_of(series);
        if self.chart.is_bar {
            let width = self.slot * 0.8 / self.runs.len() as f64;
            let bar = |&(at, value): &(f64, f64)| {
                let left = at - self.slot * 0.4 + width * series as f64;
                format!(
                    "M{} {}V{}H{}V{1}",
                    x(left),
                    y(0.0),
                    y(value),
                    x(left + width * 0.94)
                )
            };
            let bars: String = runs.iter().flatten().map(bar).collect();
            return format!(r#"<path class="bars {class}" d="{bars}"/>"#);
        }
        let point = |&(at, value): &(f64, f64)| format!("{} {}", x(at), y(value));
        let (mut lines, mut dots) = (String::new(), String::new());
        for run in runs {
            match &run[..] {
                [lone] => dots += &format!("M{}h0", point(lone)),
                _ => lines += &format!("M{}", Vec::from_iter(run.iter().map(point)).join(" ")),
            }
        }
        format!(
            r#"<path class="line {class}" d="{lines}"/><path class="dots {class}" d="{dots}"/>"#
        )
    }

    /// What the script needs. Each series is its x and y in turn, x counting from the first.
    pub fn to_json(&self) -> String {
        let origin = self.chart.xs[0];
        let flat = |runs: &Vec<Run>| -> Value {
            let points = runs.iter().flatten();
            points
                .flat_map(|(x, y)| [brief(x - origin), brief(*y)])
                .collect()
        };
        let (kind, names) = match &self.chart.axis {
            Axis::Time => ("time", None),
            Axis::WallClock => ("wall", None),
            Axis::Number => ("number", None),
            Axis::Names(names) => {
                let name = |(x, _): &(f64, f64)| {
                    (
                        x.to_string(),
                        Value::from(shortened(&names[*x as usize], 40)),
                    )
                };
                (
                    "names",
                    Some(
                        self.runs
                            .iter()
                            .flatten()
                            .flatten()
                            .map(name)
                            .collect::<crate::value::Map>(),
                    ),
                )
            }
        };
        let json = map! {
            "kind" => kind,
            "names" => names,
            "origin" => origin,
            "x" => vec![self.x.low, self.x.high],
            "y" => vec![self.y.low, self.y.high],
            "series" => self.runs.iter().map(flat).collect::<Value>(),
        };
        Value::from(json).to_string()
    }
}

/// Whole numbers get no ticks between them.
fn least_step(mut values: impl Iterator<Item = f64>) -> f64 {
    if values.all(|it| it.fract() == 0.0) {
        1.0
    } else {
        0.0
    }
}

/// A whole number as it is, and any other to nine digits.
fn brief(number: f64) -> Value {
    match number.fract() == 0.0 && number.abs() < 1e15 {
        true => Value::Int(number as i64),
        false => format!("{number:.8e}").parse().unwrap_or(number).into(),
    }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn shortened(name: &str, most: usize) -> String {
    match name.chars().nth(most) {
        Some(_) => name.chars().take(most - 1).chain(['…']).collect(),
        None => name.to_owned(),
    }
}
