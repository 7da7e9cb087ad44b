//! Lists the graphnodes as tools, and calls them.

use std::time::Instant;

use encoding_rs::UTF_8;

use super::message::{Answer, RpcError};
use super::{ToolServer, ToolSet};
use crate::engines::Output;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::one_or_many;
use crate::node::{Metadata, Node, Parameter};
use crate::rights::Right;
use crate::runtime::{Call, Intent, Runtime, Shape};
use crate::server::{catalogue, names};
use crate::triggers::metrics::TriggerLabel;
use crate::value::{Map, Value};

impl ToolServer {
    pub(super) async fn list_tools(&self, params: &Map) -> Result<Map, RpcError> {
        if params.get("cursor").is_some_and(|it| *it != Value::Null) {
            return Err(RpcError::invalid_params(
                "the list has one page, and so no cursor",
            ));
        }
        let persists = self.intent == Intent::CallOrPersist;
        let rights = self.rights.clone();
        let list = move |runtime: &Runtime| {
            let tool_for = |(slug, entry): (String, Map)| {
                let node = runtime
                    .store()
                    .node(&slug)
                    .ok()
                    .filter(|node| is_for_agents(node))?;
                let only_reads = !persists && runtime.checker().only_reads(&node);
                Some(tool(&slug, entry, only_reads))
            };
            catalogue::graphnodes(runtime, &rights)
                .filter_map(tool_for)
                .collect()
        };
        let mut tools: Vec<Map> = match self.offer.contains(&ToolSet::Nodes) {
            true => self.runtime.off_thread(list).await,
            false => Vec::new(),
        };
        let is_hidden = |name: &Value| self.built_in(&name.to_text()).is_some();
        tools.retain(|tool| !tool.get("name").is_some_and(is_hidden));
        tools.extend(self.list_built_in());
        Ok(map! {"tools" => tools})
    }

    /// Whatever goes wrong once the tool is found is a result, which the agent gets to read.
    pub(super) async fn call_tool(&self, mut params: Map) -> Result<Answer, RpcError> {
        let arguments = match params.remove("arguments").unwrap_or_default() {
            Value::Map(arguments) => arguments,
            Value::Null => Map::new(),
            _ => return Err(RpcError::invalid_params("`arguments` must be a map")),
        };
        let Some(Value::String(name)) = params.remove("name") else {
            return Err(RpcError::invalid_params("a call needs the tool's `name`"));
        };
        let outcome = match self.built_in(&name) {
            Some(tool) => {
                let reply = self.with_permit(self.call_built_in(tool, arguments)).await;
                reply.and_then(|reply| success(Output::Tree(reply), None, None))
            }
            None => {
                let slug = self.find(name).await?;
                self.with_permit(self.call(&slug, arguments)).await
            }
        };
        Ok(outcome.unwrap_or_else(|error| failure(self.rights.redact(error)).into()))
    }

    async fn with_permit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _permit = match &self.admission {
            Some(admission) => Some(admission.acquire().await?),
            None => None,
        };
        work.await
    }

    async fn find(&self, name: String) -> Result<String, RpcError> {
        if !self.offer.contains(&ToolSet::Nodes) {
            return Err(RpcError::invalid_params(format!(
                "there is no tool `{name}`"
            )));
        }
        let plain = names::plain_slug(&name);
        if self.rights.may(Right::Call, &plain) && is_tool(&self.runtime, &plain, &name) {
            return Ok(plain);
        }
        let rights = self.rights.clone();
        let search = move |runtime: &Runtime| {
            let mut slugs = runtime.slugs();
            slugs.retain(|slug| rights.may(Right::Call, slug));
            if let Some(slug) = slugs.iter().find(|slug| is_tool(runtime, slug, &name)) {
                return Ok(slug.clone());
            }
            let summaries = runtime.catalogue().summaries();
            let tools = summaries.iter().filter(|it| {
                it.is_graphnode
                    && rights.may(Right::Call, &it.slug)
                    && it
                        .metadata
                        .as_ref()
                        .is_ok_and(|it| allows_agents(it) == Ok(true))
            });
            let others = tools.map(|it| names::identifier(&it.slug));
            let error = ErrorKind::NotFound
                .because(format!("there is no tool `{name}`"))
                .suggest(&name, others.filter(|other| *other != name));
            let parts = std::iter::once(error.message()).chain(error.hint());
            Err(RpcError::invalid_params(
                parts.collect::<Vec<_>>().join(": "),
            ))
        };
        self.runtime.off_thread(search).await
    }

    async fn call(&self, slug: &str, arguments: Map) -> Result<Answer> {
        let call = Call {
            intent: self.intent,
            shape: Shape::Json,
            rights: &self.rights,
            ..Call::new(slug, Parameter::all_of(arguments))
        };
        let started = Instant::now();
        let outcome = call.run(&self.runtime).await;
        if let Some(metrics) = &self.metrics {
            metrics.count(slug, TriggerLabel::Api, started, &outcome);
        }
        let reply = outcome?;
        let markdown = reply.markdown().map(str::to_owned);
        let logs =
            (!reply.logs().is_empty()).then(|| format!("Printed:\n{}", reply.logs().join("\n")));
        success(reply.into_output(), markdown, logs)
    }
}

