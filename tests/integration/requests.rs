//! What `context.request` holds beyond a webhook's basics, and replies of bytes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::rig::*;

fn hook(language: &str, code: &str) -> String {
    format!("---\nwebhook: true\n---\n{}", fetch(language, code))
}

#[test]
fn the_path_the_whole_query_cookies_and_a_form_arrive_in_both_languages() {
    let project = Project::new();
    project.node("lua", hook("lua", "result = {body = context.request}"));
    project.node(
        "python",
        hook("python", "result = {'body': context.request}"),
    );
    let server = project.serve("");
    for slug in ["lua", "python"] {
        let post = |kind, body: &str| {
            let request = server.request("POST", &format!("/hook/{slug}?a=1&b=%FF&a=2"));
            let request = request
                .header("Cookie", "id=x=1; quoted=\"y\"; bare")
                .header("Cookie", "id=2; z=");
            request
                .header("Content-Type", kind)
                .body(body)
                .send()
                .json()
        };
        let form = "application/x-www-form-urlencoded; charset=UTF-8";
        let seen = post(form, "note=a+%26&empty=");
        assert_eq!(seen["path"], format!("/hook/{slug}"));
        assert_eq!(
            seen["query_all"],
            json!({"a": ["1", "2"], "b": ["\u{fffd}"]})
        );
        assert_eq!(
            seen["cookies"],
            json!({"id": "x=1", "quoted": "y", "z": ""})
        );
        assert_eq!(
            (&seen["form"], &seen["files"]),
            (&json!({"note": "a &", "empty": ""}), &json!([]))
        );
        for (kind, body) in [
            (form, "{}"),
            ("text/plain", "a=1"),
            ("multipart/form-data; boundary=B", "cut"),
        ] {
            let seen = post(kind, body);
            assert_eq!((&seen["form"], &seen["body"]), (&Value::Null, &json!(body)));
        }
    }
}

#[test]
fn an_upload_can_be_sent_back_byte_for_byte() {
    let project = Project::new();
    let code = "local file = context.request.files[1]
                local seen = {context.request.form.title, file.field, file.name, file.type, file.size}
                result = {body_base64 = file.base64, headers = {Seen = table.concat(seen, ' ')}}";
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    project.node("n", hook("lua", code)).file("a.png", &bytes);
    let server = project.serve("");
    let curl = project
        .program("curl")
        .args("-sS -D- -o back -F title=Plan -F photo=@a.png");
    let run = curl.arg(format!("{}/hook/n", server.url)).run();
    run.stdout_has("seen: Plan photo a.png image/png 300000")
        .stdout_has("application/octet-stream");
    assert!(std::fs::read(project.path("back")).unwrap() == bytes);
}

#[test]
fn a_wrong_body_base64_is_a_bad_result() {
    let project = Project::new();
    project.node(
        "n",
        hook("lua", "result = json.decode(context.request.body)"),
    );
    let server = project.serve("");
    assert_eq!(
        server
            .post("/hook/n", json!({"body_base64": "aGk\ngdQ\n"}))
            .body,
        "hi u"
    );
    for wrong in [
        json!({"body_base64": "?"}),
        json!({"body_base64": "", "body": ""}),
    ] {
        server.post("/hook/n", wrong).error("bad_result");
    }
}

#[test]
fn a_forwarded_address_is_believed_as_far_back_as_the_proxies_are_trusted() {
    let project = Project::new();
    project.node("n", hook("lua", "result = context.request.client"));
    for (options, expected) in [
        ("", "127.0.0.1"),
        ("--trust-proxy 10.0.0.0/8", "127.0.0.1"),
        ("--trust-proxy 127.0.0.1", "10.1.2.3"),
        ("--trust-proxy 127.0.0.0/8,10.0.0.0/8", "2001:db8::1"),
        ("--trust-proxy ::/0", "2001:db8::1"),
    ] {
        let server = project.serve(options);
        let nginx = Nginx::before(
            &server,
            "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
        );
        let chain = "192.0.2.7, unknown, [2001:db8::1]:80, 10.1.2.3";
        let reply = nginx
            .request("GET", "/hook/n")
            .header("X-Forwarded-For", chain)
            .send();
        assert_eq!(reply.body, expected, "{options}");
    }
    project.run("serve --trust-proxy 10.0.0.0/33").exits(2);
}

