//! The interruptible `string.gsub`.

use std::ops::Range;

use super::patterns::{Query, push_capture, push_captures};
use super::{is_plain_table, push_fallback};
use crate::engines::lua::pattern::{Capture, Failure, Matcher};
use crate::engines::lua::vm::{Index, Kind, Loan, Stack, Stopped, Watch};

const REPLACEMENT: Index = 3;

/// The new text, which counts towards the call's memory.
struct Output<'a> {
    bytes: Vec<u8>,
    memory: Loan<'a>,
    watch: &'a Watch,
}

impl Output<'_> {
    fn add(&mut self, text: &[u8]) -> Result<(), Stopped> {
        if !text.is_empty() {
            self.memory.grow(text.len())?;
            self.bytes.extend_from_slice(text);
        }
        Ok(())
    }
}

/// Pushes the new text, and the number of matches.
pub(super) fn substitute(stack: &mut Stack, query: Query, most: i64) -> Result<Index, Failure> {
    let Query { subject, pattern } = query;
    let template = stack.argument_bytes(REPLACEMENT);
    let mut matcher = Matcher::new(subject, pattern, true, stack.watch())?;
    let mut output = Output {
        bytes: Vec::with_capacity(subject.len().min(256)),
        memory: stack.watch().loan(),
        watch: stack.watch(),
    };
    let (mut done, mut count) = (0, 0);
    while count < most
        && let Some(found) = matcher.find(done, (count > 0).then_some(done))?
    {
        output.add(&subject[done..found.start])?;
        let whole = &subject[found.clone()];
        match template {
            Some(template) => expand(&mut output, template, &matcher, &found, whole)?,
            None => {
                let value = push_replacement(stack, &matcher, &found)?;
                output.add(replacement_text(stack, value)?.unwrap_or(whole))?;
                stack.truncate(stack.argument_count());
            }
        }
        (done, count) = (found.end, count + 1);
        if matcher.is_anchored() {
            break;
        }
    }
    if count == 0 {
        stack.push_copy(1);
    } else {
        output.add(&subject[done..])?;
        stack.push_bytes(&output.bytes);
    }
    stack.push_integer(count);
    Ok(2)
}

fn expand(
    output: &mut Output,
    mut template: &[u8],
    matcher: &Matcher,
    found: &Range<usize>,
    whole: &[u8],
) -> Result<(), Failure> {
    while let Some(escape) = template.iter().position(|byte| *byte == b'%') {
        output.watch.pace()?;
        output.add(&template[..escape])?;
        match template.get(escape + 1) {
            Some(b'%') => output.add(b"%"),
            Some(b'0') => output.add(whole),
            Some(digit @ b'1'..=b'9') => match matcher.capture(usize::from(digit - b'1'), found)? {
                Capture::Text(text) => output.add(text),
                Capture::Position(at) => output.add(itoa::Buffer::new().format(at).as_bytes()),
            },
            _ => {
                return Err(Failure::Invalid(
                    "invalid use of '%' in replacement string".into(),
                ));
            }
        }?;
        template = &template[escape + 2..];
    }
    Ok(output.add(template)?)
}

/// Asks the replacement function or table about a match.
fn push_replacement(
    stack: &mut Stack,
    matcher: &Matcher,
    found: &Range<usize>,
) -> Result<Index, Failure> {
    let arguments = if stack.kind(REPLACEMENT) == Kind::Function {
        stack.push_copy(REPLACEMENT);
        push_captures(stack, matcher, found)?
    } else if is_plain_table(stack, REPLACEMENT) {
        push_capture(stack, matcher.capture(0, found)?);
        return Ok(stack.look_up(REPLACEMENT));
    } else {
        push_fallback(stack, "index");
        stack.push_copy(REPLACEMENT);
        push_capture(stack, matcher.capture(0, found)?);
        2
    };
    stack.call(arguments as u8).map_err(|_| Failure::Raised)
}

/// `None` keeps the match as it is.
fn replacement_text<'s>(stack: &'s Stack, value: Index) -> Result<Option<&'s [u8]>, Failure> {
    match stack.bytes(value) {
        None if stack.is_truthy(value) => {
            let kind = stack.kind(value).name();
            Err(Failure::Invalid(format!(
                "invalid replacement value (a {kind})"
            )))
        }
        text => Ok(text),
    }
}
