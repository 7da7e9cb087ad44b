//! Replacements for those of SQLite's text functions whose time is the product of their arguments'
//! lengths. SQLite can't interrupt a function, so one call could overrun its deadline by minutes.
//!
//! These give the same results. `like` and `glob` look at the deadline, and the others are linear.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;

use memchr::memmem;
use parking_lot::Mutex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, Error, Result, ffi};

use super::pattern::{Pattern, characters};
use crate::database::work::is_cancelled;

/// SQLite's own limit.
const MAX_PATTERN_BYTES: usize = 50_000;

thread_local! {
    /// The connection's limit on a value's length, which a function has no way to ask for.
    pub(in crate::database) static MAX_RESULT_BYTES: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub(super) fn register(connection: &Connection, flags: FunctionFlags) -> Result<()> {
    connection.create_scalar_function("like", 2, flags, |it| like(it))?;
    connection.create_scalar_function("like", 3, flags, |it| like(it))?;
    connection.create_scalar_function("glob", 2, flags, |it| matches(it, Pattern::glob))?;
    connection.create_scalar_function("instr", 2, flags, |it| instr(it))?;
    connection.create_scalar_function("replace", 3, flags, |it| replace(it))?;
    for (name, left, right) in [
        ("trim", true, true),
        ("ltrim", true, false),
        ("rtrim", false, true),
    ] {
        connection.create_scalar_function(name, 2, flags, move |it| trim(it, left, right))?;
    }
    Ok(())
}

fn like(arguments: &Context<'_>) -> Result<Option<bool>> {
    if arguments.len() == 2 {
        return matches(arguments, |pattern| Pattern::like(pattern, None));
    }
    let Some(escape) = text(arguments, 2)? else {
        return Ok(None);
    };
    if characters(&escape).count() != 1 {
        return Err(Error::UserFunctionError(
            "ESCAPE expression must be a single character".into(),
        ));
    }
    matches(arguments, |pattern| Pattern::like(pattern, Some(&escape)))
}

fn matches(
    arguments: &Context<'_>,
    read: impl Fn(&[u8]) -> Option<Pattern>,
) -> Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (text(arguments, 0)?, text(arguments, 1)?) else {
        return Ok(None);
    };
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::UserFunctionError(
            "LIKE or GLOB pattern too complex".into(),
        ));
    }
    let matched = read(until_nul(&pattern)).map(|it| it.matches(until_nul(&text), is_cancelled));
    (matched.unwrap_or(Ok(false)).map(Some)).map_err(|_| failure(ffi::SQLITE_INTERRUPT))
}

fn instr(arguments: &Context<'_>) -> Result<Option<i64>> {
    let (Some(haystack), Some(needle)) = (text(arguments, 0)?, text(arguments, 1)?) else {
        return Ok(None);
    };
    let are_blobs = (0..2).all(|at| matches!(arguments.get_raw(at), ValueRef::Blob(_)));
    Ok(Some(match memmem::find(&haystack, &needle) {
        None => 0,
        Some(at) if are_blobs => at as i64 + 1,
        Some(at) => characters(&haystack[..at]).count() as i64 + 1,
    }))
}

fn replace(arguments: &Context<'_>) -> Result<Option<Text>> {
    let (Some(source), Some(old)) = (text(arguments, 0)?, text(arguments, 1)?) else {
        return Ok(None);
    };
    if matches!(old.first(), None | Some(0)) {
        return Ok(Some(Text(source.into_owned())));
    }
    let Some(new) = text(arguments, 2)? else {
        return Ok(None);
    };
    let (mut result, mut done) = (Vec::with_capacity(source.len()), 0);
    for at in memmem::find_iter(&source, &old) {
        result.extend_from_slice(&source[done..at]);
        result.extend_from_slice(&new);
        done = at + old.len();
        if result.len() > MAX_RESULT_BYTES.get() {
            return Err(failure(ffi::SQLITE_TOOBIG));
        }
    }
    result.extend_from_slice(&source[done..]);
    Ok(Some(Text(result)))
}

