//! `agent`: the job goes to the target's own `moonfence serve --allow-code`.

use std::time::{Duration, Instant};

use super::Attempt;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::plan::connection::Connection;
use crate::plan::execution::Execution;
use crate::plan::executor::{Job, Outcome, Status};
use crate::plan::inventory::{Host, PATH_KEYS};
use crate::system::http::{Client, Request, Response};
use crate::value::{Map, Value};

const DEFAULT_PORT: i64 = 7778;
const GREETING_TIME: Duration = Duration::from_secs(10);

/// The agent keeps the job's deadline. This much more is for its queue, and for the network.
const GRACE: Duration = Duration::from_secs(60);

pub(super) async fn run(client: &Client, attempt: &Attempt<'_>) -> Result<Outcome> {
    let host = attempt.host()?;
    let base = base_url(host);
    let target = host.to_target();
    let request = |method, path| {
        Request::new(method, format!("{base}{path}")).on_behalf_of(&Map::new(), &target)
    };
    let unanswered = |status: Status, what: &str, error: Error| {
        let error = error.with_kind(ErrorKind::Unavailable);
        status.because(error.context(format_args!("{what} the agent on `{}`", host.name)))
    };

    // Once the job is sent, a failure no longer tells whether it ran.
    let mut greeting = request("GET", "/healthz");
    greeting.timeout = Some(GREETING_TIME);
    if let Err(error) = client.send(greeting, Instant::now() + GRACE).await {
        return Ok(unanswered(Status::Unreachable, "can't reach", error));
    }

    let mut request = request("POST", "/api/job");
    request.set_json(&handed_over(attempt, host).to_value());
    if let Some(token) = attempt.credential("key") {
        let header = ("authorization".into(), format!("Bearer {token}"));
        request.headers.push(header);
    }
    let deadline = Instant::now() + attempt.timeout() + GRACE;
    match client.send(request, deadline).await {
        Ok(reply) => Ok(outcome_of(&reply, host)),
        Err(error) if error.kind() == ErrorKind::BadRequest => Err(error),
        Err(error) => Ok(unanswered(Status::Unknown, "lost touch with", error)),
    }
}

/// The job as the agent runs it: there, once, with no credential and no path of this machine.
fn handed_over(attempt: &Attempt<'_>, host: &Host) -> Job {
    let mut host = host.clone();
    for key in PATH_KEYS {
        host.entry.remove(key);
    }
    let execution = Execution {
        connection: Connection::Local,
        requires_credentials: false,
        timeout: Some(attempt.timeout()),
        attempts: 1,
        ..attempt.job.execution.clone()
    };
    Job {
        host: Some(host.into()),
        execution,
        ..attempt.job.clone()
    }
}

fn base_url(host: &Host) -> String {
    let port = host.port().unwrap_or(DEFAULT_PORT);
    match (host.text("url"), host.address()) {
        (Some(url), _) => url.trim_end_matches('/').to_owned(),
        (None, address) if address.parse::<std::net::Ipv6Addr>().is_ok() => {
            format!("http://[{address}]:{port}")
        }
        (None, address) => format!("http://{address}:{port}"),
    }
}

fn outcome_of(reply: &Response, host: &Host) -> Outcome {
    let body = json::parse(&reply.body, usize::MAX).unwrap_or_default();
    if let Some(outcome) = Outcome::read(&body) {
        return outcome;
    }
    let name = &host.name;
    let refusal = body.get("error").and_then(Value::as_map);
    if let Some(error) = refusal.and_then(Error::from_map) {
        let error = error.context(format_args!("the agent on `{name}` refused the job"));
        return Status::Unreachable.because(match error.kind() {
            ErrorKind::Unauthorized => error.with_hint(
                "its token is the host's `api_key`, for a tool that requires credentials",
            ),
            _ => error,
        });
    }
    // A proxy in between may have given up on an agent that is still at work.
    let status = match reply.status {
        400..500 => Status::Unreachable,
        _ => Status::Unknown,
    };
    let message = format!(
        "`{name}` answered {}, and not as an agent does",
        reply.status
    );
    status.because(ErrorKind::Unavailable.because(message))
}
