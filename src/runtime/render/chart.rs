//! Finds the chart that a result is to be shown as.

use std::sync::Arc;

use super::notes::Note;
use crate::engines::Output;
use crate::error::Result;
use crate::middleware::chart::{CHART_BLOCK, Chart, ChartOptions};
use crate::middleware::{Invocation, TABLE_BLOCK};
use crate::node::Node;
use crate::runtime::call::{DEFAULT_SECTION, Outcome, Source};
use crate::runtime::scope::{Scope, Session};
use crate::runtime::{Level, Page, Reply, Runtime};
use crate::value::Value;

impl Source {
    /// A table comes first, unless it leaves rows for the call's own block.
    fn chart_options(&self) -> Option<Result<ChartOptions>> {
        let table = self.blocks.get(TABLE_BLOCK);
        let leaves_rows =
            |table: &Value| table.get("format").and_then(Value::as_str) == Some("json");
        match self.blocks.get(CHART_BLOCK) {
            Some(block) if table.is_none_or(leaves_rows) => {
                Some(ChartOptions::read(CHART_BLOCK, block))
            }
            None if table.is_none() && self.section == DEFAULT_SECTION => {
                Runtime::own_chart(&self.node)
            }
            _ => None,
        }
    }

    /// A chart as markdown. A fault in the node's own is left for its page to show.
    pub(super) fn chart_table(
        &self,
        data: &Value,
        call: &Invocation<'_>,
    ) -> Result<Option<String>> {
        let table = (self.chart_options()).map(|options| options?.table(data, call));
        match table.transpose() {
            Err(error) if !self.blocks.contains_key(CHART_BLOCK) => {
                let (slug, error) = (self.node.slug(), error.to_string());
                tracing::warn!(slug, error, "`chart` is passed over");
                Ok(None)
            }
            table => table,
        }
    }
}

impl Runtime {
    pub(crate) fn own_chart(node: &Node) -> Option<Result<ChartOptions>> {
        match &node.metadata().ok()?.chart {
            Value::Null | Value::Bool(false) => None,
            block => Some(ChartOptions::read("chart", block)),
        }
    }

    /// A call fence that has no chart, table or template of its own is shown as its callee is.
    pub(super) fn chart_of(&self, outcome: &Outcome, scope: Scope<'_>) -> Result<Option<Chart>> {
        for source in std::iter::successors(Some(&outcome.source), |it| it.callee.as_deref()) {
            if let Some(options) = source.chart_options() {
                let call = self.invocation(source, scope);
                let chart = options.and_then(|options| match &outcome.output {
                    Output::Tree(data) => options.chart(data, &call),
                    encoded => options.chart(&encoded.clone().into_value()?, &call),
                });
                return chart
                    .map(Some)
                    .map_err(|error| error.in_node(source.node.slug()));
            }
            if source.blocks.contains_key(TABLE_BLOCK)
                || source.templated && source.node.template().is_some()
            {
                break;
            }
        }
        Ok(None)
    }

    /// A call's reply as a browser shows it.
    pub(crate) fn page_of(&self, reply: &Reply) -> Result<Page> {
        let session = Session::new(self);
        let chart = self.chart_of(&reply.outcome, session.scope(Level::Rendered))?;
        Ok(chart.map_or_else(|| reply.to_page(), Page::of_chart))
    }
}

impl Page {
    pub(super) fn of_chart(chart: Chart) -> Self {
        Self::place_for(Note::Chart(Arc::new(chart)))
    }

    pub(crate) fn has_chart(&self) -> bool {
        self.notes()
            .iter()
            .any(|(_, note)| matches!(note, Note::Chart(_)))
    }
}
