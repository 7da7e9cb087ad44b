//! Sums as a person writes them: 20.1 and 0.1 make 20.2, where binary floats make 20.200000000000003.

use crate::value::Value;

/// A float has no more decimal digits that mean something.
const MAX_PLACES: usize = 15;

/// The digits after the point of a number in plain notation.
fn places(written: &str) -> usize {
    let decimals = written.split_once('.').map_or("", |(_, after)| after);
    match decimals.bytes().all(|byte| byte.is_ascii_digit()) {
        true => decimals.len(),
        false => 0,
    }
}

/// The sum of two numbers, with no more decimals than either has. Fails with what is wrong.
pub(crate) fn sum(left: &Value, right: &Value) -> Result<Value, String> {
    let of = |number: &Value| number.as_float().map_or(0, |it| places(&it.to_string()));
    Ok(match left.plus(right)? {
        Value::Float(sum) => Value::Float(match of(left).max(of(right)) {
            // Adding zero takes the sign off a sum that was rounded to -0.0.
            places @ ..=MAX_PLACES => format!("{sum:.places$}").parse().unwrap_or(sum) + 0.0,
            _ => sum,
        }),
        sum => sum,
    })
}

/// A number with at least as many decimals as the one that it replaces: `2.30` after `2.10`.
pub(crate) fn written_like(number: &Value, old: &str) -> String {
    let plain = number.to_string();
    let is_decimal = matches!(number, Value::Float(_)) && !plain.contains('e');
    let zeros = places(old).saturating_sub(places(&plain));
    plain + &"0".repeat(if is_decimal { zeros } else { 0 })
}
