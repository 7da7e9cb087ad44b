//! The tools that aren't nodes. Each takes the fields of a route, and gives that route's reply.

use super::{ToolServer, ToolSet};
use crate::database::runs::history::Filter;
use crate::error::Result;
use crate::formats::{json, read_options, read_text_options};
use crate::rights::{Right, Rights};
use crate::runtime::{Batch, By, Peek, take_text};
use crate::server::request::malformed;
use crate::value::{Map, Value};

const DESCRIPTIONS: &str = include_str!("built_in.json");

#[derive(Clone, Copy)]
pub(super) enum BuiltIn {
    Find,
    Peek,
    Query,
    Runs,
    Poke,
    Undo,
    Move,
    Remove,
}

#[derive(serde::Deserialize)]
struct PeekArguments<'a> {
    slug: &'a str,
    path: Option<&'a str>,
    level: Option<&'a str>,
    format: Option<&'a str>,
}

const ALL: &[(&str, ToolSet, BuiltIn)] = &[
    ("moonfence_find", ToolSet::Read, BuiltIn::Find),
    ("moonfence_peek", ToolSet::Read, BuiltIn::Peek),
    ("moonfence_query", ToolSet::Read, BuiltIn::Query),
    ("moonfence_runs", ToolSet::Read, BuiltIn::Runs),
    ("moonfence_poke", ToolSet::Write, BuiltIn::Poke),
    ("moonfence_undo", ToolSet::Write, BuiltIn::Undo),
    ("moonfence_move", ToolSet::Write, BuiltIn::Move),
    ("moonfence_remove", ToolSet::Write, BuiltIn::Remove),
];

impl BuiltIn {
    /// A key is offered a tool that it can use on some node.
    fn is_for(self, rights: &Rights) -> bool {
        match self {
            Self::Find | Self::Peek | Self::Query => rights.may_some(Right::Peek),
            Self::Poke | Self::Undo | Self::Remove => rights.may_some(Right::Poke),
            Self::Runs | Self::Move => rights.is_admin(),
        }
    }
}

impl ToolServer {
    fn offered(&self) -> impl Iterator<Item = &(&'static str, ToolSet, BuiltIn)> {
        ALL.iter()
            .filter(|(_, set, tool)| self.offer.contains(set) && tool.is_for(&self.rights))
    }

    pub(super) fn built_in(&self, name: &str) -> Option<BuiltIn> {
        self.offered().find(|it| it.0 == name).map(|it| it.2)
    }

    pub(super) fn list_built_in(&self) -> Vec<Map> {
        let described = json::parse(DESCRIPTIONS.as_bytes(), usize::MAX).unwrap_or_default();
        let tool = |(name, set, _): &(&str, ToolSet, _)| {
            let mut schema = described.get(name)?.as_map()?.clone();
            schema.insert("type", "object");
            schema.insert("additionalProperties", false);
            Some(map! {
                "name" => *name,
                "description" => schema.remove("description"),
                "inputSchema" => schema,
                "annotations" => map! {"readOnlyHint" => *set == ToolSet::Read},
            })
        };
        self.offered().filter_map(tool).collect()
    }

    pub(super) async fn call_built_in(&self, tool: BuiltIn, mut fields: Map) -> Result<Value> {
        let runtime = &self.runtime;
        match tool {
            BuiltIn::Find => {
                let fields = fields
                    .into_entries()
                    .map(|(key, it)| (key.as_ref().to_owned(), it));
                runtime
                    .catalogue()
                    .find_reply(fields.collect(), &self.rights)
                    .await
            }
            BuiltIn::Peek => self.peek(fields).await,
            BuiltIn::Query => runtime.catalogue().query(fields, &self.rights).await,
            BuiltIn::Move => {
                let slug = self.take_slug_to_poke(&mut fields)?;
                let moving = (runtime.pokes()).move_node(&slug, fields, By::Agent, &self.rights);
                Ok(moving.await?.into())
            }
            BuiltIn::Remove => {
                let slug = self.take_slug_to_poke(&mut fields)?;
                let removing = runtime
                    .pokes()
                    .remove_node(&slug, fields, By::Agent, &self.rights);
                Ok(removing.await?.into())
            }
            BuiltIn::Runs => {
                let filter = Filter::read(read_text_options("this tool", &fields, Filter::KEYS)?)?;
                Ok(map! {"runs" => runtime.runs().list(filter).await?}.into())
            }
            BuiltIn::Poke => {
                let slug = self.take_slug_to_poke(&mut fields)?;
                let mut batch = Batch::read(&slug, fields, By::Agent, false)?;
                batch.caller = self.rights.name().map(String::from);
                runtime.pokes().apply_batch(batch).await.map(Value::from)
            }
            BuiltIn::Undo => {
                let slug = self.take_slug_to_poke(&mut fields)?;
                let undoing = runtime.pokes().undo(&slug, fields, By::Agent, &self.rights);
                Ok(undoing.await?.into())
            }
        }
    }

    async fn peek(&self, fields: Map) -> Result<Value> {
        let arguments: PeekArguments = read_options("this tool", &fields)?;
        // Models often fill an argument that they don't need with an empty string.
        let [path, level, format] = [arguments.path, arguments.level, arguments.format]
            .map(|given| given.filter(|text| !text.is_empty()));
        let path = path.unwrap_or("content");
        let address = format!("{}:{path}", arguments.slug);
        let address = self.runtime.store().address_for(&address, &self.rights)?;
        let peek = Peek::new(address, level, format)?;
        let peeked = peek.read_for_agent(&self.runtime, &self.rights).await?;
        Ok(peeked.into_reply(path, peek.format))
    }

    fn take_slug_to_poke(&self, fields: &mut Map) -> Result<String> {
        let slug =
            take_text(fields, "slug")?.ok_or_else(|| malformed("this tool needs a `slug`"))?;
        self.rights.check(Right::Poke, &slug).map(|()| slug)
    }
}
