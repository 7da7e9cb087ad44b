//! Presents text, a shell's output or JSON as a fenced block.

use std::io;

use super::Invocation;
use crate::error::Result;
use crate::formats::lines::longest_run;
use crate::value::Value;

/// A fenced block that nothing in the text can close, with no line end after it.
pub(crate) fn code_block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_run(text, '`').max(2) + 1);
    let ended = text.is_empty() || text.ends_with('\n');
    let line_end = if ended { "" } else { "\n" };
    format!("{fence}{language}\n{text}{line_end}{fence}")
}

/// Standard output, and standard error below it if there was any.
pub(super) fn shell_output(data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
    let stream = |name| data.get(name).and_then(Value::as_str);
    // A call fence doesn't tell what its target ran, so there the shape decides.
    let from_shell = call.is_shell
        || call.fence_type.starts_with("graphnode:")
            && data.get("exit_code").is_some()
            && data.as_map().is_some_and(|map| map.len() == 3);
    Ok(match (from_shell, stream("stdout"), stream("stderr")) {
        (true, Some(text), Some("")) | (true, Some(""), Some(text)) => Some(code_block("", text)),
        (true, Some(output), Some(errors)) => {
            Some([code_block("", output), code_block("", errors)].join("\n\n"))
        }
        _ => None,
    })
}

/// Indentation can make JSON a hundred times as long, so the limit is kept while it is written.
pub(super) fn json(data: &Value, call: &Invocation<'_>) -> Result<String> {
    let mut out = Capped {
        bytes: Vec::new(),
        limit: call.limits.output_size,
    };
    let _full = serde_json::to_writer_pretty(&mut out, data);
    call.check_size(out.bytes.len())?;
    Ok(code_block("json", &String::from_utf8_lossy(&out.bytes)))
}

/// Refuses every write after the one that passed the limit.
struct Capped {
    bytes: Vec<u8>,
    limit: usize,
}

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() > self.limit {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fence_is_longer_than_any_inside() {
        assert_eq!(code_block("md", "```\n"), "````md\n```\n````");
        assert_eq!(code_block("", "a"), "```\na\n```");
    }
}
