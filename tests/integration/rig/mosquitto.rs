//! A real `mosquitto` on loopback, and nodes that note what it sends them.

use std::net::TcpListener;

use super::{Invocation, Process, Project, Server, Signal, eventually, fetch_under, json};

pub struct Mosquitto {
    process: Option<Process>,
    pub port: u16,
    /// Its working directory.
    pub home: Project,
}

impl Mosquitto {
    pub fn start() -> Self {
        Self::with(Project::empty(), "")
    }

    /// With these lines in its configuration.
    pub fn with(home: Project, lines: &str) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        // `user` keeps it, if root starts it, from becoming one who can't read its folder.
        let usual = "user root\nallow_anonymous true\nmax_queued_messages 0\nlog_type all";
        home.file(
            "mosquitto.conf",
            format!("listener {port} 127.0.0.1\n{usual}\n{lines}\n"),
        );
        let mut broker = Self {
            process: None,
            port,
            home,
        };
        broker.restart();
        broker
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal(Signal::KILL);
            process.wait();
        }
    }

    /// It forgets all sessions.
    pub fn restart(&mut self) {
        self.kill();
        let command = self.home.program("/usr/sbin/mosquitto");
        let mut process = command.args("-c mosquitto.conf").spawn();
        process.announced(" running");
        self.process = Some(process);
    }

    pub fn flag(&self) -> String {
        format!("--mqtt mqtt://127.0.0.1:{}", self.port)
    }

    /// A server that has subscribed.
    #[track_caller]
    pub fn serve(&self, project: &Project, options: &str) -> Server {
        let server = project.serve(&format!("{} {options}", self.flag()));
        await_metric(&server, "moonfence_mqtt_connected", 1);
        server
    }

    /// `mosquitto_pub` or `mosquitto_sub`, at QoS 1.
    pub fn client(&self, program: &str, arguments: &str) -> Invocation {
        let arguments = format!("-h 127.0.0.1 -p {} -q 1 {arguments}", self.port);
        self.home.program(program).args(&arguments)
    }

    #[track_caller]
    pub fn publish(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        let command = self.client("mosquitto_pub", "-s -t").arg(topic);
        command.stdin(payload).run().success();
    }

    /// A message for each number. Gives their payloads.
    #[track_caller]
    pub fn publish_numbers(&self, topic: &str, numbers: std::ops::Range<u32>) -> Vec<String> {
        let payloads: Vec<_> = numbers.map(|number| number.to_string()).collect();
        let command = self.client("mosquitto_pub", "-l -t").arg(topic);
        command.stdin(payloads.join("\n") + "\n").run().success();
        payloads
    }

    /// How often its log has this text.
    pub fn logged(&self, text: &str) -> usize {
        let log = self.process.as_ref().unwrap().stderr();
        log.matches(text).count()
    }

    #[track_caller]
    pub fn await_logged(&self, text: &str, times: usize) {
        eventually(text, || (self.logged(text) >= times).then_some(()));
    }
}

/// Writes a node that runs `code`, and then notes the payload for [`seen`].
pub fn subscriber(project: &Project, slug: &str, metadata: &str, code: &str) {
    let table = "db.migrate('seen', {'create table seen (slug, payload)'})";
    let note = format!("db.sql('insert into seen values (?, ?)', {{'{slug}', message.payload}})");
    let code = format!("local message = context.message\n{table}\n{code}\nresult = {note}");
    project.node(slug, fetch_under(metadata, "lua", &code));
    let read = "result = db.sql('select payload from seen where slug = ?', {config.slug})";
    project.node("seen", super::fetch("lua", &format!("{table}\n{read}")));
}

/// The payloads that a node has noted, in order.
#[track_caller]
pub fn seen(server: &Server, slug: &str) -> Vec<String> {
    let rows = server.call("seen", json!({"slug": slug})).data();
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row["payload"].as_str().unwrap().to_owned())
        .collect()
}

/// The same, once this is among them.
#[track_caller]
pub fn await_seen(server: &Server, slug: &str, payload: &str) -> Vec<String> {
    eventually(payload, || {
        Some(seen(server, slug)).filter(|all| all.iter().any(|it| it == payload))
    })
}

pub fn metric(server: &Server, name: &str) -> Option<u64> {
    let text = server.get("/metrics").body;
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value?.trim().parse().ok()
}

#[track_caller]
pub fn await_metric(server: &Server, name: &str, value: u64) {
    eventually(name, || (metric(server, name) == Some(value)).then_some(()));
}
