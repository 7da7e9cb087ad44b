//! What the binary's tests can't reach: generated values, and futures that are dropped.

use std::time::Duration;

use futures_util::future::BoxFuture;
use proptest::prelude::*;

use super::*;
use crate::engines::{Answer, Argument, Context, Form, Host, Passing, Signature, shell};
use crate::limits::Limits;
use crate::system::Permissions;
use crate::value::generate;

/// Answers a call with its parameters.
struct Echo;

impl Host for Echo {
    fn call_at_once(&self, _: usize, _: &mut Vec<Argument>) -> Option<Result<Answer>> {
        None
    }

    fn call(&self, _: usize, mut arguments: Vec<Argument>) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move { Ok(arguments.remove(1).into_value().into()) })
    }

    fn module(&self, name: &str) -> Result<Arc<crate::node::Module>> {
        panic!("asked for {name}")
    }
}

fn engine() -> PythonEngine {
    engine_with(Limits::default())
}

fn engine_with(limits: Limits) -> PythonEngine {
    let services = Services::new(limits, Permissions::default());
    let parameters = [("target", Passing::Data), ("params", Passing::Data)];
    let settings = Settings {
        functions: Arc::new([Signature::for_tests("", "call", &parameters)]),
        ..Settings::default()
    };
    PythonEngine::new(Arc::new(services), &settings)
}

async fn run(engine: &PythonEngine, language: &str, text: &str, config: &Map) -> Result<Value> {
    output(engine, language, text, config).await?.into_value()
}

async fn output(engine: &PythonEngine, language: &str, text: &str, config: &Map) -> Result<Output> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    let pending_sync = Default::default();
    let job = Job {
        code: Code {
            id: BuildHasherDefault::<DefaultHasher>::new().hash_one(text),
            slug: "node",
            fence_type: language,
            text,
            first_line: 3,
        },
        config,
        body: &Value::Null,
        unbuilt: None,
        context: &Context::default(),
        mode: "rendered",
        key_name: None,
        deadline: Instant::now() + Duration::from_secs(60),
        nested: false,
        caller: crate::database::CallContext::new(Instant::now(), &pending_sync),
        form: Form::Tree,
        logs: &Logs::new(1024),
        host: &Echo,
    };
    let product = match language {
        "python" => engine.run(&job).await,
        _ => shell::Shell(engine.services.clone()).run(&job).await,
    };
    Ok(product?.output)
}

