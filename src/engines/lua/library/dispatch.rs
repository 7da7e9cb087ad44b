//! Carries calls from Lua to library functions, and their replies and errors back.

use std::sync::LazyLock;

use super::{Arguments, Function, LIBRARIES, Library, Return};
use crate::engines::lua::failure;
use crate::engines::lua::vm::{Index, Next, Slot, Stack};
use crate::error::Result;
use crate::value::Value;

/// All that a call needs to know of its function, in one place.
struct Entry {
    function: Function,
    /// As in [`Arguments`].
    name: (Option<&'static str>, &'static str),
    is_pure: bool,
}

/// Those of each library, in the order of [`LIBRARIES`].
static ENTRIES: LazyLock<Vec<Vec<Entry>>> =
    LazyLock::new(|| LIBRARIES.iter().map(entries_of).collect());

fn entries_of(library: &Library) -> Vec<Entry> {
    let entry = |&(name, function)| Entry {
        function,
        name: (library.is_global.then_some(library.name), name),
        is_pure: (library.is_pure)(name),
    };
    library.functions.iter().map(entry).collect()
}

/// Pushes the names of the libraries that are globals, as a set.
pub(crate) fn push_global_names(stack: &mut Stack) -> Index {
    let names = stack.push_table(0, LIBRARIES.len());
    for library in LIBRARIES.iter().filter(|library| library.is_global) {
        stack.set_field(names, library.name, |stack| stack.push_boolean(true));
    }
    names
}

/// From a library's name to a table of its Rust functions, and its Lua file, compiled.
pub(crate) fn open(stack: &mut Stack) -> Next {
    let name = stack.argument_bytes(1);
    let mut libraries = LIBRARIES.iter().zip(&*ENTRIES);
    let Some((library, entries)) = libraries.find(|(it, _)| Some(it.name.as_bytes()) == name)
    else {
        return Next::Return(0);
    };
    let table = stack.push_table(0, entries.len());
    for entry in entries {
        stack.set_field(table, entry.name.1, |stack| {
            stack.push_method(entry, call_function)
        });
    }
    let Some(source) = library.source else {
        return Next::Return(1);
    };
    let file = format!("={}", failure::OWN_CODE);
    (stack.compile_once(source, file.as_bytes())).map_or(Next::Raise, |_| Next::Return(2))
}

pub(super) fn upvalue(stack: &Stack, position: u8) -> usize {
    stack.upvalue_integer(position) as usize
}

#[inline(always)]
fn call_function(entry: &'static Entry, stack: &mut Stack) -> Next {
    let Some(call) = stack.call_state() else {
        return Next::Return(0);
    };
    if !entry.is_pure {
        stack.mark_impure();
    }
    let name = entry.name;
    let reply = (entry.function)(&mut Arguments { stack, call, name });
    if matches!(reply, Ok(Return::Pushed)) {
        // It has nothing to drop, but the compiler would call a function to find that out.
        std::mem::forget(reply);
        return Next::Return(stack.top() - stack.argument_count());
    }
    match reply {
        Err(_) if stack.has_raised() => Next::Raise,
        reply => deliver(stack, reply),
    }
}

fn deliver_answer(stack: &mut Stack) -> Next {
    let answer = stack.call_state().and_then(|call| call.answer.take());
    answer.map_or(Next::Return(0), |answer| deliver(stack, answer))
}

pub(super) fn deliver(stack: &mut Stack, reply: Result<Return>) -> Next {
    let Some(call) = stack.call_state() else {
        return Next::Return(0);
    };
    let base = stack.argument_count();
    let pushed = match reply {
        Ok(Return::Later(wait)) => {
            call.wait.set(Some((wait, stack.line())));
            return stack.suspend(deliver_answer);
        }
        reply => reply.and_then(|reply| push_reply(stack, reply)),
    };
    let Err(error) = pushed else {
        return Next::Return(stack.top() - base);
    };
    stack.truncate(base);
    let error = failure::place(error, call.job.code.slug, stack.line());
    match stack.push_error(&error) {
        Ok(_) => Next::Raise,
        Err(_) => stack.raise(error.message()),
    }
}

fn push_reply(stack: &mut Stack, reply: Return) -> Result<()> {
    match reply {
        Return::Value(Value::Null) => {
            let nil = stack.push_nil();
            stack.push_slot(Slot::ExpectNil);
            // It fails only if the call is stopped or the stack is full, which the fence will find.
            let _ = stack.call(0);
            stack.truncate(nil);
        }
        Return::Value(value) => drop(stack.push_value(&value)?),
        Return::Bytes(bytes) => drop(stack.push_bytes(bytes)),
        Return::Pushed | Return::Later(_) => {}
        Return::Http(reply) => super::http::push_reply(stack, &reply)?,
    }
    Ok(())
}
