//! Counts calls and their latencies, by node.

mod exposition;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

use crate::database::runs::Cause;
use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;

/// The histogram's upper bounds in microseconds, from a small Lua call to the default deadline.
const BOUNDS: [u64; 16] = [
    10, 25, 100, 250, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 10_000_000,
];

/// What started a call, as the metrics' label `trigger` names it.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TriggerLabel {
    Api,
    Hook,
    Route,
    View,
    #[strum(transparent)]
    Run(Cause),
}

/// A list, since most nodes are only ever started in one or two ways.
type ByTrigger = Vec<(TriggerLabel, Series)>;

/// Each thread counts in a table of its own, whose lock only a scrape ever shares.
pub(crate) struct Metrics {
    runtime: Runtime,
    shards: ThreadLocal<Shard>,
}

/// Aligned so that two threads' locks are never on one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<HashMap<CompactString, ByTrigger>>);

#[derive(Default)]
struct Series {
    /// How many calls fell under each of `BOUNDS` and over the one before. The last counts the rest.
    buckets: [u64; BOUNDS.len() + 1],
    time: Duration,
    errors: Vec<(ErrorKind, u64)>,
}

impl Metrics {
    pub fn new(runtime: Runtime) -> Self {
        let shards = ThreadLocal::new();
        Self { runtime, shards }
    }

    /// Counts one call of `slug` or `slug:section`, unless there is no such node.
    pub fn count<T>(
        &self,
        target: &str,
        trigger: TriggerLabel,
        started: Instant,
        outcome: &Result<T>,
    ) {
        let (slug, _) = self.runtime.store().split_address(target);
        let failure = outcome.as_ref().err().map(|error| error.kind());
        let time = started.elapsed();
        let mut table = self.shards.get_or_default().0.lock();
        if let Some(node) = table.get_mut(slug) {
            series_of(node, trigger).add(time, failure);
        } else if failure.is_none() || self.runtime.store().exists(slug) {
            series_of(table.entry(slug.into()).or_default(), trigger).add(time, failure);
        }
    }

    /// Drops the counts of the nodes that no longer exist.
    fn forget_deleted_nodes(&self) {
        let mut deleted = BTreeSet::new();
        for shard in &self.shards {
            deleted.extend(shard.0.lock().keys().cloned());
        }
        deleted.retain(|slug| !self.runtime.store().exists(slug));
        for shard in &self.shards {
            shard.0.lock().retain(|slug, _| !deleted.contains(slug));
        }
    }

    /// Each series that has counted something, by slug and trigger.
    fn totals(&self) -> BTreeMap<(CompactString, &'static str), Series> {
        let mut totals = BTreeMap::<_, Series>::new();
        for shard in &self.shards {
            for (slug, node) in shard.0.lock().iter() {
                for (trigger, series) in node {
                    let total = totals.entry((slug.clone(), trigger.into())).or_default();
                    total.merge(series);
                }
            }
        }
        totals
    }
}

fn series_of(node: &mut ByTrigger, trigger: TriggerLabel) -> &mut Series {
    let known = node.iter().position(|(label, _)| *label == trigger);
    let at = known.unwrap_or_else(|| {
        node.push((trigger, Series::default()));
        node.len() - 1
    });
    &mut node[at].1
}

impl Series {
    fn add(&mut self, time: Duration, failure: Option<ErrorKind>) {
        let is_past = |bound: &&u64| time > Duration::from_micros(**bound);
        self.buckets[BOUNDS.iter().take_while(is_past).count()] += 1;
        self.time += time;
        if let Some(kind) = failure {
            self.add_errors(kind, 1);
        }
    }

    fn add_errors(&mut self, kind: ErrorKind, more: u64) {
        match self.errors.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += more,
            None => self.errors.push((kind, more)),
        }
    }

    fn merge(&mut self, other: &Self) {
        for (count, more) in self.buckets.iter_mut().zip(other.buckets) {
            *count += more;
        }
        self.time += other.time;
        for (kind, more) in &other.errors {
            self.add_errors(*kind, *more);
        }
    }

    fn calls(&self) -> u64 {
        self.buckets.iter().sum()
    }
}
