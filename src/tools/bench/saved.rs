//! A run that was saved, for a later one to be compared with.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde::Deserialize;

use crate::error::{ErrorKind, Result};
use crate::formats::hex;
use crate::node::Parameter;
use crate::runtime::Parameters;

/// What two runs must share for their rates to be comparable.
#[derive(Deserialize)]
pub(crate) struct Conditions {
    pub concurrency: usize,
    pub threads: usize,
    pub over_http: bool,
    pub params_sha256: String,
}

#[derive(Deserialize)]
struct SavedRun {
    #[serde(flatten)]
    conditions: Conditions,
    nodes: Vec<SavedNode>,
}

#[derive(Deserialize)]
struct SavedNode {
    slug: String,
    calls_per_second: f64,
}

/// Stands for the parameters, which may be large or secret. Their order doesn't count.
pub(crate) fn fingerprint(params: &Parameters) -> String {
    let texts = params.iter().map(|(key, parameter)| match parameter {
        Parameter::Text(text) => (key.as_str(), text.into()),
        Parameter::Value(value) => (key.as_str(), value.to_text()),
    });
    let by_name: BTreeMap<_, _> = texts.collect();
    let sorted = serde_json::to_vec(&by_name).unwrap_or_default();
    hex(digest(&SHA256, &sorted).as_ref())
}

/// The rate of each node in a saved run, which must have been made under the same conditions.
pub(crate) fn saved_rates(text: &str, slugs: &[String], now: &Conditions) -> Result<Vec<f64>> {
    let unfit = |message: String| ErrorKind::BadRequest.because(message);
    let saved: SavedRun = serde_json::from_str(text)
        .map_err(|why| unfit(format!("this is not a run that --save wrote: {why}")))?;
    if let Some(difference) = difference(&saved.conditions, now) {
        let hint = "repeat its options, or save a new run";
        return Err(unfit(format!("this run was made {difference}")).with_hint(hint));
    }
    let rate_of = |slug: &String| {
        let is_timed = |node: &&SavedNode| node.slug == *slug && node.calls_per_second > 0.0;
        let node = saved.nodes.iter().find(is_timed);
        node.map(|node| node.calls_per_second)
            .ok_or_else(|| unfit(format!("this run has no rate for `{slug}`")))
    };
    slugs.iter().map(rate_of).collect()
}

fn difference(then: &Conditions, now: &Conditions) -> Option<String> {
    if then.concurrency != now.concurrency {
        Some(format!("with --concurrency {}", then.concurrency))
    } else if then.threads != now.threads {
        Some(format!("with --threads {}", then.threads))
    } else if then.over_http != now.over_http {
        let word = if then.over_http { "with" } else { "without" };
        Some(format!("{word} --server"))
    } else {
        (then.params_sha256 != now.params_sha256).then(|| "with other parameters".to_owned())
    }
}
