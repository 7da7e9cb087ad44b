//! The server's routes. A new one is an entry here, and the method of `Server` that handles it.

use super::Access::{Admin, AnyKey, Anyone, Buttons, Node, Page, SomeNode, Webhook};
use super::Subject::{Fence, Slug, Target};
use super::{ANY, DELETE, GET, Handler, Route};
use crate::rights::Right::{Call, Peek, Poke};
use crate::server::api::{FindQuery, HistoryQuery, PageQuery, PeekQuery, RemoveQuery, SqlQuery};
use crate::server::browser::PressQuery;
use crate::server::fences::{FencesQuery, NodeFencesQuery};
use crate::server::openapi::schema::{any, boolean, integer, list, object, string};
use crate::server::openapi::{Operation, plan_schemas, schemas};
use crate::server::plans::{ApplyQuery, PlanQuery};
use crate::server::query::Query;
use crate::server::runs::{RunQuery, RunsQuery};
use crate::server::watch::WatchQuery;

/// Names a method of `Server`, and the struct of its query if it takes one.
macro_rules! handler {
    ($method:ident) => {
        Handler::Boxed(
            |server, request| Box::pin(server.$method(request)),
            std::convert::identity,
        )
    };
    ($method:ident, $query:ty) => {
        Handler::Boxed(
            |server, request| {
                Box::pin(async move {
                    server
                        .$method(request, request.read_query::<$query>()?)
                        .await
                })
            },
            <$query>::describe,
        )
    };
}

