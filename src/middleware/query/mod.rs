//! JMESPath over our own values.
//!
//! The jmespath crate parses expressions and supplies the functions on scalars. Its interpreter is
//! not used: it copies all the data, sorts the keys of maps, and can't be stopped or bounded.

mod allowance;
mod evaluate;
mod expression;
mod functions;

use std::borrow::Cow;

pub(super) use allowance::Allowance;
use expression::Expression;

use crate::error::Result;
use crate::value::Value;

static NULL: Value = Value::Null;

/// A parsed expression.
pub(super) struct Query<'a> {
    text: &'a str,
    /// `None` for names joined by dots, which need no parser.
    tree: Option<Expression>,
}

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        if is_path(text) {
            return Ok(Self { text, tree: None });
        }
        let tree = Some(Expression::parse(text)?);
        Ok(Self { text, tree })
    }

    pub fn starts_with_index(&self) -> bool {
        self.text.trim_start_matches('@').starts_with('[')
    }

    /// What the expression finds, which is null if it finds nothing.
    pub fn search<'v>(&self, data: &'v Value, allowance: &Allowance<'_>) -> Result<Cow<'v, Value>> {
        let Some(tree) = &self.tree else {
            let mut names = self.text.split('.');
            let found = names.try_fold(data, |inner, name| inner.get(name));
            return Ok(Cow::Borrowed(found.unwrap_or(&NULL)));
        };
        tree.evaluate(data, allowance)
            .map_err(|error| error.context(format_args!("`{}`", self.text)))
    }
}

pub(super) fn is_name(text: &str) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    !text.is_empty() && text.chars().all(is_letter)
}

/// Whether the text is only names joined by dots. Unlike JMESPath's, they may be in any script
/// and hold hyphens.
pub(super) fn is_path(text: &str) -> bool {
    text.split('.').all(is_name)
}

#[cfg(test)]
mod tests;
