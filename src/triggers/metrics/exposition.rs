//! The counts in Prometheus's text format.

use std::sync::Arc;

use super::{BOUNDS, Metrics, Series};
use crate::admission::Load;

/// Writes the samples of one series, given the metric's name and the series' labels.
type Samples = fn(&str, &str, &Series) -> String;

#[rustfmt::skip]
const FAMILIES: [(&str, &str, &str, Samples); 3] = [
    ("moonfence_calls_total", "counter", "Calls that have ended, well or not.", calls),
    ("moonfence_errors_total", "counter", "Calls that failed.", errors),
    ("moonfence_call_duration_seconds", "histogram", "The time that calls took.", latencies),
];

impl Metrics {
    /// The counts as they are now. The text takes two kilobytes a node, so each piece of it is
    /// written only when it is asked for.
    pub fn exposition(&self, load: Load) -> impl Iterator<Item = String> + use<> {
        self.forget_deleted_nodes();
        let labelled = self.totals().into_iter().map(|((slug, trigger), series)| {
            let slug = slug.replace('\\', r"\\").replace('"', "\\\"");
            let slug = slug.replace('\n', r"\n");
            (format!(r#"node="{slug}",trigger="{trigger}""#), series)
        });
        let all: Arc<[_]> = labelled.collect();
        let by_node = FAMILIES
            .into_iter()
            .flat_map(move |(name, kind, help, samples)| {
                let all = all.clone();
                let pieces = (0..all.len()).map(move |at| samples(name, &all[at].0, &all[at].1));
                std::iter::once(heading(name, kind, help)).chain(pieces)
            });
        let single = |name, kind, help, value| {
            let name = format!("moonfence_requests_{name}");
            format!("{}{name} {value}\n", heading(&name, kind, help))
        };
        by_node.chain([
            single(
                "memory_bytes",
                "gauge",
                "What is drawn on the budget of memory.",
                crate::budget::used(),
            ),
            self.database_sizes(),
            single("running", "gauge", "Requests under way.", load.running),
            single("waiting", "gauge", "Requests in the queue.", load.waiting),
            single(
                "refused_total",
                "counter",
                "Requests refused as busy.",
                load.refused,
            ),
        ])
    }

    fn database_sizes(&self) -> String {
        let name = "moonfence_database_bytes";
        let mut text = heading(name, "gauge", "The size of each file in the data folder.");
        for (file, bytes) in self.runtime.database().sizes() {
            text += &format!("{name}{{file=\"{file}\"}} {bytes}\n");
        }
        text
    }

    pub async fn exposition_of_runs(&self) -> String {
        let counts = self.runtime.runs().counts().await;
        let gauge = |name, help, value| format!("{}{name} {value}\n", heading(name, "gauge", help));
        let mut text = gauge(
            "moonfence_runs_running",
            "Runs under way.",
            counts.running as i64,
        );
        text.extend(
            counts
                .queued
                .map(|it| gauge("moonfence_runs_queued", "Runs in the queue.", it)),
        );
        text += &heading("moonfence_runs_total", "counter", "Runs that have ended.");
        for (status, count) in counts.ended {
            text += &format!("moonfence_runs_total{{status=\"{status}\"}} {count}\n");
        }
        if let Some(broker) = &self.runtime.policy().broker {
            use std::sync::atomic::Ordering::Relaxed;
            let (counts, name) = (&broker.counts, "moonfence_mqtt_messages_total");
            let is_connected = counts.is_connected.load(Relaxed).into();
            text += &gauge(
                "moonfence_mqtt_connected",
                "1 while the broker is connected and has accepted every filter.",
                is_connected,
            );
            text += &gauge(
                "moonfence_mqtt_messages_waiting",
                "Messages that wait for their nodes.",
                counts.waiting.load(Relaxed) as i64,
            );
            text += &heading(name, "counter", "MQTT messages.");
            for (outcome, count) in [
                ("received", &counts.received),
                ("dropped", &counts.dropped),
                ("published", &counts.published),
            ] {
                text += &format!("{name}{{outcome=\"{outcome}\"}} {}\n", count.load(Relaxed));
            }
        }
        text
    }
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}

fn calls(name: &str, labels: &str, series: &Series) -> String {
    format!("{name}{{{labels}}} {}\n", series.calls())
}

fn errors(name: &str, labels: &str, series: &Series) -> String {
    let mut text = String::new();
    for (kind, count) in &series.errors {
        text += &format!("{name}{{{labels},kind=\"{}\"}} {count}\n", kind.name());
    }
    text
}

fn latencies(name: &str, labels: &str, series: &Series) -> String {
    let (mut text, mut within, calls) = (String::new(), 0, series.calls());
    for (bound, count) in BOUNDS.into_iter().zip(series.buckets) {
        within += count;
        let seconds = bound as f64 / 1e6;
        text += &format!("{name}_bucket{{{labels},le=\"{seconds}\"}} {within}\n");
    }
    text += &format!("{name}_bucket{{{labels},le=\"+Inf\"}} {calls}\n");
    text += &format!("{name}_sum{{{labels}}} {}\n", series.time.as_secs_f64());
    text + &format!("{name}_count{{{labels}}} {calls}\n")
}
