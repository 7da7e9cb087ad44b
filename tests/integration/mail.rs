//! `mail.send`, through a real SMTP server.

use std::net::TcpListener;

use crate::rig::*;

const PASSWORD: &str = "open sesame";
const SHORT: &str = "to = 'ann@example.com', subject = 'Too warm', text = '9 degrees'";

struct SmtpServer {
    process: Process,
    port: String,
    home: Project,
}

impl SmtpServer {
    fn start(security: &str) -> Self {
        let home = Project::empty();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail \
            -addext subjectAltName=IP:127.0.0.1,IP:0.0.0.0 -addext basicConstraints=CA:FALSE \
            -keyout server.key -out server.pem";
        home.program("openssl").args(request).run().success();
        home.file("server.py", include_str!("rig/smtp_server.py"));
        let mut process = home
            .program("python3")
            .arg("server.py")
            .arg(security)
            .spawn();
        let port = process.announced("listening on ");
        Self {
            process,
            port,
            home,
        }
    }

    /// The command that calls the node `n`. The host 0.0.0.0 leads to this server too, but doesn't
    /// count as loopback.
    fn call(&self, project: &Project, scheme: &str, host: &str) -> Invocation {
        let url = format!("{scheme}://box@example.com@{host}:{}", self.port);
        let command = project.command("call n --smtp").arg(url);
        command.env("MOONFENCE_SMTP_PASSWORD", PASSWORD)
    }

    fn trusted_by(&self, command: Invocation) -> Invocation {
        command.env("SSL_CERT_FILE", self.home.path("server.pem"))
    }

    fn taken(&self) -> Vec<Value> {
        let lines = self.process.stdout();
        (lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()))
        .collect()
    }
}

fn sender(fields: &str) -> Project {
    let project = Project::new();
    project.node(
        "n",
        fetch("lua", &format!("mail.send{{{fields}}} result = true")),
    );
    project
}

#[test]
fn a_message_arrives_whole_from_either_language() {
    let server = SmtpServer::start("starttls");
    let project = sender(
        r#"to = {"Åse Lund <ase@example.com>", "bo@example.com"}, subject = "Kjølerom: 9 °C",
        text = "Før\n.\nand\r.\rafter", html = "<b>9</b>", attachments = {
          {name = "døgn.csv", content = "hour;°C\n6;9\n"},
          {name = "raw", content_base64 = base64.encode("\0\255\n"), type = "application/x-raw"},
        }"#,
    );
    let call = || server.trusted_by(server.call(&project, "smtp", "0.0.0.0"));
    call()
        .args("--mail-from 'Shop <shop@example.com>'")
        .json()
        .data();
    let code = "result = mail.send(to='ann@bücher.example', subject='Hi', html='<p>Hi</p>')";
    project.node("n", fetch("python", code));
    call().json().data();

    let [first, second] = <[Value; 2]>::try_from(server.taken()).unwrap();
    assert_eq!(first["is_encrypted"], true);
    assert_eq!(
        first["envelope"],
        json!(["shop@example.com", "ase@example.com", "bo@example.com"])
    );
    let headers = &first["headers"];
    assert_eq!(headers["To"], "Åse Lund <ase@example.com>, bo@example.com");
    assert_eq!(headers["Subject"], "Kjølerom: 9 °C");
    assert!(headers["Message-ID"].is_string() && headers["Date"].is_string());
    let parts = json!([
        ["text/plain", null, "Før\r\n.\r\nand\r.\rafter"],
        ["text/html", null, "<b>9</b>"],
        ["text/csv", "døgn.csv", "hour;°C\n6;9\n"],
        ["application/x-raw", "raw", [0, 255, 10]],
    ]);
    assert_eq!(first["parts"], parts);
    assert_eq!(
        second["envelope"],
        json!(["box@example.com", "ann@xn--bcher-kva.example"])
    );
    assert_eq!(second["parts"][0][0], "text/html");
}

#[test]
fn a_password_leaves_loopback_only_over_trusted_tls() {
    let project = sender(SHORT);
    let [plain, starttls, tls] = ["plain", "starttls", "tls"].map(SmtpServer::start);
    for (server, scheme, host, words) in [
        (&plain, "smtp", "0.0.0.0", "no STARTTLS"),
        (&starttls, "smtp", "0.0.0.0", "certificate"),
        (&tls, "smtps", "127.0.0.1", "certificate"),
        (&plain, "smtps", "127.0.0.1", "try smtp://"),
    ] {
        (server.call(&project, scheme, host).json().has(words)).error("unavailable");
        assert!(!server.process.stderr().contains("a password came"));
    }
    plain.call(&project, "smtp", "127.0.0.1").json().data();
    starttls.call(&project, "smtp", "localhost").json().data();
    tls.trusted_by(tls.call(&project, "smtps", "127.0.0.1"))
        .json()
        .data();
    let were_encrypted = [plain, starttls, tls].map(|it| it.taken()[0]["is_encrypted"].clone());
    assert_eq!(were_encrypted, [false, true, true]);
}

