//! A page does what was meant, and shows what is so.

use crate::rig::*;

const HIDE: &str = "Object.defineProperty(document, 'hidden', {value: true, configurable: true}).dispatchEvent(new Event('visibilitychange'))";

/// Runs until the file `end` is there, and fails if that holds `fail`.
const JOB: &str = "printf '\\033[31mred %s\\033[0m\\n' \"$CONFIG_word\"\n\
    until [ -s end ]; do sleep 0.05; done\n! grep -q fail end";

fn job(metadata: &str) -> String {
    fetch_under(metadata, "sh[timeout=2m]", JOB) + "## config\n```yaml\nword: a\n```\n"
}

fn opened(project: &Project, server: &Server, slug: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}/view/{slug}", server.url));
    browser
}

#[test]
fn a_tick_reaches_its_own_task_or_none() {
    let project = Project::new();
    let list = |names: &[&str]| -> String {
        let list = |name: &&str| format!("- {name}\n  - [ ] call\n");
        names.iter().map(list).collect::<String>() + "- [ ] sweep\n"
    };
    project.node("n", list(&["Ann", "Bob"]));
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    // The page is kept from hearing of each edit, as if that came just before the click.
    browser.evaluate(HIDE);
    let tick = |selector: &str| {
        browser.click(selector);
        browser.until("!document.querySelector('[aria-busy]')");
    };
    let bobs = "li + li li input";
    project.run("poke n:tasks[0].done true").success();
    tick(bobs);
    assert_eq!(project.read("nodes/n.md").matches("[x] call").count(), 2);

    let three = list(&["Cy", "Ann", "Bob"]).replace("[ ] call", "[x] call");
    project.node("n", &three);
    tick(bobs);
    browser.sees("#notice", "nothing was written");
    assert_eq!(project.read("nodes/n.md"), three);
    // No other task has these words, so it is found at its new index.
    tick("[aria-label=sweep]");
    assert_eq!(project.read("nodes/n.md"), three.replace("[ ]", "[x]"));
}

#[test]
fn ticks_at_the_same_moment_all_land_and_need_the_right_to_poke() {
    let project = Project::new();
    project.node("n", "- [ ] same\n".repeat(8));
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let page = server.request("GET", "/view/n");
    let page = page.header("Authorization", "Bearer full").send().body;
    let tick = |token: &str, rest: &str| {
        let body = json!({"task": rest.split('"').next(), "done": true});
        let request = server.request("POST", "/api/tick/n").body(body.to_string());
        request
            .header("Authorization", &format!("Bearer {token}"))
            .send()
            .status
    };
    std::thread::scope(|scope| {
        for rest in page.split("<input type=\"checkbox\" id=\"").skip(1) {
            scope.spawn(move || {
                assert_eq!(
                    ["no", "call", "full"].map(|it| tick(it, rest)),
                    [401, 403, 200]
                )
            });
        }
    });
    assert_eq!(project.read("nodes/n.md"), "- [x] same\n".repeat(8));
}

fn back_and_live_updates_show_the_file(start: fn(&Project) -> Browser) {
    let project = Project::new();
    project
        .node("n", "# List\n\n- [ ] one\n- [ ] two\n\n[[other]]\n")
        .node("other", "# Other\n");
    let server = project.serve("");
    let browser = start(&project);
    browser.open(&format!("{}/view/n", server.url));
    let shows = |states: &str| {
        browser.until(&format!(
            "[...document.querySelectorAll('li input')].map(it => it.checked).join() === '{states}'"
        ));
    };
    browser.click("[aria-label=two]");
    browser.sees("#history", "ticked two");
    browser.click("#page p a");
    browser.sees("h1", "Other");
    project.run("poke n:list.tasks[0].done true").success();
    project.run("poke n:list.tasks[1].done false").success();
    browser.command("back", json!({}));
    shows("true,false");
    project.run("poke n:list.tasks[0].done false").success();
    shows("false,false");
    browser.sees("#history", "unticked one");
}

#[test]
fn back_and_live_updates_show_the_file_in_chromium() {
    back_and_live_updates_show_the_file(Browser::start);
}

#[test]
fn back_and_live_updates_show_the_file_in_firefox() {
    back_and_live_updates_show_the_file(Browser::firefox);
}

