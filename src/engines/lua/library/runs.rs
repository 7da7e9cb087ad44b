//! `runs`: background runs and alerts.

use super::{Arguments, Functions, Reply};
use crate::engines::Request;
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("start", start), ("get", get), ("alert", alert)];

fn start(arguments: &mut Arguments) -> Result<Reply> {
    Ok(Reply::from_host(Request::StartRun {
        target: arguments.text(1)?.to_owned(),
        params: arguments.map(2, "params")?,
        options: arguments.map(3, "options")?,
    }))
}

fn get(arguments: &mut Arguments) -> Result<Reply> {
    Ok(Reply::from_host(Request::GetRun(
        arguments.text(1)?.to_owned(),
    )))
}

fn alert(arguments: &mut Arguments) -> Result<Reply> {
    let problem = arguments
        .is_given(2)
        .then(|| arguments.bytes(2))
        .transpose()?;
    Ok(Reply::from_host(Request::Alert {
        key: arguments.text(1)?.to_owned(),
        problem: problem.map(|text| String::from_utf8_lossy(text).into_owned()),
    }))
}
