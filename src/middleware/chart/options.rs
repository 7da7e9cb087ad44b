//! What a `ChartConfig` block, or a node's `chart`, asks for.

use serde::Deserialize;

use crate::error::{ErrorKind, Result};
use crate::formats::{read_name, read_names};
use crate::middleware::invocation::read_block;
use crate::value::Value;

pub(crate) const CHART_BLOCK: &str = "ChartConfig";
pub(super) const MAX_SERIES: usize = 16;

/// Where a time axis ends.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Until {
    Now,
    Last,
}

#[derive(Debug, Default)]
pub(crate) struct ChartOptions {
    pub(super) is_bar: bool,
    pub(super) x: Option<String>,
    /// Empty for every key that holds numbers.
    pub(super) y: Vec<String>,
    pub(super) array_path: Option<String>,
    pub(super) title: String,
    pub(super) unit: String,
    pub(super) until: Option<Until>,
}

/// The block as it is written. YAML reads a key or a title such as `2026` as a number.
#[derive(Deserialize)]
struct Block<'a> {
    r#type: Option<&'a str>,
    x: Option<Value>,
    y: Option<Value>,
    array_path: Option<Value>,
    title: Option<Value>,
    unit: Option<Value>,
    until: Option<&'a str>,
}

impl ChartOptions {
    /// `name` is what messages call the block.
    pub fn read(name: &str, block: &Value) -> Result<Self> {
        if *block == Value::Bool(true) {
            return Ok(Self::default());
        }
        let refuse = |words: String| ErrorKind::BadRequest.because(format!("`{name}` {words}"));
        let block: Block<'_> = read_block(&format!("`{name}`"), block)?;
        let is_bar = match block.r#type.unwrap_or("line").to_lowercase().as_str() {
            "line" => false,
            "bar" => true,
            other => {
                let error = refuse(format!("has no type `{other}`"));
                return Err(error.with_hint("the types are line and bar"));
            }
        };
        let until = match block.until {
            None => None,
            Some("now") => Some(Until::Now),
            Some("last") => Some(Until::Last),
            Some(other) => return Err(refuse(format!("ends at `now` or `last`, not `{other}`"))),
        };
        let y = block.y.map(|y| read_names(&format!("{name}.y"), &y));
        let y = y.transpose()?.unwrap_or_default();
        if y.len() > MAX_SERIES {
            return Err(refuse(format!("draws at most {MAX_SERIES} keys as `y`")));
        }
        let key = |option: &str, value: Option<Value>| {
            (value.map(|it| read_name(&format!("{name}.{option}"), &it))).transpose()
        };
        let text = |value: Option<Value>| value.map_or_else(String::new, |it| it.to_text().into());
        Ok(Self {
            is_bar,
            x: key("x", block.x)?,
            y,
            array_path: key("array_path", block.array_path)?,
            title: text(block.title),
            unit: text(block.unit),
            until,
        })
    }
}
