//! The routes of Oculus's fences. A key that may only call sees just those that run, and never their source.

use std::time::Instant;

use super::Server;
use super::openapi::schema::{Schema, string};
use super::query::query;
use super::request::Request;
use super::response::{self, Response};
use crate::error::Result;
use crate::formats::read_options;
use crate::node::Parameter;
use crate::rights::Right;
use crate::runtime::{Call, Runtime, Shape, slug_of_fence};
use crate::triggers::metrics::TriggerLabel;
use crate::value::Map;

/// The body of `/api/fences/{id}/execute`.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Execution {
    params: Map,
}

query! {
    pub(super) struct FencesQuery {
        slug: Option<String> = string(),
        r#type: Option<String> = string(),
        tags: Option<String> = tags(),
    }
}

query! {
    pub(super) struct NodeFencesQuery {
        r#type: Option<String> = string(),
        tags: Option<String> = tags(),
    }
}

fn tags() -> Schema {
    string().about("With commas; all must be set")
}

impl Server {
    pub(super) async fn fences_of_node(
        &self,
        request: &Request<'_>,
        query: NodeFencesQuery,
    ) -> Result<Response> {
        self.runtime.store().node(request.slug)?;
        let query = FencesQuery {
            slug: Some(request.slug.to_owned()),
            r#type: query.r#type,
            tags: query.tags,
        };
        self.fences(request, query).await
    }

    pub(super) async fn fences(
        &self,
        request: &Request<'_>,
        query: FencesQuery,
    ) -> Result<Response> {
        let (filters, rights) = (
            [query.slug, query.r#type, query.tags],
            request.rights.clone(),
        );
        let list = move |runtime: &Runtime| runtime.catalogue().fences(filters, &rights);
        let fences = self.runtime.off_thread(list).await?;
        let reply = map! {"count" => fences.len(), "fences" => fences};
        Ok(response::json(&reply.into()))
    }

    pub(super) async fn fence(&self, request: &Request<'_>) -> Result<Response> {
        let fence = self.runtime.catalogue().fence(request.slug, false)?;
        Ok(response::json(&fence.with_content().into()))
    }

    pub(super) async fn fence_parameters(&self, request: &Request<'_>) -> Result<Response> {
        let slug = slug_of_fence(request.slug).unwrap_or_default();
        let may_peek = request.rights.may(Right::Peek, slug);
        let fence = self.runtime.catalogue().fence(request.slug, !may_peek)?;
        let mut reply = fence.parameters()?;
        // The example is made of defaults, which such a caller may see only where `params` lists them.
        let node = self.runtime.store().node(slug)?;
        if !may_peek && node.metadata()?.params.get()?.is_none() {
            reply.insert("example_call", map! {"params" => Map::new()});
        }
        Ok(response::json(&reply.into()))
    }

    pub(super) async fn execute_fence(&self, request: &Request<'_>) -> Result<Response> {
        let target = self.runtime.catalogue().fence(request.slug, true)?.target();
        self.authorize_call(&target, request.rights)?;
        let call = Call {
            intent: request.explicit_intent(),
            rights: request.rights,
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
