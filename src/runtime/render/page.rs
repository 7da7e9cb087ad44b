//! A rendered page, and how its parts are joined.

use super::View;
use super::annotations::Annotation;
use super::memory::PageMemory;
use crate::error::{Error, Result};
use crate::formats::lines::{line_start, longest_run};

/// A node's markdown at some level, with whatever failed inside it.
#[derive(Debug, Default)]
pub struct Page {
    text: String,
    errors: Vec<Error>,
    logs: Vec<String>,
    /// In the order of their offsets.
    annotations: Vec<(usize, Annotation)>,
    /// The definitions that included sections need, which have no place in the text yet.
    footnotes: Vec<Self>,
    /// Whether a block has just ended, so that a blank line must come before more text.
    after_block: bool,
    /// Whether it opens with a block, which needs a blank line before it where it is included.
    opens_with_block: bool,
    /// What it needs until it has become HTML.
    _memory: PageMemory,
}

impl Page {
    /// The HTTP header that counts a page's errors, if it has any.
    pub(crate) const FAILURES_HEADER: &str = "moonfence-failures";

    /// The markdown.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The fences, includes and substitutions that failed. The text shows each in its place.
    pub fn errors(&self) -> &[Error] {
        &self.errors
    }

    /// What the page's fences printed.
    pub fn logs(&self) -> &[String] {
        &self.logs
    }

    pub(crate) fn annotations(&self) -> &[(usize, Annotation)] {
        &self.annotations
    }

    /// A placeholder block, which the annotation replaces in the HTML.
    pub(super) fn place_for(annotation: Annotation) -> Self {
        let mut page = Self::default();
        page.push_block("___");
        page.annotations.push((0, annotation));
        page
    }

    pub(super) fn annotate_before_end(&mut self, distance: usize, annotation: Annotation) {
        self.annotations
            .push((self.text.len() - distance, annotation));
    }

    pub(super) fn between(mut self, start: Annotation, end: Annotation) -> Self {
        self.annotations.insert(0, (0, start));
        self.annotations.push((self.text.len(), end));
        self
    }

    pub(super) fn add_footnote(&mut self, definition: Self) {
        self.footnotes.push(definition);
    }

    pub(super) fn with_footnotes_at_end(mut self) -> Self {
        // A definition may include a section that brings footnotes of its own.
        while !self.footnotes.is_empty() {
            for definition in std::mem::take(&mut self.footnotes) {
                self.push_text("\n\n");
                self.push_page(definition);
            }
        }
        self
    }

    pub(super) fn holding(self, _memory: PageMemory) -> Self {
        Self { _memory, ..self }
    }

    pub(super) fn with_logs(self, logs: Vec<String>) -> Self {
        Self { logs, ..self }
    }

    /// The text, unless something in it failed.
    pub(in crate::runtime) fn into_whole_text(self) -> Result<String> {
        self.errors.into_iter().next().map_or(Ok(self.text), Err)
    }

