//! Requests with `stream = true`, and replies that a fence writes in parts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::rig::*;

/// Lua that waits until the test writes the node `go`.
const AWAIT_GO: &str = "repeat time.sleep(0.005) until context.registry.exists('go')";

fn route(info: &str, code: &str) -> String {
    fetch_under("route: /n", &format!("{info}[timeout=60s]"), code)
}

/// A connection that has asked for `/n`.
struct Reader(BufReader<TcpStream>);

impl Reader {
    fn of(server: &Server, version: &str) -> Self {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET /n HTTP/{version}\r\nHost: localhost\r\n\r\n").unwrap();
        Self(BufReader::new(stream))
    }

    /// All up to and with the line that holds this text.
    fn until(&mut self, text: &str) -> String {
        let mut read = String::new();
        while !read.contains(text) {
            assert_ne!(
                self.0.read_line(&mut read).unwrap(),
                0,
                "no `{text}` in {read}"
            );
        }
        read
    }
}

/// A server for one request, which sends each part as it is given, and closes after the last.
fn upstream(head: &'static str) -> (String, mpsc::Sender<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, parts) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || {
        let mut reader = Reader(BufReader::new(listener.accept().unwrap().0));
        reader.until("\r\n\r\n");
        let stream = reader.0.get_mut();
        write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n").unwrap();
        let _fence_may_have_left = parts.iter().try_for_each(|part| stream.write_all(&part));
    });
    (url, sender)
}

