//! CSV that a spreadsheet shows and never runs.

/// Appends one field and its separator. Only a string can be taken for a formula.
pub(crate) fn write_field(out: &mut String, text: &str, is_string: bool, separator: char) {
    let is_formula = is_string
        && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']));
    let guard = if is_formula { "'" } else { "" };
    // Where the comma is the decimal sign, spreadsheets split on semicolons or tabs.
    if text.contains([',', '"', '\n', '\r', ';', '\t', separator]) {
        out.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        out.extend([guard, text]);
    }
    out.push(separator);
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
