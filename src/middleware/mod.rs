//! Changes a fence's result on its way out, and presents it as markdown.

mod aws_response_cleaner;
pub(crate) mod chart;
mod code_block;
mod datetime_normalizer;
mod fortune_formatter;
mod invocation;
mod pipeline;
mod query;
mod single_object_formatter;
mod table;
mod table_extractor;
mod xml_parser;

pub(crate) use code_block::code_block;
pub(crate) use datetime_normalizer::normalize as normalize_datetimes;
pub use invocation::Invocation;
pub(crate) use pipeline::Pipeline;
pub(crate) use table::markdown_table;
pub(crate) use table_extractor::TABLE_BLOCK;
pub(crate) use xml_parser::XmlReader;

use crate::error::Result;
use crate::value::Value;

/// A step between a fence and its caller, which may change the data, present it, or both.
///
/// An added middleware changes data after the built-in ones and before `TableExtractor`. It
/// presents data after a table or a template, and before the built-in formatters. It runs on the
/// call's own thread, so it must not block.
pub trait Middleware: Send + Sync + 'static {
    /// The name by which messages call it.
    fn name(&self) -> &str;

    /// A glob on the fence's type, such as `http:*`, in which `*` is any text and `?` any
    /// character. Every call of a node also matches as `graphnode:slug:section`.
    fn pattern(&self) -> &str;

    /// The parameter that holds its options, such as `TableConfig`: a capitalised name that ends in
    /// `Config`. A middleware that has one applies only to calls that give it.
    fn block(&self) -> Option<&str> {
        None
    }

    /// The data that the caller gets in place of `data`.
    fn transform(&self, data: Value, _: &Invocation<'_>) -> Result<Value> {
        Ok(data)
    }

    /// The data as markdown, or `None` to leave it to the next middleware.
    fn present(&self, _data: &Value, _: &Invocation<'_>) -> Result<Option<String>> {
        Ok(None)
    }
}
