//! Lua's side of the functions in the runtime's table.

use super::dispatch::{deliver, upvalue};
use super::{Arguments, Return, Wait, parallel};
use crate::engines::lua::vm::{Index, Kind, Next, Stack};
use crate::engines::{Argument, Passing, Signature};
use crate::error::{ErrorKind, Result};

/// Pushes a list with the library, the name and the Lua function of each.
pub(crate) fn push_all(stack: &mut Stack, functions: &[Signature]) -> Index {
    let list = stack.push_table(functions.len(), 0);
    for (number, signature) in (0..).zip(functions) {
        let entry = stack.push_table(0, 3);
        stack.set_field(entry, "library", |it| it.push_bytes(signature.library));
        stack.set_field(entry, "name", |it| it.push_bytes(&signature.name));
        stack.set_field(entry, "call", |stack| {
            stack.push_integer(number);
            stack.push_function(call, 1)
        });
        stack.set_item(list, number + 1);
    }
    list
}

fn call(stack: &mut Stack) -> Next {
    let Some(call) = stack.call_state() else {
        return Next::Return(0);
    };
    stack.mark_impure();
    let number = upvalue(stack, 1);
    let signature = &call.functions[number];
    let library = Some(signature.library).filter(|name| !name.is_empty());
    let name = (library, signature.name.as_str());
    let reply = begin(&mut Arguments { stack, call, name }, number, signature);
    deliver(stack, reply)
}

fn begin(arguments: &mut Arguments, number: usize, signature: &Signature) -> Result<Return> {
    // Where it can't wait, a function that may have to always fails, and not just now and then.
    let (call, can_wait) = (arguments.call, arguments.stack.can_suspend());
    // In `parallel`, a call that didn't wait would change the order in which the functions run.
    if signature.calls_node
        && can_wait
        && call.waits.borrow().is_none()
        && let Some(result) = call.direct_calls.attempt(arguments.stack, call)
    {
        return Ok(result);
    }
    let mut given = read_arguments(arguments, signature)?;
    if (can_wait || !signature.waits)
        && let Some(answer) = arguments.job().host.call_at_once(number, &mut given)
    {
        return answer.map(Return::from);
    }
    if !can_wait {
        return Err(ErrorKind::FenceError
            .because(format!(
                "`{signature}` has to wait, which it can't do in a callback from C, \
                 such as a sort comparator, a `gsub` function or `__tostring`"
            ))
            .with_hint("get the values first, and use them in the callback"));
    }
    if arguments.call.waits.borrow().is_some() {
        parallel::admit(arguments, given.iter().map(footprint).sum())?;
    }
    Ok(Return::Later(Wait::Call(number, given)))
}

fn read_arguments(arguments: &mut Arguments, signature: &Signature) -> Result<Vec<Argument>> {
    let mut given = Vec::with_capacity(signature.parameters.len());
    if signature.is_variadic {
        let mut held = 0;
        for position in 1..=arguments.count() {
            let value = arguments.value(position, "argument")?;
            held += value.footprint();
            arguments.afford(held)?;
            given.push(Argument::Value(value));
        }
    }
    let mut position = 1;
    for parameter in &signature.parameters {
        let is_string = |at| at <= arguments.count() && arguments.stack.kind(at) == Kind::String;
        given.push(match parameter.passing {
            Passing::Bytes if is_string(position) => {
                Argument::Bytes(arguments.bytes(position)?.to_vec())
            }
            Passing::Address
                if is_string(position + 1) && !arguments.text(position)?.contains(':') =>
            {
                let (slug, path) = (arguments.text(position)?, arguments.text(position + 1)?);
                position += 1;
                Argument::Value(format!("{slug}:{path}").into())
            }
            _ => Argument::Value(arguments.value(position, parameter.name)?),
        });
        position += 1;
    }
    Ok(given)
}

fn footprint(argument: &Argument) -> usize {
    match argument {
        Argument::Value(value) => value.footprint(),
        Argument::Bytes(bytes) => bytes.len(),
    }
}
