//! The libraries that Lua fences get.

use crate::rig::*;

fn project(code: &str) -> Project {
    let project = Project::new();
    project.node("n", fetch("lua", code));
    project
}

/// Each line is a Lua expression, `=>`, and the JSON that it must give.
#[track_caller]
fn assert_each(table: &str) {
    let lines = table.lines().filter(|line| !line.trim().is_empty());
    let rows: Vec<_> = lines.map(|line| line.split_once("=>").unwrap()).collect();
    let expressions: Vec<_> = rows.iter().map(|row| format!("{{{}}}", row.0)).collect();
    let code = format!("result = {{\n{}}}", expressions.join(",\n"));
    let data = project(&code).json("call n").data();
    for (position, (expression, expected)) in rows.iter().enumerate() {
        let expected: Value = serde_json::from_str(&format!("[{expected}]")).unwrap();
        assert_eq!(data[position], expected, "{expression}");
    }
}

#[test]
fn str_works_on_plain_text_in_any_script() {
    assert_each(
        r#"
        str.split(" a  b\n"), str.split(""), str.split("", ",") => ["a", "b"], [], [""]
        str.split("a.b.c", ".", 1), str.split(" a b c ", nil, 1) => ["a", "b.c"], ["a", "b c "]
        str.split("\u{3000}あ\u{A0} «b»\u{2003}"), str.strip("\u{A0}à\u{3000}") => ["あ", "«b»"], "à"
        str.splitlines("a\r\n\nb\n") => ["a", "", "b"]
        str.partition("a=b=c", "=") => "a", "=", "b=c"
        str.join({1, "a"}, "-"), str.join("-", {1, 2}) => "1-a", "1-2"
        str.strip("«ë»", "«»"), str.lstrip(" à "), str.rstrip(" à ") => "ë", "à ", " à"
        str.startswith("abc", {"x", "a"}), str.startswith("abc", ".") => true, false
        str.endswith("abc", ""), str.endswith("c", "bc") => true, false
        str.removeprefix("aab", "a"), str.removesuffix("ab", "x") => "ab", "ab"
        str.replace("1%+1%", "%", "%1"), str.count("a.a.", "."), str.contains("a", "%a") => "1%1+1%1", 2, false
        str.upper("straße"), str.lower("É"), str.title("éa bB"), str.capitalize("") => "STRASSE", "é", "Éa Bb", ""
        str.rjust("é", 3, "0"), str.ljust("abc", 2), str.len("é"), str.isdigit("12") => "00é", "abc", 1, true
        "#,
    );
}

#[test]
fn list_functions_take_a_function_or_a_field() {
    assert_each(
        r#"
        list.map({{a = 1}, {}, {a = false}}, "a") => [1, null, false]
        list.filter({1, false, null, 0}) => [1, 0]
        list.reduce({1, 2, 3}, function(a, b) return a * 10 + b end) => 123
        list.sorted({"bb", "a", "cc", "d"}, str.len, true) => ["bb", "cc", "a", "d"]
        list.sorted({{2, "a"}, {1, "b"}, {1, "a"}}) => [[1, "a"], [1, "b"], [2, "a"]]
        list.sorted({{n = 1}, {n = 2}}, {key = "n", reverse = true}) => [{"n": 2}, {"n": 1}]
        list.sum({}), list.sum({{n = 1.5}}, "n"), list.min({2, 1}), list.max({"a", "b"}) => 0, 1.5, 1, "b"
        list.any({false}), list.all({}), list.all({1, false}) => false, true, false
        list.find({{}, {a = 1}}, "a"), list.index({5, 6}, 6), list.count({1, 1}, 1) => {"a": 1}, 2, 2
        list.group_by({"a", "bb", "c"}, str.len), list.group_by({}, "x") => {"1": ["a", "c"], "2": ["bb"]}, {}
        list.unique({1, 2, 1}), list.reversed({1, 2}), list.slice({1, 2, 3}, -2) => [1, 2], [2, 1], [2, 3]
        list.flatten({{1}, {}, object(), 2}), list.concat({1}, {2}) => [1, {}, 2], [1, 2]
        list.zip({1, 2}, {"a"}), list.range(2), list.range(4, 0, -2) => [[1, "a"]], [0, 1], [4, 2]
        "#,
    );
}

#[test]
fn dict_functions_sort_keys_and_keep_nulls() {
    assert_each(
        r#"
        dict.keys({b = 1, [2] = 1, a = 1}), dict.values({b = 1, a = 2}) => [2, "a", "b"], [2, 1]
        dict.items({b = false, a = 2}), dict.from_items({{"a", 1}}) => [["a", 2], ["b", false]], {"a": 1}
        (function() local s = "" for k, v in dict.items({b = 1, a = 2}) do s = s .. k .. v end return s end)() => "a2b1"
        dict.merge({a = 1, b = 1}, nil, json.decode('{"b": null}')), dict.merge() => {"a": 1, "b": null}, {}
        dict.copy(json.decode('{"b": null}')).b or 5, dict.keys(json.decode('{"b": null}')) => 5, ["b"]
        dict.get({a = false}, "a", 1), dict.get({}, "a", 1), dict.has(config, "get") => false, 1, false
        dict.pick({a = 1, b = 2}, {"a", "c"}), dict.omit({a = 1}, {"a"}), dict.len({a = 1}) => {"a": 1}, {}, 1
        dict.map({a = 1}, function(v, k) return k .. v end), dict.filter({a = 1}, function() end) => {"a": "a1"}, {}
        "#,
    );
}

