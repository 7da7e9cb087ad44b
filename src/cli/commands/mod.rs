//! The commands, one file each. Each has its `Arguments`, if it takes any, and a `run`.

mod apply;
mod backup;
mod bench;
mod call;
mod check;
mod completions;
mod find;
mod graph;
mod history;
mod init;
mod list;
mod mcp;
mod mv;
mod peek;
mod plan;
mod poke;
mod render;
mod rm;
mod runs;
mod schedule;
mod serve;
mod sql;
mod test;
mod undo;
mod watch;
mod worker;

use super::Settings;
use super::arguments::wrong_usage;
use super::output::Format;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Call a node and print its result
    Call(call::Arguments),
    /// Read the value at an address
    Peek(peek::Arguments),
    /// Change the value at an address
    Poke(poke::Arguments),
    /// Print the value at an address, and again whenever an edit changes it
    Watch(peek::Arguments),
    /// Show the latest pokes, with their diffs
    History(history::Arguments),
    /// Take back a poke, and keep every other change
    Undo(undo::Arguments),
    /// Rename a node, and rewrite what leads to it
    Mv(mv::Arguments),
    /// Remove a node, and keep a copy for `undo`
    Rm(rm::Arguments),
    /// Print a node's page
    Render(render::Arguments),
    /// List the nodes, with their parameters and languages
    List,
    /// Find nodes by their words, tags and metadata
    Find(find::Arguments),
    /// Print the graph as Mermaid, or with `--format dot` as DOT
    Graph(graph::Arguments),
    /// Find errors and bad habits, and run nothing
    Check(check::Arguments),
    /// Run the nodes' suites
    Test(test::Arguments),
    /// Time nodes side by side
    Bench(bench::Arguments),
    /// List, follow, cancel and repeat runs
    Runs(runs::Arguments),
    /// Print the coming times of the nodes that have `cron`
    Schedule(schedule::Arguments),
    /// Serve the nodes over HTTP
    Serve(serve::Arguments),
    /// Offer the nodes to an agent as tools, over the Model Context Protocol
    Mcp,
    /// Turn a draft into a plan that needs no nodes folder
    Plan(plan::Arguments),
    /// Run a plan on its targets, and print the report
    Apply(apply::Arguments),
    /// Run the jobs of one location, as a broker hands them out
    Worker(worker::Arguments),
    /// Run SQL on the notes, as `graph`, and on your own tables
    Sql(sql::Arguments),
    /// Copy the data folder, even while a server uses it
    Backup(backup::Arguments),
    /// Write the starter nodes, overwriting nothing
    Init(init::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

/// The commands that take `--server`.
pub(super) const CLIENTS: [&str; 14] = [
    "call", "peek", "poke", "history", "undo", "mv", "rm", "sql", "watch", "render", "list",
    "find", "runs", "bench",
];

impl Command {
    /// False if the command has reported failures of its own, such as tests that didn't pass.
    pub async fn run(self, settings: &mut Settings) -> Result<bool> {
        let done: Result<()> = match self {
            Self::Call(arguments) => arguments.run(settings).await,
            Self::Peek(arguments) => arguments.run(settings).await,
            Self::Poke(arguments) => arguments.run(settings).await,
            Self::Watch(arguments) => watch::run(arguments, settings).await,
            Self::History(arguments) => arguments.run(settings).await,
            Self::Undo(arguments) => arguments.run(settings).await,
            Self::Mv(arguments) => arguments.run(settings).await,
            Self::Rm(arguments) => arguments.run(settings).await,
            Self::Render(arguments) => return arguments.run(settings).await,
            Self::List => list::run(settings).await,
            Self::Find(arguments) => arguments.run(settings).await,
            Self::Graph(arguments) => arguments.run(settings),
            Self::Check(arguments) => return arguments.run(settings).await,
            Self::Test(arguments) => return arguments.run(settings).await,
            Self::Bench(arguments) => return arguments.run(settings).await,
            Self::Runs(arguments) => return arguments.run(settings).await,
            Self::Schedule(arguments) => return arguments.run(settings),
            Self::Serve(arguments) => arguments.run(settings).await,
            Self::Mcp => mcp::run(settings).await,
            Self::Plan(arguments) => arguments.run(settings).await,
            Self::Apply(arguments) => return arguments.run(settings).await,
            Self::Worker(arguments) => arguments.run(settings).await,
            Self::Sql(arguments) => arguments.run(settings).await,
            Self::Backup(arguments) => arguments.run(settings),
            Self::Init(arguments) => arguments.run(settings),
            Self::Completions(arguments) => arguments.run(),
        };
        done.map(|()| true)
    }

    /// How many worker threads the command needs, if it serves more than one request.
    pub fn threads(&self) -> Option<usize> {
        match self {
            Self::Serve(arguments) => Some(arguments.threads()),
            // With a second thread, a cancellation is read while a fence holds the first.
            Self::Mcp => Some(2),
            Self::Bench(arguments) => Some(arguments.threads()),
            Self::Apply(_) | Self::Worker(_) => Some(cores()),
            _ => None,
        }
    }

    /// Refuses a shared option that this command would otherwise ignore.
    pub fn check_usage(&self, name: &str, settings: &Settings) {
        if settings.server.is_some() && !CLIENTS.contains(&name) {
            wrong_usage(&format!("--server works with {}", CLIENTS.join(", ")));
        }
        if settings.server.is_some() && settings.credentials.is_some() {
            wrong_usage("a server uses its own --credentials, not the caller's");
        }
        if settings.server.is_some() && !settings.overrides.is_empty() {
            wrong_usage("a server uses its own --override: give it to `serve`");
        }
        if settings.no_run && settings.server.is_some() {
            wrong_usage("--no-run can't bind a server: give it to `serve`");
        }
        if settings.no_run && matches!(self, Self::Apply(_) | Self::Worker(_)) {
            wrong_usage("this command runs fences, which --no-run forbids");
        }
        if matches!(settings.format, Format::Mermaid | Format::Dot)
            && !matches!(self, Self::Graph(_))
        {
            wrong_usage("only `graph` prints mermaid and dot");
        }
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
