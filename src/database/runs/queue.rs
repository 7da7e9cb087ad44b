//! The steps of a run: queued, taken, and ended. Each applies only to the state that it expects,
//! so of two processes that try one, only one succeeds.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::alerts::Verdict;
use super::row::{target, word};
use super::{Cause, Owner, Run, Status, history, now, schedules};
use crate::database::Outcome;
use crate::node::running::Keep;

/// Enough of a queued run to find it a seat, and then to take it.
pub(crate) struct Queued {
    pub id: String,
    pub target: String,
    pub cause: Cause,
    pub attempts: u32,
    /// The bytes of its parameters.
    pub size: usize,
}

/// What there is to do.
#[derive(Default)]
pub(crate) struct Work {
    /// Oldest first.
    pub due: Vec<Queued>,
    /// How long it is until the next of the others is due.
    pub pause: Option<Duration>,
    /// Those whose process is gone.
    pub orphans: Vec<Run>,
}

/// How an attempt ended, and all that follows from it in the same transaction.
pub(crate) struct Ending {
    pub run: Run,
    /// The parameters of a run whose start may never have been written.
    pub unwritten: Option<String>,
    /// The pause before another attempt, if there is to be one.
    pub retry: Option<Duration>,
    pub keep: Option<Keep>,
    pub verdict: Option<Verdict>,
}

/// How many runs are queued, and the bytes of their parameters.
pub(crate) fn backlog(connection: &Connection) -> Outcome<(i64, i64)> {
    let mut query = connection.prepare_cached("SELECT runs, bytes FROM backlog")?;
    Ok(query.query_row([], |row| Ok((row.get(0)?, row.get(1)?)))?)
}

pub(crate) fn survey(connection: &Connection, own: &Owner) -> Outcome<Work> {
    let mut query = connection.prepare_cached(
        "SELECT id, slug, section, cause, attempts, status, owner, paused, pause, size
         FROM runs WHERE ended IS NULL ORDER BY number",
    )?;
    let (mut rows, now) = (query.query([])?, now());
    let (mut work, mut notifiers, mut living) = (Work::default(), HashSet::new(), HashMap::new());
    while let Some(row) = rows.next()? {
        let run = Queued {
            id: row.get(0)?,
            target: target(&row.get::<_, String>(1)?, &row.get::<_, String>(2)?),
            cause: word(row, 3)?,
            attempts: row.get(4)?,
            size: row.get::<_, i64>(9)? as usize,
        };
        // A notifier gets its alerts in order.
        let is_behind = run.cause == Cause::Alert && !notifiers.insert(run.target.clone());
        let (paused, pause): (i64, i64) = (row.get(7)?, row.get(8)?);
        if word::<Status>(row, 5)? == Status::Running {
            let owner = living.entry(row.get::<_, Option<String>>(6)?.unwrap_or_default());
            if !*owner.or_insert_with_key(|name| own.is_alive(name)) {
                work.orphans.extend(Run::find(connection, &run.id)?);
            }
        } else if (paused..paused.saturating_add(pause)).contains(&now) {
            // A clock that has gone back to before the pause ends it.
            let left = Duration::from_micros((pause - (now - paused)) as u64);
            work.pause = Some(work.pause.map_or(left, |least| least.min(left)));
        } else if !is_behind {
            work.due.push(run);
        }
    }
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

/// Ends a queued run, which gives true, or asks the owner of a running one to.
pub(crate) fn cancel(connection: &Connection, id: &str) -> Outcome<bool> {
    let ask = "UPDATE runs SET is_cancelling = 1 WHERE id = ? AND status = 'running'";
    connection.execute(ask, [id])?;
    let end =
        "UPDATE runs SET status = 'cancelled', ended = ?2 WHERE id = ?1 AND status = 'queued'";
    Ok(connection.execute(end, params![id, now()])? > 0)
}

pub(crate) fn is_cancelling(connection: &Connection, id: &str) -> Outcome<bool> {
    let mut query = connection.prepare_cached("SELECT is_cancelling FROM runs WHERE id = ?")?;
    Ok(query.query_row([id], |row| row.get(0)).optional()? == Some(true))
}

/// Gives the run's new status and any alert that was queued, unless it had been ended already.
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
    if let Some(keep) = ending.keep {
        history::prune(connection, &run.slug, keep)?;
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
    if let Some(given) = &ending.unwritten {
        // Most short runs need only this one statement.
        if retry.is_none() && run.insert(connection, given, Duration::ZERO)? {
            return Ok(Some(run.status));
        }
        let status = Status::Running;
        Run {
            status,
            ..run.clone()
        }
        .insert(connection, given, Duration::ZERO)?;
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
             data = ?11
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
    ])?;
    Ok((changed > 0).then_some(status))
}
