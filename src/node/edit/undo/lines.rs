//! Lines, as far as their look tells: what each is about, and the values that stand in it.

/// A longer line counts as several, so that changing a part of it doesn't keep the whole.
const LONGEST_LINE: usize = 2000;

/// The bytes that are kept of a line that is only there to find another by.
const LONGEST_CONTEXT: usize = 240;

/// Pieces that make up the text: its lines, with their ends.
pub(super) fn lines_of(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in text.split_inclusive('\n') {
        match line.len() > LONGEST_LINE {
            true => lines.extend(line.split_inclusive([',', '.'])),
            false => lines.push(line),
        }
    }
    lines
}

pub(super) fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(LONGEST_CONTEXT)]
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim_ascii().is_empty()
}

pub(super) fn indentation(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

pub(super) fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

pub(super) fn is_row(line: &str) -> bool {
    let is_in_brackets = |before: &str| before.rfind(['[', '{']) > before.rfind([']', '}']);
    line.starts_with('|')
        || line
            .split_once(" | ")
            .is_some_and(|it| !is_in_brackets(it.0))
}

/// Whether this is the line under a table's headings.
pub(super) fn is_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.bytes().all(|it| b"|-: \n".contains(&it))
}

/// The line without its indentation and its list's marker.
fn unmarked(line: &str) -> &str {
    let line = line.trim_ascii_start();
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = match after_digits.len() < line.len() {
        true => &['.', ')'],
        false => &['-', '*', '+'],
    };
    let item = after_digits.strip_prefix(marks);
    item.and_then(|it| it.strip_prefix(' ')).unwrap_or(line)
}

/// What stands before an item's text; `None` for a line that starts no item.
pub(super) fn marker(line: &str) -> Option<&str> {
    let marker = &line[..line.len() - unmarked(line).len()];
    (!is_blank(marker)).then_some(marker)
}

/// What a line is about, whatever its values: its key, its first cell, or an item's text.
pub(super) fn subject(line: &str) -> &str {
    let line = unmarked(clipped(line));
    let line = match line.as_bytes() {
        [b'[', _, b']', b' ', ..] => &line[4..],
        _ => line.strip_prefix('|').unwrap_or(line),
    };
    let separators = ["|", ": ", " = "].into_iter();
    let first = separators.fold(line, |line, it| line.split_once(it).map_or(line, |it| it.0));
    first.trim_matches([' ', '\t', '\n', ',', ':', '-'])
}

/// Pieces that make up the line: its marker, and then values and the marks between them in turn.
pub(super) fn fields(line: &str) -> Vec<&str> {
    let body = unmarked(line);
    let (is_row, bytes) = (is_row(body), body.as_bytes());
    let mut fields = vec![&line[..line.len() - body.len()]];
    let (mut start, mut depth, mut quote, mut has_key) = (0, 0, None, false);
    let mut is_first = true;
    let mut rest = bytes.iter().copied().enumerate();
    while let Some((at, byte)) = rest.next() {
        let precedes_space = bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace);
        let divides = match byte {
            b'\\' => {
                rest.next();
                false
            }
            _ if is_row => byte == b'|',
            _ if quote.is_some() => {
                quote.take_if(|it| *it == byte);
                false
            }
            b'"' | b'\'' if is_first => {
                quote = Some(byte);
                false
            }
            b'[' | b'{' if is_first => {
                depth += 1;
                true
            }
            b']' | b'}' if depth > 0 => {
                depth -= 1;
                true
            }
            b',' => depth > 0 || is_blank(&body[at + 1..]),
            b':' | b'=' if precedes_space => !std::mem::replace(&mut has_key, true) || depth > 0,
            b'#' => has_key && bytes[at - 1] == b' ',
            _ => false,
        };
        is_first = divides || is_first && byte.is_ascii_whitespace();
        if divides {
            fields.extend([&body[start..at], &body[at..=at]]);
            start = at + 1;
        }
    }
    fields.push(&body[start..]);
    fields
}

/// Equal for lines that differ only in padding, in their marker, or in a last comma.
pub(super) fn essence(line: &str) -> String {
    if is_rule(line) {
        return "|-|".to_owned();
    }
    let fields = fields(line).into_iter().skip(1).map(str::trim_ascii);
    let mut essence: String = fields.collect();
    essence.truncate(essence.trim_end_matches(',').len());
    essence
}
