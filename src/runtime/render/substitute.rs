//! `${slug:path}` in the strings of a fence.

use std::collections::HashSet;

use futures_util::future::BoxFuture;

use crate::error::{Error, ErrorKind, Result};
use crate::formats::percent;
use crate::node::interpolation::{self, Mark, Part};
use crate::node::{Address, Fence, FenceKind};
use crate::runtime::call::execute::place;
use crate::runtime::call::parameters::Parameters;
use crate::runtime::peek::Reader;
use crate::runtime::scope::Scope;
use crate::value::{Map, Value};

/// What each substitution or include inside another counts towards the output limit, so that a
/// tree of them that expands to nothing still ends.
const NESTED_COST: usize = 256;

/// Substitutes into the strings of one fence.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct Substituter<'a> {
    reader: Reader<'a>,
    line: usize,
    /// Whether `${env:NAME}` reads a variable; elsewhere it stays as it is.
    reads_env: bool,
}

impl Substituter<'_> {
    /// Replaces the strings in the value, at any depth. What is put in is not looked at again.
    pub async fn value(self, value: &mut Value) -> Result<()> {
        for text in interpolation::templated_mut(value) {
            let replaced = self.string(&text.to_text(), false).await?;
            *text = replaced;
        }
        Ok(())
    }

    /// A string that is one substitution and nothing else gives that value, of whatever type.
    pub async fn string(self, text: &str, is_url: bool) -> Result<Value> {
        let here = |error: Error| error.at(self.reader.node.slug(), self.line);
        let parts = interpolation::split(text);
        let mut joined = String::new();
        let mut encoded_at = Vec::new();
        for part in &parts {
            let found = match part {
                Part::Live(_, Mark::Address(address)) => self.reader.look_up(address).await,
                Part::Live(_, Mark::Env(name)) if self.reads_env => {
                    self.variable(name).map(Value::from)
                }
                Part::Live(text, _) | Part::Text(text) => {
                    joined.push_str(text);
                    continue;
                }
            };
            let value = found.map_err(here)?;
            if parts.len() == 1 {
                return Ok(value);
            }
            if is_url && !joined.is_empty() {
                encoded_at.push(joined.len());
                joined.push_str(&percent::encode(&*value.to_text()));
            } else {
                joined.push_str(&value.to_text());
            }
        }
        if is_url {
            percent::refuse_dot_segments(&joined, &encoded_at).map_err(here)?;
        }
        Ok(joined.into())
    }

    fn variable(self, name: &str) -> Result<String> {
        let Reader { runtime, scope, .. } = self.reader;
        let Some(value) = runtime.0.services.permissions.variable(name)? else {
            return Err(ErrorKind::NotFound.because(format!("the variable `{name}` is not set")));
        };
        scope.request.learn_secrets(|secrets| secrets.add(&value));
        Ok(value)
    }
}

impl<'a> Reader<'a> {
    /// The value of one `${…}` that stands in the node.
    pub fn look_up(self, address: &'a Address) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            // Other programs write `${a:b:c}` too, so it is text unless there is such a node.
            if address.slug.contains(':') && !self.runtime.store().exists(&address.slug) {
                self.note_looking_further();
                return Ok(format!("${{{address}}}").into());
            }
            let (target, registers) = match address.slug.is_empty() {
                true => (self.node.clone(), self.scope.registers),
                false => (self.runtime.store().node(&address.slug)?, None),
            };
            if !address.slug.is_empty() {
                self.note_looking_further();
            }
            let name = format!("{}:{}", target.slug(), address.path);
            let step = self.scope.step(&name)?;
            let scope = Scope {
                trail: Some(&step),
                registers,
                ..self.descend().await?
            };
            let inner = Reader::new(&target, self.expansion, scope);
            let value = inner.value_at(&address.path).await?;
            self.spend(value.footprint())?;
            Ok(value)
        })
    }

    /// The scope of a substitution or an include.
    pub async fn descend(self) -> Result<Scope<'a>> {
        if self.scope.trail.is_some_and(|step| step.outer.is_some()) {
            self.spend(NESTED_COST)?;
        }
        tokio::task::coop::consume_budget().await;
        Ok(Scope {
            explicit: false,
            ..self.scope.deeper()?
        })
    }

    /// With these registers in place of the stored `config`.
    pub fn seeing(mut self, registers: Option<&'a Map>) -> Self {
        self.scope.registers = registers;
        self
    }

    pub fn substituter(self, line: usize) -> Substituter<'a> {
        Substituter {
            reader: self,
            line,
            reads_env: false,
        }
    }

    /// The YAML of a call or a request, substituted into.
    pub async fn body_of(self, fence: &Fence) -> Result<Value> {
        let data = (self.node.data(fence)).map_err(|error| place(error, self.node, fence))?;
        let mut body = data.value.clone();
        if !data.templated {
            return Ok(body);
        }
        let substituter = Substituter {
            reads_env: fence.kind == FenceKind::Request,
            ..self.substituter(fence.line)
        };
        let url = match (&mut body, fence.url_key()) {
            (Value::Map(request), Some(key)) => request.remove(key).map(|url| (key, url)),
            _ => None,
        };
        substituter.value(&mut body).await?;
        if let (Some((key, url)), Value::Map(request)) = (url, &mut body) {
            match url {
                Value::String(text) => request.insert(key, substituter.string(&text, true).await?),
                other => request.insert(key, other),
            };
        }
        Ok(body)
    }

    /// The registers of a node whose `config` has substitutions. Parameters are never substituted
    /// into, but a default that reads `${:config.x}` sees the parameter `x`.
    pub async fn substituted_registers(self, given: Parameters) -> Result<Map> {
        let (node, config) = (self.node, self.node.config()?);
        let replaced: HashSet<&str> = given.iter().map(|(key, _)| key.as_str()).collect();
        let parents = replaced.iter().filter_map(|key| key.split('.').next());
        let touched: HashSet<&str> = parents.chain(replaced.iter().copied()).collect();

        // These defaults only give their parameters a type, so one that fails is no fault yet.
        let mut defaults = config.value.clone();
        let substituter = self.seeing(None).substituter(config.line);
        for (key, written) in config.value.iter().filter(|it| touched.contains(it.0)) {
            let mut value = written.clone();
            if substituter.value(&mut value).await.is_ok() {
                defaults.insert(key, value);
            }
        }
        let bound = node.bind(&defaults, given.clone())?.into_entries();
        let parameters: Map = bound.filter(|it| touched.contains(it.0.as_ref())).collect();

        let registers = (!given.is_empty()).then_some(&parameters);
        let substituter = self.seeing(registers).substituter(config.line);
        for (key, written) in config.value.iter().filter(|it| !replaced.contains(it.0)) {
            let mut value = written.clone();
            substituter.value(&mut value).await?;
            defaults.insert(key, value);
        }
        node.bind(&defaults, given)
    }
}
