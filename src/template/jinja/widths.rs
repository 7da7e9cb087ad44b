//! Makes the widths in `"%8s" % name` and `"{:8}".format(name)` count characters.
//!
//! minijinja counts bytes, which breaks a column of names with accents. So each width is raised by
//! the bytes that its argument has beyond its characters.

use std::sync::LazyLock;

use minijinja::{Error, Value as Dynamic};
use regex::{Captures, Regex};

/// Each matches a doubled sign, or else a field with its argument's name, its width and its precision.
pub(super) static PERCENT: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"%%|%(?:\((?<name>[^)]*)\))?[-+ #0]*(?<width>[0-9]*)(?:\.(?<precision>[0-9]*))?")
});
pub(super) static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"\{\{|\{(?<name>[^:}]*):?(?:[^}]?[<>^])?0?(?<width>[0-9]*)(?:\.(?<precision>[0-9]+))?")
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Formats with `pattern`, and once more with wider fields if the outcome isn't ASCII.
pub(super) fn format(
    pattern: &str,
    fields: &LazyLock<Regex>,
    arguments: &[Dynamic],
    mut fill_in: impl FnMut(&str) -> Result<Dynamic, Error>,
) -> Result<Dynamic, Error> {
    let outcome = fill_in(pattern)?;
    if outcome.as_str().is_none_or(str::is_ascii) {
        return Ok(outcome);
    }
    let mut unnamed = arguments.iter().cloned();
    let widened = fields.replace_all(pattern, |field: &Captures| {
        let mut widen = || {
            let (whole, width) = (field.get(0)?, field.name("width")?);
            let argument = match field.name("name").filter(|name| !name.is_empty()) {
                Some(name) => named(name.as_str(), arguments)?,
                None => unnamed.next()?,
            };
            let precision = field
                .name("precision")
                .and_then(|it| it.as_str().parse().ok());
            let shown = argument
                .as_str()?
                .chars()
                .take(precision.unwrap_or(usize::MAX));
            let extra: usize = shown.map(|it| it.len_utf8() - 1).sum();
            let wider = width.as_str().parse::<usize>().ok()?.checked_add(extra)?;
            let before = &pattern[whole.start()..width.start()];
            Some(format!(
                "{before}{wider}{}",
                &pattern[width.end()..whole.end()]
            ))
        };
        widen().unwrap_or_else(|| field[0].to_owned())
    });
    match widened == pattern {
        true => Ok(outcome),
        false => fill_in(&widened),
    }
}

/// The argument that a field such as `0`, `name` or `row.name[1]` shows.
fn named(path: &str, arguments: &[Dynamic]) -> Option<Dynamic> {
    let mut steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let enter = |value: Dynamic, step: &str| match step.parse() {
        Ok(index) => value.get_item_by_index(index).ok(),
        Err(_) => value.get_attr(step).ok(),
    };
    let first = steps.next()?;
    let start = match first.parse::<usize>() {
        Ok(position) => arguments.get(position)?.clone(),
        Err(_) => enter(arguments.last()?.clone(), first)?,
    };
    steps.try_fold(start, enter)
}
