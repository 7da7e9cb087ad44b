//! The counts in Prometheus's text format.

use std::fmt::{self, Display, Formatter};

use super::{BOUNDS, Metrics, Series, TRIGGERS, Table};
use crate::admission::Load;

struct Exposition {
    totals: Table,
    load: Load,
}

impl Metrics {
    pub fn exposition(&self, load: Load) -> String {
        let totals = self.totals();
        Exposition { totals, load }.to_string()
    }
}

impl Exposition {
    /// Each series that has counted something, with its labels.
    fn series(&self) -> impl Iterator<Item = (String, &Series)> {
        self.totals.iter().flat_map(|(slug, node)| {
            let slug = slug
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            (TRIGGERS.iter().zip(node.iter()))
                .filter(|(_, series)| series.calls() > 0)
                .map(move |(by, series)| (format!(r#"node="{slug}",trigger="{by}""#), series))
        })
    }

    fn write_counts(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let name = "moonfence_calls_total";
        introduce(out, name, "counter", "Calls that have ended, well or not.")?;
        for (labels, series) in self.series() {
            writeln!(out, "{name}{{{labels}}} {}", series.calls())?;
        }
        let name = "moonfence_errors_total";
        introduce(out, name, "counter", "Calls that failed.")?;
        for (labels, series) in self.series() {
            for (kind, count) in &series.errors {
                writeln!(out, r#"{name}{{{labels},kind="{}"}} {count}"#, kind.name())?;
            }
        }
        Ok(())
    }

    fn write_latencies(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let name = "moonfence_call_duration_seconds";
        introduce(out, name, "histogram", "The time that calls took.")?;
        for (labels, series) in self.series() {
            let (mut within, calls) = (0, series.calls());
            for (bound, count) in BOUNDS.into_iter().zip(series.buckets) {
                within += count;
                let seconds = bound as f64 / 1e6;
                writeln!(out, r#"{name}_bucket{{{labels},le="{seconds}"}} {within}"#)?;
            }
            writeln!(out, r#"{name}_bucket{{{labels},le="+Inf"}} {calls}"#)?;
            writeln!(out, "{name}_sum{{{labels}}} {}", series.time.as_secs_f64())?;
            writeln!(out, "{name}_count{{{labels}}} {calls}")?;
        }
        Ok(())
    }

    fn write_load(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Load {
            running,
            waiting,
            refused,
        } = self.load;
        for (name, kind, help, value) in [
            ("running", "gauge", "Requests under way.", running),
            ("waiting", "gauge", "Requests in the queue.", waiting),
            (
                "refused_total",
                "counter",
                "Requests that got no turn.",
                refused,
            ),
        ] {
            let name = format!("moonfence_requests_{name}");
            introduce(out, &name, kind, help)?;
            writeln!(out, "{name} {value}")?;
        }
        Ok(())
    }
}

impl Display for Exposition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.write_counts(out)?;
        self.write_latencies(out)?;
        self.write_load(out)
    }
}

fn introduce(out: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}
