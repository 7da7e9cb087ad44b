//! The stream of events, and the `watch` command.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::rig::*;

const NODE: &str = "## config\n```yaml\nsize: 1\nother: 1\n```\n";

/// A reader of `/api/watch`. It speaks HTTP/1.0, so that the stream comes without chunks.
pub struct Watcher(BufReader<TcpStream>);

impl Watcher {
    pub fn at(address: &str, query: &str, headers: &str) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET /api/watch{query} HTTP/1.0\r\n{headers}\r\n").unwrap();
        let mut watcher = Self(BufReader::new(stream));
        let head = watcher.paragraph().unwrap().join("\n").to_lowercase();
        assert!(head.contains("content-type: text/event-stream"), "{head}");
        assert_eq!(watcher.paragraph().unwrap(), ["retry: 1000", "id: 0"]);
        watcher
    }

    fn paragraph(&mut self) -> Option<Vec<String>> {
        let lines = (&mut self.0).lines().map(Result::unwrap);
        Some(lines.take_while(|it| !it.is_empty()).collect()).filter(|it: &Vec<_>| !it.is_empty())
    }

    /// The next event's name and data, or `None` at the stream's end.
    pub fn next(&mut self) -> Option<(String, Value)> {
        // Heartbeats would keep a read from timing out.
        let mut paragraphs = std::iter::from_fn(|| self.paragraph()).enumerate();
        let (_, lines) = paragraphs.find(|(beats, lines)| *beats > 10 || lines != &[":"])?;
        let data = lines[1].strip_prefix("data: ").unwrap().parse().unwrap();
        Some((lines[0].strip_prefix("event: ").unwrap().to_owned(), data))
    }

    fn change(&mut self) -> Value {
        let (name, data) = self.next().unwrap();
        assert_eq!(name, "change");
        data
    }
}

fn project() -> Project {
    let project = Project::new();
    project.node("a", NODE).node("sub/b", NODE);
    project
}

fn poke(server: &Server, slug: &str, size: usize) -> Value {
    let poke = json!({"path": "config.size", "value": size});
    let etag = server
        .post(&format!("/api/poke/{slug}"), poke)
        .field("etag");
    json!({"slug": slug, "etag": etag})
}

fn as_now(server: &Server, slug: &str) -> Value {
    json!({"slug": slug, "etag": server.get(&format!("/api/peek/{slug}")).header("etag")})
}

#[test]
fn each_poke_and_each_edit_from_outside_is_told_once() {
    let project = project();
    let server = project.serve("");
    let mut all = Watcher::at(&server.address, "", "");
    let mut some = Watcher::at(&server.address, "?nodes=sub/b,absent", "");
    let pokes = [2, 3, 4].map(|size| poke(&server, "a", size));
    assert_eq!(pokes.clone().map(|_| all.change()), pokes);

    project.run("poke sub/b:config.size 5").success();
    assert_eq!(all.change(), as_now(&server, "sub/b"));
    assert_eq!(some.change(), as_now(&server, "sub/b"));

    // The same bytes again, and files that are no nodes, are no change.
    project.file("copy", project.read("nodes/a.md"));
    fs::rename(project.path("copy"), project.path("nodes/a.md")).unwrap();
    project.file("nodes/notes.txt", "x").node(".hidden", "x");
    project.node("new/deep/c", b"\xFF\xFE#\0 \0C\0\r\0\n\0");
    assert_eq!(all.change(), as_now(&server, "new/deep/c"));

    fs::remove_dir_all(project.path("nodes/sub")).unwrap();
    let gone = json!({"slug": "sub/b", "etag": null});
    assert_eq!([all.change(), some.change()], [gone.clone(), gone]);
}

