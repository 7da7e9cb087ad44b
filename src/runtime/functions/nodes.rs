//! `call`, `peek`, `poke` and `context.registry`: the way from a fence to other nodes.

use super::arguments::Address;
use super::entry::answer;
use super::{Caller, Function};
use crate::engines::{Answer, Effect, Reach};
use crate::error::Result;
use crate::node::Parameter;
use crate::rights::Rights;
use crate::runtime::peek::Reader;
use crate::runtime::scope::{Expansion, Scope};
use crate::runtime::{Call, Level, Poke};
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    let call_as = |name| {
        Function::declare(name, Effect::RunsFences, Reach::Nodes)
            .summary("Calls `slug` or `slug:section`, and gives its data.")
            .returns("any")
            .calling_node()
            .async_body(["target", "params"], |caller, (target, params)| {
                Box::pin(call(caller, target, params))
            })
    };
    vec![
        call_as("call"),
        call_as("execute"),
        Function::declare("peek", Effect::RunsFences, Reach::Nodes)
            .summary("Reads `slug:path`, `:path` in this node, or a slug and a path given apart.")
            .returns("any")
            .async_body(["address", "path"], |caller, (address, path)| {
                answer(peek(caller, address, path))
            }),
        Function::declare("poke", Effect::Writes, Reach::Nodes)
            .summary("Writes `slug:path`, or `:path` in this node. An increment gives its sum.")
            .takes(
                "options",
                r#"{ op?: "set"|"replace"|"append"|"prepend"|"delete"|"increment", create?: boolean, if_value?: any }?"#,
            )
            .returns("number?")
            .async_body(
                ["address", "value", "options"],
                |caller, (Address(address), value, options)| {
                    answer(poke(caller, address, value, options))
                },
            ),
        Function::declare("context.registry.list", Effect::Reads, Reach::Nodes)
            .summary("The slugs of all nodes, sorted.")
            .returns("string[]")
            .body([], |caller, ()| {
                Ok(Answer::Value(caller.runtime().slugs().into()))
            }),
        Function::declare("context.registry.exists", Effect::Reads, Reach::Nodes)
            .summary("Whether there is such a node.")
            .returns("boolean")
            .body(["slug"], |caller, (slug,): (String,)| {
                Ok(Answer::Value(caller.runtime().store().exists(&slug).into()))
            }),
        Function::declare("context.registry.find", Effect::Reads, Reach::Nodes)
            .summary("The nodes that have all these words, and fit the options.")
            .takes("words", "(string|string[])?")
            .returns("table[]")
            .async_body(["words", "options"], |caller, (words, options)| {
                answer(find(caller, words, options))
            }),
    ]
}

async fn call(caller: &Caller<'_>, target: String, params: Map) -> Result<Answer> {
    let target = caller.qualify(&target);
    let call = Call::new(&target, Parameter::all_of(params));
    let scope = caller.inner_scope()?;
    match scope.call(call).await? {
        (_, Some(markdown)) => Ok(Answer::Value(markdown.into())),
        (outcome, None) => outcome.output.into_value().map(Answer::Value),
    }
}

async fn peek(caller: &Caller<'_>, address: String, path: Option<String>) -> Result<Value> {
    let address = match path {
        Some(path) => format!("{address}:{path}"),
        None => address,
    };
    let store = caller.runtime().store();
    let address = store.address(&caller.qualify(&address))?;
    let node = store.node(&address.slug)?;
    let scope = Scope {
        explicit: false,
        // A fence may poke back what it reads, so it gets the comments even on a public page.
        is_public: false,
        level: match address.path.is_content() {
            true => Level::Raw,
            false => caller.scope.level,
        },
        ..caller.inner_scope()?
    };
    let expansion = Expansion::default();
    let reader = Reader::new(&node, &expansion, scope);
    reader.value_at(&address.path).await
}

async fn poke(caller: &Caller<'_>, address: String, value: Value, options: Map) -> Result<Value> {
    let (runtime, address) = (caller.runtime(), caller.qualify(&address));
    let write = Poke::from_options(value, options)?.at(runtime.store().split_address(&address))?;
    let poked = runtime.pokes().apply(write, caller.scope.deadline).await?;
    Ok(poked.sum.into())
}

async fn find(caller: &Caller<'_>, words: Value, options: Map) -> Result<Value> {
    let options = (options.into_entries()).map(|(key, it)| (key.as_ref().to_owned(), it));
    let fields = options.chain([("q".to_owned(), words)]).collect();
    let catalogue = caller.runtime().catalogue();
    let finding = catalogue.find(fields, &Rights::ALL, usize::MAX, caller.scope.deadline);
    Ok(finding.await?.matches.into())
}
