//! `bench --same`: where the data of two nodes first differ.

use crate::error::{ErrorKind, Result};
use crate::value::Value;

/// How many characters of a value an error shows.
const MAX_SHOWN: usize = 200;

/// Each is a slug and its data. The order of a map's keys doesn't count, and 2 equals 2.0.
pub(crate) fn check_same(left: (&str, &Value), right: (&str, &Value)) -> Result<()> {
    let Some((path, one, other)) = first_difference(Some(left.1), Some(right.1)) else {
        return Ok(());
    };
    let show = |value: Option<&Value>| value.map_or("nothing".to_owned(), Value::to_string);
    let (one, other) = (show(one), show(other));
    // Long texts are shown from a little before the place where they part.
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b);
    let skipped = shared.count().saturating_sub(MAX_SHOWN / 2);
    let excerpt = |text: &str| {
        let start = if skipped > 0 { "…" } else { "" };
        start
            .chars()
            .chain(text.chars().skip(skipped).take(MAX_SHOWN))
            .collect::<String>()
    };
    Err(ErrorKind::BadResult.because(format!(
        "the data differ at `data{path}`: `{}` gives {}, and `{}` gives {}",
        left.0,
        excerpt(&one),
        right.0,
        excerpt(&other)
    )))
}

/// A path, and what each side has there.
type Difference<'a> = (String, Option<&'a Value>, Option<&'a Value>);

fn first_difference<'a>(
    one: Option<&'a Value>,
    other: Option<&'a Value>,
) -> Option<Difference<'a>> {
    match one.zip(other) {
        Some((Value::List(left), Value::List(right))) => {
            (0..left.len().max(right.len())).find_map(|at| {
                let (path, one, other) = first_difference(left.get(at), right.get(at))?;
                Some((format!("[{at}]{path}"), one, other))
            })
        }
        Some((Value::Map(left), Value::Map(right))) => {
            let added = right.keys().filter(|key| !left.contains_key(key));
            left.keys().chain(added).find_map(|key| {
                let (path, one, other) = first_difference(left.get(key), right.get(key))?;
                Some((format!(".{key}{path}"), one, other))
            })
        }
        Some(
            (Value::Int(whole), Value::Float(float)) | (Value::Float(float), Value::Int(whole)),
        ) if float.fract() == 0.0 && *float as i128 == i128::from(*whole) => None,
        _ => (one != other).then(|| (String::new(), one, other)),
    }
}
