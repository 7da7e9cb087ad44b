//! `aws:service:method` fences, which boto3 runs in a Python worker.

use super::python::{PythonEngine, Task};
use super::{Job, Output};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

/// Calls one method. `arguments` is the fence's body: the method's own, and `region`.
pub(crate) async fn run(
    python: &PythonEngine,
    service: &str,
    method: &str,
    arguments: &Value,
    job: &Job<'_>,
) -> Result<Output> {
    let refuse = |message: String| Err(ErrorKind::BadNode.because(message));
    let arguments = match arguments {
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
    python.perform(task, job).await
}
