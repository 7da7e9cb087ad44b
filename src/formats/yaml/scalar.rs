//! What an unquoted scalar means: YAML 1.2's core schema, except that `02134` is a string.

use crate::error::{ErrorKind, Result};
use crate::value::Value;

/// The null, boolean or number that the text is, or `None` if it is a string.
pub(super) fn resolve(text: &str) -> Result<Option<Value>> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let refuse = |fault: &str| {
        ErrorKind::BadNode
            .because(format!("{text} {fault}"))
            .with_hint("put it in quotes if it is text")
    };
    let integer = |digits: &str, radix| match i64::from_str_radix(digits, radix) {
        Ok(number) => Ok(Some(Value::Int(number))),
        Err(_) => Err(refuse("is outside the signed 64-bit range of integers")),
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Some(Value::Null)),
        "true" | "True" | "TRUE" => return Ok(Some(true.into())),
        "false" | "False" | "FALSE" => return Ok(Some(false.into())),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return Ok(None),
        _ => {}
    }
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return Err(refuse("is not a finite number"));
    }
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|it| are_digits(it, radix)) {
            return integer(digits, radix);
        }
    }
    if are_digits(unsigned, 10) {
        let is_padded = unsigned.len() > 1 && unsigned.starts_with('0');
        return if is_padded {
            Ok(None)
        } else {
            integer(text, 10)
        };
    }
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Some(number.into())),
        Ok(_) => Err(refuse("is not a finite number")),
        Err(_) => Ok(None),
    }
}

fn are_digits(text: &str, radix: u32) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_digit(radix))
}
