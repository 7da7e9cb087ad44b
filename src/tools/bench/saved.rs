//! A run that was saved, for a later one to be compared with.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde::Deserialize;

use crate::error::{ErrorKind, Result};
use crate::formats::hex;
use crate::node::Parameter;
use crate::runtime::Given;

/// What two runs must share for their rates to be comparable.
#[derive(Deserialize)]
pub(crate) struct Conditions {
    pub concurrency: usize,
    pub threads: usize,
    pub over_http: bool,
    pub params_sha256: String,
}

#[derive(Deserialize)]
pub(crate) struct SavedRun {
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
pub(crate) fn fingerprint(params: &Given) -> String {
    let texts = params.iter().map(|(key, parameter)| match parameter {
        Parameter::Text(text) => (key.as_str(), text.into()),
        Parameter::Value(value) => (key.as_str(), value.to_text()),
    });
    let sorted = serde_json::to_vec(&texts.collect::<BTreeMap<_, _>>()).unwrap_or_default();
    hex(digest(&SHA256, &sorted).as_ref())
}

impl SavedRun {
    /// Fails unless the run was made under the same conditions.
    pub fn parse(text: &str, now: &Conditions) -> Result<Self> {
        let saved: Self = serde_json::from_str(text).map_err(|why| {
            ErrorKind::BadRequest.because(format!("this is not a run that --save wrote: {why}"))
        })?;
        let then = &saved.conditions;
        let difference = if then.concurrency != now.concurrency {
            format!("with --concurrency {}", then.concurrency)
        } else if then.threads != now.threads {
            format!("with --threads {}", then.threads)
        } else if then.over_http != now.over_http {
            format!(
                "{} --server",
                if then.over_http { "with" } else { "without" }
            )
        } else if then.params_sha256 != now.params_sha256 {
            "with other parameters".to_owned()
        } else {
            return Ok(saved);
        };
        Err(ErrorKind::BadRequest
            .because(format!("this run was made {difference}"))
            .with_hint("repeat its options, or save a new run"))
    }

    pub fn rate_of(&self, slug: &str) -> Result<f64> {
        let mut timed = self.nodes.iter().filter(|node| node.calls_per_second > 0.0);
        match timed.find(|node| node.slug == slug) {
            Some(node) => Ok(node.calls_per_second),
            None => {
                Err(ErrorKind::BadRequest.because(format!("this run has no rate for `{slug}`")))
            }
        }
    }
}
