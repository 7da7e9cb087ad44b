//! The starter nodes of an edge box. The manual's page on them runs as a test too.

use crate::rig::*;

fn await_verdict(server: &Server, verdict: &str) -> Value {
    eventually(verdict, || {
        Some(server.get("/api/call/box").data()).filter(|data| data["verdict"] == verdict)
    })
}

#[test]
fn a_fresh_box_opens_nothing_and_changes_no_node() {
    let project = Project::empty();
    project.run("init").success();
    let files = || ["sensor", "doorbell", "box"].map(|it| project.read(&format!("nodes/{it}.md")));
    let before = files();
    let server = project.serve("");
    let data = await_verdict(&server, "all is well");
    assert!(
        data["temperature"]
            .as_str()
            .unwrap()
            .ends_with("(simulated)")
    );
    assert_eq!(server.post("/hook/doorbell", json!({})).status, 503);
    server.get("/api/call/sensor?source=x").error("bad_request");
    assert_eq!(server.process.stderr().lines().count(), 1);
    assert_eq!(files(), before);

    let guarded = project.command("serve").env("MOONFENCE_TOKEN", "t").serve();
    assert_eq!(guarded.get("/view/box").status, 401);
}

#[test]
fn the_box_tells_a_warm_sensor_from_a_failing_one() {
    let project = Project::empty();
    project.run("init").success();
    let sensor = Upstream::start(|_| Response::new(200, "41.5\n"));
    project
        .run(&format!("poke sensor:config.source {}", sensor.url))
        .success();
    project.run("poke sensor:.meta.every 50ms").success();
    let server = project.serve("");
    assert_eq!(await_verdict(&server, "too warm")["temperature"], "41.5 °C");
    project
        .run("poke sensor:config.source not-allowed")
        .success();
    assert_eq!(
        await_verdict(&server, "the sensor is failing")["warmest"],
        "41.5 °C"
    );
}

#[test]
fn the_doorbells_count_survives_a_kill() {
    let project = Project::empty();
    project.run("init").success();
    project.node(
        "sign",
        fetch("lua", "result = crypto.hmac('sha256', 'secret', 'ring')"),
    );
    let signature = project.json("call sign").data();
    for rings in [1, 2] {
        let command = project.command("serve --allow-env DOORBELL_SECRET");
        let server = command.env("DOORBELL_SECRET", "secret").serve();
        let request = server.request("POST", "/hook/doorbell").body("ring");
        let reply = request
            .header("X-Signature", signature.as_str().unwrap())
            .send();
        assert_eq!(reply.field("rings"), rings);
    }
}

#[test]
fn health_names_a_site_that_cannot_be_reached() {
    let project = Project::empty();
    project.run("init").success();
    let site = Upstream::start(|_| Response::new(200, "fine"));
    let sites = json!([{"name": "a", "url": site.url}, {"name": "b", "url": "nowhere"}]);
    project
        .run(&format!("poke health:config.sites --json '{sites}'"))
        .success();
    let data = project.json("call health").data();
    assert_eq!(data[0]["status"], "up");
    assert!(
        data[1]["status"].as_str().unwrap().contains("nowhere"),
        "{data}"
    );
}

#[test]
fn the_dashboard_shows_the_day_the_checks_and_a_button_that_renews_them() {
    let project = Project::empty();
    project.run("init").success();
    project.run("render dashboard").success();
    let record = "for hours = 1, 30 do\n\
                  db.record('simulated', 20, {time = os.time() - hours * 3600 + 1800})\nend\nresult = 1";
    project.node("past", fetch("lua", record));
    project.run("call past").success();
    // Otherwise the schedule might do the button's work.
    project.run("poke health:.meta.cron --op delete").success();
    let server = project.serve("");
    await_verdict(&server, "all is well");
    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/dashboard", server.url));
    browser.sees(".chart figcaption", "Temperature °C");
    assert!((25..=26).contains(&browser.count(".chart tbody tr")));
    browser.sees("#page > .scroller", "✓ all is well");
    browser.click(".action button");
    browser.sees(".outcome", "No sites are listed yet.");

    let site = Upstream::start(|_| Response::new(503, "closed"));
    let sites = json!([{"name": "shop", "url": site.url}]);
    project
        .run(&format!("poke health:config.sites --json '{sites}'"))
        .success();
    browser.click(".action button");
    browser.sees(".outcome", "0 of 1");
    browser.sees("#page > .scroller", "shop✗ HTTP 503");
}
