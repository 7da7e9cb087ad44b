//! An expression that is more than names joined by dots.

use std::borrow::Cow;

use super::Allowance;
use crate::error::Result;
use crate::value::Value;

/// Parsing and evaluation recurse at most once for each operator.
pub(super) const MAX_OPERATORS: usize = 128;

pub(super) struct Expression(jmespath::ast::Ast);

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        tree_of(text).map(Self)
    }

    pub fn evaluate<'v>(
        &self,
        data: &'v Value,
        allowance: &Allowance<'_>,
    ) -> Result<Cow<'v, Value>> {
        super::evaluate::evaluate(&self.0, data, allowance)
    }
}

fn tree_of(text: &str) -> Result<jmespath::ast::Ast> {
    use crate::error::ErrorKind;

    const MAX_EXPRESSION_LENGTH: usize = 4096;

    let operators = text.matches(['.', '[', '(', '{', '|', '&', '!', '*', '<', '>', '=']);
    if text.len() > MAX_EXPRESSION_LENGTH || operators.count() > MAX_OPERATORS {
        return Err(ErrorKind::Limit.because(format!(
                "a JMESPath expression may have {MAX_EXPRESSION_LENGTH} bytes and {MAX_OPERATORS} operators"
            )));
    }
    jmespath::parse(text).map_err(|why| {
        let (reason, column) = (why.reason, why.column + 1);
        let message = format!("`{text}` is not JMESPath, at character {column}: {reason}");
        ErrorKind::BadRequest.because(message)
    })
}
