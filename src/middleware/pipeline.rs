//! The list of middleware, and the order in which they are asked.

use std::sync::Arc;

use super::aws_response_cleaner::AwsResponseCleaner;
use super::table_extractor::TableExtractor;
use super::xml_parser::XmlParser;
use super::{Invocation, Middleware, code_block, table};
use super::{datetime_normalizer, fortune_formatter, single_object_formatter};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

type Presenter = fn(&Value, &Invocation<'_>) -> Result<Option<String>>;

/// The first of these that applies presents the data. A JSON block is the last resort.
const PRESENTERS: [Presenter; 5] = [
    fortune_formatter::present,
    code_block::shell_output,
    table::present,
    single_object_formatter::present,
    |data, _| Ok(data.as_str().map(str::to_owned)),
];

/// The built-in middleware and those that an embedding program added.
pub(crate) struct Pipeline {
    /// All that follow DatetimeNormalizer, in order.
    transformers: Vec<Arc<dyn Middleware>>,
    custom: Vec<Arc<dyn Middleware>>,
}

impl Pipeline {
    pub fn new(custom: Vec<Arc<dyn Middleware>>) -> Self {
        let mut transformers: Vec<Arc<dyn Middleware>> =
            vec![Arc::new(XmlParser), Arc::new(AwsResponseCleaner)];
        transformers.extend(custom.iter().cloned());
        transformers.push(Arc::new(TableExtractor));
        transformers.push(Arc::new(super::chart::ChartConfig));
        Self {
            transformers,
            custom,
        }
    }

    /// Refuses a block that no middleware reads.
    pub fn check_block(&self, name: &str) -> Result<()> {
        let known = || {
            self.transformers
                .iter()
                .filter_map(|step| step.block())
                .chain([super::xml_parser::XML_BLOCK])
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
        !self.transformers.iter().any(|step| applies(&**step, call))
    }

    pub fn transform(&self, mut data: Value, call: &Invocation<'_>) -> Result<Value> {
        datetime_normalizer::normalize(&mut data);
        for step in &self.transformers {
            if applies(&**step, call) {
                data = step.transform(data, call)?;
            }
        }
        Ok(data)
    }

    /// Markdown for data that TableExtractor made; `None` if it didn't apply.
    pub fn present_table(&self, data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
        present_with(&TableExtractor, data, call)
    }

    /// Markdown for data that neither a table nor a template presented.
    pub fn present(&self, data: &Value, call: &Invocation<'_>) -> Result<String> {
        let custom = self.custom.iter();
        let markdown = custom
            .map(|step| present_with(&**step, data, call))
            .chain(PRESENTERS.iter().map(|presenter| presenter(data, call)))
            .find_map(Result::transpose)
            .unwrap_or_else(|| code_block::json(data, call))?;
        call.check_size(markdown.len())?;
        Ok(markdown)
    }
}

fn applies(step: &dyn Middleware, call: &Invocation<'_>) -> bool {
    step.block().is_none_or(|name| call.block(name).is_some()) && call.matches(step.pattern())
}

fn present_with(
    step: &dyn Middleware,
    data: &Value,
    call: &Invocation<'_>,
) -> Result<Option<String>> {
    if !applies(step, call) {
        return Ok(None);
    }
    step.present(data, call)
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
        let data = pipeline.transform(map! {"a" => 1}.into(), &call).unwrap();
        assert_eq!(data, "a\n1\n1".into());
        assert_eq!(pipeline.present(&data, &call).unwrap(), "twice");
    }

    #[test]
    fn the_aws_cleaner_applies_to_aws_fences_alone() {
        let (pipeline, blocks) = (Pipeline::new(Vec::new()), Map::new());
        let data = Value::from(map! {"ResponseMetadata" => 1, "Buckets" => 2});
        let mut call = example(&blocks);
        assert_eq!(pipeline.transform(data.clone(), &call), Ok(data.clone()));
        call.fence_type = "aws:s3:list_buckets";
        let cleaned = pipeline.transform(data, &call).unwrap();
        assert_eq!(cleaned, map! {"Buckets" => 2}.into());
    }
}
