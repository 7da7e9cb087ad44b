//! Lists runs, and removes those that are no longer kept.

use rusqlite::{Connection, OptionalExtension, params};
use strum::VariantNames;

use super::row::COLUMNS;
use super::{Owner, Run, Status, now};
use crate::database::Outcome;
use crate::error::{Error, ErrorKind};
use crate::node::running::Keep;

/// The most rows that one statement removes, so that no write waits long behind it.
const BATCH: u32 = 100;

/// A list is built in memory. `before` gives the rest.
const LONGEST_LIST: u32 = 10_000;

/// Which runs to list.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub slug: Option<String>,
    pub status: Option<Status>,
    /// The id of the run that the list starts after.
    pub before: Option<String>,
    pub limit: Option<u32>,
}

impl Filter {
    pub const KEYS: [&str; 4] = ["slug", "status", "before", "limit"];

    /// From the texts that were given for [`Self::KEYS`].
    pub fn read([slug, status, before, limit]: [Option<String>; 4]) -> Result<Self, Error> {
        let wrong = |key, expected: &str, text: &str| {
            ErrorKind::BadRequest.because(format!("`{key}` is {expected}, not `{text}`"))
        };
        let statuses = format!("one of {}", Status::VARIANTS.join(", "));
        let status = status.map(|it| it.parse().map_err(|_| wrong("status", &statuses, &it)));
        let limit = limit.map(|it| {
            it.parse()
                .map_err(|_| wrong("limit", "a whole number", &it))
        });
        Ok(Self {
            slug,
            status: status.transpose()?,
            before,
            limit: limit.transpose()?.map(|limit: u32| limit.min(LONGEST_LIST)),
        })
    }
}

pub(crate) fn no_such_run(id: &str) -> Error {
    let message = format!("there is no run `{}`", id.escape_debug());
    (ErrorKind::NotFound.because(message)).with_hint("a finished run stays as long as `keep` says")
}

/// Newest first. The list ends early, after the run that takes it past so many bytes.
pub(crate) fn list(
    connection: &Connection,
    filter: &Filter,
    mut bytes: usize,
) -> Outcome<Vec<Run>> {
    const USUAL_LIMIT: u32 = 50;
    let number_of = |id: &str| -> Outcome<i64> {
        let query = "SELECT number FROM runs WHERE id = ?";
        let number = connection.query_row(query, [id], |row| row.get(0));
        Ok(number.optional()?.ok_or_else(|| no_such_run(id))?)
    };
    let before = filter.before.as_deref().map_or(Ok(i64::MAX), number_of)?;
    let fitting = "SELECT number FROM runs WHERE number < ?1 AND (?2 IS NULL OR status = ?2)";
    // Each half of the union has an index of its own.
    let numbers = match filter.slug {
        None => format!("{fitting} AND ?3 IS NULL"),
        Some(_) => format!(
            "{fitting} AND slug = ?3 AND ended IS NULL
             UNION ALL {fitting} AND slug = ?3 AND ended IS NOT NULL"
        ),
    };
    let mut query = connection.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM runs WHERE number IN ({numbers} ORDER BY number DESC LIMIT ?4)
         ORDER BY number DESC"
    ))?;
    let (status, limit) = (filter.status.map(Status::name), filter.limit);
    let mut rows = query.query(params![
        before,
        status,
        filter.slug,
        limit.unwrap_or(USUAL_LIMIT)
    ])?;
    let mut runs = Vec::new();
    while let Some(row) = rows.next()?.filter(|_| bytes > 0) {
        let run = Run::read(row)?;
        let texts = [&run.error, &run.logs, &run.data].into_iter().flatten();
        bytes = bytes.saturating_sub(texts.chain([&run.params]).map(String::len).sum());
        runs.push(run);
    }
    Ok(runs)
}

/// Whether the run is shown as running only because no server has yet found its process gone.
pub(crate) fn is_orphan(run: &Run, own: &Owner) -> bool {
    run.status == Status::Running && !own.is_alive(run.owner.as_deref().unwrap_or_default())
}

/// The nodes that have finished runs.
pub(crate) fn slugs(connection: &Connection) -> Outcome<Vec<String>> {
    let mut query = connection.prepare("SELECT DISTINCT slug FROM runs WHERE ended IS NOT NULL")?;
    let slugs = query.query_map([], |row| row.get(0))?;
    Ok(slugs.collect::<Result<_, _>>()?)
}

/// Removes one batch, and gives whether there may be more.
pub(crate) fn prune(connection: &Connection, slug: &str, keep: Keep) -> Outcome<bool> {
    let remove = |chosen: &str, bound: i64| -> Outcome<bool> {
        let mut delete = connection.prepare_cached(&format!(
            "DELETE FROM runs WHERE number IN (SELECT number FROM ({chosen}))"
        ))?;
        Ok(delete.execute(params![slug, BATCH, bound])? == BATCH as usize)
    };
    let finished =
        "SELECT number, ended FROM runs WHERE slug = ?1 AND ended IS NOT NULL AND NOT is_held";
    match keep {
        Keep::Newest(count) => {
            let chosen = format!("{finished} ORDER BY number DESC LIMIT ?2 OFFSET ?3");
            remove(&chosen, count.into())
        }
        Keep::For(age) => {
            let chosen =
                format!("SELECT * FROM ({finished} ORDER BY number LIMIT ?2) WHERE ended < ?3");
            remove(&chosen, now() - age.as_micros() as i64)
        }
        Keep::Failures => {
            let chosen = format!("{finished} AND status IN ('ok', 'cancelled') LIMIT ?2 OFFSET ?3");
            Ok(remove(&chosen, 0)? || prune(connection, slug, Keep::USUAL)?)
        }
    }
}