#[test]
fn any_value_comes_back_unchanged_with_and_without_conversion() {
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

/// Makes `value` from a seed, with shared parts. An odd seed adds what isn't plain data.
const GENERATOR: &str = r#"
import array, collections, enum, marshal, random, struct
pick = random.Random(config["seed"])
odd = config["seed"] % 2
made = []

def text():
    letters = pick.choice(["ab", 'a"\\/\0\b\f\n\r\t\x1f\x7f', "aé\u2028😀"])
    return "".join(pick.choices(letters, k=pick.choice([0, 1, 2, 5] * 5 + [300])))

def scalar():
    if odd and pick.random() < 0.15:
        return pick.choice([
            2**63, -2**63 - 1, 2**200, float("nan"), float("-inf"), "\ud83d\ude00", b"a", b"\xff",
            array.array("b", b"a"), memoryview(b"a"), frozenset([2, 1]), 1j, ..., StopIteration,
            enum.IntEnum("E", "a").a, datetime(2020, 1, 2), 1, "1", True, "true", None, (),
        ] if pick.random() < 0.7 else [1, "1", -2**40, 1.0, "1.0"])
    bits = struct.unpack("d", pick.randbytes(8))[0]
    return pick.choice([
        None, True, False, text(), text(), __import__("sys").intern(text()), -0.0, 2**63 - 1, -2**63,
        pick.randrange(-2**63, 2**63) >> pick.randrange(64), bits if bits == bits else 1e16,
        pick.choice([1, -1.5, pick.random()]) * 10.0 ** pick.randrange(-8, 19),
    ])

def keys(count):
    if odd:
        return [key for key in (scalar() for _ in range(count)) if key.__hash__]
    kind = pick.choice([text, text, lambda: pick.choice([0, -7, 2**40])])
    return [kind() for _ in range(count)]

def make(depth):
    kind = pick.choice("sssrltdd" if depth else "sr")
    count = pick.randrange(4)
    if kind == "s" or (kind == "r" and not made):
        new = scalar()
    elif kind == "r":
        new = pick.choice(made)
    elif kind == "d":
        new = {key: make(depth - 1) for key in keys(count)}
        if odd and pick.random() < 0.1:
            new = pick.choice([new, collections.OrderedDict(new)])
            pick.choice([new.setdefault, new.get])("itself", new)
    else:
        new = (list if kind == "l" else tuple)(make(depth - 1) for _ in range(count))
    if pick.random() < 0.5:
        made.append(new)
    return new

value = [make(4) for _ in range(3)]
# A subclass can't be packed.
unpackable = type("Unpackable", (list,), {})(value)
"#;

#[tokio::test]
async fn conversion_changes_neither_data_nor_errors_and_plain_data_is_as_python_writes_it() {
    let limits = Limits {
        nesting: 5,
        output_size: 1000,
        ..Limits::default()
    };
    let (roomy, tight) = (engine(), engine_with(limits.clone()));
    let mut messages = String::new();
    for seed in 0..600 {
        let config = map! {"seed" => seed};
        let give = async |engine, expression: &str| {
            let code = format!("{GENERATOR}result = {expression}");
            run(engine, "python", &code, &config).await
        };
        let converted = give(&tight, "unpackable").await;
        let agree = |one: &Result<Value>, other: &Result<Value>| match (one, other) {
            // Conversion finds a bad key before the other faults of the same map.
            (Err(_), Err(error)) if error.message().contains(" key") => {}
            _ => assert_eq!(one, other, "seed {seed}"),
        };
        agree(&give(&tight, "value").await, &converted);
        agree(
            &give(&tight, "call('echo', v=value)").await,
            &give(&tight, "call('echo', v=unpackable)").await,
        );
        if let (0, Ok(converted)) = (seed % 2, &converted) {
            let written = give(&roomy, "json.dumps(value)").await.unwrap();
            let written = json::parse(written.to_text().as_bytes(), 100);
            assert_eq!(written.as_ref(), Ok(converted), "seed {seed}");
            // Plain data must need no second trip.
            let packed = give(&roomy, "list(marshal.dumps(value, 4))").await.unwrap();
            let packed: Vec<u8> = serde_json::from_str(&packed.to_string()).unwrap();
            assert!(marshal::take_json(&mut &*packed, "value", &limits).is_ok());
            let mut cut_short = &packed[..packed.len() - 1];
            assert!(marshal::take_json(&mut cut_short, "value", &limits).is_err());
        }
        messages.extend(converted.err().map(|error| error.message().to_owned()));
    }
    for fault in [
        "levels", "larger", "cycle", "64-bit", "NaN", "UTF-8", "array",
    ] {
        assert!(messages.contains(fault), "no case of {fault}");
    }
}

#[tokio::test]
async fn an_idle_worker_lets_go_of_a_large_result() {
    let engine = engine();
    let none = Map::new();
    let pid = run(&engine, "python", "import os\nresult = os.getpid()", &none).await;
    let status = format!("/proc/{}/status", pid.unwrap());
    let resident_kib = || -> usize {
        let status = std::fs::read_to_string(&status).unwrap();
        let (_, rest) = status.split_once("VmRSS:").unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    };
    let before = resident_kib();
    let large = run(&engine, "python", "result = ['x' * 6_000_000]", &none);
    large.await.unwrap();
    eventually(|| (resident_kib() < before + 3000).then_some(())).await;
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