#[test]
fn a_second_tap_on_cancel_hits_nothing_and_the_running_run_stays_in_view() {
    let project = Project::new();
    project.node("n", job("concurrency: 1"));
    let server = project.serve("");
    for number in 0..12 {
        server.call(
            "n",
            json!({"word": format!("w{number}"), "_background": true}),
        );
    }
    let browser = opened(&project, &server, "n");
    browser.sees("#runs li .logs", "red w0");
    assert_eq!(browser.text("#runs li .logs"), "red w0");
    browser.sees("#runs li", "attempt 1");
    browser.sees("#runs li .parameters", "word=w0");

    // Each tap carries its own time, so the second is half a second later however slow the test is.
    browser.evaluate("document.querySelector('#runs button').scrollIntoView({block: 'center'})");
    let first = browser.evaluate("(it => [it.x + 9, it.y + 9])(document.querySelector('#runs button').getBoundingClientRect())");
    let start = browser.evaluate("Date.now() / 1000").as_f64().unwrap();
    let tap = |seconds: f64| {
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": first[0], "y": first[1], "button": "left", "clickCount": 1, "timestamp": start + seconds});
            browser.devtools("Input.dispatchMouseEvent", event);
        }
        browser.until("!document.querySelector('[aria-busy]')");
    };
    tap(0.0);
    browser.sees("#runs li .logs", "red w1");
    let under = format!(
        "document.elementFromPoint({}, {}).textContent",
        first[0], first[1]
    );
    assert_eq!(browser.evaluate(&under), "Cancel");
    tap(0.5);
    let count = |status| {
        server
            .get(&format!("/api/runs?status={status}"))
            .field("runs")
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        (count("cancelled"), count("running"), count("queued")),
        (1, 1, 10)
    );
    project.file("end", "ok");
}

#[test]
fn retry_never_takes_the_place_of_cancel() {
    let project = Project::new();
    project.node("n", job("keep: 5"));
    let server = project.serve("");
    server.call("n", json!({"_background": true}));
    let browser = opened(&project, &server, "n");
    browser.sees("#runs", "running");
    browser.click("#runs summary");
    let edge = |side| {
        format!(
            "document.querySelector('#runs button').getBoundingClientRect().{side} - document.querySelector('#runs').getBoundingClientRect().top"
        )
    };
    let bottom_of_cancel = browser.evaluate(&edge("bottom"));
    project.file("end", "ok");
    browser.sees("#runs button", "Retry");
    assert_eq!(
        browser.evaluate(&format!("{} >= {bottom_of_cancel}", edge("top"))),
        true
    );
}

#[test]
fn a_job_from_a_button_or_from_staff_is_followed_also_after_a_reload() {
    let project = Project::new();
    let button = "```graphnode:job[button=Go]\n_background: true\n```\n";
    project
        .node("job", job("call_page: true"))
        .node("n", button);
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let start = |token: &str, slug: &str, button: &str| {
        let browser = opened(&project, &server, slug);
        browser.sign_in(token);
        browser.click(button);
        browser.sees(".run", "running");
        browser.command("refresh", json!({}));
        browser.sees(".run", "running");
        browser
    };
    let owner = start("full", "n", ".action button");
    owner.sees(".run .logs", "red a");
    let path = owner.evaluate("document.querySelector('.run').dataset.source");
    for (method, end) in [("GET", ""), ("POST", "/cancel")] {
        let request = || server.request(method, &format!("{}{end}", path.as_str().unwrap()));
        request().send().error("unauthorized");
        request()
            .header("Authorization", "Bearer call")
            .send()
            .error("not_found");
    }

    let staff = start("call", "job", "[data-background]");
    assert_eq!(staff.count(".logs"), 0);
    staff.click(".run button");
    staff.sees(".run .status", "cancelled");
    project.file("end", "fail");
    owner.sees(".run .status", "failed");
    assert_eq!(
        (owner.count(".run .problem"), owner.count(".run button")),
        (1, 0)
    );
}

#[test]
fn a_page_follows_its_calls_and_what_it_depends_on() {
    let project = Project::new();
    let total = "```lua[execute=true]\nresult = 'total ' .. (db.get('n') or 0)\n```\n\n```graphnode:part\n```\n";
    project
        .node(
            "n",
            total.to_owned() + &fetch("lua", "result = db.incr('n')"),
        )
        .node("part", fetch("lua", "error('own fault')"))
        .file("nodes/lib/a.lua", "return require('b')")
        .file("nodes/lib/b.lua", "error('deep fault')");
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    // A page with an error also tries again by itself, which is not what is tested here.
    let without_retry =
        || browser.evaluate("delete document.querySelector('main').dataset.refresh");
    browser.sees("#page", "own fault");
    assert_eq!(browser.count("main[data-refresh]"), 1);
    without_retry();
    project.node("part", fetch("lua", "result = require('a')"));
    browser.sees("#page", "deep fault");
    without_retry();
    project.file("nodes/lib/b.lua", "return 'mended'");
    browser.sees("#page", "mended");

    browser.click("#call button");
    browser.sees("#page", "total 1");
    assert_eq!(browser.count("#result .when time"), 1);
    server.call("n", json!({"_background": true}));
    browser.sees("#page", "total 2");
}

#[test]
fn a_page_follows_the_last_run_of_a_schedule() {
    let project = Project::new();
    project
        .node(
            "sensor",
            fetch_under("every: 100ms", "lua", "result = db.get('n') or 'calm'"),
        )
        .node("set", fetch("lua", "db.set('n', 'storm') result = 1"))
        .node("n", "It is ${sensor:fetch}.");
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    browser.sees("#page", "It is calm");
    server.call("set", json!({})).data();
    browser.sees("#page", "It is storm");
}

