//! The list of nodes, as much of it as a caller may see.

use std::sync::Arc;

use crate::error::Error;
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::value::{Map, Value};

/// The entries of `/api/nodes`.
pub(super) fn entries(runtime: &Runtime, rights: &Rights) -> impl Iterator<Item = Map> {
    let entries = runtime.catalogue().descriptions().into_iter();
    entries.filter_map(move |entry| narrowed(entry, rights).map(Arc::unwrap_or_clone))
}

/// As much of a node's entry as the caller may see.
pub(super) fn narrowed(entry: Arc<Map>, rights: &Rights) -> Option<Arc<Map>> {
    let slug = entry.get("slug")?.as_str()?;
    if rights.may(Right::Peek, slug) {
        return Some(entry);
    }
    if !rights.may(Right::Call, slug) {
        let mut shown = map! {"slug" => slug, "languages" => Value::List(Vec::new())};
        shown.extend(entry.get("title").map(|title| ("title", title.clone())));
        return rights.may(Right::View, slug).then(|| shown.into());
    }
    let mut entry = Arc::unwrap_or_clone(entry);
    if let Some(schema) = entry.get_mut("input_schema") {
        hide_undeclared_defaults(schema);
    }
    redact_error_of(&mut entry, rights);
    Some(entry.into())
}

/// Redacts the `error` of a node's entry, or of a run.
pub(super) fn redact_error_of(entry: &mut Map, rights: &Rights) {
    let error = entry.get("error").and_then(Value::as_map);
    if let Some(error) = error.and_then(Error::from_map) {
        entry.insert("error", rights.redact(error).to_map());
    }
}

/// The slugs and entries of the nodes that the caller can call, and that aren't broken.
pub(super) fn graphnodes(
    runtime: &Runtime,
    rights: &Rights,
) -> impl Iterator<Item = (String, Map)> {
    entries(runtime, rights)
        .filter(|entry| entry.contains_key("input_schema") && !entry.contains_key("error"))
        .filter_map(|entry| Some((entry.get("slug")?.as_str()?.to_owned(), entry)))
        .filter(move |(slug, _)| !slug.contains(':') && rights.may(Right::Call, slug))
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
