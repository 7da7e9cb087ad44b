//! The headers that MCP's current revision needs over HTTP.

use crate::rig::*;

const REVISION: (&str, &str) = ("MCP-Protocol-Version", "2026-07-28");
const METHOD: (&str, &str) = ("Mcp-Method", "tools/call");
const NAME: (&str, &str) = ("Mcp-Name", "n");

#[test]
fn the_headers_and_the_body_must_both_say_what_is_asked() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    let server = project.serve("");
    let send = |body: &Value, headers: &[(&str, &str)]| {
        let request = server.request("POST", "/mcp/").body(body.to_string());
        let add = |request: Request, (name, value): &(&str, &str)| request.header(name, value);
        let reply = headers.iter().fold(request, add).send();
        (reply.status, reply.json()["error"]["code"].as_i64())
    };
    let bare = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "n"}});
    let mut call = bare.clone();
    call["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let (all, encoded) = ([REVISION, METHOD, NAME], ("Mcp-Name", "=?base64?bg==?="));
    assert_eq!(send(&call, &all), (200, None));
    assert_eq!(send(&call, &[REVISION, METHOD, encoded]), (200, None));
    for headers in [
        &[METHOD, NAME][..],
        &[REVISION, NAME],
        &[REVISION, METHOD],
        &[REVISION, METHOD, NAME, ("Mcp-Name", "other")],
    ] {
        assert_eq!(send(&call, headers), (400, Some(-32020)), "{headers:?}");
    }
    assert_eq!(send(&bare, &all), (400, Some(-32602)));
    assert_eq!(send(&bare, &[]), (200, None));
    let discover = json!({"jsonrpc": "2.0", "id": 1, "method": "server/discover"});
    assert_eq!(send(&discover, &[]).1, Some(-32602));
    assert_eq!(send(&bare, &[("Origin", "http://other.example")]).0, 403);
}

#[test]
fn no_tool_promises_to_check_an_argument_against_a_header() {
    let project = Project::new();
    let metadata = "params: {region: {type: string, x-mcp-header: Region}}";
    project.node("n", fetch_under(metadata, "lua", "result = 1"));
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let listed = project.serve("").post("/mcp", list).field("result");
    let properties = &listed["tools"][0]["inputSchema"]["properties"];
    assert_eq!(properties["region"], json!({"type": "string"}));
}
