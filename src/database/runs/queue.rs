//! The steps of a run: queued, taken, and ended. Each applies only to the state that it expects,
//! so of two processes that try one, only one succeeds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::alerts::{self, Pending, Verdict};
use super::owner::Owner;
use super::row::{Cause, Run, Status, now, target, word};
use super::{history, schedules};
use crate::database::fault::Outcome;
use crate::limits::RUN_RESULT_SIZE;
use crate::node::running::Keep;

/// Enough of a queued run to get its permits, and then to take it.
pub(crate) struct Queued {
    pub id: String,
    pub target: String,
    pub cause: Cause,
    pub attempts: u32,
    /// The bytes of its parameters.
    pub size: usize,
}

/// What one poll of the queue finds.
#[derive(Default)]
pub(crate) struct Work {
    /// Oldest first, and then the alerts.
    pub due: Vec<Queued>,
    /// How long it is until the next delayed run is due.
    pub pause: Option<Duration>,
    /// The runs that are marked as running, but whose process is gone.
    pub orphans: Vec<Run>,
}

/// How an attempt ended, and all that follows from it in the same transaction.
#[derive(Clone)]
pub(crate) struct Ending {
    pub run: Run,
    /// Whether the run has a row already, which says that it is running.
    pub was_started_on_disk: bool,
    /// The run's parameters, if they are to be stored and no row has them yet.
    pub given: Option<Arc<str>>,
    /// Whether it needs no row, since `keep` would remove that in the same commit.
    pub is_superseded: bool,
    /// The pause before another attempt, if there is to be one.
    pub retry: Option<Duration>,
    pub keep: Option<Keep>,
    pub verdict: Option<Arc<Verdict>>,
}

impl Ending {
    /// The bytes of its texts.
    pub fn size(&self) -> usize {
        let Run {
            params,
            error,
            logs,
            data,
            ..
        } = &self.run;
        let texts = [error, logs, data].into_iter().flatten().chain([params]);
        texts.map(String::len).sum::<usize>() + self.given.as_ref().map_or(0, |it| it.len())
    }
}

/// How many runs are queued, and the bytes of their parameters.
pub(crate) fn backlog(connection: &Connection) -> Outcome<(i64, i64)> {
    let mut query = connection.prepare_cached("SELECT runs, bytes FROM backlog")?;
    Ok(query.query_row([], |row| Ok((row.get(0)?, row.get(1)?)))?)
}

pub(crate) fn find_work(connection: &Connection, own: &Owner) -> Outcome<Work> {
    let mut query = connection.prepare_cached(
        "SELECT id, slug, section, cause, attempts, status, owner, paused, pause, size,
             number IN (SELECT number FROM runs WHERE is_held AND ended IS NULL)
         FROM runs WHERE ended IS NULL ORDER BY number",
    )?;
    let (mut rows, now) = (query.query([])?, now());
    let (mut work, mut ordered, mut living) = (Work::default(), HashSet::new(), HashMap::new());
    let mut by_notifier: HashMap<String, Vec<Pending>> = HashMap::new();
    while let Some(row) = rows.next()? {
        let run = Queued {
            id: row.get(0)?,
            target: target(&row.get::<_, String>(1)?, &row.get::<_, String>(2)?),
            cause: word(row, 3)?,
            attempts: row.get(4)?,
            size: row.get::<_, i64>(9)? as usize,
        };
        // A subscriber gets its retried messages in order.
        let is_behind = row.get(10)? && !ordered.insert(run.target.clone());
        let (paused, pause): (i64, i64) = (row.get(7)?, row.get(8)?);
        let is_running = word::<Status>(row, 5)? == Status::Running;
        // If the clock has gone back to before the pause began, the run is due at once.
        let is_paused = (paused..paused.saturating_add(pause)).contains(&now);
        if is_running {
            let owner = living.entry(row.get::<_, Option<String>>(6)?.unwrap_or_default());
            if !*owner.or_insert_with_key(|name| own.is_alive(name)) {
                work.orphans.extend(Run::find(connection, &run.id)?);
            }
        } else if is_paused {
            let left = Duration::from_micros((pause - (now - paused)) as u64);
            work.pause = Some(work.pause.map_or(left, |least| least.min(left)));
        }
        if run.cause == Cause::Alert {
            let alerts = by_notifier.entry(run.target.clone()).or_default();
            alerts.push(Pending {
                run,
                is_running,
                is_paused,
                since: paused,
            });
        } else if !(is_running || is_paused || is_behind) {
            work.due.push(run);
        }
    }
    (work.due).extend(by_notifier.into_values().filter_map(alerts::next_due));
    Ok(work)
}