#[test]
fn each_status_of_a_run_is_told_and_so_is_an_undo() {
    let project = project();
    project.node("works", fetch("lua", "result = 1"));
    project.node("fails", fetch("lua", "error('no')"));
    let server = project.serve("");
    let mut watcher = Watcher::at(&server.address, "?nodes=a,fails", "");
    server.ended(&server.start_run("works", json!({})));
    let id = server.start_run("fails", json!({}));
    for status in ["queued", "running", "failed"] {
        let data = json!({"slug": "fails", "id": id, "status": status});
        assert_eq!(watcher.next(), Some(("run".into(), data)));
    }
    let (before, poked) = (as_now(&server, "a"), poke(&server, "a", 2));
    server.post("/api/undo/a", json!({})).field("etag");
    assert_eq!([watcher.change(), watcher.change()], [poked, before]);
}

#[test]
fn a_watcher_needs_the_full_token_takes_no_turn_and_outlasts_the_idle_timeout() {
    let project = project();
    let command = project.command("serve --max-calls 1 --max-queue 0 --idle-timeout 1s");
    let command = command.env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let with = |token, path| {
        server
            .request("GET", path)
            .header("Authorization", token)
            .send()
    };
    with("", "/api/watch").error("unauthorized");
    with("Bearer call", "/api/watch").error("forbidden");
    with("Bearer full", "/api/watch?nodes=../a").error("bad_request");
    let mut watcher = Watcher::at(&server.address, "", "authorization: Bearer full\r\n");
    assert_eq!(with("Bearer full", "/api/nodes").status, 200);
    assert_eq!(watcher.paragraph().unwrap(), [":"]);
}

#[test]
fn events_pass_through_nginx_as_they_come_and_a_stop_ends_them() {
    let project = project();
    let mut server = project.serve("");
    // Over HTTP/1.1 nothing marks the request as a proxy's, so the server needs no token.
    let nginx = Nginx::before(&server, "proxy_http_version 1.1;");
    let mut watcher = Watcher::at(&nginx.address, "", "");
    for size in 2..5 {
        let poked = poke(&server, "a", size);
        assert_eq!(watcher.change(), poked);
    }
    assert_eq!(watcher.paragraph().unwrap(), [":"]);
    server.stop(Signal::TERM).success();
    assert_eq!(watcher.next(), None);
}

#[test]
fn a_reader_that_falls_behind_is_cut_off_and_then_told_to_start_afresh() {
    let project = project();
    let code = "for _ = 1, 1100 do poke('a:config.size', 1, {op = 'increment'}) end result = 1";
    project.node("pokes", fetch("lua[timeout=60s]", code));
    let server = project.serve("--idle-timeout 1h");
    let [mut behind, mut attentive] = [(); 2].map(|()| Watcher::at(&server.address, "", ""));
    // Long events soon fill what the system buffers.
    let long = vec!["x".repeat(240); 12].join("/");
    for number in 0..4000 {
        project.file(&format!("many/{long}/{number}.md"), "x");
    }
    fs::rename(project.path("many"), project.path("nodes/many")).unwrap();
    (0..4000).for_each(|_| drop(attentive.change()));
    drop(attentive);
    fs::remove_dir_all(project.path("nodes/many")).unwrap();
    server.call("pokes", json!({})).data();
    let last = std::iter::from_fn(|| behind.next()).last().unwrap().1;
    assert_ne!(last, as_now(&server, "a"));

    let mut again = Watcher::at(&server.address, "", "last-event-id: 7\r\n");
    assert_eq!(again.next().unwrap().0, "reset");
    let poked = poke(&server, "a", 2);
    assert_eq!(again.change(), poked);
}

#[test]
fn a_checkout_of_many_files_leaves_no_reader_behind() {
    let project = project();
    let server = project.serve("");
    let mut watcher = Watcher::at(&server.address, "", "");
    for number in 0..3000 {
        project.file(&format!("checkout/{number}.md"), NODE);
    }
    fs::rename(project.path("checkout"), project.path("nodes/checkout")).unwrap();
    let slugs = (0..3000).map(|_| watcher.change()["slug"].to_string());
    assert_eq!(slugs.collect::<std::collections::HashSet<_>>().len(), 3000);
}

