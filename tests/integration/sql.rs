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

/// A statement is compiled once, and a quick query then runs on the caller's own thread.
#[test]
fn a_repeated_statement_obeys_the_same_rules_and_sees_every_change() {
    let code = r#"
        local function failure(text, params)
          local _, why = pcall(db.sql, text, params)
          return why.kind
        end
        db.sql("create table t (a)")
        result = {}
        for round = 1, 20 do
          db.set("k", nil)
          db.sql("create table if not exists t (a); insert into t values (?)", {round})
          db.sql("delete from t where a < ?", {round})
          result[round] = {
            db.sql("select * from t"),
            #db.sql("select hex(zeroblob(?)) as long", {round * 200})[1].long,
            failure("DELETE FROM moonfence_keys WHERE key = ?", {"k"}),
            failure("select last_insert_rowid()"),
            db.sql("create temp table if not exists u (a); insert into u values (1); select a from u"),
          }
          if round == 10 then db.sql("alter table t rename a to b; alter table t add a") end
          if round == 10 then db.sql("alter table t drop b") end
        end"#;
    let data = Project::new()
        .node("n", fetch("lua", code))
        .json("call n")
        .data();
    for round in 1..=20 {
        let mut found = data[round - 1].clone();
        // The row from before the column was replaced.
        if round > 10 {
            assert_eq!(
                found[0].as_array_mut().unwrap().remove(0),
                json!({"a": null})
            );
        }
        let expected = json!([[{"a": round}], round * 400, "forbidden", "fence_error", [{"a": 1}]]);
        assert_eq!(found, expected);
    }
}

#[test]
fn a_query_that_was_quick_may_become_endless() {
    let code = format!(
        "local text = '{ENDLESS} select max(n) as n from (select n from c limit ?)'
        for _ = 1, 20 do db.sql(text, {{1}}) end
        result = db.sql(text, {{config.limit}})"
    );
    let project = Project::new();
    project.node("n", fetch("lua", &code));
    sql(&project, "create table t (a)").data();
    assert_eq!(
        project.json("call n limit:=50000").data(),
        json!([{"n": 50000}])
    );
    (project.json("call n limit:=-1 --timeout 1")).error("timeout");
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
        "alter table t rename to 'Moonfence_a'",
        "create temp table mine (a); alter table mine rename to moonfence_keys",
        "create virtual table f using fts5(a); alter table f rename to moonfence",
        "create index moonfence_mine on t (a)",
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
    sql(&project, rebuild).data();
    assert_eq!(
        sql(&project, "select * from item").data(),
        json!([{"shelf": 7}])
    );
    assert_eq!(migrate("delete from shelf").data(), json!([]));
}

