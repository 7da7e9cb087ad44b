//! A direct call: a Lua fence calls another that only computes, and gets its result without a wait.
//!
//! The callee runs in a VM of its own, as always, but on the caller's stack, with no way to reach
//! outside. If it tries to, or prints, fails or takes long, the attempt is dropped, which no one can
//! see, and the call is made in the ordinary way. So errors, waits and limits have no code here.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, ready};

use super::call_state::{CallState, DirectCalls};
use super::vm::Stack;
use super::waits::Return;
use super::{LUA, LuaEngine};
use crate::engines::{Answer, Argument, Code, Context, Form, Host, Job, Logs};
use crate::error::{ErrorKind, Result};
use crate::node::{Module, Parameter};
use crate::value::Value;

/// An attempt ends with its time slice. Where it can't be paused, it is stopped after this long.
const MAX_TIME: Duration = Duration::from_millis(20);
/// A caller with less time than this can't spare an attempt that fails.
const MIN_TIME_LEFT: Duration = Duration::from_millis(500);
/// After an attempt has failed, this many calls of its fence are ordinary ones.
const CALLS_SKIPPED: u16 = 2000;

/// By fence, how many calls are still to be skipped. Fences that share a counter only lose speed.
pub(super) struct Backoff([AtomicU16; 1024]);

impl Default for Backoff {
    fn default() -> Self {
        Self([const { AtomicU16::new(0) }; 1024])
    }
}

impl DirectCalls for LuaEngine {
    fn attempt(&self, stack: &mut Stack, caller: &CallState) -> Option<Return> {
        let target = str::from_utf8(stack.argument_string(1)?).ok()?;
        let (node, position) = caller.job.host.direct_callee(target)?;
        let fence = &node.fences()[position];
        fence.dialect.filter(|it| std::ptr::eq(*it, &LUA.dialect))?;
        let skips = &self.backoff.0[fence.id as usize % self.backoff.0.len()];
        if let Some(fewer) = skips.load(Relaxed).checked_sub(1) {
            skips.store(fewer, Relaxed);
            return None;
        }

        let (limits, defaults) = (&self.services.limits, node.config().ok()?.value);
        let given = stack.plain_parameters(stack.argument(2), limits)?;
        let are_ordinary = given.entries().all(|(key, value)| {
            !Parameter::is_reserved(key)
                && Parameter::is_plain(key, value.is_text_or_table(), defaults)
        });
        let now = Instant::now();
        if !are_ordinary
            || stack.watch().turn_is_over(now)
            || now + MIN_TIME_LEFT > caller.job.deadline
        {
            return None;
        }

        let host = ClosedHost {
            outer: caller.job.host,
            was_asked: AtomicBool::new(false),
        };
        let job = Job {
            code: Code::of(&node, fence),
            body: &Value::Null,
            config: defaults,
            unbuilt: None,
            context: Context::NONE,
            deadline: now + MAX_TIME,
            nested: true,
            form: Form::Tree,
            logs: &Logs::new(0),
            host: &host,
            ..*caller.job
        };
        let call = CallState::new(&job, caller.services, caller.functions, self);
        let mut machine = self.pool.take_idle()?;
        let Some(succeeded) = machine.run_directly(&call, given) else {
            skips.store(CALLS_SKIPPED, Relaxed);
            return None;
        };
        let is_good = succeeded && !call.printed.get() && !host.was_asked.load(Relaxed);
        let result = machine.end_directly(&call, is_good.then_some(&mut *stack));
        self.pool.give_back(machine, limits);
        if result.is_none() {
            stack.truncate(stack.argument_count());
            skips.store(CALLS_SKIPPED, Relaxed);
        } else if let Some(trace) = caller.job.host.trace() {
            trace.add_leaf(node.slug(), now);
        }
        result
    }
}

/// Finds modules, and refuses every function.
struct ClosedHost<'a> {
    outer: &'a dyn Host,
    was_asked: AtomicBool,
}

impl ClosedHost<'_> {
    fn refuse(&self) -> Result<Answer> {
        self.was_asked.store(true, Relaxed);
        Err(ErrorKind::Unavailable.because("a direct call has no functions"))
    }
}

impl Host for ClosedHost<'_> {
    fn call_at_once(&self, _: usize, _: &mut Vec<Argument>) -> Option<Result<Answer>> {
        Some(self.refuse())
    }

    fn call(&self, _: usize, _: Vec<Argument>) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(ready(self.refuse()))
    }

    fn module(&self, name: &str) -> Result<Arc<Module>> {
        self.outer.module(name)
    }
}
