//! The waits that `parallel` has set aside. `lua-stdlib/sandbox/parallel.lua` schedules its functions.
//!
//! A function's wait would suspend the whole fence. [`step`] catches it and gives a ticket instead.
//! The scheduler then waits for [`Wait::Any`], and tries all its tickets again. An outer `parallel`
//! catches that wait too, so nested ones need nothing more.

use super::{Arguments, Functions, Reply, Wait};
use crate::engines::lua::vm::{Kind, Next, Resumed, Stack};
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("idle", |_| Ok(Reply::Later(Wait::Any))),
    ("forget", forget),
];

/// Of all the `parallel`s in one call.
const MOST_WAITS: usize = 1024;

/// The ticket of an inner scheduler, which may go on whenever the outer one does.
const ANY: i64 = 0;

/// Counts the copy that a wait holds of its arguments, since many may be held at once.
pub(super) fn admit(arguments: &mut Arguments, size: usize) -> Result<()> {
    let mut waits = arguments.call.waits.borrow_mut();
    let waits = waits.get_or_insert_default();
    if waits.open.len() >= MOST_WAITS {
        let message = format!("more than {MOST_WAITS} functions are waiting at once");
        return Err(ErrorKind::Limit.because(message));
    }
    waits.latest_size = size;
    arguments.afford(waits.open.values().map(|it| it.0).sum::<usize>() + size)
}

fn forget(arguments: &mut Arguments) -> Result<Reply> {
    let ticket = arguments.stack.integer(1).unwrap_or(ANY);
    if let Some(waits) = &mut *arguments.call.waits.borrow_mut() {
        waits.open.remove(&ticket);
        waits.has_forgotten = true;
    }
    Ok(Reply::Pushed)
}

/// Resumes a coroutine, unless its ticket has no answer yet. Gives `waiting` and a ticket, `gave`
/// and its first value, or `failed` and the error.
pub(crate) fn step(stack: &mut Stack) -> Next {
    let Some(call) = stack
        .call_state()
        .filter(|_| stack.kind(1) == Kind::Coroutine)
    else {
        return Next::Return(0);
    };
    let ticket = stack.integer(2).unwrap_or(ANY);
    let mut waits = call.waits.borrow_mut();
    let open = &mut waits.get_or_insert_default().open;
    if matches!(open.get(&ticket), Some((_, None))) {
        drop(waits);
        return waiting(stack, ticket);
    }
    call.answer.set(open.remove(&ticket).and_then(|it| it.1));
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
    let mut ticket = ANY;
    if let Some(waits) = &mut *call.waits.borrow_mut()
        && !matches!(wait, Wait::Any)
    {
        waits.last_ticket += 1;
        ticket = waits.last_ticket;
        waits.open.insert(ticket, (waits.latest_size, None));
        waits.unstarted.push((ticket, wait));
    }
    waiting(stack, ticket)
}

fn waiting(stack: &mut Stack, ticket: i64) -> Next {
    stack.push_bytes("waiting");
    stack.push_integer(ticket);
    Next::Return(2)
}
