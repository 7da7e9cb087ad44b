//! The folder as a database: queries, moves and removals.

mod addresses;
mod generated;
mod moving;
mod pages;
mod queries;
mod removing;

use std::collections::BTreeMap;
use std::fs;

use crate::rig::*;

const KEYS: &str = "
boss:   {token: boss-token-0123456789, admin: true}
reader: {token: reader-token-0123456789, peek: ['open/*']}
writer: {token: writer-token-0123456789, peek: ['open/*'], poke: [open/a]}
caller: {token: caller-token-0123456789, call: ['*']}
";

fn serve_with_keys(project: &Project, options: &str) -> Server {
    project.file("keys.yaml", KEYS);
    project.serve(&format!("--keys keys.yaml {options}"))
}

fn with_key(server: &Server, key: &str, method: &str, path: &str) -> Request {
    let header = format!("Bearer {key}-token-0123456789");
    server
        .request(method, path)
        .header("Authorization", &header)
}

fn encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

fn query_path(sql: &str) -> String {
    format!("/api/query?sql={}", encoded(sql))
}

/// Each row as a list of its cells.
fn cells(rows: Value) -> Value {
    let row = |row: &Value| Value::from_iter(row.as_object().unwrap().values().cloned());
    rows.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn select(project: &Project, sql: &str) -> Value {
    cells(project.command("sql").arg(sql).json().data())
}

#[track_caller]
fn query(server: &Server, sql: &str) -> Value {
    cells(server.get(&query_path(sql)).field("rows"))
}

#[track_caller]
fn use_tool(server: &Server, name: &str, arguments: Value) -> Value {
    let params = json!({"name": name, "arguments": arguments});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = server.request("POST", "/mcp").body(message.to_string());
    let request = request.header("MCP-Protocol-Version", "2025-06-18");
    request
        .header("Content-Type", "application/json")
        .send()
        .field("result")
}

/// Every file of the nodes folder that isn't hidden, by its path.
fn files(project: &Project) -> BTreeMap<String, String> {
    let (root, mut found) = (project.path("nodes"), BTreeMap::new());
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            match path.is_dir() {
                _ if name.starts_with('.') => {}
                true => folders.push(path),
                false => drop(found.insert(name, fs::read_to_string(path).unwrap())),
            }
        }
    }
    found
}
