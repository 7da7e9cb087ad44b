//! SQL on the graph alone, for callers who may not read the data folder.

use std::sync::Arc;

use super::Catalogue;
use crate::database::Script;
use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::rights::Rights;
use crate::value::{Map, Value};

#[derive(serde::Deserialize)]
struct Options {
    sql: String,
    params: Option<Map>,
}

impl Catalogue {
    /// The reply of `/api/query`, from the nodes that these rights may peek at.
    pub(crate) async fn query(self: &Arc<Self>, fields: Map, rights: &Rights) -> Result<Value> {
        let Options { sql, params } = read_options("a query", &fields)?;
        if sql.trim().is_empty() {
            return Err(ErrorKind::BadRequest.because("a query needs `sql`"));
        }
        let (script, deadline) = (Script::new(sql, params.into())?, self.limits.deadline());
        let script = script.with_graph(self.store.tables(rights, deadline).await?);
        let rows = script.query_graph_alone(&self.limits, deadline).await?;
        Ok(map! {"rows" => rows}.into())
    }
}
