//! `moonfence watch`

use std::time::Duration;

use super::peek::Arguments;
use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::{Error, ErrorKind, Result};

/// Between two peeks, so that a fence which pokes doesn't keep a core busy with its own changes.
const PAUSE: Duration = Duration::from_millis(20);
/// Before a peek that the server had no room for is made again.
const PAUSE_WHEN_BUSY: Duration = Duration::from_secs(1);

/// Any node's change may count, since a value can be made of others.
pub(super) async fn run(arguments: Arguments, settings: &mut Settings) -> Result<()> {
    let (address, format) = arguments.target(settings)?;
    let client = Client::new(settings)?;
    let mut changes = client.changes().await?;
    let mut shown = None;
    loop {
        let reply = client.peek(&address, arguments.level, format).await;
        let value = (reply.as_ref()).map(|reply| reply.get("value").cloned());
        let now = Some(value.map_err(Error::to_string));
        match &reply {
            Err(error) if shown.is_none() => return Err(error.clone()),
            Err(error) if error.kind() == ErrorKind::Busy => {
                tokio::time::sleep(PAUSE_WHEN_BUSY).await;
                continue;
            }
            _ if now == shown => {}
            Ok(reply) => settings.format.print_reply(reply, "value"),
            Err(error) => output::eprint(&format!("error[{}]: {error}", error.kind().name())),
        }
        shown = now;
        tokio::time::sleep(PAUSE).await;
        changes.next().await?;
    }
}
