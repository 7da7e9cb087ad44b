//! Runs under kills, rivals, bad disks and a clock that jumps.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::rig::*;

/// Counts, outside the process under test, how often each path was asked for.
struct Witness {
    counts: Arc<Mutex<HashMap<String, usize>>>,
    upstream: Upstream,
}

impl Witness {
    fn new() -> Self {
        let counts = Arc::new(Mutex::new(HashMap::new()));
        let own = counts.clone();
        let upstream = Upstream::start(move |request| {
            let path = request.first_line.split(' ').nth(1).unwrap_or_default();
            *own.lock().unwrap().entry(path[1..].to_owned()).or_default() += 1;
            Response::new(200, "seen")
        });
        Self { counts, upstream }
    }

    fn node(&self, metadata: &str) -> String {
        let url = &self.upstream.url;
        let code = format!(
            "http.get('{url}/' .. (config.mark or context.slug))\ntime.sleep(0.02)\nresult = 1"
        );
        fetch_under(metadata, "lua", &code)
    }

    fn count(&self, mark: &str) -> usize {
        self.counts.lock().unwrap().get(mark).copied().unwrap_or(0)
    }
}

fn await_empty_queue(server: &Server) {
    let is_over = |run: &Value| run["status"] != "queued" && run["status"] != "running";
    eventually("the queue to empty", || {
        server.runs("limit=10000").iter().all(is_over).then_some(())
    });
}

#[test]
fn kills_lose_no_accepted_run_and_repeat_none_without_retry() {
    let (project, witness) = (Project::new(), Witness::new());
    project.node("once", witness.node("keep: 100000"));
    project.node(
        "until",
        witness.node("keep: 100000\nretry: {attempts: 99, backoff: 1ms}"),
    );
    let (accepted, marks) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    for round in 0..12u64 {
        let mut server = project.serve("--max-calls 32");
        let (address, has_answered) = (server.address.clone(), AtomicBool::new(false));
        let flood = |slug: &'static str| {
            for _ in 0..25 {
                let mark = marks.fetch_add(1, Ordering::Relaxed).to_string();
                let path = format!("/api/call/{slug}?_background=true&mark={mark}");
                let reply = Request::new(&address, "POST", &path).try_send();
                let Some(reply) = reply.ok().filter(|it| it.status == 202) else {
                    return;
                };
                accepted
                    .lock()
                    .unwrap()
                    .push((slug, mark, reply.field("run")["id"].take()));
                has_answered.store(true, Ordering::Relaxed);
            }
        };
        std::thread::scope(|threads| {
            for slug in ["once", "once", "until"] {
                threads.spawn(move || flood(slug));
            }
            eventually("an answer", || {
                has_answered.load(Ordering::Relaxed).then_some(())
            });
            std::thread::sleep(Duration::from_millis(round * 7919 % 130));
            server.stop(Signal::KILL);
        });
    }
    let server = project.serve("");
    await_empty_queue(&server);
    for (slug, mark, id) in accepted.into_inner().unwrap() {
        let (run, count) = (server.run(id.as_str().unwrap()), witness.count(&mark));
        let is_right = match (slug, run["status"].as_str().unwrap()) {
            ("once", "ok") => count == 1,
            ("once", "interrupted") => count <= 1,
            ("until", "ok") => count >= 1 && Some(count as u64) <= run["attempts"].as_u64(),
            _ => false,
        };
        assert!(is_right, "seen {count} times: {run}");
    }
    assert!(!server.runs("status=interrupted").is_empty());
    server.get("/metrics").has("moonfence_runs_queued 0\n");
}

#[test]
fn two_servers_and_the_command_line_do_each_run_once() {
    let (project, witness) = (Project::new(), Witness::new());
    project.node("n", witness.node("keep: 1000"));
    let servers = [
        project.serve("--max-calls 4"),
        project.serve("--max-calls 4"),
    ];
    std::thread::scope(|threads| {
        for (first, server) in [0, 40].into_iter().zip(&servers) {
            threads.spawn(move || {
                (first..first + 40).for_each(|it| drop(server.start_run("n", json!({"mark": it}))))
            });
        }
        for mark in 80..100 {
            let flag = if mark % 2 == 0 { "--background" } else { "" };
            project.run(&format!("call n mark={mark} {flag}")).success();
        }
    });
    await_empty_queue(&servers[0]);
    assert_eq!(servers[1].runs("status=ok&limit=999").len(), 100);
    assert!((0..100).all(|mark| witness.count(&mark.to_string()) == 1));
}

