//! Turns the ways in which a fence ends badly into errors at the markdown's own lines.

use super::call_state::CallState;
use super::vm::{Index, Kind, Next, Raised, Shape, Slot, Stack, Stop, Stopped, Watch};
use crate::budget::Budget;
use crate::engines::Code;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, describe_size};

/// The file name of the runtime's own Lua, whose positions are taken out of messages.
pub(super) const OWN_CODE: &str = "[moonfence]";
/// Lua cuts a file's name off at 60 bytes.
const MAX_SLUG_LENGTH: usize = 56;
const MAX_MESSAGE_LENGTH: usize = 16 * 1024;

/// What Lua's messages call a node's file.
pub(super) fn file_name(slug: &str) -> String {
    let start = slug.ceil_char_boundary(slug.len().saturating_sub(MAX_SLUG_LENGTH));
    format!("{}.md", &slug[start..])
}

pub(super) fn place(error: Error, slug: &str, line: Option<usize>) -> Error {
    match line {
        Some(line) => error.at(slug, line),
        None => error.in_node(slug),
    }
}

/// A placeholder: [`check_stop`] replaces it with the real cause before anyone sees it.
impl From<Stopped> for Error {
    fn from(_: Stopped) -> Self {
        ErrorKind::Limit.because("the call was stopped")
    }
}

/// A placeholder too: a library function that passes it on raises the value on top of the stack.
impl From<Raised> for Error {
    fn from(_: Raised) -> Self {
        ErrorKind::FenceError.because("a function of Lua's failed")
    }
}

pub(super) fn check_stop(watch: &Watch, slug: &str, limits: &Limits) -> Result<()> {
    let error = match watch.stop() {
        None => return Ok(()),
        Some(Stop::Time) => Error::timed_out(),
        Some(Stop::Budget(claim)) => Budget::of(limits).refusal(claim),
        Some(Stop::Memory) => {
            let limit = describe_size(limits.lua_memory);
            ErrorKind::Limit
                .because(format!(
                    "the fence needed more than {limit} of memory and was stopped"
                ))
                .with_hint("allow more with --memory")
        }
    };
    Err(place(error, slug, watch.stop_line()))
}

/// Reads `slug.md:12: text`. An error that was caught and raised again has several such
/// prefixes. The last is where it was first raised, and that line is used.
pub(super) fn from_message(kind: ErrorKind, message: &[u8], slug: &str) -> Error {
    let message = shortened(message);
    let file = file_name(slug);
    let (mut text, mut line) = (&*message, None);
    loop {
        if let Some((number, rest)) = strip_position(text, &file) {
            (text, line) = (rest, Some(number));
        } else if let Some((_, rest)) = strip_position(text, OWN_CODE) {
            text = rest;
        } else {
            return place(kind.because(text), slug, line);
        }
    }
}

/// A long message is cut after a whole word, because half of a secret wouldn't be masked.
fn shortened(message: &[u8]) -> String {
    if message.len() <= MAX_MESSAGE_LENGTH {
        return String::from_utf8_lossy(message).into_owned();
    }
    let space = (message[..MAX_MESSAGE_LENGTH].iter()).rposition(u8::is_ascii_whitespace);
    let words = String::from_utf8_lossy(&message[..space.unwrap_or(0)]);
    format!("{words} [cut]")
}

fn strip_position<'t>(text: &'t str, file: &str) -> Option<(usize, &'t str)> {
    let (line, rest) = text
        .strip_prefix(file)?
        .strip_prefix(':')?
        .split_once(": ")?;
    Some((line.parse().ok()?, rest))
}

/// The message handler around a fence, which runs while the stack still shows the line.
pub(super) fn handle(stack: &mut Stack) -> Next {
    if let Some(call) = stack.call_state()
        && stack.watch().check().is_ok()
    {
        let mut error = describe(stack, call, stack.argument(1));
        if let Some(line) = stack.line()
            && error.slug() == Some(call.job.code.slug)
        {
            error = error.on_line(line);
        }
        call.failure.set(Some(error));
    }
    stack.push_copy(stack.argument(1));
    Next::Return(1)
}

