//! `http:` fences, against servers on loopback.

mod connections;
mod proxies;

use crate::rig::*;

/// Answers with the client's port, over TLS if given a certificate. Connections are kept alive.
const PORT_SERVER: &str = r#"
import http.server, ssl, sys

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = b'{"port": %d}' % self.client_address[1]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 1:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1] + ".pem", sys.argv[1] + ".key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("port", server.server_port, file=sys.stderr, flush=True)
server.serve_forever()
"#;

fn project(method: &str, body: &str) -> Project {
    let project = Project::new();
    project.node("n", fetch(&format!("http:{method}"), body));
    project
}

fn get(upstream: &Upstream) -> Project {
    project("get", &format!("url: {}/path", upstream.url))
}

fn redirect_to(status: u16, location: String) -> Upstream {
    Upstream::start(move |_| Response::new(status, "").header("Location", &location))
}

#[test]
fn the_query_the_headers_and_a_json_body_are_sent() {
    let upstream = Upstream::start(|_| Response::json(json!({"id": 7})));
    let options = "query: {q: a&b, tag: [1, 2]}\nheaders: {X-Count: 3}\nbody: {é: [true]}";
    let project = project("post", &format!("url: {}/a b?x=1\n{options}", upstream.url));
    assert_eq!(project.json("call n").data(), json!({"id": 7}));

    let request = &upstream.received()[0];
    assert_eq!(
        request.first_line,
        "POST /a%20b?x=1&q=a%26b&tag=1&tag=2 HTTP/1.1"
    );
    assert_eq!(request.header("x-count"), Some("3"));
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!(request.text(), r#"{"é":[true]}"#);
}

#[test]
fn a_string_is_sent_as_it_is_and_a_reply_that_is_not_json_stays_text() {
    let upstream = Upstream::start(|request| Response::new(200, request.text()));
    for text in ["a=1&b=2", "[not json", "42"] {
        let project = project("put", &format!("url: {}\nbody: '{text}'", upstream.url));
        assert_eq!(project.json("call n").data(), text);
    }
}

#[test]
fn an_error_status_names_the_request_and_quotes_the_reply() {
    let upstream = Upstream::start(|_| Response::new(429, "slow down"));
    let project = project("get", &format!("url: {}/path?key=hunter2", upstream.url));
    let reply = project.json("call n");
    reply.has("/path answered 429").has("slow down");
    assert_eq!(reply.error("fence_error")["slug"], "n");
    assert!(!reply.body.contains("hunter2"));
}

#[test]
fn a_malformed_request_is_refused_before_it_is_sent() {
    let upstream = Upstream::start(|_| Response::new(200, ""));
    for (option, cause) in [
        ("haeders: {}", "did you mean `headers`"),
        ("headers: {X-A: \"1\\r\\nX-B: 2\"}", "line break"),
        ("timeout: soon", "not a duration"),
    ] {
        let project = project("get", &format!("url: {}\n{option}", upstream.url));
        project.json("call n").has(cause).error("bad_request");
    }
    project("get", "query: {}").json("call n").has("`url`");
    assert!(upstream.received().is_empty());
}

#[test]
fn a_redirect_to_another_origin_leaves_the_credentials_behind() {
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "hi")] {
        let target = Upstream::start(|_| Response::new(200, "there"));
        let start = redirect_to(status, format!("{}/next", target.url));
        let options = "headers: {X-Key: k, Accept: text/plain}\nbody: hi";
        let project = project(
            "post",
            &format!("url: http://a:b@{}\n{options}", start.address),
        );
        assert_eq!(project.json("call n").data(), "there");

        assert_eq!(
            start.received()[0].header("authorization"),
            Some("Basic YTpi")
        );
        let second = &target.received()[0];
        assert_eq!(second.first_line, format!("{method} /next HTTP/1.1"));
        assert_eq!(second.text(), body);
        let headers = ["authorization", "x-key", "accept"].map(|name| second.header(name));
        assert_eq!(headers, [None, None, Some("text/plain")]);
    }
}

