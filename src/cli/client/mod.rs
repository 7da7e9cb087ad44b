//! What commands ask of the nodes, in this process or through `--server`.

mod changes;
mod remote;
mod runs;

use super::Settings;
use crate::error::{Error, Result};
use crate::formats::json;
use crate::node::{Address, Parameter, check_slug, split_address, split_target};
use crate::rights::Rights;
use crate::runtime::{Batch, By, Call, Level, Page, Parameters, Peek, PeekFormat, Runtime, Shape};
use crate::tools::bench::{self, Load, Measurement, Subject};
use crate::value::{Map, Value};
pub(super) use remote::Remote;
use remote::{json_of, text_of};

/// Where a method gives a `Value`, that is the reply of the HTTP API.
pub(super) enum Client {
    Local(Runtime),
    Remote(Remote),
}

pub(super) enum Called {
    Envelope(Vec<u8>),
    Markdown(Markdown),
}

/// A server sends no logs with markdown, and of a page's errors only their count.
#[derive(Default)]
pub(super) struct Markdown {
    pub text: String,
    pub logs: Vec<String>,
    pub errors: Vec<Error>,
    pub remote_error_count: Option<String>,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self> {
        match &settings.server {
            Some(url) => Remote::new(url, settings).map(Self::Remote),
            None => settings.runtime().map(Self::Local),
        }
    }

    pub async fn call(&self, target: &str, mut params: Parameters) -> Result<Called> {
        let (text, logs) = match self {
            Self::Local(runtime) => {
                let mut call = Call::new(target, params);
                call.shape = Shape::Json;
                let reply = call.run(runtime).await?;
                match reply.markdown() {
                    Some(text) => (text.to_owned(), reply.logs().to_vec()),
                    None => return Ok(Called::Envelope(reply.to_json())),
                }
            }
            Self::Remote(server) => {
                if server.persist {
                    params.push(("_persist".into(), Parameter::Text("true".to_owned())));
                }
                let reply = server.call(target, params).await?;
                match reply.header("content-type") {
                    Some(kind) if kind.starts_with("text/markdown") => {
                        (text_of(&reply), Vec::new())
                    }
                    _ => return Ok(Called::Envelope(reply.body.to_vec())),
                }
            }
        };
        Ok(Called::Markdown(Markdown {
            text,
            logs,
            ..Markdown::default()
        }))
    }

