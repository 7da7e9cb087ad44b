//! The steps of a call, each alone and all together, in Lua and in Python; and each kind of work.

use std::fs;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Instant;

use criterion::{Criterion, criterion_group, criterion_main};
use moonfence::{FenceCall, FenceFuture, FenceType, Map, Options, Poke, Runtime, Value};
use ring::hmac;
use serde_json::json;
use tempfile::TempDir;

const LANGUAGES: [(&str, &str); 2] = [("lua", ""), ("python", "-py")];

/// A fence that gives a ready value, which leaves the other steps of a call to be timed alone.
struct Ready(&'static str, Value);

impl FenceType for Ready {
    fn name(&self) -> &str {
        self.0
    }

    fn run<'a>(&'a self, _: FenceCall<'a>) -> FenceFuture<'a> {
        Box::pin(async { Ok(self.1.clone()) })
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// Starts the server that `proxy` asks, and gives its URL.
fn start_carrier() -> String {
    const BODY: &str = r#"{"parcel":"PX000004217","last_scan":{"depot":"Derby","grams":830}}"#;
    let reply = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{BODY}",
        BODY.len()
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/tracking", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for link in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&link).lines().map_while(Result::ok);
            for _end_of_request in lines.filter(String::is_empty) {
                (&link).write_all(reply.as_bytes()).unwrap();
            }
        }
    });
    url
}

/// A runtime over a copy of the nodes, on the build's disk: a temporary one may be memory.
struct Bench {
    executor: tokio::runtime::Runtime,
    runtime: Runtime,
    _folder: TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let nodes = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/nodes");
        copy_folder(&nodes, folder.path());
        for name in ["nothing", "ready"] {
            let text = format!(
                "## config\n```yaml\nname: a\ncount: 1\n```\n## fetch\n```{name}[execute=true]\n```\n"
            );
            fs::write(folder.path().join(format!("{name}.md")), text).unwrap();
        }
        // Only a server has a request to give, so here the webhook finds one in its parameters.
        let hook = fs::read_to_string(nodes.join("hook.md")).unwrap();
        let hook = hook.replace("context.request", "config.request");
        fs::write(folder.path().join("hook.md"), hook).unwrap();
        let executor = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let plain = Runtime::new(Options::new(folder.path()));
        let rows = executor
            .block_on(plain.call("rows", Map::new()))
            .unwrap()
            .into_data();
        let options = Options::new(folder.path())
            .fence_type(Ready("nothing", Value::Null))
            .fence_type(Ready("ready", rows));
        Self {
            executor,
            runtime: Runtime::new(options),
            _folder: folder,
        }
    }

    fn time<T>(
        &self,
        criterion: &mut Criterion,
        name: &str,
        mut step: impl AsyncFnMut(&Runtime) -> T,
    ) {
        criterion.bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| {
                self.executor.block_on(async {
                    let start = Instant::now();
                    for _ in 0..rounds {
                        black_box(step(&self.runtime).await);
                    }
                    start.elapsed()
                })
            });
        });
    }

    fn time_call(&self, criterion: &mut Criterion, name: &str, slug: &str, params: &str) {
        let params: Map = serde_json::from_str(params).unwrap();
        self.time(criterion, name, async |runtime| {
            runtime.call(slug, params.clone()).await.unwrap()
        });
    }
}

fn hot_path(criterion: &mut Criterion) {
    const TABLE: &str = r#"{"count": 100, "TableConfig": {"array_path": "items",
        "columns": {"Name": "name", "Status": "status", "Count": "metrics.count"}}}"#;
    let bench = Bench::new();

    bench.time_call(
        criterion,
        "poke/registers",
        "nothing",
        r#"{"name": "edge", "count": 7}"#,
    );
    bench.time(criterion, "poke/file", async |runtime| {
        runtime
            .poke("nothing:config.count", Poke::increment(1))
            .await
            .unwrap()
    });

    // The difference between these two is the middleware's own time.
    bench.time_call(criterion, "middleware/none", "ready", "{}");
    bench.time_call(criterion, "middleware/table", "ready", TABLE);

    for (language, suffix) in LANGUAGES {
        for node in ["small", "rows"] {
            bench.time_call(
                criterion,
                &format!("execute/{node}/{language}"),
                &format!("{node}{suffix}"),
                "{}",
            );
        }
        bench.time_call(
            criterion,
            &format!("together/{language}"),
            &format!("rows{suffix}"),
            TABLE,
        );
    }
}

/// The work of the comparison with other servers, less HTTP. `execute` has `small` and `rows`.
fn kinds_of_work(criterion: &mut Criterion) {
    let scan = |n: u32| {
        let (depot, at) = (format!("depot {}", n % 7), "2026-03-02T06:00:30Z");
        json!({"depot": depot, "grams": 120 + n, "at": at, "intact": !n.is_multiple_of(13)})
    };
    let scans = json!({"scans": (0..100).map(scan).collect::<Vec<_>>()}).to_string();
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, b"for-benchmarks-only");
    let tag = hmac::sign(&key, scans.as_bytes());
    let signature: String = tag
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let request = json!({"body": scans, "headers": {"x-carrier-signature": signature}});
    let stop = |n| {
        format!(
            "2026-03-02 08:00 van=k{} delivered at <{n} Mill Lane> in 4 min\n",
            n % 6
        )
    };
    let markdown = json!({"_format": "markdown"});

    let bench = Bench::new();
    for (slug, params) in [
        ("hook", json!({"request": request})),
        ("module", json!({"grams": 1800, "zone": "europe"})),
        (
            "text",
            json!({"journal": (0..100).map(stop).collect::<String>()}),
        ),
        ("proxy", json!({"carrier": start_carrier()})),
        ("chain", json!({})),
        ("page", markdown.clone()),
        ("small-jinja", markdown.clone()),
        ("small-handlebars", markdown),
        ("small-libraries", json!({})),
    ] {
        bench.time_call(
            criterion,
            &format!("work/{slug}"),
            slug,
            &params.to_string(),
        );
    }
    bench.time_call(criterion, "work/ingest", "ingest", &scans);
    bench.time(criterion, "work/peek", async |runtime| {
        runtime.peek("small:config.count").await.unwrap()
    });
}

criterion_group!(benches, hot_path, kinds_of_work);
criterion_main!(benches);
