//! Calls share their globals, libraries and modules, and no fence can tell.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::rig::*;

/// Every generated module starts so.
const MODULE_START: &str = "
    local M = {name = ..., count = 0, items = {3, 1, 2}, nested = {deep = {}}, empty = {}}
    local hidden = {0}
    function M.bump() hidden = {hidden[1] + 1} return hidden[1] end
    function M.sees() return config.n, shared_name end
    function M.define(value) shared_name = value end
";

/// What a module may do as it loads, and still be kept. `OTHER` is an earlier module or a library.
const PURE_STEPS: &[&str] = &[
    "for at = 1, 40 do M.items[at] = at * 7 % 11 end",
    "for at = 1, 40 do M[string.format('key%d', at)] = {at} end",
    "M.floor, M.upper = math.floor(2.5), ('a'):upper()",
    "local math = math function M.extra() return math.added end",
    "M.seen = shared_name",
    "M.kind = type(M)",
    "M.other = require('OTHER')",
    "M.others_count = require('OTHER').count",
    "setmetatable(M.nested, {__index = M.items, __newindex = M.empty})",
    "setmetatable(M.empty, {__mode = 'k'})",
    "for word in ('a b'):gmatch('%a') do M[word] = word end",
    "M.long = ('x'):rep(5000):gsub('x', 'yz'):len()",
    "M.bump()",
];

/// What makes a module's value depend on the call, or reaches outside the module.
const IMPURE_STEPS: &[&str] = &[
    "M.n = config.n",
    "M.n = _G.config.n",
    "M.n = _ENV.config.n",
    "M.n = load('return config.n')()",
    "M.chance = math.random(0)",
    "M.n = (require('OTHER').sees or tostring)(1)",
    "local other = require('OTHER') M.bumped = other.bump and other.bump()",
    "require('OTHER').count = 50",
    "shared_name = (shared_name or 0) + 1",
    "math.added = (math.added or 0) + 1",
    "M.step = ('a b c d e f g h'):gmatch('%a')",
    "M.step = coroutine.wrap(function() for at = 1, 99 do coroutine.yield(at) end end)",
    "M.is_main = select(2, coroutine.running())",
    "assert(config.n % 3 > 0)",
];

/// What a fence may do. `M` is a module, which is required only then.
const FENCE_STEPS: &[&str] = &[
    "return (M)",
    "return M.bump(), M.bump()",
    "return M.sees()",
    "return M.step(), M.step()",
    "return M.extra()",
    "M.define(config.n)",
    "M.count = M.count + 1",
    "M.count, M.name = nil",
    "M.empty.first = config.n",
    "M.nested.through = config.n",
    "M.nested.deep[{}] = nil M.nested.deep = {config.n}",
    "for at = 1, 100 do M['new' .. at], M.items[at] = {at}, at end",
    "for key in next, M.nested do M.nested[key] = nil end",
    "M.items[2] = 'changed'",
    "rawset(M.items, 1, 9) rawset(M, 'raw', true)",
    "table.insert(M.items, 1, config.n)",
    "return table.remove(M.items, 1)",
    "table.sort(M.items)",
    "table.sort(M.items, function(a, b) return a > b end)",
    "table.move({7, 8}, 1, 2, 1, M.items)",
    "table.move(M.items, 1, 2, 2)",
    "setmetatable(M.items, {__index = function() return 5 end}) return M.items[1000]",
    "return getmetatable(M.items) ~= nil, M.nested[1]",
    "getmetatable(M.nested).__index = {4}",
    "getmetatable(M.nested).__mode = 'k' collectgarbage()",
    "return coroutine.wrap(function() return M.bump() end)()",
    "collectgarbage()",
    "collectgarbage('step')",
    "M.nested, M.items = {}, {} M.bump() for at = 1, 2000 * config.n do local _ = {at} end",
    "shared_name = config.n",
    "math.added = config.n",
    "math.floor = function() return 'mine' end",
    "string.upper = string.reverse",
    "string.format = nil",
    "type = function() return 'mine' end",
    "math = {floor = tostring}",
    "os = nil return os",
    "setmetatable(_G, {__index = function(_, name) return #name end})",
    "return os ~= nil, math.added, ('ab'):upper(), type(1), shared_name, undefined",
];

