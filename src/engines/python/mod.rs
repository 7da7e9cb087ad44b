//! Python fences, run by warm worker processes. The workers' own source is in `worker/`.

mod admission;
mod marshal;
mod pool;
mod process;
mod questions;
mod syntax;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use tokio::time::timeout_at;

pub(crate) use self::admission::awaited_here;
use self::admission::{Purpose, WorkerQueues};
use self::marshal::Refusal;
use self::pool::Pool;
use self::process::{CHUNK, Worker, WorkerFault};
use self::questions::Question;
use self::wire::{Frame, Message};
use super::{BuiltIn, Code, Engine, Job, Logs, Output, Product, Services, Settings, Signature};
use crate::error::{Awaited, Error, ErrorKind, Result};
use crate::formats::json;
use crate::limits::describe_size;
use crate::node::{Body, Dialect};
use crate::value::{Map, Value};

pub(super) static PYTHON: BuiltIn = BuiltIn {
    dialect: Dialect {
        syntax: Some(syntax::SYNTAX),
        connection: Some("agent"),
        needs_worker: true,
        ..Dialect::new(&["python", "py", "python3"], Body::Code)
    },
    make: |parts| parts.workers.clone(),
};

/// The workers of one runtime. None starts before it is needed.
pub(crate) struct PythonEngine {
    services: Arc<Services>,
    admission: WorkerQueues,
    pool: Arc<Pool>,
    functions: Arc<[Signature]>,
}

/// What a worker can be asked to do.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    Run(&'a Job<'a>),
    Compile(Code<'a>),
    Aws {
        service: &'a str,
        method: &'a str,
        arguments: &'a Map,
    },
}

impl Engine for PythonEngine {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(self.perform(Task::Run(job), job))
    }

    fn check<'a>(&'a self, code: Code<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let deadline = Instant::now() + self.services.limits.timeout;
            let logs = Logs::new(0);
            let compiling = self.dispatch(Task::Compile(code), Purpose::Check, &logs);
            within(deadline, code, compiling).await.map(drop)
        })
    }

    /// Ends the idle workers now, and any other when its call is over.
    fn shutdown(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.pool.close())
    }
}

impl PythonEngine {
    pub fn new(services: Arc<Services>, settings: &Settings) -> Self {
        let (limits, library) = (&services.limits, services.python_library.as_deref());
        let setup = wire::setup(limits, library, &settings.functions);
        Self {
            admission: WorkerQueues::new(&services.limits),
            pool: Arc::new(Pool::new(settings.python.clone(), limits.clone(), setup)),
            functions: settings.functions.clone(),
            services,
        }
    }

    pub(super) async fn perform(&self, task: Task<'_>, job: &Job<'_>) -> Result<Product> {
        let running = self.dispatch(task, Purpose::of(job.nested), job.logs);
        within(job.deadline, job.code, running)
            .await
            .map(|json| Output::Json(json).into())
    }

    /// A worker goes back to the pool only after its last frame. Dropping this future at any other
    /// point drops the worker, which kills it.
    async fn dispatch(&self, task: Task<'_>, purpose: Purpose, logs: &Logs) -> Result<Vec<u8>> {
        let _permit = self.admission.enter(purpose).await?;
        loop {
            let mut worker = self.pool.take().await?;
            match self.converse(&mut worker, task, logs).await {
                Ok(Ok(result)) => {
                    worker.record_success(task);
                    self.pool.give_back(worker);
                    return Ok(result);
                }
                Ok(Err(failure)) if failure.contains_key("exhausted") => {
                    return Err(self.out_of_memory(&failure));
                }
                Ok(Err(failure)) => {
                    self.pool.give_back(worker);
                    return Err(explain(&failure, task));
                }
                Err(WorkerFault::DiedIdle) => {}
                Err(WorkerFault::Stopped(error)) => return Err(error),
                Err(WorkerFault::Broken) => return Err(Box::pin(worker.post_mortem()).await),
            }
        }
    }

