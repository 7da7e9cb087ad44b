//! Alerts, sent by one `http:post` fence.

mod silence;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::rig::*;

const CHECK: &str = "assert(config.up, 'no\\nanswer')\nresult = true";

/// Where the node `notify` sends its parameters.
struct Pager {
    told: Arc<Mutex<Vec<Value>>>,
    is_down: Arc<AtomicBool>,
    _upstream: Upstream,
}

impl Pager {
    fn new(project: &Project, metadata: &str) -> Self {
        let (told, is_down) = (
            Arc::new(Mutex::new(Vec::new())),
            Arc::new(AtomicBool::new(false)),
        );
        let (list, down) = (told.clone(), is_down.clone());
        let upstream = Upstream::start(move |request| {
            if down.load(Ordering::SeqCst) {
                return Response::new(503, "down");
            }
            list.lock()
                .unwrap()
                .push(serde_json::from_str(&request.text()).unwrap());
            Response::new(200, "sent")
        });
        let request = format!("url: {}\njson: ${{:config}}", upstream.url);
        project.node(
            "notify",
            fetch_under(metadata, "http:post", &request) + "## config\n```yaml\n{}\n```\n",
        );
        Self {
            told,
            is_down,
            _upstream: upstream,
        }
    }

    /// All that it has been told, once no alert is on its way.
    fn told(&self, server: &Server) -> Vec<Value> {
        let is_sent = |run: &Value| run["status"] == "ok";
        eventually("the alerts", || {
            server.runs("slug=notify").iter().all(is_sent).then_some(())
        });
        self.told.lock().unwrap().clone()
    }
}

fn check(server: &Server, slug: &str, outcomes: &str) {
    for outcome in outcomes.chars() {
        server.ended(&server.start_run(slug, json!({"up": outcome == '+'})));
    }
}

#[test]
fn a_streak_is_told_once_at_each_end_whatever_restarts() {
    let project = Project::new();
    let pager = Pager::new(&project, "description: Pages");
    let metadata =
        "alert: {call: notify, after: 2, recover_after: 2}\nretry: {attempts: 2, backoff: 1ms}";
    project.node("site", fetch_under(metadata, "lua", CHECK));
    let mut server = project.serve("");
    check(&server, "site", "+-+-+");
    assert_eq!(pager.told(&server), [] as [Value; 0]);
    check(&server, "site", "---");
    let message = "site failed 2 times in a row: site.md:7: no answer";
    let failed = json!({"slug": "site", "status": "failed", "failures": 2, "message": message});
    assert_eq!(pager.told(&server), std::slice::from_ref(&failed));

    server.stop(Signal::KILL);
    let server = project.serve("");
    check(&server, "site", "-+-+");
    assert_eq!(pager.told(&server).len(), 1);
    check(&server, "site", "++");
    let message = "site has recovered";
    let recovered =
        json!({"slug": "site", "status": "recovered", "failures": 5, "message": message});
    assert_eq!(pager.told(&server), [failed, recovered]);
}

#[test]
fn alerts_wait_in_order_for_the_network_and_alert_nobody_themselves() {
    let project = Project::new();
    let pager = Pager::new(&project, "params: {slug: {}, status: {}}\nalert: a");
    project
        .node("a", fetch("lua", CHECK))
        .node("b", fetch("lua", CHECK));
    pager.is_down.store(true, Ordering::SeqCst);
    let mut server = project.serve("--alert notify");
    check(&server, "a", "-+");
    check(&server, "b", "-");
    let tried = |run: &Value| run["attempts"].as_i64() > Some(1) && run["status"] == "queued";
    let alerts = eventually("two tries", || {
        Some(server.runs("slug=notify")).filter(|it| tried(&it[2]))
    });
    assert_eq!(
        (&alerts[0]["attempts"], &alerts[1]["attempts"]),
        (&json!(0), &json!(0))
    );

    server.stop(Signal::TERM);
    pager.is_down.store(false, Ordering::SeqCst);
    let server = project.serve("");
    let expected = [("a", "failed"), ("a", "recovered"), ("b", "failed")];
    assert_eq!(
        pager.told(&server),
        expected.map(|(slug, status)| json!({"slug": slug, "status": status}))
    );
    assert_eq!(server.runs("slug=a").len(), 2);
}

