//! What a run prints, which can be read while it grows.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// The first lines and the latest, up to a size in all.
pub(crate) struct Transcript {
    limit: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    start: Vec<String>,
    end: VecDeque<String>,
    bytes: usize,
    left_out: usize,
}

impl Transcript {
    pub fn new(limit: usize) -> Self {
        let kept = Mutex::default();
        Self { limit, kept }
    }

    pub fn push(&self, line: &str) {
        let half = self.limit / 2;
        let line = if line.len() < half {
            line.to_owned()
        } else {
            // The cut comes after a whole word, because half of a secret wouldn't be masked.
            let start = &line[..line.floor_char_boundary(half.saturating_sub(8))];
            let words = start.rsplit_once(char::is_whitespace).unwrap_or_default().0;
            format!("{words} [cut]")
        };
        let kept = &mut *self.kept.lock();
        kept.bytes += line.len() + 1;
        if kept.bytes <= half && kept.end.is_empty() && kept.left_out == 0 {
            return kept.start.push(line);
        }
        kept.end.push_back(line);
        while kept.bytes > self.limit
            && let Some(oldest) = kept.end.pop_front()
        {
            kept.bytes -= oldest.len() + 1;
            kept.left_out += 1;
        }
    }

    pub fn feed(&self) -> Feed<'_> {
        Feed {
            transcript: self,
            line: Vec::new(),
            is_after_return: false,
        }
    }

    /// How many lines it has been given.
    pub fn count(&self) -> usize {
        let kept = self.kept.lock();
        kept.start.len() + kept.left_out + kept.end.len()
    }

    pub fn lines(&self) -> Vec<String> {
        let kept = self.kept.lock();
        let gap = (kept.left_out > 0).then(|| format!("[{} lines left out]", kept.left_out));
        let lines = kept.start.iter().chain(&gap).chain(&kept.end);
        lines.cloned().collect()
    }

    /// How many printed lines an item of [`Self::lines`] stands for: one, unless it marks the gap.
    pub fn weight(line: &str) -> usize {
        let count = || {
            line.strip_prefix('[')?
                .strip_suffix(" lines left out]")?
                .parse()
                .ok()
        };
        count().unwrap_or(1)
    }
}

/// Makes lines of one of a program's streams. An unfinished one is added on drop.
pub(crate) struct Feed<'a> {
    transcript: &'a Transcript,
    line: Vec<u8>,
    is_after_return: bool,
}

impl Feed<'_> {
    /// A carriage return ends a line too, since progress is shown with them.
    pub fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                b'\n' | b'\r'
                    if self.line.is_empty() && (self.is_after_return || byte == b'\r') => {}
                b'\n' | b'\r' => self.end_line(),
                _ if self.line.len() < self.transcript.limit => self.line.push(byte),
                _ => {}
            }
            self.is_after_return = byte == b'\r';
        }
    }

    fn end_line(&mut self) {
        self.transcript.push(&String::from_utf8_lossy(&self.line));
        self.line.clear();
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
    }
}
