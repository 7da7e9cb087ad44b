//! The filters and string methods of Jinja2 that minijinja lacks, or gives another meaning.

use minijinja::value::{Kwargs, Tuple, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value as Dynamic, filters};
use minijinja_contrib::filters as contributed;

use super::guard::Guard;

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.add_filter("filesizeformat", contributed::filesizeformat);
    environment.add_filter("striptags", contributed::striptags);
    environment.add_filter("truncate", truncate);
    environment.add_filter("wordwrap", wordwrap);
    environment.add_filter("wordcount", |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.filter(|word| !word.is_empty()).count()
    });
    environment.add_filter("int", int);
    environment.add_filter("float", float);
    environment.add_filter("center", |text: String, width: Option<usize>| {
        pad(&text, "center", width.unwrap_or(80), ' ')
    });
}

/// `None` if there is no such method here.
pub(super) fn method(
    text: &str,
    name: &str,
    arguments: &[Dynamic],
) -> Result<Option<Dynamic>, Error> {
    let part = || from_args::<(&str,)>(arguments).map(|(part,)| part);
    Ok(Some(match name {
        "ljust" | "rjust" | "center" => {
            let (width, fill): (usize, Option<char>) = from_args(arguments)?;
            pad(text, name, width, fill.unwrap_or(' '))?.into()
        }
        "zfill" => {
            let (width,): (usize,) = from_args(arguments)?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            let width = width.saturating_sub(sign.len());
            (sign.to_owned() + &pad(digits, "rjust", width, '0')?).into()
        }
        "removeprefix" => text.strip_prefix(part()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(part()?).unwrap_or(text).into(),
        "partition" => {
            let separator = part()?;
            let parts = match text.split_once(separator) {
                Some((before, after)) => [before, separator, after],
                None => [text, "", ""],
            };
            Tuple::from(parts.map(Dynamic::from).to_vec()).into()
        }
        _ => return Ok(None),
    }))
}

fn pad(text: &str, how: &str, width: usize, fill: char) -> Result<String, Error> {
    Guard::current().check_size(width.saturating_mul(fill.len_utf8()))?;
    let missing = width.saturating_sub(text.chars().count());
    let left = match how {
        "ljust" => 0,
        "rjust" => missing,
        // Python's rule for the odd one out.
        _ => missing / 2 + (missing & width & 1),
    };
    let fill = fill.to_string();
    Ok(fill.repeat(left) + text + &fill.repeat(missing - left))
}

fn truncate(
    text: String,
    length: Option<usize>,
    cuts_words: Option<bool>,
    end: Option<String>,
    named: Kwargs,
) -> Result<String, Error> {
    let length = length.or(named.get("length")?).unwrap_or(255);
    let cuts_words = cuts_words.or(named.get("killwords")?).unwrap_or(false);
    let end = end.or(named.get("end")?).unwrap_or_else(|| "...".into());
    let leeway = named.get::<Option<usize>>("leeway")?.unwrap_or(5);
    named.assert_all_used()?;
    if text.chars().count() <= length.saturating_add(leeway) {
        return Ok(text);
    }
    let room = length.saturating_sub(end.chars().count());
    let mut kept: String = text.chars().take(room).collect();
    if let Some(space) = kept.rfind(' ').filter(|_| !cuts_words) {
        kept.truncate(space);
    }
    Ok(kept + &end)
}

/// Breaks lines between words only, so a long word or a URL stays whole.
fn wordwrap(text: String, width: Option<usize>, named: Kwargs) -> Result<String, Error> {
    let width = width.or(named.get("width")?).unwrap_or(79);
    named.assert_all_used()?;
    let mut wrapped = String::with_capacity(text.len());
    for line in text.lines() {
        let mut column = 0;
        for word in line.split_ascii_whitespace() {
            let length = word.chars().count();
            if column > 0 {
                let fits = column + 1 + length <= width;
                wrapped.push(if fits { ' ' } else { '\n' });
                column = if fits { column + 1 } else { 0 };
            }
            wrapped.push_str(word);
            column += length;
        }
        wrapped.push('\n');
    }
    wrapped.pop();
    Ok(wrapped)
}

/// What is no number gives the default, which is zero.
fn int(
    state: &State,
    value: &Dynamic,
    default: Option<Dynamic>,
    base: Option<u32>,
    named: Kwargs,
) -> Result<Dynamic, Error> {
    let default = default.or(named.get("default")?).unwrap_or(0.into());
    filters::int(state, value, Some(default), base, named)
}

fn float(
    state: &State,
    value: &Dynamic,
    default: Option<Dynamic>,
    named: Kwargs,
) -> Result<Dynamic, Error> {
    let default = default.or(named.get("default")?).unwrap_or(0.0.into());
    filters::float(state, value, Some(default), named)
}

/// `"%s of %d" % (a, b)`, by way of the `format` filter and its bounds.
pub(super) fn percent(
    state: &mut State,
    pattern: Dynamic,
    operand: Dynamic,
) -> Result<Dynamic, Error> {
    let mut arguments = vec![pattern];
    match operand.is_tuple() {
        true => arguments.extend(operand.try_iter()?),
        false => arguments.push(operand),
    }
    state.apply_filter("format", &arguments)
}

/// Whether the filter exists, which shows in how a call without arguments fails.
pub(super) fn has_filter(environment: &Environment<'_>, name: &str) -> bool {
    let outcome = environment.empty_state().apply_filter(name, &[]);
    !outcome.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
}
