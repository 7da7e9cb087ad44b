//! The outermost call of a request or a run, and its trace for `_trace`, `--slow` and a profile.

use std::time::Instant;

use super::Call;
use super::parameters::{TRACE_OPTION, is_on, text_of};
use crate::error::{ErrorKind, Result};
use crate::node::Parameter;
use crate::profile;
use crate::runtime::Reply;
use crate::runtime::scope::{RequestState, Scope};
use crate::trace::{Timing, Trace};
use crate::value::{Key, Value};

impl Call<'_> {
    /// Takes `_trace` out of the parameters, and gives whether it was on.
    #[inline]
    pub(super) fn take_trace_option(&mut self) -> Result<bool> {
        let is_in_body = (self.body).is_some_and(|body| {
            (body.entries().keys()).any(|(key, _)| key == TRACE_OPTION.as_bytes())
        });
        match is_in_body || self.params.iter().any(|(key, _)| key == TRACE_OPTION) {
            true => self.read_trace_option(),
            false => Ok(false),
        }
    }

    #[cold]
    fn read_trace_option(&mut self) -> Result<bool> {
        if let Some(body) = self.body.take() {
            (self.params).splice(..0, Parameter::all_of(body.entries().into_map()));
        }
        let mut wants_trace = false;
        for (key, given) in self.params.extract_if(.., |(key, _)| key == TRACE_OPTION) {
            wants_trace = is_on(&key, &text_of(given))?;
        }
        if wants_trace && !self.rights.is_admin() {
            return Err(self
                .rights
                .refusal("the right `admin`, which a trace needs"));
        }
        let has_other_reply = |(key, given): &(Key, Parameter)| {
            let text = || text_of(given.clone());
            (key == "_format" && text().eq_ignore_ascii_case("markdown"))
                || (key == "_background" && is_on("", &text()) == Ok(true))
        };
        if wants_trace && self.params.iter().any(has_other_reply) {
            let message = "a trace comes with the data, so not with markdown or a background run";
            return Err(ErrorKind::BadRequest.because(message));
        }
        Ok(wants_trace)
    }
}

impl Scope<'_> {
    /// Makes the call that this scope's request is for.
    pub(super) async fn answer(self, call: Call<'_>, wants_trace: bool) -> Result<Reply> {
        let (request, target) = (self.request, call.target);
        let is_traced = wants_trace || self.runtime().policy().slow.is_some() || profile::is_on();
        let root = is_traced.then(|| (Trace::default(), Instant::now()));
        let scope = Scope {
            trace: root.as_ref().map(|(children, _)| children),
            ..self
        };
        let called = scope.call(call).await;
        let trace = root.and_then(|(children, started)| {
            let step = children.into_timing(
                self.runtime().store().split_address(target).0.into(),
                started,
            );
            request.report(step, wants_trace)
        });
        match called {
            Ok((outcome, markdown)) => Ok(Reply {
                outcome,
                markdown,
                logs: request.take_logs(),
                trace: trace.map(Box::new),
            }),
            Err(error) => Err(request.fail(error).with_trace(trace)),
        }
    }
}

impl RequestState<'_> {
    /// Logs a slow call, and gives the trace for the reply if that was asked for.
    fn report(&self, step: Timing, wants_trace: bool) -> Option<Value> {
        let tree = || step.to_value(&|name| self.mask(name));
        if (self.runtime.policy().slow).is_some_and(|limit| step.time > limit) {
            let (slug, ms) = (step.name.as_str(), step.milliseconds());
            tracing::warn!(slug, ms, trace = %tree(), "a slow call");
        }
        let trace = wants_trace.then(tree);
        if profile::is_on() {
            profile::count_steps(step.children);
        }
        trace
    }
}
