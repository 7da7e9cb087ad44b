//! A form makes the call that it shows, once.

use crate::rig::*;

/// Gives the number of its call, and its parameters.
const ECHO: &str = r#"---
side_effects: true
params:
  note: {type: string}
  count: {type: integer}
  dry_run: {type: boolean}
  tags: {type: array}
  ports: {type: array, items: integer}
---
# Echo

[[other]]

## config
```yaml
note: none
count: 1
dry_run: false
tags: []
ports: [80]
```

## fetch
```lua
result = { state.incr("calls"), config }
```
"#;

fn opened(project: &Project, server: &Server, path: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}{path}", server.url));
    browser
}

/// The data under the form, once the call is over.
fn data(browser: &Browser) -> Value {
    browser.until("!document.querySelector('[aria-busy]')");
    serde_json::from_str(&browser.text("#result details:last-of-type code")).unwrap()
}

fn call(browser: &Browser) -> Value {
    browser.click("#call button");
    data(browser)
}

fn what_was_typed_is_there_after_back(start: fn(&Project) -> Browser) {
    let project = Project::new();
    project.node("n", ECHO).node("other", "# Other\n");
    let server = project.serve("");
    let browser = start(&project);
    browser.open(&format!("{}/view/n", server.url));
    browser.click("[name=dry_run]");
    browser.fill("[name=note]", "typed");
    browser.click("#page a");
    browser.sees("h1", "Other");
    browser.command("back", json!({}));
    browser.sees("h1", "Echo");
    for edit in ["One", "Two"] {
        let parameters = &call(&browser)[1];
        assert_eq!(
            (&parameters["dry_run"], &parameters["note"]),
            (&json!(true), &json!("typed"))
        );
        project.node("n", ECHO.replace("[[other]]", edit));
        browser.sees("#page", edit);
    }
    browser.open(&format!("{}/view/other", server.url));
    browser.open(&format!("{}/view/n", server.url));
    assert_eq!(call(&browser)[1]["dry_run"], false);
}

#[test]
fn what_was_typed_is_there_after_back_in_chromium() {
    what_was_typed_is_there_after_back(Browser::start);
}

#[test]
fn what_was_typed_is_there_after_back_in_firefox() {
    what_was_typed_is_there_after_back(Browser::firefox);
}

#[test]
fn holding_enter_makes_one_call() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    let controls = [
        "[name=note]",
        "[name=count]",
        "[name=dry_run]",
        "#call button",
    ];
    for (calls, control) in (1..).zip(controls) {
        browser.evaluate(&format!("document.querySelector('{control}').focus()"));
        for repeat in 0..4 {
            let key = json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "autoRepeat": repeat > 0});
            browser.devtools("Input.dispatchKeyEvent", key);
            let data = data(&browser);
            assert_eq!(
                (&data[0], &data[1]["note"]),
                (&json!(calls), &json!("none")),
                "{control}"
            );
        }
    }
}

#[test]
fn lines_are_items_in_a_list_and_stay_lines_in_a_text() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    assert_eq!(call(&browser)[1]["tags"], json!([]));
    browser.fill("[name=tags]", "a, b\n 7 \n\n[c]\n");
    browser.fill("[name=ports]", "22\n443");
    browser.fill("[name=note]", "");
    browser.click("[name=note]");
    browser.devtools("Input.insertText", json!({"text": "one\ntwo"}));
    browser.press("[name=note]", "\nthree");
    let expected = json!({"note": "one\ntwo\nthree", "count": 1, "dry_run": false, "tags": ["a, b", "7", "[c]"], "ports": [22, 443]});
    assert_eq!(call(&browser), json!([2, expected]));

    browser.fill("[name=note]", "a\u{e008}\n\u{e000}b");
    browser.fill("[name=ports]", "");
    let parameters = &call(&browser)[1];
    assert_eq!(
        (&parameters["note"], &parameters["ports"]),
        (&json!("a\nb"), &json!([]))
    );
}

#[test]
fn a_refused_field_is_marked_and_in_view() {
    let project = Project::new();
    let many: String = (0..20).map(|it| format!("  key{it}: string\n")).collect();
    project.node(
        "n",
        ECHO.replace("  ports: {", &format!("{many}  ports: {{")),
    );
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    for (name, wrong, advice, right) in [
        ("tags", "a, b", r#"["a", "b"]"#, "a"),
        ("count", "many", "integer", "2"),
    ] {
        let field = format!("[name={name}]");
        browser.fill(&field, wrong);
        browser.click("#call button");
        browser.sees(&format!("{field}[aria-invalid] + .complaint"), advice);
        browser.until("(it => it.top > 50 && it.bottom < innerHeight)(document.querySelector('.complaint').getBoundingClientRect())");
        browser.fill(&field, right);
        assert_eq!(browser.count("[aria-invalid], .complaint"), 0);
    }
}

#[test]
fn a_query_fills_in_the_form_that_gives_its_result() {
    let project = Project::new();
    let config = "## config\n```yaml\ntags: [a]\naddr: {zip: 1, city: Oslo}\n```\n";
    project.node("n", config.to_owned() + &fetch("lua", "result = config"));
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n?tags=x&tags=y&addr.zip=9&more=z");
    let expected = json!({"tags": ["x", "y"], "addr": {"zip": 9, "city": "Oslo"}, "more": "z"});
    assert_eq!(data(&browser), expected);
    let field = |name| serde_json::from_str::<Value>(&browser.value(&format!("[name={name}]")));
    for name in ["tags", "addr"] {
        assert_eq!(field(name).unwrap(), expected[name]);
    }
    assert_eq!(call(&browser), expected);

    browser.open(&format!("{}/view/n?tags=x&_persist=true", server.url));
    assert_eq!(call(&browser)["tags"], json!(["x"]));
    assert!(project.read("nodes/n.md").starts_with(config));
}

#[test]
fn a_call_whose_answer_is_lost_may_have_run() {
    let project = Project::new();
    let code = "touch started\nwhile [ -e nodes ]; do sleep 0.05; done";
    project.node("n", fetch("sh[timeout=1m]", code));
    let mut server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    browser.click("#call button");
    eventually("the call", || {
        project.path("started").exists().then_some(())
    });
    server.stop(Signal::KILL);
    browser.sees("#result", "It may have run");
}