/// The hashes are the examples of FIPS 180-2 and RFC 4231.
#[test]
fn encodings_and_hashes_take_any_bytes() {
    assert_each(
        r#"
        crypto.sha256("abc") => "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        crypto.hmac("SHA-256", "Jefe", "what do ya want for nothing?") => "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        crypto.equal("a", "a"), crypto.equal("a", "ab"), crypto.equal("a", "b"), crypto.equal(nil, nil) => true, false, false, false
        base64.encode("\xFB\xFF"), base64.decode("-_\n8") == "\xFB\xFF" => "+/8=", true
        url.encode("é +~\xFF"), url.decode("%C3%A9+%2B%"), url.encode({b = {1, 2}, a = "&"}) => "%C3%A9%20%2B~%FF", "é +%", "a=%26&b=1&b=2"
        yaml.decode(yaml.encode({a = {"no", "1.10", 2}, b = object()})), yaml.decode("") => {"a": ["no", "1.10", 2], "b": {}}, null
        "#,
    );
}

#[test]
fn datetimes_print_as_pythons_do_and_know_their_offsets() {
    assert_each(
        r#"
        time.parse("2026-01-02"), time.parse("2026-01-02 03:04:05.25-03:30") => "2026-01-02T00:00:00", "2026-01-02T03:04:05.250000-03:30"
        time.parse("Fri, 02 Jan 2026 03:04:05 GMT"), time.parse(86400) => "2026-01-02T03:04:05+00:00", "1970-01-02T00:00:00+00:00"
        time.parse("2026-01-02T01:00+01:00") == time.parse("2026-01-02T00:00Z") => true
        time.parse("2026-01-02T01:00+02:00") < time.parse("2026-01-02T00:00Z") => true
        time.parse("2024-03-01") - 86400, time.parse(1.5) - time.parse(0) => "2024-02-29T00:00:00", 1.5
        time.parse(60).unix, time.parse(0).weekday, time.parse(0):strftime("%d.%m.%Y"), "at " .. time.parse(0).year => 60, 3, "01.01.1970", "at 1970"
        math.abs(time.now():timestamp() - os.time()) < 60 => true
        "#,
    );
}

#[test]
fn tables_and_suites_are_results_as_they_are() {
    assert_each(
        r#"
        tabular.new({"b", "a"}, {{1}}):add({a = false}) => {"headers": ["b", "a"], "rows": [[1, null], [null, false]]}
        tabular.from({{b = 1}, {a = 2}}) => {"headers": ["a", "b"], "rows": [[null, 1], [2, null]]}
        "#,
    );
    let code = "result = suite.new()
        result:equal('same', {a = {1}}, {a = {1}})
        result:equal('more', {a = 1}, {a = 1, b = 2})
        result:check('null', null)
        result:test('raises', function() error('boom') end)
        result:raises('kind', function() call('absent') end, 'not_found')
        result:raises('silent', function() end)";
    let reply = project(code).json("call n");
    let data = reply.has("boom").has("expected {").data();
    let tests = data["tests"].as_array().unwrap().iter();
    let statuses: Vec<_> = tests.map(|test| test["status"].clone()).collect();
    assert_eq!(statuses, ["PASS", "FAIL", "FAIL", "FAIL", "PASS", "FAIL"]);
    let summary = json!({"total": 6, "passed": 2, "failed": 4, "success_rate": "33%"});
    assert_eq!(data["summary"], summary);
}

#[test]
fn a_wrong_argument_is_reported_at_the_fences_line() {
    for (expression, cause) in [
        ("str.split(nil)", "'str.split' (string expected, got nil)"),
        ("list.map({a = 1})", "got a map"),
        ("list.sorted({1, 'a'})", "attempt to compare"),
        ("dict.keys(1)", "'dict.keys'"),
        ("time.parse('2026-02-30')", "not a valid date"),
        ("time.now() + 1e18", "outside the years"),
        ("base64.decode('*')", "not base64"),
        ("crypto.hmac('md5', '', '')", "sha256"),
        ("yaml.decode('a: 1\\na: 2')", "its line 2"),
        ("http.get()", "'http.get'"),
    ] {
        let reply = project(&format!("\nresult = {expression}")).json("call n");
        assert_eq!(
            reply.has(cause).error("fence_error")["line"],
            4,
            "{expression}"
        );
    }
}

