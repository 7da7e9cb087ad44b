//! Turns a fence's data into markdown.

use std::sync::Arc;

use crate::budget::{Budget, Claim, Share};
use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::limits::{Limits, MIB};
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::template::{self, Input, Subject};
use crate::value::Flat;

/// A template that needs no more memory or output than this draws nothing on the budget.
const FREE_ROOM: usize = MIB;

impl Scope<'_> {
    /// A call fence that has no table or template of its own is presented as its callee would be.
    pub(in crate::runtime) async fn present(self, outcome: &Outcome) -> Result<String> {
        let mut source = &outcome.source;
        if let Output::Flat(data) = &outcome.output {
            return self.fill_template(source, data.clone()).await;
        }
        let (data, pipeline) = (outcome.data()?, self.runtime().pipeline());
        loop {
            let invocation = self.invocation(source);
            if let Some(table) = source.chart_table(&data, &invocation)? {
                return Ok(table);
            }
            if let Some(table) = pipeline.present_table(&data, &invocation)? {
                return Ok(table);
            }
            if source.has_template() {
                return self
                    .fill_template(source, Arc::new(Flat::from(&*data)))
                    .await;
            }
            match &source.callee {
                Some(callee) => source = callee,
                None => return pipeline.present(&data, &invocation),
            }
        }
    }

    async fn fill_template(self, source: &Source, data: Arc<Flat>) -> Result<String> {
        let config = Arc::new(Flat::from(&source.registers));
        let subject = Subject { data, config };
        let input = Input {
            subject: &subject,
            limits: self.runtime().limits(),
            deadline: self.deadline,
        };
        match template::render_inline(source.node.compiled_template(), &input) {
            Some(text) => Ok(text),
            None => Box::pin(self.render_off_thread(source, subject)).await,
        }
    }

    /// Renders on a thread where a slow template holds up no other request. There it can't wait
    /// for memory, so it starts with little, and starts again with more of the budget if need be.
    async fn render_off_thread(self, source: &Source, subject: Subject) -> Result<String> {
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
