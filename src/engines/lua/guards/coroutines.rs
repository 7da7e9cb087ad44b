//! Coroutines that the watchdog can follow, and that pass the runtime's own yields on.

use crate::engines::lua::vm::{Index, Kind, Next, Resumed, Slot, Stack};

pub(super) fn resume(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Coroutine {
        return Next::Original;
    }
    if !copy_arguments(stack, 2) {
        return stack.raise("too many arguments to resume");
    }
    continue_resume(stack)
}

/// Resumes with whatever has been pushed, which after a suspension is nothing.
fn continue_resume(stack: &mut Stack) -> Next {
    let (succeeded, count) = match stack.resume(1, stack.top() - stack.argument_count(), false) {
        Resumed::Suspended => return stack.suspend(continue_resume),
        Resumed::Gave(count) => (true, count),
        Resumed::Refused | Resumed::Died => (false, 1),
    };
    stack.push_boolean(succeeded);
    stack.move_top_under(count);
    Next::Return(count + 1)
}

pub(super) fn wrap(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Function {
        return Next::Original;
    }
    stack.push_copy(1);
    stack.make_coroutine();
    stack.push_function(call_wrapped, 1);
    Next::Return(1)
}

fn call_wrapped(stack: &mut Stack) -> Next {
    let coroutine = stack.push_upvalue(1);
    if !copy_arguments(stack, 1) {
        return stack.raise("too many arguments to resume");
    }
    run_wrapped(stack, coroutine)
}

fn continue_wrapped(stack: &mut Stack) -> Next {
    let coroutine = stack.push_upvalue(1);
    run_wrapped(stack, coroutine)
}

fn run_wrapped(stack: &mut Stack, coroutine: Index) -> Next {
    match stack.resume(coroutine, stack.top() - coroutine, false) {
        Resumed::Suspended => return stack.suspend(continue_wrapped),
        Resumed::Gave(count) => return Next::Return(count),
        // Closing puts the error on top again, or one that a `__close` raised in its place.
        Resumed::Died => drop(stack.close(coroutine)),
        Resumed::Refused => {}
    }
    let error = stack.top();
    if stack.kind(error) != Kind::String {
        return Next::Raise;
    }
    let message = stack.bytes(error).unwrap_or_default().to_vec();
    stack.raise(message)
}

pub(super) fn close(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Coroutine || stack.is_active(1) {
        return Next::Original;
    }
    let failed = stack.close(1).is_err();
    stack.push_boolean(!failed);
    stack.move_top_under(failed.into());
    Next::Return(1 + Index::from(failed))
}

/// To a fence, the coroutine that it runs in is the main one.
pub(super) fn yield_to_resumer(stack: &mut Stack) -> Next {
    let (running, root) = (stack.push_running_coroutine(), stack.push_slot(Slot::Root));
    if stack.address(running) == stack.address(root) {
        return stack.raise("attempt to yield from outside a coroutine");
    }
    Next::Original
}

fn copy_arguments(stack: &mut Stack, first: Index) -> bool {
    let fits = stack.reserve(stack.argument_count() + 1);
    if fits {
        for position in first..=stack.argument_count() {
            stack.push_copy(position);
        }
    }
    fits
}
