//! The API as an OpenAPI document: its fixed routes, and an operation for each graphnode.

mod routes;

use super::request::Request;
use super::response::{self, Response};
use super::{Server, catalogue, names};
use crate::error::Result;
use crate::formats::json;
use crate::runtime::Runtime;
use crate::value::{Map, Value};

const FIXED: &str = include_str!("openapi.json");

impl Server {
    pub(super) async fn openapi(&self, request: &Request<'_>) -> Result<Response> {
        let may_peek = request.rights.may_peek();
        let needs_token = self.tokens.are_set();
        let table = self.routes.now().await;
        let build = move |runtime: &Runtime| {
            let entries: Vec<_> = catalogue::graphnodes(runtime, may_peek).collect();
            let mut paths = Map::new();
            routes::add(&mut paths, runtime, &table, &entries);
            paths.extend(entries.into_iter().map(|(slug, entry)| {
                let path = format!("/api/call/{}", names::in_url(&slug));
                (path, map! {"post" => operation(&slug, entry)})
            }));
            response::json(&document(paths, needs_token))
        };
        Ok(self.runtime.off_thread(build).await)
    }
}

fn document(of_nodes: Map, needs_token: bool) -> Value {
    let Ok(Value::Map(mut document)) = json::parse(FIXED.as_bytes(), usize::MAX) else {
        return Value::Null;
    };
    if let Some(Value::Map(info)) = document.get_mut("info") {
        info.insert("version", env!("CARGO_PKG_VERSION"));
    }
    if !needs_token {
        document.remove("security");
    }
    if let Some(Value::Map(paths)) = document.get_mut("paths") {
        paths.extend(of_nodes.into_entries());
    }
    document.into()
}

fn operation(slug: &str, mut entry: Map) -> Map {
    let mut take = |key| entry.remove(key).unwrap_or_default();
    let mut schema = take("input_schema");
    drop_null_defaults(&mut schema);
    map! {
        "operationId" => format!("call_{}", names::identifier(slug)),
        "summary" => take("description"),
        "tags" => vec!["nodes"],
        "x-side-effects" => take("side_effects"),
        "parameters" => vec![shared("parameters/format"), shared("parameters/persist"), shared("parameters/background")],
        "requestBody" => map! {
            "required" => schema.get("required").is_some(),
            "content" => map! {"application/json" => map! {"schema" => schema}},
        },
        "responses" => map! {
            "200" => shared("responses/Called"),
            "202" => shared("responses/Run"),
            "default" => shared("responses/Failed"),
        },
    }
}

fn shared(name: &str) -> Map {
    map! {"$ref" => format!("#/components/{name}")}
}

/// In a node a null default means that there is none. OpenAPI would hold it against the type.
fn drop_null_defaults(schema: &mut Value) {
    let Value::Map(schema) = schema else { return };
    let Some(Value::Map(properties)) = schema.get_mut("properties") else {
        return;
    };
    for property in properties.values_mut() {
        if let Value::Map(property) = property
            && property.get("default") == Some(&Value::Null)
        {
            property.remove("default");
        }
    }
}