/// Defines `try`, which adds what a step gives, at any depth, to `result`.
const FENCE_START: &str = "
    math.randomseed(config.n)
    result = ''
    local kind, sort, concat = type, table.sort, table.concat
    local function show(value, depth)
      if kind(value) == 'function' then return 'function' end
      if kind(value) ~= 'table' then return tostring(value) end
      if rawget(value, 'charpattern') or depth > 6 then return 'table' end
      local entries = {}
      for key, item in next, value do entries[#entries + 1] = key .. '=' .. show(item, depth + 1) end
      sort(entries)
      return '{' .. concat(entries, ' ') .. '}'
    end
    local function try(step)
      local outcome = {pcall(step)}
      result = result .. (outcome[1] and show(outcome, 0) or 'failed') .. '\\n'
    end
";

const MODULES: usize = 3;

fn module(number: usize) -> impl Strategy<Value = String> {
    let step = prop_oneof![12 => select(PURE_STEPS), 1 => select(IMPURE_STEPS)];
    let with_other = (step, 0..=number).prop_map(|(step, other)| match other {
        0 => step.replace("OTHER", "utf8"),
        _ => step.replace("OTHER", &format!("m{}", other - 1)),
    });
    vec(with_other, 0..8).prop_map(|steps| format!("{MODULE_START}{}\nreturn M", steps.join("\n")))
}

fn fence() -> impl Strategy<Value = String> {
    let step = (select(FENCE_STEPS), 0..MODULES).prop_map(|(step, number)| {
        let body = step.replace('M', &format!("require('m{number}')"));
        format!("try(function() {body} end)\n")
    });
    vec(step, 0..6).prop_map(|steps| {
        let ends =
            (0..MODULES).map(|at| format!("try(function() return (require('m{at}')) end)\n"));
        [FENCE_START.into()]
            .into_iter()
            .chain(steps)
            .chain(ends)
            .collect()
    })
}

/// The reference is a new `lua5.4` process for each call, which can have kept nothing.
#[test]
fn generated_calls_give_what_they_would_in_a_new_interpreter() {
    require("lua5.4");
    let project = Project::new();
    let caller = "math.added, shared_name = 1, 2; pcall(function() require('m0').count = -1 end)
                  result = call(config.callee, {n = config.n})";
    project.node("caller", fetch("lua", caller));
    let server = project.serve("--threads 1");
    let runner = &mut TestRunner::deterministic();
    for round in 0..24 {
        // From the second round on, one module at a time is edited.
        let mut modules = String::new();
        for number in 0..MODULES {
            let file = format!("nodes/lib/m{number}.lua");
            if round == 0 || round % MODULES == number {
                project.file(&file, module(number).new_tree(runner).unwrap().current());
            }
            modules += &project.read(&file);
        }
        for n in 0..12 {
            let (slug, code) = (format!("f{round}-{n}"), fence().new_tree(runner));
            let code = code.unwrap().current();
            project.node(&slug, fetch("lua", &code));
            let script = format!(
                "package.path, config = 'nodes/lib/?.lua', {{n = {n}}} {code} io.write(result)"
            );
            let reference = project.program("lua5.4").arg("-").stdin(script.as_str());
            let expected = reference.run().success().stdout;
            let direct = server.call(&slug, json!({"n": n}));
            assert_eq!(direct.data(), expected, "{modules}\n{code}");
            let nested = server.call("caller", json!({"callee": slug, "n": n}));
            assert_eq!(nested.data(), expected, "{modules}\n{code}");
        }
    }
}

/// Serves the module `m`, and a node `n` that runs the text in its parameter `code`.
fn serve(module: &str, options: &str) -> (Project, Server) {
    let project = Project::new();
    project.file("nodes/lib/m.lua", module);
    project.node("n", fetch("lua", "result = assert(load(config.code))()"));
    let server = project.serve(&format!("--threads 1 {options}"));
    (project, server)
}

fn run(server: &Server, code: &str) -> Reply {
    server.call("n", json!({"code": code}))
}

/// Only an address can show that a module was kept: a table made anew would soon lie elsewhere.
fn is_kept(server: &Server) -> bool {
    let address = |_| run(server, "return tostring(require('m'))").data();
    let addresses: Vec<_> = (0..20).map(address).collect();
    addresses[8..].iter().all(|it| *it == addresses[8])
}

#[test]
fn a_pure_module_is_kept_again_after_each_edit() {
    let (project, server) = serve("", "");
    project.file("nodes/lib/base.lua", "return {count = 1}");
    let others = [
        "M.sum = json.decode('{\"a\": [1]}'), str.split('a b'), crypto.sha256('a'), object()",
        "M.day, M.get, M.json = time.parse('2026-01-05'), http.get, require('json')",
    ];
    for step in PURE_STEPS.iter().chain(&others) {
        let step = step.replace("OTHER", "base");
        project.file("nodes/lib/m.lua", format!("{MODULE_START}{step} return M"));
        assert!(is_kept(&server), "{step}");
    }
}

#[test]
fn a_module_that_uses_the_clock_chance_or_the_call_runs_for_each_call() {
    let (project, server) = serve("", "");
    for value in [
        "time.now().iso",
        "os.clock()",
        "crypto.uuid()",
        "crypto.random(8)",
        "state.incr('runs')",
        "#context.graph.config.code",
        "#graph.config.code",
    ] {
        project.file("nodes/lib/m.lua", format!("return {value}"));
        let code = |length| format!("return require('m'){}", " ".repeat(length));
        let values: Vec<_> = (0..6).map(|at| run(&server, &code(at)).data()).collect();
        assert!(values.windows(2).all(|it| it[0] != it[1]), "{value}");
    }
    project.file("nodes/lib/m.lua", "print('loading')");
    for _ in 0..3 {
        let logs = run(&server, "return require('m')").field("logs");
        assert_eq!(logs, json!(["loading"]));
    }
}

#[test]
fn a_module_that_appears_takes_the_place_of_a_library_or_of_an_error() {
    let module = "return {require('url').own or false, (pcall(require, 'later'))}";
    let (project, server) = serve(module, "");
    let both = || run(&server, "return {require('m'), require('url').own}").data();
    assert_eq!([both(), both()], [json!([[false, false]]), both()]);
    project.file("nodes/lib/url.lua", "return {own = 1}");
    project.file("nodes/lib/later.lua", "");
    assert_eq!(both(), json!([[1, true], 1]));
}

#[test]
fn the_shape_that_a_call_gives_a_kept_table_is_gone_afterwards() {
    let module = "return {plain = {}, map = object(), own = setmetatable({}, {})}";
    let (_project, server) = serve(module, "");
    let reshape = "local m = require('m')
        object(m.plain) object(m.own) array(setmetatable(m.map, {})) return m";
    for _ in 0..3 {
        let reshaped = json!({"plain": {}, "map": [], "own": {}});
        assert_eq!(run(&server, reshape).data(), reshaped);
        let original = json!({"plain": [], "map": {}, "own": []});
        assert_eq!(run(&server, "return require('m')").data(), original);
    }
}

/// `dict.items` once wrote to the metatable of any value, which made `getmetatable` give it away.
#[test]
fn the_sandboxs_own_metatables_are_as_before_in_the_next_call() {
    let (_project, server) = serve("", "");
    let each = "local seen = {}
        for _, value in ipairs({config, _G, object(), array(), time.parse(0), tabular.new({'a'})}) do";
    let tamper = "pcall(getmetatable(dict.items({})).__call, value)
        pcall(function() getmetatable(value).__index.left = 1 end) end return 1";
    let look = "seen[#seen + 1] = {type(getmetatable(value)), value.left} end
        return {seen, object(), time.parse(0) + 1}";
    let before = run(&server, &format!("{each} {look}")).data();
    assert_eq!(run(&server, &format!("{each} {tamper}")).data(), 1);
    assert_eq!(run(&server, &format!("{each} {look}")).data(), before);
}

#[test]
fn a_kept_module_counts_against_the_memory_of_the_calls_that_require_it() {
    let module = "local M = {} for at = 1, 1 << 19 do M[at] = at end return M";
    let (_project, server) = serve(module, "--memory 12MB");
    let hold = "local held = {} for at = 1, 80 do held[at] = ('x'):rep(100000) end return #held";
    assert!(is_kept(&server));
    assert_eq!(run(&server, hold).data(), 80);
    // The copy that undoes this write is as large as the module.
    let write = "local m = require('m') m[1] = 0 return m[1] + #('x'):rep(1000)";
    assert_eq!(run(&server, write).data(), 1000);
    assert_eq!(run(&server, "return require('m')[1]").data(), 1);
    run(&server, &format!("require('m') {hold}")).error("limit");
}
