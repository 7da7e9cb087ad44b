//! `moonfence bench`

use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::arguments::wrong_usage;
use crate::cli::client::Client;
use crate::cli::limit_flags::positive_duration;
use crate::cli::output::Format;
use crate::cli::report::Reporter;
use crate::cli::{Settings, input, output, progress};
use crate::error::Result;
use crate::tools::bench::{
    Breakdown, Conditions, Load, Measurement, check_same, fingerprint, saved_rates,
};
use crate::value::Value;

/// The characters of the longest bar.
const BAR_WIDTH: f64 = 24.0;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The nodes to time, and the parameters that each is given
    #[arg(value_name = "SLUG | KEY=TEXT", required = true)]
    words: Vec<String>,
    /// Parameters in a YAML or JSON file; `-` is standard input
    #[arg(long, value_name = "FILE")]
    params: Option<PathBuf>,
    /// Calls under way at once
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroU16,
    /// How long each node is timed
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = positive_duration)]
    duration: Duration,
    /// Threads that make the calls [default: one per caller, up to one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
    /// Write the run to this file, unless it fails
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Show each rate as a multiple of the one in this saved run
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Exit 1 if such a multiple is under this, such as 0.9
    #[arg(long, value_name = "RATIO", requires = "against", value_parser = positive_ratio)]
    fail_under: Option<f64>,
    /// Show where a call's time goes: its stages, nested calls and hottest lines of Lua
    #[arg(long, conflicts_with_all = ["concurrency", "save", "against"])]
    profile: bool,
    /// Exit 1, and time nothing, unless the nodes give equal data
    #[arg(long)]
    same: bool,
}

fn positive_ratio(text: &str) -> Result<f64, &'static str> {
    let ratio = text
        .parse()
        .ok()
        .filter(|ratio: &f64| ratio.is_finite() && *ratio > 0.0);
    ratio.ok_or("a ratio is a number above 0, such as 0.9")
}

/// A slug, and its times.
type Timed = (String, Measurement);

impl Arguments {
    pub fn threads(&self) -> usize {
        let default = || super::cores().min(self.concurrency.get().into());
        self.threads
            .map_or_else(default, |threads| threads.get().into())
    }

    pub async fn run(mut self, settings: &mut Settings) -> Result<bool> {
        let load = Load {
            callers: self.concurrency.get().into(),
            threads: self.threads(),
            duration: self.duration,
        };
        let limits = settings.limits();
        let (slugs, assigned) = input::split_parameters(std::mem::take(&mut self.words), &limits)?;
        if slugs.is_empty() {
            wrong_usage("`bench` needs a node to time");
        }
        if self.same && slugs.len() < 2 {
            wrong_usage("--same needs two nodes to compare");
        }
        if self.profile && settings.server.is_some() {
            wrong_usage("--profile can't see into a server: leave out --server");
        }
        let mut params = input::read_parameters(self.params.as_deref(), &limits)?;
        params.extend(assigned);
        let conditions = Conditions {
            concurrency: load.callers,
            threads: load.threads,
            over_http: settings.server.is_some(),
            params_sha256: fingerprint(&params),
        };
        let slugs = settings.locate_all(&slugs)?;
        let saved_rates = match &self.against {
            Some(path) => saved_rates(
                &input::read_text(path, limits.body_size)?,
                &slugs,
                &conditions,
            )
            .map_err(|error| error.context(path.display()))?,
            None => Vec::new(),
        };

        if self.same {
            let client = Client::new(settings)?;
            let first = client.sample(&slugs[0], params.clone()).await?;
            for slug in &slugs[1..] {
                let data = client.sample(slug, params.clone()).await?;
                check_same((&slugs[0], &first), (slug, &data))?;
            }
            client.shutdown().await;
        }

        let mut results = Vec::new();
        for (index, slug) in slugs.into_iter().enumerate() {
            let client = Client::new(settings)?;
            let measuring = client.measure(slug.clone(), params.clone(), load, self.profile);
            let mut measured = progress::during(&slug, load.duration, measuring).await?;
            let rate = measured.calls_per_second();
            measured.to_saved = saved_rates.get(index).map(|saved| rate / saved);
            results.push((slug, measured));
        }

        let report = report(&results, conditions, load.duration);
        if settings.format.is_data() {
            settings.format.print(&report);
        } else {
            print_tables(&results, settings.format);
        }
        let complaints = self.complaints(&results, settings);
        output::eprint_all(&complaints);
        if let Some(path) = self.save.filter(|_| complaints.is_empty()) {
            output::save(&path, &report)?;
        }
        Ok(complaints.is_empty())
    }

