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

#[cfg(feature = "browser")]
mod browser;
#[cfg(feature = "cron")]
mod clock;
mod command;
#[cfg(feature = "database")]
mod disk;
mod http;
#[cfg(feature = "mqtt")]
mod mosquitto;
#[cfg(feature = "nats")]
mod nats;
mod nginx;
#[cfg(feature = "database")]
mod outsider;
#[cfg(feature = "plans")]
mod plans;
mod process;
mod project;
mod reply;
#[cfg(feature = "database")]
mod runs;
mod server;
#[cfg(feature = "plans")]
mod sshd;
mod upstream;

#[cfg(feature = "browser")]
pub use browser::Browser;
#[cfg(feature = "cron")]
pub use clock::Clock;
pub use command::{Invocation, Run};
#[cfg(feature = "database")]
pub use disk::{fill_disk, serve_on_small_disk};
pub use http::Request;
#[cfg(feature = "mqtt")]
pub use mosquitto::{Mosquitto, await_metric, await_seen, metric, seen, subscriber};
#[cfg(feature = "nats")]
pub use nats::Fleet;
pub use nginx::Nginx;
#[cfg(feature = "database")]
pub use outsider::{DATA, HOLD_LOCK, outsider};
#[cfg(feature = "plans")]
pub use plans::{assert_ended, each, first_target, report_of, tool};
pub use process::{Process, eventually, is_running, require};
pub use project::{Project, fetch, fetch_under};
pub use reply::Reply;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use server::Server;
#[cfg(feature = "plans")]
pub use sshd::{Sshd, closed_port};
pub use upstream::{Response, Upstream};

/// The binary under test: the one at the absolute path in `TEST_BINARY`, or else cargo's.
pub fn binary() -> String {
    std::env::var("TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_moonfence").into())
}

/// How long anything is waited for. It only keeps a broken test from hanging.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
