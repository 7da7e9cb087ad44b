//! Carries calls from Lua to library functions, and their replies and errors back.

use super::{Arguments, LIBRARIES, Return};
use crate::engines::lua::failure;
use crate::engines::lua::vm::{Index, Native, Next, Slot, Stack};
use crate::error::Result;
use crate::value::Value;

/// A function's upvalue is its library's number times this, plus its own position there.
const MAX_FUNCTIONS: usize = 1 << 16;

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
    let mut numbered = (0..).zip(LIBRARIES);
    let Some((number, library)) = numbered.find(|(_, it)| Some(it.name.as_bytes()) == name) else {
        return Next::Return(0);
    };
    let table = stack.push_table(0, library.functions.len());
    for (position, (name, _)) in (0..).zip(library.functions) {
        let native: Native = match (library.is_pure)(name) {
            true => call_function,
            false => call_impure_function,
        };
        stack.set_field(table, name, |stack| {
            stack.push_integer(number * MAX_FUNCTIONS as i64 + position);
            stack.push_function(native, 1)
        });
    }
    let Some(source) = library.source else {
        return Next::Return(1);
    };
    let file = format!("={}", failure::OWN_CODE);
    (stack.compile(source.as_bytes(), file.as_bytes())).map_or(Next::Raise, |_| Next::Return(2))
}

pub(super) fn upvalue(stack: &Stack, position: u8) -> usize {
    stack.upvalue_integer(position) as usize
}

fn call_impure_function(stack: &mut Stack) -> Next {
    stack.mark_impure();
    call_function(stack)
}

fn call_function(stack: &mut Stack) -> Next {
    let Some(call) = stack.call_state() else {
        return Next::Return(0);
    };
    let number = upvalue(stack, 1);
    let library = &LIBRARIES[number / MAX_FUNCTIONS];
    let (name, function) = library.functions[number % MAX_FUNCTIONS];
    let name = (library.is_global.then_some(library.name), name);
    match function(&mut Arguments { stack, call, name }) {
        Ok(Return::Pushed) => Next::Return(stack.top() - stack.argument_count()),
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
