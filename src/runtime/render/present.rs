//! Turns a fence's data into markdown.

use std::sync::Arc;

use crate::budget::{Budget, Claim, Share};
use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::limits::{Limits, MIB};
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::template::{self, Input, Subject};
use crate::value::{Map, Value};

/// A template that needs no more memory or output than this draws nothing on the budget.
const FREE_ROOM: usize = MIB;

/// A result, and which of its sources has the template that shows it.
struct Templated {
    /// Its output is a tree.
    outcome: Arc<Outcome>,
    depth: usize,
}

impl Subject for Templated {
    fn data(&self) -> &Value {
        static NULL: Value = Value::Null;
        match &self.outcome.output {
            Output::Tree(data) => data,
            Output::Json(_) => &NULL,
        }
    }

    fn config(&self) -> &Map {
        let source = self.outcome.sources().nth(self.depth);
        &source.unwrap_or(&self.outcome.source).registers
    }
}

impl Scope<'_> {
    /// A call fence that has no table or template of its own is presented as its callee would be.
    pub(in crate::runtime) async fn present(self, outcome: &Arc<Outcome>) -> Result<String> {
        let outcome = match outcome.output {
            Output::Tree(_) => outcome.clone(),
            Output::Json(_) => Arc::new(Outcome {
                output: Output::Tree(outcome.data()?.into_owned()),
                source: outcome.source.clone(),
            }),
        };
        let data = outcome.data()?;
        let (mut source, mut depth) = (&outcome.source, 0);
        loop {
            let invocation = self.invocation(source);
            if let Some(table) = source.chart_table(&data, &invocation)? {
                return Ok(table);
            }
            if let Some(table) = self
                .runtime()
                .pipeline()
                .present_table(&data, &invocation)?
            {
                return Ok(table);
            }
            // A compiled template shows that there is one, without a search of the node.
            if (source.templated && source.node.compiled_template().get().is_some())
                || source.has_template()
            {
                let outcome = outcome.clone();
                let subject: Arc<dyn Subject> = Arc::new(Templated { outcome, depth });
                let input = Input {
                    subject: &subject,
                    limits: self.runtime().limits(),
                    deadline: self.deadline,
                };
                return match template::render_inline(source.node.compiled_template(), &input) {
                    Some(text) => Ok(text),
                    None => Box::pin(self.render_off_thread(source, subject)).await,
                };
            }
            match &source.callee {
                Some(callee) => (source, depth) = (callee, depth + 1),
                None => return self.runtime().pipeline().present(&data, &invocation),
            }
        }
    }

    /// Renders on a thread where a slow template holds up no other request. There it can't wait
    /// for memory, so it starts with little, and starts again with more of the budget if need be.
    async fn render_off_thread(self, source: &Source, subject: Arc<dyn Subject>) -> Result<String> {
        let (whole, deadline) = (self.runtime().limits(), self.deadline);
        let filling = async {
            let mut room = FREE_ROOM;
            loop {
                let limits = Limits {
                    lua_memory: whole.lua_memory.min(room),
                    output_size: whole.output_size.min(room),
                    ..*whole
                };
                let mut share = Share::default();
                if room > FREE_ROOM {
                    let bytes = limits.lua_memory.saturating_add(limits.output_size);
                    let (budget, patience) = (Budget::of(whole), whole.timeout / 2);
                    share.grow(bytes, budget, Claim::Work, patience).await?;
                }
                let (node, subject) = (source.node.clone(), subject.clone());
                let attempt = tokio::task::spawn_blocking(move || {
                    let _held_meanwhile = share;
                    let input = Input {
                        subject: &subject,
                        limits: &limits,
                        deadline,
                    };
                    let fill = |source| template::render(&source, node.compiled_template(), &input);
                    node.template().map_or(Ok(String::new()), fill)
                });
                let crashed = |_| Err(ErrorKind::FenceError.because("the template engine failed"));
                let has_more = room < whole.lua_memory.max(whole.output_size);
                match attempt.await.unwrap_or_else(crashed) {
                    Err(error) if error.kind() == ErrorKind::Limit && has_more => {
                        room = room.saturating_mul(8);
                    }
                    outcome => return outcome,
                }
            }
        };
        let filled = self.within(filling).await;
        filled.map_err(|error| error.in_node(source.node.slug()))
    }
}
