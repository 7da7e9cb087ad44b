//! A real `nats-server` on loopback, and workers for it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use super::{Invocation, PATIENCE, Process, Project, Signal, Value, fetch, json};

pub struct Fleet {
    pub broker: Process,
    /// Such as `127.0.0.1:41234`.
    pub address: String,
    pub project: Project,
}

/// Notes its worker in the file `runs`, and ends once there is a file `go`.
const GATE: &str = r#"echo "$WHO" >> "$HERE/runs"
until [ -e "$HERE/go" ]; do sleep 0.05; done
printf %s "$WHO""#;

impl Fleet {
    pub fn start() -> Self {
        Self::with(Project::new(), "")
    }

    /// With these lines in the broker's configuration.
    pub fn with(project: Project, configuration: &str) -> Self {
        project.file("nats.conf", format!("{configuration}\nserver_name: test\n"));
        project.node("gate", fetch("sh", GATE));
        let (broker, address) = start_broker(&project, "nats", "-1");
        Self {
            broker,
            address,
            project,
        }
    }

    /// Three servers, of which `broker` is `s0`, with `s1` and `s2`. The address names all.
    pub fn cluster() -> (Self, [Process; 2]) {
        let project = Project::new();
        project.node("gate", fetch("sh", GATE));
        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let peers = free.map(|it| it.local_addr().unwrap());
        let routes = peers.map(|it| format!("nats://{it}"));
        let [(broker, one), (second, two), (third, three)] = [0, 1, 2].map(|at| {
            let (name, own) = (format!("s{at}"), peers[at]);
            let cluster = format!("cluster {{name: test, listen: \"{own}\", routes: {routes:?}}}");
            project.file(
                &format!("{name}.conf"),
                format!("server_name: {name}\n{cluster}\n"),
            );
            start_broker(&project, &name, "-1")
        });
        let fleet = Self {
            broker,
            address: format!("{one},{two},{three}"),
            project,
        };
        super::eventually("the cluster to form", || {
            let log = fleet.broker.stderr() + &second.stderr() + &third.stderr();
            (log.matches("metadata leader").count() >= 3).then_some(())
        });
        (fleet, [second, third])
    }

    /// The answer to a request.
    pub fn ask(&self, subject: &str, body: &str) -> Value {
        let mut inbox = self.listen("answer");
        inbox.send(&format!(
            "PUB {subject} answer {}\r\n{body}\r\n",
            body.len()
        ));
        inbox.until("MSG answer");
        serde_json::from_str(&inbox.until("\r\n")).unwrap()
    }

    pub fn kill_broker(&mut self) {
        self.broker.signal(Signal::KILL);
        self.broker.wait();
    }

    /// On the same port, with the same store.
    pub fn restart_broker(&mut self) {
        let (_, port) = self.address.rsplit_once(':').unwrap();
        self.broker = start_broker(&self.project, "nats", port).0;
    }

    /// A command that knows of the broker.
    pub fn command(&self, line: &str) -> Invocation {
        let command = self.project.command(line).env("HERE", self.project.root());
        command.env("MOONFENCE_NATS", &self.address)
    }

    /// Starts a worker whose fences see `who` as `$WHO`, and waits until it is ready.
    pub fn worker(&self, who: &str, options: &str) -> Process {
        let mut worker = self.command("worker").args(options).env("WHO", who).spawn();
        worker.announced("working for ");
        worker
    }

    /// Writes `plan.json`, with so many steps of one tool at the location `edge`.
    pub fn plan(&self, tool: &str, steps: usize, attempts: usize) {
        let retry = json!({"attempts": attempts, "backoff": "10ms"});
        let execution = json!({"execution_location": "edge", "timeout": "1m", "retry": retry});
        let step = |at| json!({"id": format!("s{at}"), "tool": tool, "execution": execution});
        let plan = json!({"steps": (0..steps).map(step).collect::<Value>()});
        self.project.file("plan.json", plan.to_string());
    }

    pub fn apply(&self, options: &str) -> Process {
        let command = self.project.command("apply plan.json --format json --nats");
        command.arg(&self.address).args(options).spawn()
    }

    /// The workers that have started `gate`, in order.
    pub fn runs(&self) -> Vec<String> {
        let runs = std::fs::read_to_string(self.project.path("runs")).unwrap_or_default();
        runs.lines().map(str::to_owned).collect()
    }

    pub fn await_runs(&self, count: usize) {
        super::eventually("jobs to start", || {
            (self.runs().len() >= count).then_some(())
        });
    }

    pub fn open_gate(&self) {
        self.project.file("go", "");
    }

    /// A client that has subscribed to the subject.
    pub fn listen(&self, subject: &str) -> Listener {
        let stream = TcpStream::connect(self.address.split(',').next().unwrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut listener = Listener(BufReader::new(stream));
        listener.send(&format!(
            "CONNECT {{\"headers\":true}}\r\nSUB {subject} 1\r\n"
        ));
        listener.heard();
        listener
    }
}

pub struct Listener(BufReader<TcpStream>);

impl Listener {
    /// All that the broker has sent since the last call.
    pub fn heard(&mut self) -> String {
        self.send("PING\r\n");
        self.until("PONG\r\n")
    }

    pub fn until(&mut self, marker: &str) -> String {
        let mut heard = String::new();
        while !heard.contains(marker) {
            assert_ne!(self.0.read_line(&mut heard).unwrap(), 0, "{heard}");
        }
        heard
    }

    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }
}

fn start_broker(project: &Project, name: &str, port: &str) -> (Process, String) {
    // Debian puts it in a folder that is not on most users' PATH.
    let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    let command = project.program("nats-server").env("PATH", path);
    let mut broker = command
        .args(&format!(
            "-js -sd {name}-store -c {name}.conf -a 127.0.0.1 -p"
        ))
        .arg(port)
        .spawn();
    let address = broker.announced("Listening for client connections on ");
    broker.announced("Server is ready");
    (broker, address)
}
