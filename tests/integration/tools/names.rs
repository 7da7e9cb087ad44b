//! What `check` finds of slips of names in Lua.

use std::fs;

use crate::rig::*;

/// The messages of the errors and of the warnings that are about names.
fn findings(project: &Project, slugs: &str) -> [Vec<String>; 2] {
    let report = project.json(&format!("check {slugs}"));
    ["errors", "warnings"].map(|kind| {
        let found = report.field(kind);
        let messages = found.as_array().unwrap().iter();
        let messages = messages.map(|it| it["message"].as_str().unwrap().to_owned());
        messages
            .filter(|it| it.contains("nothing defines") || it.contains("has no function"))
            .collect()
    })
}

fn counts(code: &str) -> [usize; 2] {
    let project = Project::new();
    project.node("n", fetch("lua", code));
    findings(&project, "").map(|found| found.len())
}

#[test]
fn a_slip_is_an_error_with_its_line_and_the_nearest_name() {
    for (code, nearest) in [
        ("result = jsn.decode('1')", "json"),
        ("runs.allert('a')", "alert"),
        ("result = string.uper 'a'", "upper"),
        ("local total = {} totl[1] = 2", "total"),
        ("pcall(http.gett, 'x')", "get"),
        ("result = list.map({'a'}, str.strp)", "strip"),
        ("local upper = string.uper", "upper"),
        ("result = context.registry.lst()", "list"),
        ("result = unpack({1})", "table.unpack"),
    ] {
        let project = Project::new();
        project.node("n", fetch("lua", &format!("-- nope.nope()\n{code}")));
        let errors = project.json("check").field("errors");
        assert_eq!(errors[0]["line"], 4, "{code}");
        assert_eq!(errors[0]["hint"], format!("did you mean `{nearest}`?"));
    }
}

#[test]
fn a_hint_says_whether_a_name_is_out_of_scope_or_not_in_the_sandbox() {
    let project = Project::new();
    for (code, hint) in [
        ("io.read()", "the sandbox has no `io`"),
        ("f() local f", "below its declaration"),
    ] {
        project.node("n", fetch("lua", code));
        project.run("check").failure().stdout_has(hint);
    }
}

#[test]
fn a_suite_may_name_the_urls_that_it_mocks() {
    let (project, code) = (
        Project::new(),
        "mock.http('https://chat.example/*', {}) result = 1",
    );
    project.node("a", fetch_under("type: test", "lua", code));
    project.node("b", format!("## test\n```lua[execute=true]\n{code}\n```\n"));
    assert_eq!(project.json("check").field("warnings"), json!([]));
}

#[test]
fn locals_count_only_where_they_are_in_scope() {
    for code in [
        "later() local function later() end",
        "local function f(rows) end result = rows[1]",
        "if true then local t = {} end t:sort()",
        "result = {stats = stats.mean}",
        "function shop.open() end",
        "local function f(...) return ... end f(io.open)",
        "result = os.getenv('HOME')",
    ] {
        assert_eq!(counts(code), [1, 0], "{code}");
    }
}

#[test]
fn sound_code_has_no_finding() {
    let code = "
        local a <const>, b = {}, {} a.x = b.y
        function later() return early.x end early, other = {}, {} other.y = 1.5
        for i, row in ipairs(a) do row.n = i goto next ::next:: end
        function a:size(more, ...) return self.n + more.n end
        repeat local done = {} until done.yes == nil
        local url = 'x' url:upper() time = {now2 = print} time.now2()
        function string.trim(s) return s end string.trim('a') str.twice = print str.twice()
        local unpack = unpack or table.unpack unpack(a)
        result = {config.x, context.registry.list(), graph.config, object(), math.pi, 'no.pe()'}";
    assert_eq!(counts(code), [0, 0]);
}

#[test]
fn a_name_that_may_exist_is_only_a_warning() {
    for code in [
        "if extras then extras.count() end",
        "result = type(extras) == 'table' and extras[1]",
        "if table.getn then table.getn({}) end",
        "_G['ex' .. 'tras'] = {} extras.n = 1",
        "local count = table.getn if count then count({}) end",
        "load('extras = {}')() extras.n = 1",
        "local _ENV = {extras = {}} extras.n = 1",
        "for name, f in pairs({}) do str[name] = f end str.added()",
    ] {
        assert_eq!(counts(code), [0, 1], "{code}");
    }
}

#[test]
fn modules_are_checked_and_share_globals_with_their_fences() {
    let project = Project::new();
    project.file("nodes/lib/a.lua", "require('b')\nreturn from_fence.x");
    project.file("nodes/lib/b.lua", "from_module = {}");
    project.file(
        "nodes/lib/deep/unused.lua",
        "from_module.x = 1\nreturn jsn.encode(1)",
    );
    project.node(
        "n",
        fetch("lua", "from_fence = {} require('a') result = from_module.x"),
    );
    assert_eq!(findings(&project, "n").concat(), [""; 0]);
    let slip = "lib/deep/unused.lua:2: nothing defines the global `jsn`";
    assert_eq!(findings(&project, "")[0], [slip]);
    project.file("nodes/lib/b.lua", "from_module = lst.map({}, print)");
    assert_eq!(findings(&project, "n")[0].len(), 1);
}

#[test]
fn the_projects_own_lua_has_no_slip() {
    let (project, root) = (Project::new(), env!("CARGO_MANIFEST_DIR"));
    for entry in fs::read_dir(format!("{root}/lua-stdlib"))
        .unwrap()
        .flatten()
    {
        if entry.path().is_file() {
            let path = format!("nodes/lib/own_{}", entry.file_name().display());
            project.file(&path, fs::read(entry.path()).unwrap());
        }
    }
    for folder in ["nodes".to_owned(), format!("{root}/benches/nodes")] {
        assert_eq!(
            findings(&project, &format!("--nodes '{folder}'"))[0],
            [""; 0]
        );
    }
}