fn await_output(process: &Process, expected: &str) {
    eventually(expected, || (process.stdout() == expected).then_some(()));
}

#[test]
fn the_command_prints_a_value_whenever_an_edit_changes_it() {
    let project = project();
    project.node("sum", "## config\n```yaml\nsize: ${a:config.size}\n```\n");
    let server = project.serve("");
    for options in [String::new(), format!("--server {}", server.url)] {
        project.node("a", NODE);
        let mut watch = project
            .command("watch sum:config.size")
            .args(&options)
            .spawn();
        await_output(&watch, "1\n");
        project.run("poke a:config.other 2").success();
        poke(&server, "a", 2);
        await_output(&watch, "1\n2\n");
        fs::remove_file(project.path("nodes/a.md")).unwrap();
        watch.announced("error[not_found]");
        project.node("a", NODE.replace("size: 1", "size: 3"));
        await_output(&watch, "1\n2\n3\n");
        let absent = project.command("watch absent:config").args(&options);
        absent.json().error("not_found");
    }
}

#[test]
fn the_command_catches_up_after_a_restart_of_its_server() {
    let project = project();
    project.file("token", "secret");
    let mut server = project.serve("--token-file token");
    let watch = || {
        project
            .command("watch a:config.size --server")
            .arg(&server.url)
    };
    watch().json().error("unauthorized");
    let watch = watch().args("--token-file token").spawn();
    await_output(&watch, "1\n");
    server.stop(Signal::TERM).success();
    project.run("poke a:config.size 2").success();
    let _again = project.serve(&format!("--token-file token --listen {}", server.address));
    await_output(&watch, "1\n2\n");
}

#[test]
fn the_index_knows_of_every_kind_of_change_by_the_next_request() {
    use std::os::unix::fs::symlink;

    let project = Project::new();
    project
        .node("home", "# Home\n")
        .node(".store/linked", "")
        .file("outside.md", "");
    let path = |name| project.path(name);
    symlink(".store/linked.md", path("nodes/soft.md")).unwrap();
    fs::hard_link(path("outside.md"), path("nodes/hard.md")).unwrap();
    fs::rename(path("nodes"), path("first")).unwrap();
    symlink("first", path("nodes")).unwrap();
    let server = project.serve("");
    let expect = |slugs: &[&str]| {
        let backlinks = server.get("/api/peek/home?path=.links.backlinks");
        assert_eq!(backlinks.field("value"), json!(slugs));
        assert_eq!(
            server.get("/api/find?q=%5B%5Bhome").field("total"),
            slugs.len()
        );
    };
    expect(&[]);
    for _ in 0..20 {
        project.node("a", "[[home]]");
        expect(&["a"]);
        project.node("a", "[[away]]");
        expect(&[]);
    }
    project.node("new/deep/b", "[[home]]");
    expect(&["new/deep/b"]);
    fs::rename(path("nodes/new"), path("nodes/old")).unwrap();
    project.node("old/deep/c", "[[home]]");
    expect(&["old/deep/b", "old/deep/c"]);
    project.node("old/deep/b", "[[away]]");
    expect(&["old/deep/c"]);
    fs::rename(path("nodes/old"), path("gone")).unwrap();
    expect(&[]);
    project
        .node(".store/linked", "[[home]]")
        .file("outside.md", "[[home]]");
    expect(&["hard", "soft"]);
    fs::remove_file(path("nodes/hard.md")).unwrap();
    expect(&["soft"]);
    fs::remove_file(path("nodes/.store/linked.md")).unwrap();
    expect(&[]);
    project.node(".store/linked", "[[home]]");
    expect(&["soft"]);
    project
        .file("second/home.md", "# Home\n")
        .file("second/d.md", "[[home]]");
    symlink("second", path("next")).unwrap();
    fs::rename(path("next"), path("nodes")).unwrap();
    expect(&["d"]);
}
