//! A condition on a node's metadata, such as `status=open` or `due<2027-01-05`.

use std::cmp::Ordering;

use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::{Timestamp, tz::Offset};

use crate::error::{ErrorKind, Result};
use crate::folder::Labels;
use crate::formats::one_or_many;
use crate::value::{Map, Value};

pub(super) struct Condition {
    key: String,
    test: Test,
}

enum Test {
    Is(String),
    IsNot(String),
    /// The function says which orders of a value and the bound will do.
    Compares(Comparable, fn(Ordering) -> bool),
}

enum Comparable {
    Integer(i64),
    Float(f64),
    /// With its instant, if it has a time of day. One that names no offset is in UTC.
    Date(Date, Option<Timestamp>),
}

impl Condition {
    /// Reads `key=value`, or the same with `!=`, `<`, `<=`, `>` or `>=`.
    pub fn parse(written: &str) -> Result<Self> {
        let Some(at) = written.find(['=', '<', '>']) else {
            return Err(ErrorKind::BadRequest.because(format!(
                "`where` is key=value, or the same with !=, <, <=, > or >=, not `{written}`"
            )));
        };
        let is_long = !written[at..].starts_with('=') && written[at + 1..].starts_with('=');
        let (key, text) = written.split_at(at + 1 + usize::from(is_long));
        Self::new(key.trim(), text.trim())
    }

    /// `key` ends with its operator, which is `=` if there is none.
    pub fn new(key: &str, text: &str) -> Result<Self> {
        let name = key.trim_end_matches(['=', '!', '<', '>']);
        let compares = |accepts| match Comparable::read(text) {
            Some(bound) => Ok(Test::Compares(bound, accepts)),
            None => Err(ErrorKind::BadRequest.because(format!(
                "`{key}` takes a number, or a date such as 2027-01-05, not `{text}`"
            ))),
        };
        let test = match &key[name.len()..] {
            "" | "=" => Test::Is(text.to_owned()),
            "!" | "!=" => Test::IsNot(text.to_owned()),
            "<" => compares(Ordering::is_lt)?,
            "<=" => compares(Ordering::is_le)?,
            ">" => compares(Ordering::is_gt)?,
            ">=" => compares(Ordering::is_ge)?,
            other => {
                let message = format!("`{other}` is not one of =, !=, <, <=, > and >=");
                return Err(ErrorKind::BadRequest.because(message));
            }
        };
        let key = name.trim_end().to_owned();
        Ok(Self { key, test })
    }

    /// Adds what a node must have to meet it.
    pub fn add_to(&self, labels: &mut Labels) {
        if let Test::Is(text) = &self.test {
            labels.add_value(&self.key, text);
        }
    }

    pub fn holds(&self, metadata: &Map) -> bool {
        let nested = || {
            let mut names = self.key.split('.');
            let first = metadata.get(names.next()?)?;
            names.try_fold(first, |value, name| value.get(name))
        };
        let values = (metadata.get(&self.key).or_else(nested)).map_or(&[][..], one_or_many);
        let mut texts = values.iter().map(Value::to_text);
        match &self.test {
            Test::Is(wanted) => texts.any(|text| text == **wanted),
            Test::IsNot(unwanted) => texts.all(|text| text != **unwanted),
            Test::Compares(bound, accepts) => texts
                .filter_map(|text| Comparable::read(&text)?.compare(bound))
                .any(*accepts),
        }
    }
}

impl Comparable {
    fn read(text: &str) -> Option<Self> {
        if let Ok(number) = text.parse() {
            return Some(Self::Integer(number));
        }
        if let Ok(number) = text.parse::<f64>() {
            return number.is_finite().then_some(Self::Float(number));
        }
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        let instant = |time| offset.to_timestamp(pieces.date().to_datetime(time)).ok();
        Some(Self::Date(pieces.date(), pieces.time().and_then(instant)))
    }

    /// A time is equal to its own day. A number and a date have no order.
    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(one), Self::Integer(other)) => Some(one.cmp(other)),
            (Self::Integer(one), Self::Float(other)) => (*one as f64).partial_cmp(other),
            (Self::Float(one), Self::Integer(other)) => one.partial_cmp(&(*other as f64)),
            (Self::Float(one), Self::Float(other)) => one.partial_cmp(other),
            (Self::Date(_, Some(one)), Self::Date(_, Some(other))) => Some(one.cmp(other)),
            (Self::Date(one, _), Self::Date(other, _)) => Some(one.cmp(other)),
            _ => None,
        }
    }
}