#[test]
fn a_server_leaves_a_living_rivals_run_alone_and_ends_a_dead_ones() {
    let project = Project::new();
    project.node(
        "n",
        fetch_under(
            "alert: notify",
            "lua[timeout=1h]",
            "print('begun')\ntime.sleep(600)",
        ),
    );
    project.node("notify", fetch("lua", "result = config.message"));
    let mut first = project.serve("");
    let id = first.start_run("n", json!({}));
    first.run_with(&id, "status", json!("running"));
    let second = project.serve("");
    second.run_with(&id, "logs", json!(["begun"]));
    assert_eq!(
        second.get(&format!("/api/runs/{id}?wait=1s")).field("run")["status"],
        "running"
    );
    first.stop(Signal::KILL);
    let run = second.ended(&id);
    assert_eq!(
        (&run["status"], &run["logs"]),
        (&json!("interrupted"), &json!(["begun"]))
    );
    let alert = second.ended(second.runs("slug=notify")[0]["id"].as_str().unwrap());
    assert!(
        alert["data"].as_str().unwrap().contains("cut short"),
        "{alert}"
    );
}

#[test]
fn a_damaged_file_refuses_runs_and_stops_no_schedule() {
    let project = Project::new();
    let damage = "not a database ".repeat(500);
    project.file("nodes/.moonfence/runs.db", &damage);
    project.node(
        "beat",
        fetch_under("every: 50ms", "lua", "result = state.incr('beats')"),
    );
    project.node(
        "rare",
        fetch_under("every: 1h\nretry: {attempts: 2}", "lua", "error('no')"),
    );
    project.node("kept", fetch_under("keep: 5", "lua", "result = 1"));
    let mut server = project.serve("");
    server
        .call("kept?_background=true", json!({}))
        .has("runs.db")
        .error("io");
    server.get("/api/runs").error("io");
    assert_eq!(server.call("kept", json!({})).data(), 1);
    let last = |slug: &str| {
        server
            .get(&format!("/api/peek/{slug}?path=.last"))
            .field("value")
    };
    eventually("beats", || {
        (last("beat")["data"].as_i64() > Some(30)).then_some(())
    });
    eventually("the failure", || {
        (last("rare")["error"]["message"] == "no").then_some(())
    });
    assert_eq!(server.get("/metrics").status, 200);
    let log = server.stop(Signal::TERM).success().stderr;
    assert_eq!(log.matches("aren't being recorded").count(), 1, "{log}");
    assert_eq!(project.read("nodes/.moonfence/runs.db"), damage);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_refuses_new_runs_and_delays_the_record_of_one_under_way() {
    let project = Project::new();
    let code = "state.incr('begun')\nrepeat time.sleep(0.01) until state.get('go')\nresult = state.get('begun')";
    project.node("n", fetch("lua[timeout=1m]", code));
    project.node("go", fetch("lua", "state.set('go', true)\nresult = 1"));
    let mut server = serve_on_small_disk(&project, "");
    let id = server.start_run("n", json!({}));
    server.run_with(&id, "status", json!("running"));

    let filler = fill_disk(&server);
    server
        .call("n?_background=true", json!({}))
        .has("runs.db")
        .error("io");
    assert_eq!(server.call("go", json!({})).data(), 1);
    server.process.announced("aren't being recorded");
    std::fs::remove_file(filler).unwrap();
    let run = server.ended(&id);
    assert_eq!((&run["status"], &run["data"]), (&json!("ok"), &json!(1)));
    assert_eq!(server.runs("").len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_schedule_goes_on_while_a_full_disk_holds_up_its_retry() {
    let project = Project::new();
    let code = "state.incr('begun')\nrepeat time.sleep(0.01) until state.get('go')\nerror('no')";
    let metadata = "every: 100ms\nretry: {attempts: 2, backoff: 1s}";
    project.node("n", fetch_under(metadata, "lua[timeout=1m]", code));
    let go = "state.set('go', true)\nresult = state.get('begun')";
    project.node("go", fetch("lua", go));
    let server = serve_on_small_disk(&project, "");
    eventually("a row", || server.runs("status=running").pop());
    fill_disk(&server);
    let begun = || server.call("go", json!({})).data().as_u64();
    eventually("later beats", || begun().filter(|count| *count > 3));
}

#[test]
#[cfg(target_os = "linux")]
fn a_frequent_schedule_syncs_once_a_second_and_an_idle_server_never() {
    require("strace");
    let syncs_in_ten_polls = |metadata: &str| {
        let project = Project::new();
        for slug in ["a", "b", "c"] {
            project.node(slug, fetch_under(metadata, "lua", "result = 1"));
        }
        let traced = project
            .program("strace")
            .args("-Dfqq -s 500 --seccomp-bpf -o trace -e trace=fsync,fdatasync,pwrite64,statx");
        let server = traced.arg(binary()).arg("serve").serve();
        eventually("records", || {
            (server.runs("status=ok").len() >= 3).then_some(())
        });
        // The queue looks for its file at each poll, which shows that the server is getting on.
        let after_polls = |count: usize| {
            let before = project.read("trace").len();
            eventually("polls of the queue", || {
                let trace = project.read("trace").split_off(before);
                (trace.matches("runs.db\"").count() >= count).then_some(trace)
            })
        };
        // A record can be read before its sync.
        after_polls(2);
        let (started, trace) = (std::time::Instant::now(), after_polls(10));
        (
            trace.matches("sync(").count(),
            trace.matches("pwrite64(").count(),
            started.elapsed(),
        )
    };
    let (syncs, writes, time) = syncs_in_ten_polls("every: 200ms");
    assert!(
        writes > 0 && syncs as u64 <= time.as_secs() + 1,
        "{syncs} in {time:?}"
    );
    let (syncs, writes, _) = syncs_in_ten_polls("every: 1h");
    assert_eq!((syncs, writes), (0, 0));
}

mod by_the_clock {
    use super::*;

    /// Starts a server, and returns once it has been reading the clock for a while.
    fn serve(project: &Project, clock: &Clock) -> Server {
        project.node(
            "pulse",
            fetch_under("every: 100ms", "lua", "result = state.incr('pulses')"),
        );
        project.node("pulses", fetch("lua", "result = state.get('pulses') or 0"));
        let server = clock.drive(project.command("serve")).serve();
        settle(&server);
        server
    }

    fn settle(server: &Server) {
        let pulses = || server.get("/api/call/pulses").data().as_i64().unwrap();
        let enough = pulses() + 16;
        eventually("the pulse", || (pulses() >= enough).then_some(()));
    }

    #[test]
    fn a_time_runs_once_among_servers_and_across_restarts() {
        let (project, witness) = (Project::new(), Witness::new());
        project.node("n", witness.node("cron: 0 * * * *"));
        let clock = Clock::new(&project, "2027-01-05 09:59:00");
        let servers = [serve(&project, &clock), serve(&project, &clock)];
        clock.set("2027-01-05 10:00:00");
        for server in &servers {
            let last = || server.get("/api/peek/n?path=.last").field("value");
            eventually("the run", || (last()["data"] == 1).then_some(()));
            settle(server);
        }
        drop(servers);

        clock.set("2027-01-05 09:58:00");
        let server = serve(&project, &clock);
        clock.set("2027-01-05 10:00:00");
        settle(&server);
        assert_eq!(witness.count("n"), 1);
        clock.set("2027-01-05 11:00:00");
        eventually("the next run", || (witness.count("n") == 2).then_some(()));
    }

    #[test]
    fn times_missed_while_down_are_skipped_or_caught_up_once() {
        let (project, witness) = (Project::new(), Witness::new());
        project.node("skips", witness.node("cron: 0 3 * * *"));
        project.node("catches", witness.node("cron: 0 3 * * *\ncatch_up: true"));
        let clock = Clock::new(&project, "2027-01-05 12:00:00");
        for (time, runs) in [
            ("05 12:00", 0),
            ("05 18:00", 0),
            ("09 12:00", 1),
            ("09 13:00", 1),
        ] {
            clock.set(&format!("2027-01-{time}:00"));
            serve(&project, &clock).stop(Signal::TERM);
            assert_eq!(
                (witness.count("skips"), witness.count("catches")),
                (0, runs),
                "{time}"
            );
        }
    }

    #[test]
    fn a_clock_that_goes_back_strands_no_delayed_run() {
        let project = Project::new();
        project.node("work", fetch("lua", "result = 1"));
        project.node(
            "n",
            fetch("lua", "result = runs.start('work', {}, {delay = 60})"),
        );
        let clock = Clock::new(&project, "2037-01-05 12:00:00");
        let server = serve(&project, &clock);
        let id = server.call("n", json!({})).data();
        clock.set("2027-01-05 12:00:00");
        assert_eq!(server.ended(id.as_str().unwrap())["status"], "ok");
    }
}
