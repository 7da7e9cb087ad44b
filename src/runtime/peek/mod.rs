//! Reads the value at an address.

mod reader;

use std::sync::Arc;

pub(super) use self::reader::Reader;
use super::call::execute::{Input, check_side_effects, place};
use super::call::{DEFAULT_SECTION, Outcome, Source};
use super::scope::{Expansion, RequestState, Scope};
use super::{Level, Runtime, Viewer};
use crate::engines::{Context, Form, Output};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::{json, yaml};
use crate::middleware::Invocation;
use crate::node::{Address, Fence, FenceKind, Place};
use crate::rights::{Right, Rights};
use crate::value::{Map, Value};

/// A request to read an address.
pub(crate) struct Peek {
    pub address: Address,
    pub level: Level,
    pub format: PeekFormat,
}

impl Peek {
    /// From the options of a request, any of which may be left out.
    pub fn new(address: Address, level: Option<&str>, format: Option<&str>) -> Result<Self> {
        Ok(Self {
            level: level.map_or(Ok(Level::default_for(&address.path)), str::parse)?,
            format: format.map_or(Ok(PeekFormat::default()), str::parse)?,
            address,
        })
    }

    /// Reads the address, as a request of its own.
    pub async fn read(&self, runtime: &Runtime, rights: &Rights) -> Result<Peeked> {
        self.read_for(None, runtime, rights).await
    }

    /// Reads the address for an agent's `read` tool, which must change nothing.
    pub async fn read_for_agent(&self, runtime: &Runtime, rights: &Rights) -> Result<Peeked> {
        self.read_for(Some(Viewer::Agent), runtime, rights).await
    }

    async fn read_for(
        &self,
        viewer: Option<Viewer>,
        runtime: &Runtime,
        rights: &Rights,
    ) -> Result<Peeked> {
        // With colons in an address, the node that it resolves to may not be the one that was named.
        rights.check(Right::Peek, &self.address.slug)?;
        let mut request = RequestState::new(runtime);
        request.rights = rights;
        let scope = Scope {
            direct: true,
            viewer,
            ..request.scope(self.level)
        };
        let node = runtime.store().node(&self.address.slug)?;
        match self.formatted(&node, scope).await {
            Ok(value) => Ok(Peeked {
                node,
                value,
                logs: request.take_logs(),
                is_of_file_alone: !request.has_looked_further.into_inner(),
            }),
            Err(error) => Err(request.fail(error)),
        }
    }

    async fn formatted(&self, node: &NodeRef, scope: Scope<'_>) -> Result<Value> {
        let (path, expansion) = (&self.address.path, Expansion::default());
        if self.format == PeekFormat::Markdown
            && self.level > Level::Raw
            && let Ok(Place::Fence { fence, rest, .. }) = node.locate(path)
            && fence.runnable
            && scope.runtime().policy().runs_fences()
            && rest.is_empty()
        {
            let scope = scope.for_fence(fence);
            let outcome = Reader::new(node, &expansion, scope)
                .outcome_of(fence)
                .await?;
            return scope.present(&outcome).await.map(Value::from);
        }
        let value = Reader::new(node, &expansion, scope).value_at(path).await?;
        Ok(match self.format {
            PeekFormat::Json => value,
            PeekFormat::Text => value
                .as_str()
                .map_or_else(|| format!("{value:#}").into(), Value::from),
            PeekFormat::Yaml => yaml::to_string(&value).into(),
            PeekFormat::Markdown => {
                let invocation = Invocation {
                    fence_type: "yaml",
                    is_shell: false,
                    slug: "",
                    section: "",
                    blocks: &Map::new(),
                    content_type: None,
                    limits: scope.runtime().limits(),
                    deadline: scope.deadline,
                };
                scope
                    .runtime()
                    .pipeline()
                    .present(&value, &invocation)?
                    .into()
            }
        })
    }
}

