//! The library, as a Rust program uses it.

use std::time::Duration;

use moonfence::{
    ErrorKind, FenceCall, FenceFuture, FenceSource, FenceType, Limits, Map, Options, Poke, Result,
    Runtime,
};

use crate::rig::{Project, fetch};

/// `switch:on` changes something, and any fence must name what it is about.
struct Switch;

impl FenceType for Switch {
    fn name(&self) -> &str {
        "switch"
    }

    fn run<'a>(&'a self, call: FenceCall<'a>) -> FenceFuture<'a> {
        Box::pin(async move { Ok(call.body().trim().into()) })
    }

    fn writes(&self, fence: FenceSource<'_>) -> bool {
        fence.fence_type() == "switch:on"
    }

    fn check(&self, fence: FenceSource<'_>) -> Result<()> {
        match fence.body().trim() {
            "pump" | "lamp" => Ok(()),
            _ => Err(ErrorKind::BadNode.because("there is no such switch")),
        }
    }
}

#[tokio::test]
async fn an_added_type_says_which_fences_write_and_checks_them() {
    let project = Project::new();
    project
        .node("on", fetch("switch:on[execute=true]", "pump"))
        .node("safe", fetch("switch:on[execute=true,safe=true]", "pump"))
        .node("look", fetch("switch:read[execute=true]", "pump"));
    let options = Options::new(project.path("nodes")).allow_code(true);
    let runtime = Runtime::new(options.fence_type(Switch));

    let refused = runtime.peek("on:fetch").await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Forbidden);
    let called = runtime.call("on", Map::new()).await.unwrap();
    assert_eq!(called.into_data(), "pump".into());
    for address in ["safe:fetch", "look:fetch"] {
        assert_eq!(runtime.peek(address).await, Ok("pump".into()));
    }

    let set = async |text| runtime.poke("look:fetch.switch", Poke::set(text)).await;
    let faulty = set("horn").await.unwrap_err();
    assert!(faulty.message().contains("no such switch"), "{faulty}");
    set("lamp").await.unwrap();
    assert_eq!(runtime.peek("look:fetch").await, Ok("lamp".into()));
}

#[tokio::test]
async fn a_loop_and_a_long_step_are_stopped_on_a_runtime_of_one_thread() {
    let project = Project::new();
    let chain = "collectgarbage('stop')
        local chain, keys = setmetatable({}, {__mode = 'k'}), {}
        for at = 1, 15000 do
          local other = math.random(at)
          keys[at] = keys[other]
          keys[other] = {}
        end
        for at = 2, #keys do chain[keys[at - 1]] = keys[at] end
        KEPT, keys = {{keys[1]}, chain}, nil
        while true do collectgarbage() end";
    project
        .node("loop", fetch("lua", "while true do end"))
        .node("step", fetch("lua", chain));
    let mut limits = Limits::default();
    limits.timeout = Duration::from_millis(200);
    let options = Options::new(project.path("nodes")).limits(limits);
    let runtime = Runtime::new(options);
    for slug in ["loop", "step"] {
        let error = runtime.call(slug, Map::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout, "{slug}");
        assert!(error.line() > Some(2), "{error}");
    }
}
