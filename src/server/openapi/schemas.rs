//! The schemas of the API's bodies, apart from those of plans.

use strum::VariantNames;

use super::schema::{Schema, any, boolean, integer, list, number, object, one_of, string, words};
use crate::database::runs::Status;

pub(super) fn error() -> Schema {
    let caller = object().field("slug", string()).field("line", integer());
    object()
        .field("kind", string())
        .field("message", string())
        .optional("slug", string())
        .optional("line", integer())
        .optional("hint", string())
        .optional("missing", string().about("The slug that names no node"))
        .optional("callers", list(caller))
        .named("Error")
}

fn trace() -> Schema {
    object()
        .field("name", string())
        .field("ms", number())
        .optional("count", integer())
        .field("children", list(object()).about("Each is a trace too"))
        .named("Trace")
}

pub(super) fn failure() -> Schema {
    object()
        .field("error", error())
        .optional("logs", list(string()))
        .optional("trace", trace())
        .named("Failed")
}

pub(in crate::server) fn called() -> Schema {
    let metadata = object()
        .optional("type", string())
        .optional("slug", string())
        .optional("path", string())
        .optional("target_fence", string());
    object()
        .field("data", any())
        .field("metadata", metadata)
        .optional("logs", list(string()))
        .optional("trace", trace())
        .named("Called")
}

pub(in crate::server) fn node() -> Schema {
    object()
        .field("slug", string())
        .optional("title", string())
        .optional("description", string())
        .optional("languages", list(string()))
        .optional("side_effects", boolean())
        .optional("input_schema", object())
        .optional("error", error())
        .named("Node")
}

pub(in crate::server) fn level() -> Schema {
    words(&["raw", "substituted", "interpolated", "data", "rendered"])
        .about("How much is worked out")
}

pub(in crate::server) fn peeked() -> Schema {
    object()
        .field("slug", string())
        .field("path", string())
        .field("value", any())
        .field("format", string())
        .named("Peeked")
}

pub(in crate::server) fn matches() -> Schema {
    let hit = object()
        .field("slug", string())
        .field("path", string())
        .field("line", integer())
        .field("text", string())
        .named("Match");
    object().field("matches", list(hit)).field(
        "total",
        integer().about("How many there are without the limit"),
    )
}

pub(in crate::server) fn moved() -> Schema {
    let place = object().field("slug", string()).field("line", integer());
    let unchanged =
        list(place).about("The places in code and metadata that still name the old slug");
    object()
        .field("slug", string())
        .field("to", string())
        .field(
            "changed",
            list(string()).about("The nodes that were rewritten"),
        )
        .field("unchanged", unchanged)
        .optional(
            "unreadable",
            list(string()).about("The nodes and modules that can't be read, and may name it too"),
        )
        .named("Moved")
}

pub(in crate::server) fn poke_or_batch() -> Schema {
    let context = || any().about("A note for the history and the log");
    let path = "Such as config.port, todo.tasks[0].done or stock.rows[Item=tea].Left";
    let text = "In place of value: text that takes the type of what it replaces";
    let operations = ["set", "replace", "append", "prepend", "delete", "increment"];
    let poke = object()
        .field("path", string().about(path))
        .optional("value", any())
        .optional("text", string().about(text))
        .optional("operation", words(&operations))
        .optional("create", boolean())
        .optional(
            "if_value",
            any().about("Write only if this is the value there"),
        )
        .optional("level", string())
        .optional("context", context())
        .named("Poke");
    let pokes = list(poke.clone())
        .with("minItems", 1)
        .with("maxItems", 1000);
    let batch = object()
        .about("Pokes that are saved together, in order, or not at all")
        .field("pokes", pokes)
        .optional("context", context())
        .named("Batch");
    one_of([poke, batch]).with("type", "object").optional(
        "dry_run",
        boolean().about("Change nothing, and give the diff"),
    )
}

pub(in crate::server) fn poked() -> Schema {
    let of_batch = object()
        .field("path", string())
        .field("operation", string())
        .optional("value", any());
    object()
        .field("slug", string())
        .optional("path", string())
        .optional("operation", string())
        .optional("value", any().about("An increment's sum"))
        .optional(
            "pokes",
            list(of_batch).about("For a batch, in place of those three"),
        )
        .field("etag", string())
        .optional("diff", string().about("In a dry run"))
        .named("Poked")
}

pub(in crate::server) fn by() -> Schema {
    words(&["command", "http", "agent"])
}

pub(in crate::server) fn past_poke() -> Schema {
    let etag = "After an undo; null if that removed the node";
    object()
        .field("id", integer())
        .field("slug", string())
        .field("time", string().with("format", "date-time"))
        .field("by", by())
        .field("caller", string().or_null())
        .field("path", string())
        .field("operation", string())
        .field("context", string().or_null())
        .field("undone", boolean())
        .optional("diff", string().about("In the history"))
        .optional("etag", string().or_null().about(etag))
        .named("PastPoke")
}

pub(in crate::server) fn run_status() -> Schema {
    words(Status::VARIANTS).named("RunStatus")
}

pub(in crate::server) fn run() -> Schema {
    object()
        .field("id", string())
        .optional("slug", string())
        .optional("section", string())
        .optional("trigger", string())
        .optional("caller", string().or_null())
        .field("status", run_status())
        .optional("time", string().with("format", "date-time"))
        .optional("seconds", number().or_null())
        .optional("attempts", integer())
        .optional("params", object())
        .optional("data", any())
        .optional("error", error().or_null())
        .optional("logs", list(string()))
        .optional("truncated", boolean())
        .named("Run")
}

pub(in crate::server) fn one_run() -> Schema {
    object().field("run", run())
}

pub(in crate::server) fn fence() -> Schema {
    object()
        .field("id", string())
        .field("slug", string())
        .field("type", string())
        .field("label", string().or_null())
        .field("section", string().or_null())
        .field("line", integer())
        .field("execute", boolean())
        .field("tags", list(string()))
        .field("attributes", object())
        .optional("content", string())
        .named("Fence")
}

pub(in crate::server) fn fence_parameters() -> Schema {
    let parameter = object()
        .field("name", string())
        .field("type", any())
        .field("description", any())
        .field("optional", boolean());
    object()
        .field("fence_id", string())
        .field("params", list(parameter))
        .field("required", list(string()))
        .field("optional", list(string()))
        .field("example_call", object())
}
