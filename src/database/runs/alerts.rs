//! Counts failures in a row, and queues an alert when a streak begins to matter and when it ends.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::queue::Queued;
use super::{Cause, Run, Status, now};
use crate::database::Outcome;
use crate::value::Value;

/// The characters of an error that fit in a line for a person.
const LONGEST_PROBLEM: usize = 500;

/// How often an alert must have failed before those behind it are tried.
const TRIES_ALONE: u32 = 3;

const WAITING: &str = "FROM runs WHERE ended IS NULL AND status = 'queued' AND cause = 'alert'";

/// How many alerts are queued, and the bytes of their parameters.
pub(crate) fn waiting(connection: &Connection) -> Outcome<(i64, i64)> {
    let query = format!("SELECT count(*), coalesce(sum(size), 0) {WAITING}");
    let mut query = connection.prepare_cached(&query)?;
    Ok(query.query_row([], |row| row.try_into())?)
}

/// An alert that is queued or running.
pub(super) struct Pending {
    pub run: Queued,
    pub is_running: bool,
    pub is_paused: bool,
    /// When it was queued, or last failed.
    pub since: i64,
}

/// Which of one notifier's alerts, given oldest first, is to be tried now.
///
/// They go in order, but the oldest may be failing for a cause of its own. So after its first few
/// tries, each of its failures gives the others a turn, which lasts until one of them fails too.
pub(super) fn next_due(mut alerts: Vec<Pending>) -> Option<Queued> {
    let (oldest, later) = alerts.split_first()?;
    if alerts.iter().any(|it| it.is_running) {
        return None;
    }
    let ends_turn = |it: &Pending| it.run.attempts > 0 && it.since >= oldest.since;
    let chosen = if !oldest.is_paused {
        0
    } else if oldest.run.attempts < TRIES_ALONE || later.iter().any(ends_turn) {
        return None;
    } else {
        // A newer alert waits for the next failure, since the notifier may be well again by now.
        let waiting = (1..alerts.len()).filter(|at| alerts[*at].since < oldest.since);
        waiting.min_by_key(|at| alerts[*at].since)?
    };
    Some(alerts.swap_remove(chosen).run)
}

/// After an alert's last try. The later ones needn't pause any longer. If it was sent, it outdates
/// the earlier ones of its check, which would otherwise have the last word.
pub(super) fn settle(connection: &Connection, alert: &Run, status: Status) -> Outcome<()> {
    let others = format!(
        "WITH own (n, s, c, p) AS (SELECT number, slug, section, params FROM runs WHERE id = ?1)
         SELECT number FROM own, (SELECT number, slug, section, params {WAITING}) WHERE slug = s AND section = c"
    );
    let resume = format!(
        "UPDATE runs SET pause = 0 WHERE number IN ({others} AND number > n) AND pause > 0"
    );
    connection.execute(&resume, [&alert.id])?;
    if status == Status::Ok {
        let cancel = format!(
            "UPDATE runs SET status = 'cancelled', ended = ?2 WHERE number IN ({others} AND number < n
                 AND params ->> 'slug' = p ->> 'slug' AND params ->> 'key' IS p ->> 'key')"
        );
        connection.execute(&cancel, params![alert.id, now()])?;
    }
    Ok(())
}

/// One success or failure of a node, or of one of the things that it watches.
pub(crate) struct Verdict {
    pub slug: String,
    pub key: Option<String>,
    pub problem: Option<String>,
    pub notifier: String,
    pub after: u32,
    pub recover_after: u32,
    /// How many alerts may wait, for all notifiers together.
    pub most_waiting: usize,
}

impl Verdict {
    /// Gives the alert that it queued, if any. Whatever is healthy has no row.
    pub fn count(&self, connection: &Connection) -> Outcome<Option<Run>> {
        let (slug, key) = (&self.slug, self.key.as_deref().unwrap_or_default());
        let mut query = connection.prepare_cached(
            "SELECT failures, successes, is_raised FROM streaks WHERE slug = ? AND key = ?",
        )?;
        let streak = query.query_row([slug, key], |row| row.try_into());
        let (failures, successes, was_raised): (i64, i64, bool) =
            streak.optional()?.unwrap_or_default();
        let (failures, successes, is_raised) = match self.problem {
            Some(_) => (
                failures + 1,
                0,
                was_raised || failures + 1 >= self.after.into(),
            ),
            None if failures == 0 => return Ok(None),
            None => {
                let is_recovered = successes + 1 >= self.recover_after.into();
                (failures, successes + 1, was_raised && !is_recovered)
            }
        };
        // Without room for the alert the state stays as it was, so the next verdict tries again.
        let is_raised = match is_raised != was_raised && !self.make_room(connection)? {
            true => was_raised,
            false => is_raised,
        };
        if self.problem.is_some() || is_raised {
            let mut save =
                connection.prepare_cached("REPLACE INTO streaks VALUES (?, ?, ?, ?, ?)")?;
            save.execute(params![slug, key, failures, successes, is_raised])?;
        } else {
            connection.execute(
                "DELETE FROM streaks WHERE slug = ? AND key = ?",
                [slug, key],
            )?;
        }
        (is_raised != was_raised)
            .then(|| self.queue(connection, failures))
            .transpose()
    }

    /// Gives whether one more alert may wait. At the bound, each check keeps only its latest
    /// alert, and this check none, since the new one will tell its latest state.
    fn make_room(&self, connection: &Connection) -> Outcome<bool> {
        let has_room =
            || -> Outcome<bool> { Ok(waiting(connection)?.0 < self.most_waiting as i64) };
        if has_room()? {
            return Ok(true);
        }
        let collapse = format!(
            "WITH alerts AS (SELECT number, slug, section, params ->> 'slug' AS node, params ->> 'key' AS key {WAITING})
             DELETE FROM runs WHERE number IN (SELECT number FROM alerts EXCEPT
                 SELECT max(number) FROM alerts WHERE node IS NOT ?1 OR key IS NOT ?2 GROUP BY slug, section, node, key)"
        );
        connection.execute(&collapse, params![self.slug, self.key])?;
        has_room().inspect(|has_room| {
            if !has_room {
                tracing::warn!(
                    node = self.slug,
                    "an alert is put off, since too many are waiting"
                );
            }
        })
    }

    fn queue(&self, connection: &Connection, failures: i64) -> Outcome<Run> {
        let mut params = map! {
            "slug" => &*self.slug,
            "status" => if self.problem.is_some() { "failed" } else { "recovered" },
            "failures" => failures,
            "message" => self.message(failures),
        };
        params.extend(self.key.as_deref().map(|key| ("key", key)));
        let pair = |(key, value): (&str, &Value)| vec![key.into(), value.clone()];
        let given: Value = params.iter().map(pair).collect();
        let run = Run {
            params: Value::from(params).to_string(),
            ..Run::new(&self.notifier, Cause::Alert)?
        };
        run.insert(connection, &given.to_string(), Duration::ZERO)?;
        Ok(run)
    }

    fn message(&self, failures: i64) -> String {
        let subject = match &self.key {
            Some(key) => format!("{} ({key})", self.slug),
            None => self.slug.clone(),
        };
        let message = match (&self.problem, failures) {
            (None, _) => format!("{subject} has recovered"),
            (Some(problem), 1) => format!("{subject} failed: {problem}"),
            (Some(problem), _) => format!("{subject} failed {failures} times in a row: {problem}"),
        };
        let words = message.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        match line.char_indices().nth(subject.len() + LONGEST_PROBLEM) {
            Some((cut, _)) => format!("{}…", &line[..cut]),
            None => line,
        }
    }
}
