//! Tests of reading and editing, through the module's own interface.

mod editing;
mod generated;
mod guarding;
mod listings;
mod parameters;
mod reading;
mod undoing;
mod yaml;

use super::*;
use crate::error::ErrorKind;
use crate::formats::json;
use crate::formats::{Step, decode_text, descend};
use crate::value::Value;

fn node(text: &str) -> Node {
    Node::parse(
        "n",
        text.as_bytes(),
        &Limits::default(),
        crate::engines::dialect,
    )
    .unwrap()
}

fn config(yaml: &str) -> String {
    format!("## config\n```yaml\n{yaml}\n```\n")
}

fn value(text: &str) -> Value {
    json::parse(text.as_bytes(), 100).unwrap()
}

/// What is stored at a path. A fence that isn't data gives its source.
fn stored(node: &Node, path: &str) -> Result<Value> {
    stored_at(node, &Path::parse(path)?)
}

fn stored_at(node: &Node, path: &Path) -> Result<Value> {
    let (root, rest): (Value, _) = match node.locate(path)? {
        Place::Document => return Ok(node.text().into()),
        Place::Markdown(span) | Place::ConfigText(span) => {
            return Ok(node.text()[span].into());
        }
        Place::Meta(rest) => (node.metadata()?.written.clone().into(), rest),
        Place::Config(rest) => (node.config()?.value.clone().into(), rest),
        Place::Fence { fence, rest, .. } if fence.kind == FenceKind::Data => {
            (node.data(fence)?.value.clone(), rest)
        }
        Place::Fence { fence, .. } => return Ok(fence.body.as_str().into()),
        Place::Listing(listing, rest) => (listing.value(false), rest[1..].to_vec()),
        place => panic!("{place:?} is not stored"),
    };
    descend(&root, &rest).cloned()
}

/// Reads `operation path=text` or `operation path:=json`.
fn edit(request: &str) -> Edit {
    let (operation, rest) = request.split_once(' ').unwrap();
    let is_whole = |path: &str| path.matches('[').count() == path.matches(']').count();
    let halves = rest.split_once('=').filter(|(path, _)| is_whole(path));
    let (path, text) = halves.unwrap_or((rest, ""));
    let (path, value) = match path.strip_suffix(':') {
        Some(path) => (path, Parameter::Value(value(text))),
        None if halves.is_none() => (path, Parameter::Value(Value::Null)),
        None => (path, Parameter::Text(text.to_owned())),
    };
    Edit {
        path: Path::parse(path).unwrap(),
        operation: Operation::from_name(operation).unwrap(),
        value,
        create: false,
        if_value: None,
        raw: false,
    }
}
