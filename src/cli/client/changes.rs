//! Tells `watch` that some node may have changed, in the local folder or on a server.

use std::time::Duration;

use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use super::{Client, Remote};
use crate::cli::output;
use crate::error::{ErrorKind, Result};
use crate::folder::Events;
use crate::system::http::ReplyBody;

/// A server that is silent for several heartbeats is taken to be gone.
const MAX_SILENCE: Duration = Duration::from_secs(20);
const RECONNECT_EVERY: Duration = Duration::from_secs(1);

pub(in crate::cli) enum Changes<'a> {
    Local(Events),
    Remote(&'a Remote, ReplyBody),
}

impl Client {
    pub async fn changes(&self) -> Result<Changes<'_>> {
        Ok(match self {
            Self::Local(runtime) => Changes::Local(runtime.store().listen().await?),
            Self::Remote(server) => Changes::Remote(server, server.open("watch").await?),
        })
    }
}

impl Changes<'_> {
    /// Returns when something has happened since the last time, or may have been missed.
    pub async fn next(&mut self) -> Result<()> {
        match self {
            Self::Local(events) => {
                let _or_fell_behind = events.recv().await;
                *events = events.resubscribe();
            }
            Self::Remote(server, stream) => {
                if !has_news(stream).await {
                    output::eprint("lost the server: trying again");
                    *stream = reconnect(server).await?;
                }
            }
        }
        Ok(())
    }
}

/// Waits for an event, and gives false if the stream ends first. Heartbeats have no braces, so a `}`
/// marks an event however the stream is cut into frames.
async fn has_news(stream: &mut ReplyBody) -> bool {
    while let Ok(Some(Ok(frame))) = timeout(MAX_SILENCE, stream.frame()).await {
        if frame.data_ref().is_some_and(|piece| piece.contains(&b'}')) {
            return true;
        }
    }
    false
}

async fn reconnect(server: &Remote) -> Result<ReplyBody> {
    use ErrorKind::{Busy, Timeout, Unavailable};
    loop {
        sleep(RECONNECT_EVERY).await;
        match server.open("watch").await {
            Err(error) if matches!(error.kind(), Unavailable | Busy | Timeout) => {}
            outcome => return outcome,
        }
    }
}
