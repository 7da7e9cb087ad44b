//! One text of users' SQL, run on a connection.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{CachedStatement, Connection, ErrorCode};

use super::graph::with_tables;
use super::statements::{Statement, Verb, split};
use super::values::{Binder, rows_of};
use crate::database::bounds::ResultLimits;
use crate::database::connection::guard::{Seen, reserved, watching};
use crate::database::connection::open_empty;
use crate::database::connection::text::MAX_RESULT_BYTES;
use crate::database::fault::{Fault, Outcome};
use crate::database::inline::MAX_VALUE_BYTES;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MIB, describe_size};
use crate::system::sqlite_tables::Tables;
use crate::system::sqlite_vfs::limit_temporary_files;
use crate::value::Value;

/// For the caches, and for all that isn't the values of one query.
const SQLITE_MEMORY: usize = 64 * MIB;

/// Put before users' statements, which share a connection's cache with ours. The authorizer is asked
/// only when a statement is compiled, so the same text as one of ours would otherwise get past it.
const USERS_MARK: &str = "/**/";

pub(crate) struct Script {
    text: String,
    params: Value,
    /// Those of its statements, each once.
    verbs: Vec<Verb>,
    /// Whether it is short, and all its statements are routine.
    is_routine: bool,
    /// The line of its node on which the text starts, if it is a fence.
    first_line: Option<usize>,
    names_graph: bool,
    graph: Option<Arc<dyn Tables>>,
}

impl Script {
    /// `params` is a list for `?`, a map for `:name`, or null.
    pub fn new(text: String, params: Value) -> Result<Self> {
        if !matches!(params, Value::Null | Value::List(_) | Value::Map(_)) {
            let found = params.describe();
            let message = format!("SQL's parameters are a list or a map, not {found}");
            return Err(ErrorKind::BadRequest.because(message));
        }
        // SQLite would stop reading there, and so run `DELETE` without its `WHERE`.
        if text.contains('\0') {
            return Err(ErrorKind::BadRequest.because("the SQL holds a NUL character"));
        }
        let (mut verbs, mut is_routine) = (Vec::new(), text.len() <= MAX_VALUE_BYTES);
        let mut names_graph = false;
        for statement in split(&text) {
            names_graph = names_graph || statement.names_graph();
            is_routine = is_routine && statement.is_routine();
            if !verbs.contains(&statement.verb) {
                verbs.push(statement.verb);
            }
        }
        Ok(Self {
            text,
            params,
            verbs,
            is_routine: is_routine && !names_graph,
            first_line: None,
            names_graph,
            graph: None,
        })
    }

    pub fn on_line(self, line: usize) -> Self {
        let first_line = Some(line);
        Self { first_line, ..self }
    }

    /// Whether it needs [`Self::with_graph`].
    pub fn names_graph(&self) -> bool {
        self.names_graph
    }

    pub fn with_graph(self, tables: Arc<dyn Tables>) -> Self {
        let graph = Some(tables);
        Self { graph, ..self }
    }

    /// Whether any statement does more than read, and make or widen tables.
    pub fn changes_data(&self) -> bool {
        !split(&self.text).all(|it| it.is_harmless() || it.only_adds_to_schema())
    }

    /// Whether any statement has one of these verbs.
    pub(super) fn does(&self, verbs: &[Verb]) -> bool {
        self.verbs.iter().any(|verb| verbs.contains(verb))
    }

    /// Whether it has statements, and each has one of these verbs.
    pub(super) fn only_does(&self, verbs: &[Verb]) -> bool {
        self.does(verbs) && self.verbs.iter().all(|verb| verbs.contains(verb))
    }

