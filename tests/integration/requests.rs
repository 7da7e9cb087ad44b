//! What `context.request` holds beyond a webhook's basics, and replies of bytes.

use crate::rig::*;

fn hook(language: &str, code: &str) -> String {
    format!("---\nwebhook: true\n---\n{}", fetch(language, code))
}

#[test]
fn the_path_the_whole_query_cookies_and_a_form_arrive_in_both_languages() {
    let project = Project::new();
    project.node("lua", hook("lua", "result = {body = context.request}"));
    project.node(
        "python",
        hook("python", "result = {'body': context.request}"),
    );
    let server = project.serve("");
    for slug in ["lua", "python"] {
        let post = |kind, body: &str| {
            let request = server.request("POST", &format!("/hook/{slug}?a=1&b=%FF&a=2"));
            let request = request
                .header("Cookie", "id=x=1; quoted=\"y\"; bare")
                .header("Cookie", "id=2; z=");
            request
                .header("Content-Type", kind)
                .body(body)
                .send()
                .json()
        };
        let form = "application/x-www-form-urlencoded; charset=UTF-8";
        let seen = post(form, "note=a+%26&empty=");
        assert_eq!(seen["path"], format!("/hook/{slug}"));
        assert_eq!(
            seen["query_all"],
            json!({"a": ["1", "2"], "b": ["\u{fffd}"]})
        );
        assert_eq!(
            seen["cookies"],
            json!({"id": "x=1", "quoted": "y", "z": ""})
        );
        assert_eq!(
            (&seen["form"], &seen["files"]),
            (&json!({"note": "a &", "empty": ""}), &json!([]))
        );
        for (kind, body) in [
            (form, "{}"),
            ("text/plain", "a=1"),
            ("multipart/form-data; boundary=B", "cut"),
        ] {
            let seen = post(kind, body);
            assert_eq!((&seen["form"], &seen["body"]), (&Value::Null, &json!(body)));
        }
    }
}

#[test]
fn an_upload_can_be_sent_back_byte_for_byte() {
    let project = Project::new();
    let code = "local file = context.request.files[1]
                local seen = {context.request.form.title, file.field, file.name, file.type, file.size}
                result = {body_base64 = file.base64, headers = {Seen = table.concat(seen, ' ')}}";
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    project.node("n", hook("lua", code)).file("a.png", &bytes);
    let server = project.serve("");
    let curl = project
        .program("curl")
        .args("-sS -D- -o back -F title=Plan -F photo=@a.png");
    let run = curl.arg(format!("{}/hook/n", server.url)).run();
    run.stdout_has("seen: Plan photo a.png image/png 300000")
        .stdout_has("application/octet-stream");
    assert!(std::fs::read(project.path("back")).unwrap() == bytes);
}

#[test]
fn a_wrong_body_base64_is_a_bad_result() {
    let project = Project::new();
    project.node(
        "n",
        hook("lua", "result = json.decode(context.request.body)"),
    );
    let server = project.serve("");
    assert_eq!(
        server
            .post("/hook/n", json!({"body_base64": "aGk\ngdQ\n"}))
            .body,
        "hi u"
    );
    for wrong in [
        json!({"body_base64": "?"}),
        json!({"body_base64": 1}),
        json!({"body_base64": "", "body": ""}),
    ] {
        server.post("/hook/n", wrong).error("bad_result");
    }
}

#[test]
fn a_forwarded_address_is_believed_as_far_back_as_the_proxies_are_trusted() {
    let project = Project::new();
    project.node("n", hook("lua", "result = context.request.client"));
    for (options, expected) in [
        ("", "127.0.0.1"),
        ("--trust-proxy 10.0.0.0/8", "127.0.0.1"),
        ("--trust-proxy 127.0.0.1", "10.1.2.3"),
        ("--trust-proxy 127.0.0.0/8,10.0.0.0/8", "2001:db8::1"),
        ("--trust-proxy ::/0", "2001:db8::1"),
    ] {
        let server = project.serve(options);
        let nginx = Nginx::before(
            &server,
            "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
        );
        let chain = "192.0.2.7, unknown, [2001:db8::1]:80, 10.1.2.3";
        let reply = nginx
            .request("GET", "/hook/n")
            .header("X-Forwarded-For", chain)
            .send();
        assert_eq!(reply.body, expected, "{options}");
    }
    project.run("serve --trust-proxy 10.0.0.0/33").exits(2);
}
