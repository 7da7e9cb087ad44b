//! What the binary's tests can't reach: generated values, and futures that are dropped.

use std::time::Duration;

use futures_util::future::BoxFuture;
use proptest::prelude::*;

use super::*;
use crate::engine::{Context, Form, Host, Permissions, Request, shell};
use crate::limits::Limits;
use crate::value::generate;

/// Answers a call with its parameters.
struct Echo;

impl Host for Echo {
    fn ask(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            match request {
                Request::Call { params, .. } => Ok(params.into()),
                other => panic!("asked {other:?}"),
            }
        })
    }

    fn module(&self, name: &str) -> Result<Arc<crate::node::Module>> {
        panic!("asked for {name}")
    }
}

fn engine() -> PythonEngine {
    let services = Services::new(Limits::default(), Permissions::default());
    PythonEngine::new(Arc::new(services), "python3".into())
}

async fn run(engine: &PythonEngine, language: &str, text: &str, config: &Map) -> Result<Value> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    let job = Job {
        code: Code {
            id: BuildHasherDefault::<DefaultHasher>::new().hash_one(text),
            slug: "node",
            text,
            first_line: 3,
        },
        config,
        unbuilt: None,
        context: &Context::default(),
        mode: "rendered",
        deadline: Instant::now() + Duration::from_secs(60),
        nested: false,
        form: Form::Tree,
        logs: &Logs::new(1024),
        host: &Echo,
    };
    let running: BoxFuture<'_, _> = match language {
        "python" => Box::pin(engine.run(&job)),
        _ => Box::pin(shell::run(language, &job, &engine.services.limits)),
    };
    running.await?.into_value()
}

#[test]
fn any_value_comes_back_unchanged_by_the_quick_and_the_careful_path() {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let engine = engine();
    proptest!(generate::config(256), |(value in generate::value())| {
        let config = map! {"v" => value.clone()};
        for code in [
            "result = config['v']",
            "result = call('echo', {'v': config['v'], 1: {2}})['v']",
        ] {
            let result = tokio.block_on(run(&engine, "python", code, &config));
            prop_assert_eq!(result.as_ref(), Ok(&value));
        }
    });
}

#[test]
fn any_text_reaches_a_shell_unchanged() {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let engine = engine();
    let script = r#"printf %s "$CONFIG_v""#;
    proptest!(generate::config(48), |(text in generate::text())| {
        let text = text.replace('\0', "\u{1}'\u{7f}");
        let config = map! {"v" => text.as_str()};
        for shell in ["sh", "bash"] {
            let result = tokio.block_on(run(&engine, shell, script, &config))?;
            prop_assert_eq!(result.get("stdout").and_then(Value::as_str), Some(text.as_str()));
        }
    });
}

#[tokio::test]
async fn a_dropped_call_stops_its_fence() {
    let engine = engine();
    for (language, code) in [
        ("sh", r#"echo $$ >"$CONFIG_file"; while :; do :; done"#),
        (
            "python",
            "import os\nprint(os.getpid(), file=open(config['file'], 'w'))\nwhile True: pass",
        ),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = map! {"file" => file.path().to_str()};
        let written_pid = || {
            let text = std::fs::read_to_string(file.path()).ok()?;
            rustix::process::Pid::from_raw(text.trim().parse().ok()?)
        };
        let pid = tokio::select! {
            outcome = run(&engine, language, code, &config) => panic!("it ended: {outcome:?}"),
            pid = eventually(written_pid) => pid,
        };
        eventually(|| rustix::process::test_kill_process(pid).err()).await;
    }
}

#[tokio::test]
async fn a_fence_is_compiled_again_after_the_worker_forgot_it() {
    let engine = engine();
    let padding = "#".repeat(1024 * 1024);
    for number in (0..7).chain(0..7) {
        let code = format!("result = {number} {padding}");
        let result = run(&engine, "python", &code, &Map::new()).await;
        assert_eq!(result, Ok(Value::Int(number)));
    }
}

async fn eventually<T>(probe: impl Fn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = probe() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("waited in vain");
}
