//! The list of nodes, as much of it as a caller may see.

use std::sync::Arc;

use crate::runtime::Runtime;
use crate::value::{Map, Value};

/// The entries of `/api/nodes`.
pub(super) fn entries(runtime: &Runtime, may_peek: bool) -> impl Iterator<Item = Map> + use<> {
    let entries = runtime.catalogue().descriptions();
    entries.into_iter().map(move |entry| {
        let mut entry = Arc::unwrap_or_clone(entry);
        if !may_peek && let Some(schema) = entry.get_mut("input_schema") {
            hide_undeclared_defaults(schema);
        }
        entry
    })
}

/// The slugs and entries of the nodes that can be called, and aren't broken.
pub(super) fn graphnodes(runtime: &Runtime, may_peek: bool) -> impl Iterator<Item = (String, Map)> {
    entries(runtime, may_peek)
        .filter(|entry| entry.contains_key("input_schema") && !entry.contains_key("error"))
        .filter_map(|entry| Some((entry.get("slug")?.as_str()?.to_owned(), entry)))
        .filter(|(slug, _)| !slug.contains(':'))
}

/// Fits a node's input schema for a caller who may not peek, since `config` can hold secrets.
///
/// The schema of a node with `params` is closed and lists only declared keys, so it stays whole.
pub(super) fn hide_undeclared_defaults(schema: &mut Value) {
    if let Value::Map(schema) = schema
        && !schema.contains_key("additionalProperties")
        && let Some(Value::Map(properties)) = schema.get_mut("properties")
    {
        for property in properties.values_mut() {
            if let Value::Map(property) = property {
                property.remove("default");
            }
        }
    }
}
