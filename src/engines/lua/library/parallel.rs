//! The waits that `parallel` has set aside. `lua-stdlib/sandbox/parallel.lua` schedules its functions.
//!
//! A function's wait would suspend the whole fence. [`step`] catches it and gives a wait id instead.
//! The scheduler then waits for [`Wait::Any`], and tries all its wait ids again. An outer `parallel`
//! catches that wait too, so nested ones need nothing more.

use super::{Arguments, Functions, Return, Wait};
use crate::engines::lua::vm::{Kind, Next, Resumed, Stack};
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("idle", |_| Ok(Return::Later(Wait::Any))),
    ("forget", forget),
];

/// How many functions may be waiting at once, over all the `parallel`s of one call.
const MAX_WAITS: usize = 1024;

/// The wait id of an inner scheduler, which may go on whenever the outer one does.
const ANY: i64 = 0;

/// Counts the copy that a wait holds of its arguments, since many may be held at once.
pub(super) fn admit(arguments: &mut Arguments, size: usize) -> Result<()> {
    let mut waits = arguments.call.waits.borrow_mut();
    let waits = waits.get_or_insert_default();
    if waits.open.len() >= MAX_WAITS {
        let message = format!("more than {MAX_WAITS} functions are waiting at once");
        return Err(ErrorKind::Limit.because(message));
    }
    waits.latest_size = size;
    arguments.afford(waits.open.values().map(|it| it.0).sum::<usize>() + size)
}

fn forget(arguments: &mut Arguments) -> Result<Return> {
    let wait_id = arguments.stack.integer(1).unwrap_or(ANY);
    if let Some(waits) = &mut *arguments.call.waits.borrow_mut() {
        waits.open.remove(&wait_id);
        waits.has_forgotten = true;
    }
    Ok(Return::Pushed)
}

/// Resumes a coroutine, unless its wait id has no answer yet. Gives `waiting` and a wait id, `gave`
/// and its first value, or `failed` and the error.
pub(crate) fn step(stack: &mut Stack) -> Next {
    let Some(call) = stack
        .call_state()
        .filter(|_| stack.kind(1) == Kind::Coroutine)
    else {
        return Next::Return(0);
    };
    let wait_id = stack.integer(2).unwrap_or(ANY);
    let mut waits = call.waits.borrow_mut();
    let open = &mut waits.get_or_insert_default().open;
    if matches!(open.get(&wait_id), Some((_, None))) {
        drop(waits);
        return waiting(stack, wait_id);
    }
    call.answer.set(open.remove(&wait_id).and_then(|it| it.1));
    drop(waits);
    resume(stack)
}

fn resume(stack: &mut Stack) -> Next {
    let (state, count) = match stack.resume(1, 0, false) {
        Resumed::Gave(count) => ("gave", count),
        Resumed::Refused | Resumed::Died => ("failed", 1),
        Resumed::Suspended => return set_aside(stack),
    };
    stack.push_bytes(state);
    stack.move_top_under(count);
    Next::Return(count + 1)
}

fn set_aside(stack: &mut Stack) -> Next {
    // With no wait, it is the time slice that is over, and that holds for the whole fence.
    let Some((call, (wait, _))) = stack
        .call_state()
        .and_then(|it| Some((it, it.wait.take()?)))
    else {
        return stack.suspend(resume);
    };
    stack.end_suspension();
    let mut wait_id = ANY;
    if let Some(waits) = &mut *call.waits.borrow_mut()
        && !matches!(wait, Wait::Any)
    {
        waits.last_id += 1;
        wait_id = waits.last_id;
        waits.open.insert(wait_id, (waits.latest_size, None));
        waits.unstarted.push((wait_id, wait));
    }
    waiting(stack, wait_id)
}

fn waiting(stack: &mut Stack, wait_id: i64) -> Next {
    stack.push_bytes("waiting");
    stack.push_integer(wait_id);
    Next::Return(2)
}
