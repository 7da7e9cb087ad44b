//! Turns a fence's data into markdown.

use std::borrow::Cow;
use std::sync::Arc;

use crate::budget::{Budget, Claim, Share};
use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::limits::{Limits, MIB};
use crate::runtime::Runtime;
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::system::tasks;
use crate::template::{self, Input};
use crate::value::Value;

/// A template that needs no more memory or output than this draws nothing on the budget.
const FREE_ROOM: usize = MIB;

impl Runtime {
    /// A call fence that has no table or template of its own is presented as its callee would be.
    pub(in crate::runtime) async fn present(
        &self,
        outcome: &Outcome,
        scope: Scope<'_>,
    ) -> Result<String> {
        let data = match &outcome.output {
            Output::Tree(data) => Cow::Borrowed(data),
            encoded => Cow::Owned(encoded.clone().into_value()?),
        };
        let mut source = &outcome.source;
        loop {
            let invocation = self.invocation(source, scope);
            if let Some(table) = source.chart_table(&data, &invocation)? {
                return Ok(table);
            }
            if let Some(table) = self.0.pipeline.present_table(&data, &invocation)? {
                return Ok(table);
            }
            if source.templated {
                let input = Input {
                    data: &data,
                    config: &source.registers,
                    limits: self.limits(),
                    deadline: scope.deadline,
                };
                if let Some(text) =
                    template::render_briefly(source.node.compiled_template(), &input)
                {
                    return Ok(text);
                }
                if source.node.template().is_some() {
                    return Box::pin(self.fill_template(source, data.into_owned(), scope)).await;
                }
            }
            match &source.callee {
                Some(callee) => source = callee,
                None => return self.0.pipeline.present(&data, &invocation),
            }
        }
    }

    /// Renders on a thread where a slow template holds up no other request. There it can't wait
    /// for memory, so it starts with little, and starts again with more of the budget if need be.
    async fn fill_template(
        &self,
        source: &Source,
        data: Value,
        scope: Scope<'_>,
    ) -> Result<String> {
        let given = Arc::new((source.node.clone(), data, source.registers.clone()));
        let (whole, deadline) = (self.limits(), scope.deadline);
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
                let given = given.clone();
                let attempt = tasks::spawn_blocking(move || {
                    let (_held_meanwhile, (node, data, config)) = (share, &*given);
                    let input = Input {
                        data,
                        config,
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
        let filled = scope.within(filling).await;
        filled.map_err(|error| error.in_node(source.node.slug()))
    }
}