/// The error that ended the fence, whose value is on top.
pub(super) fn uncaught(stack: &mut Stack, call: &CallState) -> Error {
    call.failure.take().unwrap_or_else(|| {
        let message = stack.bytes(stack.top()).unwrap_or(b"the fence failed");
        from_message(ErrorKind::FenceError, message, call.job.code.slug)
    })
}

fn describe(stack: &mut Stack, call: &CallState, raised: Index) -> Error {
    let slug = call.job.code.slug;
    let from_text = |text: &[u8]| from_message(ErrorKind::FenceError, text, slug);
    if stack.kind(raised) == Kind::Table && !has_own_text(stack, raised) {
        let Ok(value) = stack.read_value(raised, "error", &call.services.limits) else {
            return from_text(b"a table was raised as an error");
        };
        let is_ours = stack.shape(raised) == Some(Shape::Error);
        return match value.as_map().filter(|_| is_ours).and_then(Error::from_map) {
            Some(error) => error.in_node(slug),
            None => from_text(value.get("message").unwrap_or(&value).to_text().as_bytes()),
        };
    }
    stack.push_slot(Slot::ToString);
    stack.push_copy(raised);
    let text = stack.call(1).ok().and_then(|text| stack.bytes(text));
    from_text(text.unwrap_or(b"an error was raised whose `__tostring` failed"))
}

fn has_own_text(stack: &mut Stack, table: Index) -> bool {
    stack.shape(table) != Some(Shape::Error)
        && stack.push_metatable(table).is_some_and(|metatable| {
            let method = stack.push_field(metatable, "__tostring");
            stack.kind(method) != Kind::Nil
        })
}

pub(super) fn no_result(code: Code, returned: bool, printed: bool) -> Error {
    let error = ErrorKind::NoResult.because("the fence ended without assigning `result`");
    if let Some(line) = lines_where(code, declares_result).next() {
        let hint = "`local result` hides the global: take out `local`";
        return error.with_hint(hint).at(code.slug, line);
    }
    if returned {
        return error.with_hint("a top-level `return` gives nothing back: write `result = …`");
    }
    if let Some(line) = lines_where(code, assigns_result).next() {
        let hint = "this assignment didn't run, or gave nil: for no value, write `result = null`";
        return error.with_hint(hint).at(code.slug, line);
    }
    if printed {
        return error.with_hint("`print` only writes to the logs: write `result = …`");
    }
    error.with_hint("write `result = …`")
}

/// Points an error about the result at the line that assigns `result`, if only one does.
pub(super) fn in_result(error: Error, code: Code) -> Error {
    let mut lines = lines_where(code, assigns_result);
    let only = lines.next().filter(|_| lines.next().is_none());
    place(error, code.slug, only)
}

/// The lines of the markdown file whose code, without any comment, passes a test.
fn lines_where(code: Code, test: fn(&str) -> bool) -> impl Iterator<Item = usize> {
    (code.first_line..)
        .zip(code.text.lines())
        .filter(move |(_, line)| test(line.split("--").next().unwrap_or(line)))
        .map(|(number, _)| number)
}

fn declares_result(line: &str) -> bool {
    line.split("local ").skip(1).any(|declaration| {
        let names = declaration.split(['=', ';']).next().unwrap_or_default();
        let mut names = names
            .split(',')
            .filter_map(|name| name.split_whitespace().next());
        names.any(|name| name == "result")
    })
}

fn assigns_result(line: &str) -> bool {
    line.match_indices("result").any(|(at, name)| {
        let after = line[at + name.len()..].trim_start();
        let starts_a_word =
            !line[..at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c));
        starts_a_word && after.starts_with('=') && !after.starts_with("==")
    })
}
