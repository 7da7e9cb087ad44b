//! Users' SQL: `db.sql`, `db.migrate`, the `sql` fence and the command.

use crate::rig::*;

const ENDLESS: &str = "with recursive c(n) as (select 1 union all select n + 1 from c)";

#[track_caller]
fn sql(project: &Project, text: &str) -> Reply {
    project.command("sql").arg(text).json()
}

/// A server whose node `sql` runs its parameter `text`.
fn serve_sql(project: &Project, options: &str) -> Server {
    let code = "result = db.sql(config['text'], config.get('params'))";
    project.node("sql", fetch("python", code)).serve(options)
}

#[test]
fn parameters_are_bound_as_values() {
    let project = Project::new();
    let server = serve_sql(&project, "");
    let run = |text, params| server.call("sql", json!({"text": text, "params": params}));
    let row = run(
        "select ? a, ? b, ? c, ? d, ? a",
        json!([true, null, [1, {"k": 2}], "'; --", 1.0]),
    );
    let expected = json!([{"a": 1, "b": null, "c": "[1,{\"k\":2}]", "d": "'; --", "a:1": 1.0}]);
    assert_eq!(row.data(), expected);
    let script = "create table t (a); insert into t values (?), (?); select a + ? as n from t";
    assert_eq!(
        run(script, json!([1, 2, 10])).data(),
        json!([{"n": 11}, {"n": 12}])
    );
    assert_eq!(
        run("update t set a = :a; -- done", json!({"a": null})).data(),
        json!({"changed": 2})
    );
    assert_eq!(
        run("create index i on t (a)", json!([])).data(),
        json!({"changed": 0})
    );
    assert_eq!(
        run("select ?2; select ?1 as n", json!([5, 6])).data(),
        json!([{"n": 5}])
    );

    run("select :name", json!({"nam": 1}))
        .has(":name")
        .error("bad_request");
    run("select ?, ?", json!([1]))
        .has("?2")
        .error("bad_request");
    run("delete from t where ?", json!([1, 2])).error("bad_request");
    run("delete from t \0 where 0", json!([])).error("bad_request");
    run("select x'ff' as raw", json!([]))
        .has("`raw`")
        .error("bad_result");
    assert_eq!(
        run("select count(*) n from t", json!([])).data(),
        json!([{"n": 2}])
    );
}

#[test]
fn sql_stays_within_the_users_tables() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = db.incr('n')"));
    project.run("call n").success();
    sql(&project, "create table t (a)").data();
    for text in [
        "/* hidden */ ATTACH 'other.db' AS other",
        "insert into t values (1); vacuum into 'other.db'",
        "select load_extension('other')",
        "pragma user_version = 9",
        "pragma wal_checkpoint",
        "insert into t values (1); commit",
        "release one",
        "delete from moonfence_keys",
        "update MOONFENCE_KEYS set value = 0",
        "drop table moonfence_points",
        "drop index moonfence_expiries",
        "alter table moonfence_keys rename to mine",
        "create temp table moonfence_keys (a)",
        "create trigger g after insert on moonfence_keys begin select 1; end",
        "create trigger g after insert on t begin delete from moonfence_keys; end; insert into t values (1)",
    ] {
        let kind = sql(&project, text).field("error")["kind"].take();
        assert_eq!(kind, "forbidden", "{text}");
    }
    assert!(!project.path("other.db").exists());
    assert_eq!(sql(&project, "select * from t").data(), json!([]));
    assert_eq!(
        sql(&project, "select value from moonfence_keys").data(),
        json!([{"value": "1"}])
    );
    assert_eq!(sql(&project, "pragma table_info(t)").data()[0]["name"], "a");
}

#[test]
fn what_is_temporary_ends_with_its_text() {
    let project = Project::new();
    let server = serve_sql(&project, "");
    let run = |text| server.call("sql", json!({"text": text}));
    for _ in 0..2 {
        let text = "create temp table \"a\"\"b\" as select 1 as n; create temp view v as select 2;
            create virtual table temp.f using dbstat; select * from \"a\"\"b\"";
        assert_eq!(run(text).data(), json!([{"n": 1}]));
    }
    run("delete from f")
        .has("no such table")
        .error("fence_error");
}

#[test]
fn a_write_that_ends_its_transaction_takes_no_other_with_it() {
    let project = Project::new();
    let tables = "create table t (a unique); insert into t values (0);
        create table child (a references t (a) deferrable initially deferred)";
    sql(&project, tables).data();
    let code = "local failures = 0
        for n = 1, 30 do
            if not pcall(db.sql, config.text) then failures = failures + 1 end
        end
        result = failures";
    let server = &project.node("n", fetch("lua", code)).serve("--timeout 60s");
    let texts = [
        ("insert into t values (null)", 0),
        ("insert into t values (null); insert into t values (0)", 30),
        (
            "insert into t values (null); insert or rollback into t values (0)",
            30,
        ),
        (
            "insert into t values (null); insert into child values (404)",
            30,
        ),
    ];
    std::thread::scope(|scope| {
        for (text, failures) in texts.repeat(3) {
            scope.spawn(move || {
                assert_eq!(server.call("n", json!({"text": text})).data(), failures)
            });
        }
    });
    assert_eq!(
        sql(&project, "select count(*) n from t").data()[0]["n"],
        1 + 3 * 30
    );
}

