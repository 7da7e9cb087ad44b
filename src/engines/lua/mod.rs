//! Runs Lua fences, in sandboxed VMs that each thread keeps warm.

mod chunks;
mod failure;
mod guards;
mod library;
mod machine;
mod pattern;
mod pool;
mod sandbox;
mod scope;
#[cfg(test)]
mod tests;
mod vm;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::{Either, poll_immediate};

use self::library::{Reply, Wait};
use self::machine::{Machine, Progress};
use self::pool::Pool;
use self::scope::Scope;
use self::vm::Vm;
use super::{Code, Job, Output, Services};
use crate::error::{Error, ErrorKind, Result};
use crate::profile::Stage;
use crate::value::Value;

/// A global that an embedder gives to every Lua fence.
pub(crate) type LuaFunction = Arc<dyn Fn(Vec<Value>) -> Result<Value> + Send + Sync>;

pub(crate) struct LuaEngine {
    services: Arc<Services>,
    functions: Vec<(String, LuaFunction)>,
    pool: Pool,
}

impl LuaEngine {
    /// Makes no VM and starts no thread until a fence is run.
    pub fn new(services: Arc<Services>, functions: Vec<(String, LuaFunction)>) -> Self {
        Self {
            services,
            functions,
            pool: Pool::default(),
        }
    }

    /// Checks the syntax, and runs nothing.
    pub fn compile(&self, code: Code<'_>) -> Result<()> {
        let limits = &self.services.limits;
        let mut vm = Vm::bare();
        vm.watch().heap.set_limit(limits.lua_memory, 0);
        vm.watch().set_deadline(Instant::now() + limits.timeout);
        let compiled = vm.enter(None, |stack| chunks::compile(stack, code));
        failure::check_stop(vm.watch(), code.slug, limits)?;
        compiled?.map(drop)
    }

    pub async fn run(&self, job: &Job<'_>) -> Result<Output> {
        let mut machine = self.pool.take(&self.functions)?;
        let mut scope = Scope::new(job, &self.services, &self.functions);
        let mut progress = machine.start(&scope);
        loop {
            match progress {
                Progress::Paused => Box::pin(pause(&mut machine, &mut scope)).await?,
                Progress::Finished(outcome) => {
                    self.pool.give_back(machine);
                    return outcome;
                }
            }
            progress = machine.go_on(&scope);
        }
    }
}

/// Answers what the fence is waiting for, if anything, and lets other tasks have their turn.
async fn pause(machine: &mut Machine, scope: &mut Scope<'_>) -> Result<()> {
    let job = scope.job;
    if let Some((wait, line)) = scope.wait.take() {
        let _stage = matches!(wait, Wait::Future(_)).then(|| Stage::Waiting.mark());
        let mut work = match wait {
            Wait::Host(request) => {
                let asked = job.host.ask(request);
                Either::Left(futures_util::TryFutureExt::map_ok(asked, Reply::Value))
            }
            Wait::Future(future) => Either::Right(future),
        };
        // Most requests are answered at once, and need no timer.
        let answer = match poll_immediate(&mut work).await {
            Some(answer) => answer,
            None => {
                let answer = tokio::time::timeout_at(job.deadline.into(), work).await;
                machine.wake();
                answer.unwrap_or_else(|_| Err(Error::timed_out()))
            }
        };
        let now = Instant::now();
        if now >= job.deadline {
            // A nested fence's own timeout knows better where the time went.
            let nested = answer.err().filter(|why| why.kind() == ErrorKind::Timeout);
            let error = nested.unwrap_or_else(Error::timed_out);
            return Err(failure::place(error, job.code.slug, line));
        }
        scope.answer.set(Some(answer));
        if !machine.watch().turn_is_over(now) {
            return Ok(());
        }
    }
    tokio::task::yield_now().await;
    machine.watch().begin_turn();
    Ok(())
}
