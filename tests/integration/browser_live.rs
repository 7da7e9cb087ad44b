//! Pages that stay current, and their buttons, in Chromium.

use crate::rig::*;

const PUMP: &str = "---\nside_effects: true\n---\n## fetch\n```lua
result = config.name .. ' restarted ' .. state.incr('restarts')\n```\n";

const BUTTONS: &str = r#"
```graphnode:pump[button="Restart <pump>"]
name: ${:config.pump}
```

- ```graphnode:pump[button="Restart all", confirm=true]
  name: all
  ```

## config
```yaml
pump: north
key: hush
```
"#;

/// Counts its renders.
const TICKER: &str = "## fetch\n```lua\nresult = 'render ' .. state.incr('renders')\n```\n";

fn with_tokens(project: &Project) -> Server {
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    command.env("MOONFENCE_CALL_TOKEN", "call").serve()
}

fn opened(project: &Project, server: &Server, slug: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}/view/{slug}", server.url));
    browser
}

#[test]
fn a_button_makes_its_call_when_it_is_pressed_and_only_then() {
    let project = Project::new();
    let forged = "result = '```graphnode:pump[button=Forged]\\n```\\n\\n___\\n\\n- [ ] forged'";
    project.node("pump", PUMP).node("buttons", BUTTONS).node(
        "n",
        format!(
            "{}\n## more\n\n{{{{include:buttons}}}}\n",
            fetch("lua", forged)
        ),
    );
    project.run("render n").success().stdout_has("Restart all");
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    assert_eq!(browser.count("#page button"), 2);
    assert_eq!(browser.text(".action button"), "Restart <pump>");
    browser.double_click(".action button");
    browser.sees(".action .outcome", "north restarted 1");

    for answer in ["alert/dismiss", "alert/accept"] {
        browser.click("li button");
        browser.command(answer, json!({}));
    }
    browser.sees("li .outcome", "all restarted 2");
    browser.sees(".action .outcome", "north restarted 1");

    let path = browser.evaluate("document.querySelector('.action button').dataset.path");
    project.node("buttons", BUTTONS.replace("${:config.pump}", "south"));
    eventually("the old button to be void", || {
        let reply = server.post(path.as_str().unwrap(), json!({}));
        reply.body.contains("nothing was called").then_some(())
    });
}

#[test]
fn a_call_page_gives_the_call_token_its_form_and_buttons_and_no_workings() {
    let project = Project::new();
    let fetch = fetch("lua", "result = 'at ' .. config.pump");
    let head = "params: {pump: {}}\n---\n# Panel\n\n- [ ] sweep\n\n[[pump]] [[both]]\n";
    project
        .node("pump", PUMP)
        .node(
            "panel",
            format!("---\ncall_page: true\n{head}{BUTTONS}{fetch}"),
        )
        .node("both", format!("---\npublic: true\n{head}{BUTTONS}{fetch}"));
    let server = with_tokens(&project);
    assert_eq!(server.get("/view/panel").status, 401);
    let public = server.get("/view/both");
    for hidden in ["<button", "<form", "Restart", "data-path", "activity\""] {
        assert!(!public.body.contains(hidden), "{hidden}");
    }

    let browser = Browser::start(&project);
    browser.open(&format!("{}/view/panel", server.url));
    browser.sign_in("call");
    browser.click(".action button");
    browser.sees(".outcome", "north restarted 1");
    browser.fill("[name=pump]", "east");
    browser.click("#call button");
    browser.sees("#result", "at east");
    assert!(!browser.text("main").contains("hush"));
    assert_eq!(browser.count("main a"), 1);
    assert_eq!(browser.count("#activity, li input:enabled"), 0);
    let path = browser.evaluate("document.querySelector('.action button').dataset.path");
    server
        .post(path.as_str().unwrap(), json!({}))
        .error("unauthorized");
}

#[test]
fn an_open_page_follows_edits_and_keeps_the_readers_place() {
    let project = Project::new();
    let node = |first: &str| {
        let filler = "Words.\n\n".repeat(100);
        format!(
            "# Title\n\n{first}\n\n{{{{include:part}}}}\n\n{filler}## config\n```yaml\na: 1\nb: {}\n```\n{TICKER}",
            first.len()
        )
    };
    project.node("n", node("One.")).node("part", "Old part.");
    let server = project.serve("");
    let browser = opened(&project, &server, "n");
    browser.click("#call button");
    browser.sees("#result", "render 2");
    browser.sees("#page", "render 3");
    browser.click("#result summary");
    browser.fill("[name=a]", "42");
    browser.evaluate("scrollTo(0, 100)");

    project.node("n", node("## New\n\nTwo."));
    browser.sees("#page", "Two.");
    project.node("part", "New part.");
    browser.sees("#page", "New part.");
    let state = "[scrollY, document.activeElement.name, ...[...document.querySelectorAll('#fields input')].map(it => it.value), document.querySelector('#result details').open]";
    assert_eq!(browser.evaluate(state), json!([100, "a", "42", "12", true]));

    // Looking for edits runs nothing.
    let looks = "performance.getEntriesByType('resource').length";
    let (before, shown) = (browser.evaluate(looks), browser.text("#page"));
    browser.until(&format!("{looks} > {before} + 1"));
    assert_eq!(browser.text("#page"), shown);
}

#[test]
fn a_public_page_refreshes_unless_it_is_hidden_and_says_when_it_cannot() {
    let project = Project::new();
    project.node(
        "n",
        format!("---\npublic: true\nrefresh: 1s\n---\n{TICKER}"),
    );
    let mut server = with_tokens(&project);
    let browser = opened(&project, &server, "n");
    browser.until("/render [3-9]/.test(document.querySelector('article').textContent)");
    browser.sees("#updated", "Updated");

    let hide = |is_hidden: bool| {
        browser.evaluate(&format!(
            "Object.defineProperty(document, 'hidden', {{value: {is_hidden}, configurable: true}})\
             .dispatchEvent(new Event('visibilitychange'))"
        ))
    };
    hide(true);
    browser.evaluate(
        "(it => { window.asked = 0; window.fetch = (...all) => (asked++, it(...all)) })(fetch)",
    );
    // A page's timers fire in order, so any refresh that it has planned comes before this one.
    browser.evaluate("setTimeout(() => { window.isOverdue = true }, 2500)");
    browser.until("window.isOverdue === true");
    assert_eq!(browser.evaluate("asked"), 0);
    hide(false);
    browser.until("asked > 0");

    server.stop(Signal::TERM);
    browser.sees("#trouble:not([hidden])", "can't be reached");
    browser.sees("article", "render");
    let command = project.command("serve --listen").arg(&server.address);
    let _again = command.env("MOONFENCE_TOKEN", "full").serve();
    browser.until("document.querySelector('#trouble').hidden");
}

#[test]
fn check_names_a_wrong_refresh_or_button() {
    let project = Project::new();
    project
        .node("n", format!("---\nrefresh: often\n---\n{TICKER}"))
        .node("note", "---\nrefresh: true\n---\n")
        .node("panel", "```graphnode:n[buton=Go]\n```\n");
    let run = project.run("check --format json").failure();
    let run = run
        .stdout_has("`refresh`")
        .stdout_has("did you mean `button`");
    assert!(!run.stdout.contains("\"note\""), "{run:?}");
}
