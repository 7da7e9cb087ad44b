//! Lists the graphnodes as tools, and calls them.

use super::ToolServer;
use super::message::Fault;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::one_or_many;
use crate::node::Parameter;
use crate::runtime::{Call, Intent, Runtime};
use crate::server::names;
use crate::server::openapi::graphnodes;
use crate::value::{Map, Value};

impl ToolServer {
    pub(super) async fn list_tools(&self, params: &Map) -> Result<Map, Fault> {
        if params.get("cursor").is_some_and(|it| *it != Value::Null) {
            return Err(Fault::in_params("the list has one page, and so no cursor"));
        }
        let persists = self.intent == Intent::CallOrPersist;
        let list = move |runtime: &Runtime| {
            let only_reads =
                |slug: &str| runtime.node(slug).is_ok_and(|it| runtime.only_reads(&it));
            let tools = graphnodes(runtime);
            (tools.map(|(slug, entry)| tool(&slug, entry, !persists && only_reads(&slug))))
                .collect::<Value>()
        };
        Ok(map! {"tools" => self.runtime.off_thread(list).await})
    }

    /// Whatever goes wrong once the tool is found is a result, which the agent gets to read.
    pub(super) async fn call_tool(&self, mut params: Map) -> Result<Map, Fault> {
        let arguments = match params.remove("arguments").unwrap_or_default() {
            Value::Map(arguments) => arguments,
            Value::Null => Map::new(),
            _ => return Err(Fault::in_params("`arguments` must be a map")),
        };
        let Some(Value::String(name)) = params.remove("name") else {
            return Err(Fault::in_params("a call needs the tool's `name`"));
        };
        let slug = self.find(name).await?;
        Ok(self.call(&slug, arguments).await.unwrap_or_else(failure))
    }

    async fn find(&self, name: String) -> Result<String, Fault> {
        let plain = names::plain_slug(&name);
        if is_tool(&self.runtime, &plain, &name) {
            return Ok(plain);
        }
        let search = move |runtime: &Runtime| {
            let slugs = runtime.slugs();
            if let Some(slug) = slugs.iter().find(|slug| is_tool(runtime, slug, &name)) {
                return Ok(slug.clone());
            }
            let others = slugs.iter().map(|slug| names::identifier(slug));
            let error = ErrorKind::NotFound
                .because(format!("there is no tool `{name}`"))
                .suggest(&name, others.filter(|other| *other != name));
            let parts = std::iter::once(error.message()).chain(error.hint());
            Err(Fault::in_params(parts.collect::<Vec<_>>().join(": ")))
        };
        self.runtime.off_thread(search).await
    }

    async fn call(&self, slug: &str, arguments: Map) -> Result<Map> {
        let _turn = self.admission.acquire().await?;
        let call = Call {
            intent: self.intent,
            ..Call::new(slug, Parameter::all_of(arguments))
        };
        let reply = self.runtime.call_node(call).await?;
        let markdown = reply.markdown().map(str::to_owned);
        let logs =
            (!reply.logs().is_empty()).then(|| format!("Printed:\n{}", reply.logs().join("\n")));
        let data = reply.try_into_data()?;
        let shown = markdown.unwrap_or_else(|| data.to_text().into_owned());
        let content: Value = std::iter::once(shown).chain(logs).map(text_block).collect();
        let mut result = map! {"content" => content, "isError" => false};
        // Earlier revisions allow only a map here.
        if data.as_map().is_some() {
            result.insert("structuredContent", data);
        }
        Ok(result)
    }
}

/// A node that can't be read counts, so that its caller is told what is wrong with it.
fn is_tool(runtime: &Runtime, slug: &str, name: &str) -> bool {
    names::identifier(slug) == name
        && !slug.contains(':')
        && runtime.has_node(slug)
        && runtime.node(slug).map_or(true, |node| node.is_graphnode())
}

fn tool(slug: &str, mut entry: Map, only_reads: bool) -> Map {
    let mut take = |key| entry.remove(key).filter(|it| it.as_str() != Some(""));
    let mut schema = take("input_schema");
    schema.iter_mut().for_each(add_items);
    map! {
        "name" => names::identifier(slug),
        "title" => take("title").unwrap_or_else(|| slug.into()),
        "description" => take("description").unwrap_or_else(|| format!("Calls `{slug}`").into()),
        "inputSchema" => schema,
        "annotations" => map! {"readOnlyHint" => only_reads},
    }
}

/// Some clients refuse the schema of an array that doesn't say what it may hold.
fn add_items(schema: &mut Value) {
    let Value::Map(schema) = schema else { return };
    let types = schema.get("type").map_or(&[][..], one_or_many);
    if types.contains(&"array".into()) && !schema.contains_key("items") {
        schema.insert("items", Map::new());
    }
    schema.get_mut("items").into_iter().for_each(add_items);
    if let Some(Value::Map(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(add_items);
    }
}

fn failure(error: Error) -> Map {
    let content = vec![text_block(error.to_reply().to_string())];
    map! {"content" => content, "isError" => true}
}

fn text_block(text: String) -> Map {
    map! {"type" => "text", "text" => text}
}
