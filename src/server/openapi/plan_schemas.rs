//! The schemas of drafts, plans and reports.

use super::schema::{Schema, any, boolean, integer, list, object, one_of, string, words};
use super::schemas::error;

pub(in crate::server) fn forks() -> Schema {
    integer()
        .about("How many jobs run at once")
        .with("minimum", 1)
        .with("maximum", 4096)
        .with("default", 16)
}

pub(in crate::server) fn draft() -> Schema {
    let select = object()
        .about("What exactly one tool has")
        .optional("platform", string())
        .optional("category", string())
        .optional("tags", list(string()));
    let needs = |key| map! {"required" => vec![key]};
    let step = step()
        .field("id", string())
        .optional("description", string())
        .optional("tool", string().about("A slug"))
        .optional("select", select)
        .with("oneOf", vec![needs("tool"), needs("select")]);
    object()
        .optional("description", string())
        .field("steps", list(step))
        .named("Draft")
}

pub(in crate::server) fn plan() -> Schema {
    let step = step()
        .optional("id", string())
        .field("tool", string())
        .optional("platform", string().or_null())
        .optional("category", string().or_null())
        .optional("requires_credentials", boolean())
        .optional("execution_location", string())
        .optional("tool_metadata", execution())
        .optional("metadata_source", words(&["declared", "inferred"]));
    let text = object().field("sha256", string()).field("text", string());
    let texts = object()
        .with_schema("additionalProperties", text)
        .named("Texts");
    let bundle = object()
        .about("Without it, the tools come from the server's nodes")
        .optional("nodes", texts.clone())
        .optional("modules", texts);
    object()
        .optional("version", integer().with("const", 1))
        .field("steps", list(step))
        .optional("bundle", bundle)
        .named("Plan")
}

/// The fields that the steps of a draft and of a plan share.
fn step() -> Schema {
    let inputs = "The call's parameters; ${steps:ID} is an earlier step's data";
    object()
        .optional("inputs", object().about(inputs))
        .optional("targets", list(string()).about("Hosts and groups"))
        .optional("depends_on", list(string()))
        .optional("execution", execution())
}

fn execution() -> Schema {
    let duration = || any().with("type", vec!["string", "number"]);
    let transports = [
        "local",
        "http",
        "https",
        "database",
        "ssh",
        "powershell",
        "agent",
    ];
    let credentials = ["password", "ssh_key", "api_key", "certificate"];
    let connection = object()
        .optional("type", words(&transports))
        .optional("requires_credentials", boolean())
        .optional("requires_target_host", boolean());
    let retry = object()
        .field("attempts", integer().with("minimum", 1))
        .optional("backoff", duration().about("The pause between attempts"));
    object()
        .about("How a step runs")
        .optional("requires_credentials", boolean())
        .optional("execution_location", string())
        .optional("connection", connection)
        .optional("credential_type", words(&credentials))
        .optional(
            "timeout",
            duration().about("For each attempt: 30s, or seconds"),
        )
        .optional("retry", retry)
        .named("Execution")
}

pub(in crate::server) fn report() -> Schema {
    const DRY: &str = "In a dry run";
    let step = object()
        .field("id", string())
        .optional("status", status())
        .field("config_source", words(&["plan", "execution", "inferred"]))
        .optional("tool", string().about(DRY))
        .optional("connection", string().about(DRY))
        .optional("execution_location", string().about(DRY))
        .optional("depends_on", list(string()).about(DRY))
        .field("targets", list(one_of([outcome(), intention()])));
    object()
        .field("status", words(&["ok", "failed"]))
        .optional("dry_run", boolean())
        .field("steps", list(step))
        .named("Report")
}

fn status() -> Schema {
    words(&["ok", "failed", "unreachable", "skipped", "unknown"]).named("Status")
}

fn outcome() -> Schema {
    object()
        .about("How a step ended on one target")
        .field("host", string().or_null())
        .field("status", status())
        .field("data", any())
        .field("error", error().or_null())
        .field("attempts", integer())
        .field("duration_ms", integer())
        .optional("logs", list(string()))
        .named("Outcome")
}

fn intention() -> Schema {
    object()
        .about("What a dry run would do on one target")
        .field("host", string().or_null())
        .optional("address", string().or_null())
        .optional("credential", string().or_null())
        .optional("credential_type", string().or_null())
        .field("would_run", boolean())
        .named("Intention")
}
