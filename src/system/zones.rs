//! Time zones, from the system's `tzdata`.

use jiff::tz::TimeZone;

use crate::error::{ErrorKind, Result};

/// The zone of an IANA name. UTC is known even without `tzdata`.
pub(crate) fn named(name: &str) -> Option<TimeZone> {
    let is_utc = || (["UTC", "Etc/UTC"].iter()).any(|utc| utc.eq_ignore_ascii_case(name));
    let found = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    found.or_else(|| is_utc().then_some(TimeZone::UTC))
}

/// The zone of this name, or without one the system's.
pub(crate) fn find(name: Option<&str>) -> Result<TimeZone> {
    let missing = |name: &str| {
        let hint = "use an IANA name such as Europe/Oslo, and install tzdata if it is missing";
        (ErrorKind::BadNode.because(format!("there is no zone `{name}`"))).with_hint(hint)
    };
    if let Some(name) = name {
        return named(name).ok_or_else(|| missing(name));
    }
    TimeZone::try_system().or_else(|_| match std::env::var("TZ") {
        Ok(name) => named(&name).ok_or_else(|| missing(&name)),
        // A system that names no zone, as many containers don't, keeps UTC.
        Err(_) if std::fs::symlink_metadata("/etc/localtime").is_err() => Ok(TimeZone::UTC),
        Err(_) => Err(missing("/etc/localtime")),
    })
}