/// The value itself, or the value written out as a string.
#[derive(Debug, Clone, Copy, Default, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = Error, parse_err_fn = not_a_format)]
pub(crate) enum PeekFormat {
    #[default]
    Json,
    Text,
    Yaml,
    Markdown,
}

impl PeekFormat {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

fn not_a_format(text: &str) -> Error {
    let message = format!("`{text}` is not a format: use json, text, yaml or markdown");
    ErrorKind::BadRequest.because(message)
}

pub(crate) struct Peeked {
    pub node: NodeRef,
    pub value: Value,
    pub logs: Vec<String>,
    /// The same file always gives this value.
    pub is_of_file_alone: bool,
}

impl Peeked {
    /// The reply of the HTTP API. `path` is given back as the caller wrote it.
    pub fn into_reply(self, path: &str, format: PeekFormat) -> Value {
        let mut reply = map! {
            "slug" => self.node.slug(),
            "path" => path,
            "value" => self.value,
            "format" => format.name(),
        };
        if !self.logs.is_empty() {
            reply.insert("logs", self.logs);
        }
        reply.into()
    }

    /// The same as JSON. It is written straight out, since a map takes far longer to build.
    pub fn to_json(&self, path: &str, format: PeekFormat) -> Vec<u8> {
        let mut out = Vec::with_capacity(128);
        out.extend_from_slice(br#"{"slug":"#);
        json::write_str(&mut out, self.node.slug());
        out.extend_from_slice(br#","path":"#);
        json::write_str(&mut out, path);
        out.extend_from_slice(br#","value":"#);
        json::write(&mut out, &self.value);
        out.extend_from_slice(br#","format":"#);
        json::write_str(&mut out, format.name());
        if !self.logs.is_empty() {
            out.extend_from_slice(br#","logs":"#);
            json::write(&mut out, &self.logs);
        }
        out.push(b'}');
        out
    }
}

impl Reader<'_> {
    /// Runs a fence that is being read rather than called, once for the whole expansion.
    pub async fn outcome_of(self, fence: &Fence) -> Result<Arc<Outcome>> {
        let Self { node, scope, .. } = self;
        self.note_looking_further();
        let run = self.expansion.run_of(fence.id, scope.registers.is_some());
        if let Some(outcome) = run.get() {
            return outcome.clone();
        }
        if !scope.shows_last_run(node, fence) {
            check_side_effects(node, fence, scope)?;
        }
        // What the fence reads is worked out before its run is claimed: two fences that read each
        // other then find the cycle, where they would have waited for each other.
        let scope = scope.for_fence(fence);
        let reader = Self { scope, ..self };
        let mut registers = match node.config()?.templated {
            true => Box::pin(reader.substituted_registers(Vec::new())).await?,
            false => node
                .bind(node.config()?.value, Vec::new())
                .map_err(|error| place(error, node, fence))?,
        };
        let has_parameters = scope.registers.is_some_and(|own| *own != registers);
        if let Some(own) = scope.registers {
            registers.extend(own.clone().into_entries());
        }
        let body = match fence.kind {
            FenceKind::Code | FenceKind::Other => None,
            _ => Some(reader.body_of(fence).await?),
        };
        let is_fetch = matches!(node.entry(DEFAULT_SECTION), Ok(entry) if entry.id == fence.id);
        let section = match is_fetch {
            true => DEFAULT_SECTION,
            false => fence.label.as_deref().unwrap_or_default(),
        };
        let mut source = Source {
            templated: is_fetch,
            ..Source::new(node, section, fence, registers, Map::new())
        };
        let input = Input {
            body,
            unbuilt: None,
            has_parameters,
        };
        let running = async || {
            let work = scope.run_fence(fence, &mut source, input, Context::NONE, Form::Tree);
            let output = Output::Tree(Box::pin(work).await?.into_value()?);
            Ok(Arc::new(Outcome { output, source }))
        };
        run.get_or_init(running).await.clone()
    }
}
