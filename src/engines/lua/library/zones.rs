//! Time zones by their IANA names.

use jiff::tz::TimeZone;

use super::moment::Moment;
use super::{Arguments, Return};
use crate::engines::lua::vm::{Index, Kind};
use crate::error::{ErrorKind, Result};

/// The zone that an argument names. What is no string is passed over, as `list.map`'s index is.
pub(super) fn named(arguments: &Arguments, position: Index) -> Result<Option<TimeZone>> {
    if arguments.stack.kind(position) != Kind::String {
        return Ok(None);
    }
    let name = arguments.text(position)?;
    crate::system::zones::named(name).map(Some).ok_or_else(|| {
        let shown: String = name.chars().take(80).collect();
        let hint = "use a name such as Europe/Oslo; the system's `tzdata` must be installed";
        ErrorKind::FenceError
            .because(format!("there is no time zone `{shown}`"))
            .with_hint(hint)
    })
}

/// The datetime, moved to the zone if there is one, which it then remembers.
pub(super) fn reply(
    arguments: &mut Arguments,
    moment: Moment,
    zone: Option<TimeZone>,
) -> Result<Return> {
    let Some(zone) = zone else {
        return moment.to_value().map(Return::Value);
    };
    let moved = Moment::from(&moment.in_zone(zone.clone())?);
    let table = arguments.stack.push_value(&moved.to_value()?)?;
    let name = zone.iana_name().unwrap_or("UTC");
    (arguments.stack).set_field(table, "zone", |stack| stack.push_bytes(name));
    Ok(Return::Pushed)
}