#[test]
fn sql_keeps_the_limits() {
    let project = Project::new();
    sql(&project, "create table t (a)").data();
    let limited = |text: &str, flags| project.command("sql").arg(text).args(flags).json();
    let count = format!("{ENDLESS} select count(*) from c");
    limited(&count, "--timeout 200ms").error("timeout");
    limited(
        &format!("insert into t values (1); {count}"),
        "--timeout 200ms",
    )
    .error("timeout");
    let rows = format!("{ENDLESS} select n from c");
    limited(&rows, "--memory 1MiB")
        .has("--memory")
        .error("limit");
    limited(&rows, "--max-output 1KiB")
        .has("--max-output")
        .error("limit");
    limited("select length(randomblob(900000000))", "").error("limit");
    let wide = ["cast(zeroblob(30000000) as text)"; 40].join(", ");
    limited(&format!("select {wide}; select 1"), "").error("limit");
    assert_eq!(sql(&project, "select * from t").data(), json!([]));
}

#[test]
fn slow_queries_hold_up_neither_reads_nor_writes() {
    let project = Project::new();
    let code = format!("state.incr('started') db.sql('{ENDLESS} select count(*) from c')");
    project.node("slow", fetch("lua", &code));
    let code = "repeat time.sleep(0.01) until state.get('started') == 6
        db.record('t', 1) result = #db.series('t')";
    project.node("quick", fetch("lua", code));
    sql(&project, "create table t (a)").data();
    let server = project.serve("--threads 1 --timeout 10m");
    for _ in 0..6 {
        let request = server.request("GET", "/api/call/slow");
        std::thread::spawn(move || request.try_send());
    }
    assert_eq!(server.get("/api/call/quick").data(), 1);
}

#[test]
fn a_failed_step_keeps_those_before_it_and_is_tried_again() {
    let project = Project::new();
    let steps = |second: &str| {
        let code = format!(
            "db.migrate('m', {{'create table t (a)', 'insert into t values (1); {second}'}})
            result = db.sql('select * from t')"
        );
        project.node("n", fetch("lua", &code))
    };
    steps("nonsense")
        .json("call n")
        .has("step 2 of `m`")
        .error("fence_error");
    assert_eq!(steps("").json("call n").data(), json!([{"a": 1}]));
    assert_eq!(project.json("call n --read-only").data(), json!([{"a": 1}]));
}

#[test]
fn only_an_explicit_call_runs_a_fence_that_writes() {
    let project = Project::new();
    let reads = "create table if not exists t (z, a); -- delete\nselect z, a, :n as n from t";
    let config = "## config\n```yaml\nn: 4\n```\n";
    project.node(
        "read",
        config.to_owned() + &fetch("sql[execute=true]", reads),
    );
    let writes = "with new as (select 1, 2) insert into t select * from new";
    project.node("write", fetch("sql[execute=true]", writes));
    let server = project.serve("");
    assert_eq!(server.get("/api/call/read").data(), json!([]));
    server.get("/api/call/write").error("forbidden");
    assert_eq!(
        server.call("write", json!({})).data(),
        json!({"changed": 1})
    );
    server
        .get("/api/call/read?n=5")
        .has(r#"[{"z":1,"a":2,"n":5}]"#);
    project.json("call read --read-only").data();
    project.json("call write --read-only").error("forbidden");
}

#[test]
fn a_fences_error_has_its_line() {
    let project = Project::new();
    project.node(
        "n",
        fetch("sql[execute=true]", "select 1;\nselect 1,\n  absent"),
    );
    assert_eq!(
        project.json("call n").has("absent").error("fence_error")["line"],
        5
    );
    {
        project.run("check").success();
        project.node(
            "n",
            fetch("sql[execute=true]", "select * from later;\nselec 1"),
        );
        project.run("check").failure().stdout_has("n.md:4");
    }
}

#[test]
fn the_command_reads_standard_input_and_prints_a_table() {
    let project = Project::new();
    let script = "\u{feff}create table t (a);\r\ninsert into t values (:text), (:n);\r\nselect typeof(a) as kind from t";
    let command = project.command("sql - text=1 n:=1 --format markdown");
    command
        .stdin(script)
        .run()
        .success()
        .stdout_has("| text")
        .stdout_has("| integer");
}

#[test]
fn a_migration_that_rebuilds_a_table_keeps_the_rows_that_refer_to_it() {
    let project = Project::new();
    let code = "db.migrate('shop', config.steps) result = db.sql('select * from item')";
    let server = project.node("n", fetch("lua", code)).serve("");
    let start = "create table shelf (id integer primary key);
        create table item (shelf references shelf on delete cascade);
        insert into shelf values (7); insert into item values (7)";
    let rebuild = "create table new (id integer primary key, name not null);
        insert into new select id, 'top' from shelf; drop table shelf; alter table new rename to shelf";
    let migrate = |last| server.call("n", json!({"steps": [start, rebuild, last]}));
    migrate("drop table shelf")
        .has("step 3")
        .has("`item`")
        .error("fence_error");
    assert_eq!(
        sql(&project, "select * from item").data(),
        json!([{"shelf": 7}])
    );
    assert_eq!(migrate("delete from shelf").data(), json!([]));
}
