//! A chart as a figure: its title, legend and plot, and its table folded away.

mod plot;
mod scale;
mod segments;

use super::html::{self, Text};
use crate::middleware::chart::{Axis, Chart, Series};
use plot::Plot;

/// Series after this many use the same colours again, and are dashed.
const COLOURS: usize = 8;

pub(super) fn to_html(chart: &Chart) -> String {
    let names: Vec<_> = chart.series.iter().map(|it| it.name.as_str()).collect();
    let title = match (&*chart.title, &names[..]) {
        ("", [only]) if *only != "value" => only,
        (title, _) => title,
    };
    let mut caption = format!(
        r#"<strong>{}</strong> <span class="unit">{}</span>"#,
        Text(title),
        Text(&chart.unit)
    );
    let mut attributes = r#"class="chart""#.to_owned();
    if let (Axis::Time, Some(zone)) = (&chart.axis, &chart.zone) {
        caption += &format!(r#" <span class="zone">{}</span>"#, Text(zone));
        attributes += &format!(r#" data-zone="{}""#, Text(zone));
    }
    let Some(plot) = Plot::of(chart) else {
        return format!(
            r#"<figure {attributes}><figcaption>{caption}</figcaption><p class="no-points">No points to show.</p>{}</figure>"#,
            table(chart)
        );
    };
    let key = |(at, series): (usize, &Series)| {
        format!(
            r#"<li class="{}">{}</li>"#,
            class_of(at),
            Text(&series.name)
        )
    };
    let keys: String = chart.series.iter().enumerate().map(key).collect();
    let hidden = if names.len() > 1 { "" } else { " hidden" };
    caption += &format!(r#"<ul class="legend"{hidden}>{keys}</ul>"#);
    let kind = if chart.is_bar { "bar" } else { "line" };
    format!(
        r#"<figure {attributes} data-points="{points}"><figcaption>{caption}</figcaption>{svg}<div class="readout" hidden data-keep></div>{table}</figure>"#,
        points = Text(&plot.to_json()),
        svg = plot.to_svg(&format!("A {kind} chart of {}", names.join(", "))),
        table = table(chart),
    )
}

fn class_of(series: usize) -> String {
    let dashed = if series < COLOURS { "" } else { " dashed" };
    format!("colour-{}{dashed}", series % COLOURS)
}

fn table(chart: &Chart) -> String {
    let cell = |(at, text): (usize, &String)| match (at, &chart.axis) {
        (0, Axis::Time) if !text.is_empty() => format!("<td>{}</td>", html::time(text)),
        _ => format!("<td>{}</td>", Text(text)),
    };
    let row = |cells: &Vec<String>| {
        let cells: String = cells.iter().enumerate().map(cell).collect();
        format!("<tr>{cells}</tr>")
    };
    let heading = |text: &String| format!("<th>{}</th>", Text(text));
    let summary = match (chart.last_rows.len(), chart.row_count) {
        (_, 0) => return String::new(),
        (shown, all) if shown < all => format!("Table: the last {shown} of {all} rows"),
        _ => "Table".to_owned(),
    };
    format!(
        "<details><summary>{summary}</summary><table><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table></details>",
        headings = chart.headings.iter().map(heading).collect::<String>(),
        rows = chart.last_rows.iter().map(row).collect::<String>(),
    )
}
