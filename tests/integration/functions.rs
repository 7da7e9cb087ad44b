//! The functions that both languages get from one table, and Lua's globals.

use crate::rig::*;

#[test]
fn both_languages_refuse_a_wrong_argument_in_the_same_words() {
    let project = Project::new();
    for (code, words) in [
        (
            "state.set('k', 1, -1)",
            "`state.set` needs 0 or more for `seconds`, not -1",
        ),
        (
            "db.record('t', 'warm')",
            "`db.record` needs a number for `number`, not a string",
        ),
        ("call('n', 5)", "`call` needs a map for `params`, not 5"),
        ("runs.get()", "`runs.get` needs a string for `id`, not null"),
    ] {
        for language in ["lua", "python"] {
            project.node("n", fetch(language, code));
            let error = project.json("call n").error("fence_error");
            assert_eq!(
                (&error["message"], &error["line"]),
                (&json!(words), &json!(3))
            );
        }
    }
}

#[test]
fn python_takes_keywords_and_defaults() {
    let project = Project::new();
    let code = "poke('n', 'config.a', 2, op='increment')
state.set(key='k', value=[1], seconds=60)
result = [peek('n', path='config.a'), call('echo', target='t'), state.get('k'),
          state.get('x', default=len) is len, db.get('x', 5), db.sql('select :text as t', text='a')]";
    project
        .node(
            "n",
            fetch("python", code) + "## config\n```yaml\na: 1\n```\n",
        )
        .node("echo", fetch("lua", "result = config.target"))
        .node("slip", fetch("python", "state.set('k', 1, second=5)"));
    let expected = json!([3, "t", [1], true, 5, [{"t": "a"}]]);
    assert_eq!(project.json("call n").data(), expected);
    project
        .json("call slip")
        .has("`second`")
        .error("fence_error");
}

#[test]
fn a_global_that_is_set_to_nil_is_nil_for_that_call_alone() {
    let project = Project::new();
    let code = "local type, used = type, {url.encode, context.slug, string.rep}
        url, context, string = config.url, nil, nil
        list, db, next = nil, nil, config.next
        peek = 1
        peek = nil
        load('time, print = nil')()
        _G.state = nil
        local left = {}
        for _, name in ipairs({'url', 'context', 'string', 'list', 'db', 'next', 'peek', 'time', 'print', 'state', 'json'}) do
          left[#left + 1] = _G[name] ~= nil and name or nil
        end
        for name in pairs(_G) do
          left[#left + 1] = (name == 'list' or name == 'next') and name or nil
        end
        result = left";
    let whole = "result = {type(url), type(list), type(next), type(peek), type(state)}";
    project
        .node("n", fetch("lua", code))
        .node("whole", fetch("lua", whole))
        .node("null", fetch("lua", "next = nil result = state.get('x')"));
    let server = project.serve("--threads 1");
    for _ in 0..2 {
        assert_eq!(server.call("n", json!({})).data(), json!(["json"]));
        let types = json!(["table", "table", "function", "function", "table"]);
        assert_eq!(server.call("whole", json!({})).data(), types);
        assert_eq!(server.call("null", json!({})).data(), Value::Null);
    }
}

#[test]
fn a_variable_is_masked_everywhere_but_in_results() {
    const TOKEN: &str = "123456:long-secret";
    let project = Project::new();
    let code = "local path = '/bot' .. env.get('BOT') print('trying ' .. url.encode(path))
        error(env.get('ROOM') .. ' got nothing from ' .. path)";
    let tell = "result = state.set('told', config)";
    project
        .node("n", fetch_under("keep: 5\nalert: tell", "lua", code))
        .node("tell", fetch("lua", tell))
        .node("told", fetch("lua", "result = state.get('told')"))
        .node(
            "plain",
            fetch_under("keep: 5", "lua", "result = env.get('BOT')"),
        );
    let command = project.command("serve --allow-env BOT --allow-env ROOM");
    let mut server = command.env("BOT", TOKEN).env("ROOM", "cellar").serve();
    let reply = server.call("n", json!({})).body;
    let alert = eventually("the alert", || {
        Some(server.call("told", json!({})).data()).filter(Value::is_object)
    });
    let runs = server.get("/api/runs?slug=n").body;
    for text in [reply, alert.to_string(), runs, server.get("/view/n").body] {
        assert!(text.contains("cellar got nothing from /bot***"), "{text}");
        assert!(!text.contains("long-secret"), "{text}");
    }
    assert_eq!(server.call("plain", json!({})).data(), TOKEN);
    assert_eq!(server.runs("slug=plain")[0]["data"], TOKEN);
    assert!(!server.stop(Signal::TERM).stderr.contains("long-secret"));
}

#[test]
fn check_names_a_function_that_a_library_lacks() {
    let project = Project::new();
    let own = "local db = {fetch = print} function state.all() end result = db.fetch(state.all())";
    project
        .node("lua", fetch("lua", "result = runs.allert('k')"))
        .node("python", fetch("python", "result = db.recrod('k', 1)"))
        .node("own", fetch("lua", own));
    let run = project.run("check --format json").failure();
    let run = run.stdout_has("did you mean `alert`");
    assert!(
        !run.stdout_has("did you mean `record`")
            .stdout
            .contains("\"own\"")
    );
}

#[test]
fn a_tool_is_read_only_if_it_names_only_functions_that_read() {
    let project = Project::new();
    let cases = [
        (
            "lua",
            "result = {db.get('k'), context.registry.list()}",
            true,
        ),
        ("lua", "result = db.set('k', 1)", false),
        ("lua", "local d = db result = d.set('k', 1)", false),
        ("lua", "result = db.sql(config.text)", false),
        ("lua", "result = _ENV[config.name]()", false),
        ("lua[safe=true]", "result = execute('other')", false),
    ];
    for (number, (info, code, _)) in cases.iter().enumerate() {
        project.node(&format!("n{number}"), fetch(info, code));
    }
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let tools = project.serve("").post("/mcp", list).field("result")["tools"].take();
    for (number, (_, code, only_reads)) in cases.iter().enumerate() {
        assert_eq!(
            tools[number]["annotations"]["readOnlyHint"], *only_reads,
            "{code}"
        );
    }
}

#[test]
fn cutting_a_long_error_leaves_no_half_of_a_secret() {
    let project = Project::new();
    let code = "error(('word '):rep(3274) .. env.get('BOT'), 0)";
    project.node("n", fetch("lua", code));
    let command = project.command("call n --allow-env BOT");
    let reply = command.env("BOT", "hush-0123456789-0123456789").json();
    assert!(!reply.has("word [cut]").body.contains("hush"));
}
