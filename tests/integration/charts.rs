//! Charts: what callers get, what the page holds, and what Chromium makes of it.

use crate::rig::{Browser, Project, Value, fetch, json};

fn charted(options: &str, code: &str) -> String {
    format!(
        "---\npublic: true\nchart: {options}\n---\n{}",
        fetch("lua", code)
    )
}

/// Hourly readings from midnight UTC, without the eleventh, and with `wind` silent in the sixth.
const WEATHER: &str = r#"result = {}
for hour = 0, 23 do
  local row = {time = ("2026-05-01T%02d:00:00Z"):format(hour), heat = 10 + hour / 2, note = "x"}
  row.wind = hour ~= 5 and hour % 4 or nil
  if hour ~= 10 then result[#result + 1] = row end
end"#;

fn between<'a>(html: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = html
        .split_once(start)
        .unwrap_or_else(|| panic!("no `{start}` in {html}"));
    rest.split_once(end).unwrap().0
}

fn points_of(html: &str) -> Value {
    serde_json::from_str(&between(html, "data-points=\"", "\"").replace("&quot;", "\"")).unwrap()
}

#[test]
fn a_chart_changes_no_data_and_is_a_table_as_markdown() {
    let project = Project::new();
    let code = "result = {other = {1}, sold = {{day = 'Mon', jars = 2}}}";
    project.node("plain", fetch("lua", code));
    project.node("own", charted("{array_path: sold}", code));
    let block = "ChartConfig.array_path=sold";
    assert_eq!(
        project.json(&format!("call plain {block}")).data(),
        project.json("call plain").data()
    );
    for call in [&format!("plain {block}"), "own"] {
        project
            .run(&format!("call {call} --format markdown"))
            .stdout_has("| Mon | 2    |");
    }
    project
        .json("call plain ChartConfig.type=pie")
        .error("bad_request");
    project
        .json("call plain ChartConfig.titel=x")
        .has("title")
        .error("bad_request");
}

#[test]
fn a_wrong_chart_shows_in_check_and_the_page_and_fails_no_call() {
    let project = Project::new();
    project.node("n", charted("{type: pie}", "result = {1}"));
    project.node("keys", charted("{y: haet}", WEATHER));
    project.run("call n --format markdown").success();
    project.json("check n").has("pie");
    let server = project.serve("");
    server.get("/view/n").has("has no type");
    server.get("/view/keys").has("haet");
}

#[test]
fn lines_break_where_points_are_missing() {
    let project = Project::new();
    project
        .node("n", charted("{}", WEATHER))
        .node("none", charted("{y: a}", "result = {}"));
    let server = project.serve("");
    let page = server.get("/view/n").body;
    let parts = |class| {
        between(&page, &format!("class=\"line {class}\" d=\""), "\"")
            .matches('M')
            .count()
    };
    assert_eq!((parts("colour-0"), parts("colour-1")), (2, 3));
    assert!(!page.contains("line colour-2"));
    server.get("/view/none").has("No points to show");
}

#[test]
fn sensors_that_report_in_turn_are_two_lines() {
    let project = Project::new();
    let code = "result = {}\nfor n = 1, 40 do\n\
        result[n] = {time = 1700000000 + n // 2 * 900 + n % 2 * 180, [n % 2 == 0 and 'a' or 'b'] = n}\nend";
    project.node("n", charted("{y: [a, b]}", code));
    let page = project.serve("").get("/view/n").body;
    for class in ["line colour-0", "line colour-1"] {
        let path = between(&page, &format!("class=\"{class}\" d=\""), "\"");
        assert_eq!(
            (path.matches('M').count(), path.split(' ').count()),
            (1, 40)
        );
    }
}

#[test]
fn a_hundred_thousand_points_make_a_small_page_with_their_peaks() {
    let project = Project::new();
    let code = "result = {}\nfor n = 1, 100000 do\n\
        result[n] = {time = 1700000000 + n, a = math.sin(n), b = math.cos(n) / 3}\nend\n\
        result[31337].a, result[77777].b = 42, -17";
    project.node("n", charted("{}", code));
    let page = project.serve("--timeout 60s").get("/view/n").body;
    let series = points_of(&page)["series"].take();
    assert!(page.len() < 200_000, "{}", page.len());
    assert!(
        series[0]
            .as_array()
            .unwrap()
            .windows(2)
            .any(|it| it == [json!(31_336_000), json!(42)])
    );
    assert!(series[1].as_array().unwrap().contains(&json!(-17)));
    assert!(page.contains("of 100000 rows"));
}

#[test]
fn a_reader_without_a_token_sees_local_times_and_the_values_under_a_finger() {
    let project = Project::new();
    project.node("n", charted("{unit: u}", WEATHER));
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "secret")
        .serve();
    let browser = Browser::start(&project);
    let zone =
        json!({"cmd": "Emulation.setTimezoneOverride", "params": {"timezoneId": "Asia/Kolkata"}});
    browser.command("goog/cdp/execute", zone);
    browser.open(&format!("{}/view/n", server.url));
    // Local midnight is 18.5 hours into the 23.
    browser.until(
        "[...document.querySelectorAll('.x text')].some(it => \
         it.textContent == 'May 2' && it.getAttribute('x').startsWith('80.4'))",
    );
    assert_eq!(browser.count(".legend:not([hidden]) li"), 2);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= 360"),
        true
    );

    let place = browser.evaluate(
        "(box => [box.x + box.width * 7 / 23, box.y + 40].map(Math.round))\
         (document.querySelector('.plot').getBoundingClientRect())",
    );
    let tap = json!([{"type": "pointerMove", "x": place[0], "y": place[1]}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]);
    let finger = json!({"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}, "actions": tap});
    browser.command("actions", json!({"actions": [finger]}));
    for words in ["12:30", "heat 13.5 u", "wind 3 u"] {
        browser.sees(".readout:not([hidden])", words);
    }
    browser.click(".chart summary");
    assert_eq!(browser.count(".chart details[open] tbody tr"), 23);

    project.node("n", charted("{}", &WEATHER.replace("05-01", "06-01")));
    browser.sees(".x", "Jun 2");
}

#[test]
fn labels_stay_text_in_a_call_fence_and_under_the_form() {
    let project = Project::new();
    let code = r#"result = {{name = '<b>"a"</b>', ['<b>n'] = 2, m = 1}}"#;
    let options = "{type: bar, title: <b>t, unit: <b>u}";
    project.node("bars", fetch("lua", code));
    project.node(
        "n",
        fetch("graphnode:bars", &format!("ChartConfig: {options}")),
    );
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/n", server.url));
    browser.click("#page .plot");
    browser.sees("#page .readout", r#"<b>"a"</b><b>n 2 <b>u"#);
    browser.click("#call button");
    browser.sees("#result .x", r#"<b>"a"</b>"#);
    assert_eq!(browser.count("b"), 0);
}
