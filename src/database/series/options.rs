//! Reads the times and durations among the options of `db.record` and `db.series`.

use jiff::tz::TimeZone;

use crate::database::data::CallContext;
use crate::database::times::{self, Written};
use crate::error::{ErrorKind, Result};
use crate::formats::explain_capital_m;
use crate::system::zones;
use crate::value::Value;

/// Reads an option's value, unless that is null. `expected` is for the error.
pub(super) fn read<T>(
    name: &str,
    value: &Value,
    expected: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>> {
    let wrong = || {
        let shown: String = value.to_string().chars().take(80).collect();
        let cause = explain_capital_m(&value.to_text());
        ErrorKind::BadRequest.because(format!("`{name}` is {expected}, not {shown}{cause}"))
    };
    (*value != Value::Null)
        .then(|| read(value).ok_or_else(wrong))
        .transpose()
}

/// The option `zone`, else the node's `timezone`, else the system's. Most calls need none, so the
/// last two are looked up only on demand.
pub(super) struct CallZone<'a> {
    option: Option<TimeZone>,
    of_node: Option<&'a Value>,
}

impl<'a> CallZone<'a> {
    pub fn new(option: Option<&str>, caller: CallContext<'a>) -> Result<Self> {
        let option = option.map(|name| zones::find(Some(name))).transpose();
        Ok(Self {
            option: option.map_err(|it| it.with_kind(ErrorKind::BadRequest).context("`zone`"))?,
            of_node: caller.zone.filter(|name| **name != Value::Null),
        })
    }

    pub fn get(&self) -> Result<TimeZone> {
        let name = self.of_node.map(Value::to_text);
        let find = || zones::find(name.as_deref()).map_err(|error| error.context("`timezone`"));
        self.option.clone().map_or_else(find, Ok)
    }

    /// Reads an option that is a time, in this zone unless it has an offset.
    pub fn read_time(&self, name: &str, value: &Value, expected: &str) -> Result<Option<i64>> {
        let zone = match read(name, value, expected, Written::read)? {
            Some(Written::Local(_)) => self.get()?,
            _ => TimeZone::UTC,
        };
        read(name, value, expected, |value| {
            times::read_time_in(value, &zone)
        })
    }
}