    /// Gives the task's result as JSON, or the fields of its failure.
    async fn converse(
        &self,
        worker: &mut Worker,
        task: Task<'_>,
        logs: &Logs,
    ) -> Result<Result<Vec<u8>, Map>, WorkerFault> {
        let limits = &self.services.limits;
        worker.begin(task).await?;
        let mut is_converted = false;
        loop {
            let answer = match worker.receive(logs).await? {
                Frame::Result(packed) => {
                    match marshal::take_json(&mut &*packed, "result", limits) {
                        Err(Refusal::NeedsConversion) if !is_converted => {
                            is_converted = true;
                            Message::Convert
                        }
                        Err(Refusal::NeedsConversion) => return Err(WorkerFault::Broken),
                        Err(Refusal::Invalid(error)) => {
                            worker.answer(&Message::Nothing).await?;
                            return Ok(Err(error.to_map()));
                        }
                        Ok(result) => {
                            // The worker keeps its result until the next message, however long it idles.
                            if packed.len() > CHUNK {
                                worker.answer(&Message::Nothing).await?;
                            }
                            return Ok(Ok(result));
                        }
                    }
                }
                Frame::Failure(fields) => return Ok(Err(parse_map(&fields)?)),
                Frame::Log(entry) => {
                    logs.push(&String::from_utf8_lossy(&entry));
                    continue;
                }
                Frame::Tainted(reason) => {
                    if !std::mem::replace(&mut worker.is_tainted, true) {
                        let reason = String::from_utf8_lossy(&reason);
                        logs.push(&format!("[the fence {reason}, so its worker was ended]"));
                    }
                    continue;
                }
                Frame::Question(fields) => Box::pin(self.answer(&fields, task)).await?,
            };
            worker.answer(&answer).await?;
        }
    }

    async fn answer(&self, question: &[u8], task: Task<'_>) -> Result<Message, WorkerFault> {
        let Task::Run(job) = task else {
            return Err(WorkerFault::Broken);
        };
        let question = Question::read(question, &self.functions).ok_or(WorkerFault::Broken)?;
        let answering = question.answer(job, &self.services.limits);
        let Some(answer) = admission::holding_a_worker(answering).await else {
            return Ok(Message::Nothing);
        };
        match answer {
            Ok(value) => Ok(Message::Value(value)),
            Err(error) if error.stops_view() => Err(WorkerFault::Stopped(error)),
            Err(error) => Ok(Message::Error(error.to_map())),
        }
    }

    fn out_of_memory(&self, failure: &Map) -> Error {
        let limit = describe_size(self.services.limits.python_memory);
        let error = ErrorKind::Limit
            .because(format!(
                "the Python worker needed more than {limit} of memory"
            ))
            .with_hint("allow more with --python-memory");
        match line_of(failure) {
            Some(line) => error.on_line(line),
            None => error,
        }
    }
}

/// Keeps the deadline, and names the node in an error that arose in it.
async fn within<T>(
    deadline: Instant,
    code: Code<'_>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    timeout_at(deadline.into(), work)
        .await
        .unwrap_or_else(|_| Err(Error::timed_out()))
        .map_err(|error| error.in_node(code.slug))
}

fn parse_map(fields: &[u8]) -> Result<Map, WorkerFault> {
    // The worker has checked the nesting.
    match json::parse(fields, usize::MAX) {
        Ok(Value::Map(map)) => Ok(map),
        _ => Err(WorkerFault::Broken),
    }
}

fn line_of(fields: &Map) -> Option<usize> {
    let line = usize::try_from(fields.get("line")?.as_int()?).ok()?;
    (line > 0).then_some(line)
}

fn explain(failure: &Map, task: Task<'_>) -> Error {
    // A fence may have changed the fields of an error that it caught.
    let error = Error::from_map(failure).unwrap_or_else(|| {
        let message = failure.get("message").map(Value::to_text);
        ErrorKind::FenceError.because(message.unwrap_or_default())
    });
    let status = failure.get("http_status").and_then(Value::as_int);
    if let (Task::Run(job), Some(Ok(status))) = (task, status.map(u16::try_from)) {
        job.host.record_http_status(status);
    }
    if failure.contains_key("lacked_request") && error.kind() == ErrorKind::FenceError {
        return error.awaiting(Awaited::Request);
    }
    match (task, failure.get("missing_key").and_then(Value::as_str)) {
        (Task::Run(job), Some(key)) if !job.config.contains_key(key) => {
            error.suggest(key, job.config.keys())
        }
        _ => error,
    }
}
