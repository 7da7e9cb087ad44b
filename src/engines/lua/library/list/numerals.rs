//! Numbers among keys, some of which are text: a table's cell keeps `9.50` as text, for its last zero.

use crate::engines::lua::vm::{Index, Scalar, Stack};

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i64),
    Float(f64),
}

/// What a text is, as far as numbers go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numeral {
    Blank,
    /// Such as `-12`, which may be a code.
    Whole,
    /// Such as `9.50` or `.5`.
    Decimal,
    Other,
}

impl Numeral {
    pub fn of(text: &[u8]) -> Self {
        let unsigned = match text {
            [] => return Self::Blank,
            [b'+' | b'-', rest @ ..] => rest,
            _ => text,
        };
        let digits = unsigned.iter().take_while(|it| it.is_ascii_digit()).count();
        match &unsigned[digits..] {
            [] if digits > 0 => Self::Whole,
            [b'.', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit) => {
                Self::Decimal
            }
            _ => Self::Other,
        }
    }
}

impl Number {
    /// A number, or whole or decimal text as `tonumber` reads it.
    #[inline(always)]
    pub fn of(value: Scalar) -> Option<Self> {
        match value {
            Scalar::Integer(number) => Some(Self::Integer(number)),
            Scalar::Float(number) => Some(Self::Float(number)),
            Scalar::Text(text) => Self::parse(text),
            _ => None,
        }
    }

    fn parse(text: &[u8]) -> Option<Self> {
        if !matches!(Numeral::of(text), Numeral::Whole | Numeral::Decimal) {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        (text.parse().map(Self::Integer).ok()).or_else(|| text.parse().map(Self::Float).ok())
    }

    #[inline(always)]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    /// Lua's `+`, but integers that would wrap around give a float.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => (left.checked_add(right))
                .map_or(Self::Float(left as f64 + right as f64), Self::Integer),
            _ => Self::Float(self.to_float() + other.to_float()),
        }
    }

    pub fn push(self, stack: &mut Stack) -> Index {
        match self {
            Self::Integer(number) => stack.push_integer(number),
            Self::Float(number) => stack.push_float(number),
        }
    }
}
