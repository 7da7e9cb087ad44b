//! A call of a fence that only computes takes a shorter way, and no fence can tell.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::rig::*;

/// Values that pass from one VM to another as they are.
const PLAIN: &[&str] = &[
    "1",
    "-0.0",
    "2.0",
    "math.mininteger",
    "true",
    "false",
    "''",
    "'7'",
    "'true'",
    "'é\\0\\n'",
    "{}",
    "object()",
    "array()",
    "json.decode('{\"a\": {}, \"b\": []}')",
    "('x'):rep(100)",
];

/// Values that the contract converts or refuses.
const OTHERS: &[&str] = &[
    "nil",
    "null",
    "0/0",
    "'\\xff'",
    "type",
    "{1, nil, 3}",
    "{[10] = 1}",
    "{1, a = 2}",
    "{[true] = 1}",
    "{['é'] = 1}",
    "object({1})",
    "array({a = 1})",
    "time.parse('2026-01-05')",
    "json.decode('{\"a\": null}')",
    "setmetatable({1}, {__index = table})",
    "('x'):rep(50000)",
    "setmetatable(object(), {})",
    "(function() local t = {} t.t = t return t end)()",
    "(function() local t = {} return {t, t} end)()",
    "(function() local t = {} for _ = 1, 300 do t = {t} end return t end)()",
];

const KEYS: &[&str] = &[
    "a",
    "b",
    "c",
    "text",
    "count",
    "flag",
    "nested",
    "none",
    "get",
    "nested.count",
    "Upper",
];

const CONFIG: &str = "## config\n\n```yaml\ntext: word\ncount: 3\nflag: true\n\
                      nested: {count: 1}\nnone: null\nday: 2026-01-05\n```\n\n";

/// What a callee may do before it sets its result.
const PURE_STEPS: &[&str] = &[
    "config.text = nil",
    "config.seen = {left_by_caller, math.left_by_caller, require('counter').count}",
    "left_by_callee, math.left_by_callee = 1, 2",
    "require('counter').count = 9 config.counter = require('counter')",
    "config.got = {config.get('none', 1), config.get('absent', 2), config.get('get')}",
    "config.context = {context.slug, context.mode, context.request}",
    "for _, value in pairs(config) do if type(value) == 'table' then pcall(rawset, value, 'x', 1) end end",
    "config.inner = coroutine.wrap(function() coroutine.yield(5) end)()",
];

const OTHER_STEPS: &[&str] = &[
    "print('once')",
    "state.incr('runs')",
    "config.caught = pcall(state.incr, 'runs')",
    "config.inner = call('leaf', {count = 2})",
    "time.sleep(0.001)",
    "error('failed')",
    "do return end",
    "result = config.get('none') do return end",
    "local all = {} for at = 1, math.huge do all[at] = ('x'):rep(1000000) end",
];

/// An option keeps a call from being direct, and this one changes nothing else.
const CALLER: &str = "
    local function describe(value)
      if type(value) ~= 'table' then return math.type(value) or type(value) end
      local parts = {}
      for key, part in pairs(value) do parts[#parts + 1] = key .. ':' .. describe(part) end
      table.sort(parts)
      return '{' .. table.concat(parts, ',') .. '}'
    end
    left_by_caller, math.left_by_caller, require('counter').count = 1, 2, 3
    state.set('runs', 0)
    local given = PARAMETERS
    given._format = config.option
    -- A caller that has used up its time slice makes no direct call, and a wait starts a new one.
    time.sleep(0.001)
    local ok, value = pcall(call, config.callee, given)
    result = {ok, json.encode({value}), describe(value), state.get('runs'), require('counter').count,
              left_by_callee or false, math.left_by_callee or false,
              type(given.a) == 'table' and rawget(given.a, 'x') or false}";

fn table(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let entry = (select(KEYS), value).prop_map(|(key, value)| format!("['{key}'] = {value}"));
    vec(entry, 0..3).prop_map(|entries| format!("{{{}}}", entries.join(", ")))
}

fn value() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![6 => select(PLAIN), 1 => select(OTHERS)].prop_map(String::from);
    leaf.prop_recursive(3, 8, 3, |inner| {
        let list = vec(inner.clone(), 0..4).prop_map(|items| format!("{{{}}}", items.join(", ")));
        prop_oneof![list, table(inner)]
    })
}

fn callee() -> impl Strategy<Value = String> {
    let step = prop_oneof![5 => select(PURE_STEPS), 1 => select(OTHER_STEPS)];
    let result = prop_oneof![
        value(),
        Just("config".into()),
        Just("json.encode(config)".into())
    ];
    (vec(step, 0..3), result)
        .prop_map(|(steps, result)| format!("{}\nresult = {result}", steps.join("\n")))
}

