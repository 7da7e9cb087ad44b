//! Checkboxes, runs, history, schedules and search, in Chromium.

use crate::rig::*;

const TASKS: &str = "# Jobs

- [ ] sweep *the* \"yard\" ${:.meta}
  - [x] find the `${a:broom}`

## Later

1. [ ] paint

   Twice.

2. [ ] paint

## More

> {{include:other}}
";

fn opened(project: &Project, server: &Server, path: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}{path}", server.url));
    browser
}

#[test]
fn a_checkbox_pokes_its_own_task_in_its_own_file() {
    let project = Project::new();
    let forged = fetch("lua", "result = '- [ ] forged'");
    project
        .node("n", TASKS)
        .node("other", format!("Words.\n\n- [ ] included\n\n{forged}"));
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    assert_eq!(
        (
            browser.count("#page input"),
            browser.count("#page input:enabled")
        ),
        (6, 5)
    );
    let tick = |selector: &str, file: &str, expected: &str| {
        browser.click(selector);
        eventually(expected, || {
            project.read(file).contains(expected).then_some(())
        });
        browser.until("!document.querySelector('[aria-busy]')");
    };
    tick("li input", "nodes/n.md", "[x] sweep");
    tick("li li input", "nodes/n.md", "[ ] find");
    tick("ol li + li input", "nodes/n.md", "2. [x] paint");
    tick("li input", "nodes/n.md", "[ ] sweep");
    tick("blockquote input", "nodes/other.md", "[x] included");
    let expected = TASKS
        .replace("[x] find", "[ ] find")
        .replace("2. [ ]", "2. [x]");
    assert_eq!(project.read("nodes/n.md"), expected);

    // The page is kept from hearing of the edit, as if that came just before the click.
    browser.evaluate("Object.defineProperty(document, 'hidden', {value: true}).dispatchEvent(new Event('visibilitychange'))");
    let edited = expected.replace("- [ ] sweep", "- [ ] new");
    project.node("n", &edited);
    browser.click("li input");
    browser.sees("#notice", "failed");
    assert_eq!(browser.count("#page > ul > li > input:checked"), 0);
    assert_eq!(project.read("nodes/n.md"), edited);
}

#[test]
fn a_run_in_the_background_is_watched_cancelled_and_retried() {
    let project = Project::new();
    let code = "echo \"<b>$CONFIG_word\"\nuntil [ -e more ]; do sleep 0.05; done\necho second\n\
                until [ -e end ]; do sleep 0.05; done";
    let config = "## config\n```yaml\nword: a\n```\n";
    let node = fetch("sh[timeout=2m]", code);
    project.node("n", format!("---\nside_effects: true\n---\n{config}{node}"));
    let server = project.serve("");
    let browser = opened(&project, &server, "/view/n");
    browser.fill("[name=word]", "first");
    browser.click("[data-background]");
    browser.sees("#result", "running");
    browser.sees("#runs details[open] .logs", "<b>first");
    project.file("more", "");
    browser.sees("#runs .logs", "second");

    browser.sees("#runs button", "Cancel");
    browser.click("#runs button");
    browser.sees("#runs .status", "cancelled");
    assert_eq!(browser.count("#runs .problem"), 0);
    project.file("end", "");
    browser.until("!document.querySelector('[aria-busy]')");
    browser.click("#runs button");
    browser.sees("#runs .status", "ok");
    browser.sees("#runs .logs", "<b>first");
    browser.sees("#runs summary", "s · background");
    assert_eq!(browser.count("#runs li"), 2);
}

#[test]
fn a_poke_is_shown_with_its_diff_and_undone() {
    let project = Project::new();
    let text = "---\npublic: true\n---\n## stock\n```yaml\ntea: 1\njam: a\n```\n";
    project.node("n", text);
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "full")
        .serve();
    let browser = Browser::start(&project);
    browser.open(&server.url);
    browser.sign_in("full");
    browser.open(&format!("{}/view/n", server.url));
    assert_eq!(browser.count("#activity"), 1);
    project.run("poke n:stock.tea 2").success();
    project.run("poke n:stock.jam <i>").success();
    browser.sees("#history li ins", "<i>");
    browser.sees("#history li + li del", "-tea: 1");
    assert!(!server.get("/view/n").body.contains("Undo"));

    browser.click("#history li + li button");
    browser.sees("#page pre", "tea: 1");
    browser.sees("#page pre", "<i>");
    browser.sees("#history li + li", "undone");
    assert_eq!(browser.count("#history button"), 1);

    // An editor has since changed what the other poke wrote.
    let edited = text.replace("jam: a", "jam: 9");
    project.node("n", &edited);
    browser.sees("#page pre", "jam: 9");
    browser.click("#history button");
    browser.sees("#notice", "can't undo poke 2");
    assert_eq!(project.read("nodes/n.md"), edited);
}

#[test]
fn the_index_shows_failing_schedules_first_and_searches_the_text() {
    let project = Project::new();
    let every = |code| format!("---\nevery: 1h\n---\n{}", fetch("lua", code));
    project
        .node("fine", every("result = 1"))
        .node("sick", every("error('no')"))
        .node("note", "# Note ${:.meta}\n\nThe <b>Blue</b> valve leaks.\n");
    let server = project.serve("");
    let browser = opened(&project, &server, "/");
    browser.sees("#schedules li", "sick failing");
    assert_eq!(browser.count("#schedules .failed"), 1);
    assert_eq!(browser.count(".cards li:not([hidden])"), 3);
    assert!(!browser.text(".cards").contains("${"));
    let minutes =
        "(new Date(document.querySelector('#schedules time').dateTime) - new Date()) / 60000";
    browser.until(&format!("{minutes} > 50 && {minutes} <= 60"));

    browser.fill("#filter", "valve blue");
    browser.sees("#found li", "The <b>Blue</b> valve leaks.");
    assert_eq!(browser.count(".cards li:not([hidden])"), 0);
    browser.click("#found a");
    browser.sees("h1", "Note");
    browser.command("back", json!({}));
    browser.sees("#found li", "valve");
}
