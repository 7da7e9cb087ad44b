//! The routes that list, read, cancel and repeat runs.

use std::time::Duration;

use super::Server;
use super::catalogue::redact_error_of;
use super::openapi::schema::{integer, string};
use super::openapi::schemas;
use super::query::query;
use super::request::{Request, malformed};
use super::response::{self, Response};
use crate::database::runs::history::{Filter, no_such_run};
use crate::error::Result;
use crate::formats::parse_duration;
use crate::rights::{Right, Rights};
use crate::value::{Map, Value};

/// A longer wait ends here, so that a client that has vanished doesn't keep its connection.
const MAX_WAIT: Duration = Duration::from_secs(3600);

query! {
    pub(super) struct RunsQuery {
        slug: Option<String> = string(),
        status: Option<String> = schemas::run_status(),
        limit: Option<String> = integer().with("default", 50),
        before: Option<String> = string().about("The id of the run to list from"),
    }
}

query! {
    pub(super) struct RunQuery {
        wait: Option<String> = string().about("How long to wait for its end, such as 30s"),
    }
}

impl Server {
    pub(super) async fn runs(&self, _: &Request<'_>, query: RunsQuery) -> Result<Response> {
        let filter = Filter::read([query.slug, query.status, query.before, query.limit])?;
        let runs = self.runtime.runs().list(filter).await?;
        Ok(response::json(&map! {"runs" => runs}.into()))
    }

    pub(super) async fn run(&self, request: &Request<'_>, query: RunQuery) -> Result<Response> {
        let wait = (query.wait).map_or(Ok(Duration::ZERO), |wait| parse_duration(&wait));
        let wait = wait.map_err(|why| malformed(format!("`wait`: {why}")))?;
        let (runs, id, rights) = (self.runtime.runs(), request.slug, request.rights);
        let reads_all = rights.is_admin() || rights.is_call_token();
        if !reads_all && !is_own(&runs.get(id, Duration::ZERO).await?, rights) {
            return Err(no_such_run(id));
        }
        let mut run = runs.get(id, wait.min(MAX_WAIT)).await?;
        redact_error_of(&mut run, rights);
        Ok(reply(run))
    }

    pub(super) async fn cancel_run(&self, request: &Request<'_>) -> Result<Response> {
        self.runtime.runs().cancel(request.slug).await.map(reply)
    }

    pub(super) async fn retry_run(&self, request: &Request<'_>) -> Result<Response> {
        self.runtime.runs().retry(request.slug).await.map(reply)
    }

    pub(super) async fn retry_failed(&self, request: &Request<'_>) -> Result<Response> {
        let count = self.runtime.runs().retry_failed(request.slug).await?;
        Ok(response::json(&map! {"retried" => count as i64}.into()))
    }
}

/// Whether this key started the run, and may call its node.
fn is_own(run: &Map, rights: &Rights) -> bool {
    let text = |key: &str| run.get(key).and_then(Value::as_str);
    text("caller") == rights.name() && text("slug").is_some_and(|it| rights.may(Right::Call, it))
}

fn reply(run: Map) -> Response {
    response::json(&map! {"run" => run}.into())
}
