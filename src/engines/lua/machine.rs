//! One sandboxed VM, and the course of a call in it.

use super::call_state::CallState;
use super::vm::{Index, Kind, Resumed, Slot, Stack, Vm, Watch};
use super::{chunks, failure, sandbox};
use crate::budget::{Budget, Claim};
use crate::engines::{Form, Output, Settings};
use crate::error::Result;
use crate::profile::Stage;
use crate::value::Value;

/// Garbage that a VM may be left with between calls.
const IDLE_BYTES: usize = 256 * 1024;

/// The collector starts a cycle whenever the heap has doubled, which for a small heap is every few
/// calls. This unused block makes the heap larger, so cycles are rarer but more garbage builds up.
/// Calls that wait keep many VMs busy at once, so a VM gets it only after some calls without a wait.
const BALLAST: usize = 128 * 1024;
const CALLS_BEFORE_BALLAST: usize = 16;

/// For `config`, `result` and a few libraries.
const GLOBALS_CAPACITY: usize = 8;

pub(super) struct Machine {
    vm: Vm,
    /// What the empty sandbox takes.
    sandbox_bytes: usize,
    reusable: bool,
    calls_since_wait: usize,
    ballast: usize,
}

pub(super) enum Progress {
    /// For a wait, or at the end of a slice.
    Paused,
    Finished(Result<Output>),
}

impl Machine {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut vm = Vm::with_standard_libraries()?;
        vm.enter(|stack| {
            sandbox::install(stack, &settings.functions).map(|()| chunks::clear(stack))
        })?;
        Ok(Self {
            sandbox_bytes: vm.watch().heap.used(),
            vm,
            reusable: true,
            calls_since_wait: 0,
            ballast: 0,
        })
    }

    pub fn watch(&self) -> &Watch {
        self.vm.watch()
    }

    /// Bytes that the VM holds between calls.
    pub fn overhead(&self) -> usize {
        self.sandbox_bytes + self.ballast + self.watch().heap.compiled.get()
    }

    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    pub fn start(&mut self, call: &CallState) -> Progress {
        let watch = self.vm.watch();
        let limit = call.services.limits.lua_memory;
        watch
            .heap
            .set_limit(limit, self.overhead(), call.services.limits.calls);
        let budget = Budget::of(&call.services.limits);
        watch.begin_call(budget, Claim::of_call(call.job.nested));
        watch.set_deadline(call.job.deadline);
        watch.begin_turn();
        self.calls_since_wait = self.calls_since_wait.saturating_add(1);
        let progress = self.vm.enter_with::<CallState, _>(call, |stack| {
            if let Err(error) = prepare(stack, call) {
                return Progress::Finished(Err(error.in_node(call.job.code.slug)));
            }
            let root = stack.push_slot(Slot::Root);
            for slot in [Slot::ProtectedCall, Slot::Fence, Slot::Handler] {
                stack.push_slot(slot);
            }
            advance(stack, call, root, true)
        });
        self.apply_stop(call, progress)
    }

    pub fn resume(&mut self, call: &CallState) -> Progress {
        let progress = self.vm.enter_with::<CallState, _>(call, |stack| {
            let root = stack.push_slot(Slot::Root);
            advance(stack, call, root, false)
        });
        self.apply_stop(call, progress)
    }

    /// Notes that the call has waited, and has been given the thread again.
    pub fn wake(&mut self) {
        self.calls_since_wait = 0;
        self.watch().begin_turn();
    }

    /// Collects garbage between calls if there is much. If the last call's deadline passes meanwhile,
    /// the VM is stopped and can't be reused.
    pub fn collect_if_needed(&mut self) {
        let ballast = BALLAST * usize::from(self.calls_since_wait >= CALLS_BEFORE_BALLAST);
        let changes = ballast != self.ballast;
        if changes || self.watch().heap.charged() > IDLE_BYTES + 2 * self.overhead() {
            self.vm.enter(|stack| {
                if changes {
                    stack.push_block(ballast);
                    stack.set_slot(Slot::Ballast);
                }
                stack.collect_garbage();
            });
            self.ballast = ballast;
            self.reusable &= self.watch().check().is_ok();
        }
    }

    /// If the call was stopped, that is its outcome, whatever the fence returned or raised.
    fn apply_stop(&mut self, call: &CallState, progress: Progress) -> Progress {
        let stop = failure::check_stop(self.watch(), call.job.code.slug, &call.services.limits);
        self.reusable = stop.is_ok() && !call.is_tainted.get();
        let progress = stop.map_or_else(|error| Progress::Finished(Err(error)), |()| progress);
        if matches!(progress, Progress::Finished(_)) {
            self.watch().end_call();
        }
        progress
    }
}

