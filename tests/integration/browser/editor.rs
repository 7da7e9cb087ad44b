//! The editor, in Chromium.

use crate::rig::*;

const CTRL_S: &str = "\u{e009}s";
const CTRL_END: &str = "\u{e009}\u{e010}";
const CTRL_HOME: &str = "\u{e009}\u{e011}";

fn editing(project: &Project, server: &Server, slug: &str) -> Browser {
    let browser = Browser::start(project);
    browser.open(&format!("{}/view/{slug}", server.url));
    browser.click("a.edit");
    browser.until("!!document.querySelector('#source') && document.readyState === 'complete'");
    browser
}

fn type_in(browser: &Browser, keys: &[&str]) {
    keys.iter().for_each(|it| browser.press("#source", it));
}

fn asks_before_leaving(browser: &Browser) -> bool {
    browser.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))") == true
}

#[test]
fn a_save_is_a_poke_that_keeps_the_line_ends_and_the_encoding() {
    let project = Project::new();
    let utf16 = |text: &str| -> Vec<u8> {
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        units.flat_map(u16::to_le_bytes).collect()
    };
    let old = "\r\n# Blå </textarea> &amp;\n\r\nSee ${:.meta} and $${this}.\nLast";
    project.node("n", utf16(old));
    let server = project.serve("");
    let browser = editing(&project, &server, "n");
    assert_eq!(browser.value("#source"), old.replace('\r', ""));
    assert!(!asks_before_leaving(&browser));

    type_in(&browser, &[CTRL_HOME, "First\n", CTRL_END, "\tcell"]);
    assert!(asks_before_leaving(&browser));
    type_in(&browser, &[CTRL_S]);
    browser.sees("#save-state", "Saved at");
    assert!(!asks_before_leaving(&browser));
    let bytes = || std::fs::read(project.path("nodes/n.md")).unwrap();
    assert_eq!(bytes(), utf16(&format!("First\r\n{old}\tcell")));

    type_in(&browser, &["!"]);
    browser.click("#save");
    browser.sees("#save-state", "Saved at");
    assert_eq!(bytes(), utf16(&format!("First\r\n{old}\tcell!")));
    project.run("undo n").success();
    project.run("undo n").success();
    assert_eq!(bytes(), utf16(old));
}

#[test]
fn an_outside_edit_is_never_overwritten_unasked() {
    let project = Project::new();
    project.node("n", "Start.\n");
    let server = project.serve("");
    let browser = editing(&project, &server, "n");
    type_in(&browser, &[CTRL_END, "Mine.\n"]);
    let refused = |action: &dyn Fn(), theirs: &str| {
        action();
        browser.until(&format!(
            "!document.querySelector('[aria-busy]') && document.querySelector('#theirs').value === {}",
            json!(theirs)
        ));
        browser.sees("#refusal", "has changed");
        assert_eq!(browser.count("#conflict:not([hidden])"), 1);
        assert_eq!(browser.value("#source"), "Start.\nMine.\n");
        assert_eq!(project.read("nodes/n.md"), theirs);
    };
    project.node("n", "Theirs.\n");
    // Saving again out of habit is no decision.
    for _ in 0..2 {
        refused(&|| type_in(&browser, &[CTRL_S]), "Theirs.\n");
    }
    // The decision is about the version that was shown.
    project.node("n", "Theirs again.\n");
    refused(&|| browser.click("#overwrite"), "Theirs again.\n");
    browser.click("#overwrite");
    browser.sees("#save-state", "Saved at");
    assert_eq!(project.read("nodes/n.md"), "Start.\nMine.\n");
    assert_eq!(browser.count("#conflict[hidden]"), 1);

    // Back must not pair the old text with the new file's ETag.
    browser.click("#editor a");
    project.node("n", "Later.\n");
    browser.command("back", json!({}));
    type_in(&browser, &[CTRL_END, "More.", CTRL_S]);
    browser.until("/Saved at|has changed/.test(document.querySelector('#editor').innerText.replace(/Not saved/g, ''))");
    browser.until("!document.querySelector('[aria-busy]')");
    assert!(project.read("nodes/n.md").starts_with("Later.\n"));

    browser.command("refresh", json!({}));
    std::fs::remove_file(project.path("nodes/n.md")).unwrap();
    // For a moment, a file that is gone counts as one that an editor is saving.
    eventually("the node to be gone", || {
        (server.get("/api/peek/n").status == 404).then_some(())
    });
    type_in(&browser, &["x", CTRL_S]);
    browser.sees("#refusal", "moved or removed");
    assert!(!project.path("nodes/n.md").exists());
}

