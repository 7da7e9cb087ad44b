//! The commands, one file each. Each has its `Arguments`, and they `run`.

mod apply;
mod bench;
mod call;
mod check;
mod completions;
mod graph;
mod init;
mod list;
mod mcp;
mod peek;
mod plan;
mod poke;
mod render;
mod serve;
mod test;
mod worker;

use std::process::ExitCode;

use super::Settings;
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
    /// Print a node's page
    Render(render::Arguments),
    /// List the nodes, with their parameters and languages
    List(list::Arguments),
    /// Print the graph as Mermaid, or with `--format dot` as DOT
    Graph(graph::Arguments),
    /// Find errors and bad habits, and run nothing
    Check(check::Arguments),
    /// Run the nodes' suites
    Test(test::Arguments),
    /// Time nodes side by side
    Bench(bench::Arguments),
    /// Serve the nodes over HTTP
    Serve(serve::Arguments),
    /// Offer the nodes to an agent as tools, over the Model Context Protocol
    Mcp(mcp::Arguments),
    /// Turn a draft into a plan that needs no nodes folder
    Plan(plan::Arguments),
    /// Run a plan on its targets, and print the report
    Apply(apply::Arguments),
    /// Run the jobs of one location, as a broker hands them out
    Worker(worker::Arguments),
    /// Write the starter nodes, overwriting nothing
    Init(init::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

impl Command {
    pub async fn run(self, settings: &mut Settings) -> Result<ExitCode> {
        match self {
            Self::Call(arguments) => arguments.run(settings).await,
            Self::Peek(arguments) => arguments.run(settings).await,
            Self::Poke(arguments) => arguments.run(settings).await,
            Self::Render(arguments) => arguments.run(settings).await,
            Self::List(arguments) => arguments.run(settings).await,
            Self::Graph(arguments) => with_feature!("tools", arguments.run(settings)),
            Self::Check(arguments) => with_feature!("tools", arguments.run(settings).await),
            Self::Test(arguments) => with_feature!("tools", arguments.run(settings).await),
            Self::Bench(arguments) => with_feature!("tools", arguments.run(settings).await),
            Self::Serve(arguments) => arguments.run(settings).await,
            Self::Mcp(arguments) => with_feature!("mcp", arguments.run(settings).await),
            Self::Plan(arguments) => with_feature!("plans", arguments.run(settings).await),
            Self::Apply(arguments) => with_feature!("plans", arguments.run(settings).await),
            Self::Worker(arguments) => with_feature!("nats", arguments.run(settings).await),
            Self::Init(arguments) => arguments.run(settings),
            Self::Completions(arguments) => arguments.run(),
        }
    }

    /// How many worker threads the command needs, if it serves more than one request.
    pub fn threads(&self) -> Option<usize> {
        match self {
            Self::Serve(arguments) => Some(arguments.threads()),
            Self::Mcp(arguments) => Some(arguments.threads()),
            Self::Bench(arguments) => Some(arguments.threads()),
            Self::Apply(_) | Self::Worker(_) => Some(cores()),
            _ => None,
        }
    }

    /// Refuses a shared option that this command would otherwise ignore.
    pub fn accepts(&self, settings: &Settings) -> Result<(), String> {
        let is_client = matches!(
            self,
            Self::Call(_)
                | Self::Peek(_)
                | Self::Poke(_)
                | Self::Render(_)
                | Self::List(_)
                | Self::Bench(_)
        );
        if settings.server.is_some() && !is_client {
            return Err("--server works with call, peek, poke, render, list and bench".to_owned());
        }
        if settings.server.is_some() && settings.credentials.is_some() {
            return Err("a server uses its own --credentials, not the caller's".to_owned());
        }
        if matches!(settings.format, Format::Mermaid | Format::Dot)
            && !matches!(self, Self::Graph(_))
        {
            return Err("only `graph` prints mermaid and dot".to_owned());
        }
        Ok(())
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
