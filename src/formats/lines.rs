//! Lines in a text whose line ends are LF.

/// The start of the line that holds this byte.
pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |at| at + 1)
}

/// The end of the line that holds this byte, before its LF.
pub(crate) fn line_end(text: &str, offset: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at)
}

/// The start of the line after the one that holds this byte, or the end of the text.
pub(crate) fn next_line(text: &str, offset: usize) -> usize {
    (line_end(text, offset) + 1).min(text.len())
}

pub(crate) fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

/// The most times that an ASCII mark stands in a row.
pub(crate) fn longest_run(text: &str, mark: char) -> usize {
    let runs = text.split(|other| other != mark);
    runs.map(str::len).max().unwrap_or(0)
}
