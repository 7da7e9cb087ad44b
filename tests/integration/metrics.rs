//! `/metrics`, as Prometheus's own Python client parses it.

use crate::rig::*;

const PARSE: &str = "
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
families = parse(sys.stdin.buffer.read().decode())
print(json.dumps([{'name': s.name, 'value': s.value, **s.labels} for f in families for s in f.samples]))
";

fn scrape(project: &Project, server: &Server) -> Vec<Value> {
    let parser = project.program("python3").arg("-c").arg(PARSE);
    let run = parser.stdin(server.get("/metrics").body).run().success();
    serde_json::from_str(&run.stdout).unwrap()
}

/// The values of the samples that have this name and these labels.
fn values(samples: &[Value], name: &str, labels: Value) -> Vec<f64> {
    let labels = labels.as_object().unwrap();
    (samples.iter())
        .filter(|sample| sample["name"] == format!("moonfence_{name}"))
        .filter(|sample| labels.iter().all(|(key, value)| sample[key] == *value))
        .map(|sample| sample["value"].as_f64().unwrap())
        .collect()
}

#[test]
fn calls_errors_and_latencies_are_counted_across_threads() {
    let project = Project::new();
    let code = "assert(not config.fail)\ntime.sleep(0.002)\nresult = 1";
    project.node(
        "n",
        format!("---\nwebhook: true\nevery: 1h\n---\n{}", fetch("lua", code)),
    );
    let server = project.serve("--threads 4");
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| (0..5).for_each(|_| drop(server.call("n:fetch", json!({})).data())));
        }
    });
    server.call("n", json!({"fail": true})).error("fence_error");
    server.get("/hook/n");
    eventually("the schedule", || {
        server
            .get("/metrics")
            .body
            .contains("schedule")
            .then_some(())
    });

    let samples = scrape(&project, &server);
    for (trigger, calls) in [("api", 41.0), ("hook", 1.0), ("schedule", 1.0)] {
        let labels = || json!({"node": "n", "trigger": trigger});
        assert_eq!(values(&samples, "calls_total", labels()), [calls]);
        assert_eq!(
            values(&samples, "call_duration_seconds_count", labels()),
            [calls]
        );
        let buckets = values(&samples, "call_duration_seconds_bucket", labels());
        assert!(buckets.is_sorted() && buckets[0] < calls && buckets.last() == Some(&calls));
    }
    assert!(
        values(
            &samples,
            "call_duration_seconds_sum",
            json!({"trigger": "api"})
        )[0] >= 0.08
    );
    assert_eq!(
        values(&samples, "errors_total", json!({"kind": "fence_error"})),
        [1.0]
    );
}

#[test]
fn only_real_nodes_get_series_and_odd_names_survive() {
    let project = Project::new();
    project.node("é \"x\"}", fetch("lua", "result = 1"));
    let server = project.serve("");
    for route in ["/api/call", "/hook", "/view"] {
        for slug in ["absent", "absent:x", "../x"] {
            assert!(server.get(&format!("{route}/{slug}")).status >= 400);
        }
    }
    server.get("/api/call/%C3%A9%20%22x%22%7D").data();
    let samples = scrape(&project, &server);
    assert_eq!(values(&samples, "calls_total", json!({})), [1.0]);
    assert_eq!(
        values(&samples, "calls_total", json!({"node": "é \"x\"}"})),
        [1.0]
    );
}

#[test]
fn a_full_server_still_reports() {
    let project = Project::new();
    project.node("n", fetch("lua[timeout=60s]", "time.sleep(60)\nresult = 1"));
    let server = project.serve("--max-calls 1 --max-queue 0");
    let slow = server.request("GET", "/api/call/n");
    std::thread::spawn(|| slow.try_send());
    eventually("the call", || {
        server
            .get("/metrics")
            .body
            .contains("running 1")
            .then_some(())
    });
    server.get("/api/call/n").error("busy");
    assert_eq!(
        values(
            &scrape(&project, &server),
            "requests_refused_total",
            json!({})
        ),
        [1.0]
    );
}

#[test]
fn a_deleted_node_leaves_the_metrics() {
    let project = Project::new();
    let server = project.serve("");
    for slug in ["kept", "deleted"] {
        project.node(slug, fetch("lua", "result = 1"));
        server.call(slug, json!({})).data();
    }
    server.get("/metrics").has("node=\"deleted\"");
    std::fs::remove_file(project.path("nodes/deleted.md")).unwrap();
    let text = server.get("/metrics").has("node=\"kept\"").body.clone();
    assert!(!text.contains("deleted"), "{text}");
}
