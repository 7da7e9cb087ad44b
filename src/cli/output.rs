//! Prints outcomes on standard output, and logs on standard error.

use std::io::{self, Write};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use crate::error::{ErrorKind, Result};
use crate::formats::yaml;
use crate::middleware::markdown_table;
use crate::value::Value;

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Yaml,
    Markdown,
    #[value(hide = true)]
    Mermaid,
    #[value(hide = true)]
    Dot,
}

impl Format {
    /// Prints a value: in text, a string bare and anything else as indented JSON.
    pub fn print(self, value: &Value) {
        match (self, value.as_str()) {
            (Self::Json, _) => print(&value.to_string()),
            (Self::Yaml, _) => print(&yaml::to_string(value)),
            (_, Some(text)) => print(text),
            (_, None) => print(&format!("{value:#}")),
        }
    }

    /// Prints the HTTP API's reply: whole as JSON, and otherwise its logs and this one field.
    pub fn print_reply(self, reply: &Value, field: &str) {
        if self == Self::Json {
            return self.print(reply);
        }
        let logs = reply.items("logs");
        logs.iter().for_each(|line| eprint(&line.to_text()));
        reply.get("trace").into_iter().for_each(eprint_trace);
        if let Some(value) = reply.get(field) {
            self.print(value);
        }
    }

    /// Whether a report is wanted as data, and not as text for a person.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }
}

/// Prints the text as whole lines.
pub(super) fn print(text: &str) {
    exit_if_unwritten(write_lines(io::stdout().lock(), text));
}

pub(super) fn print_exactly(text: &str) {
    let mut out = io::stdout().lock();
    exit_if_unwritten(out.write_all(text.as_bytes()).and_then(|()| out.flush()));
}

/// If nobody is reading any more, the program ends quietly.
fn exit_if_unwritten(outcome: io::Result<()>) {
    match outcome {
        Ok(()) => {}
        Err(why) if why.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(why) => {
            eprint(&format!("error[io]: can't write to standard output: {why}"));
            std::process::exit(1);
        }
    }
}

/// Writes a file of indented JSON.
pub(super) fn save(path: &Path, value: &Value) -> Result<()> {
    std::fs::write(path, format!("{value:#}\n"))
        .map_err(|why| ErrorKind::Io.because(format!("can't write {}: {why}", path.display())))
}

/// Prints rows as a markdown table, or else as plain columns.
pub(super) fn print_table<const N: usize>(
    format: Format,
    headings: [&str; N],
    rows: &[[String; N]],
) {
    if format == Format::Markdown {
        return print(&markdown_table(&headings, rows));
    }
    let headings = [headings.map(str::to_uppercase)];
    let rows = || headings.iter().chain(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| rows().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| {
            cell.replace(char::is_control, " ") + &" ".repeat(width - cell.width() + 2)
        };
        row.iter()
            .zip(widths)
            .map(pad)
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    print(&rows().map(line).collect::<Vec<_>>().join("\n"));
}

/// `1 node`, `2 nodes`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints a line on standard error.
pub(super) fn eprint(text: &str) {
    let _nowhere_to_report = write_lines(io::stderr().lock(), text);
}

/// Prints a call's trace, a step on each line.
pub(super) fn eprint_trace(trace: &Value) {
    let mut pending = vec![(trace, 0)];
    while let Some((step, depth)) = pending.pop() {
        let name = step.get("name").and_then(Value::as_str).unwrap_or_default();
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let ms = step.get("ms").and_then(Value::as_float).unwrap_or_default();
        let count = step.get("count").map(|it| format!(" ({it} times)"));
        let (indent, count) = ("  ".repeat(depth), count.unwrap_or_default());
        eprint(&format!("{ms:>10.3} ms  {indent}{name}{count}"));
        pending.extend(
            step.items("children")
                .iter()
                .rev()
                .map(|it| (it, depth + 1)),
        );
    }
}

pub(super) fn eprint_all(lines: &[String]) {
    lines.iter().for_each(|line| eprint(line));
}

fn write_lines(mut out: impl Write, text: &str) -> io::Result<()> {
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    // One write, so that a reader never sees a line without its end.
    out.write_all([text, ending].concat().as_bytes())?;
    out.flush()
}
