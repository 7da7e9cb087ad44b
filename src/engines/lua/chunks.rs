//! Compiles fences and modules, and keeps them compiled in [`Slot::Chunks`].

use super::failure;
use super::vm::{Index, Kind, Slot, Stack};
use crate::engines::Code;
use crate::error::{ErrorKind, Result};
use crate::node::Module;

/// Enough for ten thousand fences of twenty lines. A cache that would exceed it is emptied.
const MAX_CACHED_BYTES: usize = 32 * 1024 * 1024;

/// Leaves the fence's function on top.
pub(super) fn push_fence(stack: &mut Stack, code: Code) -> Result<Index> {
    push_cached(stack, code.id, code.text, |stack| compile(stack, code))
}

/// Leaves the module's function on top.
pub(super) fn push_module(stack: &mut Stack, module: &Module) -> Result<Index> {
    push_cached(stack, module.id, &module.text, |stack| {
        let name = format!("@{}", module.file);
        let compiled = stack.compile(code_of(module).as_bytes(), name.as_bytes());
        compiled.map_err(|_| {
            let message = stack.bytes(stack.top()).unwrap_or_default();
            ErrorKind::BadNode.because(String::from_utf8_lossy(message))
        })
    })
}

/// As Lua does for a file, a first line that starts with `#` is skipped.
pub(super) fn code_of(module: &Module) -> &str {
    match module.text.starts_with('#') {
        true => module.text.trim_start_matches(|next| next != '\n'),
        false => &module.text,
    }
}

/// The function's `_ENV` is the globals, and is so again after a call that assigns to it.
fn push_cached(
    stack: &mut Stack,
    id: u64,
    text: &str,
    compile: impl FnOnce(&mut Stack) -> Result<Index>,
) -> Result<Index> {
    let mut table = stack.push_slot(Slot::Chunks);
    let cached = stack.push_item(table, id.cast_signed());
    if stack.kind(cached) == Kind::Function {
        return Ok(cached);
    }

    let heap = &stack.watch().heap;
    let before = heap.used();
    let function = compile(stack)?;
    stack.push_slot(Slot::Globals);
    stack.set_environment(function);
    stack.share(function);
    // The collector may have run meanwhile, and hidden some of the growth.
    let size = heap.used().saturating_sub(before).max(text.len());
    if size <= MAX_CACHED_BYTES {
        if heap.compiled.get() + size > MAX_CACHED_BYTES {
            clear(stack);
            table = stack.push_slot(Slot::Chunks);
        }
        heap.compiled.update(|bytes| bytes + size);
        stack.push_copy(function);
        stack.set_item(table, id.cast_signed());
        stack.truncate(function);
    }
    Ok(function)
}

pub(super) fn clear(stack: &mut Stack) {
    stack.push_table(0, 0);
    stack.set_slot(Slot::Chunks);
    stack.watch().heap.compiled.set(0);
}

/// Pushes the fence's function. Blank lines in front make Lua count lines as the markdown does.
pub(super) fn compile(stack: &mut Stack, code: Code) -> Result<Index> {
    let text = "\n".repeat(code.first_line.saturating_sub(1)) + code.text.trim_end();
    let name = format!("={}", failure::file_name(code.slug));
    stack
        .compile(text.as_bytes(), name.as_bytes())
        .map_err(|_| {
            let message = stack.bytes(stack.top()).unwrap_or_default();
            failure::from_message(ErrorKind::BadNode, message, code.slug).on_line(code.first_line)
        })
}
