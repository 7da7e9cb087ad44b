//! Runs a `sql` fence on `data.db`, with `config` as its named parameters.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{BuiltIn, Code, Engine, Job, Output, Product, Services};
use crate::database::{Script, has_side_effects};
use crate::error::Result;
use crate::node::{Body, Dialect};
use crate::trace::Span;
use crate::value::Value;

pub(super) static SQL: BuiltIn = BuiltIn {
    dialect: Dialect::new(&["sql"], Body::Text),
    make: |parts| Arc::new(Sql(parts.services.clone())),
};

struct Sql(Arc<Services>);

impl Engine for Sql {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(async move {
            let _span = Span::of_sql(job.host.trace(), job.code.text);
            let script = script_of(job.code, job.config.clone().into())?;
            Ok(Output::Tree(self.0.sql(script, job.caller).await?).into())
        })
    }

    fn writes(&self, code: Code<'_>) -> bool {
        has_side_effects(code.text)
    }

    fn check_quickly(&self, code: Code<'_>) -> Result<()> {
        let checked = script_of(code, Value::Null).and_then(|script| script.check());
        checked.map_err(|error| error.in_node(code.slug))
    }
}

fn script_of(code: Code<'_>, params: Value) -> Result<Script> {
    Ok(Script::new(code.text.to_owned(), params)?.on_line(code.first_line))
}
