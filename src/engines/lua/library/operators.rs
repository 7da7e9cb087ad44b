//! Metamethods, for the functions that otherwise read tables raw.

use crate::engines::lua::failure;
use crate::engines::lua::vm::{Index, Kind, Raised, Slot, Stack};

const SOURCE: &str = include_str!("../../../../lua-stdlib/sandbox/operators.lua");

/// Calls a function of `operators.lua`, and pushes its result.
#[cold]
pub(super) fn apply(stack: &mut Stack, name: &str, operands: &[Index]) -> Result<Index, Raised> {
    let operators = stack.push_slot(Slot::Operators);
    if stack.kind(operators) != Kind::Table {
        stack.pop();
        let file = format!("={}", failure::OWN_CODE);
        stack.compile_once(SOURCE, file.as_bytes())?;
        stack.call(0)?;
        stack.push_copy(operators);
        stack.set_slot(Slot::Operators);
    }
    stack.push_field(operators, name);
    stack.keep_top_at(operators);
    for operand in operands {
        stack.push_copy(*operand);
    }
    stack.call(operands.len() as u8)
}

#[inline(always)]
pub(super) fn has_metamethod(stack: &mut Stack, table: Index, name: &str) -> bool {
    stack.has_special_metatable(table) && metatable_has(stack, table, name)
}

fn metatable_has(stack: &mut Stack, at: Index, name: &str) -> bool {
    let Some(metatable) = stack.push_metatable(at) else {
        return false;
    };
    let method = stack.push_field(metatable, name);
    let is_there = stack.kind(method) != Kind::Nil;
    stack.truncate(metatable - 1);
    is_there
}

/// Pushes `item[key]`.
#[inline]
pub(super) fn index(stack: &mut Stack, item: Index, key: Index) -> Result<Index, Raised> {
    if stack.kind(item) == Kind::Table {
        stack.push_copy(key);
        let value = stack.look_up(item);
        if stack.kind(value) != Kind::Nil || !has_metamethod(stack, item, "__index") {
            return Ok(value);
        }
        stack.pop();
    }
    apply(stack, "index", &[item, key])
}

/// `left == right`.
#[inline(always)]
pub(super) fn equal(stack: &mut Stack, left: Index, right: Index) -> Result<bool, Raised> {
    if stack.are_same(left, right) {
        return Ok(true);
    }
    let are_tables = stack.kind(left) == Kind::Table && stack.kind(right) == Kind::Table;
    if !are_tables || !(has_metamethod(stack, left, "__eq") || has_metamethod(stack, right, "__eq"))
    {
        return Ok(false);
    }
    let answer = apply(stack, "equal", &[left, right])?;
    let is_equal = stack.is_truthy(answer);
    stack.pop();
    Ok(is_equal)
}

/// Pushes `tostring(value)`.
pub(super) fn to_text(stack: &mut Stack, value: Index) -> Result<Index, Raised> {
    stack.push_slot(Slot::ToString);
    stack.push_copy(value);
    stack.call(1)
}
