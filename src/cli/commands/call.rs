//! `moonfence call`

use std::path::PathBuf;

use crate::cli::Settings;
use crate::cli::arguments::wrong_usage;
use crate::cli::client::{Called, Client};
use crate::cli::fleet::SenderFlags;
use crate::cli::input::{self, Assignment};
use crate::cli::output::{self, Format};
use crate::error::Result;
use crate::formats::json;
use crate::node::Parameter;
use crate::runtime::Parameters;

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
    /// Queue it as a run, for a server to do, and print the run's id
    #[arg(long, conflicts_with = "on")]
    background: bool,
    /// Show the time of each nested call, request and SQL statement
    #[arg(long, conflicts_with = "on")]
    trace: bool,
    /// Run it on a worker of this location
    #[arg(long, value_name = "NAME", help_heading = "Fleets")]
    on: Option<String>,
    #[command(flatten)]
    fleet: SenderFlags,
}

impl Arguments {
    pub async fn run(mut self, settings: &mut Settings) -> Result<()> {
        let target = settings.locate(&self.target)?;
        let params = self.parameters(settings)?;
        match &self.on {
            None if self.fleet.broker.nats.is_some() => {
                wrong_usage("--nats needs --on, the location that is to run the call")
            }
            None => print(
                Client::new(settings)?.call(&target, params).await?,
                settings.format,
            )?,
            Some(_) if settings.server.is_some() || settings.persist => {
                wrong_usage("--on works with neither --server nor --persist")
            }
            Some(location) => {
                let reply = self.fleet.call(location, &target, params, settings).await?;
                match reply.as_str() {
                    Some(markdown) => output::print(markdown),
                    None => settings.format.print_reply(&reply, "data"),
                }
            }
        }
        Ok(())
    }

    fn parameters(&mut self, settings: &Settings) -> Result<Parameters> {
        let limits = settings.limits();
        let mut params = input::read_parameters(self.params.as_deref(), &limits)?;
        for assignment in self.assignments.drain(..) {
            params.push(assignment.into_parameter(&limits)?);
        }
        if self.trace {
            params.push(("_trace".into(), Parameter::Value(true.into())));
        }
        if self.background {
            params.push(("_background".into(), Parameter::Value(true.into())));
            params.extend(
                settings
                    .persist
                    .then(|| ("_persist".into(), Parameter::Value(true.into()))),
            );
        }
        if params.iter().any(|(key, _)| key == "_background") {
            super::runs::refuse_if_read_only(settings)?;
        }
        if settings.format == Format::Markdown {
            params.push(("_format".into(), Parameter::Text("markdown".to_owned())));
        }
        Ok(params)
    }
}

fn print(called: Called, format: Format) -> Result<()> {
    match called {
        Called::Markdown(markdown) => {
            output::eprint_all(&markdown.logs);
            output::print(&markdown.text);
        }
        Called::Envelope(json) if format == Format::Json => {
            output::print(&String::from_utf8_lossy(&json))
        }
        Called::Envelope(json) => match json::parse(&json, usize::MAX)? {
            reply if reply.get("run").is_some() => super::runs::print_field(&reply, "id", format),
            reply => format.print_reply(&reply, "data"),
        },
    }
    Ok(())
}
