//! `mqtt`: sends to the broker that `--mqtt` names.

use super::{Arguments, Functions, Reply};
use crate::engines::Request;
use crate::engines::lua::vm::Kind;
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("publish", publish)];

fn publish(arguments: &mut Arguments) -> Result<Reply> {
    Ok(Reply::from_host(Request::Publish {
        topic: arguments.text(1)?.to_owned(),
        payload: match arguments.stack.kind(2) {
            Kind::String => arguments.bytes(2)?.to_vec(),
            _ => arguments.json(2, "payload")?,
        },
        options: arguments.map(3, "options")?,
    }))
}
