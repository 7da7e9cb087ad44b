//! Writes CSV that a spreadsheet shows and never runs.

/// Appends one field and its separator. Only a string can be taken for a formula.
pub(crate) fn write_field(out: &mut String, text: &str, is_string: bool, separator: char) {
    let is_formula = is_string
        && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
        && !is_plain_number(text);
    let guard = if is_formula { "'" } else { "" };
    // Where the comma is the decimal sign, spreadsheets split on semicolons or tabs.
    let is_special = |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t');
    if (text.bytes()).any(|byte| is_special(byte) || char::from(byte) == separator) {
        out.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(guard);
        out.push_str(text);
    }
    out.push(separator);
}

/// Such as `-3.5`, `+1e-3` or `-1.234,50`, in which a spreadsheet finds nothing to run.
fn is_plain_number(text: &str) -> bool {
    let is_numeral = |part: &str| {
        let digits = part.strip_prefix(['+', '-']).unwrap_or(part);
        digits.contains(|it: char| it.is_ascii_digit())
            && digits
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
    };
    text.trim_matches(' ').splitn(2, ['e', 'E']).all(is_numeral)
}

/// Ends the row that starts at an offset, unless it has no field.
pub(crate) fn end_row(out: &mut String, start: usize) {
    if out.len() == start {
        return;
    }
    out.pop();
    // Readers skip an empty line, so a lone blank cell is quoted.
    if out.len() == start {
        out.push_str("\"\"");
    }
    out.push('\n');
}
