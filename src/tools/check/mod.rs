//! `check`: finds what is wrong with a node, and runs nothing.

mod cycles;
mod functions;
mod habits;
mod metadata;
mod names;
mod references;
mod routes;

use std::collections::HashSet;

use crate::error::{Error, ErrorKind, Result};
use crate::node::{FenceKind, Node};
use crate::runtime::{PathCheck, Runtime, compile_template, faults_in_running};

/// What was found in some nodes, in the order of their lines.
#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<Error>,
    /// Only their messages, places and hints count: a warning has no kind.
    pub warnings: Vec<Error>,
}

impl Findings {
    fn add(&mut self, outcome: Result<(), Error>, may_be_example: bool) {
        match may_be_example {
            true => self.warnings.extend(outcome.err()),
            false => self.errors.extend(outcome.err()),
        }
    }

    fn warn(&mut self, line: impl Into<Option<usize>>, message: impl Into<String>, hint: &str) {
        let warning = ErrorKind::BadNode.because(message).with_hint(hint);
        let placed = line.into().into_iter().fold(warning, Error::on_line);
        self.warnings.push(placed);
    }
}

/// With `is_whole_folder`, it also checks the modules that none of these nodes loads.
pub(crate) async fn check(
    runtime: &Runtime,
    slugs: &[String],
    is_whole_folder: bool,
    check_path: PathCheck,
) -> Result<Findings> {
    let mut names = names::Names::new(runtime).await?;
    let mut all = Findings::default();
    let mut includes = cycles::Search::new(runtime);
    let neighbours = references::Neighbours::new(runtime);
    let all_routes = std::sync::OnceLock::new();
    for slug in slugs {
        let mut found = Findings::default();
        match runtime.store().node(slug) {
            Ok(node) => {
                check_syntax(runtime, &node, &mut found).await;
                references::check(&neighbours, &node, &mut found);
                includes.follow(&node, None, &mut found.errors);
                functions::check(runtime, &node, &mut found);
                names.check_node(&node, &mut found).await;
                habits::check(&node, &mut found);
                metadata::check(&node, &mut found);
                routes::check(runtime, &all_routes, check_path, &node, &mut found);
            }
            Err(error) => all.errors.push(error),
        }
        all.errors.extend(tidy(found.errors, slug));
        all.warnings.extend(tidy(found.warnings, slug));
    }
    let mut of_overrides = runtime.checker().faults_in_overrides();
    of_overrides.retain(|error| !all.errors.contains(error));
    all.errors.extend(of_overrides);
    names.check_modules(is_whole_folder, &mut all);
    Ok(all)
}

/// Only the names in a node's Lua that are sure to be wrong.
pub(crate) async fn misspelt_names(runtime: &Runtime, node: &Node) -> Vec<Error> {
    let mut found = Findings::default();
    if node
        .fences()
        .iter()
        .any(|it| it.runnable && it.type_name == "lua")
        && let Ok(mut names) = names::Names::new(runtime).await
    {
        names.check_node(node, &mut found).await;
    }
    found.errors
}

/// Sorts by line, and drops repeats: several checks can find one fault.
fn tidy(mut found: Vec<Error>, slug: &str) -> impl Iterator<Item = Error> {
    let mut seen = HashSet::new();
    found.retain(|error| seen.insert((error.line(), error.message().to_owned())));
    found.sort_by_key(|error| error.line().unwrap_or(0));
    found.into_iter().map(move |error| error.in_node(slug))
}

async fn check_syntax(runtime: &Runtime, node: &Node, found: &mut Findings) {
    let for_calls = [node.input_schema().map(drop), compile_template(node)];
    // A file with no code often quotes other tools' formats in part, so its faults are warnings.
    let is_note = node.is_note();
    // An editor's templates for new notes have placeholders in their front matter.
    let front_matter = &node.text()[..node.body().start];
    let is_editor_template = is_note && ["{{", "<%"].iter().any(|it| front_matter.contains(it));
    found.add(node.metadata().map(drop), is_editor_template);
    found.add(node.config().map(drop), false);
    for_calls.into_iter().for_each(|it| found.add(it, is_note));
    let of_fetch = node.entry("fetch").err();
    let of_fetch = of_fetch.filter(|error| error.kind() != ErrorKind::NotFound);
    found.errors.extend(of_fetch);
    found.errors.extend(faults_in_running(node));
    found.errors.extend(node.fault_in_refresh());
    found
        .errors
        .extend(runtime.runs().alerts.check_notifier(node).err());
    for fence in node.fences() {
        let outcome = match fence.kind {
            FenceKind::Data => node.data(fence).map(drop),
            _ if fence.runnable => runtime.checker().compile(node, fence).await,
            _ => Ok(()),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                let message = format!("this fence was not checked: {}", error.message());
                found.warn(fence.line, message, "install what it needs to run");
            }
            outcome => found.add(outcome, is_note || fence.is_jsonc()),
        }
    }
    let is_error = |it: &Error| {
        found
            .errors
            .iter()
            .any(|error| error.message() == it.message())
    };
    found.warnings.retain(|warning| !is_error(warning));
}

fn line_of(node: &Node, section: &str) -> Option<usize> {
    Some(node.line_at(node.section_span(section).ok()?.start))
}