#[test]
fn a_refusal_is_shown_at_its_line_and_the_text_stays() {
    let project = Project::new();
    project.node("n", "# N\n");
    let server = project.serve("--allow-code");
    let browser = editing(&project, &server, "n");
    let selected = "(it => it.value.slice(it.selectionStart, it.selectionEnd))(document.querySelector('#source'))";
    for (text, line) in [
        ("## fetch\n```lua\nlocal a\nresult = = 1\n```\n", 4),
        ("## config\n```yaml\na: 1\nb: c: d\n```\n", 4),
        ("---\nparams:\n  a: string\n  b: strng\n---\n", 4),
        ("Words.\n\n```text\nnever closed\n", 3),
    ] {
        browser.fill("#source", text);
        type_in(&browser, &[CTRL_S]);
        let wanted = json!(text.lines().nth(line - 1));
        browser.until(&format!("{selected} === {wanted}"));
        browser.sees("#refusal", &format!("line {line}: "));
        assert_eq!(browser.value("#source"), text);
    }
    assert_eq!(project.read("nodes/n.md"), "# N\n");
}

#[test]
fn new_makes_a_note_but_no_code_and_replaces_nothing() {
    let project = Project::new();
    project.node("old", "Old.\n");
    let server = project.serve("");
    let browser = Browser::start(&project);
    let create = |name: &str| {
        browser.open(&server.url);
        browser.click("#new-node summary");
        browser.fill("#new-node input", &format!("{name}\n"));
        browser.until("location.search === '?_edit' && document.readyState === 'complete'");
    };
    create("old");
    assert_eq!(browser.value("#source"), "Old.\n");
    create("../outside");
    browser.sees("main", "outside the nodes folder");

    create("days/Día #1?.md");
    browser.fill("#source", &fetch("lua", "result = 1"));
    type_in(&browser, &[CTRL_S]);
    browser.sees("#refusal", "--allow-code");
    assert!(!project.path("nodes/days/Día #1?.md").exists());
    browser.fill("#source", "# Monday\n");
    type_in(&browser, &[CTRL_S]);
    browser.sees("#save-state", "Saved at");
    assert_eq!(project.read("nodes/days/Día #1?.md"), "# Monday\n");
    browser.click("#editor a");
    browser.sees("h1", "Monday");

    create("race");
    project.node("race", "Theirs.\n");
    type_in(&browser, &["Mine.", CTRL_S]);
    browser.sees("#refusal", "has changed");
    assert_eq!(project.read("nodes/race.md"), "Theirs.\n");
}

#[test]
fn only_a_reader_who_may_poke_gets_the_source_or_a_link_to_it() {
    let project = Project::new();
    let text = "---\npublic: true\ncall_page: true\n---\n<!-- hush -->\nWords.\n";
    project.node("n", text);
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    for (token, may_edit) in [("full", true), ("call", false), ("wrong", false)] {
        let get = |path| {
            let request = server.request("GET", path);
            request
                .header("Authorization", &format!("Bearer {token}"))
                .send()
                .body
        };
        assert_eq!(get("/view/n").contains(">Edit<"), may_edit);
        assert_eq!(get("/view/n?_edit").contains("hush"), may_edit);
    }
    let server = project.serve("--read-only");
    assert!(!server.get("/view/n").has("Words").body.contains(">Edit<"));
    assert!(!server.get("/").body.contains(">New<"));
}
