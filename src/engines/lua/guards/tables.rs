//! The `table` library, whose loops run for as long as a length or a range says.
//!
//! A length is no measure of memory: `__len` can be anything, and fifty well-placed keys make `#t`
//! 2^50. Nor is a step cheap under a metatable, where `__index` may be a chain of 2000 tables.

use super::{fall_back, is_plain_table, optional_integer};
use crate::engines::lua::vm::{Kind, Next, Stack};

/// Items that Lua's own function may move, join or sort: a few milliseconds' worth.
const MOST_MOVED: i64 = 1 << 17;
const MOST_JOINED: i64 = 1 << 15;
const MOST_SORTED: i64 = 1 << 13;
/// And the bytes of the strings that it may sort.
const MOST_COMPARED: usize = 1 << 20;

pub(super) fn insert(stack: &mut Stack) -> Next {
    if stack.argument_count() != 3 {
        return Next::Original;
    }
    shift(stack, "insert")
}

pub(super) fn remove(stack: &mut Stack) -> Next {
    shift(stack, "remove")
}

/// Both move the items that follow the position in their second argument.
fn shift(stack: &mut Stack, name: &str) -> Next {
    let (Kind::Table, Some(position)) = (stack.kind(1), stack.integer(2)) else {
        return Next::Original;
    };
    let quick = is_plain_table(stack, 1) && length(stack).saturating_sub(position) <= MOST_MOVED;
    original_if(quick, stack, name)
}

pub(super) fn move_items(stack: &mut Stack) -> Next {
    let [Some(first), Some(last), Some(_)] = [2, 3, 4].map(|at| stack.integer(at)) else {
        return Next::Original;
    };
    let target = if stack.kind(5) == Kind::Nil { 1 } else { 5 };
    if !is_indexable(stack) || stack.kind(target) != Kind::Table {
        return Next::Original;
    }
    let plain = is_plain_table(stack, 1) && is_plain_table(stack, target);
    original_if(
        plain && last.saturating_sub(first) <= MOST_MOVED,
        stack,
        "move",
    )
}

pub(super) fn concat(stack: &mut Stack) -> Next {
    let range = optional_integer(stack, 3, 1).zip(optional_integer(stack, 4, length(stack)));
    let (Kind::Table, Kind::Nil | Kind::String | Kind::Number, Some((first, last))) =
        (stack.kind(1), stack.kind(2), range)
    else {
        return Next::Original;
    };
    let quick = is_plain_table(stack, 1) && last.saturating_sub(first) <= MOST_JOINED;
    original_if(quick, stack, "concat")
}

/// The stack holds no more than a million results, so only a metatable can make it slow.
pub(super) fn unpack(stack: &mut Stack) -> Next {
    let well_formed = [2, 3]
        .iter()
        .all(|at| optional_integer(stack, *at, 0).is_some());
    let quick = !well_formed || !is_indexable(stack) || is_plain_table(stack, 1);
    original_if(quick, stack, "unpack")
}

/// With a comparator, the hook sees every comparison. The fallback supplies one.
pub(super) fn sort(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Table || stack.kind(2) != Kind::Nil {
        return Next::Original;
    }
    let length = length(stack);
    let quick = is_plain_table(stack, 1) && length <= MOST_SORTED && {
        let sizes = (1..=length).map(|position| {
            let item = stack.push_item(1, position);
            let size = if stack.kind(item) == Kind::String {
                stack.length(item)
            } else {
                0
            };
            stack.pop();
            size
        });
        sizes.fold(0, usize::saturating_add) <= MOST_COMPARED
    };
    original_if(quick, stack, "sort")
}

fn is_indexable(stack: &Stack) -> bool {
    matches!(stack.kind(1), Kind::Table | Kind::String)
}

fn length(stack: &Stack) -> i64 {
    match stack.length(1) {
        usize::MAX => i64::MAX,
        length => length as i64,
    }
}

fn original_if(quick: bool, stack: &mut Stack, name: &str) -> Next {
    if quick {
        Next::Original
    } else {
        fall_back(stack, name)
    }
}