/// The first path that fits a request answers it, so the busiest come first.
pub(in crate::server) static ROUTES: &[Route] = &[
    // Calls.
    Route::post("/api/call/{slug}", Node(&[Call], Target), Handler::Call).describe(|| {
        Operation::new("call", "Call a node")
            .optional_body(object())
            .or_form()
            .explicit_call()
    }),
    Route::new(
        GET,
        "/api/call/{slug}",
        Node(&[Call], Target),
        Handler::Call,
    )
    .describe(|| Operation::new("read", "Call a node that has no side effects").call()),
    Route::new(ANY, "/hook/{slug}", Webhook, Handler::Hook).describe(|| {
        Operation::new("hook", "Send a webhook a request, with any method")
            .status(200, "What the node answers")
    }),
    // Reading and changing nodes.
    Route::get("/api/peek/{slug}", Node(&[Peek], Slug), Handler::Peek).describe(|| {
        PeekQuery::describe(Operation::new("peek", "Read a value"))
            .header("If-None-Match", "ETags whose value the caller already has")
            .json("The value; the ETag is the file's", schemas::peeked())
            .status(304, "The file has such an ETag, and alone gives the value")
    }),
    Route::post("/api/poke/{slug}", Node(&[Poke], Slug), handler!(poke))
        .without_query()
        .describe(|| {
            Operation::new("poke", "Change a value")
                .header("If-Match", "Write only if the file has one of these ETags")
                .body(schemas::poke_or_batch())
                .json(
                    "The change is on disk, unless this was a dry run",
                    schemas::poked(),
                )
        }),
    Route::post("/api/undo/{slug}", Node(&[Poke], Slug), handler!(undo))
        .without_query()
        .describe(|| {
            let id = integer().about("By default the newest poke not yet taken back");
            Operation::new("undo", "Take back a poke, and keep every other change")
                .optional_body(object().optional("id", id))
                .json("The poke that was taken back", schemas::past_poke())
        }),
    Route::get(
        "/api/history",
        SomeNode(Peek),
        handler!(history, HistoryQuery),
    )
    .describe(|| {
        Operation::new("history", "List pokes with their diffs, newest first").json(
            "The pokes",
            object().field("history", list(schemas::past_poke())),
        )
    }),
    Route::get(
        "/api/node/{slug}",
        Node(&[Peek], Slug),
        handler!(page, PageQuery),
    )
    .describe(|| {
        Operation::new("render", "Render a node's page").text("The page", "text/markdown")
    }),
    Route::new(
        DELETE,
        "/api/node/{slug}",
        Node(&[Poke], Slug),
        handler!(remove_node, RemoveQuery),
    )
    .same_origin()
    .describe(|| {
        let reply = object().field("slug", string());
        Operation::new("remove", "Remove a node, which an undo brings back").json(
            "The file is gone, unless this was a dry run",
            reply.field("backlinks", list(string())),
        )
    }),
    Route::post("/api/move/{slug}", Admin, handler!(move_node))
        .without_query()
        .describe(|| {
            let body = object().field("to", string().about("The new slug"));
            Operation::new("move", "Rename a node, and rewrite what leads to it")
                .body(body.optional("dry_run", boolean().about("Change nothing")))
                .json(
                    "The move is on disk, unless this was a dry run",
                    schemas::moved(),
                )
        }),
    Route::get(
        "/api/query",
        SomeNode(Peek),
        handler!(query_graph, SqlQuery),
    )
    .describe(|| {
        Operation::new("query", "Query the nodes with SQL")
            .json("The rows", object().field("rows", list(object())))
    }),
    Route::get("/api/nodes", AnyKey, handler!(nodes)).describe(|| {
        Operation::new("list", "List the nodes").json(
            "The nodes, by slug",
            object().field("nodes", list(schemas::node())),
        )
    }),
    Route::get("/api/find", SomeNode(Peek), handler!(find, FindQuery)).describe(|| {
        Operation::new("find", "Find nodes by their words, tags and metadata")
            .json("The first hit in each node, by slug", schemas::matches())
    }),
    Route::get("/api/watch", SomeNode(Peek), handler!(watch, WatchQuery))
        .without_permit()
        .describe(|| {
            let events = "Events: change {slug, etag}, run {slug, id, status} and reset";
            Operation::new("watch", "Follow changes and runs")
                .header("Last-Event-ID", "Marks a reconnection, which gets a reset")
                .text(events, "text/event-stream")
        }),
    // Fences.
    Route::get(
        "/api/nodes/{slug}/fences",
        Node(&[Peek, Call], Slug),
        handler!(fences_of_node, NodeFencesQuery),
    )
    .describe(|| list_of_fences("listNodeFences", "List one node's fences")),
    Route::get("/api/fences", AnyKey, handler!(fences, FencesQuery))
        .describe(|| list_of_fences("listFences", "List the fences")),
    Route::get(
        "/api/fences/{id}/params",
        Node(&[Call, Peek], Fence),
        handler!(fence_parameters),
    )
    .without_query()
    .describe(|| {
        Operation::new("fenceParameters", "List what a fence's caller may set")
            .json("The parameters", schemas::fence_parameters())
    }),
    Route::post(
        "/api/fences/{id}/execute",
        Node(&[Call], Fence),
        handler!(execute_fence),
    )
    .without_query()
    .describe(|| {
        Operation::new("executeFence", "Run a fence")
            .optional_body(object().optional("params", object()))
            .json("The call's data", schemas::called())
    }),
    Route::get("/api/fences/{id}", Node(&[Peek], Fence), handler!(fence))
        .without_query()
        .describe(|| {
            Operation::new("readFence", "Read a fence, by SLUG-fence-N or SLUG:LABEL")
                .json("Its entry, with its content", schemas::fence())
        }),
    // Agents.
    Route::post("/mcp", AnyKey, handler!(mcp))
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
    Route::get("/api/runs", Admin, handler!(runs, RunsQuery)).describe(|| {
        Operation::new("listRuns", "List runs, newest first")
            .json("The runs", object().field("runs", list(schemas::run())))
    }),
    Route::post("/api/runs/{id}/cancel", Admin, handler!(cancel_run))
        .without_query()
        .without_permit()
        .describe(|| Operation::new("cancelRun", "Stop a run").json("The run", schemas::one_run())),
    Route::post("/api/runs/{id}/retry", Admin, handler!(retry_run))
        .without_query()
        .describe(|| {
            Operation::new("retryRun", "Queue a new run with this one's parameters")
                .json("The new run", schemas::one_run())
        }),
    Route::post("/api/retry-failed/{slug}", Admin, handler!(retry_failed))
        .without_query()
        .describe(|| {
            Operation::new(
                "retryFailed",
                "Queue a node's failed MQTT messages again, in order",
            )
            .json("How many were queued", object().field("retried", integer()))
        }),
    Route::get("/api/runs/{id}", SomeNode(Call), handler!(run, RunQuery))
        .without_permit()
        .describe(|| Operation::new("getRun", "Read a run").json("The run", schemas::one_run())),
    // Plans.
    Route::post("/api/plan", Admin, handler!(plan, PlanQuery)).describe(|| {
        Operation::new("plan", "Make a plan from a draft")
            .body(plan_schemas::draft())
            .json("The plan", plan_schemas::plan())
    }),
    Route::post("/api/apply", Admin, handler!(apply, ApplyQuery)).describe(|| {
        Operation::new("apply", "Run a plan, with --allow-code")
            .body(plan_schemas::plan())
            .json("The report, even if steps failed", plan_schemas::report())
    }),
    Route::post("/api/job", Admin, handler!(job))
        .without_query()
        .describe(|| {
            Operation::new(
                "job",
                "Run one job of another machine's plan, with --allow-code",
            )
            .body(object())
            .json("The outcome", object())
        }),
    // Browsers.
    Route::post("/api/press/{slug}", Buttons, handler!(press, PressQuery)).describe(|| {
        Operation::new("press", "Make the call of a button on a node's page")
            .text("The outcome, as part of a page", "text/html")
    }),
    Route::post("/api/tick/{slug}", Node(&[Poke], Slug), handler!(tick))
        .without_query()
        .describe(|| {
            let task = string().about("The id of its checkbox on a page");
            Operation::new("tick", "Tick or untick a task, wherever it is by now")
                .body(object().field("task", task).field("done", boolean()))
                .json("The change is on disk", schemas::poked())
        }),
    Route::post("/api/outcome/{id}/cancel", AnyKey, handler!(cancel_own_run))
        .without_query()
        .without_permit()
        .describe(|| {
            Operation::new("cancelOwnRun", "Stop a run that this key started").json(
                "The run's status",
                object().field("status", schemas::run_status()),
            )
        }),
    Route::get("/api/outcome/{id}", AnyKey, handler!(outcome_of_run))
        .without_query()
        .without_permit()
        .describe(|| {
            Operation::new("outcome", "Show a run that this key started")
                .text("The run, as part of a page", "text/html")
        }),
    Route::post("/api/sign-in", Anyone, handler!(sign_in))
        .page()
        .without_permit()
        .describe(|| {
            let fields = object().field("token", string()).optional("next", string());
            Operation::new("signIn", "Give a browser the cookie of a key")
                .form(fields)
                .status(
                    303,
                    "The cookie is set, and the browser is sent on to `next`",
                )
        }),
    Route::post("/api/sign-out", Anyone, handler!(sign_out))
        .page()
        .without_permit()
        .describe(|| {
            Operation::new("signOut", "Remove a browser's cookie")
                .status(303, "The browser is sent on to the index")
        }),
    Route::get("/", AnyKey, handler!(index))
        .page()
        .describe(|| {
            Operation::new("index", "List the nodes, for a browser").text("The page", "text/html")
        }),
    Route::get("/view/{slug}", Page, handler!(view))
        .page()
        .describe(|| {
            Operation::new("view", "Show a node, an image or a PDF, for a browser")
                .text("The page", "text/html")
        }),
    Route::get("/static/{path}", Anyone, handler!(static_file))
        .without_permit()
        .describe(|| {
            Operation::new("static", "Get a file of the --static folder")
                .status(200, "The file")
                .status(206, "The part that Range asks for")
                .status(304, "If-None-Match has the file's ETag")
                .status(412, "If-Match lacks the file's ETag")
        }),
    Route::get("/static", Anyone, handler!(static_file))
        .without_permit()
        .describe(|| {
            Operation::new("static_root", "Be sent on to /static/")
                .status(301, "The same path, with a last slash")
        }),
    // The server itself.
    Route::get("/healthz", Anyone, handler!(health))
        .probe()
        .describe(|| {
            Operation::new("health", "Liveness")
                .json("The server is up", object().field("status", string()))
        }),
    Route::get("/metrics", Admin, handler!(exposition))
        .without_permit()
        .describe(|| {
            Operation::new("metrics", "Counts and latencies by node")
                .text("Prometheus's text format", "text/plain")
        }),
    Route::get("/openapi.json", AnyKey, handler!(openapi))
        .describe(|| Operation::new("openapi", "Describe the API").json("This document", object())),
];

fn list_of_fences(id: &str, summary: &str) -> Operation {
    let reply = object()
        .field("count", integer())
        .field("fences", list(schemas::fence()));
    Operation::new(id, summary).json("The fences, by slug and line", reply)
}
