//! Makes a copy of `runs.db` safe to restore.

use rusqlite::Connection;

use super::row::now;
use crate::database::fault::Outcome;
use crate::error::ErrorKind;
use crate::value::Value;

/// Ends the runs and messages that are unfinished in a copy. The original may go on to do them, so
/// after a restore they must run only if a person asks.
pub(in crate::database) fn interrupt_unfinished(copy: &Connection) -> Outcome<()> {
    let error = ErrorKind::Unavailable
        .because("the run was unfinished when this backup was made")
        .with_hint("retry it if it didn't run afterwards");
    let ending = (now(), Value::from(error.to_map()));
    copy.execute(
        "UPDATE runs SET status = 'interrupted', ended = ?, error = ?, owner = NULL
         WHERE ended IS NULL",
        ending.clone(),
    )?;
    copy.execute(
        "INSERT INTO runs (id, slug, section, cause, status, time, ended, error, attempts, size,
             is_truncated, params, given, is_held)
         SELECT lower(hex(randomblob(16))), slug, '', 'message', 'interrupted', ?1, ?1, ?2, 0,
             octet_length(given), 1, '{}', given, 1
         FROM deliveries JOIN messages USING (client, number) ORDER BY number",
        ending,
    )?;
    // The broker's subscriptions may have changed by the time of a restore, so all are made again.
    Ok(copy.execute_batch(
        "DELETE FROM deliveries; DELETE FROM messages;
         UPDATE mqtt_sessions SET session = json_remove(session, '$.confirmed')",
    )?)
}
