//! Runs Lua fences, in sandboxed VMs that each thread keeps warm.
//!
//! From the bottom up, each using only those before it: `vm`, `waits`, `call_state`, `failure`,
//! `chunks`, `guards`, `library`, `sharing`, `sandbox`, `machine`, `pool`, and the engine, in this
//! file and in `direct`.

mod call_state;
mod chunks;
mod direct;
mod failure;
mod guards;
mod library;
mod machine;
mod pool;
mod run_queue;
mod sandbox;
mod sharing;
mod syntax;
#[cfg(test)]
mod tests;
mod vm;
mod waits;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::{BoxFuture, poll_immediate};

use self::call_state::CallState;
use self::machine::{Machine, Progress};
use self::pool::Pool;
use self::run_queue::RunQueue;
use self::vm::Vm;
use self::waits::{InFlight, Return, Wait};
use super::{BuiltIn, Code, Engine, Job, Product, Reach, Services, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::node::code::Script;
use crate::node::{Body, Dialect, Module};
use crate::profile::Stage;
use crate::system::batches::{is_only_thread, let_others_go_first};

pub(super) static LUA: BuiltIn = BuiltIn {
    dialect: Dialect {
        syntax: Some(syntax::SYNTAX),
        connection: Some("agent"),
        ..Dialect::new(&["lua"], Body::Code)
    },
    make: |parts| {
        Arc::new(LuaEngine {
            services: parts.services.clone(),
            settings: parts.settings.clone(),
            pool: Pool::default(),
            run_queue: Default::default(),
            backoff: Default::default(),
        })
    },
};

struct LuaEngine {
    services: Arc<Services>,
    settings: Settings,
    pool: Pool,
    run_queue: RunQueue,
    backoff: direct::Backoff,
}

impl Engine for LuaEngine {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(async move {
            let mut machine = match self.pool.take_idle() {
                Some(machine) => machine,
                None => Box::pin(self.pool.take_in_turn(&self.settings, job.deadline)).await?,
            };
            let mut call = CallState::new(job, &self.services, &self.settings.functions, self);
            let mut in_flight = InFlight::new();
            let mut progress = machine.start(&call);
            loop {
                match progress {
                    Progress::Paused => {
                        pause(&mut machine, &mut call, &mut in_flight, &self.run_queue).await?
                    }
                    Progress::Finished(outcome) => {
                        self.pool.give_back(machine, &self.services.limits);
                        return outcome
                            .map(Product::from)
                            .map_err(|error| call.explain(error));
                    }
                }
                progress = machine.resume(&call);
            }
        })
    }

    fn check_quickly(&self, code: Code<'_>) -> Result<()> {
        check(code, &self.services.limits)
    }

    fn builds_json(&self) -> bool {
        true
    }
}

fn check(code: Code<'_>, limits: &Limits) -> Result<()> {
    let mut vm = Vm::bare()?;
    vm.watch()
        .heap
        .set_limit(limits.lua_memory, 0, limits.calls);
    vm.watch().set_deadline(Instant::now() + limits.timeout);
    let compiled = vm.enter(|stack| chunks::compile(stack, code));
    failure::check_stop(vm.watch(), code.slug, limits)?;
    compiled.map(drop)
}

/// Checks the syntax of the module that `require` knows by this name.
pub(crate) fn check_module(name: &str, module: &Module, limits: &Limits) -> Result<()> {
    let code = Code {
        id: module.id,
        slug: name,
        fence_type: LUA.dialect.name(),
        text: chunks::code_of(module),
        first_line: 1,
    };
    check(code, limits).map_err(|error| {
        let (line, why) = (error.line().unwrap_or(1), error.message());
        (error.kind()).because(format!("the module `{name}`, line {line}: {why}"))
    })
}

pub(crate) fn script_of(module: &Module) -> Script<'_> {
    Script::new(&syntax::SYNTAX, &module.text, 1)
}

/// Answers what the fence is waiting for, if anything, and lets other tasks have their turn.
async fn pause<'a>(
    machine: &mut Machine,
    call: &mut CallState<'a>,
    in_flight: &mut InFlight<'a>,
    run_queue: &RunQueue,
) -> Result<()> {
    let job = call.job;
    machine.watch().release_surplus();
    if let Some((wait, line)) = call.wait.take() {
        let (mut work, reach) = match wait {
            Wait::Call(number, arguments) => {
                let reach = call.functions[number].reach;
                (job.host.call(number, arguments), Some(reach))
            }
            Wait::Any => {
                let waits = call.waits.get_mut().get_or_insert_default();
                let any: BoxFuture<'_, _> = Box::pin(waits.any(in_flight, job.host));
                (any, None)
            }
        };
        let is_waiting = reach.is_some_and(|reach| reach != Reach::Nodes);
        let _stage = is_waiting.then(|| Stage::Waiting.mark());
        // Letting other calls reach this point first groups their outgoing requests, and later
        // their answers, which takes less time than handling each alone.
        if matches!(reach, None | Some(Reach::Outside)) {
            let_others_go_first(is_only_thread()).await;
        }
        // Most requests are answered at once, and need no timer.
        let answer = match poll_immediate(&mut work).await {
            Some(answer) => answer,
            None => {
                let answer = tokio::time::timeout_at(job.deadline.into(), work).await;
                let_others_go_first(is_only_thread()).await;
                machine.watch().begin_turn();
                answer.unwrap_or_else(|_| Err(Error::timed_out()))
            }
        };
        let now = Instant::now();
        if now >= job.deadline {
            // Prefer a nested call's own timeout error, which names the line that took the time.
            let nested = answer.err().filter(|why| why.kind() == ErrorKind::Timeout);
            let error = nested.unwrap_or_else(Error::timed_out);
            return Err(failure::place(error, job.code.slug, line));
        }
        if let Err(error) = &answer
            && error.stops_view()
        {
            return Err(failure::place(error.clone(), job.code.slug, line));
        }
        call.answer.set(Some(answer.map(Return::from)));
        if !machine.watch().turn_is_over(now) {
            return Ok(());
        }
    }
    Box::pin(run_queue.next_slice(job.deadline)).await;
    machine.watch().begin_turn();
    Ok(())
}
