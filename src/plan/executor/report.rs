//! What `apply` gives back.

use super::journal::History;
use super::preflight::{Prepared, Target};
use super::{Outcome, Status};
use crate::value::{Map, Value};

pub(super) fn of_run(steps: &[Prepared<'_>], outcomes: Vec<Vec<Outcome>>) -> Value {
    let (mut status, mut entries) = (Status::Ok, Vec::new());
    for (Prepared { step, targets, .. }, outcomes) in steps.iter().zip(outcomes) {
        let statuses = outcomes.iter().map(|it| it.status);
        let worst = statuses.max().unwrap_or(Status::Ok);
        if worst != Status::Ok {
            status = Status::Failed;
        }
        let describe = |(target, outcome): (&Target<'_>, Outcome)| {
            let mut entry = map! {"host" => target.name()};
            entry.extend(outcome.to_map().into_entries());
            entry
        };
        entries.push(map! {
            "id" => step.outline.id.as_str(),
            "status" => worst.name(),
            "config_source" => step.source,
            "targets" => targets.iter().zip(outcomes).map(describe).collect::<Value>(),
        });
    }
    map! {"status" => status.name(), "steps" => entries}.into()
}

pub(super) fn of_dry_run(steps: &[Prepared<'_>], history: &History) -> Value {
    let describe = |Prepared { step, targets, .. }: &Prepared<'_>| -> Map {
        let target = |target: &Target<'_>| {
            map! {
                "host" => target.name(),
                "address" => target.host.as_ref().map(|host| host.address()),
                "credential" => target.credential.map(|it| it.name.as_str()),
                "credential_type" => target.credential.map(|it| it.kind.name()),
                "would_run" => history.verdict(step, target.name()).is_none(),
            }
        };
        map! {
            "id" => step.outline.id.as_str(),
            "tool" => step.tool.as_str(),
            "config_source" => step.source,
            "connection" => step.execution.connection.name(),
            "execution_location" => step.execution.location.as_str(),
            "depends_on" => step.outline.depends_on.clone(),
            "targets" => targets.iter().map(target).collect::<Value>(),
        }
    };
    let steps: Value = steps.iter().map(describe).collect();
    map! {"status" => Status::Ok.name(), "dry_run" => true, "steps" => steps}.into()
}
