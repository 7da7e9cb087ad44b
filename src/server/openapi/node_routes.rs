//! The operations for the routes that nodes give themselves with `route:`.

use std::collections::HashMap;

use super::schema::{Schema, object, string};
use super::{Document, Operation, schema_of, summary_of};
use crate::node::route::{Pattern, Segment};
use crate::runtime::{Routes, Runtime};
use crate::server::names;
use crate::value::{Map, Value};

/// OpenAPI has no way to say "any".
const USUAL_METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

pub(super) fn add(
    document: &mut Document,
    runtime: &Runtime,
    routes: &Routes,
    nodes: &[(String, Map)],
) {
    let entries: HashMap<_, _> = nodes.iter().map(|(slug, entry)| (slug, entry)).collect();
    let mut bindings: Vec<_> = routes.bindings().collect();
    bindings.retain(|it| routes.clash(&it.slug, &it.pattern).is_none());
    // `/a/{x}` and `/a/{x...}` are one path here. The first takes precedence, so it sorts first.
    let has_rest = |it: &Pattern| matches!(it.segments.last(), Some(Segment::Rest(_)));
    bindings.sort_by_cached_key(|it| {
        (
            has_rest(&it.pattern),
            it.slug.clone(),
            it.pattern.to_string(),
        )
    });

    // OpenAPI forbids two paths that differ only in their parameters' names, so the first pattern
    // of each shape lends its names to the others.
    let mut first_of_shape = HashMap::new();
    let mut counts = HashMap::new();
    for binding in bindings {
        let (slug, pattern) = (&binding.slug, &binding.pattern);
        let Some(entry) = entries.get(slug) else {
            continue;
        };
        let takes_fields = (runtime.store().node(slug)).is_ok_and(|node| {
            node.metadata()
                .is_ok_and(|it| matches!(it.params.get(), Ok(Some(_))))
        });
        let shape = path_of(pattern, |_| "{}".to_owned());
        let published = *first_of_shape.entry(shape).or_insert(pattern);
        let path = path_of(published, |name| format!("{{{name}}}"));
        for method in (pattern.method).map_or(USUAL_METHODS.to_vec(), |only| vec![only]) {
            let count = counts.entry((slug, method)).and_modify(|it| *it += 1);
            let number = match count.or_insert(1) {
                1 => String::new(),
                count => count.to_string(),
            };
            let method = method.to_lowercase();
            let id = format!("{method}{number}_route_{}", names::identifier(slug));
            let mut operation = Operation::new(&id, summary_of(entry))
                .with("tags", vec!["routes"])
                .status(200, "What the node answers");
            let schema = schema_of(entry);
            for (name, published_name) in pattern.names().zip(published.names()) {
                let property = schema.get("properties").and_then(|it| it.get(name));
                operation =
                    operation.path(published_name, property.map_or_else(string, Schema::from));
            }
            if takes_fields {
                operation = with_fields(operation, schema, pattern, &method);
            }
            if binding.is_webhook {
                operation = operation.without_token();
            }
            document.add(&path, &method, operation);
        }
    }
}

fn path_of(pattern: &Pattern, write_parameter: impl Fn(&str) -> String) -> String {
    pattern.path(|_, segment| match segment {
        Segment::Literal(text) => names::in_url(text).replace("%25", "%"),
        Segment::Parameter(name) | Segment::Rest(name) => write_parameter(name),
    })
}

/// Adds the parameters that aren't in the path: to the body if the method has one, else to the query.
fn with_fields(operation: Operation, schema: &Value, pattern: &Pattern, method: &str) -> Operation {
    let properties = schema.get("properties").and_then(Value::as_map);
    let mut fields: Vec<_> = properties.into_iter().flat_map(Map::iter).collect();
    fields.retain(|(name, _)| pattern.names().all(|in_path| in_path != *name));
    let is_required = |name: &str| schema.items("required").contains(&name.into());
    if fields.is_empty() || !matches!(method, "post" | "put" | "patch") {
        return (fields.into_iter()).fold(operation, |operation, (name, field)| match is_required(
            name,
        ) {
            true => operation.required_query(name, field.into()),
            false => operation.query(name, field.into()),
        });
    }
    let needs_body = fields.iter().any(|(name, _)| is_required(name));
    let body = (fields.into_iter()).fold(object(), |body, (name, field)| match is_required(name) {
        true => body.field(name, field.into()),
        false => body.optional(name, field.into()),
    });
    match needs_body {
        true => operation.body(body),
        false => operation.optional_body(body),
    }
}
