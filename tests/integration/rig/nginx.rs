//! A real nginx in front of a server.

use std::net::{TcpListener, TcpStream};

use super::{Process, Project, Request, Server, eventually};

/// One process, killed on drop.
pub struct Nginx {
    pub address: String,
    _process: Process,
    _folder: Project,
}

impl Nginx {
    /// With nginx's defaults, but for `settings`, which go beside `proxy_pass`.
    pub fn before(server: &Server, settings: &str) -> Self {
        let folder = Project::empty();
        let free = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = free.local_addr().unwrap().to_string();
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path {name};"))
            .concat();
        let upstream = &server.url;
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{ access_log off; {scratch}
                     server {{ listen {address}; location / {{ proxy_pass {upstream}; {settings} }} }} }}"
        );
        folder.file("nginx.conf", config);
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let nginx = folder.program("nginx").env("PATH", path);
        drop(free);
        let process = nginx
            .args("-e stderr -c nginx.conf -p")
            .arg(folder.root())
            .spawn();
        eventually("nginx to listen", || TcpStream::connect(&address).ok());
        Self {
            address,
            _process: process,
            _folder: folder,
        }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(&self.address, method, path)
    }
}
