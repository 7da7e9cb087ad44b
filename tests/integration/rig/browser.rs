//! Chromium at the size of a phone, or Firefox, driven over WebDriver.

use std::net::TcpListener;

use super::{Process, Project, Request, Value, eventually, json, require};

pub struct Browser {
    address: String,
    session: String,
    _driver: Process,
}

impl Browser {
    pub fn start(project: &Project) -> Self {
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        if rustix::process::geteuid().is_root() {
            flags.push("--no-sandbox");
        }
        let phone = json!({"deviceMetrics": {"width": 360, "height": 740, "touch": false}});
        let options = json!({"goog:chromeOptions": {"args": flags, "mobileEmulation": phone}});
        Self::driven_by("chromedriver", project, options)
    }

    pub fn firefox(project: &Project) -> Self {
        require("firefox-esr");
        // With no look-up of names, it reaches nothing but the test's own server.
        let settings = json!({"network.dns.disabled": true, "network.proxy.type": 0});
        let options =
            json!({"binary": "/usr/bin/firefox-esr", "args": ["-headless"], "prefs": settings});
        Self::driven_by(
            "geckodriver",
            project,
            json!({"moz:firefoxOptions": options}),
        )
    }

    fn driven_by(program: &str, project: &Project, options: Value) -> Self {
        require(program);
        let listener = TcpListener::bind("127.0.0.1:0");
        let address = listener.and_then(|it| it.local_addr()).unwrap();
        let driver = project.program(program);
        let driver = driver.arg(format!("--port={}", address.port())).spawn();
        let address = address.to_string();
        eventually(program, || {
            Request::new(&address, "GET", "/status").try_send().ok()
        });
        let wanted = json!({"capabilities": {"alwaysMatch": options}});
        let reply = Request::new(&address, "POST", "/session")
            .body(wanted.to_string())
            .send();
        assert_eq!(reply.status, 200, "{}", reply.body);
        let session = format!(
            "/session/{}",
            reply.field("value")["sessionId"].as_str().unwrap()
        );
        Self {
            address,
            session,
            _driver: driver,
        }
    }

    #[track_caller]
    pub fn command(&self, path: &str, body: Value) -> Value {
        let request = Request::new(&self.address, "POST", &format!("{}/{path}", self.session));
        let reply = request.body(body.to_string()).send();
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.field("value")
    }

    /// A command of Chromium's DevTools protocol.
    pub fn devtools(&self, command: &str, params: Value) {
        self.command(
            "goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        );
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    #[track_caller]
    fn element(&self, selector: &str) -> Value {
        self.command(
            "element",
            json!({"using": "css selector", "value": selector}),
        )
    }

    #[track_caller]
    pub fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.element(selector);
        let id = found.as_object().unwrap().values().next().unwrap();
        self.command(&format!("element/{}/{action}", id.as_str().unwrap()), body);
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.press(selector, text);
    }

    /// Types at the caret. WebDriver has a character for each special key, such as U+E009 for Ctrl.
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({"text": keys}));
    }

    /// What a field holds.
    pub fn value(&self, selector: &str) -> String {
        let value = self.evaluate(&format!(
            "document.querySelector({}).value",
            json!(selector)
        ));
        value.as_str().unwrap().to_owned()
    }

    /// Sends the form that a page shows when it needs a key, and waits for the next page.
    pub fn sign_in(&self, token: &str) {
        self.fill("#sign-in [name=token]", token);
        self.evaluate("window.isSigningIn = true");
        self.click("#sign-in button");
        self.until("!window.isSigningIn && document.readyState === 'complete'");
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Waits until the expression is true.
    #[track_caller]
    pub fn until(&self, condition: &str) {
        eventually(condition, || {
            (self.evaluate(condition) == true).then_some(())
        });
    }

    /// Waits until the element's text holds these words.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        let (selector, words) = (json!(selector), json!(words));
        self.until(&format!(
            "document.querySelector({selector})?.textContent.includes({words})"
        ));
    }

    pub fn count(&self, selector: &str) -> u64 {
        let expression = format!("document.querySelectorAll({}).length", json!(selector));
        self.evaluate(&expression).as_u64().unwrap()
    }

    /// Presses the mouse twice, with time between for a quick call to end.
    pub fn double_click(&self, selector: &str) {
        let place =
            json!({"type": "pointerMove", "origin": self.element(selector), "x": 0, "y": 0});
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({"type": it, "button": 0}));
        self.command(
            "actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": [place, down, up]}]}),
        );
        self.until("!document.querySelector('[aria-busy]')");
        let middle = self.evaluate(&format!(
            "(it => [it.x + it.width / 2, it.y + it.height / 2])(document.querySelector({}).getBoundingClientRect())",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 2});
            self.devtools("Input.dispatchMouseEvent", event);
        }
        self.until("!document.querySelector('[aria-busy]')");
    }

    /// Waits for the element.
    pub fn text(&self, selector: &str) -> String {
        eventually(selector, || {
            let text = self.evaluate(&format!(
                "document.querySelector('{selector}')?.textContent"
            ));
            text.as_str().map(str::to_owned)
        })
    }
}

/// Ends the browser, which would outlive its driver.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = Request::new(&self.address, "DELETE", &self.session).try_send();
    }
}
