//! The history of pokes, in `runs.db`.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension, Row, params};
use unicode_normalization::UnicodeNormalization;

use super::bounds::ResultLimits;
use super::fault::Outcome;
use super::file::SqliteFile;
use super::times;
use super::work::Receipt;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::rights::{Right, Rights};
use crate::value::{Map, Value};

/// `position` orders a node's pokes as they were saved, which processes may not record them in.
/// `etag` is the file's just after the poke. Long columns come last.
pub(super) const TABLES: &str = "
    CREATE TABLE pokes (
        id INTEGER PRIMARY KEY, slug TEXT NOT NULL, position INTEGER NOT NULL, time INTEGER NOT NULL,
        author TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0, made_node INTEGER NOT NULL,
        etag TEXT NOT NULL, path TEXT NOT NULL, operation TEXT NOT NULL, context TEXT,
        diff TEXT NOT NULL, patch TEXT NOT NULL
    );
    CREATE INDEX pokes_of_node ON pokes (slug, position)";

/// How many pokes are remembered for each node.
pub(crate) const POKES_KEPT: usize = 100;

/// How long a poke that is saved waits for its record.
const RECORD_TIMEOUT: Duration = Duration::from_secs(3);

/// A poke that seems this many microseconds older than its node's newest shows that the clock went back.
const MAX_DELAY: i64 = 4_000_000;

/// Who poked what, and why.
#[derive(Clone)]
pub(crate) struct Poked {
    pub slug: String,
    pub by: &'static str,
    /// The name of the key that sent it.
    pub caller: Option<String>,
    pub path: String,
    pub operation: &'static str,
    pub context: Option<String>,
}

/// What it takes to undo a poke.
pub(crate) struct UndoRecord {
    pub made_node: bool,
    pub etag: String,
    pub patch: String,
}

/// Which pokes to list. Times are in microseconds since 1970.
pub(crate) struct PokeFilter {
    pub slug: Option<String>,
    pub by: Option<&'static str>,
    pub since: i64,
    pub limit: usize,
    pub with_diffs: bool,
    /// Only the pokes of nodes that these may peek at are listed.
    pub rights: Rights,
}

impl PokeFilter {
    /// A time, or a duration back from now.
    pub fn read_since(text: &str) -> Option<i64> {
        let text = Value::from(text);
        times::read_time(&text).or_else(|| Some(times::now() - times::read_span(&text)?))
    }
}

/// The time, but never the same twice.
fn distinct_time() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = times::now();
    let next = |last: i64| {
        if (0..1000).contains(&(last - now)) {
            last + 1
        } else {
            now
        }
    };
    let last = LAST.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |last| Some(next(last)));
    last.map_or(now, next)
}

impl SqliteFile {
    /// Queues a poke's record, and gives its id once others can see it. `describe` gives what undoes it
    /// and the diff, on another thread.
    pub fn remember_poke(
        &self,
        poked: Poked,
        describe: impl FnOnce() -> (UndoRecord, String) + Send + 'static,
    ) -> Receipt<i64> {
        let (time, described) = (distinct_time(), LazyLock::new(describe));
        self.write_along(Instant::now() + RECORD_TIMEOUT, move |connection| {
            let (record, diff) = &*described;
            let newest = "SELECT max(position) FROM pokes WHERE slug = ?";
            let newest: Option<i64> =
                (connection.prepare_cached(newest)?).query_row([&poked.slug], |row| row.get(0))?;
            let ahead = newest.filter(|newest| newest - time > MAX_DELAY);
            let mut insert = connection.prepare_cached(
                "INSERT INTO pokes (slug, position, time, author, made_node, etag, path, operation,
                    context, diff, patch, caller) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            let id = insert.insert(params![
                poked.slug,
                ahead.map_or(time, |newest| newest + 1),
                time,
                poked.by,
                record.made_node,
                record.etag,
                poked.path,
                poked.operation,
                poked.context,
                diff,
                record.patch,
                poked.caller,
            ])?;
            let mut trim = connection.prepare_cached(
                "DELETE FROM pokes WHERE slug = ?1 AND position <= (
                    SELECT position FROM pokes WHERE slug = ?1 ORDER BY position DESC LIMIT 1 OFFSET ?2)",
            )?;
            trim.execute((&poked.slug, POKES_KEPT as i64))?;
            Ok(id)
        })
    }

    /// For a poke whose save failed at the last step.
    pub fn forget_poke(&self, id: i64) -> Receipt<usize> {
        self.amend("DELETE FROM pokes WHERE id = ?", id)
    }

    /// For a poke that was claimed, and then couldn't be undone.
    pub fn release_poke(&self, id: i64) -> Receipt<usize> {
        self.amend("UPDATE pokes SET undone = 0 WHERE id = ?", id)
    }

    fn amend(&self, statement: &'static str, id: i64) -> Receipt<usize> {
        let amend = move |connection: &Connection| Ok(connection.execute(statement, [id])?);
        self.write_along(Instant::now() + 10 * RECORD_TIMEOUT, amend)
    }

    /// Marks a poke as undone, by default the newest that isn't, so that no two callers undo it.
    /// Also gives what the later pokes that still stand have recorded for earlier ones.
    pub async fn claim_poke(
        &self,
        slug: &str,
        id: Option<i64>,
        deadline: Instant,
    ) -> Result<(Map, UndoRecord, HashSet<u64>)> {
        let missing = ErrorKind::NotFound.because(match id {
            Some(id) => format!("the history of `{slug}` has no poke {id}"),
            None => format!("the history of `{slug}` has no poke left to undo"),
        });
        if !self.may_exist() {
            return Err(missing);
        }
        let slug = slug.to_owned();
        let claiming = self.write(deadline, move |connection| {
            let mut select = connection.prepare_cached(&format!(
                "SELECT {LISTED}, made_node, etag, patch FROM pokes
                 WHERE slug = ?1 AND (id = ?2 OR ?2 IS NULL AND NOT undone) ORDER BY position DESC"
            ))?;
            let read = |row: &Row<'_>| {
                let record = UndoRecord {
                    made_node: row.get("made_node")?,
                    etag: row.get("etag")?,
                    patch: row.get("patch")?,
                };
                Ok((row.get::<_, i64>("id")?, entry(row)?, record))
            };
            let found = select.query_row((&slug, id), read).optional()?;
            let (id, entry, record) = found.ok_or_else(|| missing.clone())?;
            let claim = "UPDATE pokes SET undone = 1 WHERE id = ? AND NOT undone";
            if connection.execute(claim, [id])? == 0 {
                let message = format!("poke {id} has been undone already");
                return Err(ErrorKind::Stale.because(message).into());
            }
            Ok((entry, record, traces_after(connection, &slug, id)?))
        });
        claiming.await
    }

    /// A slug as the history has it, with its accents composed or not. Of two, the one last poked.
    pub async fn recorded_spelling(&self, slug: &str, deadline: Instant) -> Result<Option<String>> {
        let wanted: String = slug.nfc().collect();
        let reading = self.read(deadline, move |connection| {
            let mut select = connection.prepare_cached(
                "SELECT slug FROM pokes GROUP BY slug ORDER BY max(position) DESC",
            )?;
            let slugs = select.query_map([], |row| row.get(0))?;
            let slugs = slugs.collect::<Result<Vec<String>, _>>()?;
            Ok(slugs.into_iter().find(|it| it.nfc().eq(wanted.chars())))
        });
        Ok(reading.await?.flatten())
    }

    /// Newest first.
    pub async fn pokes(
        &self,
        filter: PokeFilter,
        limits: &Limits,
        deadline: Instant,
    ) -> Result<Vec<Map>> {
        if (filter.slug.as_ref()).is_some_and(|slug| self.surely_has_no_pokes_of(slug)) {
            return Ok(Vec::new());
        }
        let limits = ResultLimits::new(limits);
        let reading = self.read(deadline, move |it| list(it, &filter, limits));
        Ok(reading.await?.unwrap_or_default())
    }
}