/// Gives the compiled fence fresh globals, with `config` among them.
fn prepare(stack: &mut Stack, call: &CallState) -> Result<()> {
    let fence = chunks::push_fence(stack, call.job.code)?;
    let globals = stack.push_table(0, GLOBALS_CAPACITY);
    stack.push_slot(Slot::GlobalsMetatable);
    stack.set_metatable(globals);

    let _stage = Stage::Parameters.mark();
    stack.push_slot(Slot::ConfigName);
    let config = stack.push_config(call.job.config, call.job.unbuilt)?;
    stack.push_copy(config);
    stack.set_slot(Slot::Config);
    stack.set_entry(globals);

    stack.push_copy(globals);
    stack.set_slot(Slot::Globals);
    stack.set_environment(fence);
    stack.push_copy(fence);
    stack.set_slot(Slot::Fence);
    Ok(())
}

/// Runs the root coroutine, whose body is `xpcall(fence, handler)`.
fn advance(stack: &mut Stack, call: &CallState, root: Index, starting: bool) -> Progress {
    let outcome = match stack.resume(root, stack.top() - root, starting) {
        Resumed::Suspended => return Progress::Paused,
        Resumed::Gave(count) if stack.is_truthy(root + 1) => {
            stack.truncate(root);
            read_result(stack, call, count > 1)
        }
        Resumed::Gave(_) => Err(failure::uncaught(stack, call)),
        Resumed::Refused | Resumed::Died => {
            call.is_tainted.set(true);
            Err(failure::uncaught(stack, call))
        }
    };
    clear_call(stack, call);
    Progress::Finished(outcome)
}

fn read_result(stack: &mut Stack, call: &CallState, returned: bool) -> Result<Output> {
    let _stage = Stage::Encoding.mark();
    let (code, limits) = (call.job.code, &call.services.limits);
    let globals = stack.push_slot(Slot::Globals);
    stack.push_slot(Slot::ResultName);
    let result = stack.look_up(globals);
    let output = match (stack.kind(result), call.job.form) {
        (Kind::Nil, _) if call.result_is_null.get() => Ok(Output::Tree(Value::Null)),
        (Kind::Nil, _) => {
            return Err(failure::no_result(code, returned, call.printed.get()).in_node(code.slug));
        }
        (_, Form::Json) => stack.read_json(result, "result", limits).map(Output::Json),
        (_, Form::Tree) => stack.read_value(result, "result", limits).map(Output::Tree),
    };
    output.map_err(|error| failure::in_result(error, code))
}

/// Drops every reference to the call's values, so that the next call can't see them.
fn clear_call(stack: &mut Stack, call: &CallState) {
    stack.truncate(0);
    let fence = stack.push_slot(Slot::Fence);
    stack.push_nil();
    stack.set_environment(fence);
    for slot in [Slot::Fence, Slot::Globals, Slot::Config] {
        stack.push_boolean(false);
        stack.set_slot(slot);
    }
    if call.needs_undo.get() {
        stack.push_slot(Slot::Undo);
        if stack.call(0).is_err() {
            call.is_tainted.set(true);
        }
    }
}
