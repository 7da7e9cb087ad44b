//! One text of users' SQL, run on a connection.

use std::time::Instant;

use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode};

use super::guard::watching;
use super::statements::{Statement, split};
use super::values::{Binder, rows_of};
use crate::database::bounds::Room;
use crate::database::opening::open_empty;
use crate::database::{Fault, Outcome};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;
use crate::value::Value;

/// For the caches, and for all that isn't the values of one query.
const SQLITE_MEMORY: usize = 64 * MIB;

pub(crate) struct Script {
    text: String,
    params: Value,
    /// The line of its node on which the text starts, if it is a fence.
    first_line: Option<usize>,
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
        Ok(Self {
            text,
            params,
            first_line: None,
        })
    }

    pub fn on_line(self, line: usize) -> Self {
        let first_line = Some(line);
        Self { first_line, ..self }
    }

    /// Whether any statement does more than read, and make or widen tables.
    pub fn changes_data(&self) -> bool {
        !split(&self.text).all(|it| it.is_harmless() || it.only_adds_to_schema())
    }

    /// Whether any statement has one of these verbs.
    pub(super) fn does(&self, verbs: &[&str]) -> bool {
        split(&self.text).any(|statement| statement.does(verbs))
    }

    /// Whether every statement has one of these verbs.
    pub(super) fn only_does(&self, verbs: &[&str]) -> bool {
        split(&self.text).all(|statement| statement.does(verbs))
    }

    pub(super) fn length(&self) -> usize {
        self.text.len()
    }

    /// Finds what is wrong whichever tables there are: faulty syntax, and what is forbidden.
    pub fn check(&self) -> Result<()> {
        let Ok(connection) = open_empty(&[]) else {
            return Ok(());
        };
        let signs = ["syntax error", "incomplete input", "unrecognized token"];
        for statement in split(&self.text) {
            let compiled = self.guarded(&statement, || Ok(connection.prepare(statement.text)?));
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
        room: Room,
        deadline: Instant,
    ) -> Outcome<Value> {
        let longest = room.for_one_value().clamp(4096, i32::MAX as usize);
        limit_memory(
            connection,
            SQLITE_MEMORY.saturating_add(longest.saturating_mul(3)),
        )?;
        let usual = connection.limit(Limit::SQLITE_LIMIT_LENGTH)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual.min(longest as i32))?;
        let outcome = self.run_each(connection, room, deadline);
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
        outcome
    }

    fn run_each(&self, connection: &Connection, room: Room, deadline: Instant) -> Outcome<Value> {
        let mut binder = Binder::new(&self.params);
        let mut statements = split(&self.text).peekable();
        let mut result = Value::from(map! {"changed" => 0});
        let mut has_temporaries = false;
        while let Some(statement) = statements.next() {
            // Short statements end before SQLite asks whether to go on.
            if Instant::now() >= deadline {
                return Err(Error::timed_out().into());
            }
            let is_last = statements.peek().is_none();
            let (outcome, made) = self.guarded(&statement, || {
                let mut compiled = connection.prepare(statement.text)?;
                binder.bind(&mut compiled)?;
                if is_last && compiled.column_count() > 0 {
                    return rows_of(&mut compiled, room);
                }
                let mut rows = compiled.raw_query();
                while rows.next()?.is_some() {}
                // After any other statement, SQLite's count is that of an earlier one.
                let counts = statement.does(&["insert", "replace", "update", "delete"]);
                let changed = if counts { connection.changes() } else { 0 };
                Ok(map! {"changed" => changed as usize}.into())
            })?;
            (result, has_temporaries) = (outcome, has_temporaries || made);
        }
        binder.finish()?;
        if has_temporaries {
            drop_temporaries(connection)?;
        }
        Ok(result)
    }

    /// Does the work of one statement, and tells whether that made anything temporary.
    fn guarded<T>(
        &self,
        statement: &Statement<'_>,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<(T, bool)> {
        let forbidden = |what: &str| ErrorKind::Forbidden.because(format!("SQL can't {what}"));
        // SQLite doesn't ask the authorizer about this one.
        if statement.does(&["vacuum"]) {
            let error = forbidden("vacuum").with_hint("`moonfence backup` makes a compact copy");
            return Err(self.place(error, statement.offset));
        }
        let (outcome, seen) = watching(work);
        let (error, offset) = match (outcome, seen.refusal) {
            (Ok(result), _) => return Ok((result, seen.makes_temporary)),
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

/// The statement's error and its offset, or else a fault that is the file's.
fn blame(why: rusqlite::Error) -> Outcome<(Error, usize)> {
    use ErrorCode::*;
    if let rusqlite::Error::SqlInputError { msg, offset, .. } = why {
        let offset = offset.try_into().unwrap_or_default();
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
