//! What becomes of jobs when workers, the broker and `apply` come and go.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use crate::rig::*;

const QUICK: &str = "--location edge --ack-time 1s";

/// The first target of each step.
fn outcomes(mut apply: Process, code: i32) -> Vec<Value> {
    let report: Value = serde_json::from_str(&apply.wait().exits(code).stdout).unwrap();
    let steps = report["steps"].as_array().unwrap().iter();
    steps.map(|step| step["targets"][0].clone()).collect()
}

#[test]
fn a_worker_asks_for_no_more_at_once_than_the_broker_allows() {
    let limits = "jetstream {limits {max_request_batch: 2}}";
    let fleet = Fleet::with(Project::new(), limits);
    fleet.plan("gate", 5, 1);
    let _worker = fleet.worker("one", "--location edge --forks 5");
    let apply = fleet.apply("");
    fleet.await_runs(5);
    fleet.open_gate();
    assert_eq!(outcomes(apply, 0).len(), 5);
}

#[test]
fn a_thousand_jobs_each_run_once_at_their_own_location() {
    let fleet = Fleet::start();
    let hosts: Vec<_> = (0..500).map(|at| format!("h{at}")).collect();
    let entries: serde_json::Map<_, _> = hosts
        .iter()
        .map(|it| (it.clone(), json!({"address": "127.0.0.1"})))
        .collect();
    let step = |at| json!({"id": at, "tool": "name", "targets": hosts, "execution": {"execution_location": at}});
    fleet
        .project
        .node("name", fetch("lua", "result = context.target.name"))
        .file("hosts.json", json!({"hosts": entries}).to_string())
        .file(
            "plan.json",
            json!({"steps": [step("north"), step("south")]}).to_string(),
        );
    let workers =
        ["north", "north", "south"].map(|at| (at, fleet.worker("", &format!("--location {at}"))));

    let run = fleet.apply("--inventory hosts.json").wait().success();
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    for step in report["steps"].as_array().unwrap() {
        assert!(
            step["targets"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["data"] == it["host"])
        );
    }
    let mut seen = HashSet::new();
    for (location, worker) in &workers {
        let log = worker.stderr();
        assert!(log.contains("ran a job"), "a worker was left idle");
        for (_, job) in log.lines().filter_map(|line| line.split_once("ran a job")) {
            assert!(job.contains(location), "{job} ran at {location}");
            assert!(seen.insert(job.to_owned()), "{job} ran twice");
        }
    }
    assert_eq!(seen.len(), 1000);
}

#[test]
fn a_dead_workers_job_goes_to_another_only_with_retry() {
    for (attempts, code, status, runs) in [(2, 0, "ok", &["a", "b"][..]), (1, 1, "unknown", &["a"])]
    {
        let fleet = Fleet::start();
        fleet.plan("gate", 1, attempts);
        let mut first = fleet.worker("a", QUICK);
        let apply = fleet.apply("");
        fleet.await_runs(1);
        let _second = fleet.worker("b", QUICK);
        first.signal(Signal::KILL);
        first.wait();
        fleet.open_gate();
        let outcome = &outcomes(apply, code)[0];
        assert_eq!(
            (&outcome["status"], &outcome["attempts"]),
            (&json!(status), &json!(attempts))
        );
        assert_eq!(outcomes(fleet.apply("--resume"), code)[0]["status"], status);
        assert_eq!(fleet.runs(), runs);
    }
}

#[test]
fn a_job_that_outlasts_the_acknowledgement_time_runs_once() {
    let fleet = Fleet::start();
    fleet.plan("gate", 1, 3);
    let _workers = ["a", "b"].map(|who| fleet.worker(who, "--location edge --ack-time 2s"));
    let apply = fleet.apply("");
    fleet.await_runs(1);
    // The claim is renewed four times in each acknowledgement time, so twelve renewals outlast it.
    let mut records = fleet.listen("moonfence.record.>");
    for _ in 0..12 {
        records.until("running");
    }
    fleet.open_gate();
    assert_eq!(outcomes(apply, 0)[0]["attempts"], 1);
    assert_eq!(fleet.runs().len(), 1);
}

#[test]
fn a_broker_restart_loses_no_outcome_and_repeats_no_job() {
    let mut fleet = Fleet::start();
    fleet.plan("gate", 20, 2);
    let _workers = ["a", "b"].map(|who| fleet.worker(who, &format!("{QUICK} --forks 2")));
    let apply = fleet.apply("");
    fleet.await_runs(4);
    fleet.kill_broker();
    fleet.open_gate();
    sleep(Duration::from_secs(2));
    fleet.restart_broker();
    assert!(outcomes(apply, 0).iter().all(|it| it["attempts"] == 1));
    assert_eq!(fleet.runs().len(), 20);
}

