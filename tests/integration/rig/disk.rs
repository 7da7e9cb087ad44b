//! A data folder that can be filled.

use super::{Project, Server, binary, require};

/// Its data folder has 1 MiB, in a mount namespace of its own.
pub fn serve_on_small_disk(project: &Project, flags: &str) -> Server {
    require("unshare");
    project.file("data/mount-point", "");
    let serve = format!("serve --data data --listen 127.0.0.1:0 {flags}");
    let script = format!(r#"mount -t tmpfs -o size=1m none data && exec "$0" {serve}"#);
    let command = project
        .program("unshare")
        .args("--map-root-user --mount sh -c");
    Server::once_ready(command.arg(script).arg(binary()).spawn())
}

/// Gives the path of the file that takes the room.
pub fn fill_disk(server: &Server) -> String {
    let filler = format!("/proc/{}/cwd/data/filler", server.process.pid());
    std::fs::write(&filler, vec![0; 2 << 20]).unwrap_err();
    filler
}