    /// Whether it may be tried on the caller's own thread.
    pub(super) fn is_routine(&self) -> bool {
        self.is_routine
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Finds what is wrong whichever tables there are: faulty syntax, and what is forbidden.
    pub fn check(&self) -> Result<()> {
        let Ok(connection) = open_empty(&[]) else {
            return Ok(());
        };
        let signs = ["syntax error", "incomplete input", "unrecognized token"];
        for statement in split(&self.text) {
            let compiled = self.guarded(&statement, || compile(&connection, &statement));
            if let Err(Fault::Own(error)) = compiled
                && (error.kind() == ErrorKind::Forbidden
                    || signs.iter().any(|sign| error.message().contains(sign)))
            {
                return Err(error.with_kind(ErrorKind::BadNode));
            }
        }
        Ok(())
    }

    /// The connection must be in a transaction, which is to be rolled back after a failure.
    pub(super) fn run(
        &self,
        connection: &Connection,
        limits: ResultLimits,
        deadline: Instant,
    ) -> Outcome<Value> {
        let longest = limits.for_one_value().clamp(4096, i32::MAX as usize);
        limit_memory(
            connection,
            SQLITE_MEMORY.saturating_add(longest.saturating_mul(3)),
        )?;
        let usual = connection.limit(Limit::SQLITE_LIMIT_LENGTH)?;
        let longest = longest.min(usual as usize);
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest as i32)?;
        MAX_RESULT_BYTES.set(longest);
        let (outcome, was_refused) = limit_temporary_files(limits.temporary, || {
            self.run_each(connection, limits, deadline)
        });
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
        if was_refused && outcome.is_err() {
            let most = describe_size(limits.temporary);
            let message = format!("the SQL needs more than {most} of temporary files");
            let hint = "sort fewer or shorter rows, add an index, or raise --max-data";
            return Err(ErrorKind::Limit.because(message).with_hint(hint).into());
        }
        outcome
    }

    fn run_each(
        &self,
        connection: &Connection,
        limits: ResultLimits,
        deadline: Instant,
    ) -> Outcome<Value> {
        let mut binder = Binder::new(&self.params);
        let mut statements = split(&self.text).peekable();
        let mut result = None;
        let (mut has_temporaries, mut has_inserted, mut has_changed) = (false, false, false);
        while let Some(statement) = statements.next() {
            // A short statement ends before SQLite checks the deadline.
            if Instant::now() >= deadline {
                return Err(Error::timed_out().into());
            }
            let is_last = statements.peek().is_none();
            let counts = statement.does(Verb::CHANGING_ROWS);
            let altering = statement.verb == Verb::Alter;
            let names_before = altering.then(|| reserved_names(connection)).transpose()?;
            let mut cached = None;
            let run = || {
                let compiled = cached.insert(compile(connection, &statement)?);
                binder.bind(compiled)?;
                if is_last && compiled.column_count() > 0 {
                    return rows_of(compiled, limits);
                }
                let mut rows = compiled.raw_query();
                while rows.next()?.is_some() {}
                // After any other statement, SQLite's count is that of an earlier one.
                let changed = if counts { connection.changes() } else { 0 };
                Ok(map! {"changed" => changed as usize}.into())
            };
            let guarded = || self.guarded(&statement, run);
            let ran = match &self.graph {
                Some(graph) if statement.names_graph() => with_tables(connection, graph, guarded),
                _ if altering && statement.renames_or_drops() => {
                    with_old_strings(connection, guarded)
                }
                _ => guarded(),
            };
            // What the authorizer noticed of a statement, it would not notice of the cached one.
            let is_plain = ran.as_ref().is_ok_and(|(_, seen)| *seen == Seen::default());
            if let Some(compiled) = cached.filter(|_| !(is_plain && self.is_routine)) {
                compiled.discard();
            }
            let (outcome, seen) = ran?;
            // Other callers share the connection, so these would tell of someone else's write.
            if seen.asks_for_rowid && !has_inserted || seen.asks_for_changes && !has_changed {
                let message = "`last_insert_rowid()` and `changes()` tell only of an earlier \
                               statement in the same text: use `returning` on the write itself";
                return Err(self.place(ErrorKind::FenceError.because(message), statement.offset));
            }
            // The authorizer isn't told a table's new name.
            if let Some(before) = names_before
                && let Some((new, _)) = reserved_names(connection)?.difference(&before).next()
            {
                let error = forbidden(&reserved(new).unwrap_or_default());
                return Err(self.place(error, statement.offset));
            }
            result = Some(outcome);
            has_temporaries |= seen.makes_temporary;
            has_inserted |= statement.does(Verb::ADDING_ROWS);
            has_changed |= counts;
        }
        binder.finish()?;
        if has_temporaries {
            drop_temporaries(connection)?;
        }
        Ok(result.unwrap_or_else(|| map! {"changed" => 0}.into()))
    }

