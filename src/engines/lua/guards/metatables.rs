//! `getmetatable` and `setmetatable`, which hide the sandbox's own metatables and refuse finalizers.

use crate::engines::lua::vm::{Kind, Next, Shape, Slot, Stack};

pub(super) fn get(stack: &mut Stack) -> Next {
    let metatable = stack.push_metatable(stack.argument(1));
    if let Some(Shape::Map | Shape::List) = metatable.and_then(|at| stack.shape_of_metatable(at)) {
        stack.push_nil();
        return Next::Return(1);
    }
    Next::Original
}

/// Lua runs a finalizer with hooks off, and perhaps during a later call. It looks for `__gc` only
/// when a metatable is set, so one that is added afterwards never runs.
pub(super) fn set(stack: &mut Stack) -> Next {
    if stack.argument_count() < 2 || stack.kind(1) != Kind::Table {
        return Next::Original;
    }
    match stack.kind(2) {
        Kind::Table => {
            let finalizer = stack.push_field(2, "__gc");
            if stack.kind(finalizer) != Kind::Nil {
                return stack
                    .raise("`__gc` is not allowed: use a `<close>` variable and `__close`");
            }
        }
        Kind::Nil => {}
        _ => return Next::Original,
    }
    match stack.shape(1) {
        Some(Shape::Map | Shape::List) => {
            stack.push_slot(Slot::SetMetatable);
            Next::Delegate
        }
        _ => Next::Original,
    }
}
