//! Shows an error to a person: its cause, its place, the line itself, and a hint.

use std::path::PathBuf;

use super::output::{self, Format};
use super::{Settings, input};
use crate::error::Error;

/// A generated file can have a line of megabytes.
const MAX_SOURCE_LINE_LENGTH: usize = 200;

/// An endless recursion has a caller for every level, and they all look alike.
const MAX_CALLERS: usize = 8;

/// Reports the error that ends the program.
pub(super) fn fail(error: &Error, settings: &Settings) {
    if settings.format == Format::Json {
        Format::Json.print(&error.to_reply());
    } else {
        output::eprint_all(error.logs());
        error.trace().into_iter().for_each(output::eprint_trace);
    }
    output::eprint(&Reporter::new(settings).error(error));
}

/// Keeps the last file that it quoted, since errors come grouped by file.
pub(super) struct Reporter<'a> {
    settings: &'a Settings,
    quoted: (String, Vec<String>),
}

impl<'a> Reporter<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            quoted: Default::default(),
        }
    }

    pub fn error(&mut self, error: &Error) -> String {
        self.describe(&format!("error[{}]", error.kind().name()), error)
    }

    pub fn describe(&mut self, heading: &str, error: &Error) -> String {
        let mut lines = vec![format!("{heading}: {}", error.message())];
        if let Some((slug, line)) = error.slug().zip(error.line()) {
            lines.push(format!("  --> {}:{line}", self.path_of(slug).display()));
            let quoted = self.source_line(slug, line);
            lines.extend(quoted.map(|text| format!("{line:>5} | {text}")));
        } else if let Some(slug) = error.slug() {
            lines.push(format!("  --> {}", self.path_of(slug).display()));
        }
        for (slug, line) in error.callers().take(MAX_CALLERS) {
            let path = self.path_of(slug);
            lines.push(format!("  called from {}:{line}", path.display()));
        }
        if let Some(more @ 1..) = error.callers().count().checked_sub(MAX_CALLERS) {
            lines.push(format!("  and {more} more"));
        }
        lines.extend(error.hint().map(|hint| format!("hint: {hint}")));
        lines.join("\n")
    }

    fn path_of(&self, slug: &str) -> PathBuf {
        match self.settings.server {
            Some(_) => format!("{slug}.md").into(),
            None => crate::folder::file_of(&self.settings.nodes, slug),
        }
    }

    /// A server's files aren't here to be quoted.
    fn source_line(&mut self, slug: &str, line: usize) -> Option<&str> {
        if self.settings.server.is_some() {
            return None;
        }
        if self.quoted.0 != slug {
            let text =
                input::read_text(&self.path_of(slug), self.settings.limits().file_size).ok()?;
            let shorten = |line: &str| line.chars().take(MAX_SOURCE_LINE_LENGTH).collect();
            self.quoted = (slug.to_owned(), text.lines().map(shorten).collect());
        }
        self.quoted.1.get(line.checked_sub(1)?).map(String::as_str)
    }
}
