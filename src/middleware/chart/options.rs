//! What a `ChartConfig` block, or a node's `chart`, asks for.

use crate::error::{ErrorKind, Result};
use crate::formats::{read_name, read_names};
use crate::value::Value;

pub(crate) const CHART_BLOCK: &str = "ChartConfig";
pub(super) const MOST_SERIES: usize = 16;
const OPTIONS: [&str; 6] = ["type", "x", "y", "array_path", "title", "unit"];

#[derive(Debug, Default)]
pub(crate) struct ChartOptions {
    pub(super) is_bar: bool,
    pub(super) x: Option<String>,
    /// Empty for every key that holds numbers.
    pub(super) y: Vec<String>,
    pub(super) array_path: Option<String>,
    pub(super) title: String,
    pub(super) unit: String,
}

impl ChartOptions {
    /// `name` is what messages call the block.
    pub fn read(name: &str, block: &Value) -> Result<Self> {
        let refuse =
            |complaint: String| ErrorKind::BadRequest.because(format!("`{name}` {complaint}"));
        let mut options = Self::default();
        let block = match block {
            Value::Map(block) => block,
            Value::Null | Value::Bool(true) => return Ok(options),
            // An empty Lua table arrives as a list.
            Value::List(items) if items.is_empty() => return Ok(options),
            other => return Err(refuse(format!("must be a map, not {}", other.describe()))),
        };
        for (key, value) in block.iter() {
            let named = format!("{name}.{key}");
            match key {
                _ if *value == Value::Null && OPTIONS.contains(&key) => {}
                "type" => match value.to_text().to_lowercase().as_str() {
                    kind @ ("line" | "bar") => options.is_bar = kind == "bar",
                    other => {
                        let error = refuse(format!("has no type `{other}`"));
                        return Err(error.with_hint("the types are line and bar"));
                    }
                },
                "x" => options.x = Some(read_name(&named, value)?),
                "y" => options.y = read_names(&named, value)?,
                "array_path" => options.array_path = Some(read_name(&named, value)?),
                "title" => options.title = value.to_text().into_owned(),
                "unit" => options.unit = value.to_text().into_owned(),
                _ => {
                    return Err(refuse(format!("has no option `{key}`"))
                        .with_hint(format!("the options are {}", OPTIONS.join(", ")))
                        .suggest(key, OPTIONS));
                }
            }
        }
        if options.y.len() > MOST_SERIES {
            return Err(refuse(format!("draws at most {MOST_SERIES} keys as `y`")));
        }
        Ok(options)
    }
}
