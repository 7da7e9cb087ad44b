//! `moonfence mcp`

use crate::cli::{Settings, signals};
use crate::error::Result;
use crate::server::mcp::ToolServer;

pub(super) async fn run(settings: &Settings) -> Result<()> {
    let runtime = settings.runtime_of_existing_folder()?;
    let stop = signals::stop_requested()?;
    ToolServer::new(runtime.clone(), settings.mcp_tools.clone())
        .serve(tokio::io::stdin(), tokio::io::stdout(), stop)
        .await;
    runtime.shutdown().await;
    Ok(())
}
