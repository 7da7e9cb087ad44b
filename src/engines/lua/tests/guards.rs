//! Where a guard does the work, the outcome is what plain Lua's would be.

use super::*;

/// Describes what the expression gives or raises, and what it did to `list`.
const HARNESS: &str = r#"
    local items = {"a", "b", "c", "d"}
    local list = setmetatable({}, {__index = items, __newindex = items, __len = function() return #items end})
    local function range(count) local all = {} for at = 1, count do all[at] = count - at end return all end
    local outcome = table.pack(pcall(function() return (function(...) return ... end)(EXPRESSION) end))
    for at = 1, outcome.n do
      outcome[at] = type(outcome[at]) == "table" and "a table" or tostring(outcome[at]):gsub("n.md:%d+:", "here:")
    end
    for at = -1, 8 do outcome[#outcome + 1] = items[at] or "-" end
    result = table.concat(outcome, " ")
"#;

fn assert_as_in_plain_lua(bench: &Bench, expression: &str) {
    let text = HARNESS.replace("EXPRESSION", expression);
    let plain = mlua::Lua::new();
    plain.load(&text).set_name("=n.md").exec().unwrap();
    let expected: String = plain.globals().get("result").unwrap();
    assert_eq!(
        bench.run_as(Form::Tree, &text),
        Ok(expected.into()),
        "{expression}"
    );
}

#[test]
fn the_table_library_is_luas_at_every_position() {
    let bench = Bench::new();
    let places = [
        "-1",
        "0",
        "1",
        "'2'",
        "4.0",
        "5",
        "6",
        "1.5",
        "nil",
        "math.mininteger",
    ];
    for first in places {
        assert_as_in_plain_lua(&bench, &format!("table.insert(list, {first}, 'x')"));
        assert_as_in_plain_lua(&bench, &format!("table.remove(list, {first})"));
        for second in places {
            for call in [
                format!("table.concat(list, ',', {first}, {second})"),
                format!("table.unpack(list, {first}, {second})"),
                format!("table.move(list, {first}, 3, {second})"),
            ] {
                assert_as_in_plain_lua(&bench, &call);
            }
        }
    }
}

#[test]
fn large_arguments_give_luas_results() {
    let bench = Bench::new();
    for expression in [
        "table.concat(range(40000), ',')",
        "table.remove(range(200000), 1)",
        "table.move(range(200000), 1, 200000, 2)[200001]",
        "table.move(list, 1, 2, math.maxinteger)",
        "(function(all) table.sort(all) return all[1], all[20000] end)(range(20000))",
        "table.sort(list)",
        "('ab'):rep(3, ','), (''):rep(9), (''):rep(3, '-'), ('x'):rep(-1)",
        "('x'):rep(2, {})",
        "('word '):rep(9000):gsub('%w+', setmetatable({}, {__index = function(_, key) return #key end}))",
        "('word '):rep(9000):find('(%w+) (%d')",
        "('word '):rep(9000):find('(%w+) (%a')",
        "('word '):rep(9000):match('()(%w+) $')",
        "('a'):rep(9000):find(('a'):rep(900) .. 'b', 1, true)",
        "string.find(nil, 'a')",
        "string.gsub('a', 'a', true)",
        "math.max(1, 2.5), string.format('%s %q', 1, 'a'), utf8.char(233)",
    ] {
        assert_as_in_plain_lua(&bench, expression);
    }
}

#[test]
fn dates_are_luas() {
    let bench = Bench::new();
    for expression in [
        "os.date('!%Y-%m-%d %H', 86400), os.date('!*t', 0).year, #os.date(('%Y'):rep(9000))",
        "os.date(nil, 0), os.date(7, '0'), type(os.date()), math.type(os.time())",
        "os.date('%Q')",
        "os.date('%Y', 1.5)",
        "os.date({})",
        "(function(date) return os.time(date), date.month, date.yday end){year = 2020, month = 1, day = 40}",
        "os.time(setmetatable({day = 2}, {__index = {year = 2001, month = 2}}))",
        "select(2, pcall(os.time, {year = 2020})):match('field.*')",
        "select(2, pcall(os.time, 1)):match('table expected.*')",
    ] {
        assert_as_in_plain_lua(&bench, expression);
    }
}

#[test]
fn coroutines_and_metatables_are_luas() {
    let bench = Bench::new();
    let closing = "local _ <close> = setmetatable({}, {__close = function() items[1] = 'closed' error('late') end})";
    for expression in [
        "coroutine.resume(coroutine.create(function(...) return coroutine.yield(...) end), 1, nil, 3)",
        "coroutine.resume(coroutine.running())",
        "coroutine.resume(1)",
        "coroutine.close(coroutine.running())",
        "coroutine.close(coroutine.create(print))",
        "coroutine.wrap(function() return coroutine.isyieldable(), select(2, coroutine.running()) end)()",
        "(function(f) f() f() end)(coroutine.wrap(function() end))",
        "(function(f) pcall(f) f() end)(coroutine.wrap(error))",
        "(function(c) coroutine.resume(c) return coroutine.resume(c) end)(coroutine.create(error))",
        &format!("coroutine.wrap(function() {closing} error('early') end)()"),
        &format!(
            "(function(c) coroutine.resume(c) return coroutine.close(c) end)\
             (coroutine.create(function() {closing} coroutine.yield() end))"
        ),
        "xpcall(error, function(raised) return raised .. '!' end, 'x')",
        "setmetatable(setmetatable({}, {__metatable = 1}), {})",
        "setmetatable({}, 1)",
        "getmetatable()",
        "load(coroutine.wrap(function() coroutine.yield('return ') coroutine.yield('1') end))()",
        "load('x =', '=name')",
    ] {
        assert_as_in_plain_lua(&bench, expression);
    }
}

#[test]
fn a_plain_format_gives_what_luas_own_does() {
    // A `%%` leaves the whole of it to Lua.
    let lua = r#"
        local values = {"", "a\0b", "12", ("x"):rep(300), 7, math.mininteger, 3.0, 2.5, true, n = 10}
        for _, template in ipairs {"%s", "%d", "<%s|%d>", "%5s", "%"} do
          for at = 1, values.n do
            local worked, text = pcall(string.format, template, values[at], 1)
            local also, own = pcall(string.format, "%%" .. template, values[at], 1)
            assert(worked == also and (worked and "%" or "") .. text == own, template .. at)
          end
        end
        result = ("%s=%d"):format("a", -1)"#;
    Bench::new().gives(lua, r#""a=-1""#);
}

#[test]
fn integers_become_the_text_that_the_c_library_gives() {
    let lua =
        "for _, number in ipairs {0, 9, 10, -1, -10, 999, math.maxinteger, math.mininteger} do
          assert('' .. number == ('%1d'):format(number), number)
        end
        result = tostring(-120) .. 7";
    Bench::new().gives(lua, r#""-1207""#);
}
