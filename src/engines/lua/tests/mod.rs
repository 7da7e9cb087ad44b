//! Tests of the engine alone, against a host that answers from its arguments.

mod contract;
mod guards;
mod json_input;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::LuaEngine;
use crate::engines::{Code, Context, Engine, Form, Host, Job, Logs, Request, Services, Settings};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Tape, json};
use crate::limits::Limits;
use crate::node::Module;
use crate::system::Permissions;
use crate::value::{Map, Value};

/// The line of the markdown file on which every test's fence starts.
const FIRST_LINE: usize = 10;

struct Echo;

impl Host for Echo {
    fn ask(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            match request {
                Request::Call { target, params } if target == "echo" => {
                    tokio::task::yield_now().await;
                    Ok(params.get("value").cloned().unwrap_or_default())
                }
                Request::Call { target, .. } => Err(ErrorKind::NotFound.because(target)),
                Request::Peek(address) => Ok(address.into()),
                Request::Poke {
                    address,
                    value,
                    options,
                } => Ok(vec![address.into(), value, options.into()].into()),
                Request::ListNodes => Ok(vec!["n"].into()),
                Request::NodeExists(slug) => Ok((slug == "n").into()),
                _ => unreachable!("the integration tests ask for the rest"),
            }
        })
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
        let sum: super::LuaFunction = Arc::new(|values| {
            values[0]
                .plus(&values[1])
                .map_err(|why| ErrorKind::BadRequest.because(why))
        });
        Self {
            timeout: Duration::from_secs(120),
            logs: Logs::new(limits.log_size),
            engine: LuaEngine {
                services: Arc::new(Services::new(limits, Permissions::default())),
                settings: Settings {
                    lua_functions: vec![("add".to_owned(), sum)],
                    ..Settings::default()
                },
                pool: Default::default(),
                rota: Default::default(),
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
            mode: "rendered",
            deadline: Instant::now() + self.timeout,
            nested: false,
            caller: crate::database::Caller::new(Instant::now(), &pending_sync),
            form,
            logs: &self.logs,
            host: &Echo,
        };
        self.runtime
            .block_on(self.engine.run(&job))?
            .output
            .into_value()
    }

    /// Runs a fence in both forms, which must agree.
    fn run(&self, text: &str) -> Result<Value> {
        let outcome = self.run_as(Form::Tree, text);
        assert_eq!(outcome, self.run_as(Form::Json, text), "{text}");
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