#[test]
fn a_job_that_nobody_takes_times_out_and_is_not_run_later() {
    let fleet = Fleet::start();
    fleet.plan("gate", 1, 1);
    fleet.open_gate();
    let outcome = &outcomes(fleet.apply("--queue-time 300ms"), 1)[0];
    assert_eq!(
        (&outcome["status"], &outcome["error"]["kind"]),
        (&json!("unreachable"), &json!("timeout"))
    );
    assert!(
        outcome["error"]["message"]
            .as_str()
            .unwrap()
            .contains("`edge`")
    );

    // With room for one job, the worker is past the old ticket before it takes the new one.
    let _worker = fleet.worker("a", "--location edge --forks 1");
    outcomes(fleet.apply("--resume"), 0);
    assert_eq!(fleet.runs(), ["a"]);
}

#[test]
fn the_job_of_a_sender_that_has_gone_is_not_run_later() {
    for (signal, queue_time) in [(Signal::TERM, "1m"), (Signal::KILL, "1s")] {
        let fleet = Fleet::start();
        fleet.plan("gate", 1, 1);
        fleet.open_gate();
        let mut queue = fleet.listen("moonfence.queue.edge");
        let mut apply = fleet.apply(&format!("--queue-time {queue_time}"));
        queue.until("valid_for");
        apply.signal(signal);
        apply.wait();
        sleep(Duration::from_millis(1200));

        let _worker = fleet.worker("a", "--location edge --forks 1");
        fleet.project.node("n", fetch("lua", "result = 1"));
        fleet.command("call n --on edge").run().success();
        assert!(fleet.runs().is_empty());
        outcomes(fleet.apply("--resume"), 0);
        assert_eq!(fleet.runs(), ["a"]);
    }
}

#[test]
fn resuming_collects_a_job_that_went_on_without_its_sender() {
    let fleet = Fleet::start();
    fleet.plan("gate", 1, 1);
    let _worker = fleet.worker("a", "--location edge");
    let mut apply = fleet.apply("");
    fleet.await_runs(1);
    apply.signal(Signal::KILL);
    apply.wait();
    fleet.open_gate();
    assert_eq!(
        outcomes(fleet.apply("--resume"), 0)[0]["data"]["stdout"],
        "a"
    );
    assert_eq!(fleet.runs(), ["a"]);
}

#[test]
fn a_stopped_plan_says_truly_what_resuming_does_with_its_queued_jobs() {
    let fleet = Fleet::start();
    fleet.plan("gate", 1, 1);
    let mut queue = fleet.listen("moonfence.queue.>");
    let mut apply = fleet.apply("");
    queue.until("MSG");
    apply.signal(Signal::TERM);
    let stopped = &outcomes(apply, 1)[0];
    assert_eq!(stopped["status"], "unknown");
    let hint = stopped["error"]["hint"].as_str().unwrap();
    assert!(hint.contains("sends it again"), "{hint}");

    fleet.open_gate();
    let _worker = fleet.worker("a", "--location edge");
    outcomes(fleet.apply("--resume"), 0);
    assert_eq!(fleet.runs(), ["a"]);
}

#[test]
fn with_replicas_a_plan_outlasts_the_server_that_leads_its_records() {
    let (mut fleet, mut others) = Fleet::cluster();
    let manual = include_str!("../../docs/fleets.md");
    for row in manual.lines().filter(|it| it.starts_with("| `MOONFENCE_")) {
        let cells: Vec<_> = row.split('`').collect();
        let (stream, subjects) = (cells[1], cells[3]);
        let (retention, most) = match row.contains("Work queue") {
            true => ("workqueue", -1),
            false => ("limits", 1),
        };
        let config = json!({"name": stream, "subjects": [subjects], "num_replicas": 3,
                            "retention": retention, "max_msgs_per_subject": most});
        eventually("the cluster to place a stream", || {
            let made = fleet.ask(
                &format!("$JS.API.STREAM.CREATE.{stream}"),
                &config.to_string(),
            );
            made["error"].is_null().then_some(())
        });
    }
    fleet.plan("gate", 4, 1);
    let _worker = fleet.worker("a", "--location edge --forks 2");
    let apply = fleet.apply("--queue-time 2m");
    fleet.await_runs(2);

    let records = fleet.ask("$JS.API.STREAM.INFO.MOONFENCE_RECORDS", "");
    assert_eq!(records["config"]["num_replicas"], 3);
    let leader = match records["cluster"]["leader"].as_str().unwrap() {
        "s0" => &mut fleet.broker,
        "s1" => &mut others[0],
        _ => &mut others[1],
    };
    leader.signal(Signal::KILL);
    leader.wait();
    fleet.open_gate();
    outcomes(apply, 0);
    assert_eq!(fleet.runs().len(), 4);
}

