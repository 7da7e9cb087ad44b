//! Makes one number of many, which come newest first.

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use strum::EnumString;

use crate::error::{ErrorKind, Result};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Reducer {
    Mean,
    Min,
    Max,
    Sum,
    Count,
    First,
    Last,
    /// How much a meter rose. A fall is a reset to 0.
    Increase,
}

/// Wide enough that no sum of integers overflows.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Int(i128),
    Float(f64),
}

impl FromSql for Number {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Integer(number) => Ok(Self::Int(number.into())),
            other => other.as_f64().map(Self::Float),
        }
    }
}

impl Number {
    fn to_float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    fn is_below(self, other: Self) -> bool {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left < right,
            _ => self.to_float() < other.to_float(),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Int(number) => Self::Int(-number),
            Self::Float(number) => Self::Float(-number),
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Self::Int(left + right),
            _ => Self::Float(self.to_float() + other.to_float()),
        }
    }
}

pub(super) struct Reduction {
    reducer: Reducer,
    /// For an increase: the newest number, plus what the meter showed before each reset.
    so_far: Number,
    oldest: Number,
    count: i64,
}

impl Reduction {
    pub fn new(reducer: Reducer, newest: Number) -> Self {
        Self {
            reducer,
            so_far: newest,
            oldest: newest,
            count: 1,
        }
    }

    pub fn add(&mut self, older: Number) {
        self.count += 1;
        self.so_far = match self.reducer {
            Reducer::Mean | Reducer::Sum => self.so_far.plus(older),
            Reducer::Min if older.is_below(self.so_far) => older,
            Reducer::Max if self.so_far.is_below(older) => older,
            Reducer::Increase if self.oldest.is_below(older) => self.so_far.plus(older),
            _ => self.so_far,
        };
        self.oldest = older;
    }

    /// Tells it of the number before its oldest. The step between the two is part of an increase.
    pub fn follow(&mut self, previous: Number) {
        if self.reducer == Reducer::Increase {
            self.add(previous);
        }
    }

    pub fn finish(self) -> Result<Value> {
        let number = match self.reducer {
            Reducer::First => self.oldest,
            Reducer::Increase => self.so_far.plus(self.oldest.negated()),
            _ => self.so_far,
        };
        let value = match (self.reducer, number) {
            (Reducer::Count, _) => Some(Value::Int(self.count)),
            (Reducer::Mean, sum) => Some(Value::Float(sum.to_float() / self.count as f64)),
            (_, Number::Int(number)) => number.try_into().ok().map(Value::Int),
            (_, Number::Float(number)) => Some(Value::Float(number)),
        };
        let value = value.filter(|value| value.as_float().is_some_and(f64::is_finite));
        value.ok_or_else(|| ErrorKind::BadResult.because("the sum of the points is out of range"))
    }
}
