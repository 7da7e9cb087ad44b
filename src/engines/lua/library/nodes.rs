//! What the sandbox's own Lua needs of the call: its modules, its `context`, and errors with a kind.

use super::{Arguments, Functions, Return};
use crate::engines::Context;
use crate::engines::lua::chunks;
use crate::engines::lua::vm::Slot;
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("require", module),
    ("context", context),
    ("lack_request", lack_request),
    ("fail", fail),
];

/// Gives the module's function, which sees the call's globals, and its file.
fn module(arguments: &mut Arguments) -> Result<Return> {
    let module = arguments.job().host.module(arguments.text(1)?)?;
    let stack = &mut *arguments.stack;
    let function = chunks::push_module(stack, &module)?;
    stack.push_slot(Slot::Globals);
    stack.set_environment(function);
    stack.keep_top_at(stack.argument_count() + 1);
    stack.push_bytes(&module.file);
    Ok(Return::Pushed)
}

fn context(arguments: &mut Arguments) -> Result<Return> {
    let job = arguments.job();
    let stack = &mut *arguments.stack;
    let mut names = map! {"slug" => job.code.slug, "mode" => job.mode};
    names.extend(job.key_name.map(|name| ("caller", name)));
    let context = stack.push_value(&names)?;
    let Context {
        credentials,
        target,
        message,
        ..
    } = job.context;
    let request = &job.context.request();
    let names = ["credentials", "target", "request", "message"];
    for (name, map) in names
        .into_iter()
        .zip([credentials, target, request, message])
    {
        stack.push_bytes(name);
        stack.push_value(map)?;
        stack.set_entry(context);
    }
    Ok(Return::Pushed)
}

fn lack_request(arguments: &mut Arguments) -> Result<Return> {
    arguments.call.lacked_request.set(true);
    Ok(Return::Pushed)
}

/// Raises an error of a named kind, for the runtime's own Lua.
fn fail(arguments: &mut Arguments) -> Result<Return> {
    let kind = ErrorKind::from_name(arguments.text(1)?).unwrap_or(ErrorKind::FenceError);
    Err(kind.because(String::from_utf8_lossy(arguments.bytes(2)?)))
}
