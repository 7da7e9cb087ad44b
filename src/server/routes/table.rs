//! The server's routes. A new one is an entry here, and the method of `Server` that handles it.

use super::Access::{self, FullUnlessPublic, Token, Webhook};
use super::{ANY, GET, Handler, Route};
use crate::server::access::Rights;
use crate::server::openapi::schema::{any, boolean, integer, list, object, string, words};
use crate::server::openapi::{Operation, plan_schemas, schemas};

/// Names a method of `Server`.
macro_rules! handler {
    ($method:ident) => {
        Handler::Boxed(|server, request| Box::pin(server.$method(request)))
    };
}

const ANYONE: Access = Token(Rights::None);
const CALL_TOKEN: Access = Token(Rights::ListAndCall);

/// The first path that fits a request answers it, so the busiest come first.
pub(in crate::server) static ROUTES: &[Route] = &[
    // Calls.
    Route::post("/api/call/{slug}", Handler::Call)
        .access(CALL_TOKEN)
        .describe(|| {
            Operation::new("call", "Call a node")
                .optional_body(object())
                .or_form()
                .explicit_call()
        }),
    Route::new(GET, "/api/call/{slug}", Handler::Call)
        .access(CALL_TOKEN)
        .describe(|| Operation::new("read", "Call a node that has no side effects").call()),
    Route::new(ANY, "/hook/{slug}", Handler::Hook)
        .access(Webhook)
        .describe(|| {
            Operation::new("hook", "Send a webhook a request, with any method")
                .status(200, "What the node answers")
        }),
    // Reading and changing nodes.
    Route::get("/api/peek/{slug}", Handler::Peek).describe(|| {
        Operation::new("peek", "Read a value")
            .query(
                "path",
                string().about("The place in the node, such as config.name"),
            )
            .query("level", schemas::level())
            .query("format", words(&["json", "text", "yaml", "markdown"]))
            .header("If-None-Match", "ETags whose value the caller already has")
            .json("The value; the ETag is the file's", schemas::peeked())
            .status(304, "The file has such an ETag, and alone gives the value")
    }),
    Route::post("/api/poke/{slug}", handler!(poke)).describe(|| {
        Operation::new("poke", "Change a value")
            .header("If-Match", "Write only if the file has one of these ETags")
            .body(schemas::poke_or_batch())
            .json(
                "The change is on disk, unless this was a dry run",
                schemas::poked(),
            )
    }),
    Route::post("/api/undo/{slug}", handler!(undo)).describe(|| {
        let id = integer().about("By default the newest poke not yet taken back");
        Operation::new("undo", "Take back a poke, and keep every other change")
            .optional_body(object().optional("id", id))
            .json("The poke that was taken back", schemas::past_poke())
    }),
    Route::get("/api/history", handler!(history)).describe(|| {
        Operation::new("history", "List pokes with their diffs, newest first")
            .query("slug", string())
            .query("by", schemas::by())
            .query(
                "since",
                string().about("A time, or a duration back from now"),
            )
            .query("limit", integer().with("default", 100))
            .json(
                "The pokes",
                object().field("history", list(schemas::past_poke())),
            )
    }),
    Route::get("/api/node/{slug}", handler!(page)).describe(|| {
        Operation::new("render", "Render a node's page")
            .query("level", schemas::level())
            .text("The page", "text/markdown")
    }),
    Route::get("/api/nodes", handler!(nodes))
        .access(CALL_TOKEN)
        .describe(|| {
            Operation::new("list", "List the nodes").json(
                "The nodes, by slug",
                object().field("nodes", list(schemas::node())),
            )
        }),
    Route::get("/api/find", handler!(find)).describe(|| {
        Operation::new("find", "Find nodes by their words, tags and metadata")
            .query("q", string().about("Words that must all occur"))
            .query("tag", list(string()))
            .query("where", list(string()).about("key=value or key!=value"))
            .query("limit", integer().with("minimum", 1).with("default", 50))
            .json("The first hit in each node, by slug", schemas::matches())
    }),
    Route::get("/api/watch", handler!(watch))
        .without_permit()
        .describe(|| {
            let events = "Events: change {slug, etag}, run {slug, id, status} and reset";
            Operation::new("watch", "Follow changes and runs")
                .query(
                    "nodes",
                    string().about("Slugs, with commas; by default all"),
                )
                .header("Last-Event-ID", "Marks a reconnection, which gets a reset")
                .text(events, "text/event-stream")
        }),
    // Fences.
    Route::get("/api/nodes/{slug}/fences", handler!(fences))
        .access(CALL_TOKEN)
        .describe(|| list_of_fences("listNodeFences", "List one node's fences")),
    Route::get("/api/fences", handler!(fences))
        .access(CALL_TOKEN)
        .describe(|| list_of_fences("listFences", "List the fences").query("slug", string())),
    Route::get("/api/fences/{id}/params", handler!(fence_parameters))
        .access(CALL_TOKEN)
        .describe(|| {
            Operation::new("fenceParameters", "List what a fence's caller may set")
                .json("The parameters", schemas::fence_parameters())
        }),
    Route::post("/api/fences/{id}/execute", handler!(execute_fence))
        .access(CALL_TOKEN)
        .describe(|| {
            Operation::new("executeFence", "Run a fence")
                .optional_body(object().optional("params", object()))
                .json("The call's data", schemas::called())
        }),
    Route::get("/api/fences/{id}", handler!(fence)).describe(|| {
        Operation::new("readFence", "Read a fence, by SLUG-fence-N or SLUG:LABEL")
            .json("Its entry, with its content", schemas::fence())
    }),
    // Agents.
    Route::post("/mcp", handler!(mcp))
        .access(CALL_TOKEN)
        .same_origin()
        .describe(|| {
            let message = || any().with("type", vec!["object", "array"]);
            Operation::new("mcp", "The Model Context Protocol, over Streamable HTTP")
                .body(message())
                .json("The JSON-RPC reply", message())
                .status(202, "A notification was taken")
                .status(400, "A JSON-RPC error in the message or its headers")
                .status(404, "A JSON-RPC error: there is no such method")
        }),
    // Runs.
    Route::get("/api/runs", handler!(runs)).describe(|| {
        Operation::new("listRuns", "List runs, newest first")
            .query("slug", string())
            .query("status", schemas::run_status())
            .query("limit", integer().with("default", 50))
            .query("before", string().about("The id of the run to list from"))
            .json("The runs", object().field("runs", list(schemas::run())))
    }),
    Route::post("/api/runs/{id}/cancel", handler!(cancel_run))
        .without_permit()
        .describe(|| Operation::new("cancelRun", "Stop a run").json("The run", schemas::one_run())),
    Route::post("/api/runs/{id}/retry", handler!(retry_run)).describe(|| {
        Operation::new("retryRun", "Queue a new run with this one's parameters")
            .json("The new run", schemas::one_run())
    }),
    Route::post("/api/retry-failed/{slug}", handler!(retry_failed)).describe(|| {
        Operation::new(
            "retryFailed",
            "Queue a node's failed MQTT messages again, in order",
        )
        .json("How many were queued", object().field("retried", integer()))
    }),
    Route::get("/api/runs/{id}", handler!(run))
        .access(CALL_TOKEN)
        .without_permit()
        .describe(|| {
            Operation::new("getRun", "Read a run")
                .query(
                    "wait",
                    string().about("How long to wait for its end, such as 30s"),
                )
                .json("The run", schemas::one_run())
        }),
    // Plans.
    Route::post("/api/plan", handler!(plan)).describe(|| {
        Operation::new("plan", "Make a plan from a draft")
            .query("strict", boolean().about("Refuse inference"))
            .body(plan_schemas::draft())
            .json("The plan", plan_schemas::plan())
    }),
    Route::post("/api/apply", handler!(apply)).describe(|| {
        let targets = "Hosts and groups, with commas, for the steps that need one and name none";
        Operation::new("apply", "Run a plan, with --allow-code")
            .query("targets", string().about(targets))
            .query("forks", plan_schemas::forks())
            .query(
                "dry_run",
                boolean().about("Show what would run where, and run nothing"),
            )
            .body(plan_schemas::plan())
            .json("The report, even if steps failed", plan_schemas::report())
    }),
    Route::post("/api/job", handler!(job)).describe(|| {
        Operation::new(
            "job",
            "Run one job of another machine's plan, with --allow-code",
        )
        .body(object())
        .json("The outcome", object())
    }),
    // Browsers.
    Route::post("/api/press/{slug}", handler!(press))
        .access(CALL_TOKEN)
        .describe(|| {
            Operation::new("press", "Make the call of a button on a node's page")
                .required_query("button", string().about("As the page gives it"))
                .text("The outcome, as part of a page", "text/html")
        }),
    Route::get("/", handler!(index)).page().describe(|| {
        Operation::new("index", "List the nodes, for a browser").text("The page", "text/html")
    }),
    Route::get("/view/{slug}", handler!(view))
        .access(FullUnlessPublic)
        .page()
        .describe(|| {
            Operation::new("view", "Show a node, an image or a PDF, for a browser")
                .text("The page", "text/html")
        }),
    Route::get("/static/{path}", handler!(static_file))
        .access(ANYONE)
        .without_permit()
        .describe(|| {
            Operation::new("static", "Get a file of the --static folder")
                .status(200, "The file")
                .status(206, "The part that Range asks for")
                .status(304, "If-None-Match has the file's ETag")
                .status(412, "If-Match lacks the file's ETag")
        }),
    Route::get("/static", handler!(static_file))
        .access(ANYONE)
        .without_permit()
        .describe(|| {
            Operation::new("static_root", "Be sent on to /static/")
                .status(301, "The same path, with a last slash")
        }),
    // The server itself.
    Route::get("/healthz", handler!(health))
        .access(ANYONE)
        .probe()
        .describe(|| {
            Operation::new("health", "Liveness")
                .json("The server is up", object().field("status", string()))
        }),
    Route::get("/metrics", handler!(exposition))
        .without_permit()
        .describe(|| {
            Operation::new("metrics", "Counts and latencies by node")
                .text("Prometheus's text format", "text/plain")
        }),
    Route::get("/openapi.json", handler!(openapi))
        .access(CALL_TOKEN)
        .describe(|| Operation::new("openapi", "Describe the API").json("This document", object())),
];

fn list_of_fences(id: &str, summary: &str) -> Operation {
    let reply = object()
        .field("count", integer())
        .field("fences", list(schemas::fence()));
    Operation::new(id, summary)
        .query("type", string())
        .query("tags", string().about("With commas; all must be set"))
        .json("The fences, by slug and line", reply)
}
