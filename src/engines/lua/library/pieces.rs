//! Long lists that are found in a text, and go straight into `for … in ipairs(…)`.
//!
//! No script can see such a list. So it is made a piece at a time, as the loop comes to it, and takes
//! little memory however long it is. That memory also stays in the processor's cache.

use super::dispatch::deliver;
use super::{Arguments, Return};
use crate::engines::lua::vm::{Index, Kind, Next, Scalar, Stack};
use crate::error::Result;

/// The list of a shorter text is made whole.
const LONG_TEXT: usize = 32 * 1024;
const PIECE_ITEMS: usize = 96;

/// The items of a loop's table: its piece, how many items came before that, where the next piece
/// starts, and the value that its function saved.
const PIECE: i64 = 1;
const DONE: i64 = 2;
const OFFSET: i64 = 3;
const SAVED: i64 = 4;

/// The list that a function finds in its first argument.
pub(super) trait LazyList {
    /// The library's and the function's.
    const NAME: (&'static str, &'static str);

    /// Pushes a list of up to `most` items, from offset 0 or from one that it gave before. Gives the
    /// offset to go on from, unless that was all.
    fn push_piece(
        arguments: &mut Arguments,
        saved: Index,
        offset: usize,
        most: usize,
    ) -> Result<Option<usize>>;
}

/// Whether the list is to be made in pieces. If so, the function must end in [`give_iterator`].
#[inline(always)]
pub(super) fn take_over_loop(stack: &mut Stack, text: &[u8]) -> bool {
    text.len() >= LONG_TEXT && stack.take_over_ipairs()
}

/// Returns what the loop takes. The one value that has been pushed is saved for each piece.
pub(super) fn give_iterator<S: LazyList>(arguments: &mut Arguments) -> Result<Return> {
    let stack = &mut *arguments.stack;
    let state = stack.push_table(SAVED as usize, 0);
    stack.push_copy(state - 1);
    stack.set_item(state, SAVED);
    advance::<S>(arguments, state, 0, 0)?;
    let stack = &mut *arguments.stack;
    stack.push_function(step::<S>, 1);
    stack.push_copy(1);
    stack.push_integer(0);
    stack.keep_top(3);
    Ok(Return::Pushed)
}

/// Puts the next piece in the loop's table, which is on top.
fn advance<S: LazyList>(
    arguments: &mut Arguments,
    state: Index,
    done: i64,
    offset: usize,
) -> Result<()> {
    // The collector needn't visit the piece before any longer.
    arguments.stack.push_boolean(false);
    arguments.stack.set_item(state, PIECE);
    let saved = arguments.stack.push_item(state, SAVED);
    let next = S::push_piece(arguments, saved, offset, PIECE_ITEMS)?;
    let stack = &mut *arguments.stack;
    stack.set_item(state, PIECE);
    stack.push_integer(done);
    stack.set_item(state, DONE);
    match next {
        Some(offset) => stack.push_integer(offset as i64),
        None => stack.push_boolean(false),
    };
    stack.set_item(state, OFFSET);
    stack.truncate(state);
    Ok(())
}

/// The loop's iterator, which is given the text and the position of the item before.
fn step<S: LazyList>(stack: &mut Stack) -> Next {
    let (state, before) = (stack.push_upvalue(1), stack.integer(2).unwrap_or(0));
    while let Scalar::Integer(done) = stack.items(state).get(DONE) {
        let piece = stack.push_item(state, PIECE);
        stack.push_integer(before + 1);
        let item = stack.push_item(piece, before + 1 - done);
        if stack.kind(item) != Kind::Nil {
            return Next::Return(2);
        }
        stack.truncate(state);
        let call = stack.call_state();
        let (Scalar::Integer(offset), Some(call)) = (stack.items(state).get(OFFSET), call) else {
            break;
        };
        let name = (Some(S::NAME.0), S::NAME.1);
        let arguments = &mut Arguments { stack, call, name };
        if let Err(error) = advance::<S>(arguments, state, before, offset as usize) {
            return deliver(stack, Err(error));
        }
    }
    Next::Return(0)
}
