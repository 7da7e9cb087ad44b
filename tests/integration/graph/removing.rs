//! `rm`, and its undo.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_removed_file_comes_back_as_it_was() {
    let project = Project::new();
    project.node("home", "[[a]]");
    let utf16: Vec<u8> = "\u{feff}é\r\nb"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [&utf16[..], b"", b"not \xff UTF-8"] {
        let path = project.path("nodes/deep/a.markdown");
        project.file("nodes/deep/a.markdown", bytes);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        assert_eq!(
            project.json("rm deep/a --dry-run").field("backlinks"),
            json!(["home"])
        );
        project.run("rm deep/a").success().stdout_has("home");
        // This fails unless the file is gone.
        fs::remove_dir(project.path("nodes/deep")).unwrap();
        assert_eq!(
            project.json("history deep/a").field("history")[0]["operation"],
            "remove"
        );
        project.run("undo deep/a").success();
        assert_eq!(fs::read(&path).unwrap(), bytes);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    project.json("rm hone").has("home").error("not_found");
    project.json("undo hone").has("home").error("not_found");
}

#[test]
fn an_undo_overwrites_no_node_that_has_taken_the_name() {
    let project = Project::new();
    project.node("a", "First.");
    project.run("rm a").success();
    project.node("a", "Second.");
    project.json("undo a").error("stale");
    project.run("mv a b").success();
    project.run("undo a").success();
    assert_eq!(
        Vec::from_iter(files(&project).into_values()),
        ["First.", "Second."]
    );
}

#[test]
fn nothing_is_removed_without_a_copy() {
    let project = Project::new();
    project.node("a", "Words.").file("file", "");
    project.json("rm a --data file/data").error("io");
    assert_eq!(project.read("nodes/a.md"), "Words.");
}

#[test]
fn a_removal_needs_the_rights_of_a_poke() {
    let project = Project::new();
    project
        .node("open/a", "Words.")
        .node("open/b", "[[a]]")
        .node("secret", "[[a]]");
    project.node("job", fetch("lua", "result = 1"));
    let server = serve_with_keys(&project, "");
    let send = |key, method, path| with_key(&server, key, method, path).send();
    send("reader", "DELETE", "/api/node/open/a").error("forbidden");
    send("writer", "DELETE", "/api/node/secret").error("not_found");
    send("boss", "DELETE", "/api/node/job").error("forbidden");
    assert_eq!(
        server.request("DELETE", "/api/node/open/a").send().status,
        401
    );
    for path in ["/api/node/open/a?dry_run=true", "/api/node/open/a"] {
        send("writer", "GET", "/api/node/open/a").has("Words.");
        assert_eq!(
            send("writer", "DELETE", path).field("backlinks"),
            json!(["open/b"])
        );
    }
    send("writer", "GET", "/api/node/open/a").error("not_found");
    assert_eq!(
        send("writer", "POST", "/api/undo/open/a").field("caller"),
        "writer"
    );
    assert_eq!(project.read("nodes/open/a.md"), "Words.");
    project.run("rm job").success();
    send("boss", "POST", "/api/undo/job").error("forbidden");

    let server = project.serve("--mcp-tools write");
    let result = use_tool(&server, "moonfence_remove", json!({"slug": "open/b"}));
    assert_eq!(result["isError"], false);
    project
        .run(&format!("rm secret --server {}", server.url))
        .success();
    assert_eq!(Vec::from_iter(files(&project).into_keys()), ["open/a.md"]);
}

#[test]
fn a_removed_note_is_found_however_its_accents_are_typed() {
    let (composed, decomposed) = ("Ren\u{e9}", "Rene\u{301}");
    for (stored, typed) in [(decomposed, composed), (composed, decomposed)] {
        let project = Project::new();
        project.node(&format!("{typed}/{stored}"), "Words.");
        let before = files(&project);
        project.run(&format!("rm {typed}/{typed}")).success();
        let history = project.json(&format!("history {typed}/{typed}"));
        assert_eq!(history.field("history")[0]["operation"], "remove");
        project.run(&format!("undo {typed}/{typed}")).success();
        assert_eq!(files(&project), before);
    }
}

#[test]
fn a_request_is_told_the_fault_that_makes_a_note_count_as_code() {
    let project = Project::new();
    project.node("daily", "---\ntitle: Daily\na: b: c\n---\nWords.\n");
    project.node("latin", b"caf\xe9");
    let server = project.serve("");
    let remove = |slug| {
        server
            .request("DELETE", &format!("/api/node/{slug}"))
            .send()
    };
    for reply in [
        remove("daily"),
        server.post("/api/move/daily", json!({"to": "b"})),
    ] {
        reply
            .has("broken metadata")
            .has("\"line\":3")
            .error("forbidden");
    }
    remove("latin").has("UTF-8").error("forbidden");
}
