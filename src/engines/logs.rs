//! What the fences of one request print.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Transcript;
use crate::limits::describe_size;

/// Lines up to a size, and then one line which says that the rest was cut.
pub(crate) struct Logs {
    limit: usize,
    kept: Mutex<Kept>,
    transcript: Option<Arc<Transcript>>,
}

#[derive(Default)]
struct Kept {
    lines: Vec<String>,
    bytes: usize,
    cut: bool,
}

impl Logs {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            kept: Mutex::default(),
            transcript: None,
        }
    }

    /// For a run, whose transcript gets every line, past the limit too.
    pub fn with_transcript(self, transcript: Arc<Transcript>) -> Self {
        let transcript = Some(transcript);
        Self { transcript, ..self }
    }

    pub fn transcript(&self) -> Option<&Transcript> {
        self.transcript.as_deref()
    }

    /// Adds one entry: the text of one `print`, without its final line break.
    pub fn push(&self, line: &str) {
        if let Some(transcript) = &self.transcript {
            transcript.push(line);
        }
        self.push_for_caller(line);
    }

    /// Adds an entry that a run's transcript has already.
    pub fn push_for_caller(&self, line: &str) {
        let mut kept = self.kept.lock();
        if kept.cut {
            return;
        }
        let room = self.limit.saturating_sub(kept.bytes);
        if line.len() < room {
            kept.bytes += line.len() + 1;
            kept.lines.push(line.to_owned());
            return;
        }
        // The cut comes after a whole word, because half of a secret wouldn't be masked.
        let start = &line[..line.floor_char_boundary(room)];
        if let Some((words, _)) = start.rsplit_once(char::is_whitespace) {
            kept.lines.push(words.to_owned());
        }
        kept.lines
            .push(format!("[logs cut at {}]", describe_size(self.limit)));
        kept.cut = true;
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.kept.lock().lines)
    }
}