#[test]
fn a_name_in_double_quotes_is_never_a_string() {
    let project = Project::new();
    sql(
        &project,
        "create table t (status); insert into t values ('keep')",
    )
    .data();
    let old_schema = r#"db.executescript("""create table old (kind check (kind != "bad"));
        create index good on old (kind) where kind = "good"; insert into old values ('good')""")"#;
    outsider(&project, old_schema).run().success();
    sql(&project, r#"delete from t where "staus" != 'keep'"#)
        .has("staus")
        .error("fence_error");
    sql(&project, r#"create table u (a check (a != "b"))"#).error("fence_error");
    sql(&project, "insert into old values ('bad')")
        .has("CHECK")
        .error("fence_error");
    project.run("backup copy").success();
    let both = r#"select "status", kind from t, old"#;
    let rows = project.command("sql --data copy").arg(both).json().data();
    assert_eq!(rows, json!([{"status": "keep", "kind": "good"}]));
}

#[test]
fn an_old_table_with_a_string_in_double_quotes_blocks_no_change_of_another() {
    let project = Project::new();
    sql(
        &project,
        "create table log (m, spare); insert into log values (1, 2)",
    )
    .data();
    let old_schema = r#"db.executescript("""create table old (kind check (kind != "bad"));
        create index good on old (kind) where kind = "good";""")"#;
    outsider(&project, old_schema).run().success();
    for change in [
        "log rename to notes",
        "notes rename m to n",
        "notes drop spare",
        "notes add more default 3",
    ] {
        sql(&project, &format!("alter table {change}")).data();
    }
    let rows = sql(&project, "select * from notes").data();
    assert_eq!(rows, json!([{"n": 1, "more": 3}]));
    for (text, words) in [
        ("insert into old values ('bad')", "CHECK"),
        (
            r#"alter table notes rename to n2; create table u (a check (a != "typo"))"#,
            "typo",
        ),
    ] {
        sql(&project, text).has(words).error("fence_error");
    }
}

#[test]
fn the_last_rowid_and_the_changes_are_those_of_the_same_text() {
    let project = Project::new();
    let server = serve_sql(&project, "");
    let run = |text| server.call("sql", json!({"text": text}));
    let tables =
        "create table t (id integer primary key); create table log (id); create table copy (id);
        create trigger g after insert on t begin
            insert into log values (new.id); insert into copy values (last_insert_rowid());
        end";
    run(tables).data();
    assert_eq!(
        run("insert into t values (7)").data(),
        json!({"changed": 1})
    );
    for text in [
        "select LAST_INSERT_ROWID()",
        "select changes()",
        "insert into log values (last_insert_rowid())",
        "delete from log; select last_insert_rowid()",
    ] {
        run(text).has("returning").error("fence_error");
    }
    let text =
        "insert into t values (9); select last_insert_rowid() a, changes() b, count(*) c from log";
    assert_eq!(run(text).data(), json!([{"a": 9, "b": 1, "c": 2}]));
}

#[test]
fn the_math_functions_are_there() {
    let project = Project::new();
    for (expression, expected) in [
        (
            "sqrt(16), pow(2, 10), power('3', 2), mod(7.5, 2), exp(0)",
            "[4.0,1024.0,9.0,1.5,1.0]",
        ),
        (
            "floor(-1.5), ceil(1.2), ceiling(3), trunc(-1.7), floor('4')",
            "[-2.0,2.0,3,-1.0,4]",
        ),
        (
            "log(100), log(2, 8), log2(8), log10(1000), ln(1)",
            "[2.0,3.0,3.0,3.0,0.0]",
        ),
        (
            "degrees(pi()), degrees(atan2(1, 0)), cos(radians(180))",
            "[180.0,90.0,-1.0]",
        ),
        (
            "sqrt(-1), ln(0), log(1, 2), mod(1, 0), sin('x'), floor(null)",
            "[null,null,null,null,null,null]",
        ),
    ] {
        let row = sql(&project, &format!("select json_array({expression}) as a")).data();
        assert_eq!(row[0]["a"], expected);
    }
    sql(&project, "create table t (a check (sqrt(a) < 9), b as (floor(a)) stored); insert into t values (2.5)").data();
    project.run("backup copy").success();
}

#[test]
fn full_text_tables_are_written_searched_and_backed_up() {
    let project = Project::new();
    let code = "db.migrate('notes', {'create virtual table notes using fts5(title, body)'})
        for n = 1, 300 do db.sql('insert into notes values (?, ?)', {'note ' .. n, ('word' .. n .. ' filler '):rep(20)}) end
        db.sql([[update notes set body = 'Ripe tomatoes' where title = 'note 7']])
        db.sql([[delete from notes where notes match 'word8'; insert into notes (notes) values ('optimize')]])
        result = db.sql([[select count(*) as n from notes('filler')]])";
    project.node("n", fetch("lua", code));
    assert_eq!(
        project.json("call n --timeout 1m").data(),
        json!([{"n": 298}])
    );
    project.run("backup copy").success();
    let search =
        "select title, highlight(notes, 1, '[', ']') as body from notes('tomato*') order by rank";
    let found = project
        .command("sql --data copy --read-only")
        .arg(search)
        .json();
    assert_eq!(
        found.data(),
        json!([{"title": "note 7", "body": "Ripe [tomatoes]"}])
    );
    sql(&project, "select * from notes('a AND')").error("fence_error");
}

#[test]
fn one_long_comparison_stops_at_the_deadline_and_frees_the_lock() {
    let project = Project::new();
    let server = serve_sql(&project, "--timeout 1m");
    let code = "result = db.sql(config.text, {part = ('a'):rep(40000) .. 'b'})";
    project.node("hasty", fetch("lua[timeout=300ms]", code));
    let run = |text| server.call("sql", json!({"text": text})).data();
    run("create table t as select format('%.*c', 8000000, 'a') as a");
    // Uninterrupted, each of these would hold the lock for many minutes.
    for text in [
        "delete from t where a like '%' || :part",
        "delete from t where a glob '*' || :part",
    ] {
        server.call("hasty", json!({"text": text})).error("timeout");
        assert_eq!(run("delete from t where a = ''"), json!({"changed": 0}));
    }
    let linear =
        "select instr(a, b) i, length(replace(a, b, '')) r, trim(a, replace(b, 'a', 'c') || 'a') t
        from (select a, substr(a, 7000000) || 'b' as b from t)";
    assert_eq!(run(linear), json!([{"i": 0, "r": 8_000_000, "t": ""}]));
    server
        .call("sql", json!({"text": "select replace(a, 'a', a) from t"}))
        .error("limit");
}

#[test]
fn temporary_files_count_against_max_data_until_they_are_closed() {
    let project = Project::new();
    let server = serve_sql(&project, "--max-data 8MiB --timeout 1m");
    let rows = |count| {
        let numbers = format!(
            "with recursive c(n) as (select 1 union all select n + 1 from c limit {count})"
        );
        format!("({numbers} select hex(randomblob(500)) as a from c)")
    };
    let sort = |count| format!("select 0 from {} order by a; select 1", rows(count));
    let table = |count| format!("create temp table t as select * from {}", rows(count));
    for _ in 0..3 {
        for (too_large, fitting) in [(sort(100_000), sort(5000)), (table(100_000), table(5000))] {
            server
                .call("sql", json!({"text": too_large}))
                .has("temporary files")
                .error("limit");
            server.call("sql", json!({"text": fitting})).data();
        }
    }
}
