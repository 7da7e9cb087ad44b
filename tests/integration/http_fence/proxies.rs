//! Requests through a real `tinyproxy`. The name `shop.test` leads to loopback.

use std::net::TcpListener;

use crate::rig::*;

const PASSWORD: &str = "hushed-word";

struct Proxy {
    process: Process,
    address: String,
}

fn knowing_the_shop(project: &Project, command: Invocation) -> Invocation {
    project.file("hosts", "127.0.0.1 shop.test\n");
    let command = command.env("LD_PRELOAD", "libnss_wrapper.so");
    command.env("NSS_WRAPPER_HOSTS", project.path("hosts"))
}

impl Proxy {
    fn start(project: &Project) -> Self {
        let (port, _) = closed_port();
        let settings =
            format!("Port {port}\nListen 127.0.0.1\nBasicAuth ann {PASSWORD}\nLogLevel Connect\n");
        project.file("proxy.conf", settings);
        let command = project.program("tinyproxy").args("-d -c proxy.conf");
        let process = knowing_the_shop(project, command).spawn();
        let address = format!("127.0.0.1:{port}");
        eventually("the proxy", || std::net::TcpStream::connect(&address).ok());
        Self { process, address }
    }

    fn url(&self, password: &str) -> String {
        format!("http://ann:{password}@{}", self.address)
    }

    fn await_logged(&self, text: &str) {
        eventually(text, || self.process.stdout().contains(text).then_some(()));
    }
}

fn project_that_gets() -> Project {
    let project = Project::new();
    project.node(
        "lua",
        fetch(
            "lua",
            "result = http.get(config.url, {ca = config.ca}).text",
        ),
    );
    project.node("fence", fetch("http:get", "url: ${:config.url}"));
    project
}

#[test]
fn plain_requests_go_through_the_proxy_unless_they_are_exempt() {
    let project = project_that_gets();
    let proxy = Proxy::start(&project);
    let upstream = Upstream::start(|request| {
        assert!(request.header("proxy-authorization").is_none());
        Response::new(
            200,
            if request.header("via").is_some() {
                "proxied"
            } else {
                "direct"
            },
        )
    });
    let shop = upstream.url.replace("127.0.0.1", "shop.test");
    let call = |words: String, variable: &str, exempt: &str| {
        let command = knowing_the_shop(&project, project.command(&format!("call {words}")));
        let command = command.env(variable, proxy.url("hushed%2Dword"));
        command.env("no_proxy", exempt).json()
    };
    for (slug, url, variable, exempt, way) in [
        ("lua", &shop, "HTTP_PROXY", "", "proxied"),
        ("fence", &shop, "http_proxy", "other.test", "proxied"),
        ("lua", &shop, "HTTPS_PROXY", "", "direct"),
        ("lua", &shop, "HTTP_PROXY", "other.test, *.test", "direct"),
        (
            "lua",
            &shop,
            "HTTP_PROXY",
            &shop["http://".len()..],
            "direct",
        ),
        ("lua", &shop, "HTTP_PROXY", "shop.test:9", "proxied"),
        ("lua", &upstream.url, "HTTP_PROXY", "", "direct"),
    ] {
        assert_eq!(
            call(format!("{slug} url={url}"), variable, exempt).data(),
            way
        );
    }
    call(
        format!("lua url={shop} --allow-net shop.test"),
        "HTTP_PROXY",
        "",
    )
    .data();
    call(
        format!("lua url={shop} --allow-net 127.0.0.1"),
        "HTTP_PROXY",
        "",
    )
    .error("forbidden");
}

#[test]
fn https_and_the_command_line_go_through_a_tunnel() {
    let project = project_that_gets();
    let proxy = Proxy::start(&project);
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop \
                   -addext subjectAltName=DNS:shop.test -keyout key.pem -out cert.pem";
    project.program("openssl").args(request).run().success();
    project
        .file("token", "secret")
        .node("n", fetch("lua", "result = 7"));
    let server = project.serve("--tls-cert cert.pem --tls-key key.pem --token-file token");
    let shop = server.url.replace("127.0.0.1", "shop.test");
    let call = |words: String, password: &str| {
        let command = knowing_the_shop(&project, project.command(&format!("call {words}")));
        let command = command.env("SSL_CERT_FILE", "cert.pem");
        command.env("HTTPS_PROXY", proxy.url(password)).json()
    };
    assert_eq!(
        call(format!("n --server {shop} --token-file token"), PASSWORD).data(),
        7
    );
    proxy.await_logged("CONNECT shop.test:");
    assert_eq!(
        call(format!("fence url={shop}/healthz"), PASSWORD).data()["status"],
        "ok"
    );

    let refused = call(format!("lua url={shop}/healthz"), "wr@ng-word");
    (refused.has(&proxy.address).has("password in HTTPS_PROXY")).error("fence_error");
    assert!(!refused.body.contains("ng-word"), "{}", refused.body);
}

#[test]
fn a_proxy_that_is_absent_silent_or_misspelt_is_named_without_its_password() {
    let project = project_that_gets();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap().to_string();
    let (port, _kept_closed) = closed_port();
    let absent = format!("127.0.0.1:{port}");
    for (proxy, kind, named) in [
        (format!("ann:{PASSWORD}@{absent}"), "fence_error", &*absent),
        (
            format!("http://ann:{PASSWORD}@{silent}/"),
            "timeout",
            &*silent,
        ),
        (
            format!("socks5://ann:{PASSWORD}@{absent}"),
            "unavailable",
            "_PROXY",
        ),
        (
            format!("http://ann:{PASSWORD}/@{absent}"),
            "unavailable",
            "_PROXY",
        ),
    ] {
        for words in ["lua url=https://shop.test/", "fence url=http://shop.test/"] {
            let command = project.command(&format!("call {words} --timeout 1s"));
            let command = knowing_the_shop(&project, command).env("HTTP_PROXY", &proxy);
            let reply = command.env("HTTPS_PROXY", &proxy).json();
            reply.has(named).error(kind);
            assert!(!reply.body.contains(PASSWORD), "{}", reply.body);
        }
    }
}
