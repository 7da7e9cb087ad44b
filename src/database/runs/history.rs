//! Lists runs, and removes those that are no longer kept.

use rusqlite::{Connection, OptionalExtension, params};
use strum::VariantNames;

use super::owner::Owner;
use super::row::{COLUMNS, Run, Status, now};
use crate::database::bounds::EXPIRED_PER_WRITE;
use crate::database::fault::Outcome;
use crate::error::{Error, ErrorKind};
use crate::node::running::Keep;

/// The most rows that one statement removes, so that no write waits long behind it.
const BATCH: u32 = 100;

/// A list is built in memory. `before` gives the rest.
const MAX_LISTED: u32 = 10_000;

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
            limit: limit.transpose()?.map(|limit: u32| limit.min(MAX_LISTED)),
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

/// Whether the run is marked as running, though its process is gone.
pub(crate) fn is_orphan(run: &Run, own: &Owner) -> bool {
    run.status == Status::Running && !own.is_alive(run.owner.as_deref().unwrap_or_default())
}

/// The nodes that have finished runs.
pub(crate) fn slugs(connection: &Connection) -> Outcome<Vec<String>> {
    let mut query = connection.prepare("SELECT DISTINCT slug FROM runs WHERE ended IS NOT NULL")?;
    let slugs = query.query_map([], |row| row.get(0))?;
    Ok(slugs.collect::<Result<_, _>>()?)
}

const FINISHED: &str =
    "SELECT number, ended FROM runs WHERE slug = ?1 AND ended IS NOT NULL AND NOT is_held";

/// Removes one batch, and gives whether there may be more. `has_run` says that one of the node's
/// runs has just ended.
pub(crate) fn prune(
    connection: &Connection,
    slug: &str,
    keep: Keep,
    has_run: bool,
) -> Outcome<bool> {
    let remove = |chosen: &str, spared: u32| -> Outcome<bool> {
        let mut delete = connection.prepare_cached(&format!(
            "DELETE FROM runs WHERE number IN (SELECT number FROM ({FINISHED} {chosen} LIMIT ?2 OFFSET ?3))"
        ))?;
        Ok(delete.execute(params![slug, BATCH, spared])? == BATCH as usize)
    };
    let has_more = match keep {
        Keep::For(age) => return prune_by_age(connection, slug, age.as_micros() as i64, has_run),
        Keep::Newest(count) => remove("ORDER BY number DESC", count)?,
        Keep::Failures => {
            remove("AND status IN ('ok', 'cancelled')", 0)?
                || prune(connection, slug, Keep::USUAL, has_run)?
        }
    };
    let forget = "DELETE FROM applied_ages WHERE slug = ?";
    connection.prepare_cached(forget)?.execute([slug])?;
    Ok(has_more)
}

/// Under a wrong clock every run looks old, so old runs only give way to new ones. All go at once
/// only when the age is new or has been shortened, which `applied_ages` tells.
fn prune_by_age(connection: &Connection, slug: &str, age: i64, has_run: bool) -> Outcome<bool> {
    let mut query = connection.prepare_cached("SELECT age FROM applied_ages WHERE slug = ?")?;
    let applied: Option<i64> = query.query_row([slug], |row| row.get(0)).optional()?;
    let most = match applied {
        Some(applied) if applied <= age => EXPIRED_PER_WRITE * usize::from(has_run),
        _ => BATCH as usize,
    };
    // Runs that are dated in the future are passed over, or they would shield all later ones.
    let mut delete = connection.prepare_cached(&format!(
        "DELETE FROM runs WHERE number IN (SELECT number FROM
             ({FINISHED} AND ended <= ?2 ORDER BY number LIMIT ?3) WHERE ended < ?2 - ?4)"
    ))?;
    let has_more = delete.execute(params![slug, now(), most as i64, age])? == BATCH as usize;
    if !has_more && applied != Some(age) {
        connection.execute("REPLACE INTO applied_ages VALUES (?, ?)", (slug, age))?;
    }
    Ok(has_more)
}
