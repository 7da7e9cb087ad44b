//! Users' SQL, on their own tables in `data.db`.

mod graph;
mod script;
mod statements;
mod values;

use std::sync::Arc;
use std::time::Instant;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension};

pub(crate) use script::Script;

use self::statements::Verb;
use super::bounds::{Quota, ResultLimits, pages_in_use};
use super::data::{CallContext, DataFile};
use super::fault::Outcome;
use super::inline;
use crate::error::{ErrorKind, Result};
use crate::value::Value;

pub(super) const TABLES: &str =
    "CREATE TABLE moonfence_migrations (name TEXT PRIMARY KEY, steps INTEGER NOT NULL)";

/// Whether the text does more than read, and make sure of its tables.
pub(crate) fn has_side_effects(text: &str) -> bool {
    !statements::split(text).all(|statement| statement.is_harmless())
}

impl DataFile {
    /// Runs all the statements as one transaction, and gives the last one's rows.
    pub async fn sql(&self, script: Script, caller: CallContext<'_>) -> Result<Value> {
        let deadline = caller.deadline;
        let (script, limits) = (Arc::new(script), ResultLimits::new(&self.limits));
        // A text that may only read is tried on a reader first, so that it doesn't hold up writes.
        if !script.does(Verb::CHANGING_ROWS)
            && let Some(result) = self.read_sql(&script, limits, deadline).await?
        {
            return Ok(result);
        }
        if let Some(result) = self.try_write_sql(&script, caller) {
            return Ok(result);
        }
        let writing = self.change(caller, move |connection, quota| {
            let run = || run_within(quota, connection, &script, limits, deadline);
            match script.does(&[Verb::Drop]) && script.does(&[Verb::Alter]) {
                true => without_cascades(connection, run),
                false => run(),
            }
        });
        Box::pin(writing).await
    }

    /// The rows of a text that was quick and only read, if they can be had without waiting.
    pub fn query_at_once(&self, text: &str, params: &Value, deadline: Instant) -> Option<Value> {
        self.try_read_sql(text, |connection| {
            let script = Script::new(text.to_owned(), params.clone())?;
            script.run(connection, ResultLimits::new(&self.limits), deadline)
        })
    }

    /// The outcome of a text that changes rows, if it can be committed without waiting.
    pub fn write_at_once(
        &self,
        text: &str,
        params: &Value,
        caller: CallContext<'_>,
    ) -> Option<Value> {
        let script = Script::new(text.to_owned(), params.clone()).ok()?;
        (script.does(Verb::CHANGING_ROWS)).then(|| self.try_write_sql(&script, caller))?
    }

    fn try_write_sql(&self, script: &Script, caller: CallContext<'_>) -> Option<Value> {
        script.is_routine().then_some(())?;
        self.try_change(caller, |connection, quota| {
            let result =
                script.run(connection, ResultLimits::new(&self.limits), caller.deadline)?;
            match quota.is_passed(connection)? {
                true => Err(quota.refusal().into()),
                false => Ok(result),
            }
        })
    }

    fn try_read_sql(
        &self,
        text: &str,
        run: impl FnOnce(&Connection) -> Outcome<Value>,
    ) -> Option<Value> {
        let id = self.file.quick_queries.id(text);
        self.file.try_query(id, text.contains(';'), run)
    }

    /// `None` if the script turns out to write.
    async fn read_sql(
        &self,
        script: &Arc<Script>,
        limits: ResultLimits,
        deadline: Instant,
    ) -> Result<Option<Value>> {
        let run = |connection: &Connection| script.run(connection, limits, deadline);
        if let Some(result) = self.try_read_sql(script.text(), run) {
            return Ok(Some(result));
        }
        let own = script.clone();
        let reading =
            self.file.read_even_if_absent(deadline, move |connection| {
                match inline::timed(|| own.run(connection, limits, deadline)) {
                    Err(fault) if fault.code() == Some(ErrorCode::ReadOnly) => Ok(None),
                    outcome => outcome.map(Some),
                }
            });
        let Some((result, took)) = Box::pin(reading).await? else {
            return Ok(None);
        };
        if script.is_routine() {
            let queries = &self.file.quick_queries;
            queries.note(queries.id(script.text()), took);
        }
        Ok(Some(result))
    }

