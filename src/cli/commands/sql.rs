//! `moonfence sql`

use std::path::Path;
use std::sync::Arc;

use crate::cli::Settings;
use crate::cli::client::Remote;
use crate::cli::input::{self, Assignment};
use crate::cli::output::{self, Format};
use crate::database::{CallContext, PendingSync, Script};
use crate::error::Result;
use crate::middleware::markdown_table;
use crate::node::Parameter;
use crate::rights::Rights;
use crate::value::{Map, Value};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The statements; `-` is standard input
    #[arg(value_name = "TEXT")]
    text: String,
    /// The values of `:KEY`
    #[arg(value_name = "KEY=TEXT | KEY:=JSON")]
    assignments: Vec<Assignment>,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let limits = settings.limits();
        let text = match input::is_standard(Path::new(&self.text)) {
            true => input::read_text(Path::new(&self.text), limits.body_size)?,
            false => self.text,
        };
        let mut params = Map::new();
        for assignment in self.assignments {
            match assignment.into_parameter(&limits)? {
                (key, Parameter::Text(text)) => params.insert(key, text),
                (key, Parameter::Value(value)) => params.insert(key, value),
            };
        }
        let data = match &settings.server {
            Some(url) => Remote::new(url, settings)?.query(text, params).await?,
            None => run_here(Script::new(text, params.into())?, settings).await?,
        };
        match as_table(&data).filter(|_| settings.format == Format::Markdown) {
            Some(table) => output::print(&table),
            None => settings
                .format
                .print_reply(&map! {"data" => data}.into(), "data"),
        }
        Ok(())
    }
}

async fn run_here(mut script: Script, settings: &Settings) -> Result<Value> {
    let (database, deadline) = (settings.database()?, settings.limits().deadline());
    if script.names_graph() {
        let runtime = settings.runtime_of_existing_folder()?;
        script = script.with_graph(Arc::new(runtime.store().graph(&Rights::ALL, deadline)?));
    }
    let pending_sync = PendingSync::default();
    let caller = CallContext::new(deadline, &pending_sync);
    let data = database.data.sql(script, caller).await?;
    pending_sync.wait().await.map(|()| data)
}

fn as_table(data: &Value) -> Option<String> {
    let rows = data.as_list()?;
    let headings: Vec<_> = rows.first()?.as_map()?.keys().collect();
    let rows = rows.iter().filter_map(Value::as_map);
    let rows = rows.map(|row| row.iter().map(|(_, cell)| cell.to_text()));
    Some(markdown_table(&headings, rows))
}
