//! `runs`: background runs and alerts.

use super::arguments::{FromArgument, Mismatch};
use super::entry::answer;
use super::{Caller, Function};
use crate::engines::{Effect, Passing, Reach};
use crate::error::Result;
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("runs.start", Effect::Writes, Reach::Nodes)
            .summary("Queues a call of a node, and gives the run's id once that is on disk.")
            .takes("options", "{ delay?: number|string }?")
            .returns("string")
            .async_body(
                ["target", "params", "options"],
                |caller, (target, params, options)| answer(start(caller, target, params, options)),
            ),
        Function::declare("runs.get", Effect::Reads, Reach::Nodes)
            .summary("A run, or nil if none has this id any more.")
            .returns("table?")
            .async_body(["id"], |caller, (id,): (String,)| {
                answer(async move { caller.runtime().runs().find(&id).await })
            }),
        Function::declare("runs.alert", Effect::Writes, Reach::Nodes)
            .summary("Counts a failure of the key, or without a problem a success.")
            .takes("problem", "string?")
            .takes("options", "{ silent?: number|string }?")
            .async_body(
                ["key", "problem", "options"],
                |caller, (key, problem, options)| answer(alert(caller, key, problem, options)),
            ),
    ]
}

async fn start(caller: &Caller<'_>, target: String, params: Map, options: Map) -> Result<Value> {
    let (runs, target) = (caller.runtime().runs(), caller.qualify(&target));
    runs.start(&target, params, options, caller.scope).await
}

/// Text that may quote a device's reply, and so needn't be UTF-8.
struct Problem(String);

impl FromArgument for Problem {
    const PASSING: Passing = Passing::Bytes;
    const LUA_TYPE: &'static str = "string";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        String::from_value(value).map(Self)
    }
}

async fn alert(
    caller: &Caller<'_>,
    key: String,
    problem: Option<Problem>,
    options: Map,
) -> Result<Value> {
    let problem = problem.map(|Problem(text)| text);
    let (runs, slug) = (caller.runtime().runs(), caller.node.slug());
    runs.count_for_alert(slug, key, problem, options, caller.scope)
        .await
}
