//! The way from a fence to other nodes, and to what its caller supplied.

use super::{Arguments, Functions, Reply};
use crate::engines::lua::chunks;
use crate::engines::lua::vm::{Index, Kind, Slot};
use crate::engines::{Context, Request};
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("peek", peek),
    ("poke", poke),
    ("call", call),
    ("list", |_| Ok(Reply::from_host(Request::ListNodes))),
    ("exists", exists),
    ("find", find),
    ("require", module),
    ("context", context),
    ("fail", fail),
];

fn peek(arguments: &mut Arguments) -> Result<Reply> {
    let address = address(arguments, arguments.is_given(2))?;
    Ok(Reply::from_host(Request::Peek(address)))
}

fn poke(arguments: &mut Arguments) -> Result<Reply> {
    let apart = !arguments.text(1)?.contains(':') && arguments.stack.kind(2) == Kind::String;
    let value_at = 2 + Index::from(apart);
    Ok(Reply::from_host(Request::Poke {
        address: address(arguments, apart)?,
        value: arguments.value(value_at, "value")?,
        options: arguments.map(value_at + 1, "options")?,
    }))
}

/// `slug:path` from the first argument, or from the first two.
fn address(arguments: &Arguments, apart: bool) -> Result<String> {
    let first = arguments.text(1)?;
    if apart {
        return Ok(format!("{first}:{}", arguments.text(2)?));
    }
    Ok(first.to_owned())
}

fn call(arguments: &mut Arguments) -> Result<Reply> {
    Ok(Reply::from_host(Request::Call {
        target: arguments.text(1)?.to_owned(),
        params: arguments.map(2, "params")?,
    }))
}

fn exists(arguments: &mut Arguments) -> Result<Reply> {
    // The last argument, so that `registry:exists(slug)` works too.
    let slug = arguments.text(arguments.count().max(1))?.to_owned();
    Ok(Reply::from_host(Request::NodeExists(slug)))
}

fn find(arguments: &mut Arguments) -> Result<Reply> {
    let (words, options) = (arguments.value(1, "words")?, arguments.map(2, "options")?);
    Ok(Reply::from_host(Request::Find(words, options)))
}

/// Gives the module's function, which sees the call's globals, and its file.
fn module(arguments: &mut Arguments) -> Result<Reply> {
    let module = arguments.job().host.module(arguments.text(1)?)?;
    let stack = &mut *arguments.stack;
    let function = chunks::push_module(stack, &module)?;
    stack.push_slot(Slot::Globals);
    stack.set_environment(function);
    stack.keep_top_at(stack.argument_count() + 1);
    stack.push_bytes(&module.file);
    Ok(Reply::Pushed)
}

fn context(arguments: &mut Arguments) -> Result<Reply> {
    let job = arguments.job();
    let stack = &mut *arguments.stack;
    let names = map! {"slug" => job.code.slug, "mode" => job.mode};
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
    Ok(Reply::Pushed)
}

/// Raises an error of a named kind, for the runtime's own Lua.
fn fail(arguments: &mut Arguments) -> Result<Reply> {
    let kind = ErrorKind::from_name(arguments.text(1)?).unwrap_or(ErrorKind::FenceError);
    Err(kind.because(String::from_utf8_lossy(arguments.bytes(2)?)))
}