#[test]
fn a_post_that_has_moved_for_good_fails_and_names_the_new_url() {
    let target = Upstream::start(|_| Response::new(200, "there"));
    let start = redirect_to(301, format!("{}/new?key=secret", target.url));
    let request = format!("url: {}\nbody: hi", start.url);
    let reply = project("post", &request).json("call n");
    let error = reply
        .has(&format!("{}/new", target.url))
        .error("fence_error");
    assert!(!error.to_string().contains("secret") && target.received().is_empty());
    assert_eq!(project("put", &request).json("call n").data(), "there");
    assert_eq!(target.received()[0].text(), "hi");
}

#[test]
fn a_folded_header_and_a_space_before_a_colon_are_read() {
    let upstream = Upstream::start(|_| {
        let response = Response::new(200, "21").header("X-Folded", "one\r\n\ttwo");
        response.header("X-Spaced ", "three")
    });
    let code = format!(
        "local reply = http.get('{}')\n\
         result = {{reply.text, str.split(reply.headers['x-folded']), reply.headers['x-spaced']}}",
        upstream.url
    );
    let project = Project::new();
    let data = project.node("n", fetch("lua", &code)).json("call n").data();
    assert_eq!(data, json!(["21", ["one", "two"], "three"]));
}

#[test]
fn every_hop_needs_to_be_allowed() {
    let target = Upstream::start(|_| Response::new(200, "there"));
    let start = redirect_to(302, target.url.clone());
    let reply = get(&start).json(&format!("call n --allow-net {}", start.address));
    reply.has("--allow-net").error("forbidden");
    assert_eq!((start.received().len(), target.received().len()), (1, 0));
}

#[test]
fn a_circle_of_redirects_ends() {
    let upstream = redirect_to(301, "again".into());
    get(&upstream)
        .json("call n")
        .has("redirects")
        .error("fence_error");
}

#[test]
fn a_silent_server_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("url: http://{}", silent.local_addr().unwrap());
    let own = project("get", &format!("{url}\ntimeout: 50ms")).json("call n");
    own.has("50ms").error("timeout");
    project("get", &url)
        .json("call n --timeout 50ms")
        .error("timeout");
}

#[test]
fn a_reply_over_the_limit_is_refused() {
    let upstream = Upstream::start(|_| Response::new(200, vec![b'x'; (32 << 20) + 1]));
    get(&upstream).json("call n").has("32 MiB").error("limit");
}

#[test]
fn a_connection_is_used_again() {
    let project = Project::new();
    let mut upstream = project
        .program("python3")
        .arg("-c")
        .arg(PORT_SERVER)
        .spawn();
    let url = format!("url: http://127.0.0.1:{}", upstream.announced("port "));
    project.node("n", fetch("http:get", &url));
    let server = project.serve("--threads 1");
    let port = || server.call("n", json!({})).data()["port"].as_u64().unwrap();
    assert_eq!(port(), port());
}

#[test]
fn https_trusts_only_the_named_roots_and_the_right_host() {
    let project = Project::new();
    for (name, address) in [("right", "127.0.0.1"), ("other", "127.0.0.2")] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:{address} -addext basicConstraints=critical,CA:FALSE \
             -keyout {name}.key -out {name}.pem"
        );
        project.program("openssl").args(&request).run().success();
    }
    let call = |served: &str, trusted: &str| {
        let python = project.program("python3").arg("-c").arg(PORT_SERVER);
        let mut upstream = python.arg(served).spawn();
        let url = format!("url: https://127.0.0.1:{}", upstream.announced("port "));
        project.node("n", fetch("http:get", &url));
        let roots = project.path(&format!("{trusted}.pem"));
        project.command("call n").env("SSL_CERT_FILE", roots).json()
    };
    assert!(call("right", "right").data()["port"].is_u64());
    call("right", "other")
        .has("SSL_CERT_FILE")
        .error("fence_error");
    call("other", "other")
        .has("not valid for name")
        .error("fence_error");
}

