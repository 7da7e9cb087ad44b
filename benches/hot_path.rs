//! The steps of a call, each alone and all together, in Lua and in Python.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use criterion::{Criterion, criterion_group, criterion_main};
use moonfence::{FenceCall, FenceFuture, FenceType, Map, Options, Poke, Runtime, Value};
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

/// A runtime over a copy of the nodes, on the build's disk: a temporary one may be memory.
struct Bench {
    executor: tokio::runtime::Runtime,
    runtime: Runtime,
    _folder: TempDir,
}

impl Bench {
    fn new() -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for entry in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/nodes")).unwrap()
        {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
            }
        }
        for name in ["nothing", "ready"] {
            let text = format!(
                "## config\n```yaml\nname: a\ncount: 1\n```\n## fetch\n```{name}[execute=true]\n```\n"
            );
            fs::write(folder.path().join(format!("{name}.md")), text).unwrap();
        }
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

criterion_group!(benches, hot_path);
criterion_main!(benches);
