//! The routes of Oculus's fences. The call token sees only those that run, and never their source.

use std::time::Instant;

use super::Server;
use super::access::Rights;
use super::request::Request;
use super::response::{self, Response};
use crate::error::Result;
use crate::formats::read_options;
use crate::node::{Parameter, split_target};
use crate::runtime::{Call, Intent, Runtime, Shape};
use crate::triggers::metrics::TriggerLabel;
use crate::value::Map;

/// The body of `/api/fences/{id}/execute`.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Execution {
    params: Map,
}

impl Server {
    pub(super) async fn fences(&self, request: &Request<'_>) -> Result<Response> {
        let filters = match request.slug {
            "" => request.options(["slug", "type", "tags"])?,
            slug => {
                self.runtime.store().node(slug)?;
                let [type_name, tags] = request.options(["type", "tags"])?;
                [Some(slug.to_owned()), type_name, tags]
            }
        };
        let only_runnable = !request.rights.may_peek();
        let list = move |runtime: &Runtime| runtime.catalogue().fences(filters, only_runnable);
        let fences = self.runtime.off_thread(list).await?;
        let reply = map! {"count" => fences.len(), "fences" => fences};
        Ok(response::json(&reply.into()))
    }

    pub(super) async fn fence(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        let fence = self.runtime.catalogue().fence(request.slug, false)?;
        Ok(response::json(&fence.with_content().into()))
    }

    pub(super) async fn fence_parameters(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        let may_peek = request.rights.may_peek();
        let fence = self.runtime.catalogue().fence(request.slug, !may_peek)?;
        let mut reply = fence.parameters()?;
        // The example is made of defaults, which such a caller may see only where `params` lists them.
        let node = self.runtime.store().node(split_target(&fence.target()).0)?;
        if !may_peek && node.metadata()?.params.get()?.is_none() {
            reply.insert("example_call", map! {"params" => Map::new()});
        }
        Ok(response::json(&reply.into()))
    }

    pub(super) async fn execute_fence(&self, request: &Request<'_>) -> Result<Response> {
        request.options([])?;
        let target = self.runtime.catalogue().fence(request.slug, true)?.target();
        let call = Call {
            intent: match request.rights {
                Rights::Full => Intent::CallOrPersist,
                _ => Intent::Call,
            },
            shape: Shape::Json,
            ..Call::new(&target, Parameter::all_of(parameters(request)?))
        };
        let started = Instant::now();
        let outcome = call.run(&self.runtime).await;
        self.metrics
            .count(&target, TriggerLabel::Api, started, &outcome);
        Ok(response::of_call(&outcome?))
    }
}

fn parameters(request: &Request<'_>) -> Result<Map> {
    if request.body.trim_ascii().is_empty() {
        return Ok(Map::new());
    }
    let fields = request.json_map()?;
    let body: Execution = read_options("this route", &fields)
        .map_err(|error| error.with_hint(r#"send the parameters as {"params": {…}}"#))?;
    Ok(body.params)
}
