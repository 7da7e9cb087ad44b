//! The charts and tables of results, which go to a browser without becoming markdown.

use super::annotations::Annotation;
use crate::error::Result;
use crate::middleware::chart::{CHART_BLOCK, Chart, ChartOptions};
use crate::middleware::{Invocation, TABLE_BLOCK};
use crate::node::Node;
use crate::runtime::call::{DEFAULT_SECTION, Outcome, Source};
use crate::runtime::scope::{RequestState, Scope};
use crate::runtime::{Level, Page, Reply, Runtime};
use crate::system::zones;
use crate::value::Value;

#[derive(Debug)]
pub(crate) enum Figure {
    Chart(Chart),
    /// As HTML, with its cells escaped.
    Table(String),
    /// Maps with a `slug`, a `target` or an `address`, whose links and checkboxes depend on the reader.
    Nodes(Vec<Value>),
}

impl Figure {
    /// About how many bytes it holds.
    pub(super) fn footprint(&self) -> usize {
        match self {
            Self::Chart(chart) => chart.footprint(),
            Self::Table(html) => html.len(),
            Self::Nodes(rows) => rows.iter().map(Value::footprint).sum(),
        }
    }
}

impl Source {
    /// Whether, if no middleware applies, the data is for the node's template alone.
    pub(in crate::runtime) fn goes_to_template(&self) -> bool {
        self.has_template() && self.chart_options().is_none()
    }

    /// A table comes first, unless it leaves rows for the call's own block.
    fn chart_options(&self) -> Option<Result<ChartOptions>> {
        let table = self.blocks.get(TABLE_BLOCK);
        let leaves_rows =
            |table: &Value| table.get("format").and_then(Value::as_str) == Some("json");
        match self.blocks.get(CHART_BLOCK) {
            Some(block) if table.is_none_or(leaves_rows) => {
                Some(ChartOptions::read(CHART_BLOCK, block))
            }
            None if table.is_none() && self.section == DEFAULT_SECTION => own_chart(&self.node),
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

impl Scope<'_> {
    /// A call fence that has no chart, table or template of its own is shown as its callee is.
    pub(super) fn figure_of(self, outcome: &Outcome) -> Result<Option<Figure>> {
        let data = outcome.data()?;
        // A caller's middleware may have changed the table that its callee made.
        let mut may_be_changed = false;
        for source in outcome.sources() {
            let call = self.invocation(source);
            let in_node = |error: crate::Error| error.in_node(source.node.slug());
            if let Some(options) = source.chart_options() {
                let chart = options.and_then(|options| options.chart(&data, &call));
                let (chart, zone) = (chart.map_err(in_node)?, zone_of(outcome)?);
                return Ok(Some(Figure::Chart(Chart { zone, ..chart })));
            }
            let has_table = source.blocks.contains_key(TABLE_BLOCK);
            if !has_table && source.has_template() {
                break;
            }
            if has_table || source.callee.is_none() {
                let untabulated = source.untabulated.as_deref().filter(|_| !may_be_changed);
                let table = self
                    .runtime()
                    .pipeline()
                    .html_table(&data, untabulated, &call);
                let rows = data
                    .as_list()
                    .filter(|rows| !has_table && names_nodes(rows));
                let figure =
                    |html| rows.map_or(Figure::Table(html), |it| Figure::Nodes(it.to_vec()));
                return Ok(table.map_err(in_node)?.map(figure));
            }
            may_be_changed |= !source.blocks.is_empty();
        }
        Ok(None)
    }
}

impl Page {
    /// A call's reply as a browser shows it.
    pub(crate) fn of_reply(reply: &Reply, runtime: &Runtime) -> Result<Self> {
        let request = RequestState::new(runtime);
        Ok(
            match request.scope(Level::Rendered).figure_of(&reply.outcome)? {
                Some(figure) => Self::place_for(Annotation::Figure(figure.into())),
                None => reply.outcome.to_page(reply.markdown().unwrap_or_default()),
            },
        )
    }

    pub(crate) fn has_chart(&self) -> bool {
        let is_chart = |annotation: &Annotation| matches!(annotation, Annotation::Figure(it) if matches!(**it, Figure::Chart(_)));
        self.annotations()
            .iter()
            .any(|(_, annotation)| is_chart(annotation))
    }
}

/// The `timezone` of the node that was called, or else of one that it calls for the data.
fn zone_of(outcome: &Outcome) -> Result<Option<String>> {
    for Source { node, .. } in outcome.sources() {
        let in_node = |error: crate::Error| error.in_node(node.slug());
        if let Some(name) = node.metadata()?.timezone.get().map_err(in_node)? {
            let zone = zones::find(Some(name)).map_err(in_node)?;
            return Ok(zone.iana_name().map(str::to_owned));
        }
    }
    Ok(None)
}

fn names_nodes(rows: &[Value]) -> bool {
    let has = |row: &Value, key| row.get(key).is_some();
    let is_task = |row| {
        ["address", "text", "done"]
            .into_iter()
            .all(|key| has(row, key))
    };
    (rows.iter()).any(|row| has(row, "slug") || has(row, "target") || is_task(row))
}

/// The options of the `chart` in a node's metadata.
pub(in crate::runtime) fn own_chart(node: &Node) -> Option<Result<ChartOptions>> {
    match &node.metadata().ok()?.chart {
        Value::Null | Value::Bool(false) => None,
        block => Some(ChartOptions::read("chart", block)),
    }
}