#[test]
fn one_self_signed_certificate_can_be_trusted() {
    let project = Project::new();
    for (name, extension) in [
        ("named", "-addext subjectAltName=IP:127.0.0.1"),
        ("nameless", ""),
        ("misnamed", "-addext subjectAltName=IP:127.0.0.2"),
    ] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=box \
             {extension} -keyout {name}.key -out {name}.pem"
        );
        project.program("openssl").args(&request).run().success();
    }
    let expire = "x509 -in named.pem -signkey named.key -days -1 -out expired.pem";
    project.program("openssl").args(expire).run().success();
    project.file("expired.key", project.read("named.key"));
    let lua = "result = http.get(config.url, {ca = config.ca}).json()";
    project.node("lua", fetch("lua", lua));
    let call = |served: &str, ca: &str, line: &str| {
        let python = project.program("python3").arg("-c").arg(PORT_SERVER);
        let mut upstream = python.arg(served).spawn();
        let url = format!("https://127.0.0.1:{}", upstream.announced("port "));
        let options = json!({"url": url, "ca": ca}).to_string();
        project.node("n", fetch("http:get", &options));
        let call = project.command(line).arg(format!("url={url}"));
        call.arg(format!("ca={ca}")).json()
    };
    for line in ["call n", "call lua"] {
        assert!(call("named", &project.read("named.pem"), line).data()["port"].is_u64());
        let unallowed = call("named", "named.pem", line);
        unallowed.has("--allow-read").error("forbidden");
    }
    let call = |served, ca| call(served, ca, "call n --allow-read .");
    assert!(call("nameless", "nameless.pem").data()["port"].is_u64());
    for (served, ca, words) in [
        ("nameless", "named.pem", "invalid peer certificate"),
        ("misnamed", "misnamed.pem", "not valid for name"),
        ("expired", "expired.pem", "Expired"),
        ("named", "named.key", "no PEM certificate"),
        ("named", "nodes", "not a file"),
    ] {
        call(served, ca).has(words).has("error");
    }

    let options = "--tls-cert named.pem --tls-key named.key";
    let server = project.serve(options);
    let list = project.command("list --server").arg(&server.url);
    let list = list.env("SSL_CERT_FILE", project.path("named.pem"));
    list.run().success().stdout_has("lua");
}

#[test]
fn gzip_is_unpacked_up_to_the_limit() {
    let scratch = Project::new();
    let pack = |text: String| {
        scratch.file("body", text);
        scratch.program("gzip").args("-f body").run().success();
        std::fs::read(scratch.path("body.gz")).unwrap()
    };
    let call = |body: Vec<u8>| {
        let upstream = Upstream::start(move |request| {
            assert_eq!(request.header("accept-encoding"), Some("gzip"));
            Response::new(200, body.clone()).header("Content-Encoding", "gzip")
        });
        get(&upstream).json("call n --max-output 1MiB")
    };
    let numbers: Value = (0..20_000).collect();
    let packed = pack(numbers.to_string());
    assert_eq!(call(packed.clone()).data(), numbers);
    let members = [pack("one ".into()), pack("two".into())];
    assert_eq!(call(members.concat()).data(), "one two");
    let bomb = pack("0".repeat(1 << 19)).repeat(1000);
    call(bomb).has("1 MiB").error("limit");
    for broken in [&packed[..packed.len() / 2], b"this is plain text"] {
        call(broken.into()).has("gzip").error("fence_error");
    }
}

