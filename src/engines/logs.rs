//! What the fences of one request print.

use parking_lot::Mutex;

use crate::limits::describe_size;

/// Lines up to a size, and then one note that the rest was cut.
pub(crate) struct Logs {
    limit: usize,
    kept: Mutex<Kept>,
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
        }
    }

    /// Adds one entry: the text of one `print`, without its final line break.
    pub fn push(&self, line: &str) {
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
        // Whole words only: half of a secret would escape its mask.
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
