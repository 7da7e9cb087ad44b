//! The browser view in Chromium, driven over WebDriver.

mod editor;
mod forms;
mod truth;
mod vault;

use crate::rig::*;

const ORDER: &str = r#"---
params:
  name: {type: string}
  id: {type: integer, required: true}
  size: {enum: [small, large]}
  gift: {type: boolean}
  tags: {type: array}
  action: {type: string}
---
# Order

## config
```yaml
name: nobody
size: small
gift: true
tags: []
action: ${:.meta.params.id.type}
```

## fetch
```python
result = json.dumps(config, sort_keys=True, ensure_ascii=False)
```
"#;

#[test]
fn a_signed_in_reader_finds_a_node_fills_in_its_form_and_sees_the_result() {
    let project = Project::new();
    project.node("shop/order", ORDER).node("other", "# Other\n");
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "secret")
        .serve();
    let browser = Browser::start(&project);
    browser.open(&server.url);
    browser.sign_in("secret");
    browser.fill("#filter", "ORD");
    browser.click(".cards li:not([hidden]) a");
    assert_eq!(browser.text("#s-order"), "Order");

    browser.fill("[name=id]", "many");
    browser.click("button");
    assert!(
        browser
            .text("#result .problem")
            .contains("`many` is not of type integer")
    );

    browser.fill("[name=id]", "9007199254740993");
    browser.fill("[name=name]", "Zoë & co+");
    browser.fill("[name=tags]", "[1, 2.0]");
    browser.click("option[value=large]");
    browser.click("[name=gift]");
    browser.click("button");
    assert_eq!(
        browser.text("#result .presented").trim(),
        r#"{"action": "integer", "gift": false, "id": 9007199254740993, "name": "Zoë & co+", "size": "large", "tags": [1, 2.0]}"#
    );
    assert_eq!(project.read("nodes/shop/order.md"), ORDER);
}

#[test]
fn markup_stays_text_and_the_page_fits_a_phone_in_the_dark() {
    const MARKUP: &str = r#""></textarea><img src=x onerror=alert(1)> [x](javascript:alert(2))"#;
    let project = Project::new();
    let (code, long) = (fetch("lua", "result = config.text"), "long".repeat(100));
    let config = format!("## config\n```yaml\ntext: '{MARKUP}' # {MARKUP}\n{long}: 1\n```\n");
    project.node(
        "n",
        format!("# {MARKUP}\n\n{long}\n\n| {long} |\n|--:|\n\n{config}{code}"),
    );
    let server = project.serve("");
    let browser = Browser::start(&project);
    for path in ["/", "/view/n"] {
        browser.open(&format!("{}{path}", server.url));
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth"),
            360,
            "{path}"
        );
    }
    assert_eq!(
        browser.evaluate("document.querySelector('[name=text]').value"),
        MARKUP
    );
    browser.click("button");
    assert!(browser.text("#result .presented").contains("<img src=x"));
    assert_eq!(
        browser.evaluate("document.querySelectorAll('img, [href^=javascript]').length"),
        0
    );

    let background = |scheme: &str| {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.command(
            "goog/cdp/execute",
            json!({"cmd": "Emulation.setEmulatedMedia", "params": media}),
        );
        let red = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]";
        browser
            .evaluate(&format!("Number({red})"))
            .as_u64()
            .unwrap()
    };
    assert!(background("dark") < 64 && background("light") > 192);
}

/// Counts its calls, and gives its parameters.
const ECHO: &str = r#"---
side_effects: true
---
# Echo

## config
```yaml
word: first
count: 1
ratio: 2.0
digits: "007"
unset: null
```

## fetch
```lua
result = json.encode({state.incr("calls"), config})
```
"#;

#[test]
fn a_call_sends_what_is_on_the_screen_once() {
    let project = Project::new();
    project.node("n", ECHO.to_owned() + &"\nA long page.\n".repeat(200));
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/n", server.url));
    assert_eq!(
        (browser.count(".problem"), browser.count(".waiting")),
        (0, 1)
    );
    browser.until(
        "document.querySelector('#call button').getBoundingClientRect().bottom < innerHeight",
    );

    // The page is kept from hearing of the poke, as if that came just before the click.
    browser.evaluate("Object.defineProperty(document, 'hidden', {value: true}) && 0");
    project.run("poke n:config.count 5").success();
    browser.double_click("#call button");
    let rest = r#"{"count":1,"digits":"007","ratio":2.0,"unset":null,"word":"#;
    browser.sees("#result .presented", &format!(r#"[1,{rest}"first"}}]"#));
    browser.fill("[name=word]", "");
    browser.click("#call button");
    browser.sees("#result .presented", &format!(r#"[2,{rest}""}}]"#));
}

#[test]
fn a_node_that_waits_for_a_call_looks_broken_only_if_it_is() {
    let project = Project::new();
    let effect =
        |language, code| format!("---\nside_effects: true\n---\n{}", fetch(language, code));
    let needy = "---\nparams: {id: {required: true}}\n---\n".to_owned();
    project
        .node("lua", effect("lua", "local a\nresult = = 1"))
        .node("python", effect("python", "a = 1\nresult = = 1"))
        .node("needy", needy + &fetch("lua", "result = config.id"));
    let server = project.serve("");
    let browser = Browser::start(&project);
    for slug in ["lua", "python"] {
        browser.open(&format!("{}/view/{slug}", server.url));
        browser.sees("#page blockquote", &format!("bad_node: {slug}.md:7"));
    }
    browser.open(&format!("{}/view/needy", server.url));
    browser.sees(".waiting", "waits for a call");
    assert_eq!(browser.count(".problem, blockquote"), 0);
}

#[test]
fn results_are_shown_as_they_are_and_prose_as_markdown() {
    let project = Project::new();
    let rows = r"result = {{a = '2*3*4', b = '[x](y) `z` \\* a|b <i>'}}";
    project
        .node("rows", fetch("lua", rows))
        .node("lines", fetch("lua", r"result = 'one\ntwo'"));
    project.node(
        "n",
        "A claim[^Result]\nin two lines.\n\n| a |\n|---|\n| *own* |\n\n- {{include:rows}}\n\n\
         ```graphnode:lines\n```\n\n[^result]: Its source.\n",
    );
    let server = project.serve("");
    let browser = Browser::start(&project);
    let open = |slug: &str| browser.open(&format!("{}/view/{slug}", server.url));
    open("n");
    let cells = "[...document.querySelectorAll('td')].map(it => it.innerText)";
    let row = ["2*3*4", r"[x](y) `z` \* a|b <i>"];
    assert_eq!(browser.evaluate(cells), json!(["own", row[0], row[1]]));
    assert_eq!(browser.count("br"), 1);
    browser.click("sup a");
    browser.sees(":target", "Its source.");

    open("rows");
    browser.click("#call button");
    browser.sees("#result td", row[0]);
    open("lines");
    browser.click("#call button");
    browser.until("document.querySelector('#result p')?.innerText === 'one\\ntwo'");
}

#[test]
fn the_indexs_filter_is_there_on_coming_back() {
    let project = Project::new();
    project.node("apple", "# A\n").node("pear", "# P\n");
    let server = project.serve("");
    let browser = Browser::start(&project);
    browser.open(&server.url);
    browser.fill("#filter", "pea");
    browser.click(".cards li:not([hidden]) a");
    browser.sees("#s-p", "P");
    for step in ["back", "refresh"] {
        browser.command(step, json!({}));
        browser.until("document.querySelector('#filter')?.value === 'pea'");
        browser.until("document.querySelectorAll('.cards li:not([hidden])').length === 1");
    }
}