#[test]
fn each_key_has_its_own_streak_in_both_languages() {
    let project = Project::new();
    let pager = Pager::new(&project, "params: {message: {}, key: {}}");
    let watcher = |language, code| fetch_under("alert: {call: notify, after: 2}", language, code);
    project.node(
        "lua",
        watcher("lua", "runs.alert(config.key, config.problem)\nresult = 1"),
    );
    project.node(
        "py",
        watcher(
            "python",
            "runs.alert(config['key'], config.get('problem'))\nresult = 1",
        ),
    );
    let server = project.serve("");
    let mut expected = Vec::new();
    for slug in ["lua", "py"] {
        for (key, problem) in [
            ("db", Some("slow")),
            ("web", Some("gone")),
            ("db", Some("full")),
            ("web", None),
            ("db", None),
        ] {
            server
                .call(slug, json!({"key": key, "problem": problem}))
                .data();
        }
        let messages = ["failed 2 times in a row: full", "has recovered"];
        expected.extend(
            messages.map(|it| json!({"message": format!("{slug} (db) {it}"), "key": "db"})),
        );
        server
            .get(&format!("/api/call/{slug}?key=db"))
            .error("forbidden");
        server
            .call(slug, json!({"key": "db", "problem": true}))
            .error("fence_error");
    }
    assert_eq!(pager.told(&server), expected);
}

#[test]
fn check_finds_an_alert_that_would_tell_nobody() {
    let project = Project::new();
    project.node("notify", fetch("lua", "result = 1"));
    project.node("n", fetch_under("alert: notfy", "lua", CHECK));
    project
        .json("check")
        .has("`alert` can't call `notfy`")
        .has("did you mean `notify`");
    project.node("n", fetch_under("alert: {after: 3}", "lua", CHECK));
    project.run("check").failure();
    project.run("check --alert notify").success();
}

#[test]
fn a_default_notifier_that_is_not_there_is_named_at_the_start() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    let mut server = project.serve("--alert nobody");
    server.process.announced("can't call");
    let log = server.process.stderr();
    assert!(log.contains("can't call `nobody`"), "{log}");
}

#[test]
fn waiting_alerts_have_their_own_bound_and_collapse_to_the_latest_state() {
    let project = Project::new();
    let pager = Pager::new(&project, "params: {slug: {}, status: {}}");
    for slug in ["steady", "flapping"] {
        project.node(slug, fetch("lua", CHECK));
    }
    pager.is_down.store(true, Ordering::SeqCst);
    let mut server = project.serve("--alert notify --max-runs 4");
    check(&server, "steady", "-");
    // Each of these background calls is accepted, however many alerts wait.
    check(&server, "flapping", &"-+".repeat(10));
    let waiting = server.runs("slug=notify").len();
    assert!((2..=5).contains(&waiting), "{waiting}");

    server.stop(Signal::TERM);
    pager.is_down.store(false, Ordering::SeqCst);
    let told = pager.told(&project.serve(""));
    assert_eq!(told[0], json!({"slug": "steady", "status": "failed"}));
    assert_eq!(
        told[waiting - 1],
        json!({"slug": "flapping", "status": "recovered"})
    );
}

#[test]
fn an_alert_waits_for_a_broken_notifier_to_be_mended() {
    let project = Project::new();
    project.node("notify", fetch("lua", "result = = 1"));
    project.node("site", fetch("lua", CHECK));
    let server = project.serve("--alert notify");
    check(&server, "site", "-");
    eventually("a failed try", || {
        let runs = server.runs("slug=notify");
        (runs[0]["error"]["kind"] == "bad_node").then_some(())
    });
    let pager = Pager::new(&project, "params: {status: {}}");
    assert_eq!(pager.told(&server), [json!({"status": "failed"})]);
}

