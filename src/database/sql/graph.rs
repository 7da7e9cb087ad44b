//! The schema `graph`, whose tables are there only while a statement that names it runs.
//!
//! SQLite looks for a bare name in every attached schema. If the tables stayed, `tasks` would mean
//! `graph.tasks` to anyone who has no table of that name, even in `DROP TABLE IF EXISTS`.

use std::sync::Arc;
use std::time::Instant;

use rusqlite::Connection;

use super::Script;
use super::statements::Verb;
use crate::database::bounds::ResultLimits;
use crate::database::connection::guard::{DECOY_SCHEMA, GRAPH_SCHEMA};
use crate::database::connection::open_empty;
use crate::database::fault::Outcome;
use crate::database::work::{Cancellation, Receipt};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::system::sqlite_tables::{self, Tables};
use crate::value::Value;

/// Does one statement's work with the graph's tables in place. After a failure, the rollback of
/// the transaction takes them away.
pub(super) fn with_tables<T>(
    connection: &Connection,
    tables: &Arc<dyn Tables>,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    sqlite_tables::register(connection, (c"moonfence_graph", GRAPH_SCHEMA), tables)?;
    let (mut create, mut remove) = (String::new(), String::new());
    // The decoys are attached first, so a bare name in the statement finds them and fails.
    for schema in [DECOY_SCHEMA, GRAPH_SCHEMA] {
        if connection.is_readonly(schema).is_err() {
            create += &format!("ATTACH ':memory:' AS {schema};");
        }
    }
    for name in tables.tables().iter().map(|table| table.name) {
        create += &format!(
            "CREATE VIRTUAL TABLE {GRAPH_SCHEMA}.{name} USING moonfence_graph;
             CREATE VIEW {DECOY_SCHEMA}.{name} AS SELECT * FROM \"{name} (did you mean graph.{name}?)\";"
        );
        remove += &format!("DROP TABLE {GRAPH_SCHEMA}.{name}; DROP VIEW {DECOY_SCHEMA}.{name};");
    }
    change_schema(connection, &create)?;
    let result = work()?;
    change_schema(connection, &remove)?;
    Ok(result)
}

/// A reader's `query_only` would refuse even this change to its own memory.
fn change_schema(connection: &Connection, statements: &str) -> Outcome<()> {
    if !connection.query_row("PRAGMA query_only", [], |row| row.get::<_, bool>(0))? {
        return Ok(connection.execute_batch(statements)?);
    }
    // SQLite sets this flag as it compiles the pragma, so a deadline can't keep it from coming back.
    let lifted = connection.execute_batch("PRAGMA query_only = OFF");
    let changed = lifted.and_then(|()| connection.execute_batch(statements));
    connection.execute_batch("PRAGMA query_only = ON")?;
    Ok(changed?)
}

impl Script {
    /// Runs on a connection of its own, which has no file and so no tables but the graph's.
    pub async fn query_graph_alone(self, limits: &Limits, deadline: Instant) -> Result<Value> {
        if !self.only_does(Verb::QUERYING) {
            return Err(
                ErrorKind::Forbidden.because("a query is a SELECT of the tables of `graph`")
            );
        }
        let limits = ResultLimits::new(limits);
        let (cancellation, (reply, receipt)) = (Cancellation::new(deadline), Receipt::new());
        let own = cancellation.clone();
        let _answers_by_receipt = tokio::task::spawn_blocking(move || {
            let outcome = own.supervise(|| self.run(&open_empty(&[])?, limits, deadline));
            let outcome = outcome.map_err(|fault| fault.in_file(GRAPH_SCHEMA.as_ref()));
            let _caller_may_be_gone = reply.send(outcome);
        });
        let blame_caller = |error: Error| match error.kind() {
            ErrorKind::FenceError | ErrorKind::BadResult => error.with_kind(ErrorKind::BadRequest),
            _ => error,
        };
        cancellation.wait(receipt).await.map_err(blame_caller)
    }
}