fn success(data: Output, markdown: Option<String>, logs: Option<String>) -> Result<Answer> {
    let mut json = Vec::new();
    data.write_json(&mut json);
    let shown = match markdown {
        Some(markdown) => markdown,
        None if json.starts_with(b"\"") => data.into_value()?.to_text().into_owned(),
        None => UTF_8.decode_without_bom_handling(&json).0.into_owned(),
    };
    let content: Value = std::iter::once(shown).chain(logs).map(text_block).collect();
    Ok(Answer {
        fields: map! {"content" => content, "isError" => false},
        // Earlier revisions allow only a map here.
        structured_content: json.starts_with(b"{").then_some(json),
    })
}

fn allows_agents(metadata: &Metadata) -> Result<bool> {
    Ok(metadata.agent.get()? != Some(&false))
}

/// An unreadable `agent` may have been meant as `false`, so it hides the node. A node whose whole
/// metadata is broken stays a tool, since calling it only reports the error.
fn is_for_agents(node: &Node) -> bool {
    let allowed = node.metadata().map_or(Ok(true), |it| allows_agents(it));
    allowed.unwrap_or_else(|error| {
        let error = error.in_node(node.slug()).to_string();
        tracing::warn!(error, "this node is no tool");
        false
    })
}

/// A node that can't be read counts, so that its caller is told what is wrong with it.
fn is_tool(runtime: &Runtime, slug: &str, name: &str) -> bool {
    names::identifier(slug) == name
        && !slug.contains(':')
        && runtime.store().exists(slug)
        && runtime
            .store()
            .node(slug)
            .map_or(true, |node| node.is_graphnode() && is_for_agents(&node))
}

fn tool(slug: &str, mut entry: Map, only_reads: bool) -> Map {
    let mut take = |key| entry.remove(key).filter(|it| it.as_str() != Some(""));
    let mut schema = take("input_schema");
    schema.iter_mut().for_each(adapt_for_clients);
    map! {
        "name" => names::identifier(slug),
        "title" => take("title").unwrap_or_else(|| slug.into()),
        "description" => take("description").unwrap_or_else(|| format!("Calls `{slug}`").into()),
        "inputSchema" => schema,
        "annotations" => map! {"readOnlyHint" => only_reads},
    }
}

/// Gives every array `items`, since some clients refuse one without. Drops `x-mcp-header`, which
/// would promise a gateway that the server checks an argument against a header.
fn adapt_for_clients(schema: &mut Value) {
    let Value::Map(schema) = schema else { return };
    schema.remove("x-mcp-header");
    let types = schema.get("type").map_or(&[][..], one_or_many);
    if types.contains(&"array".into()) && !schema.contains_key("items") {
        schema.insert("items", Map::new());
    }
    schema
        .get_mut("items")
        .into_iter()
        .for_each(adapt_for_clients);
    if let Some(Value::Map(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(adapt_for_clients);
    }
}

fn failure(error: Error) -> Map {
    let content = vec![text_block(error.to_reply().to_string())];
    map! {"content" => content, "isError" => true}
}

fn text_block(text: String) -> Map {
    map! {"type" => "text", "text" => text}
}