    /// Does the work of one statement, and tells what it asked the authorizer for.
    fn guarded<T>(
        &self,
        statement: &Statement<'_>,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<(T, Seen)> {
        // SQLite doesn't ask the authorizer about this one.
        if statement.verb == Verb::Vacuum {
            let error = forbidden("vacuum").with_hint("`moonfence backup` makes a compact copy");
            return Err(self.place(error, statement.offset));
        }
        let (outcome, mut seen) = watching(work);
        let (error, offset) = match (outcome, seen.refusal.take()) {
            (Ok(result), _) => return Ok((result, seen)),
            (Err(_), Some(what)) => (forbidden(&what), 0),
            (Err(Fault::Own(error)), _) => (error, 0),
            (Err(Fault::Sqlite(why)), _) => blame(why)?,
        };
        Err(self.place(error, statement.offset + offset))
    }

    fn place(&self, error: Error, offset: usize) -> Fault {
        let before = self.text.bytes().take(offset);
        let line = |first| first + before.filter(|byte| *byte == b'\n').count();
        let line = self.first_line.map(line);
        line.into_iter().fold(error, Error::on_line).into()
    }
}

/// Dropping the statement leaves it in the connection's cache.
fn compile<'c>(
    connection: &'c Connection,
    statement: &Statement<'_>,
) -> Outcome<CachedStatement<'c>> {
    Ok(connection.prepare_cached(&[USERS_MARK, statement.text].concat())?)
}

/// To rename or drop, SQLite compiles every stored table again, and an old one may have a string in
/// double quotes. Such a statement has no expression of its own that could be misread.
fn with_old_strings<T>(connection: &Connection, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let allow = |on| connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, on);
    allow(true)?;
    let outcome = work();
    allow(false)?;
    outcome
}

fn forbidden(what: &str) -> Error {
    ErrorKind::Forbidden.because(format!("SQL can't {what}"))
}

/// The names that are reserved for our own tables, each with whether it is temporary.
fn reserved_names(connection: &Connection) -> Outcome<BTreeSet<(String, bool)>> {
    let mut query = connection.prepare(
        "SELECT name, 0 FROM sqlite_schema UNION SELECT name, 1 FROM sqlite_temp_schema",
    )?;
    let names = query.query_map([], |row| row.try_into())?;
    let mut names: BTreeSet<(String, bool)> = names.collect::<Result<_, _>>()?;
    names.retain(|(name, _)| reserved(name).is_some());
    Ok(names)
}

/// Gives an error that is the statement's fault, with its offset. Any other is passed on.
fn blame(why: rusqlite::Error) -> Outcome<(Error, usize)> {
    use ErrorCode::*;
    if let rusqlite::Error::SqlInputError { msg, offset, .. } = why {
        let offset = usize::try_from(offset).unwrap_or_default();
        let offset = offset.saturating_sub(USERS_MARK.len());
        return Ok((ErrorKind::FenceError.because(msg), offset));
    }
    match why.sqlite_error_code() {
        None | Some(Unknown | ConstraintViolation | TypeMismatch | DatabaseLocked) => {
            Ok((ErrorKind::FenceError.because(why.to_string()), 0))
        }
        Some(_) => Err(why.into()),
    }
}

/// SQLite has no limit for one connection, only one for the process.
fn limit_memory(connection: &Connection, bytes: usize) -> Outcome<()> {
    static LIMITED: std::sync::Once = std::sync::Once::new();
    let mut outcome = Ok(());
    LIMITED.call_once(|| {
        outcome = connection.execute_batch(&format!("PRAGMA hard_heap_limit = {bytes}"));
    });
    Ok(outcome?)
}

fn drop_temporaries(connection: &Connection) -> Outcome<()> {
    // A virtual table, which has no root page, goes before the tables that hold its rows.
    let next = r#"SELECT format('DROP %s temp."%w"', type, name) FROM sqlite_temp_schema
        WHERE type != 'index' AND name NOT GLOB 'sqlite_*' ORDER BY rootpage = 0 DESC, rowid DESC"#;
    loop {
        match connection.query_row(next, [], |row| row.get::<_, String>(0)) {
            Err(rusqlite::Error::QueryReturnedNoRows) => return Ok(()),
            dropping => connection.execute_batch(&dropping?)?,
        }
    }
}
