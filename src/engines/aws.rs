//! `aws:service:method` fences, which boto3 runs in a Python worker.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::python::{PythonEngine, Task};
use super::{BuiltIn, Code, Engine, Job, Product};
use crate::error::{ErrorKind, Result};
use crate::node::{Body, Dialect, Request};
use crate::trace::Span;
use crate::value::{Map, Value};

pub(super) static AWS: BuiltIn = BuiltIn {
    dialect: Dialect {
        needs_worker: true,
        ..Dialect::new(&["aws"], Body::Request(REQUEST))
    },
    make: |parts| Arc::new(Aws(parts.workers.clone())),
};

const REQUEST: Request = Request {
    form: "aws:service:method",
    spell: |operation| {
        let (service, method) = parts_of(operation);
        let fits = !service.is_empty() && !method.is_empty();
        (format!("{}:{method}", service.to_lowercase()), fits)
    },
    url_key: None,
};

struct Aws(Arc<PythonEngine>);

impl Engine for Aws {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(call(&self.0, job))
    }

    fn writes(&self, code: Code<'_>) -> bool {
        let method = parts_of(code.operation()).1.to_ascii_lowercase();
        let reads = ["describe", "get", "list"];
        !reads.iter().any(|verb| method.starts_with(verb))
    }
}

/// The service and the method.
fn parts_of(operation: &str) -> (&str, &str) {
    operation.split_once(':').unwrap_or((operation, ""))
}

/// The fence's body holds the method's arguments, and `region`.
async fn call(python: &PythonEngine, job: &Job<'_>) -> Result<Product> {
    let (service, method) = parts_of(job.code.operation());
    let refuse = |message: String| Err(ErrorKind::BadNode.because(message));
    let arguments = match job.body {
        Value::Null => &Map::new(),
        Value::Map(map) => map,
        other => {
            let found = other.describe();
            return refuse(format!(
                "an `aws:` fence holds a map of arguments, not {found}"
            ));
        }
    };
    if let Some(region) = arguments.get("region")
        && !matches!(region, Value::Null | Value::String(_))
    {
        return refuse(format!("`region` is a string, not {}", region.describe()));
    }
    let task = Task::Aws {
        service,
        method,
        arguments,
    };
    let _span = Span::start(job.host.trace(), || job.code.fence_type);
    python.perform(task, job).await
}