fn trim(arguments: &Context<'_>, left: bool, right: bool) -> Result<Option<Text>> {
    let (Some(source), Some(unwanted)) = (text(arguments, 0)?, text(arguments, 1)?) else {
        return Ok(None);
    };
    let mut set = BTreeSet::new();
    set.extend(characters(until_nul(&unwanted)));
    let leading = characters(&source).take_while(|it| left && set.contains(it));
    let rest = &source[leading.map(<[u8]>::len).sum::<usize>()..];
    let trailing = characters(rest)
        .rev()
        .take_while(|it| right && set.contains(it));
    let end = rest.len() - trailing.map(<[u8]>::len).sum::<usize>();
    Ok(Some(Text(rest[..end].to_vec())))
}

/// An argument as text, or `None` for null.
fn text<'a>(arguments: &'a Context<'_>, at: usize) -> Result<Option<Cow<'a, [u8]>>> {
    Ok(match arguments.get_raw(at) {
        ValueRef::Null => None,
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
        ValueRef::Integer(number) => Some(number.to_string().into_bytes().into()),
        ValueRef::Real(number) => Some(real_as_text(number)?.into_bytes().into()),
    })
}

/// SQLite has its own way to write a float, so it is asked.
fn real_as_text(number: f64) -> Result<String> {
    static CONNECTION: Mutex<Option<Connection>> = Mutex::new(None);
    let mut slot = CONNECTION.lock();
    let connection = slot.take().map_or_else(Connection::open_in_memory, Ok)?;
    let mut cast = slot
        .insert(connection)
        .prepare_cached("SELECT CAST(? AS TEXT)")?;
    cast.query_row([number], |row| row.get(0))
}

fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

fn failure(code: i32) -> Error {
    Error::SqliteFailure(ffi::Error::new(code), None)
}

/// A result that is text, though it needn't be valid UTF-8.
struct Text(Vec<u8>);

impl ToSql for Text {
    fn to_sql(&self, place: Assign) -> Result<()> {
        ValueRef::Text(&self.0).to_sql(place)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rusqlite::types::Value;

    use super::*;
    use crate::value::generate;

    fn argument(text: &'static str) -> impl Strategy<Value = Value> {
        prop_oneof![
            12 => text.prop_map(Value::Text),
            1 => text.prop_map(|text| Value::Blob(text.into_bytes())),
            1 => (-2..12_i64).prop_map(Value::Integer),
            1 => prop::sample::select(&[1.0, 0.1 + 0.2, 1e100][..]).prop_map(Value::Real),
            1 => Just(Value::Null),
        ]
    }

    proptest! {
        #![proptest_config(generate::config(3000))]

        #[test]
        fn results_are_those_of_sqlites_own_functions(
            subject in argument("[abAé1%\\]^-]{0,4}"),
            other in prop_oneof![
                argument("[aAbé1%%__]{0,4}"),
                argument("([ab*?é]|\\[[abé^\\]-]{0,4}\\]?){0,3}"),
            ],
            third in argument("[a%_é]"),
        ) {
            let [ours, theirs] = [(); 2].map(|()| Connection::open_in_memory().unwrap());
            register(&ours, FunctionFlags::default()).unwrap();
            for expression in [
                "a like b", "a like b escape c", "a glob b", "instr(a, b)", "instr(a, c)",
                "replace(a, b, c)", "replace(a, c, b)", "trim(a, b)", "ltrim(a, b)", "rtrim(a, b)",
            ] {
                let query = format!("select {expression} from (select ? a, ? b, ? c)");
                let [found, expected] = [&ours, &theirs].map(|connection| {
                    let result = connection.query_row(&query, (&subject, &other, &third), |row| row.get::<_, Value>(0));
                    result.map_err(|why| why.to_string())
                });
                prop_assert_eq!(found, expected, "{}", expression);
            }
        }
    }
}
