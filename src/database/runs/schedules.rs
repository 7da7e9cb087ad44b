//! What a schedule remembers across restarts and shares with other servers.

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};

use super::row::{Run, parsed};
use crate::database::fault::Outcome;
use crate::value::Value;

/// Claims one time of `cron` for this server. Gives false if it has been claimed before. Claims
/// further than `memory` from this time are deleted.
pub(crate) fn take_time(
    connection: &Connection,
    slug: &str,
    time: Timestamp,
    memory: SignedDuration,
) -> Outcome<bool> {
    let time = time.as_microsecond();
    let forget = "DELETE FROM cron_times WHERE slug = ?1 AND abs(time - ?2) > ?3";
    connection.execute(forget, params![slug, time, memory.as_micros() as i64])?;
    let take = "INSERT INTO cron_times VALUES (?, ?) ON CONFLICT DO NOTHING";
    Ok(connection.execute(take, params![slug, time])? > 0)
}

/// The latest time that was claimed. A node that has none gets the present, and has missed nothing.
pub(crate) fn caught_up_to(connection: &Connection, slug: &str) -> Outcome<Timestamp> {
    let query = "SELECT max(time) FROM cron_times WHERE slug = ?";
    let latest: Option<i64> = connection.query_row(query, [slug], |row| row.get(0))?;
    if let Some(time) = latest.and_then(|time| Timestamp::from_microsecond(time).ok()) {
        return Ok(time);
    }
    let now = Timestamp::now();
    take_time(connection, slug, now, SignedDuration::ZERO)?;
    Ok(now)
}

/// Kept apart from the runs, so that `.last` outlasts whatever `keep` removes.
pub(super) fn set_last(connection: &Connection, run: &Run) -> Outcome<()> {
    let last = format!(
        r#"{{"error":{},"data":{},"time":"{}"{}}}"#,
        run.error.as_deref().unwrap_or("null"),
        run.data.as_deref().unwrap_or("null"),
        run.shown_time(),
        if run.is_truncated {
            r#","truncated":true"#
        } else {
            ""
        },
    );
    let mut save = connection.prepare_cached("REPLACE INTO last_runs VALUES (?, ?)")?;
    save.execute([&run.slug, &last])?;
    Ok(())
}

pub(crate) fn last(connection: &Connection, slug: &str) -> Outcome<Option<Value>> {
    let mut query = connection.prepare_cached("SELECT run FROM last_runs WHERE slug = ?")?;
    let last: Option<String> = query.query_row([slug], |row| row.get(0)).optional()?;
    Ok(last.map(|text| parsed(Some(&text))))
}
