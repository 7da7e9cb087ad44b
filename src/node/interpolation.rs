//! `${slug:path}` and `{{include:slug}}` in text, and their escapes.
//!
//! Both escapes work alike: one `$` in front of `${`, or one `\` in front of `{{include:`, is
//! dropped and makes the rest text. So any string can be escaped, escapes included. The
//! one exception is a formula, `$${a \over b}$$`, which needs no escape and so has none.

use std::ops::Range;

use super::{Address, check_slug, split_target};
use crate::value::Value;

/// A stretch of a text that has substitutions.
#[derive(Debug)]
pub(crate) enum Part<'a, T> {
    /// With its escapes resolved.
    Text(&'a str),
    /// As it is written, and what it means.
    Live(&'a str, T),
}

/// Something in text that has a meaning.
#[derive(Debug)]
pub(crate) enum Mark<'a> {
    /// The escaping character, and the `${` or `{{include:` that it turns into text.
    Escape {
        include: bool,
    },
    Address(Address),
    Env(&'a str),
    /// `slug` or `slug:section`.
    Include {
        target: &'a str,
    },
}

/// The strings in a value, at any depth and in order, that hold a `${`.
pub(crate) fn templated(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) if text.contains("${") => vec![text],
        Value::List(items) => items.iter().flat_map(templated).collect(),
        Value::Map(map) => map.iter().flat_map(|(_, item)| templated(item)).collect(),
        _ => Vec::new(),
    }
}

/// The strings in a value that hold a `${`, so that they can be replaced.
pub(crate) fn templated_mut(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::String(text) if text.contains("${") => vec![value],
        Value::List(items) => items.iter_mut().flat_map(templated_mut).collect(),
        Value::Map(map) => map.values_mut().flat_map(templated_mut).collect(),
        _ => Vec::new(),
    }
}

/// Splits a string value, or a fence marked `substitute=true`, at its substitutions.
pub(crate) fn split(text: &str) -> Vec<Part<'_, Mark<'_>>> {
    split_at(text, "${", substitution)
}

/// Splits text at the substitutions that start with `opening`. No part is empty. `read` is given
/// the text after an opening, and says how much of that belongs to it and what it means.
pub(crate) fn split_at<'a, T>(
    text: &'a str,
    opening: &str,
    read: impl Fn(&'a str) -> Option<(usize, T)>,
) -> Vec<Part<'a, T>> {
    let mut parts = Vec::new();
    let mut done = 0;
    for (span, meaning) in scan(text, opening, read) {
        parts.push(Part::Text(&text[done..span.start]));
        done = span.end;
        parts.push(match meaning {
            Some(meaning) => Part::Live(&text[span], meaning),
            None => Part::Text(&text[span][1..]),
        });
    }
    parts.push(Part::Text(&text[done..]));
    parts.retain(|part| !matches!(part, Part::Text("")));
    parts
}

/// Each `opening` that `read` accepts, and, with no meaning, each that is escaped.
fn scan<'a, T>(
    text: &'a str,
    opening: &str,
    read: impl Fn(&'a str) -> Option<(usize, T)>,
) -> Vec<(Range<usize>, Option<T>)> {
    let mut found: Vec<(Range<usize>, _)> = Vec::new();
    let mut formula_end = (0, false);
    for start in memchr::memchr_iter(b'$', text.as_bytes()) {
        let inside = start + opening.len();
        let is_taken = found.last().is_some_and(|(last, _)| start < last.end);
        if is_taken || !text[start..].starts_with(opening) {
            continue;
        } else if text[..start].ends_with('$') {
            if formula_end.0 < start {
                formula_end = find_formula_end(text, start);
            }
            let is_formula =
                formula_end.1 && !text[..start].ends_with("$$") && read(&text[inside..]).is_none();
            found.extend((!is_formula).then_some((start - 1..inside, None)));
        } else if let Some((length, meaning)) = read(&text[inside..]) {
            found.push((start..inside + length, Some(meaning)));
        }
    }
    found
}

/// Where the `$$` that closes a formula is, and true; or else where the paragraph ends. Dollars
/// before a brace close none, so that escaping a text doesn't change the answer.
fn find_formula_end(text: &str, start: usize) -> (usize, bool) {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'$', b'\n', &bytes[start..]).find_map(|at| {
        match &bytes[start + at..] {
            [b'\n', b'\n', ..] => Some((start + at, false)),
            [b'$', b'$', b'$' | b'{', ..] => None,
            [b'$', b'$', ..] => Some((start + at, true)),
            _ => None,
        }
    });
    ends.unwrap_or((text.len(), false))
}

