//! The calls that become runs: those with `_background`, and those of a node that has `keep`.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::Attempt;
use super::ending::End;
use crate::database::runs::{Cause, Run};
use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::{Tape, read_boolean};
use crate::node::{Node, Parameter};
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::runtime::{Call, Intent, Parameters, entry_of};
use crate::value::Map;

const OPTION: &str = "_background";

/// How long a caller waits for its run's start to be recorded, and again for its end.
const RECORD_TIMEOUT: Duration = Duration::from_secs(5);

type Called = Result<(Outcome, Option<String>)>;

impl<'a> Scope<'a> {
    #[inline]
    pub(in crate::runtime) fn is_run(self, node: &Node, given: &Parameters) -> bool {
        let has_keep = || node.metadata().is_ok_and(|it| it.keep.written.is_some());
        given.iter().any(|(key, _)| key == OPTION) || (has_keep() && self.is_recorded(node))
    }

    /// Whether `keep` makes this call a run. A run's calls of its own node are part of it instead.
    #[cold]
    fn is_recorded(self, node: &Node) -> bool {
        let is_inside = (self.request.run.as_ref()).is_some_and(|run| run.slug == node.slug());
        let keeps = || (node.metadata()).is_ok_and(|it| it.keep.or_warn(node.slug()).is_some());
        self.explicit
            && !is_inside
            && node.is_meant_to_run()
            && self.runtime().runs().check_available().is_ok()
            && keeps()
    }

    /// The call's body is among its parameters already, unless it is `unbuilt`.
    pub(in crate::runtime) fn call_as_run(
        self,
        mut call: Call<'a>,
        unbuilt: Option<&'a Tape<'a>>,
        node: NodeRef,
    ) -> BoxFuture<'a, Called> {
        call.body = None;
        if let Some(body) = unbuilt {
            call.params = Parameter::all_of(body.entries().into_map());
        }
        match take_option(&mut call.params) {
            Ok(true) => Box::pin(self.call_in_background(call, node)),
            Ok(false) if self.is_recorded(&node) => Box::pin(self.call_recorded(call, node)),
            Ok(false) => Box::pin(self.call(call)),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }

    async fn call_in_background(self, call: Call<'_>, node: NodeRef) -> Called {
        if call.intent == Intent::Read {
            return Err(ErrorKind::BadRequest.because("`_background` needs a POST"));
        }
        self.require_explicit(OPTION)?;
        let runs = self.runtime().runs();
        let caller = self.request.rights.name();
        let run = runs.queue(
            call.target,
            call.params,
            caller,
            Duration::ZERO,
            self.deadline,
        );
        let run = run.await?;
        let fence = entry_of(&node, &run.section)?;
        let source = Source {
            is_queued: true,
            ..Source::new(&node, &run.section, fence, Map::new(), Map::new())
        };
        let output = Output::Tree(map! {"id" => run.id, "status" => run.status.name()}.into());
        Ok((Outcome { output, source }, None))
    }

    async fn call_recorded(self, call: Call<'_>, node: NodeRef) -> Called {
        let cause = match call.context.request.is_none() {
            true => Cause::Call,
            false => Cause::Webhook,
        };
        let mut run = Run::of(self.runtime().store().split_address(call.target), cause)?;
        run.caller = self.request.rights.name().map(String::from);
        entry_of(&node, &run.section).map_err(|error| error.in_node(&run.slug))?;
        let runs = self.runtime().runs();
        let stored = runs.store_parameters(&node, &call.params, &mut run)?;
        let mut attempt = Attempt::new(self.runtime(), run, stored.into());
        let left = self.deadline.saturating_duration_since(Instant::now());
        let deadline = Instant::now() + RECORD_TIMEOUT.min(left / 2);
        attempt.write_start(deadline, |_| Ok(true)).await;

        let (outer, mut request) = (self.request, attempt.request());
        request.rights = outer.rights;
        request.learn_secrets(|own| own.include(&outer.secrets.lock()));
        let scope = Scope {
            request: &request,
            ..self
        };
        let never_cut_off = std::future::pending();
        let called = attempt.supervise(scope.call(call), never_cut_off);
        let called = called.await;
        outer.learn_secrets(|own| own.include(&request.secrets.lock()));
        (request.logs.take().iter()).for_each(|line| outer.logs.push(line));
        drop(request);
        let end = match &called {
            Ok(Ok((outcome, _))) => End::Ok(outcome.output.clone()),
            Ok(Err(error)) => End::Failed(error.clone()),
            Err(end) => end.clone(),
        };
        let recording = tokio::spawn(attempt.end(end, true).recording);
        let _goes_on_by_itself = tokio::time::timeout(RECORD_TIMEOUT, recording).await;
        called.unwrap_or_else(|_| Err(super::ending::cancelled()))
    }
}

fn take_option(given: &mut Parameters) -> Result<bool> {
    let text = match given.extract_if(.., |(key, _)| key == OPTION).last() {
        None => return Ok(false),
        Some((_, Parameter::Text(text))) => text,
        Some((_, Parameter::Value(value))) => value.to_text().into_owned(),
    };
    let refusal =
        || ErrorKind::BadRequest.because(format!("`{OPTION}` is true or false, not `{text}`"));
    read_boolean(&text).ok_or_else(refusal)
}