#[test]
fn a_worker_takes_what_it_has_room_for_and_finishes_it_when_stopped() {
    let fleet = Fleet::start();
    fleet.plan("gate", 5, 1);
    let mut first = fleet.worker("a", "--location edge --forks 2");
    let apply = fleet.apply("");
    fleet.await_runs(2);
    let _second = fleet.worker("b", "--location edge");
    fleet.await_runs(5);
    first.signal(Signal::TERM);
    first.announced("finishing");
    fleet.open_gate();
    first.wait().success();
    outcomes(apply, 0);
    assert_eq!(fleet.runs(), ["a", "a", "b", "b", "b"]);
}

#[test]
fn a_broker_that_stays_away_leaves_the_job_unknown_until_it_is_resumed() {
    let mut fleet = Fleet::start();
    fleet.plan("gate", 1, 1);
    let _worker = fleet.worker("a", "--location edge");
    let apply = fleet.apply("--outage-time 1s");
    fleet.await_runs(1);
    fleet.kill_broker();
    fleet.open_gate();
    assert_eq!(outcomes(apply, 1)[0]["status"], "unknown");
    fleet.restart_broker();
    outcomes(fleet.apply("--resume"), 0);
    assert_eq!(fleet.runs(), ["a"]);
}

#[test]
fn workers_outlast_a_broker_that_loses_its_store() {
    let mut fleet = Fleet::start();
    fleet.plan("gate", 1, 1);
    let _worker = fleet.worker("a", "--location edge");
    let apply = fleet.apply("");
    fleet.await_runs(1);
    fleet.kill_broker();
    std::fs::remove_dir_all(fleet.project.path("nats-store")).unwrap();
    fleet.restart_broker();
    assert_eq!(outcomes(apply, 1)[0]["status"], "unknown");
    fleet.open_gate();
    outcomes(fleet.apply(""), 0);
    assert_eq!(fleet.runs(), ["a", "a"]);
}

/// Its first `$FAILURES` runs fail at once. Later ones fail when the gate opens.
const FAILING: &str = r#"echo "$WHO" >> "$HERE/runs"
[ "$(wc -l < "$HERE/runs")" -gt $FAILURES ] || exit 1
until [ -e "$HERE/go" ]; do sleep 0.05; done
exit 1"#;

#[test]
fn failures_and_dead_workers_together_stay_within_the_attempts() {
    let fleet = Fleet::start();
    fleet
        .project
        .node("failing", fetch("sh", &FAILING.replace("$FAILURES", "2")));
    fleet.plan("failing", 1, 3);
    let mut first = fleet.worker("a", "--location edge --ack-time 2s");
    let apply = fleet.apply("");
    fleet.await_runs(3);
    let _second = fleet.worker("b", "--location edge");
    first.signal(Signal::KILL);
    let outcome = &outcomes(apply, 1)[0];
    assert_eq!(
        (&outcome["status"], &outcome["attempts"]),
        (&json!("unknown"), &json!(3))
    );
    assert_eq!(fleet.runs(), ["a", "a", "a"]);
}

#[test]
fn resuming_reports_a_failure_that_nobody_saw_and_does_not_repeat_it() {
    let fleet = Fleet::start();
    fleet
        .project
        .node("failing", fetch("sh", &FAILING.replace("$FAILURES", "0")));
    fleet.plan("failing", 1, 1);
    let mut worker = fleet.worker("a", "--location edge");
    let mut apply = fleet.apply("");
    fleet.await_runs(1);
    apply.signal(Signal::KILL);
    apply.wait();
    fleet.open_gate();
    worker.signal(Signal::TERM);
    worker.wait().success();
    assert_eq!(outcomes(fleet.apply("--resume"), 1)[0]["status"], "failed");
    assert_eq!(fleet.runs(), ["a"]);
}
