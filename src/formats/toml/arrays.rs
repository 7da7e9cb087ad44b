//! Adds and removes the items of an array, laid out like the others. Comments stay on their lines.

use toml_edit::{Array, RawString, Value as Toml};

pub(super) fn insert(array: &mut Array, index: usize, item: Toml) {
    let sibling = array.get(index.saturating_sub(1));
    let sibling = sibling
        .map(|it| text_of(it.decor().prefix()))
        .unwrap_or_default();
    let gap = take_gap(array, index);
    let (before, after) = match (gap.rfind('\n'), sibling.rfind('\n')) {
        (Some(end), Some(indent)) => ([&gap[..end], &sibling[indent..]].concat(), &gap[end..]),
        _ if array.is_empty() => (String::new(), &*gap),
        _ if index == 0 => (gap.clone(), " "),
        _ => (" ".to_owned(), &*gap),
    };
    array.insert_formatted(index, item.decorated(before, ""));
    set_gap(array, index + 1, after);
}

pub(super) fn remove(array: &mut Array, index: usize) {
    let (before, after) = (take_gap(array, index), take_gap(array, index + 1));
    array.remove(index);
    let gap = match (before.rfind('\n'), after.find('\n')) {
        (Some(end), Some(start)) => [&before[..end], &after[start..]].concat(),
        (Some(_), None) => before,
        _ if index == 0 => before,
        _ => after,
    };
    set_gap(array, index, &gap);
}

/// The spaces and comments before an item, or before the closing bracket.
fn take_gap(array: &mut Array, index: usize) -> String {
    if let Some(item) = array.get(index) {
        return text_of(item.decor().prefix());
    }
    let mut gap = String::new();
    if let Some(last) = array.iter_mut().last() {
        gap = text_of(last.decor().suffix());
        last.decor_mut().set_suffix("");
    }
    gap + &text_of(Some(array.trailing()))
}

fn set_gap(array: &mut Array, index: usize, gap: &str) {
    match array.get_mut(index) {
        Some(item) => item.decor_mut().set_prefix(gap),
        None => array.set_trailing(gap),
    }
}

fn text_of(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str)
        .unwrap_or_default()
        .to_owned()
}
