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
    find(arguments.text(position)?).map(Some)
}

pub(super) fn find(name: &str) -> Result<TimeZone> {
    crate::system::zones::named(name).ok_or_else(|| {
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
    let moved = match &zone {
        Some(zone) => Moment::from(&moment.in_zone(zone.clone())?),
        None => moment,
    };
    let name = zone.as_ref().map(|zone| zone.iana_name().unwrap_or("UTC"));
    moved.with_iso(|iso| arguments.stack.push_datetime(iso, name))?;
    Ok(Return::Pushed)
}
