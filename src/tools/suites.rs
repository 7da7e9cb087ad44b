//! `test`: finds the suites, runs them, and counts their tests.

use crate::error::{Error, ErrorKind, Result};
use crate::node::Node;
use crate::runtime::{Call, Intent, Parameters, Runtime};
use crate::value::Value;

/// One run of one suite.
pub(crate) struct Suite {
    /// `slug:section`, or the slug of a node in which none was found.
    pub target: String,
    pub tests: Result<Vec<Test>>,
    pub logs: Vec<String>,
}

pub(crate) struct Test {
    pub name: String,
    pub passed: bool,
    pub details: String,
}

/// The targets of the suites in these nodes. A node that was asked for by name must have one.
/// An `Err` is a node that has failed before anything is run.
pub(crate) fn find(runtime: &Runtime, slugs: &[String]) -> Vec<Result<String, Suite>> {
    let all = slugs.is_empty().then(|| runtime.slugs());
    let mut targets = Vec::new();
    for slug in all.as_deref().unwrap_or(slugs) {
        let node = runtime.store().node(slug);
        let error = match node.and_then(|node| suite_sections(&node)) {
            Ok(sections) if sections.is_empty() && all.is_none() => no_suite(slug),
            Ok(sections) => {
                targets.extend(sections.iter().map(|name| Ok(format!("{slug}:{name}"))));
                continue;
            }
            // It can't be read, so it may hold a suite that would go unnoticed.
            Err(error) => error,
        };
        targets.push(Err(Suite {
            target: slug.clone(),
            tests: Err(error),
            logs: Vec::new(),
        }));
    }
    targets
}

fn suite_sections(node: &Node) -> Result<Vec<&'static str>> {
    let kind = node.metadata()?.kind.as_deref();
    let is_test_node = kind.is_some_and(|kind| kind.eq_ignore_ascii_case("test"));
    let runs = |section| {
        !node
            .entry(section)
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    let fetch = (is_test_node && (runs("fetch") || !runs("test"))).then_some("fetch");
    let test = runs("test").then_some("test");
    Ok(fetch.into_iter().chain(test).collect())
}

fn no_suite(slug: &str) -> Error {
    ErrorKind::NotFound
        .because(format!("`{slug}` has no suite"))
        .with_hint("give it a `test` section with a fence marked execute=true, or `type: test` in its metadata")
}

pub(crate) async fn run(runtime: &Runtime, target: String, params: Parameters) -> Suite {
    let call = Call {
        intent: Intent::Call,
        ..Call::new(&target, params)
    };
    let (logs, data) = match call.run(runtime).await {
        Ok(reply) => (reply.logs().to_vec(), reply.try_into_data()),
        Err(error) => (error.logs().to_vec(), Err(error)),
    };
    runtime.reset_mocks();
    let slug = target.split(':').next().unwrap_or_default();
    let tests = data.and_then(|data| tests_in(&data).map_err(|error| error.in_node(slug)));
    Suite {
        target,
        tests,
        logs,
    }
}

/// Reads each test's status. A summary that the suite gives of itself is ignored.
fn tests_in(data: &Value) -> Result<Vec<Test>> {
    let malformed = |message: &str| {
        let hint = r#"a suite gives {"tests": [{"test": NAME, "status": "PASS" or "FAIL", "details": TEXT}]}"#;
        ErrorKind::BadResult.because(message).with_hint(hint)
    };
    let tests = match data.get("tests").and_then(Value::as_list) {
        None => return Err(malformed("the suite's result has no list of `tests`")),
        Some([]) => return Err(malformed("the suite ran no tests")),
        Some(tests) => tests,
    };
    let read = |(number, test): (usize, &Value)| {
        let text = |key| {
            test.get(key)
                .filter(|value| **value != Value::Null)
                .map(|value| value.to_text().into_owned())
        };
        let status = text("status").unwrap_or_default().to_ascii_uppercase();
        if status != "PASS" && status != "FAIL" {
            let message = format!("`result.tests[{number}].status` is neither PASS nor FAIL");
            return Err(malformed(&message));
        }
        Ok(Test {
            name: text("test").unwrap_or_else(|| format!("test {}", number + 1)),
            passed: status == "PASS",
            details: text("details").unwrap_or_default(),
        })
    };
    tests.iter().enumerate().map(read).collect()
}
