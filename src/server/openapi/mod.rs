//! The OpenAPI document, made from the route table and from the nodes as they are now.

mod node_routes;
mod operation;
pub(super) mod plan_schemas;
pub(super) mod schema;
pub(super) mod schemas;

pub(super) use operation::Operation;

use super::request::Request;
use super::response::{self, Response};
use super::routes::{Access, Handler, ROUTES, Route};
use super::{Server, base_path, catalogue, names};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::value::{Map, Value};

#[derive(Default)]
struct Document {
    paths: Map,
    /// The named schemas that the operations refer to.
    components: Map,
}

impl Server {
    pub(super) async fn openapi(&self, request: &Request<'_>) -> Result<Response> {
        let (rights, needs_token) = (request.rights.clone(), self.keys.are_set());
        let routes = self.routes.now().await;
        let build = move |runtime: &Runtime| {
            let mut document = Document::default();
            ROUTES.iter().for_each(|route| document.add_route(route));
            let nodes: Vec<_> = catalogue::graphnodes(runtime, &rights).collect();
            node_routes::add(&mut document, runtime, &routes, &nodes);
            for (slug, entry) in &nodes {
                let path = format!("/api/call/{}", names::in_url(slug));
                document.add(&path, "post", call_of(slug, entry));
            }
            response::json(&document.into_value(needs_token))
        };
        self.runtime.catalogue().fill_index().await?;
        Ok(self.runtime.off_thread(build).await)
    }
}

impl Document {
    /// The path, the query, the method and the need of a token come from the route itself.
    fn add_route(&mut self, route: &Route) {
        let mut operation = (route.operation)();
        if let Handler::Boxed(_, describe_query) = route.handler {
            operation = describe_query(operation);
        }
        if let Some(name) = route.parameter_name() {
            operation = operation.path(name, schema::string());
        }
        if matches!(route.access, Access::Webhook | Access::Anyone) {
            operation = operation.without_token();
        }
        let method = route.methods.first().map_or("POST", |it| it.as_str());
        self.add(route.path, &method.to_lowercase(), operation);
    }

    /// Of two operations with one path and method, the first stays.
    fn add(&mut self, path: &str, method: &str, operation: Operation) {
        let operation = operation.into_value(&mut self.components);
        let path = &base_path::public(path);
        match self.paths.get_mut(path) {
            Some(Value::Map(methods)) if methods.contains_key(method) => None,
            Some(Value::Map(methods)) => methods.insert(method, operation),
            _ => self.paths.insert(path, map! {method => operation}),
        };
    }

    fn into_value(self, needs_token: bool) -> Value {
        let token = map! {"type" => "http", "scheme" => "bearer"};
        let mut document = map! {
            "openapi" => "3.1.0",
            "info" => map! {
                "title" => env!("CARGO_PKG_NAME"),
                "version" => env!("CARGO_PKG_VERSION"),
                "description" => "Markdown files that are functions.",
            },
            "paths" => self.paths,
            "components" => map! {
                "securitySchemes" => map! {"token" => token},
                "schemas" => self.components,
            },
        };
        if needs_token {
            document.insert("security", vec![map! {"token" => Value::List(Vec::new())}]);
        }
        document.into()
    }
}

/// `entry` is the node's in `/api/nodes`.
fn call_of(slug: &str, entry: &Map) -> Operation {
    let operation = Operation::new(
        &format!("call_{}", names::identifier(slug)),
        summary_of(entry),
    )
    .with("tags", vec!["nodes"])
    .with("x-side-effects", entry.get("side_effects").cloned())
    .explicit_call();
    let schema = schema_of(entry);
    match schema.items("required") {
        [] => operation.optional_body(schema.into()),
        _ => operation.body(schema.into()),
    }
}

fn summary_of(entry: &Map) -> &str {
    (entry.get("description").and_then(Value::as_str)).unwrap_or_default()
}

fn schema_of(entry: &Map) -> &Value {
    entry.get("input_schema").unwrap_or(&Value::Null)
}