#[test]
fn a_gzip_body_is_unpacked_up_to_the_limit() {
    let project = Project::new();
    let metadata = "webhook: true\nroute: POST /size\nparams: {text: string}";
    let code = "local request = context.request
                if not config.text then assert(not request.headers['content-encoding']) end
                result = {data = #(config.text or json.decode(request.body).text)}";
    project.node("n", fetch_under(metadata, "lua", code));
    let server = project.serve("--max-body 200KiB");
    let packed = |length| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        write!(encoder, "{}", json!({"text": "x".repeat(length)})).unwrap();
        encoder.finish().unwrap()
    };
    for path in ["/api/call/n", "/size", "/hook/n"] {
        let send = |body: &[u8]| {
            let request = server.request("POST", path).body(body);
            request.header("Content-Encoding", "gzip").send()
        };
        let small = packed(5);
        send(&small).has(r#"{"data":5}"#);
        send(&packed(150_000)).has(r#"{"data":150000}"#);
        send(&packed(210_000)).error("too_large");
        send(&small[..small.len() - 4]).error("bad_request");
        send(b"{}").error("bad_request");
    }
}

#[test]
fn a_form_is_read_in_its_charset_and_a_file_has_its_extended_name() {
    let project = Project::new();
    let code = "local request = context.request
                result = config.name or request.form.name or request.files[1].name";
    project.node("n", hook("lua", code));
    let server = project.serve("");
    let send = |path, kind: &str, body: &[u8]| {
        let request = server.request("POST", path).body(body);
        request.header("Content-Type", kind).send()
    };
    let part = |rest: &str, value: &[u8]| {
        let head = format!("--B\r\nContent-Disposition: form-data; {rest}\r\n\r\n");
        [head.as_bytes(), value, b"\r\n"].concat()
    };
    let form = |parts: &[Vec<u8>]| [parts.concat(), b"--B--\r\n".to_vec()].concat();
    let (pairs, parts) = (
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=B",
    );
    let latin = part("name=name", b"bl\xE5");
    let labelled = part(
        "name=name\r\nContent-Type: text/plain; charset=latin1",
        b"bl\xE5",
    );
    for (kind, body) in [
        (
            format!("{pairs}; charset=ISO-8859-1"),
            b"name=bl%E5".to_vec(),
        ),
        (
            format!("{pairs}; charset=\"windows-1252\""),
            b"name=bl\xE5".to_vec(),
        ),
        (
            format!("{parts}; charset=ISO-8859-1"),
            form(std::slice::from_ref(&latin)),
        ),
        (parts.into(), form(&[labelled])),
        (
            parts.into(),
            form(&[part("name=_charset_", b"latin1"), latin]),
        ),
    ] {
        assert_eq!(send("/hook/n", &kind, &body).body, "blå", "{kind}");
        assert_eq!(send("/api/call/n", &kind, &body).data(), "blå", "{kind}");
    }
    for names in [
        "filename=bla.txt; filename*=utf-8''bl%C3%A5.txt",
        "filename*=ISO-8859-1'no'bl%E5.txt",
    ] {
        let body = form(&[part(&format!("name=file; {names}"), b"hi")]);
        assert_eq!(send("/hook/n", parts, &body).body, "blå.txt");
    }
    let unknown = send("/api/call/n", &format!("{pairs}; charset=runes"), b"name=a");
    unknown.has("runes").error("bad_request");
    send("/api/call/n", pairs, b"name=bl%E5").error("bad_request");
}

#[test]
fn a_reply_says_that_the_connection_closes_only_if_the_body_was_left_unread() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    let server = project.serve("");
    let chunked = "Transfer-Encoding: chunked\r\n\r\n";
    for (path, rest, closes) in [
        ("/api/nowhere", "Content-Length: 2\r\n\r\n".to_owned(), true),
        ("/api/nodes", chunked.to_owned(), true),
        ("/api/nowhere", "\r\n".to_owned(), false),
        (
            "/api/call/absent",
            "Content-Length: 2\r\n\r\n{}".to_owned(),
            false,
        ),
        (
            "/api/call/n",
            format!("{chunked}2\r\n{{}}\r\n0\r\n\r\n"),
            false,
        ),
    ] {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "POST {path} HTTP/1.1\r\nHost: localhost\r\n{rest}").unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert_eq!(
            head.contains(&"connection: close".into()),
            closes,
            "{path} {head:?}"
        );
    }
}