fn memory_in_kb(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.pid())).unwrap();
    let (_, rest) = status.split_once("RssAnon:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn each_line_is_relayed_before_the_next_has_come() {
    let (url, parts) = upstream("");
    let project = Project::new();
    let code = format!(
        "local answer = http.post('{url}', {{json = 1, stream = true}})\n\
         reply.start({{status = 201, headers = {{['Content-Type'] = 'text/event-stream'}}}})\n\
         for line in answer.lines() do reply.write('<' .. line .. '>\\n') end"
    );
    project.node("n", route("lua", &code));
    let server = project.serve("");
    let mut reader = Reader::of(&server, "1.1");
    let head = reader.until("\r\n\r\n");
    for part in [
        " 201 ",
        "text/event-stream",
        "content-security-policy: sandbox",
    ] {
        assert!(head.contains(part), "{head}");
    }
    parts.send("\u{feff}one\r\ntw".into()).unwrap();
    reader.until("<one>");
    parts.send("o\n\nlast".into()).unwrap();
    reader.until("<two>");
    reader.until("<>");
    drop(parts);
    reader.until("<last>");
    reader.until("0\r\n\r\n");
    // The connection is good for another request.
    write!(reader.0.get_mut(), "GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    reader.until("200 OK");
}

#[test]
fn a_write_is_sent_although_the_fence_then_spins() {
    let project = Project::new();
    for (info, code) in [
        ("lua", "reply.write('early\\n') while true do end"),
        ("python", "reply.write(b'early\\n')\nwhile True: pass"),
    ] {
        project.node("n", route(info, code));
        Reader::of(&project.serve("--threads 1"), "1.1").until("early");
    }
}

#[test]
fn a_body_is_read_whole_or_raises() {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(b"a\nb\n").unwrap();
    let packed = packed.finish().unwrap();
    let (gzip, cut) = ("Content-Encoding: gzip\r\n", &packed[..packed.len() - 4]);
    let (long, many) = ("x".repeat(2000), "x\n".repeat(2000));
    for (head, body, expected) in [
        (gzip, &packed[..], json!(2)),
        (gzip, cut, json!("fence_error")),
        ("Content-Length: 9\r\n", b"a\nb", json!("fence_error")),
        (
            "Transfer-Encoding: chunked\r\n",
            b"2\r\na\n\r\n",
            json!("fence_error"),
        ),
        ("", long.as_bytes(), json!("limit")),
        ("", many.as_bytes(), json!(2000)),
        ("", b"", json!(0)),
    ] {
        let (url, parts) = upstream(head);
        parts.send(body.to_vec()).unwrap();
        drop(parts);
        let code = format!(
            "local answer = http.get('{url}', {{stream = true}})\nresult = 0\n\
             local ok, why = pcall(function() for _ in answer.lines() do result = result + 1 end end)\n\
             if not ok then result = why.kind end"
        );
        let project = Project::new();
        project.node("n", fetch("lua", &code));
        assert_eq!(
            project.json("call n --max-output 1000").data(),
            expected,
            "{head}"
        );
    }
}

#[test]
fn the_text_of_a_stream_is_decoded_as_that_of_a_whole_reply() {
    for (content_type, body) in [
        ("text/plain; charset=latin1", &b"\xE9"[..]),
        ("text/plain", b"\xFF\xFE\xE9\x00"),
        ("text/plain", "\u{feff}é".as_bytes()),
        ("text/plain", "é".as_bytes()),
    ] {
        let source =
            Upstream::start(move |_| Response::new(200, body).header("Content-Type", content_type));
        let url = &source.url;
        let code = format!(
            "local it = http.get('{url}', {{stream = true}}) result = {{it.text, #it.body}}"
        );
        let project = Project::new();
        project.node("n", fetch("lua", &code));
        assert_eq!(project.json("call n").data(), json!(["é", body.len()]));
    }
}

#[test]
fn the_lines_of_a_stream_are_text_in_its_charset() {
    let text = "é€\r\n\nĊ\nrest é";
    let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (little, big) = (wide(u16::to_le_bytes), wide(u16::to_be_bytes));
    let code = "local answer = http.get(config.url, {stream = true})
                local line = answer.lines()
                result = {line(), line(), line(), answer.text}";
    let project = Project::new();
    project.node("n", fetch("lua", code));
    for (charset, body, third, rest) in [
        (
            "latin1",
            b"\xE9\x80\r\n\nC\nrest \xE9".to_vec(),
            "C",
            "rest é",
        ),
        ("latin1", format!("\u{feff}{text}").into(), "Ċ", "rest é"),
        ("utf-8", [&b"\xFF\xFE"[..], &little].concat(), "Ċ", "rest é"),
        ("utf-16be", big.clone(), "Ċ", "rest é"),
        (
            "utf-16be",
            big[..big.len() - 1].to_vec(),
            "Ċ",
            "rest \u{fffd}",
        ),
    ] {
        for size in [1, body.len()] {
            let head = format!(
                "Content-Type: text/plain; charset={charset}\r\nTransfer-Encoding: chunked\r\n"
            );
            let (url, parts) = upstream(head.leak());
            for chunk in body.chunks(size).chain([&[][..]]) {
                let length = format!("{:x}\r\n", chunk.len());
                parts
                    .send([length.as_bytes(), chunk, b"\r\n"].concat())
                    .unwrap();
            }
            let lines = project.json(&format!("call n url={url}")).data();
            assert_eq!(lines, json!(["é€", "", third, rest]), "{charset} by {size}");
        }
    }
}

#[test]
fn a_stream_follows_redirects_keeps_its_timeout_and_can_be_read_at_once() {
    let source = Upstream::start(|request| match request.first_line.contains("/old") {
        true => Response::new(307, "moved").header("Location", "/new"),
        false => Response::new(429, r#"{"why": "busy"}"#),
    });
    let (silent, _parts) = upstream("");
    let code = format!(
        "local refused = http.get('{url}/old', {{stream = true}})\n\
         local slow = http.get('{silent}', {{stream = true, timeout = 1}})\n\
         for _ = 1, 70 do http.get('{url}', {{stream = true}}).close() end\n\
         local _, hoarding = pcall(function() while true do http.get('{url}', {{stream = true}}) end end)\n\
         result = {{refused.status, refused.json().why, select(2, pcall(slow.chunks())).kind, hoarding.kind}}",
        url = source.url
    );
    let project = Project::new();
    project.node("n", fetch("lua[timeout=60s]", &code));
    assert_eq!(
        project.json("call n").data(),
        json!([429, "busy", "timeout", "limit"])
    );
}

#[test]
fn a_failure_after_the_start_cuts_the_connection_and_one_before_it_is_a_reply() {
    let project = Project::new();
    project.node("n", route("lua", "reply.write('part\\n') error('no more')"));
    let server = project.serve("--max-output 1000");
    let mut reader = Reader::of(&server, "1.1");
    let mut rest = String::new();
    let _may_be_reset = reader.0.read_to_string(&mut rest);
    assert!(rest.ends_with("part\n\r\n"), "{rest}");
    // HTTP/1.0 has no last chunk to leave out.
    assert!(
        Reader::of(&server, "1.0")
            .0
            .read_to_string(&mut rest)
            .is_err()
    );
    eventually("the log", || {
        server.process.stderr().contains("no more").then_some(())
    });

    let hook = |code: &str| {
        project.node(
            "h",
            fetch_under("webhook: true", "lua[timeout=300ms]", code),
        );
        server.request("POST", "/hook/h").try_send()
    };
    assert!(hook("reply.write('a') time.sleep(30)").is_err());
    assert!(hook("reply.write('a') reply.start()").is_err());
    hook("reply.write(('x'):rep(1001))").unwrap().error("limit");
    hook("reply.start({status = 99})")
        .unwrap()
        .error("bad_request");
    hook("reply.start({stauts = 200})")
        .unwrap()
        .error("bad_request");
    let whole = hook("for _ = 1, 5 do reply.write(('x'):rep(1000)) end").unwrap();
    assert_eq!(whole.body.len(), 5000);
    server.call("h", json!({})).error("bad_request");
    server.get("/view/h").has("This waits for a request.");
    project.node("inner", fetch("lua", "reply.write('x')"));
    hook("result = call('inner')").unwrap().error("bad_request");
    project.node("inner", fetch("lua", "local unused"));
    assert!(hook("reply.write('a') call('inner')").is_err());
}

#[test]
fn the_first_write_after_a_hang_up_raises() {
    let project = Project::new();
    let code = format!(
        "reply.write('first\\n')\n{AWAIT_GO}\n\
         poke('outcome:kind', select(2, pcall(reply.write, 'second')).kind, {{create = true}})"
    );
    project.node("n", route("lua", &code));
    let server = project.serve("");
    let mut reader = Reader::of(&server, "1.1");
    reader.until("first");
    // The server closes its side once it has seen the end of the input.
    reader
        .0
        .get_ref()
        .shutdown(std::net::Shutdown::Write)
        .unwrap();
    let _may_be_reset = reader.0.read_to_end(&mut Vec::new());
    project.node("go", "");
    let outcome = eventually("the fence", || {
        std::fs::read_to_string(project.path("nodes/outcome.md")).ok()
    });
    assert!(outcome.contains("unavailable"), "{outcome}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_reader_slows_the_fence_which_keeps_its_permit() {
    let project = Project::new();
    let code = "local block = ('x'):rep(1 << 20)\n\
                for count = 1, 200 do state.set('sent', count) reply.write(block) end";
    project.node("n", route("lua", code));
    project.node("sent", fetch("lua", "result = state.get('sent') or 0"));
    let server = project.serve("");
    let mut reader = Reader::of(&server, "1.0");
    reader.until("\r\n\r\n");
    let (before, mut block) = (memory_in_kb(&server), vec![0; 1 << 20]);
    for read in 1..=100 {
        reader.0.read_exact(&mut block).unwrap();
        let sent = server.call("sent", json!({})).data().as_u64().unwrap();
        // The sockets' own buffers hold some.
        assert!(sent < read + 50, "{sent} after {read}");
    }
    assert!(memory_in_kb(&server) < before + 40_000);
    server.get("/metrics").has("moonfence_requests_running 1");
}

#[test]
fn a_stream_that_has_no_end_does_not_keep_the_server_from_stopping() {
    let project = Project::new();
    project.node(
        "n",
        route(
            "lua",
            "while true do reply.write('tick\\n') time.sleep(0.05) end",
        ),
    );
    let mut server = project.serve("");
    let mut reader = Reader::of(&server, "1.1");
    reader.until("tick");
    let run = server.stop(Signal::TERM).success();
    assert!(!run.stderr.contains("deadline"), "{}", run.stderr);
}

/// Each stream holds a VM, so every one but the first is made in a burst, and from bytecode.
#[test]
fn a_burst_of_streams_all_start_with_a_whole_sandbox() {
    let project = Project::new();
    let code = "local _, refusal = load(string.char(27) .. 'Lua')\n\
         reply.write(json.encode(list.sorted({3, 1})) .. tostring(refusal ~= nil) .. '\\n')\n\
         time.sleep(60)";
    project.node("n", route("lua", code));
    let server = project.serve("--threads 1");
    let mut readers = Vec::from_iter((0..100).map(|_| Reader::of(&server, "1.1")));
    for reader in &mut readers {
        reader.until("[1,3]true");
    }
}