    pub(super) fn push_text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if std::mem::take(&mut self.after_block) {
            let breaks = text.bytes().take(2).take_while(|it| *it == b'\n').count();
            // A lone line break ends the page's last line, and needs no blank line after it.
            self.after_block = text == "\n";
            let present = breaks + usize::from(self.text.ends_with('\n'));
            if !self.after_block {
                self.text.push_str(&"\n\n"[present.min(2)..]);
            }
        }
        self.text.push_str(text);
    }

    /// Adds markdown with a blank line on each side, inside the list item or quote that is open.
    pub(super) fn push_block(&mut self, block: &str) {
        self.opens_with_block |= self.text.trim_start().is_empty();
        let margin = self.margin();
        let (before, opening) = self.split_at_last_line();
        let line_start = before.len();
        let previous_line = before.lines().next_back().unwrap_or_default();
        let has_text = margin.len() < opening.len();
        let follows_text =
            margin == opening && !previous_line.trim_matches([' ', '\t', '>']).is_empty();
        if has_text {
            self.text.push_str(&indent("\n\n", &margin));
        } else if follows_text {
            self.text.truncate(line_start + margin.trim_end().len());
            self.text.push_str(&indent("\n", &margin));
        }
        self.text
            .push_str(&indent(block.trim_matches('\n'), &margin));
        self.after_block = true;
    }

    /// Adds an included page, inside the list item or quote that is open.
    pub(super) fn push_page(&mut self, included: Self) {
        let text = included.text.trim_matches('\n');
        if included.opens_with_block {
            self.push_block(text);
            self.after_block = included.after_block;
        } else {
            match text.contains('\n') {
                true => self.push_text(&indent(text, &self.margin())),
                false => self.push_text(text),
            }
            self.after_block |= included.after_block;
        }
        self.errors.extend(included.errors);
        self.footnotes.extend(included.footnotes);
        if !included.annotations.is_empty() {
            let trimmed = included.text.len() - included.text.trim_start_matches('\n').len();
            self.adopt(included.annotations, text, trimmed);
        }
    }

    /// Takes over the annotations of the text that was just added, which began after `trimmed` bytes of
    /// its page. Its lines may have gained a margin, so each offset keeps its distance from its
    /// line's end.
    fn adopt(&mut self, mut annotations: Vec<(usize, Annotation)>, text: &str, trimmed: usize) {
        let mut lines = text.rsplit('\n').zip(self.text.rsplit('\n')).peekable();
        let (mut old_end, mut new_end) = (text.len(), self.text.len());
        for (offset, _) in annotations.iter_mut().rev() {
            let at = offset.saturating_sub(trimmed).min(old_end);
            while let Some((old, new)) = lines.next_if(|(old, _)| at + old.len() < old_end) {
                old_end -= old.len() + 1;
                new_end = new_end.saturating_sub(new.len() + 1);
            }
            *offset = new_end.saturating_sub(old_end - at);
        }
        self.annotations.extend(annotations);
    }

    /// The bytes of margin that a block or a page with this text would gain. Lines multiply them,
    /// so they must be counted towards the output limit before they are written.
    pub(super) fn indentation_for(&self, text: &str) -> usize {
        match text.trim_matches('\n').matches('\n').count() {
            0 => 0,
            breaks => breaks.saturating_mul(self.margin().len()),
        }
    }

    /// The prefix that keeps a new line inside the list items and quotes of the last line.
    fn margin(&self) -> String {
        let mut margin = String::new();
        // After a block, the last line's markers belong to that block, which has ended.
        if self.after_block {
            return margin;
        }
        let (_, line) = self.split_at_last_line();
        loop {
            let rest = &line[margin.len()..];
            match (rest.chars().next(), list_marker(rest)) {
                (Some(mark @ (' ' | '\t' | '>')), _) => margin.push(mark),
                (_, Some(width)) => margin.push_str(&" ".repeat(width)),
                _ => return margin,
            }
        }
    }

    fn split_at_last_line(&self) -> (&str, &str) {
        self.text.split_at(line_start(&self.text, self.text.len()))
    }

    pub(super) fn push_error(&mut self, error: Error, is_block: bool, view: View) {
        let kind = error.kind().name();
        let label = match view.is_public {
            true => format!("**{kind}**"),
            false => format!("**{kind}**: {}", code_span(&error.to_string())),
        };
        if is_block {
            let hint = error
                .hint()
                .filter(|_| view.is_for_browser && !view.is_public);
            let hint = hint.map_or_else(String::new, |it| format!("\n>\n> {}", code_span(it)));
            self.push_block(&format!("> {label}{hint}"));
        } else {
            self.push_text(&format!("[{label}]"));
        }
        self.errors.push(error);
    }
}

/// The width of the `-` or `12.` that opens a list item at the start of the text.
fn list_marker(text: &str) -> Option<usize> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match (digits, &text.as_bytes()[digits..]) {
        (0, [b'-' | b'+' | b'*', b' ' | b'\t', ..]) => Some(1),
        (1..=9, [b'.' | b')', b' ' | b'\t', ..]) => Some(digits + 1),
        _ => None,
    }
}

/// Puts the margin before every line but the first. A blank line gets no trailing spaces.
fn indent(text: &str, margin: &str) -> String {
    let blank = margin.trim_end();
    let mut indented = String::with_capacity(text.len());
    for (number, line) in text.split_inclusive('\n').enumerate() {
        match line {
            _ if number == 0 => indented.push_str(line),
            "\n" => indented.extend([blank, line]),
            _ => indented.extend([margin, line]),
        }
    }
    if text.ends_with('\n') {
        indented.push_str(margin);
    }
    indented
}

/// One line of code, in which no character of the text has a meaning.
pub(super) fn code_span(text: &str) -> String {
    let longest_run = longest_run(text, '`');
    let marks = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    let line = text.replace(['\n', '\r'], " ");
    format!("{marks}{padding}{line}{padding}{marks}")
}