    /// The slug and the path. A server is asked for its slugs if a colon may be part of one.
    pub async fn split_address<'a>(
        &self,
        address: &'a str,
        has_path: bool,
    ) -> Result<(&'a str, &'a str)> {
        let colons = address.split('[').next().unwrap_or_default().matches(':');
        Ok(match self {
            Self::Local(runtime) => runtime.store().split_address(address),
            Self::Remote(_) if colons.count() <= usize::from(has_path) => split_target(address),
            Self::Remote(server) => {
                let listing = server.listing().await?;
                let slugs = || {
                    listing
                        .items("nodes")
                        .iter()
                        .filter_map(|it| it.get("slug"))
                };
                split_address(address, |slug| slugs().any(|it| it.as_str() == Some(slug)))
            }
        })
    }

    pub async fn peek(
        &self,
        address: &str,
        level: Option<Level>,
        format: PeekFormat,
    ) -> Result<Value> {
        let (slug, path) = match self {
            Self::Local(runtime) => runtime.store().split_address(address),
            // The server joins the two, and divides them again by its own slugs.
            Self::Remote(_) => split_target(address),
        };
        let path = if path.is_empty() { "content" } else { path };
        match self {
            Self::Local(runtime) => {
                let peek = Peek::new(
                    Address::new(slug, path)?,
                    level.map(Level::name),
                    Some(format.name()),
                )?;
                Ok(peek
                    .read(runtime, &Rights::ALL)
                    .await?
                    .into_reply(path, format))
            }
            Self::Remote(server) => {
                let mut query = vec![("path", path), ("format", format.name())];
                query.extend(level.map(|level| ("level", level.name())));
                json_of(&server.send("peek", slug, &query, None).await?)
            }
        }
    }

    /// `fields` are those of the route's body, here and for an undo.
    pub async fn poke(&self, slug: &str, fields: Map) -> Result<Value> {
        // Read in either case, since a slug with a fault would make another URL.
        let batch = Batch::read(slug, fields.clone(), By::Command, false)?;
        match self {
            Self::Local(runtime) => Ok(runtime.pokes().apply_batch(batch).await?.into()),
            Self::Remote(server) => server.write("poke", slug, fields).await,
        }
    }

    pub async fn undo(&self, slug: &str, fields: Map) -> Result<Value> {
        match self {
            Self::Local(runtime) => Ok(runtime
                .pokes()
                .undo(slug, fields, By::Command, &Rights::ALL)
                .await?
                .into()),
            Self::Remote(server) => server.write("undo", slug, fields).await,
        }
    }

    pub async fn move_node(&self, slug: &str, fields: Map) -> Result<Value> {
        check_slug(slug)?;
        match self {
            Self::Local(runtime) => Ok(runtime
                .pokes()
                .move_node(slug, fields, By::Command, &Rights::ALL)
                .await?
                .into()),
            Self::Remote(server) => server.write("move", slug, fields).await,
        }
    }

    pub async fn remove_node(&self, slug: &str, is_dry_run: bool) -> Result<Value> {
        check_slug(slug)?;
        match self {
            Self::Local(runtime) => {
                let (pokes, fields) = (runtime.pokes(), map! {"dry_run" => is_dry_run});
                Ok((pokes.remove_node(slug, fields, By::Command, &Rights::ALL))
                    .await?
                    .into())
            }
            Self::Remote(server) => server.remove(slug, is_dry_run).await,
        }
    }

    pub async fn history(&self, query: [Option<String>; 4]) -> Result<Value> {
        match self {
            Self::Local(runtime) => {
                Ok(map! {"history" => runtime.pokes().history(query, &Rights::ALL).await?}.into())
            }
            Self::Remote(server) => {
                let keys = ["slug", "by", "since", "limit"];
                server.list("history", keys, &query).await
            }
        }
    }

    pub async fn page(&self, slug: &str, level: Level) -> Result<Markdown> {
        let mut shown = Markdown::default();
        match self {
            Self::Local(runtime) => {
                let page = runtime.render(slug, level).await?;
                shown.text = page.text().to_owned();
                (shown.logs, shown.errors) = (page.logs().to_vec(), page.errors().to_vec());
            }
            Self::Remote(server) => {
                let query = [("level", level.name())];
                let reply = server.send("node", slug, &query, None).await?;
                shown.text = text_of(&reply);
                shown.remote_error_count = reply.header(Page::FAILURES_HEADER).map(String::from);
            }
        }
        Ok(shown)
    }

    pub async fn listing(&self) -> Result<Value> {
        match self {
            Self::Local(runtime) => Ok(runtime.catalogue().listing().await),
            Self::Remote(server) => server.listing().await,
        }
    }

    pub async fn find(&self, query: &[(&str, &str)]) -> Result<Value> {
        match self {
            Self::Local(runtime) => {
                let fields = query.iter().map(|&(key, text)| (key.into(), text.into()));
                runtime
                    .catalogue()
                    .find_reply(fields.collect(), &Rights::ALL)
                    .await
            }
            Self::Remote(server) => json_of(&server.send("find", "", query, None).await?),
        }
    }

    /// The data of one call, made as `measure` makes it.
    pub async fn sample(&self, target: &str, params: Parameters) -> Result<Value> {
        let params = self.for_timing(target, params).await?;
        match self {
            Self::Local(runtime) => {
                let reply = bench::call_here(runtime, target, &params).await?;
                // Through JSON, as a server's would come, so that a datetime equals its text.
                json::parse(reply.try_into_data()?.to_string().as_bytes(), usize::MAX)
            }
            Self::Remote(server) => {
                let reply = json_of(&server.call(target, params).await?)?;
                Ok(reply.get("data").cloned().unwrap_or_default())
            }
        }
    }

    /// Times one call, made again and again. Only a local one can be profiled.
    pub async fn measure(
        self,
        target: String,
        params: Parameters,
        load: Load,
        is_profiled: bool,
    ) -> Result<Measurement> {
        let params = self.for_timing(&target, params).await?;
        let runtime = match &self {
            Self::Local(runtime) => Some(runtime.clone()),
            Self::Remote(_) => None,
        };
        let profiled = runtime.as_ref().filter(|_| is_profiled);
        let measured = bench::measure(Repeated(self, target, params), load, profiled).await;
        if let Some(runtime) = runtime {
            runtime.shutdown().await;
        }
        measured
    }

    /// Keeps a timed call from changing anything on a server.
    async fn for_timing(&self, target: &str, mut params: Parameters) -> Result<Parameters> {
        if let Self::Remote(server) = self {
            server.refuse_side_effects(target).await?;
            params.push(("_persist".into(), Parameter::Value(false.into())));
        }
        Ok(params)
    }

    pub async fn shutdown(self) {
        if let Self::Local(runtime) = self {
            runtime.shutdown().await;
        }
    }
}

/// A call to be timed: its client, its target and its parameters.
struct Repeated(Client, String, Parameters);

impl Subject for Repeated {
    async fn call(&self) -> Result<()> {
        let Self(client, target, params) = self;
        match client {
            Client::Local(runtime) => bench::call_here(runtime, target, params).await.map(drop),
            Client::Remote(server) => server.call(target, params.clone()).await.map(drop),
        }
    }
}