/// The string value that reads back as `text`.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut done = 0;
    for (span, _) in marks(text, false) {
        escaped.push_str(&text[done..span.start]);
        escaped.push('$');
        done = span.start;
    }
    escaped + &text[done..]
}

/// The marks in some text, in order. Only prose has includes, and only data has `${env:…}`.
pub(super) fn marks(text: &str, is_prose: bool) -> Vec<(Range<usize>, Mark<'_>)> {
    let escape = || Mark::Escape { include: false };
    let mut found: Vec<_> = (scan(text, "${", substitution).into_iter())
        .map(|(span, mark)| (span, mark.unwrap_or_else(escape)))
        .collect();
    if is_prose {
        found.retain(|(_, mark)| !matches!(mark, Mark::Env(_)));
        found.extend(
            memchr::memchr_iter(b'{', text.as_bytes()).filter_map(|at| include_at(text, at)),
        );
        found.sort_by_key(|(span, _)| span.start);
    }
    found
}

/// The include, or the escaped opening of one, that starts at this brace.
fn include_at(text: &str, brace: usize) -> Option<(Range<usize>, Mark<'_>)> {
    let (before, from_brace) = text.split_at(brace);
    let word = from_brace.strip_prefix("{{")?.trim_start_matches(' ');
    let rest = word.strip_prefix("include:")?;
    let opened = text.len() - rest.len();
    if before.ends_with("$$") {
        // The brace is part of an escaped `${`.
        return None;
    } else if before.ends_with('\\') {
        return Some((brace - 1..opened, Mark::Escape { include: true }));
    }
    let inside = enclosed(rest, "}}")?;
    let target = Some(inside.trim()).filter(|it| !split_target(it).0.is_empty())?;
    Some((brace..opened + inside.len() + 2, Mark::Include { target }))
}

/// The text before `closing`. Stopping at any other brace keeps a scan linear.
fn enclosed<'a>(text: &'a str, closing: &str) -> Option<&'a str> {
    let (inside, rest) = text.split_at(memchr::memchr3(b'{', b'}', b'\n', text.as_bytes())?);
    rest.starts_with(closing).then_some(inside)
}

fn substitution(text: &str) -> Option<(usize, Mark<'_>)> {
    let inside = enclosed(text, "}")?;
    let address = inside.trim_matches(' ');
    // A slug may hold colons, and a path only between its brackets.
    let colon = address.split('[').next()?.rfind(':')?;
    let (slug, path) = (&address[..colon], &address[colon + 1..]);
    let mark = if slug == "env" {
        let is_name = path.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        (is_name && !path.is_empty()).then_some(Mark::Env(path))?
    } else if looks_like_address(slug, path) {
        Mark::Address(Address::new(slug, path).ok()?)
    } else {
        return None;
    };
    Some((inside.len() + 1, mark))
}

/// Tells an address from the shell's `${VAR:-x}` and `${VAR:0:2}`, and from `${a ? b : c}`.
fn looks_like_address(slug: &str, path: &str) -> bool {
    let is_slug = slug.is_empty()
        || check_slug(slug).is_ok()
            && !slug.ends_with(' ')
            && !slug.contains(|c| "$#!?*%=[\"".contains(c))
            && !slug.split_once(':').is_some_and(is_shell_operation);
    let unquoted = path.split('[').next().unwrap_or_default();
    // A year is more likely a section than an offset into a string.
    let is_offset = !slug.is_empty() && path.len() < 4 && path.bytes().all(|b| b.is_ascii_digit());
    let starts_well =
        path.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '['));
    is_slug && starts_well && !is_offset && !unquoted.contains('$')
}

/// Whether what stands on either side of a colon starts `${VAR:2:length}` or `${VAR:-host:port}`.
fn is_shell_operation((name, rest): (&str, &str)) -> bool {
    let is_variable = !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_operand = !rest.trim_start().starts_with(char::is_alphabetic);
    is_variable && is_operand || matches!(name, "" | "env")
}

/// A string value with its escapes resolved, and its substitutions left as they are written.
pub(super) fn unescape(text: &str) -> String {
    let written = split(text).into_iter().map(|part| match part {
        Part::Text(written) | Part::Live(written, _) => written,
    });
    written.collect()
}
