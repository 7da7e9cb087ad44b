//! SQLite's math functions, which the bundled build leaves out.
//!
//! They follow <https://sqlite.org/lang_mathfunc.html>: an argument that is no number, and a result
//! that is undefined, give null.

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: &[(&str, Unary)] = &[
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: &[(&str, Binary)] = &[
    ("atan2", f64::atan2),
    ("log", logarithm),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

/// These leave an integer as it is.
const ROUNDING: &[(&str, Unary)] = &[
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("floor", f64::floor),
    ("trunc", f64::trunc),
];

pub(super) fn register(connection: &Connection, flags: FunctionFlags) -> rusqlite::Result<()> {
    for &(name, function) in UNARY {
        connection
            .create_scalar_function(name, 1, flags, move |it| Ok(float(it, 0).map(function)))?;
    }
    for &(name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |it| {
            Ok((float(it, 0).zip(float(it, 1))).map(|(x, y)| function(x, y)))
        })?;
    }
    for &(name, function) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |it| match number(it, 0) {
            Some(Value::Real(x)) => Ok(Some(Value::Real(function(x)))),
            other => Ok(other),
        })?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))
}

/// Anything else becomes NaN, which SQLite turns into null.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn logarithm(base: f64, x: f64) -> f64 {
    match base == 1.0 {
        true => f64::NAN,
        false => positive(x).ln() / positive(base).ln(),
    }
}

/// An argument that is a number, or text that spells one.
fn number(arguments: &Context<'_>, at: usize) -> Option<Value> {
    match arguments.get_raw(at) {
        ValueRef::Integer(number) => Some(Value::Integer(number)),
        ValueRef::Real(number) => Some(Value::Real(number)),
        ValueRef::Text(text) => {
            let text = str::from_utf8(text).ok()?.trim_ascii();
            let real = || text.parse().ok().filter(|it: &f64| it.is_finite());
            (text.parse().ok().map(Value::Integer)).or_else(|| real().map(Value::Real))
        }
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

fn float(arguments: &Context<'_>, at: usize) -> Option<f64> {
    match number(arguments, at)? {
        Value::Integer(number) => Some(number as f64),
        Value::Real(number) => Some(number),
        _ => None,
    }
}
