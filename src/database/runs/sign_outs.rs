//! The browser sessions that were ended before their time.

use rusqlite::{Connection, params};

use crate::database::Outcome;

/// A session is known by its key's name and the time of its start.
pub(crate) struct SignOut {
    pub caller: String,
    pub start: i64,
    /// Whether it stands for all of that key's earlier sessions too.
    pub ends_earlier: bool,
}

pub(crate) fn all(connection: &Connection) -> Outcome<Vec<SignOut>> {
    let mut query = connection.prepare("SELECT caller, start, ends_earlier FROM sign_outs")?;
    let rows = query.query_map([], |row| {
        Ok(SignOut {
            caller: row.get(0)?,
            start: row.get(1)?,
            ends_earlier: row.get(2)?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Also drops those that it stands for, and those of sessions that started before `oldest`.
pub(crate) fn add(connection: &Connection, sign_out: &SignOut, oldest: i64) -> Outcome<()> {
    let (caller, start, ends_earlier) = (&sign_out.caller, sign_out.start, sign_out.ends_earlier);
    connection.execute(
        "DELETE FROM sign_outs WHERE start < ?4 OR ?3 AND caller = ?1 AND start <= ?2",
        params![caller, start, ends_earlier, oldest],
    )?;
    let insert = "INSERT OR IGNORE INTO sign_outs VALUES (?, ?, ?)";
    connection.execute(insert, params![caller, start, ends_earlier])?;
    Ok(())
}
