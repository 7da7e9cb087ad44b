use proptest::prelude::*;

use super::*;
use crate::error::ErrorKind::*;
use crate::value::generate;

#[test]
fn tables_become_lists_or_maps_by_their_keys() {
    let bench = Bench::new();
    for (lua, expected) in [
        ("{}", "[]"),
        ("object()", "{}"),
        ("object({'a'})", r#"{"1": "a"}"#),
        ("{[2] = 1, [4] = 2}", "[null, 1, null, 2]"),
        ("{[3] = 1}", r#"{"3": 1}"#),
        ("array({[3] = 1})", "[null, null, 1]"),
        ("array({x = 1})", r#"{"x": 1}"#),
        (
            "{1, null, b = 1.0, [true] = 0, [0.5] = ''}",
            r#"{"0.5": "", "1": 1, "2": null, "b": 1.0, "true": 0}"#,
        ),
        (
            "{pear = ',', pea = '\"', apple = {','}}",
            r#"{"apple": [","], "pea": "\"", "pear": ","}"#,
        ),
        ("setmetatable(object(), {})", "{}"),
        ("setmetatable(setmetatable(object(), {}), nil)", "{}"),
        (
            "{getmetatable(config) == nil, tostring(null)}",
            r#"[true, "null"]"#,
        ),
    ] {
        bench.gives(&format!("result = {lua}"), expected);
    }
}

#[test]
fn what_is_not_data_is_refused_with_its_path() {
    let bench = Bench::new();
    bench.fails(
        "result = {rows = {1, 2, {v = 0/0}}}",
        BadResult,
        "`result.rows[2].v` is NaN",
    );
    bench.fails(
        "result = {['a.b'] = print}",
        BadResult,
        r#"`result["a.b"]` is a function"#,
    );
    bench.fails("result = {'\\xff'}", BadResult, "`result[0]` is not UTF-8");
    bench.fails("result = {[{}] = 1}", BadResult, "a table as a key");
    bench.fails(
        "result = {1, ['1'] = 2}",
        BadResult,
        "`result.1` is given twice",
    );
    bench.fails(
        "result = {} result.me = {result}",
        BadResult,
        "`result.me[0]` is a table that contains",
    );
    bench.fails(
        "for i = 1, 101 do result = {result} end",
        Limit,
        "100 levels",
    );
    bench.fails(
        "result = {} for i = 1, 60 do result = {a = result, b = result} end",
        Limit,
        "too large",
    );
    bench.fails("result = array({[1 << 50] = 1})", Limit, "larger than");
}

#[test]
fn a_table_may_be_repeated_many_times() {
    let lua = "result = {1} for i = 1, 15 do result = {result, result} end";
    let text = Bench::new().run(lua).unwrap().to_string();
    assert_eq!(text.matches('1').count(), 1 << 15);
}

#[test]
fn nulls_and_get_read_as_absent_and_leave_again() {
    let bench = Bench::new().config(r#"{"db": {"a": null, "b": null}, "get": 1, "x": null}"#);
    bench.gives(
        "config.db.a = 2 result = {config.db.b or 5, config.get('get'), config:get('x', 5) == nil, config}",
        r#"[5, 1, true, {"db": {"a": 2, "b": null}, "get": 1, "x": null}]"#,
    );
    bench.gives(
        "result = setmetatable(config.db, {})",
        r#"{"a": null, "b": null}"#,
    );
    bench.gives("result = config.get('x', 5)", "null");
    Bench::new().gives(
        "config.get = 3 result = {config.get('get'), config}",
        r#"[3, {"get": 3}]"#,
    );
}

#[test]
fn a_missing_result_gets_a_hint() {
    let bench = Bench::new();
    let error = bench.fails("\nlocal a, result = 1, 2", NoResult, "`local`");
    assert_eq!(error.line(), Some(FIRST_LINE + 1));
    bench.fails("return 1", NoResult, "`return`");
    bench.fails("print(1)", NoResult, "`print`");
    bench.fails("result = config.absent", NoResult, "gave nil");
    bench.fails("call('echo')", NoResult, "result =");
    bench.gives("result = call('echo')", "null");
}

#[test]
fn errors_point_at_the_markdown_and_keep_their_kind() {
    let bench = Bench::new();
    for (lua, kind, message) in [
        ("\nresult = = 1", BadNode, "unexpected symbol near '='"),
        ("\nerror('boom')", FenceError, "boom"),
        ("\nerror('boom', 0)", FenceError, "boom"),
        ("\nerror({message = 'boom'})", FenceError, "boom"),
        ("\nerror({code = 7})", FenceError, r#"{"code":7}"#),
        (
            "\nerror(setmetatable({}, {__tostring = function() return 'own' end}))",
            FenceError,
            "own",
        ),
        (
            "local f = coroutine.wrap(function()\nerror('boom') end)\nf()",
            FenceError,
            "boom",
        ),
        (
            "local _, e = pcall(function()\ncall('gone') end)\nerror(e)",
            NotFound,
            "gone",
        ),
        (
            "coroutine.wrap(function()\ncall('gone') end)()",
            NotFound,
            "gone",
        ),
        (
            "\ncoroutine.yield()",
            FenceError,
            "attempt to yield from outside a coroutine",
        ),
        (
            "\nlocal x = json.decode({})",
            FenceError,
            "bad argument #1 to 'json.decode' (string expected, got table)",
        ),
        (
            "\nrequire('broken')",
            BadNode,
            "lib/broken.lua:2: unexpected symbol near '='",
        ),
    ] {
        let error = bench.fails(lua, kind, "");
        assert_eq!(
            (error.message(), error.line()),
            (message, Some(FIRST_LINE + 1))
        );
        assert_eq!(error.callers().count(), 0);
    }
    bench.gives(
        "local _, e = pcall(call, 'gone') result = {e.kind, e.slug, e.line, '!' .. e, (e:find('one'))}",
        r#"["not_found", "n", 10, "!gone", 2]"#,
    );
    bench.fails("require('circle')", FenceError, "requires itself");
}

#[test]
fn a_kept_module_sees_each_calls_own_globals_and_holds_none() {
    let bench = Bench::new();
    for _ in 0..3 {
        bench.gives("marks = 4; require('marker'); result = marks", "5");
    }
    let heap = |lua| bench.run_as(Form::Tree, lua).unwrap().as_float().unwrap();
    let measure = "collectgarbage() result = collectgarbage('count')";
    let before = heap(measure);
    bench.gives(
        "large = ('x'):rep(1 << 20); result = require('tally')()",
        "1",
    );
    assert!(heap(measure) < before + 100.0);
}

#[test]
fn a_librarys_copy_is_whole_and_its_own_whenever_the_collector_runs() {
    let lua = "
        collectgarbage('incremental', 1, 400, 1)
        local count = 0
        for _, name in ipairs {'str', 'list', 'dict', 'math', 'table', 'string', 'json'} do
          local library = _G[name]
          for at = 1, 100 do library['added' .. at] = {at} end
          for key, value in pairs(library) do
            assert(library[key] == value)
            if type(value) == 'table' then count = count + 1 end
          end
        end
        result = {count, str.upper('a'), math.floor(1.5)}";
    Bench::new().gives(lua, r#"[700, "A", 1]"#);
}

#[test]
fn nothing_outlives_a_call() {
    let lua = "
        result = {leaked == nil, ('').shout == nil, json.x == nil, require('tally')(), require('tally')(),
                  ('a'):upper(), collectgarbage('isrunning'), (pcall(function() getmetatable('').x.y = 1 end))}
        function string.shout(text) return text .. '!' end
        string.upper, json.x, _G.leaked = string.shout, 1, 1
        load('leaked = 2')()
        result[#result + 1] = ('a'):shout() .. ('a'):upper() .. leaked";
    let bench = Bench::new();
    bench.gives("collectgarbage('stop') result = 1", "1");
    bench.gives(
        lua,
        r#"[true, true, true, 1, 2, "A", true, false, "a!a!2"]"#,
    );

    let seeded = bench.run("math.randomseed(1) math.random(0) result = math.random(0)");
    bench
        .run("math.randomseed(1) result = math.random(0)")
        .unwrap();
    assert_ne!(bench.run_as(Form::Tree, "result = math.random(0)"), seeded);
}

#[test]
fn globals_behave_as_in_plain_lua() {
    let bench = Bench::new();
    bench.gives(
        "setmetatable(_G, {__index = function(_, name) error(name) end})
         result = {type(math.pi), (pcall(function() return absent end))}",
        r#"["number", false]"#,
    );
    bench.gives(
        "result = {select(2, coroutine.running()), coroutine.isyieldable(), load('return x', 'n', 't', {x = 1})(),
                   load(string.dump(function() end)) == nil, require('json') == json, add(1, 2)}",
        "[true, false, 1, true, true, 3]",
    );
}

#[test]
fn a_fence_reaches_its_host_from_anywhere_but_a_callback_from_c() {
    let bench = Bench::new();
    bench.gives(
        "result = {peek('a', 'b'), poke('a', 'b', 'c', {op = 'append'}), poke(':b', 'c'), context.registry:exists('n')}",
        r#"["a:b", ["a:b", "c", {"op": "append"}], [":b", "c", null], true]"#,
    );
    bench.gives(
        "local inner = coroutine.wrap(function(a) time.sleep(0.001) coroutine.yield(call('echo', {value = a})) end)
         result = {coroutine.resume(coroutine.create(function(a) return pcall(inner, a) end), 7)}",
        "[true, true, 7]",
    );
    bench.fails(
        "table.sort({1, 2}, function() peek('a:b') end)",
        FenceError,
        "`peek` has to wait",
    );
    let nested = "table.sort({1, 2}, function() coroutine.wrap(time.sleep)(1) end)";
    bench.fails(nested, FenceError, "`time.sleep` has to wait");
}

#[test]
fn each_print_is_one_line_of_the_logs() {
    let bench = Bench::new();
    bench
        .run_as(Form::Tree, "print(1, nil, 'a') print() result = 1")
        .unwrap();
    assert_eq!(bench.logs.take(), ["1\tnil\ta", ""]);
}

#[test]
fn a_stopped_fence_leaves_the_engine_usable() {
    let mut bench = Bench::new();
    bench.fails(
        "pcall(string.rep, 'x', 1 << 30) result = 1",
        Limit,
        "64 MiB",
    );
    bench.timeout = Duration::from_millis(50);
    for lua in ["\nwhile true do end", "\ntime.sleep(60)"] {
        let error = bench.run_as(Form::Tree, lua).unwrap_err();
        assert_eq!(error.kind(), Timeout);
    }
    bench.timeout = Duration::from_secs(60);
    bench.gives("result = 1", "1");
}

/// Puts tables through growth, removal, `#` (which moves an array's limit), collection and new
/// metatables, and lists what `next` then finds in each.
const CHURN: &str = r#"
    math.randomseed(seed)
    local values = { true, false, -7, 1 << 62, 0.5, "", "short", ("long"):rep(20) }
    result = {}
    for round = 1, 20 do
      local is_marked = round % 3 == 0
      local churned = is_marked and setmetatable(object(), {}) or {}
      for _ = 1, math.random(0, 200) do
        local value, move = values[math.random(#values)], math.random(with_names and 7 or 5)
        if move <= 2 then churned[#churned + 1] = value
        elseif move == 3 then churned[#churned] = nil
        elseif move <= 5 then churned[math.random(40)] = move == 4 and value or nil
        else churned[("k"):rep(math.random(38, 44))] = move == 6 and value or nil end
      end
      collectgarbage("step")
      local seen = ""
      for key, value in next, churned do
        seen = seen .. key .. "=" .. (type(value) == "string" and '"' .. value .. '"' or tostring(value)) .. "\n"
      end
      result[round] = { churned = churned, seen = seen, is_marked = is_marked }
    end
"#;

const ROW_KEYS: [&str; 7] = [
    "",
    "a",
    "ab",
    "name",
    "names",
    "a longer key than most",
    "q\"é",
];

proptest! {
    #![proptest_config(generate::config(128))]

    #[test]
    fn a_table_is_read_as_next_reads_it(seed: u32, with_names: bool) {
        let result = Bench::new().run(&format!("local seed, with_names = {seed}, {with_names} {CHURN}")).unwrap();
        for pair in result.as_list().unwrap() {
            let read = match pair.get("churned").unwrap() {
                Value::List(items) => {
                    let present = (1..).zip(items).filter(|(_, item)| **item != Value::Null);
                    present.map(|(key, item): (usize, _)| (key.to_string(), item.to_string())).collect()
                }
                other => other.as_map().unwrap().iter().map(|(key, item)| (key.to_owned(), item.to_string())).collect(),
            };
            let mut read: Vec<(String, String)> = read;
            read.sort();
            let seen = pair.get("seen").unwrap().as_str().unwrap().lines();
            let mut seen: Vec<_> = seen.filter_map(|line| line.split_once('=')).map(|(key, item)| (key.to_owned(), item.to_owned())).collect();
            seen.sort();
            prop_assert_eq!(read, seen);
            if pair.get("is_marked") == Some(&Value::Bool(true)) {
                prop_assert!(pair.get("churned").unwrap().as_map().is_some());
            }
        }
    }

    #[test]
    fn rows_keep_their_own_keys_whichever_they_share(
        rows in prop::collection::vec(prop::collection::vec((0..ROW_KEYS.len(), any::<bool>()), 0..6), 0..40),
    ) {
        let mut code = "result = {}".to_owned();
        let mut expected = Vec::new();
        for (number, changes) in rows.iter().enumerate() {
            code += "\nrow = object() result[#result + 1] = row";
            let mut row = std::collections::BTreeMap::new();
            for &(key, is_set) in changes {
                let (key, text) = (ROW_KEYS[key], "v".repeat(number));
                if is_set {
                    code += &format!(" row[{key:?}] = {text:?}");
                    row.insert(key, text);
                } else {
                    code += &format!(" row[{key:?}] = nil");
                    row.remove(key);
                }
            }
            expected.push(row.into_iter().collect::<Map>());
        }
        Bench::new().gives(&code, &Value::from(expected).to_string());
    }

    #[test]
    fn any_value_passes_through_unchanged(value in generate::value()) {
        let mut bench = Bench::new();
        bench.config = map! {"list" => vec![value.clone()]};
        prop_assert_eq!(bench.run("result = config.list[1]"), Ok(value.clone()));
        prop_assert_eq!(bench.run("result = json.decode(json.encode(config.list[1]))"), Ok(value));
    }
}
