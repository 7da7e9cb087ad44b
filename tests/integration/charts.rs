//! Charts: what callers get, what the page holds, and what Chromium makes of it.

use crate::rig::{Browser, Project, Value, fetch, fetch_under, json};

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
    let series = [0, 1].map(|at| points_of(&page)["series"][at]["segments"][0].take());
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
    browser.devtools(
        "Emulation.setTimezoneOverride",
        json!({"timezoneId": "Asia/Kolkata"}),
    );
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

/// What the readout says with the pointer at this x.
fn readout_at(browser: &Browser, x: f64) -> String {
    let place = browser.evaluate(&format!(
        "((box, [low, high]) => ({{type: 'mouseMoved', x: box.x + box.width * ({x} - low) / (high - low), y: box.y + 40}}))\
         (document.querySelector('.plot').getBoundingClientRect(), JSON.parse(document.querySelector('.chart').dataset.points).x)"
    ));
    browser.evaluate("document.querySelector('.readout').replaceChildren()");
    browser.devtools("Input.dispatchMouseEvent", place);
    browser.until("!!document.querySelector('.readout li')");
    let rows = "[...document.querySelectorAll('.readout li')].map(it => it.textContent).join('; ')";
    let text = browser.evaluate(rows);
    text.as_str().unwrap().replace('\u{202f}', " ")
}

#[test]
fn the_readout_gives_each_sensors_own_reading_or_none() {
    let project = Project::new();
    // `c` is silent from the 1000th minute to the 1200th, or in the short series from the 10th to the 14th.
    let sensors = |minutes, silence: [u32; 2]| {
        let code = format!(
            "result = {{}}\nfor n = 0, {minutes} do for at, name in ipairs {{'a', 'b', 'c'}} do\n\
             if name ~= 'c' or n < {} or n > {} then\n\
             result[#result + 1] = {{time = 1699999980 + n * 60 + at * 3, [name] = at + 0.1 + 0.2}}\nend end end",
            silence[0], silence[1]
        );
        charted("{y: [a, b, c]}", &code)
    };
    project
        .node("short", sensors(20, [10, 14]))
        .node("week", sensors(10_080, [1000, 1200]));
    let server = project.serve("");
    let browser = Browser::start(&project);
    for (slug, all, silent) in [("short", 5.0, 11.0), ("week", 3000.0, 1100.0)] {
        browser.open(&format!("{}/view/{slug}", server.url));
        browser.evaluate("document.querySelector('.plot').scrollIntoView()");
        for (minute, last) in [(all, "; c 3.3"), (silent, "; c no value")] {
            let text = readout_at(&browser, 1_699_999_980_000.0 + minute * 60_000.0);
            assert!(
                ["; a 1.3", "; b 2.3", last]
                    .iter()
                    .all(|it| text.contains(it)),
                "{slug}: {text}"
            );
            assert!(!text.contains("999") && !text.contains("000"), "{text}");
        }
    }
}

#[test]
fn an_axis_of_recent_readings_ends_now() {
    let project = Project::new();
    let code = |hours| {
        format!(
            "result = {{}}\nfor n = 0, 9 do result[n + 1] = {{time = os.time() - ({hours} + n) * 3600, a = n}} end"
        )
    };
    project
        .node("stopped", charted("{}", &code(15)))
        .node("last", charted("{until: last}", &code(15)))
        .node("history", charted("{}", &code(9000)))
        .node("now", charted("{until: now}", &code(9000)));
    let server = project.serve("");
    for (slug, hours) in [
        ("stopped", 24.0),
        ("last", 9.0),
        ("history", 9.0),
        ("now", 9009.0),
    ] {
        let x = points_of(&server.get(&format!("/view/{slug}")).body)["x"].take();
        let length = x[1].as_f64().unwrap() - x[0].as_f64().unwrap();
        assert_eq!((length / 3_600_000.0).round(), hours, "{slug}");
    }
}

#[test]
fn every_null_breaks_a_line_and_a_zero_is_no_gap() {
    let project = Project::new();
    let days = |more: &str, nulls: &str| {
        format!(
            "result = {{}}\nfor n = 1, 7 do result[n] = {{day = '2026-05-0' .. n, a = n - 1{more}}} end\n\
         for _, n in ipairs {{{nulls}}} do result[n].a = nil end"
        )
    };
    let server = project.serve("");
    for more in ["", ", b = 1"] {
        for (nulls, parts) in [("3, 5", 3), ("2, 4", 3), ("3, 4", 2), ("2, 6", 3)] {
            project.node("n", charted("{x: day, y: a}", &days(more, nulls)));
            let points = points_of(&server.get("/view/n").body);
            let segments = points["series"][0]["segments"].as_array().unwrap();
            assert_eq!(segments.len(), parts, "{nulls}{more}");
        }
    }
    project.node("n", charted("{type: bar, x: day}", &days("", "3")));
    let page = server.get("/view/n").body;
    let marks = |class| {
        between(&page, &format!("class=\"{class} colour-0\" d=\""), "\"")
            .matches('M')
            .count()
    };
    assert_eq!((marks("bars"), marks("stubs")), (5, 1));
}

#[test]
fn a_nodes_zone_is_that_of_the_axis_the_readout_and_the_table() {
    let project = Project::new();
    // From 22:00 in Oslo on the night that the clocks go forward.
    let code = "result = {}\nfor n = 0, 8 do result[n + 1] = {a = 9.1 + 0.2, b = 1 / 3, time = 1774731600 + n * 3600} end";
    project
        .node(
            "oslo",
            fetch_under("chart: {}\ntimezone: Europe/Oslo", "lua", code),
        )
        .node("n", "```graphnode:oslo\n```\n");
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.devtools(
        "Emulation.setTimezoneOverride",
        json!({"timezoneId": "America/Denver"}),
    );
    browser.open(&format!("{}/view/n", server.url));
    browser.sees("figcaption", "Europe/Oslo");
    let ticks = "[...document.querySelectorAll('.x text')].map(it => `${it.textContent} ${parseFloat(it.getAttribute('x'))}`.replace(/\\s/g, ' '))";
    assert_eq!(
        browser.evaluate(ticks),
        json!(["Mar 29 25", "3:00 AM 50", "6:00 AM 87.5"])
    );
    assert_eq!(
        readout_at(&browser, 1_774_746_000_000.0),
        "Mar 29, 2026, 3:00 AM; a 9.3; b 0.333333"
    );
    let row = "[...document.querySelectorAll('tbody tr:first-child td')].map(it => it.textContent.replace(/\\s/g, ' '))";
    assert_eq!(
        browser.evaluate(row),
        json!(["Mar 28, 2026, 10:00 PM", "9.3", "0.333333"])
    );
}