#[test]
fn a_refused_alert_fails_at_once_unless_the_refusal_may_pass() {
    let upstream = Upstream::start(|request| Response::new(request.text().parse().unwrap(), ""));
    let url = &upstream.url;
    let lua = format!("assert(http.post('{url}', {{body = config.slug}}).ok)\nresult = 1");
    let request = format!("url: {url}\nbody: '${{:config.slug}}'");
    for notifier in [fetch("lua", &lua), fetch("http:post", &request)] {
        let project = Project::new();
        project.node("notify", notifier + "## config\n```yaml\nslug: ''\n```\n");
        let server = project.serve("--alert notify");
        for status in ["404", "200", "429"] {
            project.node(status, fetch("lua", CHECK));
            check(&server, status, "-");
        }
        let alerts = eventually("a second try", || {
            Some(server.runs("slug=notify")).filter(|it| it[0]["attempts"].as_i64() > Some(1))
        });
        assert_eq!(alerts[1]["status"], "ok");
        assert_eq!(alerts[2]["status"], "failed");
        assert_eq!(alerts[2]["attempts"], 1);
    }
}

#[test]
fn an_alert_fails_at_once_after_a_moved_post_or_a_refusal_that_python_raises() {
    let upstream = Upstream::start(|request| {
        Response::new(request.text().parse().unwrap(), "").header("Location", "/new")
    });
    let url = &upstream.url;
    let lua = format!("result = http.post('{url}', {{body = config.slug}}).status");
    let request = format!("url: {url}\nbody: '${{:config.slug}}'");
    let python = format!(
        "import urllib.request\nresult = urllib.request.urlopen('{url}', config['slug'].encode()).status"
    );
    for (notifier, refusal) in [
        (fetch("lua", &lua), "301"),
        (fetch("http:post", &request), "301"),
        (fetch("python", &python), "400"),
    ] {
        let project = Project::new();
        project.node("notify", notifier + "## config\n```yaml\nslug: ''\n```\n");
        let server = project.serve("--alert notify");
        for status in [refusal, "200"] {
            project.node(status, fetch("lua", CHECK));
            check(&server, status, "-");
        }
        let alerts = eventually("the second alert", || {
            Some(server.runs("slug=notify")).filter(|it| it[0]["status"] == "ok")
        });
        assert_eq!(alerts[1]["status"], "failed");
        assert_eq!(alerts[1]["attempts"], 1);
    }
}

#[test]
fn alerts_that_keep_failing_let_later_ones_pass_and_never_have_the_last_word() {
    let project = Project::new();
    let picky = "case $CONFIG_message in bad*failed*) exit 1;; esac\necho sent";
    project.node("notify", fetch_under("retry: {backoff: 50ms}", "sh", picky));
    let server = project.serve("--alert notify");
    for slug in ["bad1", "bad2", "good"] {
        project.node(slug, fetch("lua", CHECK));
        check(&server, slug, "-");
    }
    check(&server, "bad1", "+");
    let alerts = eventually("the later alerts", || {
        let is_sent = |run: &Value| run["status"] == "ok";
        Some(server.runs("slug=notify")).filter(|it| it[..2].iter().all(is_sent))
    });
    assert!(alerts[3]["attempts"].as_i64() >= Some(3));
    assert_eq!(alerts[3]["status"], "cancelled");
    assert!(["queued", "running"].contains(&alerts[2]["status"].as_str().unwrap()));
}

#[test]
fn alerts_that_have_all_failed_in_a_long_outage_arrive_in_order() {
    let project = Project::new();
    // The outage ends at a try of the oldest alert, once the others have had theirs.
    let code = "state.incr(config.slug)
        if config.slug == 'a' and state.get('c') then state.set('up', true) end
        assert(state.get('up'))
        result = state.incr('sent')";
    project.node("notify", fetch_under("retry: {backoff: 50ms}", "lua", code));
    let server = project.serve("--alert notify");
    for slug in ["a", "b", "c"] {
        project.node(slug, fetch("lua", CHECK));
        check(&server, slug, "-");
    }
    let alerts = eventually("all three", || {
        Some(server.runs("slug=notify")).filter(|it| it.iter().all(|run| run["status"] == "ok"))
    });
    let places: Vec<_> = alerts.iter().map(|run| run["data"].as_i64()).collect();
    assert_eq!(places, [3, 2, 1].map(Some));
}
