//! The routes that make and run plans, and the one that makes this server an agent.

use std::sync::Arc;

use super::Server;
use super::openapi::plan_schemas;
use super::openapi::schema::{boolean, string};
use super::query::query;
use super::request::{Request, malformed};
use super::response::{self, Response};
use crate::error::{ErrorKind, Result};
use crate::formats::{decode_text, read_boolean};
use crate::plan::executor::{DEFAULT_FORKS, Executor, Job, Location, MAX_FORKS, Site};
use crate::plan::planner::{self, Planner};
use crate::plan::{Credentials, Inventory, Plan, parse_document};
use crate::runtime::Detached;
use crate::value::Value;

/// What the server runs plans with.
pub(crate) struct Plans {
    setup: Detached,
    inventory: Option<Inventory>,
    credentials: Arc<Credentials>,
    /// Runs the jobs that other machines send, which get none of this server's credentials.
    agent: Site,
}

impl Plans {
    pub fn new(
        setup: Detached,
        inventory: Option<Inventory>,
        credentials: Arc<Credentials>,
    ) -> Self {
        let agent = Site::new(setup.clone(), Arc::default(), setup.limits().calls);
        Self {
            setup,
            inventory,
            credentials,
            agent,
        }
    }
}

query! {
    pub(super) struct PlanQuery {
        strict: Option<String> = boolean().about("Refuse inference"),
    }
}

query! {
    pub(super) struct ApplyQuery {
        targets: Option<String> =
            string().about("Hosts and groups, with commas, for the steps that need one and name none"),
        forks: Option<String> = plan_schemas::forks(),
        dry_run: Option<String> = boolean().about("Show what would run where, and run nothing"),
    }
}

impl Server {
    pub(super) async fn plan(&self, request: &Request<'_>, query: PlanQuery) -> Result<Response> {
        crate::features::require_plans()?;
        let planner = Planner {
            runtime: &self.runtime,
            inventory: self.plans.inventory.as_ref(),
            strict: flag("strict", query.strict)?,
        };
        Ok(response::json(&planner.plan(&document(request)?).await?))
    }

    /// The reply is the report, whatever became of the steps.
    pub(super) async fn apply(&self, request: &Request<'_>, query: ApplyQuery) -> Result<Response> {
        crate::features::require_plans()?;
        self.require_code("a plan")?;
        let ApplyQuery {
            targets,
            forks,
            dry_run,
        } = query;
        let targets = targets.iter().flat_map(|names| names.split(','));
        let forks = forks.map_or(Some(DEFAULT_FORKS), |text| text.parse().ok());
        let forks = forks
            .filter(|forks| (1..=MAX_FORKS).contains(forks))
            .ok_or_else(|| malformed(format!("`forks` is a number from 1 to {MAX_FORKS}")))?;
        let (plans, no_hosts) = (&self.plans, Inventory::default());
        // A new site for each plan, so that secrets are read afresh and connections end with it.
        let site = Site::new(plans.setup.clone(), plans.credentials.clone(), forks);
        let executor = Executor {
            plan: &planner::complete(Plan::read(&document(request)?)?, || self.runtime.clone())?,
            inventory: plans.inventory.as_ref().unwrap_or(&no_hosts),
            targets: &targets.map(String::from).collect::<Vec<_>>(),
            forks,
            site: Arc::new(site),
            elsewhere: None,
            journal: None,
            resume: false,
        };
        let report = match flag("dry_run", dry_run)? {
            true => executor.dry_run(),
            false => executor.apply(std::future::pending(), &|_, _, _| ()).await,
        };
        executor.site.close().await;
        Ok(response::json(&report?))
    }

    pub(super) async fn job(&self, request: &Request<'_>) -> Result<Response> {
        crate::features::require_plans()?;
        self.require_code("a job")?;
        let job = Job::read(&request.json_map()?.into())?;
        let outcome = self.plans.agent.run(&job).await;
        tracing::info!(
            step = job.step,
            tool = job.tool,
            status = outcome.status.name(),
            "ran a job"
        );
        Ok(response::json(&outcome.to_map().into()))
    }

    fn require_code(&self, what: &str) -> Result<()> {
        self.runtime.policy().check_runs_fences()?;
        if self.runtime.policy().allow_code {
            return Ok(());
        }
        let message = format!("{what} carries code, which this server runs only with --allow-code");
        Err(ErrorKind::Forbidden.because(message))
    }
}

/// The body, which is JSON or YAML.
fn document(request: &Request<'_>) -> Result<Value> {
    let parsed = decode_text(&request.body).and_then(|text| parse_document(&text, request.limits));
    parsed.map_err(|error| malformed(format!("the request's body: {error}")))
}

fn flag(name: &str, text: Option<String>) -> Result<bool> {
    let text = text.as_deref().unwrap_or("false").to_ascii_lowercase();
    read_boolean(&text).ok_or_else(|| malformed(format!("`{name}` is true or false, not `{text}`")))
}
