//! What Lua's own `table` library gains.

use super::list::{List, order};
use super::operators;
use crate::engines::lua::vm::{Kind, Next, Stack};

/// `table.sort`, which leaves to Lua all but numbers or strings in their natural order.
pub(crate) fn sort(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Table
        || stack.kind(2) != Kind::Nil
        || operators::has_metamethod(stack, 1, "__len")
    {
        return Next::Original;
    }
    let length = stack.length(1);
    // Lua's sort is slower but needs no memory, so it gets the lists that nearly fill the limit.
    let limit = (stack.call_state()).map_or(0, |call| call.services.limits.lua_memory);
    if length > limit / 2 / order::BYTES_PER_ITEM {
        return Next::Original;
    }
    match order::sort_if_plain(stack, List { at: 1, length }) {
        Ok(true) => Next::Return(0),
        Ok(false) => Next::Original,
        // The call has been stopped.
        Err(_) => Next::Raise,
    }
}
