//! `moonfence bench`

use std::num::{NonZeroU8, NonZeroU16};
use std::process::ExitCode;
use std::time::Duration;

use super::exit_code;
use crate::cli::arguments::wrong_usage;
use crate::cli::limit_flags::positive_duration;
use crate::cli::remote::{self, Remote};
use crate::cli::report::Reporter;
use crate::cli::{Settings, input, output, progress};
use crate::error::{ErrorKind, Result};
use crate::node::Parameter;
use crate::runtime::Given;
use crate::tools::bench::{Load, LocalCall, Measurement, Subject, measure};
use crate::value::Value;

/// The characters of the fastest node's bar.
const BAR_WIDTH: f64 = 24.0;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The nodes to time, and the parameters that each is given
    #[arg(value_name = "SLUG | KEY=TEXT", required = true)]
    words: Vec<String>,
    /// Calls under way at once
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroU16,
    /// How long each node is timed
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = positive_duration)]
    duration: Duration,
    /// Threads that make the calls [default: one per caller, up to one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
}

impl Arguments {
    pub fn threads(&self) -> usize {
        let default = || super::cores().min(self.concurrency.get().into());
        self.threads
            .map_or_else(default, |threads| threads.get().into())
    }

    pub async fn run(self, settings: &mut Settings) -> Result<ExitCode> {
        let load = Load {
            callers: self.concurrency.get().into(),
            threads: self.threads(),
            duration: self.duration,
        };
        let (slugs, params) = input::split_parameters(self.words, &settings.limits())?;
        if slugs.is_empty() {
            wrong_usage("`bench` needs a node to time");
        }
        let mut results = Vec::new();
        for target in settings.locate_all(&slugs)? {
            let measuring = measure_one(target.clone(), params.clone(), load, settings);
            let measurement = progress::during(&target, load.duration, measuring).await?;
            results.push((target, measurement));
        }

        if settings.format.is_data() {
            settings.format.print(&Value::from(map! {
                "concurrency" => load.callers,
                "threads" => load.threads,
                "duration_ms" => load.duration.as_millis() as usize,
                "nodes" => results.iter().map(|(slug, measured)| measured.to_value(slug)).collect::<Value>(),
            }));
        } else {
            print_table(&results, settings);
        }
        for (slug, measured) in &results {
            if let Some(error) = &measured.first_failure {
                let failures = output::counted(measured.failures, "call");
                output::note(&format!("{failures} of {slug} failed, the first with:"));
                output::note(&Reporter::new(settings).error(error));
            }
        }
        Ok(exit_code(
            results.iter().all(|(_, measured)| measured.failures == 0),
        ))
    }
}

async fn measure_one(
    target: String,
    mut params: Given,
    load: Load,
    settings: &Settings,
) -> Result<Measurement> {
    if let Some(server) = settings.remote()? {
        refuse_side_effects(&server, &target).await?;
        params.push(("_persist".into(), Parameter::Value(false.into())));
        return measure(
            RemoteCall {
                server,
                target,
                params,
            },
            load,
        )
        .await;
    }
    let runtime = settings.runtime()?;
    let measured = measure(
        LocalCall {
            runtime: runtime.clone(),
            target,
            params,
        },
        load,
    )
    .await;
    runtime.shutdown().await;
    measured
}

struct RemoteCall {
    server: Remote,
    target: String,
    params: Given,
}

impl Subject for RemoteCall {
    async fn call(&self) -> Result<()> {
        self.server
            .call(&self.target, self.params.clone())
            .await
            .map(drop)
    }
}

/// The server would run them, since each call is a POST.
async fn refuse_side_effects(server: &Remote, target: &str) -> Result<()> {
    let listing = remote::json_of(&server.send("nodes", "", remote::NO_QUERY, None).await?)?;
    let slug = target.split(':').next();
    let mut nodes = listing
        .get("nodes")
        .and_then(Value::as_list)
        .unwrap_or_default()
        .iter();
    let node = nodes.find(|node| node.get("slug").and_then(Value::as_str) == slug);
    match node.and_then(|node| node.get("side_effects")?.as_bool()) {
        Some(true) => Err(ErrorKind::Forbidden
            .because(format!("`{target}` has side effects, so it is not timed"))),
        _ => Ok(()),
    }
}

fn print_table(results: &[(String, Measurement)], settings: &Settings) {
    let fastest = results
        .iter()
        .map(|(_, measured)| measured.calls_per_second())
        .fold(f64::MIN_POSITIVE, f64::max);
    let row = |(slug, measured): &(String, Measurement)| {
        let rate = measured.calls_per_second();
        let [p50, p99, max] = measured.latencies().map(|latency| format!("{latency:.1?}"));
        let bar = "█".repeat((rate / fastest * BAR_WIDTH).ceil() as usize);
        let decimals = usize::from(rate < 100.0);
        [
            slug.clone(),
            format!("{rate:.decimals$}"),
            p50,
            p99,
            max,
            bar,
        ]
    };
    let rows: Vec<_> = results.iter().map(row).collect();
    output::print_table(
        settings.format,
        ["node", "calls/s", "p50", "p99", "max", ""],
        &rows,
    );
}
