//! One sandboxed VM, and the course of a call in it.

use super::call_state::CallState;
use super::vm::{Index, Kind, PlainMap, Resumed, Slot, Stack, Vm, Watch};
use super::waits::Return;
use super::{chunks, failure, sandbox};
use crate::budget::{Budget, Claim};
use crate::engines::{Form, Output, Settings};
use crate::error::Result;
use crate::middleware::normalize_datetimes;
use crate::profile::Stage;
use crate::value::Value;

/// Between calls, garbage is collected once there is this much.
const YOUNG_BYTES: usize = 16 * 1024;
/// A call may allocate this much, and as much again as the VM holds, before the collector starts.
const ROOM_BYTES: usize = 256 * 1024;
/// Garbage that only a full collection frees, with which a VM may be left.
const OLD_BYTES: usize = 256 * 1024;

pub(super) struct Machine {
    vm: Vm,
    /// What the empty sandbox takes.
    sandbox_bytes: usize,
    reusable: bool,
    /// What the VM held after its last collection between calls.
    collected_bytes: usize,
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
            collected_bytes: vm.watch().heap.used(),
            vm,
            reusable: true,
        })
    }

    pub fn watch(&self) -> &Watch {
        self.vm.watch()
    }

    /// Bytes that the VM holds between calls.
    pub fn overhead(&self) -> usize {
        let heap = &self.watch().heap;
        self.sandbox_bytes + heap.compiled.get() + heap.kept.get()
    }

    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    fn set_limits(&self, call: &CallState) {
        let watch = self.vm.watch();
        let limit = call.services.limits.lua_memory;
        watch
            .heap
            .set_limit(limit, self.overhead(), call.services.limits.calls);
        let budget = Budget::of(&call.services.limits);
        watch.begin_call(budget, Claim::of_call(call.job.nested));
        watch.set_deadline(call.job.deadline);
        watch.begin_turn();
    }

    pub fn start(&mut self, call: &CallState) -> Progress {
        self.set_limits(call);
        let progress = self.vm.enter_with::<CallState, _>(call, |stack| {
            let root = stack.push_slot(Slot::Root);
            let config = |stack: &mut Stack| stack.push_config(call.job.config, call.job.unbuilt);
            match prepare(stack, call, config) {
                Ok(()) => advance(stack, call, root, true),
                Err(error) => {
                    clear_call(stack, call);
                    Progress::Finished(Err(error.in_node(call.job.code.slug)))
                }
            }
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

    /// Runs a direct call, and gives whether it ended without an error. `None` if it didn't end,
    /// and the VM is of no more use. Otherwise [`Self::end_directly`] must follow.
    pub fn run_directly(&mut self, call: &CallState, given: PlainMap) -> Option<bool> {
        self.set_limits(call);
        let succeeded = self.vm.enter_with::<CallState, _>(call, |stack| {
            let root = stack.push_slot(Slot::Root);
            let config = |stack: &mut Stack| stack.push_plain_config(call.job.config, given);
            if prepare(stack, call, config).is_err() {
                return Some(false);
            }
            match stack.resume(root, stack.top() - root, true) {
                Resumed::Gave(_) => Some(stack.is_truthy(root + 1)),
                Resumed::Suspended | Resumed::Refused | Resumed::Died => None,
            }
        });
        succeeded.filter(|_| self.watch().check().is_ok())
    }

    /// Gives the result to the caller, if there is one to give it to, and clears the call.
    pub fn end_directly(&mut self, call: &CallState, caller: Option<&mut Stack>) -> Option<Return> {
        let is_wanted = caller.is_some();
        let pushed = caller.and_then(|stack| {
            let result = self.vm.plain_result(&call.services.limits)?;
            Some(stack.push_value(result).is_ok())
        });
        let result = self.vm.enter_with::<CallState, _>(call, |stack| {
            let result = match pushed {
                None if is_wanted => read_for_caller(stack, call).ok(),
                Some(true) => Some(Return::Pushed),
                _ => None,
            };
            clear_call(stack, call);
            result
        });
        self.watch().end_call();
        let is_stopped = self.watch().check().is_err();
        self.reusable = !is_stopped && !call.is_tainted.get();
        result.filter(|_| !is_stopped)
    }

    /// Collects garbage between calls if there is enough. If the last call's deadline passes
    /// meanwhile, the VM is stopped and can't be reused.
    #[inline]
    pub fn collect_if_needed(&mut self) {
        if self.watch().heap.used().abs_diff(self.collected_bytes) < YOUNG_BYTES {
            return;
        }
        let overhead = self.overhead();
        self.vm.enter(|stack| {
            stack.collect_young(ROOM_BYTES + overhead);
            if stack.watch().heap.used() > OLD_BYTES + 2 * overhead {
                stack.collect_garbage();
                stack.collect_young(ROOM_BYTES + overhead);
            }
        });
        self.collected_bytes = self.watch().heap.used();
        self.reusable &= self.watch().check().is_ok();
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

/// Sets `config`, and pushes `xpcall`, the compiled fence and the message handler.
fn prepare(
    stack: &mut Stack,
    call: &CallState,
    push_config: impl FnOnce(&mut Stack) -> Result<Index>,
) -> Result<()> {
    let protected_call = stack.push_slot(Slot::ProtectedCall);
    chunks::push_fence(stack, call.job.code)?;
    stack.keep_top_at(protected_call + 1);
    stack.push_slot(Slot::Handler);

    let _stage = Stage::Parameters.mark();
    let globals = stack.push_slot(Slot::Globals);
    stack.push_slot(Slot::ConfigName);
    let config = push_config(stack)?;
    stack.push_copy(config);
    stack.set_slot(Slot::Config);
    stack.set_entry(globals);
    stack.pop();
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
        (_, Form::Flat) => stack.read_flat(result, "result", limits).map(Output::Flat),
        (_, Form::Tree) => stack.read_value(result, "result", limits).map(Output::Tree),
    };
    output.map_err(|error| failure::in_result(error, code))
}

/// A direct call's result that is not plain, as it would leave the middleware.
fn read_for_caller(stack: &mut Stack, call: &CallState) -> Result<Return> {
    let mut result = read_result(stack, call, false)?.into_value()?;
    normalize_datetimes(&mut result);
    Ok(Return::Value(result))
}

/// Undoes all that the call did to the VM, so that the next call can't see it.
fn clear_call(stack: &mut Stack, call: &CallState) {
    stack.truncate(0);
    stack.roll_back();
    stack.push_boolean(false);
    stack.set_slot(Slot::Config);
    if call.needs_undo.get() {
        stack.push_slot(Slot::Undo);
        if stack.call(0).is_err() {
            call.is_tainted.set(true);
        }
    }
}
