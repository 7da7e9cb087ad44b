//! `str`, `list`, `dict`, `regex` and `math.round`: beside Python, with metamethods, and at the limits.

use crate::rig::*;

fn project(code: &str) -> Project {
    let project = Project::new();
    project.node("n", fetch("lua", code));
    project
}

fn result_of(code: &str) -> Value {
    project(code).json("call n --timeout 50s").data()
}

#[test]
fn random_calls_give_what_python_gives() {
    let project = project(
        "result = list.map(config.cases, function(case)
           local library, _, name = str.partition(case[1], '.')
           return _G[library][name](table.unpack(case[2]))
         end)",
    );
    let python = project.program("python3").arg("-");
    let printed = python.stdin(include_str!("../lua/python_cases.py")).run();
    let cases: Vec<Value> = serde_json::from_str(&printed.success().stdout).unwrap();
    assert!(cases.len() > 10_000);

    let server = project.serve("--timeout 50s");
    for cases in cases.chunks(1000) {
        let results = server.call("n", json!({"cases": cases})).data();
        for (at, case) in cases.iter().enumerate() {
            assert_eq!(results[at], case[2], "{} of {}", case[0], case[1]);
        }
    }
}

#[test]
fn long_lists_are_whole_whenever_the_collector_runs() {
    let code = r"
        local words = list.map(list.range(700), function(n) return ('w'):rep(n % 50) .. n end)
        local text, wrong = table.concat(words, ' '), 0
        for _, mode in ipairs({{'incremental', 1, 1, 1}, {'incremental', 1, 400, 1}, {'generational', 1}}) do
          collectgarbage(table.unpack(mode))
          local parts, matches = str.split(text:upper()), regex.find_all(text, [[(w+)?(?P<n>\d+)]])
          local sorted = str.split(text:reverse())
          table.sort(sorted)
          collectgarbage()
          for at, word in ipairs(words) do
            local found = matches[at]
            local joined = (found.groups[1] == null and '' or found.groups[1]) .. found.named.n
            local is_right = parts[at] == word:upper() and found.text == word and joined == word
            if not is_right or sorted[at] <= (sorted[at - 1] or '') then wrong = wrong + 1 end
          end
        end
        result = {#words, wrong}";
    assert_eq!(result_of(code), json!([700, 0]));
}

/// The list of a long text is made in pieces if it goes straight into a loop.
#[test]
fn a_loop_over_a_long_text_sees_what_a_kept_list_has() {
    let code = r#"
        local function agree(find, text, pattern)
          local kept, count = find(text, pattern), 0
          for at, item, third in ipairs(find(text, pattern)) do
            count = count + 1
            assert(at == count and third == nil and json.encode(item) == json.encode(kept[at]))
            if at == 200 then time.sleep(0.001) collectgarbage() end
          end
          return count == #kept and count
        end
        local text = ("blåbær=12, x\r\n\n"):rep(2560)
        local function own(...) return ipairs({ #select(-1, ...), select('#', ...) }) end
        local lengths = {}
        for _, length in own(str.splitlines(text)) do lengths[#lengths + 1] = length end
        for _ in ipairs({ 1 }, str.splitlines(text)) do lengths[#lengths + 1] = "once" end
        result = {
          agree(str.splitlines, text), agree(str.splitlines, text .. "end"), agree(str.splitlines, ("a"):rep(1e5)),
          agree(regex.find_all, text, [[(?P<key>\w+)=(\d+)(;)?]]), agree(regex.find_all, text, [[\b\w+\b]]),
          agree(regex.find_all, text, [[(\d*)]]), agree(regex.find_all, text, "(?m)^"),
          agree(regex.find_all, text, "^."), agree(regex.find_all, text, "none"), lengths,
        }"#;
    let lengths = json!([5120, 1, "once"]);
    let expected = json!([5120, 5121, 1, 2560, 7680, 33281, 5121, 1, 0, lengths]);
    assert_eq!(result_of(code), expected);
}

#[test]
fn a_loop_over_matches_or_lines_needs_no_room_for_them_all() {
    let project = project(
        "local text = ('ab\\n'):rep(3e5)
         result = 0
         for _, found in ipairs(regex.find_all(text, 'a(b)')) do result = result + #found.groups[1] end
         for _, line in ipairs(str.splitlines(text)) do result = result + #line end",
    );
    let called = project.json("call n --memory 16MiB --timeout 50s");
    assert_eq!(called.data(), 900_000);
}

#[test]
fn a_callback_may_wait_or_raise() {
    let code = "
        local function slowly(value) time.sleep(0.001) return -value end
        local raised = {}
        local function raises(work, subject)
          return select(2, pcall(work, subject, function() error(raised) end)) == raised
        end
        local opaque = setmetatable({}, {__index = function() error(raised) end})
        result = {
          list.sorted({1, 3, 2}, slowly), list.max({2, 1}, slowly), list.sum({1, 2}, slowly),
          list.group_by({1}, slowly), dict.map({a = 1}, slowly), list.count({1, 2}, slowly),
          raises(list.sorted, {1}), raises(list.median, {1}), raises(dict.filter, {a = 1}),
          select(2, pcall(list.map, {opaque}, 'field')) == raised,
        }";
    let expected = json!([[3, 2, 1], 1, -3, {"-1": [1]}, {"a": -1}, 2, true, true, true, true]);
    assert_eq!(result_of(code), expected);
}

#[test]
fn metamethods_have_their_say() {
    let code = "
        local real = {3, 1, 2}
        local proxy = setmetatable({}, {__index = real, __len = function() return #real end})
        local view = setmetatable({}, {__pairs = function() return next, {b = 1, a = 2} end})
        local Money = {}
        local function money(cents) return setmetatable({cents = cents}, Money) end
        function Money.__lt(left, right) return left.cents < right.cents end
        function Money.__eq(left, right) return left.cents == right.cents end
        function Money.__add(left, right) return money((left == 0 and 0 or left.cents) + right.cents) end
        function Money.__tostring(self) return self.cents .. 'c' end
        local prices, days = list.map(real, money), list.map({'2026-03-01T00:30+01:00', '2026-02-28T23:45Z', '2026-01-31'}, function(text) return time.parse(text) end)
        local nulls = setmetatable(json.decode('{\"a\": null}'), {})
        result = {
          list.sorted(proxy), list.reversed(proxy), str.join(proxy, '-'), dict.items(view), dict.keys(nulls),
          str.join(list.sorted(prices), ' '), list.sum(prices).cents, list.index(prices, money(2)),
          list.map(list.sorted(days), 'day'), list.max(days).day, list.contains(days, time.parse('2026-01-31')),
          list.sorted({{true, 2}, {true, 1}}), list.map(dict.keys({[true] = 1, b = 1, [2.5] = 1, [-1] = 1}), tostring),
        }";
    let expected = json!([
        [1, 2, 3],
        [2, 1, 3],
        "3-1-2",
        [["a", 2], ["b", 1]],
        ["a"],
        "1c 2c 3c",
        6,
        3,
        [31, 1, 28],
        28,
        true,
        [[true, 1], [true, 2]],
        ["-1", "2.5", "b", "true"]
    ]);
    assert_eq!(result_of(code), expected);
}

#[test]
fn items_drive_a_loop_directly_or_as_a_kept_list() {
    let code = "
        local map, seen = {b = false, a = 2, c = null}, {}
        local function note(...) seen[#seen + 1] = str.join({...}, '=') end
        for key, value in dict.items(map) do
          map.c = 1
          note(key, value)
        end
        local kept, second = dict.items({x = 1, y = 2})
        local first, _, _, fourth = dict.items({x = 1})
        for outer in kept do
          for inner, value in kept do note(outer, inner, value) end
        end
        table.sort(kept, function(a, b) return a[2] > b[2] end)
        for key in kept do note(key) end
        for key in dict.items({}) do note(key) end
        result = {str.join(seen, ' '), second == nil and fourth == nil, first}";
    let seen = "a=2 b=false c=null x=x=1 x=y=2 y=x=1 y=y=2 y x";
    assert_eq!(result_of(code), json!([seen, true, [["x", 1]]]));
}

#[test]
fn text_that_is_not_utf8_keeps_its_bytes() {
    let code = r#"result = {
        str.strip(" \xA3 5\xE9 ") == "\xA3 5\xE9", str.split("\xE9 \xA0")[2] == "\xA0",
        str.slice("caf\xE9s", 4, 4) == "\xE9", str.replace("\xFF", "\xFF", "y"), str.len("\xE9\xE9"),
    }"#;
    assert_eq!(result_of(code), json!([true, true, true, "y", 2]));
}

#[test]
fn a_wrong_argument_is_named() {
    for (expression, cause) in [
        ("str.strip('a', 1)", "#2 to 'str.strip' (string expected"),
        ("str.slice('a', 1.5)", "#2 to 'str.slice' (integer expected"),
        ("str.startswith('a', {1})", "#2 to 'str.startswith'"),
        (
            "list.sum(nil, print)",
            "'list.sum' (list expected, got nil)",
        ),
        ("list.sum({{a = 1}, {}}, 'a')", "item 2 gives null"),
        ("list.sorted({{}, {}}, 'a')", "attempt to compare two nil"),
        ("list.concat({}, 1)", "#2 to 'list.concat'"),
        ("list.range(1, 2, 0)", "the step is zero"),
        (
            "dict.map(1, print)",
            "'dict.map' (map expected, got number)",
        ),
        (
            "dict.pick({})",
            "#2 to 'dict.pick' (list expected, got nil)",
        ),
        ("dict.from_items({{}})", "item 1 is no pair"),
        ("math.round(0 / 0)", "finite number expected"),
        ("math.round(1, 0.5)", "#2 to 'round'"),
    ] {
        let reply = project(&format!("result = {expression}")).json("call n");
        assert_eq!(reply.has(cause).error("fence_error")["line"], 3);
    }
}

#[test]
fn long_work_keeps_the_deadline_and_the_memory_limit() {
    let repeated = "local function repeated(value, count)
        return list.map(list.range(count), function() return value end) end";
    for (call, kind) in [
        ("list.sorted, repeated(('a'):rep(1e6), 1e4)", "timeout"),
        ("list.max, repeated(list.range(1e5), 1e4)", "timeout"),
        ("list.sum, repeated(('0'):rep(1e6), 1e4)", "timeout"),
        (
            "list.count, repeated(('a'):rep(4e6), 1e5), ('a'):rep(4e6)",
            "timeout",
        ),
        (
            "str.strip, ('a'):rep(1e6), ('b'):rep(1e6) .. 'a'",
            "timeout",
        ),
        (
            "dict.merge, table.unpack(repeated(list.range(1e5), 1e4))",
            "timeout",
        ),
        ("str.split, (','):rep(4e6), ','", "limit"),
        ("str.join, repeated(('a'):rep(1e6), 1e4)", "limit"),
        ("table.concat, repeated(('a'):rep(1e6), 1e4)", "limit"),
        ("list.flatten, repeated(list.range(1e5), 1e4)", "limit"),
        (
            "list.concat, table.unpack(repeated(list.range(1e5), 1e4))",
            "limit",
        ),
        (
            "list.zip, table.unpack(repeated(list.range(1e5), 1e4))",
            "limit",
        ),
        ("list.range, 0.5, math.huge", "limit"),
        ("regex.find_all, ('a'):rep(1e6), 'a'", "limit"),
    ] {
        let timeout = if kind == "timeout" { "300ms" } else { "50s" };
        let line = format!("call n --memory 16MiB --timeout {timeout}");
        let project = project(&format!("{repeated}\nresult = pcall({call})"));
        project.json(&line).error(kind);
    }
}

#[test]
fn the_iterator_of_items_writes_to_no_other_tables_metatable() {
    let code = "
        local step = getmetatable(dict.items({})).__call
        local subjects = {config, object(), array(), _G}
        for _, subject in ipairs(subjects) do step(subject) end
        result = list.map(subjects, function(subject) return getmetatable(subject) == nil end)";
    assert_eq!(result_of(code), json!([true, true, true, true]));
}

#[test]
fn a_few_survivors_cannot_hold_on_to_many_times_the_memory_limit() {
    let project = project(
        "local kept = {}
         for length = 260, 480, 8 do
           local texts = {}
           for at = 1, 1500000 // length do texts[at] = ('x'):rep(length) end
           for at = 1, config.keeps and #texts or 0, 30 do kept[#kept + 1] = texts[at] end
           texts = nil
           collectgarbage()
         end
         result = #kept",
    );
    let call = |keeps| {
        project.json(&format!(
            "call n keeps:={keeps} --memory 4MiB --timeout 50s"
        ))
    };
    assert_eq!(call(false).data(), 0);
    call(true).error("limit");
}
