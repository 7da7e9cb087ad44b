//! What the sandbox's own Lua needs of the call: its modules, its `context`, and errors with a kind.

use std::sync::Arc;

use super::{Arguments, Functions, Return};
use crate::engines::Context;
use crate::engines::lua::chunks;
use crate::engines::lua::vm::Slot;
use crate::error::{ErrorKind, Result};
use crate::node::Module;

pub(super) const FUNCTIONS: Functions = &[
    ("module", module),
    ("module_version", module_version),
    ("context", context),
    ("lack_request", lack_request),
    ("fail", fail),
];

/// The module that the first argument names. It may be absent if the second is true, which says
/// that a library has that name.
fn find_module(arguments: &Arguments) -> Result<Option<Arc<Module>>> {
    match arguments.job().host.module(arguments.text(1)?) {
        Err(error) if error.kind() == ErrorKind::NotFound && arguments.stack.is_truthy(2) => {
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn push_version(arguments: &mut Arguments, module: Option<&Module>) {
    (arguments.stack).push_integer(module.map_or(0, |module| module.id.cast_signed()));
}

fn module_version(arguments: &mut Arguments) -> Result<Return> {
    let module = find_module(arguments)?;
    push_version(arguments, module.as_deref());
    Ok(Return::Pushed)
}

/// Gives the version. If there is a file, also its function, its path and whether it names `_ENV`.
fn module(arguments: &mut Arguments) -> Result<Return> {
    let module = find_module(arguments)?;
    push_version(arguments, module.as_deref());
    let Some(module) = module else {
        return Ok(Return::Pushed);
    };
    let stack = &mut *arguments.stack;
    let function = stack.top() + 1;
    chunks::push_module(stack, &module)?;
    stack.keep_top_at(function);
    stack.push_bytes(&module.file);
    let names_environment = module.text.contains("_ENV");
    if names_environment {
        // An earlier run in this call may have assigned to it.
        stack.push_slot(Slot::Globals);
        stack.set_environment(function);
    }
    stack.push_boolean(names_environment);
    Ok(Return::Pushed)
}

fn context(arguments: &mut Arguments) -> Result<Return> {
    let job = arguments.job();
    let stack = &mut *arguments.stack;
    // The sandbox adds two more.
    let context = stack.push_table(0, 9);
    stack.set_field(context, "slug", |stack| stack.push_bytes(job.code.slug));
    stack.set_field(context, "mode", |stack| stack.push_bytes(job.mode));
    if let Some(name) = job.key_name {
        stack.set_field(context, "caller", |stack| stack.push_bytes(name));
    }
    stack.push_slot(Slot::MapMetatable);
    stack.set_metatable(context);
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
