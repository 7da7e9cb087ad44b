//! Gives the value of each kind of place in a node.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::engines::Output;
use crate::error::Result;
use crate::folder::NodeRef;
use crate::formats::{Step, descend};
use crate::node::{Fence, FenceKind, Listing, Path, Place};
use crate::rights::Rights;
use crate::runtime::scope::{Expansion, Scope};
use crate::runtime::{Level, Runtime, View};
use crate::value::Value;

/// A node as one request sees it: the context of its peeks, pages and substitutions.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct Reader<'a> {
    pub runtime: &'a Runtime,
    pub node: &'a NodeRef,
    pub expansion: &'a Expansion,
    pub scope: Scope<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(node: &'a NodeRef, expansion: &'a Expansion, scope: Scope<'a>) -> Self {
        Self {
            runtime: scope.runtime(),
            node,
            expansion,
            scope,
        }
    }

    pub async fn value_at(self, path: &Path) -> Result<Value> {
        let value = async { self.place(self.node.locate(path)?).await };
        value.await.map_err(|error| error.in_node(self.node.slug()))
    }

    /// Notes that the value can change while the node's file doesn't.
    pub fn note_looking_further(self) {
        self.scope.request.has_looked_further.store(true, Relaxed);
    }

    /// Counts bytes towards the output limit.
    pub fn spend(self, bytes: usize) -> Result<()> {
        self.expansion
            .spend(bytes, self.runtime.limits().output_size)
    }

    async fn place(self, place: Place<'_>) -> Result<Value> {
        let Self { runtime, node, .. } = self;
        let inside = |value: &Value, rest: &[Step]| descend(value, rest).cloned();
        if !place.is_in_text() {
            self.note_looking_further();
        }
        match place {
            Place::Document => self.markdown(0..node.text().len()).await,
            Place::ConfigText(..) if self.scope.registers.is_some() => {
                self.config(&[Step::Key("text".to_owned())]).await
            }
            Place::Markdown(span) | Place::ConfigText(span) => self.markdown(span).await,
            Place::Meta(rest) => inside(&node.metadata()?.written.clone().into(), &rest),
            Place::Last(rest) => inside(&Box::pin(runtime.runs().last(node)).await?, &rest),
            Place::Runs(rest) => {
                let runs: Result<Value> = Box::pin(runtime.runs().of_node(node.slug())).await;
                inside(&runs?, &rest)
            }
            Place::History(rest) => {
                let listing =
                    Box::pin(runtime.pokes().history_of(node.slug(), self.scope.deadline));
                inside(&listing.await?, &rest)
            }
            Place::Links(rest) => {
                // What a node itself reads is not narrowed.
                let rights = match self.scope.depth {
                    0 => self.scope.request.rights,
                    _ => &Rights::ALL,
                };
                let links = Box::pin(runtime.catalogue().links_of(
                    node,
                    rights,
                    rest.first(),
                    self.scope.deadline,
                ));
                inside(&links.await?, &rest)
            }
            Place::Outline(rest) => inside(&node.outline(), &rest),
            Place::Listing(listing, rest) if self.scope.is_public => {
                let listing = Box::new(listing.without_comments());
                Box::pin(self.listing(&listing, &rest)).await
            }
            Place::Listing(listing, rest) => Box::pin(self.listing(&listing, &rest)).await,
            Place::Config(rest) => self.config(&rest).await,
            Place::Fence {
                fence,
                rest,
                or_text,
            } => match (self.fence(fence, &rest).await?, or_text) {
                (Err(_), Some(span)) => self.markdown(span).await,
                (found, _) => found,
            },
        }
    }

    async fn markdown(self, span: Range<usize>) -> Result<Value> {
        let view = View {
            level: self.scope.level,
            ..View::default()
        };
        let page = self.render_span(span, view).await?;
        page.into_whole_text().map(Value::from)
    }

    async fn listing(self, listing: &Listing<'_>, steps: &[Step]) -> Result<Value> {
        let (name, rest) = steps.split_at(1);
        if let Some(fence) = listing.value_fence
            && let Ok(result) = self.fence(fence, name).await?
        {
            return descend(&result, rest).cloned();
        }
        let (value, rest) = listing.narrowed(rest, self.scope.level == Level::Raw)?;
        let templated = !crate::node::interpolation::templated(&value).is_empty();
        self.data(&value, templated, listing.line(), &rest).await?
    }

    async fn config(self, rest: &[Step]) -> Result<Value> {
        let config = match self.scope.level {
            Level::Raw => self.node.stored_config()?,
            _ => self.node.config()?,
        };
        if self.node.has_overrides() {
            self.note_looking_further();
        }
        let Some((Step::Key(key), below)) = rest.split_first() else {
            let stored = config.value.clone().into();
            let whole = self.data(&stored, config.templated, config.line, rest);
            let mut whole = whole.await??;
            if let (Value::Map(whole), Some(registers)) = (&mut whole, self.scope.registers) {
                whole.extend(registers.clone().into_entries());
            }
            return Ok(whole);
        };
        if let Some(register) = self.scope.registers.and_then(|all| all.get(key)) {
            return descend(register, below).cloned();
        }
        match config.value.get(key) {
            Some(stored) => {
                self.data(stored, config.templated, config.line, below)
                    .await?
            }
            None => descend(&config.value.clone().into(), rest).cloned(),
        }
    }

    /// The outer error is the fence's own; the inner one says that `rest` is not in its value.
    async fn fence(self, fence: &Fence, rest: &[Step]) -> Result<Result<Value>> {
        let Self { node, scope, .. } = self;
        if matches!(fence.kind, FenceKind::Data) {
            let data = node.data(fence)?;
            return self.data(data.value, data.templated, data.line, rest).await;
        }
        // A substitution is refused instead, or it could put the source on a public page.
        let is_only_read = scope.direct && !self.runtime.policy().runs_fences();
        if fence.runnable && scope.level > Level::Raw && !is_only_read {
            let outcome = self.outcome_of(fence).await?;
            return Ok(match &outcome.output {
                Output::Tree(data) => descend(data, rest).cloned(),
                json => descend(&json.clone().into_value()?, rest).cloned(),
            });
        }
        let source = fence.body.strip_suffix('\n').unwrap_or(&fence.body);
        let source = match fence.substitutes_text() && scope.level > Level::Raw {
            true => self.substituter(fence.line).string(source, false).await?,
            false => source.into(),
        };
        Ok(descend(&source, rest).cloned())
    }

    /// Substitutes only into the part that is read, so that one key may refer to another.
    async fn data(
        self,
        value: &Value,
        templated: bool,
        line: usize,
        rest: &[Step],
    ) -> Result<Result<Value>> {
        if !templated || self.scope.level == Level::Raw {
            return Ok(descend(value, rest).cloned());
        }
        let (mut value, mut rest) = (value, rest);
        while let (Value::Map(_) | Value::List(_), Some((step, below))) =
            (value, rest.split_first())
        {
            match descend(value, std::slice::from_ref(step)) {
                Ok(inner) => (value, rest) = (inner, below),
                Err(missing) => return Ok(Err(missing)),
            }
        }
        let mut value = value.clone();
        self.substituter(line).value(&mut value).await?;
        Ok(if rest.is_empty() {
            Ok(value)
        } else {
            descend(&value, rest).cloned()
        })
    }
}
