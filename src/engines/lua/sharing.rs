//! The natives with which the prelude shares tables and modules between calls.
//!
//! `lua-stdlib/sandbox/loading.lua` decides which modules are kept. Their memory is the VM's own,
//! except during a call that requires them.

use super::vm::{Native, Next, Stack};

/// Measuring a module takes two full collections, which is not worth it in a call that holds more.
const MAX_HELD_TO_MEASURE: usize = 4 * 1024 * 1024;

/// `runtime.lua` describes each.
pub(super) const NATIVES: [(&str, Native); 10] = [
    ("charge", |stack| {
        stack.watch().heap.charge_for_kept(size_at(stack, 1));
        Next::Return(0)
    }),
    ("count_impure", |stack| {
        stack.push_integer(stack.count_impure().cast_signed());
        Next::Return(1)
    }),
    ("count_written", |stack| {
        stack.push_integer(stack.count_written() as i64);
        Next::Return(1)
    }),
    ("forget_kept", |stack| {
        stack.watch().heap.kept.set(0);
        Next::Return(0)
    }),
    ("is_unchanged", |stack| {
        stack.push_boolean(stack.are_same(1, 2) && stack.is_unchanged(1));
        Next::Return(1)
    }),
    ("join_environment", |stack| {
        stack.join_environment(1, 2);
        Next::Return(0)
    }),
    ("keep", keep),
    ("mark_impure", |stack| {
        stack.mark_impure();
        Next::Return(0)
    }),
    ("measure", measure),
    ("share", |stack| {
        for position in 1..=stack.argument_count() {
            stack.share(position);
        }
        stack.push_copy(1);
        Next::Return(1)
    }),
];

fn size_at(stack: &Stack, position: i32) -> usize {
    stack.integer(position).unwrap_or_default() as usize
}

/// Bytes in use that are neither compiled code nor kept modules.
fn held(stack: &Stack) -> usize {
    let heap = &stack.watch().heap;
    (heap.used()).saturating_sub(heap.compiled.get() + heap.kept.get())
}

fn measure(stack: &mut Stack) -> Next {
    // There may be as much garbage as there are kept bytes.
    if held(stack) > MAX_HELD_TO_MEASURE + stack.watch().heap.kept.get() {
        return Next::Return(0);
    }
    stack.collect_garbage();
    stack.push_integer(held(stack) as i64);
    Next::Return(1)
}

fn keep(stack: &mut Stack) -> Next {
    stack.collect_garbage();
    let bytes = held(stack).saturating_sub(size_at(stack, 2));
    let kept = &stack.watch().heap.kept;
    let most = (stack.call_state()).map_or(0, |call| call.services.limits.lua_memory);
    if kept.get() + bytes > most || !stack.share_newer_than(1) {
        return Next::Return(0);
    }
    kept.update(|kept| kept + bytes);
    stack.push_integer(bytes as i64);
    Next::Return(1)
}
