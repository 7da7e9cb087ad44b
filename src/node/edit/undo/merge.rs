//! Takes back a change inside a line, whose other values may have changed since.

use std::ops::Range;

use super::lines::fields;
use crate::formats::diff::{Diff, Run};

/// As many fields pair off in order: cells with equal values must not be taken for each other.
fn compare(left: &[&str], right: &[&str]) -> Vec<Run> {
    if left.len() != right.len() {
        return Diff::new(left, right).runs();
    }
    let pair = |at| (left[at] == right[at], at..at + 1, at..at + 1);
    (0..left.len()).map(pair).collect()
}

fn trimmed<'a>(fields: &[&'a str]) -> Vec<&'a str> {
    fields.iter().map(|field| field.trim_ascii()).collect()
}

/// The line as it is `now`, with `old` in place of what was `written`; `None` if that has changed.
pub(super) fn revert_line(old: &str, written: &str, now: &str) -> Option<String> {
    if written == now {
        return Some(old.to_owned());
    }
    // A last comma belongs to the list, whatever has become of the value before it.
    let [[was, comma, _], [is, new_comma, _]] = [old, written].map(around_comma);
    if was == is && comma != new_comma {
        let [value, _, end] = around_comma(now);
        return Some([value, comma, end].concat());
    }
    let (old, written, now) = (fields(old), fields(written), fields(now));
    // Where each written field is now, if it still has its value.
    let mut places = vec![None; written.len()];
    for (is_same, then, later) in compare(&trimmed(&written), &trimmed(&now)) {
        if is_same {
            then.zip(later).for_each(|(at, to)| places[at] = Some(to));
        }
    }
    let (mut line, mut done) = (String::new(), 0);
    for (_, changed, earlier) in compare(&written, &old).into_iter().filter(|run| !run.0) {
        let (ours, earlier) = (&written[changed.clone()], &old[earlier]);
        let span = match span_now(&places, changed) {
            None if trimmed(ours) == trimmed(earlier) => continue,
            span => span?,
        };
        line += &now.get(done..span.start)?.concat();
        done = span.end;
        line += &match now[span.clone()] == *ours {
            true => earlier.concat(),
            false => padded_like(&now[span].concat(), &ours.concat(), &earlier.concat()),
        };
    }
    Some(line + &now[done..].concat())
}

/// The line up to any last comma, that comma, and the spaces after it.
fn around_comma(line: &str) -> [&str; 3] {
    let (filled, end) = line.split_at(line.trim_ascii_end().len());
    let value = filled.strip_suffix(',').unwrap_or(filled);
    [value, &filled[value.len()..], end]
}

fn span_now(places: &[Option<usize>], span: Range<usize>) -> Option<Range<usize>> {
    if span.is_empty() {
        let after_last = || Some(places[span.start.checked_sub(1)?]? + 1);
        let at = after_last().or_else(|| *places.get(span.start)?)?;
        return Some(at..at);
    }
    let start = places[span.start]?;
    let is_whole = (start..)
        .zip(&places[span.clone()])
        .all(|(at, it)| *it == Some(at));
    is_whole.then_some(start..start + span.len())
}

/// The old value with the padding that the written one has `now`. A cell that was filled up with
/// spaces keeps its width.
fn padded_like(now: &str, written: &str, old: &str) -> String {
    let start = match now.trim_ascii().is_empty() {
        true => usize::from(now.starts_with(' ')),
        false => now.len() - now.trim_ascii_start().len(),
    };
    let (before, after) = (&now[..start], &now[start + now.trim_ascii().len()..]);
    let [written, old] = [written, old].map(str::trim_ascii);
    if after.is_empty() || after.contains('\n') {
        return [before, old, after].concat();
    }
    let width = written.chars().count() + after.len() - 1;
    format!(
        "{before}{old}{} ",
        " ".repeat(width.saturating_sub(old.chars().count()))
    )
}

/// How many of the values that a change left alone are in the line as it is `now`.
pub(super) fn likeness(old: &str, written: &str, now: &str) -> usize {
    let [old, written, now] = [old, written, now].map(|line| trimmed(&fields(line)));
    let is_shared = |value: &&&str| old.contains(value) && now.contains(value);
    // Every other field is a value; those between are marks.
    written.iter().skip(1).step_by(2).filter(is_shared).count()
}
