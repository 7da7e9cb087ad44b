//! Drives the real binary in a temporary folder.
//!
//! ```ignore
//! let project = Project::new();
//! project.node("n", fetch("lua", "result = config.x"));
//! assert_eq!(project.json("call n x=1").data(), json!("1"));
//! project.run("call absent").failure().stderr_has("absent");
//!
//! let server = project.serve("--threads 1");
//! server.post("/api/call/absent", json!({})).error("not_found");
//! ```

mod browser;
mod clock;
mod command;
mod disk;
mod http;
mod mosquitto;
mod nats;
mod nginx;
mod outsider;
mod plans;
mod process;
mod project;
mod relay;
mod reply;
mod runs;
mod server;
mod sshd;
mod upstream;

pub use browser::Browser;
pub use clock::Clock;
pub use command::{Invocation, Run};
pub use disk::{fill_disk, serve_on_small_disk};
pub use http::Request;
pub use mosquitto::{Mosquitto, await_metric, await_seen, metric, seen, subscriber};
pub use nats::Fleet;
pub use nginx::Nginx;
pub use outsider::{DATA, HOLD_LOCK, outsider};
pub use plans::{assert_ended, each, first_target, report_of, tool};
pub use process::{Process, eventually, is_running, require};
pub use project::{Project, fetch, fetch_under};
pub use relay::Relay;
pub use reply::Reply;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::Server;
pub use sshd::{Sshd, closed_port};
pub use upstream::{Response, Upstream};

/// The binary under test: the one at the absolute path in `TEST_BINARY`, or else cargo's.
pub fn binary() -> String {
    std::env::var("TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_moonfence").into())
}

/// How long anything is waited for. It only keeps a broken test from hanging.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