    /// Why the run fails, if it does.
    fn complaints(&self, results: &[Timed], settings: &Settings) -> Vec<String> {
        let mut lines = Vec::new();
        for (slug, measured) in results {
            if let Some(error) = &measured.first_failure {
                let failures = output::counted(measured.failures, "call");
                lines.push(format!("{failures} of {slug} failed, the first with:"));
                lines.push(Reporter::new(settings).error(error));
            }
            if let Some((ratio, least)) = measured.to_saved.zip(self.fail_under)
                && ratio < least
            {
                lines.push(format!(
                    "{slug} runs at {ratio:.3} of its saved rate, which is under {least}"
                ));
            }
        }
        lines
    }
}

fn report(results: &[Timed], conditions: Conditions, duration: Duration) -> Value {
    let node = |(slug, measured): &Timed| measured.to_map(slug);
    Value::from(map! {
        "concurrency" => conditions.concurrency,
        "threads" => conditions.threads,
        "duration_ms" => duration.as_millis() as usize,
        "over_http" => conditions.over_http,
        "params_sha256" => conditions.params_sha256,
        "nodes" => results.iter().map(node).collect::<Value>(),
    })
}

fn print_tables(results: &[Timed], format: Format) {
    let rates = results.iter().map(|(_, it)| it.calls_per_second());
    let fastest = rates.fold(f64::MIN_POSITIVE, f64::max);
    let row = |(slug, measured): &Timed| {
        let rate = measured.calls_per_second();
        let [p50, p99, max] = measured.latencies().map(|time| format!("{time:.1?}"));
        let last = match measured.to_saved {
            Some(ratio) => format!("{ratio:.2}x"),
            None => bar(rate / fastest),
        };
        let rate = format!("{rate:.*}", usize::from(rate < 100.0));
        [slug.clone(), rate, p50, p99, max, last]
    };
    let is_compared = results.iter().any(|(_, it)| it.to_saved.is_some());
    let last = if is_compared { "to saved" } else { "" };
    let rows: Vec<_> = results.iter().map(row).collect();
    let headings = ["node", "calls/s", "p50", "p99", "max", last];
    output::print_table(format, headings, &rows);
    for (slug, measured) in results {
        if let Some(breakdown) = &measured.breakdown {
            print_breakdown(slug, breakdown, format);
        }
    }
}

fn print_breakdown(slug: &str, breakdown: &Breakdown, format: Format) {
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    let mut stages = Vec::new();
    for &(name, time, share) in &breakdown.stages {
        stages.push([
            name.replace('_', " "),
            format!("{time:.1?}"),
            percent(share),
            bar(share),
        ]);
    }
    output::print(&format!("\nA call of {slug}:\n\n"));
    output::print_table(format, ["stage", "time", "share", ""], &stages);

    let mut steps = Vec::new();
    for step in &breakdown.steps {
        steps.push([
            "  ".repeat(step.depth) + &step.name,
            format!("{:.1}", step.count),
            format!("{:.1?}", step.time),
        ]);
    }
    if !steps.is_empty() {
        output::print("\nWhat it waits for:\n\n");
        output::print_table(format, ["step", "count", "time"], &steps);
    }

    let mut lines = Vec::new();
    for hot in &breakdown.lines {
        lines.push([
            format!("{}:{}", hot.file, hot.line),
            percent(hot.share),
            hot.code.clone(),
        ]);
    }
    if !lines.is_empty() {
        let samples = output::counted(breakdown.samples, "sample");
        output::print(&format!("\nIts time in Lua, from {samples}:\n\n"));
        output::print_table(format, ["line", "share", "code"], &lines);
    }
}

fn bar(share: f64) -> String {
    "█".repeat((share * BAR_WIDTH).ceil() as usize)
}
