//! What a site does only for a worker, which outlives plans and takes single calls too.

use super::{Job, Outcome, Site};
use crate::engines::Context;
use crate::error::Result;
use crate::formats::json;
use crate::node::Parameter;
use crate::plan::fields::refuse;
use crate::runtime::{Call, Intent, Parameters, Shape};
use crate::value::{Key, Map, Value};

/// A call as a job's inputs. Text stays text, to be typed where the node runs.
pub(in crate::plan) fn call_as_inputs(target: &str, params: Parameters) -> Map {
    let entry = |(key, parameter): (Key, Parameter)| match parameter {
        Parameter::Text(text) => map! {"key" => key.as_str(), "text" => text},
        Parameter::Value(value) => map! {"key" => key.as_str(), "value" => value},
    };
    map! {"target" => target, "params" => params.into_iter().map(entry).collect::<Value>()}
}

fn call_in(inputs: &Map) -> Option<(&str, Parameters)> {
    let entry = |entry: &Value| {
        let parameter = match entry.get("text") {
            Some(text) => Parameter::Text(text.as_str()?.to_owned()),
            None => Parameter::Value(entry.get("value")?.clone()),
        };
        Some((entry.get("key")?.as_str()?.into(), parameter))
    };
    let params = inputs.get("params")?.as_list()?.iter().map(entry);
    Some((
        inputs.get("target")?.as_str()?,
        params.collect::<Option<_>>()?,
    ))
}

impl Site {
    /// Reads every secret now, so that each is masked even in a job that wasn't given it.
    pub(in crate::plan) async fn learn_secrets(&self, another: Option<&str>) {
        let another = another.map(str::to_owned);
        let reading = self.with_keyring(move |it| Ok(it.fill_all(another.as_deref())));
        for error in reading.await.unwrap_or_default() {
            tracing::warn!("{error}");
        }
    }

    /// The data is the reply's envelope, or its markdown if that was asked for.
    pub(in crate::plan) async fn call(&self, job: &Job) -> Outcome {
        let mut outcome = self.conclude(self.try_call(job)).await;
        outcome.attempts = 1;
        outcome
    }

    async fn try_call(&self, job: &Job) -> Result<Outcome> {
        let (target, params) = call_in(&job.inputs).ok_or_else(|| refuse("this is not a call"))?;
        // As in any call, a node gets what `nodes:` has for it, and that may be nothing.
        let credentials = &self.keyring.credentials;
        let chosen = credentials.choose(&job.tool, None, &job.execution);
        let context = Context {
            credentials: self.fill(chosen.unwrap_or_default()).await?,
            ..Context::default()
        };
        let call = Call {
            intent: Intent::Call,
            shape: Shape::Json,
            context: &context,
            timeout: job.execution.timeout,
            ..Call::new(target, params)
        };
        let bundle_runtime = self.bundle_runtime(&job.texts)?;
        let reply = call.run(&bundle_runtime.runtime).await?;
        Ok(match reply.markdown() {
            Some(markdown) => Outcome {
                logs: reply.logs().to_vec(),
                ..Outcome::ok(markdown.into())
            },
            None => Outcome::ok(json::parse(&reply.to_json(), usize::MAX)?),
        })
    }
}
