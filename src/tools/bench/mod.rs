//! `bench`: makes one call again and again, from several callers, and times each.

mod breakdown;
mod difference;
mod saved;

use std::sync::Arc;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::error::{Error, ErrorKind, Result};
use crate::profile::{self, Stage};
use crate::runtime::{Call, Intent, Parameters, Reply, Runtime, Shape};
use crate::value::Map;

pub(crate) use breakdown::Breakdown;
pub(crate) use difference::check_same;
pub(crate) use saved::{Conditions, fingerprint, saved_rates};

/// Latencies are kept to this many decimal digits.
const PRECISION: u8 = 3;

/// The share of the duration spent first, untimed, on starting VMs, workers and connections.
const WARM_UP_DIVISOR: u32 = 10;

/// Something to time.
pub(crate) trait Subject: Send + Sync + 'static {
    fn call(&self) -> impl Future<Output = Result<()>> + Send;
}

/// A call in this process, up to the bytes that a server would send.
pub(crate) async fn call_here(
    runtime: &Runtime,
    target: &str,
    params: &Parameters,
) -> Result<Reply> {
    // Until the fence starts, a call is finding its node and binding its parameters.
    let _stage = Stage::Parameters.mark();
    // As a read, so that nothing with side effects is run thousands of times.
    let call = Call {
        intent: Intent::Read,
        shape: Shape::Json,
        ..Call::new(target, params.clone())
    };
    let reply = call.run(runtime).await?;
    if reply.markdown().is_none() {
        let _stage = Stage::Encoding.mark();
        std::hint::black_box(reply.to_json());
    }
    Ok(reply)
}

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub callers: usize,
    pub threads: usize,
    pub duration: Duration,
}

pub(crate) struct Measurement {
    /// Of the calls that succeeded, in nanoseconds.
    latencies: Histogram<u64>,
    elapsed: Duration,
    pub failures: usize,
    pub first_failure: Option<Error>,
    pub breakdown: Option<Breakdown>,
    /// Its rate, as a multiple of a saved one.
    pub to_saved: Option<f64>,
}

/// Fails at once if the first call does. Later failures are counted, and not timed.
/// `profiled` is the runtime that makes the calls, if they are to be profiled.
pub(crate) async fn measure(
    subject: impl Subject,
    load: Load,
    profiled: Option<&Runtime>,
) -> Result<Measurement> {
    subject.call().await?;
    let (subject, duration) = (Arc::new(subject), load.duration / WARM_UP_DIVISOR);
    run(&subject, Load { duration, ..load }).await?;
    let Some(runtime) = profiled else {
        return run(&subject, load).await;
    };
    let (measured, profile) = profile::record(run(&subject, load)).await;
    let mut measured = measured?;
    let calls = measured.latencies.len() as usize + measured.failures;
    measured.breakdown = Some(Breakdown::new(profile, calls, runtime));
    Ok(measured)
}

async fn run(subject: &Arc<impl Subject>, load: Load) -> Result<Measurement> {
    let start = Instant::now();
    let start_caller = |_| tokio::spawn(keep_calling(subject.clone(), start + load.duration, load));
    let callers: Vec<_> = (0..load.callers).map(start_caller).collect();
    let mut total = Measurement::new()?;
    for caller in callers {
        let own = caller.await.map_err(broken)??;
        total.latencies.add(own.latencies).map_err(broken)?;
        total.failures += own.failures;
        total.first_failure = total.first_failure.or(own.first_failure);
    }
    total.elapsed = start.elapsed();
    Ok(total)
}

async fn keep_calling(subject: Arc<impl Subject>, end: Instant, load: Load) -> Result<Measurement> {
    let mut own = Measurement::new()?;
    let mut now = Instant::now();
    loop {
        let outcome = subject.call().await;
        let began = std::mem::replace(&mut now, Instant::now());
        match outcome {
            Ok(()) => own
                .latencies
                .record((now - began).as_nanos() as u64)
                .map_err(broken)?,
            Err(error) => {
                own.failures += 1;
                own.first_failure.get_or_insert(error);
            }
        }
        if now >= end {
            return Ok(own);
        }
        // A short call never waits, so without this one caller would keep a thread to itself.
        if load.callers > load.threads {
            tokio::task::yield_now().await;
            now = Instant::now();
        }
    }
}

fn broken(why: impl std::fmt::Display) -> Error {
    ErrorKind::Limit.because(format!("the benchmark could not go on: {why}"))
}

impl Measurement {
    fn new() -> Result<Self> {
        Ok(Self {
            latencies: Histogram::new(PRECISION).map_err(broken)?,
            elapsed: Duration::ZERO,
            failures: 0,
            first_failure: None,
            breakdown: None,
            to_saved: None,
        })
    }

    pub fn calls_per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }

    /// The median, the 99th percentile and the maximum.
    pub fn latencies(&self) -> [Duration; 3] {
        [0.5, 0.99, 1.0]
            .map(|quantile| Duration::from_nanos(self.latencies.value_at_quantile(quantile)))
    }

    pub fn to_map(&self, slug: &str) -> Map {
        let [p50, p99, max] = self
            .latencies()
            .map(|latency| latency.as_nanos() as f64 / 1e6);
        let mut fields = map! {
            "slug" => slug,
            "calls" => self.latencies.len() as usize,
            "failures" => self.failures,
            "calls_per_second" => (self.calls_per_second() * 10.0).round() / 10.0,
            "p50_ms" => p50,
            "p99_ms" => p99,
            "max_ms" => max,
        };
        if let Some(breakdown) = &self.breakdown {
            fields.insert("profile", breakdown.to_value());
        }
        fields.extend(self.to_saved.map(|ratio| ("to_saved", ratio)));
        fields
    }
}
