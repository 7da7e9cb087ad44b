//! When a connection is kept for the next request, and when it isn't.

use crate::rig::*;

/// Names the client's port in a header. The path says how the reply is framed.
const SERVER: &str = r#"
import http.server, sys

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def begin(self, status, *headers):
        self.send_response(status)
        for name, value in [("Port", self.client_address[1]), *headers]:
            self.send_header(name, value)
        self.end_headers()

    def do_HEAD(self):
        self.begin(200, ("Content-Length", 5))

    def do_GET(self):
        if self.path == "/empty":
            self.begin(204)
        elif self.path == "/large":
            self.begin(200, ("Content-Length", 2_000_000))
            self.wfile.write(b"x" * 2_000_000)
        elif self.path == "/closing":
            self.begin(200, ("Connection", "close"))
            self.wfile.write(b"bye")
        else:
            self.begin(200, ("Transfer-Encoding", "chunked"))
            self.wfile.write(b"2\r\na\n\r\n" * 100)
            if self.path != "/endless":
                self.wfile.write(b"0\r\nTrailer: 1\r\n\r\n")

    def do_POST(self):
        self.begin(202, ("Content-Length", 0))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        print("received", len(body), file=sys.stderr, flush=True)

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("port", server.server_port, file=sys.stderr, flush=True)
server.serve_forever()
"#;

#[test]
fn a_connection_is_kept_only_after_a_reply_that_was_read_to_its_end() {
    let project = Project::new();
    let mut upstream = project.program("python3").arg("-c").arg(SERVER).spawn();
    let code = "
        local last
        result = {}
        local function note(reply, text)
          result[#result + 1], last = {reply.headers.port == last, #(text or reply.text)}, reply.headers.port
        end
        for _, path in ipairs({'/chunked', '/empty', '/large', '/chunked'}) do note(http.get(config.url .. path)) end
        note(http.head(config.url))
        note(http.get(config.url .. '/chunked', {stream = true}))
        note(http.get(config.url .. '/closing'))
        local endless = http.get(config.url .. '/endless', {stream = true})
        note(endless, endless.lines()())
        endless.close()
        note(http.get(config.url .. '/empty'))";
    project.node("n", fetch("lua", code));
    let port = upstream.announced("port ");
    let reply = project.json(&format!("call n url=http://127.0.0.1:{port}"));
    let expected = [
        (false, 200),
        (true, 0),
        (true, 2_000_000),
        (true, 200),
        (true, 0),
        (true, 200),
        (true, 3),
        (false, 1),
        (false, 0),
    ];
    assert_eq!(reply.data(), json!(expected));
}

#[test]
fn a_body_is_sent_whole_to_a_server_that_answers_before_it_reads() {
    let project = Project::new();
    let mut upstream = project.program("python3").arg("-c").arg(SERVER).spawn();
    let code = "result = http.post(config.url, {body = ('x'):rep(12000000)}).status";
    project.node("n", fetch("lua", code));
    let url = format!("http://127.0.0.1:{}", upstream.announced("port "));
    let server = project.serve("");
    assert_eq!(server.call("n", json!({"url": url})).data(), 202);
    assert_eq!(upstream.announced("received "), "12000000");
}
