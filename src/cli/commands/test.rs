//! `moonfence test`

use crate::cli::report::Reporter;
use crate::cli::{Settings, input, output};
use crate::error::{ErrorKind, Result};
use crate::runtime::Mocks;
use crate::server::serve_in_memory;
use crate::tools::scratch;
use crate::tools::suites::{self, Suite, Test};
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The nodes, or the paths of their files [default: all], and parameters for their suites
    #[arg(value_name = "SLUG | KEY=TEXT")]
    words: Vec<String>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<bool> {
        let (slugs, params) = input::split_parameters(self.words, &settings.limits())?;
        let slugs = settings.locate_all(&slugs)?;
        settings.require_folder()?;
        // Without `--data`, the data folder is in the copy too. Errors still quote the real files.
        let copy = scratch::copy_of(&settings.nodes)?;
        let real = std::mem::replace(&mut settings.nodes, copy.path().to_owned());
        let mocks = Mocks::new(serve_in_memory, &settings.limits());
        let runtime = settings.runtime_from(settings.options().mocks(mocks));
        settings.nodes = real;
        let runtime = runtime?;
        let targets = suites::find(&runtime, &slugs);
        if targets.is_empty() {
            return Err(ErrorKind::NotFound
                .because("there are no suites")
                .with_hint("a suite is a node's `test` section, or the `fetch` of a node with `type: test`"));
        }

        // One after another: suites poke fixtures, and may share them.
        let mut all = Vec::new();
        for target in targets {
            let suite = match target {
                Ok(target) => suites::run(&runtime, target, params.clone()).await,
                Err(failed) => failed,
            };
            if !settings.format.is_data() {
                print_suite(&suite, settings);
            }
            all.push(suite);
        }

        settings.close_databases().await;

        let tests = || all.iter().flat_map(|suite| suite.tests.iter().flatten());
        let passed = tests().filter(|test| test.passed).count();
        let failed =
            tests().count() - passed + all.iter().filter(|suite| suite.tests.is_err()).count();
        if settings.format.is_data() {
            let suites: Value = all.iter().map(suite_as_data).collect();
            settings
                .format
                .print(&map! {"suites" => suites, "passed" => passed, "failed" => failed}.into());
        } else {
            output::print(&format!("{passed} passed, {failed} failed"));
        }
        Ok(failed == 0)
    }
}

fn status(test: &Test) -> &'static str {
    if test.passed { "PASS" } else { "FAIL" }
}

fn print_suite(suite: &Suite, settings: &Settings) {
    output::eprint_all(&suite.logs);
    let tests = match &suite.tests {
        Ok(tests) => tests,
        Err(error) => {
            let error = Reporter::new(settings).error(error);
            return output::print(&format!("FAIL {}\n{error}", suite.target));
        }
    };
    for test in tests {
        let mut line = format!("{} {}  {}", status(test), suite.target, test.name);
        if !test.passed && !test.details.is_empty() {
            line += &format!(": {}", test.details);
        }
        output::print(&line);
    }
}

fn suite_as_data(suite: &Suite) -> Value {
    let as_data = |test: &Test| map! {"test" => test.name.as_str(), "status" => status(test), "details" => test.details.as_str()};
    let mut fields = map! {"suite" => suite.target.as_str()};
    match &suite.tests {
        Ok(tests) => fields.insert("tests", tests.iter().map(as_data).collect::<Value>()),
        Err(error) => fields.insert("error", error.to_map()),
    };
    fields.into()
}
