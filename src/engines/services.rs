//! What all engines of one runtime share.

use std::sync::Arc;

use super::State;
use crate::database::{CallContext, Database, Script};
use crate::error::Result;
use crate::folder::Store;
use crate::limits::Limits;
use crate::rights::Rights;
use crate::system::{Permissions, http};
use crate::value::Value;

pub(crate) struct Services {
    pub limits: Limits,
    pub permissions: Permissions,
    pub state: State,
    /// The folder that Python fences can import from. A plan has none.
    pub python_library: Option<String>,
    pub http: http::Client,
    pub database: Arc<Database>,
    /// The nodes, for SQL that names `graph`.
    pub store: Option<Arc<Store>>,
}

impl Services {
    pub fn new(limits: Limits, permissions: Permissions) -> Self {
        Self {
            database: Default::default(),
            store: None,
            python_library: None,
            state: State::new(limits.state_size),
            http: http::Client::new(&limits, permissions.clone()),
            limits,
            permissions,
        }
    }

    /// Runs a fence's SQL. A node has its author's rights, so it sees the whole graph.
    pub async fn sql(&self, mut script: Script, caller: CallContext<'_>) -> Result<Value> {
        if let Some(store) = self.store.as_ref().filter(|_| script.names_graph()) {
            let tables = Box::pin(store.tables(&Rights::ALL, caller.deadline)).await?;
            script = script.with_graph(tables);
        }
        self.database.data.sql(script, caller).await
    }
}