#[test]
fn a_small_value_cannot_be_expanded_past_the_limits() {
    let repeated = "{[('k'):rep(1e6)] = list.range(1e5)}";
    for expression in [
        &format!("url.encode({repeated})"),
        &format!("http.get('', {{headers = {repeated}}})"),
        "yaml.encode(list.reduce(list.range(90), function(v) return {v} end, list.range(5e5)))",
        "time.now():strftime(('%255Y'):rep(1e6))",
        "str.replace(('x'):rep(1e4), 'x', ('y'):rep(1e6))",
        "str.ljust('', 1e12)",
        "list.range(1e12)",
    ] {
        let project = project(&format!("result = #{expression}"));
        project.json("call n").error("limit");
    }
}

#[test]
fn nothing_done_to_a_library_reaches_the_next_call() {
    let code = "result = {list.sum({1}), tabular.new({}):add({}).rows}
        list.sum = nil
        pcall(function() getmetatable(tabular.new({})).__index.add = nil end)";
    let project = project(code);
    let server = project.serve("--threads 1");
    for _ in 0..2 {
        assert_eq!(server.call("n", json!({})).data(), json!([1, [[]]]));
    }
}

#[test]
fn http_carries_any_bytes_and_gives_every_status() {
    let upstream = Upstream::start(|request| {
        Response::new(418, request.body.clone())
            .header("Content-Type", "text/plain; charset=latin1")
            .header("X-Twice", "1")
            .header("X-Twice", "2")
    });
    let code = r#"local raw = http.patch(config.url, {body = "\xE9", query = {}})
        local sent = http.delete(config.url, {json = {a = null}})
        result = {raw.status, raw.ok, raw.text, #raw.body, raw.headers["X-Twice"], sent:json()}"#;
    let data = project(code)
        .json(&format!("call n url={}", upstream.url))
        .data();
    assert_eq!(data, json!([418, false, "é", 1, "1, 2", {"a": null}]));
    let received = upstream.received();
    let lines: Vec<_> = received.iter().map(|it| &it.first_line).collect();
    assert_eq!(lines, ["PATCH / HTTP/1.1", "DELETE / HTTP/1.1"]);
}

#[test]
fn a_requests_timeout_can_be_caught_and_the_deadline_cannot() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("call n url=http://{}", silent.local_addr().unwrap());
    let project =
        project("result = select(2, pcall(http.get, config.url, {timeout = config.t})).kind");
    assert_eq!(
        project.json(&format!("{command} t:=0.05")).data(),
        "timeout"
    );
    project
        .json(&format!("{command} --timeout 100ms"))
        .error("timeout");
}

#[test]
fn only_allowed_regular_files_are_read() {
    let project = project("result = fs[config.get('op', 'read')](config.path)");
    project
        .file("open/b", "text")
        .file("open/big", vec![0; 3 << 20]);
    project.file("closed", "secret");
    std::os::unix::fs::symlink("../closed", project.path("open/link")).unwrap();
    project.program("mkfifo").arg("open/pipe").run().success();

    let call = |rest: &str| project.json(&format!("call n --allow-read open --memory 2MiB {rest}"));
    assert_eq!(call("path=open/b").data(), "text");
    assert_eq!(
        call("path=open op=list").data(),
        json!(["b", "big", "link", "pipe"])
    );
    for (arguments, kind) in [
        ("path=closed", "forbidden"),
        ("path=open/link", "forbidden"),
        ("path=. op=list", "forbidden"),
        ("path=open/absent", "not_found"),
        ("path=open/pipe", "io"),
        ("path=open/big", "limit"),
    ] {
        call(arguments).error(kind);
    }
}

#[test]
fn only_allowed_variables_are_read() {
    let project = project("result = {env.get('ROOM'), env.get('NOT_SET', 'default')}");
    let call = |flags| {
        project
            .command("call n")
            .args(flags)
            .env("ROOM", "lab")
            .json()
    };
    let allowed = call("--allow-env ROOM --allow-env NOT_SET");
    assert_eq!(allowed.data(), json!(["lab", "default"]));
    call("--allow-env ROOM")
        .has("--allow-env NOT_SET")
        .error("forbidden");
}

/// The build gives Lua shortcuts for these, which change at lengths of 4, 8 and 40 bytes.
#[test]
fn strings_and_tables_are_the_same_however_they_are_made() {
    let code = r#"
        local seen, count = {}, 0
        for length = 0, 50 do
          local plain = ("a"):rep(length)
          for _, number in ipairs({ 0, -7, 1234567, math.mininteger }) do
            assert(plain .. number .. "" == string.format("%s%d", plain, number))
            assert(number .. plain .. 1.5 == string.format("%d%s1.5", number, plain))
          end
          for at = 1, length do
            local other = plain:sub(1, at - 1) .. "b" .. plain:sub(at + 1)
            assert(other ~= plain and not seen[other])
            seen[other], count = true, count + 1
          end
        end
        local note = {}
        local subject = setmetatable({}, note)
        local before = subject.x
        note.__index = { x = 1 }
        note.gone = nil
        result = { count, before == nil, subject.x, dict.keys(note) }
    "#;
    let data = project(code).json("call n").data();
    assert_eq!(data, json!([1275, true, 1, ["__index"]]));
}
