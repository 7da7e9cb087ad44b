//! OpenSSH's real server, with keys and an account that exist only in a temporary folder.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::process::{getgid, getuid};

use super::Project;

/// Starts an `sshd -i` for each connection, as inetd would, so a test can count and cut them.
///
/// nss_wrapper shows sshd one account, `tester`. sshd never has root's powers: for root it runs in
/// a user namespace, as an ordinary user.
pub struct Sshd {
    pub port: u16,
    /// The account's home and working directory. It holds `host_key`, `user_key` and `known_hosts`.
    pub home: Project,
    /// `None` once this is dropped.
    connections: Arc<Mutex<Option<Vec<Connection>>>>,
}

struct Connection {
    stream: TcpStream,
    server: Child,
}

impl Sshd {
    pub const PASSWORD: &str = "open sesame, 'please'";

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let sshd = Self {
            port: listener.local_addr().unwrap().port(),
            home: Project::empty(),
            connections: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        sshd.configure();
        let (home, connections) = (sshd.home.root().to_owned(), sshd.connections.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match &mut *connections.lock().unwrap() {
                    Some(connections) => connections.push(Connection::serve(stream, &home)),
                    None => break,
                }
            }
        });
        sshd
    }

    fn configure(&self) {
        let (home, root) = (&self.home, self.home.root().display());
        assert!(
            Path::new(SSHD).exists(),
            "run the tests with `tests/run`, which installs sshd"
        );
        self.make_key("host_key", "");
        self.make_key("user_key", "");
        let hash = home
            .program("openssl")
            .args("passwd -6 -stdin")
            .stdin(Self::PASSWORD)
            .run();
        let (hash, (user, group)) = (hash.success().stdout, ids());
        home.file(
            "passwd",
            format!("tester:{}:{user}:{group}::{root}:/bin/sh\n", hash.trim()),
        );
        home.file("group", format!("tester:x:{group}:\n"));
        home.file("authorized_keys", home.read("user_key.pub"));
        home.file("known_hosts", self.known_as("host_key"));
        let path = std::env::var("PATH").unwrap();
        let config = format!(
            "HostKey {root}/host_key\nAuthorizedKeysFile {root}/authorized_keys\nStrictModes no\n\
             UsePAM no\nPasswordAuthentication yes\nKexAlgorithms curve25519-sha256\n\
             SetEnv \"PATH={path}\" POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off \
             DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1\n"
        );
        home.file("sshd_config", config);
    }

    /// Puts these lines before the others of its configuration, for the connections to come.
    pub fn set(&self, lines: &str) {
        let others = self.home.read("sshd_config");
        self.home.file("sshd_config", format!("{lines}\n{others}"));
    }

    /// A listening sshd with the same configuration, for what only that one does, and its port.
    pub fn as_daemon(&self) -> (super::Process, u16) {
        let (port, _) = closed_port();
        let mut command = sshd_command(self.home.root());
        let address = format!("ListenAddress=127.0.0.1:{port}");
        command.args(["-D", "-e", "-o", "PidFile=none", "-o", &address]);
        let mut daemon = super::Process::start(command);
        daemon.announced("Server listening on");
        (daemon, port)
    }

    /// Writes `NAME` and `NAME.pub` into the home.
    pub fn make_key(&self, name: &str, passphrase: &str) {
        let keygen = self.home.program("ssh-keygen").args("-q -t ed25519 -f");
        keygen.arg(name).arg("-N").arg(passphrase).run().success();
    }

    /// The line of a `known_hosts` file that expects this key of the server.
    pub fn known_as(&self, key: &str) -> String {
        format!(
            "[127.0.0.1]:{} {}",
            self.port,
            self.home.read(&format!("{key}.pub"))
        )
    }

    /// Its entry in an inventory. The developer's own SSH configuration is kept out.
    pub fn entry(&self) -> super::Value {
        super::json!({
            "address": "127.0.0.1",
            "port": self.port,
            "known_hosts": self.home.path("known_hosts"),
            "ssh_config": "/dev/null",
        })
    }

    /// A credential that logs in.
    pub fn key(&self) -> super::Value {
        super::json!({"type": "ssh_key", "username": "tester", "key": {"file": self.home.path("user_key")}})
    }

    /// How many there have been.
    pub fn connections(&self) -> usize {
        self.connections.lock().unwrap().iter().flatten().count()
    }

    pub fn has_open_connections(&self) -> bool {
        let mut connections = self.connections.lock().unwrap();
        connections
            .iter_mut()
            .flatten()
            .any(|it| it.server.try_wait().unwrap().is_none())
    }

    pub fn cut_connections(&self) {
        for connection in self.connections.lock().unwrap().iter().flatten() {
            let _ = connection.stream.shutdown(Shutdown::Both);
        }
    }
}

const SSHD: &str = "/usr/sbin/sshd";

fn ids() -> (u32, u32) {
    match getuid().is_root() {
        true => (1000, 1000),
        false => (getuid().as_raw(), getgid().as_raw()),
    }
}

fn sshd_command(home: &Path) -> Command {
    let mut command = Command::new("env");
    if getuid().is_root() {
        command.args(["unshare", "--map-user=1000", "--map-group=1000", "env"]);
    }
    command.args(["LD_PRELOAD=libnss_wrapper.so", SSHD, "-f"]);
    command.arg(home.join("sshd_config"));
    command.env("NSS_WRAPPER_PASSWD", home.join("passwd"));
    command.env("NSS_WRAPPER_GROUP", home.join("group"));
    command
}

impl Connection {
    fn serve(stream: TcpStream, home: &Path) -> Self {
        let mut command = sshd_command(home);
        command.args(["-i", "-E"]).arg(home.join("log"));
        stream.set_nodelay(true).unwrap();
        let socket = || OwnedFd::from(stream.try_clone().unwrap());
        let server = command.stdin(socket()).stdout(socket()).spawn().unwrap();
        Self { stream, server }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.connections.lock().unwrap().take();
        // Wakes the listener, so that it sees that.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.home.path("log"));
            eprintln!("sshd's log:\n{}", log.unwrap_or_default());
        }
    }
}

/// A port that refuses connections, and that nothing else can take while the socket lives.
pub fn closed_port() -> (u16, impl Sized) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap().port(), socket)
}