#[test]
fn generated_direct_calls_give_what_ordinary_ones_do() {
    let project = Project::new();
    project.file("nodes/lib/counter.lua", "return {count = 0}");
    project.node("leaf", fetch("lua", "result = config.count"));
    let server = project.serve("--threads 1 --memory 8MB");
    let runner = &mut TestRunner::deterministic();
    let (callees, parameters) = (callee(), table(value()));
    let mut successes = 0;
    for n in 0..400 {
        let code = callees.new_tree(runner).unwrap().current();
        let given = parameters.new_tree(runner).unwrap().current();
        let (callee, caller) = (format!("callee{n}"), format!("caller{n}"));
        project.node(&callee, [CONFIG, &fetch("lua", &code)].concat());
        project.node(&caller, fetch("lua", &CALLER.replace("PARAMETERS", &given)));
        let direct = server.call(&caller, json!({"callee": callee}));
        let ordinary = server.call(&caller, json!({"callee": callee, "option": "json"}));
        assert_eq!(direct.json(), ordinary.json(), "{given}\n{code}");
        successes += usize::from(direct.data()[0] == true);
    }
    assert!(successes > 200, "{successes}");
}

#[test]
fn a_callee_that_only_computes_keeps_its_rules_and_limits() {
    let project = Project::new();
    let caller = "local ok, value = pcall(call, config.callee, {n = 'x'})
                  result = ok and value or value.kind";
    project.node("caller", fetch("lua", caller));
    let server = project.serve("--threads 1");
    let outcome = |slug: &str, node: String| {
        project.node(slug, node);
        server.call("caller", json!({"callee": slug})).data()
    };
    let echo = "result = config.n";
    assert_eq!(outcome("edited", fetch("lua", echo)), "x");
    let declared = fetch_under("params: {n: {type: integer}}", "lua", echo);
    assert_eq!(outcome("declared", declared), "bad_request");
    let late = fetch("lua[timeout=0.05]", "while true do end");
    assert_eq!(outcome("late", late), "timeout");
    let slow = "local start = os.clock() repeat until os.clock() > start + 0.05 result = 1";
    assert_eq!(outcome("slow", fetch("lua", slow)), 1);
    assert_eq!(outcome("edited", fetch("lua", "result = 2")), 2);
    let cached = fetch("lua[cache=60]", "result = crypto.uuid()");
    let first = outcome("cached", cached);
    assert_eq!(
        server.call("caller", json!({"callee": "cached"})).data(),
        first
    );
}

#[test]
fn an_endless_loop_of_direct_calls_stops_at_its_deadline() {
    let project = Project::new();
    project.node("leaf", fetch("lua", "result = 1"));
    project.node("n", fetch("lua", "while true do pcall(call, 'leaf') end"));
    let server = project.serve("--threads 1 --timeout 0.8");
    server.call("n", json!({})).error("timeout");
    assert_eq!(server.call("leaf", json!({})).data(), 1);
}

#[test]
fn a_parameter_replaces_any_of_many_defaults() {
    let project = Project::new();
    let defaults: String = (0..70).map(|at| format!("k{at}: {at}\n")).collect();
    let config = format!("## config\n```yaml\n{defaults}none: null\n```\n");
    project.node("echo", config + &fetch("lua", "result = config"));
    let code = "for _ = 1, 3 do result = call('echo', {k1 = -1, k69 = -2, none = 3, new = 4}) end";
    project.node("n", fetch("lua", code));
    let mut expected: Value = (0..70).map(|at| (format!("k{at}"), at)).collect();
    for (key, value) in [("k1", -1), ("k69", -2), ("none", 3), ("new", 4)] {
        expected[key] = value.into();
    }
    assert_eq!(project.json("call n").data(), expected);
}

#[test]
fn a_trace_has_each_call_once() {
    let project = Project::new();
    project.node("pure", fetch("lua", "result = 1"));
    project.node("impure", fetch("lua", "result = call('pure')"));
    let code = "call('pure') call('pure') result = call('impure')";
    project.node("n", fetch("lua", code));
    let trace = project.json("call n --trace").field("trace");
    let children = trace["children"].as_array().unwrap();
    let names: Vec<_> = children.iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["pure", "pure", "impure"]);
    assert_eq!(children[1]["children"], json!([]));
    assert_eq!(children[2]["children"][0]["name"], "pure");
}
