//! `moonfence call`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::Settings;
use crate::cli::arguments::wrong_usage;
use crate::cli::fleet::{self, SenderFlags};
use crate::cli::input::{self, Assignment};
use crate::cli::output::{self, Format};
use crate::cli::remote::Remote;
use crate::error::Result;
use crate::formats::json;
use crate::node::Parameter;
use crate::runtime::{Call, Given, Shape};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    #[arg(value_name = "SLUG[:SECTION]")]
    target: String,
    /// Parameters; text takes the type of the default
    #[arg(value_name = "KEY=TEXT | KEY:=JSON")]
    assignments: Vec<Assignment>,
    /// Parameters in a YAML or JSON file; `-` is standard input
    #[arg(long, value_name = "FILE")]
    params: Option<PathBuf>,
    /// Run it on a worker of this location
    #[arg(long, value_name = "NAME", help_heading = "Fleets")]
    on: Option<String>,
    #[command(flatten)]
    fleet: SenderFlags,
}

impl Arguments {
    pub async fn run(mut self, settings: &mut Settings) -> Result<ExitCode> {
        let target = settings.locate(&self.target)?;
        let params = self.parameters(settings)?;
        match (settings.remote()?, &self.on) {
            (_, None) if self.fleet.broker.nats.is_some() => {
                wrong_usage("--nats needs --on, the location that is to run the call")
            }
            (Some(server), None) => call_there(&server, &target, params, settings).await?,
            (None, None) => call_here(&target, params, settings).await?,
            (None, Some(location)) if !settings.persist => {
                let reply = fleet::call(&self.fleet, location, &target, params, settings).await?;
                match reply.as_str() {
                    Some(markdown) => output::print(markdown),
                    None => settings.format.print_reply(&reply, "data"),
                }
            }
            (_, Some(_)) => wrong_usage("--on works with neither --server nor --persist"),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn parameters(&mut self, settings: &Settings) -> Result<Given> {
        let limits = settings.limits();
        let mut params = input::read_parameters(self.params.as_deref(), &limits)?;
        for assignment in self.assignments.drain(..) {
            params.push(assignment.into_parameter(&limits)?);
        }
        if settings.format == Format::Markdown {
            params.push(("_format".into(), Parameter::Text("markdown".to_owned())));
        }
        Ok(params)
    }
}

async fn call_here(target: &str, params: Given, settings: &Settings) -> Result<()> {
    let call = Call {
        shape: Shape::Json,
        ..Call::new(target, params)
    };
    let reply = settings.runtime()?.call_node(call).await?;
    match reply.markdown() {
        Some(markdown) => {
            reply.logs().iter().for_each(|line| output::note(line));
            output::print(markdown);
            Ok(())
        }
        None => print_envelope(&reply.to_json(), settings.format),
    }
}

async fn call_there(
    server: &Remote,
    target: &str,
    mut params: Given,
    settings: &Settings,
) -> Result<()> {
    if settings.persist {
        params.push(("_persist".into(), Parameter::Text("true".to_owned())));
    }
    let reply = server.call(target, params).await?;
    if reply
        .header("content-type")
        .is_some_and(|kind| kind.starts_with("text/markdown"))
    {
        output::print(&String::from_utf8_lossy(&reply.body));
        return Ok(());
    }
    print_envelope(&reply.body, settings.format)
}

fn print_envelope(envelope: &[u8], format: Format) -> Result<()> {
    match format {
        Format::Json => output::print(&String::from_utf8_lossy(envelope)),
        _ => format.print_reply(&json::parse(envelope, usize::MAX)?, "data"),
    }
    Ok(())
}
