//! `env`: the variables that the operator allowed.

use super::{Arguments, Functions, Reply};
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("get", get)];

fn get(arguments: &mut Arguments) -> Result<Reply> {
    let permissions = &arguments.services().permissions;
    match permissions.variable(arguments.text(1)?)? {
        Some(value) => Ok(Reply::value(value)),
        None => arguments.value(2, "default").map(Reply::Value),
    }
}
