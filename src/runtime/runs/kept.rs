//! The calls that become runs: those with `_background`, and those of a node that has `keep`.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::Attempt;
use super::ending::End;
use super::start::require_explicit;
use crate::database::runs::{Cause, Run};
use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::{Tape, read_boolean};
use crate::node::{Node, Parameter};
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::runtime::{Call, Given, Intent, Runtime};
use crate::value::Map;

const OPTION: &str = "_background";

/// How long a caller waits for its run's start to be recorded, and again for its end.
const RECORD_TIMEOUT: Duration = Duration::from_secs(5);

type Called = Result<(Outcome, Option<String>)>;

impl Runtime {
    #[inline]
    pub(in crate::runtime) fn is_run(&self, node: &Node, given: &Given, scope: Scope<'_>) -> bool {
        let has_keep = || node.metadata().is_ok_and(|it| it.keep.written.is_some());
        given.iter().any(|(key, _)| key == OPTION) || (has_keep() && self.is_kept(node, scope))
    }

    /// Whether `keep` makes this call a run. A run's calls of its own node are part of it instead.
    #[cold]
    fn is_kept(&self, node: &Node, scope: Scope<'_>) -> bool {
        let is_inside = (scope.session.run.as_ref()).is_some_and(|run| run.slug == node.slug());
        let keeps = || (node.metadata()).is_ok_and(|it| it.keep.or_warn(node.slug()).is_some());
        scope.explicit
            && !is_inside
            && node.is_meant_to_run()
            && self.check_has_runs().is_ok()
            && keeps()
    }

    /// The call's body is among its parameters already, unless it is `unbuilt`.
    pub(in crate::runtime) fn call_as_run<'a>(
        &'a self,
        mut call: Call<'a>,
        unbuilt: Option<&'a Tape<'a>>,
        node: NodeRef,
        scope: Scope<'a>,
    ) -> BoxFuture<'a, Called> {
        call.body = None;
        if let Some(body) = unbuilt {
            call.params = Parameter::all_of(body.entries().into_map());
        }
        match take_option(&mut call.params) {
            Ok(true) => Box::pin(self.call_in_background(call, node, scope)),
            Ok(false) if self.is_kept(&node, scope) => Box::pin(self.call_kept(call, node, scope)),
            Ok(false) => Box::pin(self.call_within(call, scope)),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }

    async fn call_in_background(&self, call: Call<'_>, node: NodeRef, scope: Scope<'_>) -> Called {
        if call.intent == Intent::Read {
            return Err(ErrorKind::BadRequest.because("`_background` needs a POST"));
        }
        require_explicit(OPTION, scope)?;
        let run = self.queue_run(call.target, call.params, Duration::ZERO, scope.deadline);
        let run = run.await?;
        let fence = Self::entry_of(&node, &run.section)?;
        let source = Source {
            is_queued: true,
            ..Source::new(&node, &run.section, fence, Map::new(), Map::new())
        };
        let output = Output::Tree(map! {"id" => run.id, "status" => run.status.name()}.into());
        Ok((Outcome { output, source }, None))
    }

    async fn call_kept(&self, call: Call<'_>, node: NodeRef, scope: Scope<'_>) -> Called {
        let cause = match call.context.request.is_none() {
            true => Cause::Call,
            false => Cause::Webhook,
        };
        let mut run = Run::new(call.target, cause)?;
        Self::entry_of(&node, &run.section).map_err(|error| error.in_node(&run.slug))?;
        let stored = self.store_parameters(&node, &call.params, &mut run)?;
        let mut attempt = Attempt::new(self, run, stored.into());
        let left = scope.deadline.saturating_duration_since(Instant::now());
        let deadline = Instant::now() + RECORD_TIMEOUT.min(left / 2);
        attempt.write_start(deadline, |_| Ok(true)).await;

        let (outer, session) = (scope.session, attempt.session());
        session.learn_secrets(|own| own.include(&outer.secrets.lock()));
        let scope = Scope {
            session: &session,
            ..scope
        };
        let never_cut_off = std::future::pending();
        let called = attempt.supervise(self.call_within(call, scope), never_cut_off);
        let called = called.await;
        outer.learn_secrets(|own| own.include(&session.secrets.lock()));
        (session.logs.take().iter()).for_each(|line| outer.logs.push(line));
        drop(session);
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

fn take_option(given: &mut Given) -> Result<bool> {
    let text = match given.extract_if(.., |(key, _)| key == OPTION).last() {
        None => return Ok(false),
        Some((_, Parameter::Text(text))) => text,
        Some((_, Parameter::Value(value))) => value.to_text().into_owned(),
    };
    let refusal =
        || ErrorKind::BadRequest.because(format!("`{OPTION}` is true or false, not `{text}`"));
    read_boolean(&text).ok_or_else(refusal)
}
