//! The records of moves and the copies of removed files, in `runs.db`.

use std::time::Instant;

use rusqlite::{Connection, OptionalExtension, params};

use super::fault::Outcome;
use super::file::SqliteFile;
use super::runs::messages::Session;
use crate::error::Result;

/// A removal is a poke in the history, and its copy goes when that does.
pub(super) const TABLES: &str = "
    CREATE TABLE moves (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, target TEXT NOT NULL,
        is_done INTEGER NOT NULL DEFAULT 0, rewrites TEXT NOT NULL
    );
    CREATE TABLE removals (
        poke INTEGER PRIMARY KEY REFERENCES pokes ON DELETE CASCADE,
        ending TEXT NOT NULL, mode INTEGER NOT NULL, bytes BLOB NOT NULL
    )";

/// The tables whose rows all follow a node that moves. Only some of those in `pokes` do.
const TABLES_BY_SLUG: [&str; 7] = [
    "runs",
    "last_runs",
    "streaks",
    "cron_times",
    "heartbeats",
    "deliveries",
    "applied_ages",
];

/// How many moves are remembered, beside those that are unfinished.
const MOVES_KEPT: i64 = 100;

/// A file's ending, its permissions and its bytes.
type Removed = (String, u32, Vec<u8>);

/// A node's old slug and its new one.
#[derive(Clone)]
pub(crate) struct Move {
    pub source: String,
    pub target: String,
}

impl SqliteFile {
    /// What this move rewrote if it is unfinished, and what the last opposite one did.
    pub async fn rewrites_of(&self, slugs: Move, deadline: Instant) -> Result<[Option<String>; 2]> {
        let reading = self.read(deadline, move |connection| {
            let mut select = connection.prepare_cached(
                "SELECT rewrites FROM moves WHERE source = ? AND target = ? AND is_done = ?
                 ORDER BY id DESC",
            )?;
            let mut last = |source: &str, target: &str, is_done: bool| {
                (select.query_row((source, target, is_done), |row| row.get(0))).optional()
            };
            let Move { source, target } = &slugs;
            Ok([last(source, target, false)?, last(target, source, true)?])
        });
        Ok(reading.await?.unwrap_or_default())
    }

    /// Returns once the record is on disk.
    pub async fn begin_move(&self, slugs: Move, rewrites: String, deadline: Instant) -> Result<()> {
        let writing = self.write(deadline, move |connection| {
            connection.execute(
                "DELETE FROM moves WHERE source = ? AND target = ? AND NOT is_done
                    OR is_done AND id <= (SELECT max(id) FROM moves) - ?",
                (&slugs.source, &slugs.target, MOVES_KEPT),
            )?;
            let insert = "INSERT INTO moves (source, target, rewrites) VALUES (?, ?, ?)";
            connection.execute(insert, (&slugs.source, &slugs.target, &rewrites))?;
            Ok(())
        });
        writing.await
    }

    /// Gives all that is recorded of a node its new slug.
    pub async fn finish_move(&self, slugs: Move, deadline: Instant) -> Result<()> {
        let writing = self.write(deadline, move |connection| {
            let both = (&slugs.source, &slugs.target);
            for table in TABLES_BY_SLUG {
                let update = format!("UPDATE OR REPLACE {table} SET slug = ?2 WHERE slug = ?1");
                connection.execute(&update, both)?;
            }
            // The history of a removed node that had this name stays with the name.
            connection.execute(
                "UPDATE pokes SET slug = ?2 WHERE slug = ?1 AND position > coalesce((
                    SELECT max(position) FROM pokes JOIN removals ON poke = id
                    WHERE slug = ?1 AND NOT undone), 0)",
                both,
            )?;
            let last =
                "UPDATE last_runs SET run = json_replace(run, '$.slug', slug) WHERE slug = ?";
            connection.execute(last, [&slugs.target])?;
            move_subscriptions(connection, &slugs)?;
            let finish = "UPDATE moves SET is_done = 1 WHERE source = ? AND target = ?";
            connection.execute(finish, both)?;
            Ok(())
        });
        writing.await
    }

    /// The slugs that the last node to be moved from this one has had since, in order.
    pub async fn later_slugs(&self, source: String, deadline: Instant) -> Result<Vec<String>> {
        let reading = self.read(deadline, move |connection| {
            let mut select = connection.prepare_cached(
                "WITH RECURSIVE steps (id) AS (
                    SELECT max(id) FROM moves WHERE source = ?
                    UNION SELECT (
                        SELECT min(next.id) FROM moves AS next
                        WHERE next.source = moves.target AND next.id > moves.id
                    ) FROM steps JOIN moves USING (id)
                ) SELECT target FROM steps JOIN moves USING (id) ORDER BY id",
            )?;
            let slugs = select.query_map([&source], |row| row.get(0))?;
            Ok(slugs.collect::<Result<Vec<String>, _>>()?)
        });
        Ok(reading.await?.unwrap_or_default())
    }

    /// Returns once the copy is on disk, with the poke that it belongs to.
    pub async fn keep_removed(&self, poke: i64, file: Removed, deadline: Instant) -> Result<()> {
        let writing = self.write(deadline, move |connection| {
            let insert = "INSERT INTO removals VALUES (?, ?, ?, ?)";
            connection.execute(insert, params![poke, file.0, file.1, file.2])?;
            Ok(())
        });
        writing.await
    }

    pub async fn removed(&self, poke: i64, deadline: Instant) -> Result<Option<Removed>> {
        let reading = self.read(deadline, move |connection| {
            let select = "SELECT ending, mode, bytes FROM removals WHERE poke = ?";
            Ok((connection.query_row(select, [poke], |row| Removed::try_from(row))).optional()?)
        });
        Ok(reading.await?.flatten())
    }
}

fn move_subscriptions(connection: &Connection, slugs: &Move) -> Outcome<()> {
    let mut clients = connection.prepare("SELECT client FROM mqtt_sessions")?;
    let clients = clients.query_map([], |row| row.get::<_, String>(0))?;
    for client in clients.collect::<Result<Vec<_>, _>>()? {
        let mut session = Session::load(connection, &client)?;
        if let Some(wanted) = session.subscribers.remove(&slugs.source) {
            session.subscribers.insert(slugs.target.clone(), wanted);
            session.save(connection, &client)?;
        }
    }
    Ok(())
}
