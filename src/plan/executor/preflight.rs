//! Settles each step's hosts and credentials, and finds every problem, before anything runs.

use std::sync::Arc;

use super::{Executor, Location};
use crate::error::Result;
use crate::plan::credentials::Credential;
use crate::plan::document::Step;
use crate::plan::execution::DEFAULT_LOCATION;
use crate::plan::fields::{Problems, refuse};
use crate::plan::inventory::Host;
use crate::plan::outline::place_of;
use crate::plan::texts::Texts;
use crate::runtime::entry_of;

/// A step that is fit to run.
pub(super) struct Prepared<'a> {
    pub step: &'a Step,
    pub texts: &'a Arc<Texts>,
    pub location: Arc<dyn Location>,
    /// Never empty: a step without targets has one with no host.
    pub targets: Vec<Target<'a>>,
}

pub(super) struct Target<'a> {
    pub host: Option<Arc<Host>>,
    /// `None` for a step that runs on a worker, which chooses from its own credentials.
    pub credential: Option<&'a Credential>,
}

impl Target<'_> {
    pub fn name(&self) -> Option<&str> {
        self.host.as_ref().map(|host| host.name.as_str())
    }
}

impl Executor<'_> {
    pub(super) fn prepare(&self) -> Result<Vec<Prepared<'_>>> {
        let texts = self.plan.texts.as_ref();
        let texts = texts.ok_or_else(|| refuse("the plan doesn't carry the text of its tools"))?;
        let bundle_runtime = self.site.bundle_runtime(texts)?;
        let problems = Problems::default();
        let mut prepared = Vec::new();
        for step in &self.plan.steps {
            let (place, execution) = (place_of(&step.outline.id), &step.execution);
            tracing::debug!(
                step = step.outline.id,
                config_source = step.source,
                connection = execution.connection.name(),
                requires_credentials = execution.requires_credentials,
                "settled"
            );
            let fit = bundle_runtime
                .runtime
                .store()
                .node(&step.tool)
                .and_then(|node| {
                    let fence = entry_of(&node, "")?;
                    execution
                        .connection
                        .check(fence, !self.target_names(step).is_empty())
                });
            problems.check(&place, fit);
            let targets = self.targets_of(step, &place, &problems);
            let location: Option<Arc<dyn Location>> = match execution.location.as_str() {
                DEFAULT_LOCATION => Some(self.site.clone()),
                _ => self.elsewhere.clone(),
            };
            match location {
                Some(location) => prepared.push(Prepared {
                    step,
                    texts,
                    location,
                    targets,
                }),
                None => {
                    let message = format!("the location `{}` needs --nats", execution.location);
                    let hint = "name the broker with --nats or MOONFENCE_NATS";
                    problems.add(&place, refuse(message).with_hint(hint));
                }
            }
        }
        problems.finish()?;
        if !self.targets.is_empty() && !self.plan.steps.iter().any(takes_given_targets) {
            tracing::warn!(
                "--targets has no effect: it serves steps that need a target and name none"
            );
        }
        Ok(prepared)
    }

    fn target_names<'s>(&'s self, step: &'s Step) -> &'s [String] {
        match takes_given_targets(step) {
            true => self.targets,
            false => &step.outline.targets,
        }
    }

    fn targets_of(&self, step: &Step, place: &str, problems: &Problems) -> Vec<Target<'_>> {
        let names = self.target_names(step);
        let hosts = self.inventory.expand(names, place, problems);
        let mut hosts: Vec<_> = hosts.into_iter().map(Some).collect();
        if names.is_empty() && step.execution.needs_target() {
            let message = format!("`{}` needs a target, and the step names none", step.tool);
            problems.add(place, refuse(message).with_hint("name some with --targets"));
        } else if names.is_empty() {
            hosts.push(None);
        }
        let credentials = &self.site.keyring.credentials;
        let target = |host: Option<Arc<Host>>| {
            let chosen = match step.execution.location.as_str() {
                DEFAULT_LOCATION => {
                    credentials.choose(&step.tool, host.as_deref(), &step.execution)
                }
                _ => Ok(None),
            };
            let credential = problems.check(place, chosen).flatten();
            Target { host, credential }
        };
        hosts.into_iter().map(target).collect()
    }

    /// Reads every secret that the steps need.
    pub(super) async fn unlock(&self, steps: &[Prepared<'_>]) -> Result<()> {
        let mut needed = std::collections::BTreeMap::new();
        for Prepared { step, targets, .. } in steps {
            for (target, credential) in targets.iter().filter_map(|it| Some((it, it.credential?))) {
                let owner = match target.name() {
                    Some(host) => format!("the host `{host}`"),
                    None => place_of(&step.outline.id),
                };
                let key = (credential.name.clone(), credential.kind.name());
                needed
                    .entry(key)
                    .or_insert_with(|| (owner, credential.clone()));
            }
        }
        let reading = self.site.with_keyring(move |keyring| {
            let problems = Problems::default();
            for (owner, credential) in needed.values() {
                problems.check(owner, keyring.fill(credential));
            }
            problems.finish()
        });
        reading.await
    }
}

fn takes_given_targets(step: &Step) -> bool {
    step.outline.targets.is_empty() && step.execution.takes_targets()
}
