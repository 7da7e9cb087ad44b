//! What Lua's own `math` library gains.

use std::cmp::Ordering;

use crate::engines::lua::vm::{Kind, Next, Scalar, Stack};

/// `math.round`, which is Python's `round`: a tie goes to the even neighbour.
pub(crate) fn round(stack: &mut Stack) -> Next {
    let Some(number) = stack.number(1) else {
        let found = stack.kind(1).name();
        return stack.raise(format!(
            "bad argument #1 to 'round' (number expected, got {found})"
        ));
    };
    let digits = stack.integer(2);
    if digits.is_none() && stack.kind(2) != Kind::Nil {
        return stack.raise("bad argument #2 to 'round' (integer expected)");
    }
    match (stack.scalar(1), digits) {
        (Scalar::Integer(whole), _) => push_whole(stack, round_integer(whole, digits.unwrap_or(0))),
        (_, Some(digits)) => _ = stack.push_float(round_float(number, digits)),
        _ if !number.is_finite() => {
            return stack.raise("bad argument #1 to 'round' (finite number expected)");
        }
        _ if number.abs() > i64::MAX as f64 => _ = stack.push_float(number),
        _ => push_whole(stack, number.round_ties_even() as i128),
    }
    Next::Return(1)
}

/// As with `math.floor`, one that is too large for an integer is a float.
fn push_whole(stack: &mut Stack, number: i128) {
    match i64::try_from(number) {
        Ok(number) => stack.push_integer(number),
        Err(_) => stack.push_float(number as f64),
    };
}

fn round_integer(number: i64, digits: i64) -> i128 {
    let (number, unit) = (
        i128::from(number),
        10_i128.pow(-digits.clamp(-20, 0) as u32),
    );
    let (units, rest) = (number.div_euclid(unit), number.rem_euclid(unit));
    match (2 * rest).cmp(&unit) {
        Ordering::Less => units * unit,
        Ordering::Equal => (units + (units & 1)) * unit,
        Ordering::Greater => (units + 1) * unit,
    }
}

/// Rounds the float's exact value. So 2.675, which is a little less than it looks, gives 2.67.
fn round_float(number: f64, digits: i64) -> f64 {
    /// Rounding to more digits than this changes no float.
    const MAX_DIGITS: i64 = 324;
    /// Below this, a float can hold every half.
    const HAS_HALVES: f64 = (1_u64 << 52) as f64;

    if !number.is_finite() || digits > MAX_DIGITS {
        return number;
    }
    // The product is rounded, but that can at worst take it onto a half, and never across one.
    if let 0..=18 = digits {
        let scale = 10_i64.pow(digits as u32) as f64;
        let scaled = number * scale;
        if scaled.abs() < HAS_HALVES && scaled.fract().abs() != 0.5 {
            return scaled.round() / scale;
        }
    }
    let text = match usize::try_from(digits) {
        Ok(digits) => format!("{number:.digits$}"),
        Err(_) => round_to_tens(number.abs(), digits.unsigned_abs()),
    };
    text.parse().unwrap_or(number).copysign(number)
}

/// The text of a number that isn't negative, rounded so that it ends with this many zeros.
fn round_to_tens(number: f64, zeros: u64) -> String {
    let length = format!("{:.0}", number.trunc()).len() as u64;
    match length.checked_sub(zeros) {
        Some(kept @ 1..) => format!("{number:.*e}", kept as usize - 1),
        Some(0)
            if format!("5e{}", zeros - 1)
                .parse()
                .is_ok_and(|half: f64| number > half) =>
        {
            format!("1e{zeros}")
        }
        _ => "0".to_owned(),
    }
}