    /// Applies the steps that are still to be applied, unless `check` refuses one of them.
    pub async fn migrate(
        &self,
        name: String,
        steps: Vec<String>,
        check: impl Fn(&Script) -> Result<()>,
        caller: CallContext<'_>,
    ) -> Result<()> {
        let deadline = caller.deadline;
        let applied = match self.file.try_read(|it| steps_applied(it, &name)) {
            Some(applied) => applied,
            None => {
                let name = name.clone();
                let reading = self.file.read(deadline, move |it| steps_applied(it, &name));
                reading.await?.unwrap_or(0)
            }
        };
        let limits = ResultLimits::new(&self.limits);
        let mut pending = Vec::new();
        for (number, step) in (1..).zip(steps).skip(applied as usize) {
            let script = Script::new(step, Value::Null)?;
            check(&script)?;
            pending.push((number, script));
        }
        for (number, script) in pending {
            let own_name = name.clone();
            let applying = self.change(caller, move |connection, quota| {
                // Another caller may have been quicker.
                if steps_applied(connection, &own_name)? < number {
                    let step = || run_within(quota, connection, &script, limits, deadline);
                    match script.does(&[Verb::Drop]) {
                        true => without_cascades(connection, step)?,
                        false => step()?,
                    };
                    let note = "REPLACE INTO moonfence_migrations VALUES (?, ?)";
                    connection.execute(note, (&own_name, number))?;
                }
                Ok(())
            });
            let placed = |error: crate::Error| error.context(format!("step {number} of `{name}`"));
            applying.await.map_err(placed)?;
        }
        Ok(())
    }
}

fn steps_applied(connection: &Connection, name: &str) -> Outcome<i64> {
    let select = "SELECT steps FROM moonfence_migrations WHERE name = ?";
    let mut select = connection.prepare_cached(select)?;
    let steps = select.query_row([name], |row| row.get(0)).optional()?;
    Ok(steps.unwrap_or(0))
}

/// Checks foreign keys only at the end. A table is rebuilt by dropping it and renaming its copy,
/// and the drop would otherwise delete the rows that refer to it.
fn without_cascades(connection: &Connection, step: impl Fn() -> Outcome<Value>) -> Outcome<Value> {
    // Unlike the pragma, this works inside a transaction.
    let enforce = |on| connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, on);
    enforce(false)?;
    let outcome = step();
    enforce(true)?;
    let result = outcome?;
    let orphans = connection.query_row("PRAGMA foreign_key_check", [], |row| row.get(0));
    let table: Option<String> = orphans.optional()?;
    table.map_or(Ok(result), |table| {
        let message = format!("FOREIGN KEY constraint failed: rows of `{table}` refer to nothing");
        Err(ErrorKind::FenceError.because(message).into())
    })
}

/// Refuses a script that leaves the file past its quota, if it adds to it.
fn run_within(
    quota: Quota,
    connection: &Connection,
    script: &Script,
    limits: ResultLimits,
    deadline: Instant,
) -> Outcome<Value> {
    const SPARE_PAGES: i64 = 256;
    let set_ceiling = |pages: i64| {
        let pragma = format!("PRAGMA max_page_count = {}", pages.min(u32::MAX.into()));
        connection.query_row(&pragma, [], |row| row.get::<_, i64>(0))
    };
    let before = pages_in_use(connection)?;
    // Without a ceiling, an endless insert would fill the disk before it was found to be too much.
    let ceiling = set_ceiling(before.max(quota.pages()) + SPARE_PAGES);
    let outcome = script.run(connection, limits, deadline);
    set_ceiling(i64::MAX)?;
    ceiling?;
    let result = match outcome {
        Err(fault) if fault.code() == Some(ErrorCode::DiskFull) && disk_has_room(connection) => {
            return Err(quota.refusal().into());
        }
        outcome => outcome?,
    };
    let after = pages_in_use(connection)?;
    let adds = match script.does(Verb::ADDING_ROWS) {
        true => after >= before,
        false => after > before && script.does(&[Verb::Update, Verb::Create, Verb::Alter]),
    };
    if adds && after > quota.pages() {
        return Err(quota.refusal().into());
    }
    Ok(result)
}

/// SQLite gives the same error for a full disk as for `max_page_count`. This tells them apart.
fn disk_has_room(connection: &Connection) -> bool {
    let disk = connection.path().map(rustix::fs::statvfs);
    disk.is_some_and(|disk| disk.is_ok_and(|disk| disk.f_bavail > 256))
}
