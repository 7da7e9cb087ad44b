//! What is wrong with a node, where rendering its page hasn't shown that.

use super::audience::Audience;
use super::outcome;
use crate::error::Error;
use crate::node::Node;
use crate::rights::{Right, Rights};
use crate::runtime::{Annotation, Page, Runtime, faults_in_running};
use crate::tools::check;
use crate::value::{Map, Value};

/// `entry` is the node's in the listing. Staff are told only why they get no form.
pub(super) async fn of(
    runtime: &Runtime,
    (node, entry, page): (&Node, &Map, &Page),
    audience: Audience,
    rights: &Rights,
) -> String {
    let listed = entry.get("error").and_then(Value::as_map);
    let mut faults = Vec::from_iter(listed.and_then(Error::from_map));
    if audience != Audience::Owner {
        let lacks_form =
            !entry.contains_key("input_schema") && rights.may(Right::Call, node.slug());
        let told = faults.pop().filter(|_| lacks_form);
        return told.map_or_else(String::new, |it| outcome::problem(&rights.redact(it)));
    }
    faults.extend(node.fault_in_refresh());
    faults.extend(faults_in_running(node));
    // A fence that waits has not run, so a misspelt name in it has raised no error.
    let waits = |(_, it): &(usize, Annotation)| matches!(it, Annotation::Waiting(_));
    if page.annotations().iter().any(waits) {
        faults.extend(check::misspelt_names(runtime, node).await);
    }
    let mut shown: Vec<_> = page.errors().iter().map(Error::message).collect();
    let mut html = String::new();
    for fault in &faults {
        if !shown.contains(&fault.message()) {
            shown.push(fault.message());
            html += &outcome::problem(&fault.clone().in_node(node.slug()));
        }
    }
    html
}
