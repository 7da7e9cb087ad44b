//! The list of middleware, and the order in which they are asked.

use std::sync::Arc;

use super::aws_response_cleaner::AwsResponseCleaner;
use super::chart::{CHART_BLOCK, ChartOptions};
use super::table::{Html, Markdown, Sink};
use super::xml_parser::{XML_BLOCK, XmlParser};
use super::{Invocation, Middleware, TABLE_BLOCK, code_block, table, table_extractor};
use super::{datetime_normalizer, fortune_formatter, single_object_formatter};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

/// The built-in middleware and those that an embedding program added.
pub(crate) struct Pipeline {
    /// All between DatetimeNormalizer and TableExtractor, in order.
    transformers: Vec<Arc<dyn Middleware>>,
    custom: Vec<Arc<dyn Middleware>>,
}

/// A result after the middleware.
pub(crate) struct Transformed {
    pub data: Value,
    /// What the data was before TableExtractor made markdown of it.
    pub untabulated: Option<Value>,
}

impl Pipeline {
    pub fn new(custom: Vec<Arc<dyn Middleware>>) -> Self {
        let mut transformers: Vec<Arc<dyn Middleware>> =
            vec![Arc::new(XmlParser), Arc::new(AwsResponseCleaner)];
        transformers.extend(custom.iter().cloned());
        Self {
            transformers,
            custom,
        }
    }

    /// Refuses a block that no middleware reads.
    pub fn check_block(&self, name: &str) -> Result<()> {
        let known = || {
            let added = self.custom.iter().filter_map(|step| step.block());
            added.chain([TABLE_BLOCK, CHART_BLOCK, XML_BLOCK])
        };
        if known().any(|block| block == name) {
            return Ok(());
        }
        let listed = known().collect::<Vec<_>>().join(", ");
        Err(ErrorKind::BadRequest
            .because(format!("no middleware reads the block `{name}`"))
            .with_hint(format!("the blocks are: {listed}"))
            .suggest(name, known()))
    }

    /// Whether at most DatetimeNormalizer applies, so that an engine's JSON can go straight out.
    pub fn leaves_alone(&self, call: &Invocation<'_>) -> bool {
        call.block(TABLE_BLOCK).is_none()
            && call.block(CHART_BLOCK).is_none()
            && !self.transformers.iter().any(|step| applies(&**step, call))
    }

    pub fn transform(&self, mut data: Value, call: &Invocation<'_>) -> Result<Transformed> {
        datetime_normalizer::normalize(&mut data);
        for step in &self.transformers {
            if applies(&**step, call) {
                data = step.transform(data, call)?;
            }
        }
        let untabulated = match call.block(TABLE_BLOCK) {
            Some(_) => table_extractor::tabulate(&mut data, call)?,
            None => None,
        };
        // A chart changes no data, but a mistake in its block fails the call.
        if let Some(block) = call.block(CHART_BLOCK) {
            ChartOptions::read(CHART_BLOCK, block)?;
        }
        Ok(Transformed { data, untabulated })
    }

    /// Markdown for data that TableExtractor made; `None` if it didn't apply.
    pub fn present_table(&self, data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
        match call.block(TABLE_BLOCK) {
            Some(_) => table_extractor::present(data, call),
            None => Ok(None),
        }
    }

    /// Markdown for data that neither a table nor a template presented.
    pub fn present(&self, data: &Value, call: &Invocation<'_>) -> Result<String> {
        let markdown = if let Some(markdown) = self.present_specially(data, call)? {
            markdown
        } else if let Some(table) = as_table::<Markdown>(data, call)? {
            table
        } else if let Some(text) = data.as_str() {
            text.to_owned()
        } else {
            code_block::json(data, call)?
        };
        call.check_size(markdown.len())?;
        Ok(markdown)
    }

    /// The HTML of data that would be presented as a table. Its cells are text, and never markdown.
    pub fn html_table(
        &self,
        data: &Value,
        untabulated: Option<&Value>,
        call: &Invocation<'_>,
    ) -> Result<Option<String>> {
        if call.block(TABLE_BLOCK).is_some() {
            return table_extractor::to_html(data, untabulated, call);
        }
        match self.present_specially(data, call)? {
            Some(_) => Ok(None),
            None => as_table::<Html>(data, call),
        }
    }

    /// Asks the presenters that go by the call, and so come before those that go by the data's shape.
    fn present_specially(&self, data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
        let added = self.custom.iter().filter(|step| applies(&***step, call));
        let built_in = [fortune_formatter::present, code_block::shell_output];
        (added.map(|step| step.present(data, call)))
            .chain(built_in.iter().map(|present| present(data, call)))
            .find_map(Result::transpose)
            .transpose()
    }
}

fn as_table<S: Sink>(data: &Value, call: &Invocation<'_>) -> Result<Option<S::Output>> {
    match table::present::<S>(data, call)? {
        Some(table) => Ok(Some(table)),
        None => single_object_formatter::present::<S>(data, call),
    }
}

fn applies(step: &dyn Middleware, call: &Invocation<'_>) -> bool {
    step.block().is_none_or(|name| call.block(name).is_some()) && call.matches(step.pattern())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::middleware::invocation::example;
    use crate::value::Map;

    struct Twice;

    impl Middleware for Twice {
        fn name(&self) -> &str {
            "Twice"
        }

        fn pattern(&self) -> &str {
            "lua"
        }

        fn block(&self) -> Option<&str> {
            Some("TwiceConfig")
        }

        fn transform(&self, data: Value, _: &Invocation<'_>) -> Result<Value> {
            Ok(vec![data.clone(), data].into())
        }

        fn present(&self, _: &Value, _: &Invocation<'_>) -> Result<Option<String>> {
            Ok(Some("twice".into()))
        }
    }

    #[test]
    fn an_added_middleware_runs_when_given_its_block_and_before_the_table() {
        let pipeline = Pipeline::new(vec![Arc::new(Twice)]);
        assert!(pipeline.leaves_alone(&example(&Map::new())));
        let misspelt = pipeline.check_block("TwiseConfig").unwrap_err();
        assert_eq!(misspelt.hint(), Some("did you mean `TwiceConfig`?"));

        let blocks = map! {"TwiceConfig" => Map::new(), "TableConfig" => map! {"format" => "csv"}};
        let call = example(&blocks);
        let data = pipeline
            .transform(map! {"a" => 1}.into(), &call)
            .unwrap()
            .data;
        assert_eq!(data, "a\n1\n1".into());
        assert_eq!(pipeline.present(&data, &call).unwrap(), "twice");
    }

    #[test]
    fn the_aws_cleaner_applies_to_aws_fences_alone() {
        let (pipeline, blocks) = (Pipeline::new(Vec::new()), Map::new());
        let data = Value::from(map! {"ResponseMetadata" => 1, "Buckets" => 2});
        let mut call = example(&blocks);
        assert_eq!(pipeline.transform(data.clone(), &call).unwrap().data, data);
        call.fence_type = "aws:s3:list_buckets";
        let cleaned = pipeline.transform(data, &call).unwrap().data;
        assert_eq!(cleaned, map! {"Buckets" => 2}.into());
    }
}
