//! Counts failures in a row, and queues an alert when a streak begins to matter and when it ends.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::queue::Queued;
use super::{Cause, Run, Status, heartbeats, now};
use crate::database::Outcome;
use crate::value::Value;

/// The characters of an error that fit in a line for a person.
const MAX_PROBLEM_LENGTH: usize = 500;

/// After this many failed tries, an alert no longer holds up those behind it.
const MAX_TRIES_ALONE: u32 = 3;

const IS_WAITING: &str = "ended IS NULL AND status = 'queued' AND cause = 'alert'";

/// Equal for two alerts of the same check: those that tell one notifier of one node and key.
const CHECK: &str = "json_array(slug, section, params ->> 'slug', params ->> 'key')";

/// How many alerts are queued, and the bytes of their parameters.
pub(crate) fn waiting(connection: &Connection) -> Outcome<(i64, i64)> {
    let query = format!("SELECT count(*), coalesce(sum(size), 0) FROM runs WHERE {IS_WAITING}");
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
    } else if oldest.run.attempts < MAX_TRIES_ALONE || later.iter().any(ends_turn) {
        return None;
    } else {
        // A newer alert waits for the next failure, since the notifier may be well again by now.
        let waiting = (1..alerts.len()).filter(|at| alerts[*at].since < oldest.since);
        waiting.min_by_key(|at| alerts[*at].since)?
    };
    Some(alerts.swap_remove(chosen).run)
}

/// Follows an alert's last try, and ends the pauses of its notifier's later alerts.
///
/// An alert that was sent also cancels the earlier ones of its check. If those were sent after it,
/// an old `failed` could follow a `recovered`, and the reader would take the fault to be back.
pub(super) fn settle(connection: &Connection, alert: &Run, status: Status) -> Outcome<()> {
    let update = "UPDATE runs INDEXED BY unfinished_runs";
    let own_number = "(SELECT number FROM runs WHERE id = ?1)";
    let resume = format!(
        "{update} SET pause = 0
         WHERE {IS_WAITING} AND pause > 0 AND number > {own_number} AND slug = ?2 AND section = ?3"
    );
    connection.execute(&resume, [&alert.id, &alert.slug, &alert.section])?;
    if status == Status::Ok {
        let cancel = format!(
            "{update} SET status = 'cancelled', ended = ?2
             WHERE {IS_WAITING} AND number < {own_number}
                 AND {CHECK} = (SELECT {CHECK} FROM runs WHERE id = ?1)"
        );
        connection.execute(&cancel, params![alert.id, now()])?;
    }
    Ok(())
}

/// One success or failure of a node, or of one of the things that it watches.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub slug: String,
    pub key: Option<String>,
    pub problem: Option<String>,
    pub notifier: String,
    pub after: u32,
    pub recover_after: u32,
    /// How many alerts may wait, for all notifiers together.
    pub max_waiting: usize,
}

impl Verdict {
    /// The node and the key, which is empty for the node itself.
    pub fn check(&self) -> [&str; 2] {
        [&self.slug, self.key.as_deref().unwrap_or_default()]
    }

    /// The same verdict, but enough by itself to raise an alert or to end one.
    pub(super) fn decisive(&self) -> Self {
        Self {
            after: 1,
            recover_after: 1,
            ..self.clone()
        }
    }

    /// Whether the check's latest alert says that it has failed.
    pub(super) fn is_raised(&self, connection: &Connection) -> Outcome<bool> {
        let query = "SELECT 1 FROM streaks WHERE slug = ? AND key = ? AND is_raised";
        Ok(connection.prepare_cached(query)?.exists(self.check())?)
    }

    /// Gives the alert that it queued, if any. Whatever is healthy has no row.
    pub fn count(&self, connection: &Connection) -> Outcome<Option<Run>> {
        let [slug, key] = self.check();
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
            // Only a heartbeat ends a silence. A webhook's run succeeds even if it answers 401.
            None if heartbeats::is_silent(connection, self.check())? => return Ok(None),
            None => {
                let is_recovered = successes + 1 >= self.recover_after.into();
                (failures, successes + 1, was_raised && !is_recovered)
            }
        };
        let alert = match is_raised != was_raised {
            true => self.queue(connection, failures)?,
            false => None,
        };
        // Without room for the alert the state stays as it was, so the next verdict tries again.
        let is_raised = if alert.is_some() {
            is_raised
        } else {
            was_raised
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
        Ok(alert)
    }

    /// Gives whether one more alert may wait. At the bound, each check keeps only its latest
    /// alert, and the new alert's check none, since the new one will tell its latest state.
    fn make_room(&self, connection: &Connection, alert: &Run) -> Outcome<bool> {
        let has_room = || -> Outcome<bool> { Ok(waiting(connection)?.0 < self.max_waiting as i64) };
        if has_room()? {
            return Ok(true);
        }
        let collapse = format!(
            "WITH waiting AS (SELECT number, {CHECK} AS its_check FROM runs WHERE {IS_WAITING}),
                 arriving (slug, section, params) AS (VALUES (?, ?, ?))
             DELETE FROM runs WHERE number IN (SELECT number FROM waiting EXCEPT
                 SELECT max(number) FROM waiting WHERE its_check != (SELECT {CHECK} FROM arriving)
                 GROUP BY its_check)"
        );
        connection.execute(&collapse, [&alert.slug, &alert.section, &alert.params])?;
        has_room()
    }

    /// `None` if there is no room for the alert.
    fn queue(&self, connection: &Connection, failures: i64) -> Outcome<Option<Run>> {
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
        if !self.make_room(connection, &run)? {
            tracing::warn!(
                node = self.slug,
                "an alert is put off, since too many are waiting"
            );
            return Ok(None);
        }
        run.insert(connection, &given.to_string(), Duration::ZERO)?;
        Ok(Some(run))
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
        match line.char_indices().nth(subject.len() + MAX_PROBLEM_LENGTH) {
            Some((cut, _)) => format!("{}…", &line[..cut]),
            None => line,
        }
    }
}
