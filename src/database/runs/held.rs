//! The runs that hold the only copy of an MQTT message that hasn't succeeded. `keep` spares them.
//!
//! A retry is a new run, which takes the message over. Success or a cancellation lets it go.

use rusqlite::{Connection, params};

use super::row::now;
use crate::database::fault::Outcome;

/// Queues a retry of each failed message of a node, or of the one run with this id. Gives the new
/// ids, whose runs are in the order of the old ones.
pub(crate) fn retry(connection: &Connection, slug: &str, id: Option<&str>) -> Outcome<Vec<String>> {
    let failed = "is_held AND ended IS NOT NULL AND slug = ?1 AND id = coalesce(?2, id)";
    let mut query = connection.prepare(&format!(
        "SELECT number FROM runs WHERE {failed} ORDER BY time, number"
    ))?;
    let numbers = query.query_map(params![slug, id], |row| row.get(0))?;
    let mut copy = connection.prepare(
        "INSERT INTO runs (id, slug, section, cause, status, time, attempts, size, is_truncated,
             params, given, is_held)
         SELECT lower(hex(randomblob(16))), slug, section, cause, 'queued', ?2, 0,
             octet_length(given), params = '{}', params, given, 1
         FROM runs WHERE number = ?1 RETURNING id",
    )?;
    let mut release = connection.prepare(&format!(
        "UPDATE runs SET is_held = 0, given = iif(size > {}, '', given) WHERE number = ?",
        crate::limits::RUN_RESULT_SIZE
    ))?;
    let (mut ids, now) = (Vec::new(), now());
    for number in numbers.collect::<Result<Vec<i64>, _>>()? {
        ids.push(copy.query_row([number, now], |row| row.get(0))?);
        release.execute([number])?;
    }
    Ok(ids)
}

/// Deletes the oldest failed messages past this many, and gives how many went.
pub(crate) fn trim(connection: &Connection, most: usize) -> Outcome<usize> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM runs WHERE number IN (
             SELECT number FROM runs WHERE is_held AND ended IS NOT NULL
             ORDER BY number DESC LIMIT -1 OFFSET ?)",
    )?;
    Ok(delete.execute([most as i64])?)
}
