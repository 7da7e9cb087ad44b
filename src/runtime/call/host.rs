//! Answers what a running fence asks for.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::engines::{Host, Request};
use crate::error::Result;
use crate::node::{Address, Module, Parameter};
use crate::runtime::peek::Reader;
use crate::runtime::scope::{Expansion, Scope};
use crate::runtime::{Call, Poke};
use crate::value::{Map, Value};

pub(super) struct FenceHost<'a> {
    pub slug: &'a str,
    pub scope: Scope<'a>,
}

impl Host for FenceHost<'_> {
    fn ask(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        match request {
            // The commonest request has a future of its own, which is smaller.
            Request::Call { target, params } => Box::pin(self.call(target, params)),
            request => Box::pin(self.answer(request)),
        }
    }

    fn module(&self, name: &str) -> Result<Arc<Module>> {
        self.scope.session.runtime.module(name)
    }
}

impl FenceHost<'_> {
    /// Code may recurse on purpose, so the trail that finds cycles starts afresh.
    fn inner_scope(&self) -> Result<Scope<'_>> {
        let inner = Scope {
            nested: true,
            registers: None,
            trail: None,
            ..self.scope
        };
        inner.deeper()
    }

    async fn call(&self, target: String, params: Map) -> Result<Value> {
        let (runtime, target) = (self.scope.session.runtime, qualify(&target, self.slug));
        let call = Call::new(&target, Parameter::all_of(params));
        match runtime.call_within(call, self.inner_scope()?).await? {
            (_, Some(markdown)) => Ok(markdown.into()),
            (outcome, None) => outcome.output.into_value(),
        }
    }

    async fn answer(&self, request: Request) -> Result<Value> {
        let (runtime, slug, scope) = (self.scope.session.runtime, self.slug, self.scope);
        match request {
            Request::Call { .. } => self.ask(request).await,
            Request::Peek(address) => {
                let address = Address::parse(&qualify(&address, slug))?;
                let node = runtime.0.store.node(&address.slug)?;
                let scope = Scope {
                    explicit: false,
                    ..self.inner_scope()?
                };
                Reader::new(&node, &Expansion::default(), scope)
                    .value_at(&address.path)
                    .await
            }
            Request::Poke {
                address,
                value,
                options,
            } => {
                let write = Poke::from_options(value, options)?.at(&qualify(&address, slug))?;
                Ok(runtime.poke_within(write, scope).await?.sum.into())
            }
            Request::Find(words, options) => {
                let options = options
                    .into_entries()
                    .map(|(key, it)| (key.as_ref().to_owned(), it));
                let fields = options.chain([("q".to_owned(), words)]).collect();
                Box::pin(scope.within(runtime.find(fields))).await
            }
            Request::StartRun {
                target,
                params,
                options,
            } => Box::pin(runtime.start_run(&qualify(&target, slug), params, options, scope)).await,
            Request::Publish {
                topic,
                payload,
                options,
            } => Box::pin(runtime.publish(topic, payload, options, scope)).await,
            Request::GetRun(id) => Box::pin(runtime.find_run(&id)).await,
            Request::Alert { key, problem } => {
                Box::pin(runtime.count_for_alert(slug, key, problem, scope)).await
            }
            Request::ListNodes => Ok(runtime.slugs().into()),
            Request::NodeExists(slug) => Ok(runtime.0.store.exists(&slug).into()),
        }
    }
}

/// `:path` means this node.
pub(in crate::runtime) fn qualify<'a>(address: &'a str, own_slug: &str) -> Cow<'a, str> {
    match address.starts_with(':') {
        true => format!("{own_slug}{address}").into(),
        false => address.into(),
    }
}