#[test]
fn the_starters_public_page_says_when_the_sensor_fails() {
    let project = Project::empty();
    project.run("init").success();
    let sensor = Upstream::start(|_| Response::new(200, "20"));
    let poke = |arguments: &str| project.run(&format!("poke {arguments}")).success();
    poke(&format!("sensor:config.source {}", sensor.url));
    poke("sensor:.meta.every 100ms");
    poke("box:.meta.public true");
    let server = project.command("serve").env("MOONFENCE_TOKEN", "t").serve();
    let browser = opened(&project, &server, "box");
    browser.sees("article", "All is well");
    drop(sensor);
    browser.sees("article", "The sensor is failing");
    browser.until(r"/Latest reading\s+\d\d \w+ \d\d:\d\d UTC/.test(document.body.innerText)");
}

#[test]
fn a_node_that_waits_still_shows_its_fault_with_the_line_and_the_hint() {
    let project = Project::new();
    let server = project.serve("");
    let effect =
        |metadata: &str, code| fetch_under(&format!("side_effects: true{metadata}"), "lua", code);
    let hook = |language, code| fetch_under("webhook: true", language, code);
    for (text, line, words) in [
        (
            effect("", "result = 1") + "## config\n```yaml\na: 1\nb: c: d\n```\n",
            11,
            "bad_node",
        ),
        (
            effect("\nparams:\n  a: string\n  b: strng", "result = 1"),
            5,
            "did you mean `string`?",
        ),
        (
            effect("", "result = jsn.encode(1)"),
            6,
            "did you mean `json`?",
        ),
        (
            hook(
                "lua",
                "local body = context.request.body\nresult = jsn.decode(body)",
            ),
            7,
            "did you mean `json`?",
        ),
        (
            hook("python", "request = context.request\nresult = reqest"),
            7,
            "reqest",
        ),
        (fetch("lua", "result = call('m')"), 3, "did you mean `n`?"),
    ] {
        project.node("n", text);
        server
            .get("/view/n")
            .has(&format!("n.md:{line}: "))
            .has(words);
    }
}

#[test]
fn a_button_that_was_edited_says_why_nothing_ran() {
    let project = Project::new();
    let button = |word| format!("```graphnode:echo[button={word}]\n```\n");
    project
        .node("echo", fetch("lua", "result = 1"))
        .node("n", button("Old"));
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    browser.evaluate(HIDE);
    project.node("n", button("Fresh"));
    browser.click(".action button");
    browser.sees(".outcome", "nothing was called");
    browser.evaluate(&HIDE.replace("value: true", "value: false"));
    browser.sees(".action button", "Fresh");
    browser.sees("#notice", "nothing was called");
}

#[test]
fn the_tick_of_an_included_task_is_in_this_pages_history() {
    let project = Project::new();
    let part = "## t\n\n- [ ] oil the <pump>\n";
    project.node("n", "{{include:part}}\n").node("part", part);
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    browser.click("li input");
    browser.sees("#history summary", "ticked oil the <pump> in part");
    browser.click("#history button");
    browser.sees("#history", "undone");
    assert_eq!(project.read("nodes/part.md"), part);
}

#[test]
fn a_querys_rows_follow_the_folder_and_tick_their_own_tasks() {
    let project = Project::new();
    let query = "select address, text, done from graph.tasks order by slug, line";
    project
        .node("n", fetch("sql[execute=true]", query))
        .node("a", "- [ ] call\n- [ ] call\n");
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    project.node("b", "- [ ] later\n");
    browser.sees("#page table", "later");
    browser.click("#page tr + tr input");
    browser.until("!document.querySelector('[aria-busy]')");
    assert_eq!(project.read("nodes/a.md"), "- [ ] call\n- [x] call\n");
}

#[test]
fn a_phone_gets_wrapped_footnotes_readable_columns_and_large_boxes() {
    let project = Project::new();
    let words = "some words that make up a sentence";
    project.file(
        "nodes/plan.svg",
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>"#,
    );
    project.node(
        "rows",
        fetch(
            "lua",
            &format!("local w = '{words}' result = {{{{a = w, b = w, c = w, d = w}}}}"),
        ),
    );
    project.node(
        "n",
        format!(
            "- [ ] sweep\n\nA[^1] ![plan](plan.svg)\n\n| a | b | c | d |\n|-|-|-|-|\n| {words} | {words} | {words} | {words} |\n\n\
             ```graphnode:rows\n```\n\n[^1]: https://example.com/{}\n\n    Second.\n",
            "long".repeat(40)
        ),
    );
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.devtools("Emulation.setEmulatedMedia", dark);
    for condition in [
        "document.documentElement.scrollWidth === 360",
        "all('td').length === 8 && all('td').every(it => it.width > 150)",
        "all('li input')[0].width >= 28",
        "(([one, two]) => one.bottom <= two.top && one.left === two.left)(all('.footnote-definition p'))",
        "getComputedStyle(document.querySelector('img')).backgroundColor === 'rgb(255, 255, 255)'",
    ] {
        let all = "selector => [...document.querySelectorAll(selector)].map(it => it.getBoundingClientRect())";
        assert_eq!(
            browser.evaluate(&format!("(all => {condition})({all})")),
            true,
            "{condition}"
        );
    }
}
