//! The options of `db.record` and `db.series`.

use jiff::tz::TimeZone;

use crate::database::data::Caller;
use crate::database::times::{self, Written};
use crate::error::{ErrorKind, Result};
use crate::system::zones;
use crate::value::{Map, Value};

/// A null option counts as left out.
pub(super) struct Options<'a> {
    given: Map,
    /// The option `zone`.
    zone: Option<TimeZone>,
    caller: Caller<'a>,
}

impl<'a> Options<'a> {
    pub fn new(given: Map, known: &[&str], caller: Caller<'a>) -> Result<Self> {
        if let Some(unknown) = given.keys().find(|key| !known.contains(key)) {
            let known_ones = known.join(", ");
            let message = format!("there is no option `{unknown}`, only {known_ones}");
            return Err(ErrorKind::BadRequest.because(message));
        }
        let named = given.get("zone").filter(|name| **name != Value::Null);
        let zone = named
            .map(|name| zones::find(Some(&name.to_text())))
            .transpose();
        Ok(Self {
            zone: zone.map_err(|error| error.with_kind(ErrorKind::BadRequest).context("`zone`"))?,
            given,
            caller,
        })
    }

    /// The option `zone`, else the node's `timezone`, else the system's.
    pub fn zone(&self) -> Result<TimeZone> {
        if let Some(zone) = &self.zone {
            return Ok(zone.clone());
        }
        let name = self.caller.zone.filter(|name| **name != Value::Null);
        zones::find(name.map(Value::to_text).as_deref()).map_err(|it| it.context("`timezone`"))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given.get(name).filter(|value| **value != Value::Null)
    }

    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = |value: &Value| {
            let shown: String = value.to_string().chars().take(80).collect();
            ErrorKind::BadRequest.because(format!("`{name}` is {expected}, not {shown}"))
        };
        (self
            .get(name)
            .map(|value| read(value).ok_or_else(|| wrong(value))))
        .transpose()
    }

    /// A time, which is in the call's zone unless it has an offset.
    pub fn time(&self, name: &str, expected: &str) -> Result<Option<i64>> {
        let zone = match self.read(name, expected, Written::read)? {
            Some(Written::Local(_)) => self.zone()?,
            _ => TimeZone::UTC,
        };
        self.read(name, expected, |value| times::read_time_in(value, &zone))
    }
}