#[test]
fn a_redirect_can_be_the_reply_with_its_cookies() {
    let upstream = Upstream::start(|_| {
        Response::new(302, "moved")
            .header("Location", "/home")
            .header(
                "Set-Cookie",
                "id=a=b; Expires=Wed, 21 Oct 2099 07:28:00 GMT",
            )
            .header("Set-Cookie", "theme = dark")
            .header("Set-Cookie", "gone=; Max-Age=0")
    });
    let project = project("get", &format!("url: {}\nredirects: false", upstream.url));
    assert_eq!(project.json("call n").data(), "moved");
    let code = "local reply = http.post(config.url, {redirects = false})
result = {reply.status, reply.headers.location, reply.cookies}";
    project.node("lua", fetch("lua", code));
    assert_eq!(
        (project.json(&format!("call lua url={}", upstream.url))).data(),
        json!([302, "/home", {"gone": "", "id": "a=b", "theme": "dark"}])
    );
}

#[test]
fn integers_past_64_bits_can_be_read_as_text() {
    let body = r#"{"id": 18446744073709551615, "all": [-99999999999999999999, 7, 1e30, "9"]}"#;
    let upstream = Upstream::start(move |_| Response::new(200, body));
    let url = &upstream.url;
    let project = get(&upstream);
    let lua = |options| format!("result = http.get('{url}').json({options})");
    let fence = format!("url: {url}\nbig_integers: string");
    project
        .node("lua", fetch("lua", &lua("")))
        .node("lua-text", fetch("lua", &lua("{big_integers = 'string'}")))
        .node("n-text", fetch("http:get", &fence));
    let method = lua("{big_integers = 'string'}").replace(").json(", "):json(");
    let reply = project.node("m", fetch("lua", &method)).json("call m");
    assert_eq!(reply.data()["id"], "18446744073709551615");
    for slug in ["n", "lua"] {
        project.json(&format!("call {slug}")).has("big_integers");
        assert_eq!(
            project.json(&format!("call {slug}-text")).data(),
            json!({"id": "18446744073709551615", "all": ["-99999999999999999999", 7, 1e30, "9"]})
        );
    }
}

/// Keeps connections alive, but gives up on an idle one just as its next request arrives.
const IMPATIENT_SERVER: &str = r#"
import select, socket, sys, threading, time

def serve(peer):
    with peer:
        while (request := peer.recv(9999)) and b"/crash" not in request:
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
            if not select.select([peer], [], [], 0.9)[0]:
                select.select([peer], [], [])
                return
        print("read", request[:11], file=sys.stderr, flush=True)

listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], file=sys.stderr, flush=True)
while True:
    threading.Thread(target=serve, args=[listener.accept()[0]]).start()
"#;

#[test]
fn a_post_is_neither_lost_to_a_stale_connection_nor_sent_twice() {
    let project = Project::new();
    let python = project.program("python3").arg("-c");
    let mut upstream = python.arg(IMPATIENT_SERVER).spawn();
    let code = "result = {}
for at, method in ipairs({'get', 'post', 'post'}) do
  time.sleep(1.2)
  result[at] = http[method](config.url).text
end
result[4] = pcall(http.post, config.url .. '/crash')";
    project.node("n", fetch("lua[timeout=50s]", code));
    let line = format!(
        "call n url=http://127.0.0.1:{}",
        upstream.announced("port ")
    );
    assert_eq!(project.json(&line).data(), json!(["ok", "ok", "ok", false]));
    assert_eq!(upstream.stderr().matches("/crash").count(), 1);
}

#[test]
fn a_value_cannot_climb_out_of_its_place_in_the_path() {
    let upstream = Upstream::start(|request| Response::new(200, request.first_line.clone()));
    let url = "/users/${:config.a}${:config.b}/posts?q=/${:config.q}";
    let project = project("get", &format!("url: {}{url}", upstream.url));
    for values in ["a=.. b=", "a= b=.", "a=. b=."] {
        let reply = project.json(&format!("call n q=1 {values}"));
        reply.has("the URL's path").error("bad_request");
    }
    assert!(upstream.received().is_empty());
    assert_eq!(
        project.json("call n a=.. b=/x q=..").data(),
        "GET /users/..%2Fx/posts?q=/.. HTTP/1.1"
    );
}