fn traces_after(connection: &Connection, slug: &str, id: i64) -> Outcome<HashSet<u64>> {
    let mut select = connection.prepare_cached(
        "SELECT json_extract(patch, '$.traces') FROM pokes
         WHERE slug = ?1 AND NOT undone AND position > (SELECT position FROM pokes WHERE id = ?2)
         AND json_valid(patch)",
    )?;
    let mut all = HashSet::new();
    for list in select.query_map((slug, id), |row| row.get::<_, Option<String>>(0))? {
        // A record of version 0.2.0 has no such list.
        let traces = list?.and_then(|list| serde_json::from_str::<Vec<u64>>(&list).ok());
        all.extend(traces.unwrap_or_default());
    }
    Ok(all)
}

const LISTED: &str = "id, slug, time, author, caller, path, operation, context, undone";

fn entry(row: &Row<'_>) -> rusqlite::Result<Map> {
    let text = |column| row.get::<_, Option<String>>(column);
    Ok(map! {
        "id" => row.get::<_, i64>("id")?,
        "slug" => text("slug")?,
        "time" => times::to_text(row.get("time")?),
        "by" => text("author")?,
        "caller" => text("caller")?,
        "path" => text("path")?,
        "operation" => text("operation")?,
        "context" => text("context")?,
        "undone" => row.get::<_, bool>("undone")?,
    })
}

fn list(connection: &Connection, filter: &PokeFilter, limits: ResultLimits) -> Outcome<Vec<Map>> {
    let of_node = filter.slug.as_ref().map_or("?1 IS NULL", |_| "slug = ?1");
    let mut select = connection.prepare_cached(&format!(
        "SELECT {LISTED} FROM pokes WHERE {of_node} AND (?2 IS NULL OR author = ?2) AND time >= ?3
         ORDER BY position DESC LIMIT ?4"
    ))?;
    let mut diff_of = connection.prepare_cached("SELECT diff FROM pokes WHERE id = ?")?;
    // SQL's own limit would also count the rows that a key is not shown.
    let shows_all = filter.slug.is_some() || filter.rights.may_all(Right::Peek);
    let limit = i64::try_from(filter.limit).ok().filter(|_| shows_all);
    let limit = limit.unwrap_or(i64::MAX);
    let is_shown = |entry: &rusqlite::Result<Map>| {
        let slug = entry.as_ref().ok().and_then(|it| it.get("slug")?.as_str());
        slug.is_none_or(|slug| filter.rights.may(Right::Peek, slug))
    };
    let (mut entries, mut size) = (Vec::new(), limits.start_result());
    let rows = select.query_map((&filter.slug, filter.by, filter.since, limit), entry)?;
    for entry in rows.filter(is_shown).take(filter.limit) {
        let mut entry = entry?;
        if filter.with_diffs {
            let diff: String = diff_of.query_row([entry.get("id")], |row| row.get(0))?;
            entry.insert("diff", diff);
        }
        entry.iter().try_for_each(|(key, it)| size.add(key, it))?;
        entries.push(entry);
    }
    Ok(entries)
}
