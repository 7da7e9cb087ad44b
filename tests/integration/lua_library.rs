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
        ("http.get()", "`http.get` needs a string"),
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

/// The build steps through a list's array without calling Lua's iterator.
#[test]
fn ipairs_stops_and_falls_back_as_luas_does() {
    let code = r#"
        local function seen(list, change)
          local items = {}
          for position, item in ipairs(list) do
            items[#items + 1] = position .. "=" .. tostring(item)
            if change then change(list, position) end
          end
          return table.concat(items, " ")
        end
        local positions = 0
        for position in ipairs({ "a", "b" }) do positions = positions + position end
        for _, _, third in ipairs({ "a" }) do assert(third == nil) end
        result = {
          seen({ "a", false, nil, "d" }),
          seen({ "a", [2] = "b" }),
          seen(setmetatable({ "a", nil, "c" }, { __index = { [2] = "inherited" } })),
          seen({ "a" }, function(list, at) if at < 3 then list[at + 1] = at end end),
          seen({ "a", "b", "c" }, function(list) list[2] = nil end),
          positions,
        }
    "#;
    let expected = json!([
        "1=a 2=false",
        "1=a 2=b",
        "1=a 2=inherited 3=c",
        "1=a 2=1 3=2",
        "1=a",
        3
    ]);
    assert_eq!(project(code).json("call n").data(), expected);
}

#[test]
fn statistics_are_pythons() {
    assert_each(
        r#"
        list.mean({0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}), list.mean({1e16, 1, -1e16, 3}) => 0.1, 1.0
        list.mean({math.maxinteger, math.maxinteger}) > 0, list.median({{n = 3}, {n = 1}, {n = 8}}, "n") => true, 3.0
        list.stdev({1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16}), list.stdev({1}) == nil => 5.477225575051661, true
        list.percentile({40, 10, 20, 30}, 25), list.percentile({4, 1}, 100), list.percentile({}, 1) == nil => 17.5, 4.0, true
        (pcall(list.mean, {1, "2"})), (pcall(list.percentile, {1}, 101)) => false, false
        "#,
    );
}

#[test]
fn random_bytes_and_uuids_differ() {
    assert_each(
        r#"
        #crypto.random(5), crypto.random(16) == crypto.random(16), (pcall(crypto.random, -1)) => 10, false, false
        crypto.uuid():find("^%x+%-%x+%-4%x+%-[89ab]%x+%-%x+$"), #crypto.uuid(), crypto.uuid() == crypto.uuid() => 1, 36, false
        "#,
    );
}

#[test]
fn csv_is_read_as_spreadsheets_save_it() {
    assert_each(
        r#"
        csv.decode("a, b,,\n1\n,,,\n  \n\"x,\"\"\",5\" pipe,,") => [{"a": "1", "b": ""}, {"a": "x,\"", "b": "5\" pipe"}]
        csv.decode("\"a,1\";b\r\n1,5;2\r\n"), csv.decode("sep=|\r\na|b\r\n1|2") => [{"a,1": "1,5", "b": "2"}], [{"a": "1", "b": "2"}]
        csv.decode("a;b, c\n1;2,5"), csv.decode("\"a\nb\";c\n1;2") => [{"a": "1", "b, c": "2,5"}], [{"a\nb": "1", "c": "2"}]
        csv.decode("a\tb,c\td\n1\t2\t3"), csv.decode("a\n\xE6\x80", {encoding = "windows-1252"}) => [{"a": "1", "b,c": "2", "d": "3"}], [{"a": "æ€"}]
        csv.decode("a;b\r1,5;2\r") => [{"a": "1,5", "b": "2"}]
        csv.decode("\xFF\xFEa\0\t\0b\0\n\0\xE9\0"), csv.decode(""), csv.decode("a\n") => [{"a": "é", "b": ""}], [], []
        csv.decode("1,2\n3", {headers = false}), csv.decode("1,2", {headers = false, columns = {"a", "b"}}) => [["1", "2"], ["3"]], [{"a": "1", "b": "2"}]
        csv.decode("a,b\n1,2", {columns = {"b"}}) => [{"b": "2"}]
        csv.encode({{b = "@x", a = -1}, {c = "1|2", a = null}}, {separator = "|"}) => "a|b|c\n-1|'@x|\n||\"1|2\"\n"
        csv.encode(tabular.new({"z", "a"}, {{1, 2}})), csv.encode({{""}}, {headers = false}) => "z,a\n1,2\n", "\"\"\n"
        "#,
    );
}

#[test]
fn a_csvs_headings_are_found_by_their_names_and_its_numbers_stay_numbers() {
    assert_each(
        r#"
        csv.decode("Account: 12, savings\n\nDay;Sum;Unit;Unit\n5.1.;-3,50;a;b", {columns = {"Sum", "Day"}}) => [{"Day": "5.1.", "Sum": "-3,50"}]
        csv.decode("Day,May\nDay\tSum\n1\t2\n", {columns = {"Day", "Sum"}}), csv.decode("", {columns = {"a"}}) => [{"Day": "1", "Sum": "2"}], []
        csv.decode("Note\nsoon; or later\nnever"), csv.decode(",a\n0,1") => [{"Note": "soon; or later"}, {"Note": "never"}], [{"": "0", "a": "1"}]
        csv.encode({{"-3.5", "+1e-3", "-1.234,50", "-", "-1+2", "-e", "=1"}}, {headers = false}) => "-3.5,+1e-3,\"-1.234,50\",'-,'-1+2,'-e,'=1\n"
        "#,
    );
    let table = project("result = {{sum = '-3.50'}, {sum = '-A1'}}");
    let reply = table.json(r#"call n 'TableConfig:={"format": "csv"}'"#);
    assert_eq!(reply.data(), "sum\n-3.50\n'-A1");
}

#[test]
fn decimal_text_is_ordered_and_averaged_as_its_number() {
    assert_each(
        r#"
        list.sorted({"12.00", 10, "9.50", "-.50"}), list.max({"9.50", "12.00"}), list.min({10, "9.50"}) => ["-.50", "9.50", 10, "12.00"], "12.00", "9.50"
        list.sorted({"9.50", "12.00", "n/a"}), list.sorted({"9", "12"}), list.max({}) == nil => ["12.00", "9.50", "n/a"], ["12", "9"], true
        list.max({"9.50", "", "12.00"}), list.min({"", "12.00", "9.50"}), list.max({"9.50", "12"}), list.max({"", -1}) => "12.00", "9.50", "12", -1
        list.sorted({"", "12", "9.50"}), list.sorted({"", 9, 12}, nil, true), list.sorted({"9", "", "12"}) => ["9.50", "12", ""], [12, 9, ""], ["", "12", "9"]
        list.sorted({{"b", "1.0"}, {"a", "12.00"}, {"a", "9.50"}}) => [["a", "9.50"], ["a", "12.00"], ["b", "1.0"]]
        list.sum({"9.50", 1}), list.mean({"9.50", "12.00"}), list.median({"9.50", "12.00", 1}), list.percentile({"10.0", "2.0"}, 100) => 10.5, 10.75, 9.5, 10.0
        "#,
    );
}

#[test]
fn equal_keys_are_one_key() {
    assert_each(
        r#"
        list.unique({{a = 1, n = 1}, {a = 1, n = 2}, {a = 2}}, function(row) return {row.a, "x"} end) => [{"a": 1, "n": 1}, {"a": 2}]
        list.unique({{1}, "[1]", {1}, json.decode("[1]"), {a = 1}, json.decode('{"a": 1}')}) => [[1], "[1]", {"a": 1}]
        #list.unique({time.parse(0), 0, time.parse("1970-01-01T01:00+01:00"), time.parse(1)}) => 3
        #list.unique({{print}, {print}, math, math, setmetatable({}, {}), setmetatable({}, {})}) => 5
        list.group_by({1, 1.0, 1.5}), list.group_by({2.0})[2.0] => {"1": [1, 1.0], "1.5": [1.5]}, [2.0]
        list.sorted({{true, 1}, {false, 2}, {false, 1}}), list.max({false, true}) => [[false, 1], [false, 2], [true, 1]], true
        "#,
    );
}

#[test]
fn a_sum_of_integers_never_wraps_around() {
    assert_each(
        "list.sum({math.maxinteger, 1}) == 2^63, list.sum({math.maxinteger - 1, 1}) => true, 9223372036854775807",
    );
}

#[test]
fn a_digest_comes_in_the_encoding_that_is_asked_for() {
    assert_each(
        r#"
        crypto.sha256("abc", "base64"), crypto.sha256("abc", "base64url") => "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=", "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0"
        base64.encode(crypto.hmac("sha1", "key", "The quick brown fox jumps over the lazy dog", "bytes")) => "3nybhbi3iqa8ino29wqQcBydtNk="
        #crypto.hmac("sha512", "k", "", "bytes"), crypto.sha256(("a bc"):gsub(" ", "")):sub(1, 6) => 64, "ba7816"
        "#,
    );
}

#[test]
fn years_and_fractions_have_pythons_digits() {
    assert_each(
        r#"
        time.parse("2026-01-02T03:04:05.0005"):strftime("%f %%f %%%f"), time.parse(0):strftime("%f %Z") => "000500 %f %000500", "000000 UTC"
        time.parse(0):strftime("%c|%x|%X"), time.parse(0):strftime("%x %Z") => "Thu Jan  1 00:00:00 1970|01/01/70|00:00:00", "01/01/70 UTC"
        time.parse("5.1.0026", "%d.%m.%Y").year, time.parse("%Y 26", "%%Y %y").year, time.parse("202601", "%Y%m").month => 26, 2026, 1
        "#,
    );
}

#[test]
fn patterns_know_unicode_and_outlast_their_cache() {
    assert_each(
        r#"
        regex.match("blåbær!", [[\w+]]).text, regex.match("ÉA", "(?i)éa").text, regex.match("aé", [[^\w{1,64}$]]).text => "blåbær", "ÉA", "aé"
        list.all(list.range(200), function(n) return regex.match("x" .. n % 70, "x(" .. n % 70 .. ")$").groups[1] == tostring(n % 70) end) => true
        "#,
    );
}

#[test]
fn bad_input_to_a_decoder_is_named() {
    for (call, cause) in [
        (
            r#"csv.decode('a\r\n\r\n"1\r\n2')"#,
            "line 3 of the CSV, a quote is never closed",
        ),
        (
            r#"csv.decode('a\n1\n2,3')"#,
            "line 3 of the CSV, there are 2 cells",
        ),
        ("csv.decode('a,a')", "`a` is repeated"),
        (r"csv.decode('\xE9')", "not UTF-8"),
        ("csv.decode('a', {seperator = ';'})", "`separator`"),
        (r"csv.decode('Sales\na;b\n1;2')", "`Sales` is a title"),
        (
            r"csv.decode('Sales, May\n\na\tb\n1,5\t2')",
            "`Sales, May` is a title",
        ),
        (r"csv.decode('Sales,\na,b\n1,2')", "`Sales` is a title"),
        (
            r"csv.decode('x\na;b', {columns = {'a', 'c'}})",
            "no column `c`",
        ),
        ("csv.decode('a,a,b', {columns = {'a'}})", "`a` is repeated"),
        (
            "json.decode('1', {big_integer = 'string'})",
            "`big_integers`",
        ),
        ("xml.decode('<a/>', {list = 'a'})", "`lists`"),
        ("list.sorted({}, {reversed = true})", "no option `reversed`"),
        ("list.mean({'1.5', 'free'})", "item 2 gives string"),
        ("crypto.sha256('', 'base32')", "the encodings are"),
        ("crypto.hmac('sha1', '', '', 'HEX')", "the encodings are"),
        ("time.parse('5.1.26 0026', '%d.%m.%Y %H%M')", "four digits"),
        ("time.parse('26-01-05', '%F')", "four digits"),
        (r"regex.match('a', '\\p{Elvish}')", "regex.match"),
        ("xml.decode('<a>')", "never closed"),
        ("regex.match('a', '(')", "regex.match"),
        ("regex.replace('a', '(a)', '$1x')", "no group `1x`"),
        ("regex.replace('a', '(a)', '$$$2')", "no group `2`"),
        ("regex.replace('a', '(?P<b>a)', '${c}')", "no group `c`"),
        ("csv.decode('a', {encoding = 'ansi'})", "`encoding`"),
        ("time.now('Mars/Base')", "no time zone"),
        ("time.parse('31.02.2026', '%d.%m.%Y')", "31.02.2026"),
    ] {
        let reply = project(&format!("result = {call}")).json("call n");
        assert_eq!(reply.has(cause).error("fence_error")["line"], 3);
    }
}

#[test]
fn any_csv_that_is_written_is_read_back() {
    let code = r#"
        math.randomseed(1)
        local pieces = {"a", "é", ",", ";", '"', " ", "\n", "\r\n", "\t"}
        local function cell()
          return "x" .. str.join(list.map(list.range(math.random(0, 4)), function() return pieces[math.random(#pieces)] end), "")
        end
        for _ = 1, 200 do
          local rows = list.map(list.range(math.random(1, 3)), function() return {a = cell(), b = cell()} end)
          local text = csv.encode(rows, {separator = math.random(2) == 1 and ";" or nil})
          assert(json.encode(csv.decode(text)) == json.encode(rows), text)
        end
        result = true"#;
    assert_eq!(project(code).json("call n").data(), true);
}

#[test]
fn regex_xml_and_zones() {
    assert_each(
        r#"
        regex.find_all("a1 é", [[(?P<l>\S)(\d)?]])[2] => {"text": "é", "groups": ["é", null], "named": {"l": "é"}}
        regex.replace("a.b", [[(?P<l>\w)]], "${l}$$"), regex.split("a1b", [[\d]]), regex.match("a", "b") == nil => "a$.b$", ["a", "b"], true
        regex.replace("é a", "(b*)", "<$1>"), regex.split("é a", [[\b]]) => "<>é<> <>a<>", ["", "é", " ", "a", ""]
        regex.replace("a", "(a)", "$$5 ${1}x $0 $") => "$5 ax a $"
        xml.decode("\u{feff}<a><b>1</b><c/></a>", {lists = "b"}) => {"a": {"b": ["1"], "c": null}}
        time.parse("2026-03-29 01:30", nil, "Europe/Oslo") + 3600 => "2026-03-29T03:30:00+02:00"
        (time.parse(0):in_zone("America/New_York") + 200 * 86400):strftime("%H %Z"), time.parse(0):strftime("%Z") => "20 EDT", "UTC"
        time.parse("2026-01-01T12:00Z", nil, "Asia/Kolkata"), time.now("Asia/Tokyo").zone => "2026-01-01T17:30:00+05:30", "Asia/Tokyo"
        time.parse("3:05 PM", "%I:%M %p"), time.parse("Mar 2026", "%b %Y") => "1900-01-01T15:05:00", "2026-03-01T00:00:00"
        time.parse("26 032 +02:00", "%y %j %z"), time.parse("1.5.2026 Z", "%d.%m.%Y %z") => "2026-02-01T00:00:00+02:00", "2026-05-01T00:00:00+00:00"
        "#,
    );
}

#[test]
fn decoders_searches_and_parallel_keep_the_limits() {
    for (code, kind) in [
        ("regex.match(('a'):rep(1e6), '(a?){900}b')", "limit"),
        (r"regex.match('a', [[\w{1000}]])", "limit"),
        ("regex.match('a', '((a{99}){99}){99}')", "limit"),
        (
            "pcall(regex.replace, ('a'):rep(1e4), '', ('b'):rep(1e4))",
            "limit",
        ),
        ("pcall(regex.find_all, ('a'):rep(1e5), 'a*b|a')", "timeout"),
        ("pcall(csv.decode, 'a,b' .. ('\\n1,2'):rep(1e6))", "limit"),
        (
            "pcall(xml.decode, '<a>' .. ('<b/>'):rep(1e6) .. '</a>')",
            "limit",
        ),
        (
            "pcall(parallel, {function() time.sleep(90) end, function() while true do end end})",
            "timeout",
        ),
        (
            "0 local big, jobs = ('a'):rep(2e6), {}\n\
             for i = 1, 100 do jobs[i] = function() call('none', {big = big}) end end pcall(parallel, jobs)",
            "limit",
        ),
    ] {
        let timeout = if kind == "timeout" { "300ms" } else { "50s" };
        let line = format!("call n --memory 16MiB --timeout {timeout}");
        project(&format!("result = {code}")).json(&line).error(kind);
    }
}

#[test]
fn parallel_overlaps_waits_at_any_depth() {
    // Each of these ends only once another, which starts later, has run.
    let code = r#"
        local function await(key) while not state.get(key) do time.sleep(0.001) end return key end
        local many = list.map(list.range(300), function(n) return function() time.sleep(0.001) return n end end)
        local outer = coroutine.wrap(function()
          coroutine.yield(parallel({
            a = function() return call("waiter") end,
            b = function() return parallel({
              function() return coroutine.wrap(await)("inner") end,
              function() state.set("inner", true) await("last") state.set("called", true) end,
            }) end,
            c = function() for _ = 1, 3e6 do end state.set("last", true) return (pcall(peek, "absent")) end,
          }))
        end)
        result = {outer(), list.sum(parallel(many)), parallel({})}"#;
    let project = project(code);
    let waiter = "while not state.get('called') do time.sleep(0.001) end result = 1";
    project.node("waiter", fetch("lua", waiter));
    let expected = json!([{"a": 1, "b": ["inner", null], "c": false}, 44850, []]);
    assert_eq!(project.json("call n --timeout 50s").data(), expected);
}

#[test]
fn the_first_error_of_parallel_stops_the_rest() {
    let code = r#"local closed
        local function slow()
          local _ <close> = setmetatable({}, {__close = function() closed = true end})
          parallel({function() time.sleep(3600) end, function() call("slow") end})
        end
        local _, caught = pcall(parallel, {slow, function() time.sleep(0.01) call("absent") end})
        local yields = pcall(parallel, {coroutine.yield})
        result = {caught.kind, closed, yields, parallel({function() time.sleep(0) return 1 end})}"#;
    let project = project(code);
    project.node("slow", fetch("lua", "time.sleep(3600)"));
    let expected = json!(["not_found", true, false, [1]]);
    assert_eq!(project.json("call n --timeout 50s").data(), expected);
    project.node(
        "n",
        fetch(
            "lua",
            "parallel({function()\ntime.sleep(0)\nerror('no')\nend})",
        ),
    );
    let error = project.json("call n").error("fence_error");
    assert_eq!(
        (&error["message"], &error["line"]),
        (&json!("no"), &json!(5))
    );
}

#[test]
fn utc_is_known_without_tzdata() {
    require("unshare");
    let code = "db.record('t', 1, {time = '2026-01-02T03:00:00'})\n\
                result = {time.parse(0):in_zone('UTC'), #db.series('t'), (pcall(time.now, 'Europe/Oslo'))}";
    let project = Project::new();
    project.node("n", fetch_under("timezone: UTC", "lua", code));
    let script = r#"mount -t tmpfs none /usr/share/zoneinfo && exec "$0" call n --format json"#;
    let command = project
        .program("unshare")
        .args("--map-root-user --mount sh -c");
    let run = command.arg(script).arg(binary()).run().success();
    run.stdout_has(r#"["1970-01-01T00:00:00+00:00",1,false]"#);
}