#[test]
fn a_server_that_is_absent_slow_or_refuses_is_named() {
    let server = SmtpServer::start("starttls");
    let name = format!("mail server at 127.0.0.1:{}", server.port);
    let to = |to: &str| sender(&format!("to = {{'ann@example.com', '{to}'}}, subject = ''"));
    let call = |project: &Project| server.call(project, "smtp", "127.0.0.1");

    let project = to("nobody@example.com");
    (call(&project).json().has(&name).has("no such mailbox")).error("bad_request");
    let project = to("slow@example.com");
    (call(&project).args("--timeout 2").json().has(&name)).error("timeout");
    let project = sender(SHORT);
    let reply = call(&project)
        .env("MOONFENCE_SMTP_PASSWORD", "guess")
        .json();
    reply.has(&name).has("login").error("unavailable");
    assert!(!reply.body.contains("guess"));
    assert!(server.taken().is_empty());

    let at = |port: u16| {
        let flags = format!("--smtp smtp://127.0.0.1:{port} --mail-from a@example.com --timeout 1");
        let reply = project.json(&format!("call n {flags}"));
        reply.has(&format!("mail server at 127.0.0.1:{port}"));
        reply
    };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    at(port).has("wasn't sent").error("timeout");
    drop(silent);
    at(port).error("unavailable");
}

#[test]
fn a_wrong_message_or_setting_is_refused_before_any_server_is_asked() {
    let with = |fields: &str| format!("to = 'ann@example.com', subject = 's', {fields}");
    for (fields, words) in [
        (
            r"to = 'a@example.com\r\nBcc: b@example.com', subject = 's'".into(),
            "line break",
        ),
        (
            r"to = 'a@example.com', subject = 'one\ntwo'".into(),
            "line break",
        ),
        (
            "to = 'a@example.com, b@example.com', subject = 's'".into(),
            "as a list",
        ),
        ("to = {}, subject = 's'".into(), "`to`"),
        ("subject = 's'".into(), "`to`"),
        (with(r"from = 'a@example.com\n'"), "line break"),
        (with("body = 'x'"), "no option `body`"),
        (
            with(r"attachments = {{name = 'a\nb', content = ''}}"),
            "line break",
        ),
        (with("attachments = {{name = 'a'}}"), "`content`"),
        (
            with("attachments = {{name = 'a', content_base64 = '*'}}"),
            "base64",
        ),
        (
            with("attachments = {{name = 'a', content = '', type = 'csv'}}"),
            "`type`",
        ),
    ] {
        sender(&fields)
            .json("call n")
            .has(words)
            .error("bad_request");
    }
    let project = sender(SHORT);
    project.json("call n").has("--smtp").error("unavailable");
    project.json("peek n:fetch").error("forbidden");
    for (url, words) in [
        ("smtp://127.0.0.1:1", "--mail-from"),
        ("smtp://ann:hidden@127.0.0.1:1", "MOONFENCE_SMTP_PASSWORD"),
        ("127.0.0.1:1", "smtps://user@host"),
    ] {
        let reply = project.json(&format!("call n --smtp {url}"));
        reply.has(words).error("bad_request");
        assert!(!reply.body.contains("hidden"));
    }
}

#[test]
fn under_test_mail_is_checked_and_noted_but_not_sent() {
    let server = SmtpServer::start("plain");
    let project = sender(SHORT);
    let suite = r#"
        call("n")
        result = suite.new()
        result:raises("checked", function() mail.send{to = "ann", subject = "s"} end, "bad_request")
        result:equal("noted", mock.sent(), {
          {kind = "mail", to = "ann@example.com", subject = "Too warm", text = "9 degrees"},
        })"#;
    project.node("suite", fetch_under("type: test", "lua", suite));
    let url = format!("smtp://box@example.com@127.0.0.1:{}", server.port);
    let command = project.command("test suite --smtp").arg(url);
    assert_eq!(
        command
            .env("MOONFENCE_SMTP_PASSWORD", PASSWORD)
            .json()
            .field("passed"),
        2
    );
    assert!(server.taken().is_empty());
}
