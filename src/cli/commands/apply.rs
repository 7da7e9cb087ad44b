//! `moonfence apply`

use std::path::PathBuf;

use crate::cli::fleet::SenderFlags;
use crate::cli::limit_flags::count;
use crate::cli::output::{self, Format};
use crate::cli::{Settings, input, progress, signals};
use crate::error::{ErrorKind, Result};
use crate::plan::executor::{DEFAULT_FORKS, Executor, MAX_FORKS, Status};
use crate::plan::{DEFAULT_LOCATION, Plan, planner};
use crate::runtime::Runtime;
use crate::value::Value;

/// The file descriptors to ask for. Each SSH connection and each running shell holds several.
pub(super) const DESCRIPTORS: u64 = 65_536;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The plan; `-` is standard input, which has no journal unless one is named
    plan: PathBuf,
    /// The hosts and groups
    #[arg(long, value_name = "FILE")]
    inventory: Option<PathBuf>,
    /// Hosts and groups for the steps that need a target and name none
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FORKS, value_parser = count(1, MAX_FORKS))]
    forks: usize,
    /// Show what would run where, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on from the journal, repeating nothing that succeeded
    #[arg(long)]
    resume: bool,
    /// Where to record each start and outcome [default: PLAN.journal]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[command(flatten)]
    fleet: SenderFlags,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<bool> {
        crate::features::require_plans()?;
        let (limits, options) = (settings.limits(), settings.options());
        // Indented, a plan can be larger than the value that was allowed.
        let document =
            input::read_document(&self.plan, limits.output_size.saturating_mul(2), &limits)?;
        let plan = planner::complete(Plan::read(&document)?, || Runtime::new(options.clone()))?;
        let site = settings.site(self.forks)?;
        let stand_in = self.dry_run.then(|| site.clone());
        let elsewhere = self.fleet.location_for(&plan, stand_in, settings).await?;

        let executor = Executor {
            plan: &plan,
            inventory: &settings
                .inventory(self.inventory.as_deref())?
                .unwrap_or_default(),
            targets: &self.targets,
            forks: self.forks,
            site,
            elsewhere,
            journal: self.journal()?,
            resume: self.resume,
        };
        let report = match self.dry_run {
            true => executor.dry_run()?,
            false => apply(&executor).await?,
        };
        match settings.format {
            Format::Markdown => print_table(&report),
            format => format.print(&report),
        }
        Ok(report.get("status") == Some(&Status::Ok.name().into()))
    }

    fn journal(&self) -> Result<Option<PathBuf>> {
        let is_file = self.plan.is_file()
            && !self.plan.starts_with("/dev")
            && !input::is_standard(&self.plan);
        let beside = is_file.then(|| self.plan.with_added_extension("journal"));
        match self.journal.clone().or(beside) {
            None if self.resume => Err(ErrorKind::BadRequest
                .because("a plan that is not a file has no journal to resume from")
                .with_hint("name one with --journal")),
            journal => Ok(journal),
        }
    }
}

async fn apply(executor: &Executor<'_>) -> Result<Value> {
    super::serve::allow_descriptors(DESCRIPTORS);
    let show = progress::tally();
    let report = executor.apply(signals::stop_requested()?, &show).await;
    executor.site.close().await;
    report
}

/// A row for each target of each step, with what matters most of it in the last cell.
fn print_table(report: &Value) {
    let text = |candidates: &[Option<&Value>]| {
        let found = candidates.iter().flatten().find(|it| ***it != Value::Null);
        found.map_or_else(String::new, |it| it.to_text().trim().to_owned())
    };
    let is_dry_run = report.get("dry_run").is_some();
    let mut rows = Vec::new();
    for step in report.items("steps") {
        let place = match step.get("execution_location").and_then(Value::as_str) {
            None | Some(DEFAULT_LOCATION) => String::new(),
            Some(location) => format!(", at {location}"),
        };
        rows.extend(step.items("targets").iter().map(|target| {
            let message = target.get("error").and_then(|error| error.get("message"));
            let data = target.get("data");
            let stdout = data.and_then(|data| data.get("stdout"));
            let (host, address) = (text(&[target.get("host")]), text(&[target.get("address")]));
            [
                text(&[step.get("id")]),
                match address.is_empty() || address == host {
                    true => host,
                    false => format!("{host} ({address})"),
                },
                text(&[target.get("status"), step.get("connection")]) + &place,
                text(&[message, stdout, data, target.get("credential")]),
            ]
        }));
    }
    let headings = match is_dry_run {
        true => ["step", "host", "connection", "credential"],
        false => ["step", "host", "status", "result"],
    };
    output::print_table(Format::Markdown, headings, &rows);
}
