//! A chart's axes and marks, as SVG. The marks stretch with the page, and the text doesn't.

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::scale::{DAY, Scale, Ticks};
use super::segments::{self, Breaks, Line, Pace};
use crate::middleware::chart::{Axis, Chart, Series, Until, without_noise};
use crate::server::browser::html::Text;
use crate::value::{Map, Value};

/// Marks are drawn in a square of this side, which the browser stretches to the chart's shape.
const SIDE: f64 = 2000.0;
/// A long series is thinned slice by slice. The series share this many slices, which bounds the
/// page's size.
const SHARED_SLICES: usize = 1000;
const MAX_SLICES_OF_ONE: usize = 500;
/// An axis of names labels no more than this many.
const MAX_NAMES: usize = 24;

pub(super) struct Plot<'a> {
    chart: &'a Chart,
    x: Scale,
    y: Scale,
    y_ticks: Ticks,
    /// The width of one group of bars.
    slot: f64,
    /// One for each series.
    lines: Vec<Line>,
}

impl<'a> Plot<'a> {
    /// `None` if there are no points.
    pub fn of(chart: &'a Chart) -> Option<Self> {
        let (y, y_ticks) = value_axis(chart)?;
        let (first, last) = (*chart.xs.first()?, *chart.xs.last()?);
        let is_time = matches!(chart.axis, Axis::Time | Axis::WallClock);
        let pace = is_time.then(|| Pace::of(&chart.xs));
        let slices = (SHARED_SLICES / chart.series.len()).min(MAX_SLICES_OF_ONE);
        let slot_of_lone_point = if is_time { DAY / 24.0 } else { 1.0 };
        let slot = segments::steps(&chart.xs).reduce(f64::min);
        let slot = (slot.unwrap_or(slot_of_lone_point)).max((last - first) / slices as f64);
        let has_slots = chart.is_bar || matches!(chart.axis, Axis::Names(_));
        let margin = if has_slots { slot / 2.0 } else { 0.0 };
        let end = present_end(chart, first, last).unwrap_or(last);
        let x = Scale::between(first - margin, end.max(last + margin), slot);
        let line_of = |Series { values, .. }: &Series| {
            let breaks = match pace {
                Some(pace) => Breaks::in_time(&chart.xs, values, pace, chart.series_share_rows),
                None => Breaks::at_blanks(slot / 2.0),
            };
            Line::new(&chart.xs, values, &breaks, x, slices)
        };
        Some(Self {
            chart,
            x,
            y,
            y_ticks,
            slot,
            lines: chart.series.iter().map(line_of).collect(),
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
        // By the characters that the labels need: the style sheet slants them where they won't fit.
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
            .lines
            .iter()
            .enumerate()
            .map(|(at, line)| self.marks(at, line))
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

    fn marks(&self, series: usize, line: &Line) -> String {
        let x = |value| (self.x.place(value) * SIDE * 10.0).round() / 10.0;
        let y = |value| ((1.0 - self.y.place(value)) * SIDE).round();
        let class = super::class_of(series);
        if self.chart.is_bar {
            let width = self.slot * 0.8 / self.lines.len() as f64;
            let (mut bars, mut stubs) = (String::new(), String::new());
            for &(at, value) in line.points() {
                let left = at - self.slot * 0.4 + width * series as f64;
                let (left, right, base, top) = (x(left), x(left + width * 0.94), y(0.0), y(value));
                // A bar too low to see is drawn as a stroke, or a zero would look like a gap.
                match (base - top).abs() < SIDE / 100.0 {
                    true => stubs += &format!("M{left} {top}H{right}"),
                    false => bars += &format!("M{left} {base}V{top}H{right}V{base}"),
                }
            }
            return format!(
                r#"<path class="bars {class}" d="{bars}"/><path class="stubs {class}" d="{stubs}"/>"#
            );
        }
        let point = |&(at, value): &(f64, f64)| format!("{} {}", x(at), y(value));
        let (mut lines, mut dots) = (String::new(), String::new());
        for segment in &line.segments {
            match &segment[..] {
                [lone] => dots += &format!("M{}h0", point(lone)),
                all => lines += &format!("M{}", Vec::from_iter(all.iter().map(point)).join(" ")),
            }
        }
        format!(
            r#"<path class="line {class}" d="{lines}"/><path class="dots {class}" d="{dots}"/>"#
        )
    }

    /// What the scripts need. A segment is a flat list of x, y, x, y. To keep it short, each x
    /// counts from `origin`.
    pub fn to_json(&self) -> String {
        let Chart { xs, axis, .. } = self.chart;
        let origin = xs[0];
        let series = |line: &Line| {
            let point = |(x, y): &(f64, f64)| [compact(x - origin), compact(without_noise(*y))];
            let segments = line.segments.iter();
            let segments = segments.map(|it| it.iter().flat_map(point).collect::<Value>());
            map! {
                "segments" => segments.collect::<Value>(),
                "reach" => compact(line.reach),
                "slice" => compact(line.slice),
            }
        };
        let mut json = map! {
            "kind" => match axis {
                Axis::WallClock if xs.iter().all(|x| x % DAY == 0.0) => "days",
                Axis::Time | Axis::WallClock => "time",
                Axis::Number => "number",
                Axis::Names(_) => "names",
            },
            "origin" => origin,
            "x" => vec![self.x.low, self.x.high],
            "y" => vec![self.y.low, self.y.high],
            "series" => self.lines.iter().map(series).collect::<Value>(),
        };
        match axis {
            // Such times were read as UTC, so in UTC they are shown as they were written.
            Axis::WallClock => json.extend([("zone", "UTC")]),
            Axis::Time => json.extend(self.chart.zone.as_deref().map(|zone| ("zone", zone))),
            Axis::Names(names) => json.extend([("names", self.names_of_points(names))]),
            Axis::Number => {}
        }
        Value::from(json).to_string()
    }

    /// By their index: the names of the points that are drawn, and of a short axis all.
    fn names_of_points(&self, names: &[String]) -> Map {
        let drawn = self.lines.iter().flat_map(Line::points);
        let all = (0..names.len()).filter(|_| names.len() <= MAX_SLICES_OF_ONE);
        let entry = |at: usize| (at.to_string(), Value::from(shortened(&names[at], 40)));
        all.chain(drawn.map(|it| it.0 as usize))
            .map(entry)
            .collect()
    }
}

/// `None` if there are no values.
fn value_axis(chart: &Chart) -> Option<(Scale, Ticks)> {
    let values = || (chart.series.iter().flat_map(|it| &it.values).flatten()).copied();
    let (mut low, mut high) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
    if chart.is_bar {
        // Bars start at zero. If all are alike, the axis reaches 1 at least.
        let least_high = if low == high { 1.0 } else { 0.0 };
        (low, high) = (low.min(0.0), high.max(least_high));
    }
    let scale = Scale::between(low, high, (high.abs() / 10.0).max(1.0));
    Some(scale.rounded(least_step(values())))
}

/// The present, if the axis is to end there, so that readings which have stopped are seen to have.
/// Data that ended long ago is taken to be history, and fills the chart.
fn present_end(chart: &Chart, first: f64, last: f64) -> Option<f64> {
    let now = Timestamp::now().as_millisecond() as f64;
    let longest_silence = match chart.until {
        Some(Until::Now) => f64::INFINITY,
        Some(Until::Last) => return None,
        None => (4.0 * (last - first)).clamp(2.0 * DAY, 31.0 * DAY),
    };
    (chart.axis == Axis::Time && (0.0..longest_silence).contains(&(now - last))).then_some(now)
}

/// The least distance between ticks: whole numbers get none between them.
fn least_step(mut values: impl Iterator<Item = f64>) -> f64 {
    if values.all(|it| it.fract() == 0.0) {
        1.0
    } else {
        0.0
    }
}

/// For JSON: a whole number without its `.0`, and any other to twelve digits.
fn compact(number: f64) -> Value {
    match number.fract() == 0.0 && number.abs() < 1e15 {
        true => Value::Int(number as i64),
        false => format!("{number:.11e}").parse().unwrap_or(number).into(),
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
