//! `math.max` and `math.min`, which also compare strings of any length.

use super::strings::read_every_argument;
use crate::engines::lua::vm::{Next, Stack};

pub(super) fn pick(stack: &mut Stack, choose: fn(i64, i64) -> i64) -> Next {
    match (
        stack.argument_count(),
        stack.exact_integer(1),
        stack.exact_integer(2),
    ) {
        (2, Some(one), Some(other)) => {
            stack.push_integer(choose(one, other));
            Next::Return(1)
        }
        _ => read_every_argument(stack),
    }
}
