//! Tests of the engine alone, against a host that answers from its arguments.

mod contract;
mod json_input;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::LuaEngine;
use crate::engines::{
    Answer, Argument, Code, Context, Engine, Form, Host, Job, Logs, Passing, Services, Settings,
    Signature,
};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::{Tape, json};
use crate::limits::Limits;
use crate::node::{Module, Node};
use crate::system::Permissions;
use crate::value::{Map, Value};

/// The line of the markdown file on which every test's fence starts.
const FIRST_LINE: usize = 10;

struct Echo;

/// The functions that [`Echo`] answers, in the order of their numbers.
fn signatures() -> Arc<[Signature]> {
    let (data, address) = (Passing::Data, Passing::Address);
    let poke = [("address", address), ("value", data), ("options", data)];
    Arc::new([
        Signature {
            calls_node: true,
            ..Signature::for_tests("", "call", &[("target", data), ("params", data)])
        },
        Signature::for_tests("", "peek", &[("address", address)]),
        Signature::for_tests("", "poke", &poke),
        Signature::for_tests("context.registry", "exists", &[("slug", data)]),
        Signature::for_tests("time", "sleep", &[("seconds", data)]),
        Signature {
            is_variadic: true,
            waits: false,
            ..Signature::for_tests("", "add", &[])
        },
    ])
}

impl Host for Echo {
    fn call_at_once(&self, number: usize, arguments: &mut Vec<Argument>) -> Option<Result<Answer>> {
        let (5, [Argument::Value(a), Argument::Value(b)]) = (number, &arguments[..]) else {
            return None;
        };
        Some(Ok(a.plus(b).unwrap().into()))
    }

    fn call(&self, number: usize, arguments: Vec<Argument>) -> BoxFuture<'_, Result<Answer>> {
        let mut values: Vec<_> = arguments.into_iter().map(Argument::into_value).collect();
        Box::pin(async move {
            Ok(Answer::Value(match number {
                0 if values[0] == "echo".into() => {
                    tokio::task::yield_now().await;
                    values[1].get("value").cloned().unwrap_or_default()
                }
                0 => return Err(ErrorKind::NotFound.because(values[0].to_text())),
                1 => values.remove(0),
                2 => values.into(),
                3 => (values[0] == "n".into()).into(),
                _ => {
                    let seconds = values[0].as_float().unwrap();
                    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
                    return Ok(Answer::Nothing);
                }
            }))
        })
    }

    fn direct_callee(&self, target: &str) -> Option<(NodeRef, usize)> {
        let text = b"## fetch\n```lua\nresult = config.n * 2\n```\n";
        let node = || Node::parse(target, text, &Limits::default(), crate::engines::dialect);
        (target == "double").then(|| (NodeRef::new(node().unwrap()), 0))
    }

    fn module(&self, name: &str) -> Result<Arc<Module>> {
        let text = match name {
            "tally" => "local n = 0 return function() n = n + 1 return n end",
            "circle" => "return require('circle')",
            "broken" => "\nreturn =",
            "marker" => "#!/usr/bin/lua\nmarks = (marks or 0) + 1; _ENV = nil",
            _ => return Err(ErrorKind::NotFound.because(name)),
        };
        Ok(Module::new(Module::file_of(name)?, text.into()))
    }
}

struct Bench {
    engine: LuaEngine,
    runtime: tokio::runtime::Runtime,
    config: Map,
    timeout: Duration,
    logs: Logs,
}

impl Bench {
    fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    fn with_limits(limits: Limits) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build();
        Self {
            timeout: Duration::from_secs(120),
            logs: Logs::new(limits.log_size),
            engine: LuaEngine {
                backoff: Default::default(),
                services: Arc::new(Services::new(limits, Permissions::default())),
                settings: Settings {
                    functions: signatures(),
                    ..Settings::default()
                },
                pool: Default::default(),
                run_queue: Default::default(),
            },
            runtime: runtime.unwrap(),
            config: Map::new(),
        }
    }

    fn config(mut self, text: &str) -> Self {
        self.config = parse(text).as_map().unwrap().clone();
        self
    }

    fn run_as(&self, form: Form, text: &str) -> Result<Value> {
        self.run_on(None, form, text)
    }

    fn run_on(&self, unbuilt: Option<&Tape>, form: Form, text: &str) -> Result<Value> {
        let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
        let pending_sync = Default::default();
        let job = Job {
            code: Code {
                id: std::hash::BuildHasher::hash_one(&hasher, text),
                slug: "n",
                fence_type: "lua",
                text,
                first_line: FIRST_LINE,
            },
            config: &self.config,
            body: &Value::Null,
            unbuilt,
            context: &Context::default(),
            key_name: None,
            mode: "rendered",
            deadline: Instant::now() + self.timeout,
            nested: false,
            caller: crate::database::CallContext::new(Instant::now(), &pending_sync),
            form,
            logs: &self.logs,
            host: &Echo,
        };
        self.runtime
            .block_on(self.engine.run(&job))?
            .output
            .into_value()
    }

    /// Runs a fence in each form, which must agree.
    fn run(&self, text: &str) -> Result<Value> {
        let outcome = self.run_as(Form::Tree, text);
        assert_eq!(outcome, self.run_as(Form::Json, text), "{text}");
        assert_eq!(outcome, self.run_as(Form::Flat, text), "{text}");
        outcome
    }

    /// Compares text, so that the order of keys counts.
    #[track_caller]
    fn gives(&self, text: &str, expected: &str) {
        let outcome = self.run(text).map(|value| value.to_string());
        assert_eq!(outcome, Ok(parse(expected).to_string()), "{text}");
    }

    #[track_caller]
    fn fails(&self, text: &str, kind: ErrorKind, fragment: &str) -> Error {
        let error = self.run(text).expect_err(text);
        assert_eq!((error.kind(), error.slug()), (kind, Some("n")), "{error}");
        let told = format!("{} {}", error.message(), error.hint().unwrap_or_default());
        assert!(told.contains(fragment), "{text}: {told}");
        error
    }
}

fn parse(text: &str) -> Value {
    json::parse(text.as_bytes(), 100).unwrap()
}

/// [`Echo::call`] doesn't know `double`, so only a direct call can give its result.
#[test]
fn a_callee_that_only_computes_is_called_without_the_host() {
    let bench = Bench::new();
    let (pool, settings) = (&bench.engine.pool, &bench.engine.settings);
    let attempt = || {
        for machine in [pool.take(settings), pool.take(settings)] {
            pool.give_back(machine.unwrap(), &Limits::default());
        }
        bench.run_as(Form::Tree, "result = call('double', {n = 21})")
    };
    // An attempt that outlasts its time slice is dropped, so a busy machine may need several.
    assert_eq!((0..200).find_map(|_| attempt().ok()), Some(Value::Int(42)));
}