/// Gives the run and its parameters, unless another process has taken it, or it was cancelled.
pub(crate) fn take(
    connection: &Connection,
    run: &Queued,
    owner: &Owner,
) -> Outcome<Option<(Run, String)>> {
    let mut update = connection.prepare_cached(
        "UPDATE runs SET status = 'running', owner = ?3, time = iif(attempts, time, ?4),
             attempts = attempts + 1, seconds = NULL, error = NULL, logs = NULL
         WHERE id = ?1 AND attempts = ?2 AND status = 'queued'",
    )?;
    match update.execute(params![run.id, run.attempts, owner.name()?, now()])? {
        0 => Ok(None),
        _ => Run::find_whole(connection, &run.id),
    }
}

pub(crate) fn set_logs(connection: &Connection, id: &str, logs: &str) -> Outcome<()> {
    let update = "UPDATE runs SET logs = ?2 WHERE id = ?1 AND status = 'running'";
    connection.prepare_cached(update)?.execute([id, logs])?;
    Ok(())
}

/// Cancels a queued run or a failed message, which gives true, or asks the owner of a running one to.
pub(crate) fn cancel(connection: &Connection, id: &str) -> Outcome<bool> {
    let ask = "UPDATE runs SET is_cancelling = 1 WHERE id = ? AND status = 'running'";
    connection.execute(ask, [id])?;
    let end = "UPDATE runs SET status = 'cancelled', ended = coalesce(ended, ?2), is_held = 0
        WHERE id = ?1 AND (status = 'queued' OR (is_held AND ended IS NOT NULL))";
    Ok(connection.execute(end, params![id, now()])? > 0)
}

pub(crate) fn is_cancelling(connection: &Connection, id: &str) -> Outcome<bool> {
    let mut query = connection.prepare_cached("SELECT is_cancelling FROM runs WHERE id = ?")?;
    Ok(query.query_row([id], |row| row.get(0)).optional()? == Some(true))
}

/// Records the end, prunes the history and counts towards an alert. Gives the run's new status and
/// any alert that was queued, or `None` if the run had been ended already.
pub(crate) fn end(
    connection: &Connection,
    ending: &Ending,
) -> Outcome<Option<(Status, Option<Run>)>> {
    let (run, status) = match write_end(connection, ending)? {
        None => return Ok(None),
        Some(Status::Queued) => return Ok(Some((Status::Queued, None))),
        Some(status) => (&ending.run, status),
    };
    if run.cause == Cause::Schedule {
        schedules::set_last(connection, run)?;
    }
    if run.cause == Cause::Alert {
        alerts::settle(connection, run, status)?;
    }
    if let Some(keep) = ending.keep {
        history::prune(connection, &run.slug, keep, true)?;
    }
    let alert = match &ending.verdict {
        Some(verdict) if status != Status::Cancelled => verdict.count(connection)?,
        _ => None,
    };
    Ok(Some((status, alert)))
}

/// Gives the run's new status, unless it had been ended already.
fn write_end(connection: &Connection, ending: &Ending) -> Outcome<Option<Status>> {
    let Ending { run, retry, .. } = ending;
    if ending.is_superseded {
        return Ok(Some(run.status));
    }
    let given = ending.given.as_deref();
    if !ending.was_started_on_disk {
        let given = given.unwrap_or_default();
        // Most short runs need only this one statement.
        if retry.is_none() && run.insert(connection, given, Duration::ZERO)? {
            return Ok(Some(run.status));
        }
        let status = Status::Running;
        let running = Run {
            status,
            ..run.clone()
        };
        running.insert(connection, given, Duration::ZERO)?;
    }
    let may_go_on = retry.is_some() || run.status == Status::Interrupted;
    let status = match retry {
        _ if may_go_on && is_cancelling(connection, &run.id)? => Status::Cancelled,
        Some(_) => Status::Queued,
        None => run.status,
    };
    let mut update = connection.prepare_cached(
        "UPDATE runs SET status = ?3, ended = iif(?3 = 'queued', NULL, ?4), paused = ?4, pause = ?5,
             attempts = ?2, owner = NULL, seconds = ?6, is_truncated = ?7, params = ?8, error = ?9, logs = ?10,
             data = ?11, is_held = ?12, size = coalesce(octet_length(?13), size),
             given = iif(?3 = 'ok' AND size > ?14, '', coalesce(?13, given))
         WHERE id = ?1 AND attempts <= ?2 AND status = 'running'",
    )?;
    let changed = update.execute(params![
        run.id,
        run.attempts,
        status.name(),
        now(),
        retry.unwrap_or_default().as_micros() as i64,
        run.seconds,
        run.is_truncated,
        run.params,
        run.error,
        run.logs,
        run.data,
        run.is_held && !matches!(status, Status::Ok | Status::Cancelled),
        given,
        RUN_RESULT_SIZE as i64,
    ])?;
    Ok((changed > 0).then_some(status))
}
