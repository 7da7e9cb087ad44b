//! The operations for the routes that nodes have.

use std::collections::HashMap;

use super::{drop_null_defaults, shared};
use crate::node::route::{Pattern, Segment};
use crate::runtime::{Binding, Routes, Runtime};
use crate::server::names;
use crate::value::{Map, Value};

/// OpenAPI has no way to say "any".
const USUAL_METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

pub(super) fn add(paths: &mut Map, runtime: &Runtime, routes: &Routes, entries: &[(String, Map)]) {
    let entries: HashMap<_, _> = entries.iter().map(|(slug, entry)| (slug, entry)).collect();
    let mut bindings: Vec<_> = routes.bindings().collect();
    bindings.retain(|it| routes.clash(&it.slug, &it.pattern).is_none());
    bindings.sort_by_cached_key(|it| (it.slug.clone(), it.pattern.to_string()));
    // Of `/a/{x}` and `/a/{x...}`, which are one path here, the first is the one that answers.
    bindings.sort_by_key(|it| matches!(it.pattern.segments.last(), Some(Segment::Rest(_))));
    let mut counts = HashMap::new();
    // OpenAPI forbids two paths that differ only in their parameters' names, so the first names all.
    let mut first_of_shape = HashMap::new();
    for binding in bindings {
        let Binding { slug, pattern, .. } = &**binding;
        let Some(entry) = entries.get(slug) else {
            continue;
        };
        let declares = |node: crate::folder::NodeRef| {
            node.metadata().is_ok_and(|it| it.params.written.is_some())
        };
        let takes_fields = runtime.node(slug).is_ok_and(declares);
        let shape = path_of(pattern, |_| "{}".to_owned());
        let published = *first_of_shape.entry(shape).or_insert(pattern);
        let path = path_of(published, |name| format!("{{{name}}}"));
        let mut item = (paths.get(&path).and_then(Value::as_map).cloned()).unwrap_or_default();
        for method in pattern
            .method
            .map_or(USUAL_METHODS.to_vec(), |only| vec![only])
        {
            if item.contains_key(&method.to_lowercase()) {
                continue;
            }
            let mut operation = operation(binding, published, entry, method, takes_fields);
            let (method, name) = (method.to_lowercase(), names::identifier(slug));
            let count = counts.entry((slug, method.clone())).or_insert(0);
            *count += 1;
            let number = if *count > 1 {
                count.to_string()
            } else {
                String::new()
            };
            operation.insert("operationId", format!("{method}{number}_route_{name}"));
            item.insert(method, operation);
        }
        paths.insert(path, item);
    }
}

fn path_of(pattern: &Pattern, write_parameter: impl Fn(&str) -> String) -> String {
    pattern.path(|_, segment| match segment {
        Segment::Literal(text) => names::in_url(text).replace("%25", "%"),
        Segment::Parameter(name) | Segment::Rest(name) => write_parameter(name),
    })
}

/// `published` has the same shape as the binding's own pattern, and names the path's parameters.
fn operation(
    binding: &Binding,
    published: &Pattern,
    entry: &Map,
    method: &str,
    takes_fields: bool,
) -> Map {
    let mut schema = entry.get("input_schema").cloned().unwrap_or_default();
    drop_null_defaults(&mut schema);
    let mut fields =
        (schema.get("properties").and_then(Value::as_map).cloned()).unwrap_or_default();
    let parameter = |name: &str, place: &str, is_required: bool, schema: Value| {
        map! {"name" => name, "in" => place, "required" => is_required, "schema" => schema}
    };
    let mut parameters = Vec::new();
    for (name, published_name) in binding.pattern.names().zip(published.names()) {
        let schema = fields
            .remove(name)
            .unwrap_or(map! {"type" => "string"}.into());
        parameters.push(parameter(published_name, "path", true, schema));
    }
    let mut required = schema.items("required").to_vec();
    required.retain(|name| fields.contains_key(&name.to_text()));
    let mut operation = map! {
        "summary" => entry.get("description").cloned(),
        "tags" => vec!["routes"],
        "responses" => map! {
            "200" => map! {"description" => "What the node answers"},
            "default" => shared("responses/Failed"),
        },
    };
    if takes_fields && !matches!(method, "POST" | "PUT" | "PATCH") {
        for (name, schema) in fields.iter() {
            parameters.push(parameter(
                name,
                "query",
                required.contains(&name.into()),
                schema.clone(),
            ));
        }
    } else if takes_fields && !fields.is_empty() {
        let is_required = !required.is_empty();
        let schema = map! {"type" => "object", "properties" => fields, "required" => required};
        let content = map! {"application/json" => map! {"schema" => schema}};
        operation.insert(
            "requestBody",
            map! {"required" => is_required, "content" => content},
        );
    }
    operation.insert("parameters", parameters);
    if binding.is_webhook {
        operation.insert("security", Value::List(Vec::new()));
    }
    operation
}
