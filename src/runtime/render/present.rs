//! Turns a fence's data into markdown.

use std::borrow::Cow;

use crate::engines::Output;
use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;
use crate::runtime::call::{Outcome, Source};
use crate::runtime::scope::Scope;
use crate::template::{self, Input};
use crate::value::Value;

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

    /// Renders on a thread where a slow template holds up no other request.
    async fn fill_template(
        &self,
        source: &Source,
        data: Value,
        scope: Scope<'_>,
    ) -> Result<String> {
        let (node, config) = (source.node.clone(), source.registers.clone());
        let (limits, deadline) = (self.limits().clone(), scope.deadline);
        let filling = tokio::task::spawn_blocking(move || {
            let input = Input {
                data: &data,
                config: &config,
                limits: &limits,
                deadline,
            };
            let fill = |source| template::render(&source, node.compiled_template(), &input);
            node.template().map_or(Ok(String::new()), fill)
        });
        let crashed = |_| Err(ErrorKind::FenceError.because("the template engine failed"));
        let filled = scope
            .within(async { filling.await.unwrap_or_else(crashed) })
            .await;
        filled.map_err(|error| error.in_node(source.node.slug()))
    }
}
