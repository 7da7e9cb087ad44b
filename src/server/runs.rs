//! The routes that list, read, cancel and repeat runs.

use std::time::Duration;

use super::Server;
use super::request::{Request, malformed};
use super::response::{self, Response};
use crate::database::runs::history::Filter;
use crate::error::Result;
use crate::formats::parse_duration;
use crate::value::Map;

/// A longer wait ends here, so that a client that has vanished doesn't keep its connection.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

impl Server {
    pub(super) async fn runs(&self, request: &Request<'_>) -> Result<Response> {
        let filter = Filter::read(request.options(Filter::KEYS)?)?;
        let runs = self.runtime.runs().list(filter).await?;
        Ok(response::json(&map! {"runs" => runs}.into()))
    }

    pub(super) async fn run(&self, request: &Request<'_>) -> Result<Response> {
        let [wait] = request.options(["wait"])?;
        let wait = wait.map_or(Ok(Duration::ZERO), |wait| parse_duration(&wait));
        let wait = wait.map_err(|why| malformed(format!("`wait`: {why}")))?;
        let run = self
            .runtime
            .runs()
            .get(request.slug, wait.min(LONGEST_WAIT));
        run.await.map(reply)
    }

    pub(super) async fn cancel_run(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        self.runtime.runs().cancel(request.slug).await.map(reply)
    }

    pub(super) async fn retry_run(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        self.runtime.runs().retry(request.slug).await.map(reply)
    }

    pub(super) async fn retry_failed(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        let count = self.runtime.runs().retry_failed(request.slug).await?;
        Ok(response::json(&map! {"retried" => count as i64}.into()))
    }
}

fn reply(run: Map) -> Response {
    response::json(&map! {"run" => run}.into())
}
