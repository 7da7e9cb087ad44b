//! `db`'s keys and series, in both languages.

use crate::rig::*;

#[track_caller]
fn lua(project: &Project, code: &str) -> Reply {
    project.node("n", fetch("lua", code)).json("call n")
}

#[track_caller]
fn python(project: &Project, code: &str) -> Reply {
    project.node("n", fetch("python", code)).json("call n")
}

#[test]
fn reading_makes_nothing() {
    let project = Project::new();
    let code = "db.migrate('none', {})
        result = {db.get('k') == nil, db.keys(), db.series({'a', 'b'}), db.sql('select 1 as one')}";
    assert_eq!(
        lua(&project, code).data(),
        json!([true, [], [], [{"one": 1}]])
    );
    lua(&project, "db.sql('select * from absent')").error("fence_error");
    lua(&project, "db.sql('begin')").error("forbidden");
    assert!(!project.path("nodes/.moonfence").exists());
}

#[test]
fn one_language_reads_what_the_other_wrote() {
    let project = Project::new();
    let code = "db.set('v', {'n': [2**62 + 1, 2.0, None], 'e': {}}); db.set(7, False)
db.record('t', 3, time='2030-05-06T07:08:09.25+02:00'); result = db.get('absent', 'default')";
    assert_eq!(python(&project, code).data(), "default");
    let read = lua(
        &project,
        "result = {db.get('v'), db.get('7'), db.series('t')}",
    );
    let point = json!({"time": "2030-05-06T05:08:09.250000+00:00", "value": 3});
    let value = json!({"n": [4611686018427387905_i64, 2.0, null], "e": {}});
    assert_eq!(read.data(), json!([value, false, [point]]));
}

#[test]
fn a_prefix_is_literal_and_keys_are_sorted() {
    let code = "for key in ['a%', 'a%é', 'a%\\U0010ffff', 'a%b', 'A%', 'ab', 'a&']: db.set(key, 1)
result = db.keys('a%')";
    let keys = python(&Project::new(), code).data();
    assert_eq!(keys, json!(["a%", "a%b", "a%é", "a%\u{10ffff}"]));
}

#[test]
fn counters_add_decimals_as_a_person_would() {
    for store in ["state", "db"] {
        let code = format!(
            "{store}.incr('a', 20.1) result = {{{store}.incr('a', 0.1), {store}.incr('a', -20.15)}}"
        );
        assert_eq!(lua(&Project::new(), &code).data(), json!([20.2, 0.05]));
    }
}

#[test]
fn counting_does_not_move_a_window() {
    let code = "db.incr('hits', 5, 0.3)
        repeat time.sleep(0.01) until db.incr('hits', 5, 0.3) == 5
        db.set('word', 'x')
        result = {select(2, pcall(db.incr, 'word')).kind, db.get('word'), db.incr('f', 0.5)}";
    assert_eq!(
        lua(&Project::new(), code).data(),
        json!(["bad_request", "x", 0.5])
    );
}

#[test]
fn a_server_sees_at_once_what_another_process_wrote() {
    let project = Project::new();
    project.node("get", fetch("lua", "result = #(db.get('k') or '')"));
    project.node(
        "set",
        fetch("lua", "db.set('k', ('x'):rep(config.n)) result = 0"),
    );
    let server = project.serve("");
    for length in [0, 1, 100_000, 2] {
        project.run(&format!("call set n:={length}")).success();
        for _ in 0..3 {
            assert_eq!(server.get("/api/call/get").data(), length);
        }
    }
}

#[test]
fn buckets_are_reduced_in_every_way() {
    let code = "for _, it in ipairs({{-1, 9}, {0, 4}, {0, 1}, {59.5, 2}, {180, 1.5}}) do
            db.record('t', it[2], {time = it[1]})
        end
        local function values(options) return list.map(db.series('t', options), 'value') end
        result = {all = values(), newest = values({every = 60, reduce = 'sum', last = 2}),
            whole = values({reduce = 'count'}), recent = values({reduce = 'mean', last = 2}),
            range = values({since = 0, before = '1970-01-01T00:03:00'}), none = values({last = 0}),
            starts = list.map(db.series('t', {every = '1m'}), 'time')}
        for _, how in ipairs({'mean', 'min', 'max', 'count', 'last'}) do
            result[how] = values({every = '1m', reduce = how})
        end";
    let starts = ["1969-12-31T23:59", "1970-01-01T00:00", "1970-01-01T00:03"];
    let expected = json!({
        "all": [9, 4, 1, 2, 1.5], "newest": [7, 1.5], "whole": [5], "recent": [1.75],
        "range": [4, 1, 2], "none": [], "starts": starts.map(|it| format!("{it}:00+00:00")),
        "mean": [9.0, 7.0 / 3.0, 1.5], "min": [9, 1, 1.5], "max": [9, 4, 1.5],
        "count": [1, 3, 1], "last": [9, 2, 1.5],
    });
    assert_eq!(lua(&Project::new(), code).data(), expected);
}

#[test]
fn a_meters_steps_count_in_the_bucket_of_their_later_point() {
    let code =
        "for _, it in ipairs({{0, 10}, {30, 12}, {60, 15}, {90, 2}, {100, 6}, {240, 6.5}}) do
            db.record('m', it[2], {time = it[1]})
        end
        local function rose(options)
            return list.map(db.series('m', dict.merge({reduce = 'increase'}, options)), 'value')
        end
        result = {
            whole = rose{}, minutes = rose{every = 60}, newest = rose{every = 60, last = 2},
            since = rose{since = 60, before = 95}, since_by_minute = rose{since = 90, every = 60},
            one = rose{before = 1}, none = rose{since = 300}, last_three = rose{last = 3},
            first = rose{reduce = 'first'}, firsts = rose{reduce = 'first', every = 60, since = 30},
        }";
    let expected = json!({
        "whole": [11.5], "minutes": [2, 9, 0.5], "newest": [9, 0.5], "since": [5],
        "since_by_minute": [6, 0.5], "one": [0], "none": [], "last_three": [4.5],
        "first": [10], "firsts": [12, 15, 6.5],
    });
    assert_eq!(lua(&Project::new(), code).data(), expected);
}

/// A read that was quick is next tried on the caller's own thread, and must still see everything.
#[test]
fn repeated_reads_follow_keys_and_series_as_they_grow() {
    let code = "result = {}
        local count = 0
        for round = 1, 12 do
          for _ = 1, round == 10 and 1500 or 1 do
            count = count + 1
            db.set('k' .. count, true)
            db.record('t', count, {time = count})
          end
          result[round] = {#db.keys('k'), #db.series('t'), db.series('t', {last = 1})[1].value}
        end";
    let expected: Vec<_> = (1..=9).chain(1509..=1511).map(|count| [count; 3]).collect();
    let project = Project::new();
    project.node("n", fetch("lua", code));
    assert_eq!(project.json("call n --timeout 60").data(), json!(expected));
}

#[test]
fn several_series_share_rows() {
    let code = "for name, time in [('a', 1), ('a', 2), ('b', 2), ('b', 3)]: db.record(name, time, time=time)
result = [db.series(['a', 'b', 'c'], last=2), db.series(['a', 'b'], reduce='sum')]";
    let at = |second| format!("1970-01-01T00:00:0{second}+00:00");
    let rows = json!([
        {"time": at(2), "a": 2, "b": 2, "c": null},
        {"time": at(3), "a": null, "b": 3, "c": null},
    ]);
    let sums = json!([{"time": at(3), "a": 3, "b": 5}]);
    assert_eq!(python(&Project::new(), code).data(), json!([rows, sums]));
}

#[track_caller]
fn stored_points(project: &Project) -> i64 {
    let count = project.json("sql 'select count(*) as n from moonfence_points'");
    count.data()[0]["n"].as_i64().unwrap()
}

#[test]
fn what_has_expired_is_deleted_by_later_writes() {
    let project = Project::new();
    let code = "db.set('brief', 1, 0)
        db.record('t', 1, {time = time.now() - 100}) db.record('t', 2, {keep = '50s'})
        db.record('other', 3, {time = 0})
        db.record('silent', 4, {time = 0, keep = '1d'})
        result = #db.series('t', {since = '1d'})";
    assert_eq!(lua(&project, code).data(), 1);
    let code = "db.set('k', 1) for _ = 1, 100 do db.record('t', 2) end
        result = db.sql('select distinct value from moonfence_points union all select key from moonfence_keys')";
    assert_eq!(
        lua(&project, code).data(),
        json!([{"value": 2}, {"value": 3}, {"value": "k"}])
    );
}

#[test]
fn a_shorter_keep_frees_all_that_it_should() {
    let project = Project::new();
    let code = "db.record('t', 1, {keep = '90d', time = time.now() - 600}) result = 0";
    lua(&project, code).data();
    let fill = "db.executemany('insert into moonfence_points values (1, ?, ?, 1)',
    db.execute('begin') and [(int(time.time() - 86400) * 10**6, nth) for nth in range(25000)]); db.commit()";
    outsider(&project, fill).run().success();
    assert_eq!(stored_points(&project), 25_001);
    lua(&project, "db.record('t', 2, {keep = '1h'}) result = 0").data();
    assert_eq!(stored_points(&project), 2);
}

#[test]
fn a_wrong_clock_costs_two_old_entries_for_each_write() {
    let project = Project::new();
    let code = "for n = 1, config.writes do
            db.record('t', config.value, {keep = '30d'}) db.set(config.value .. n, 1, 86400)
        end
        result = {list.count(list.map(db.series('t'), 'value'), 1), #db.keys('1')}";
    project.node("n", fetch("lua", code));
    let clock = Clock::new(&project, "2030-01-01 00:00:00");
    let call = |params| {
        clock
            .drive(project.command("call n").args(params))
            .json()
            .data()
    };
    assert_eq!(call("writes:=50 value:=1"), json!([50, 50]));
    clock.set("2031-01-01 00:00:00");
    assert_eq!(call("writes:=3 value:=2"), json!([0, 0]));
    clock.set("2030-01-01 00:10:00");
    assert_eq!(call("writes:=0"), json!([44, 44]));
}

#[test]
fn a_time_without_an_offset_is_in_the_calls_zone() {
    let code = "noon = datetime(2026, 7, 1, 12)
db.record(config['name'], 1, time=noon, zone=config.get('zone'))
db.record(config['name'], 2, time=noon.isoformat(), zone=config.get('zone'))
result = [it['time'] for it in db.series(config['name'], since='2026-07-01T12:00', zone=config.get('zone'))]";
    let project = Project::new();
    project.node("plain", fetch("python", code));
    project.node("oslo", fetch_under("timezone: Europe/Oslo", "python", code));
    let call = |line| {
        project
            .command("call")
            .args(line)
            .env("TZ", "America/Chicago")
            .json()
    };
    for (line, hour) in [
        ("plain name=a", "17"),
        ("oslo name=b", "10"),
        ("oslo name=c zone=Asia/Tokyo", "03"),
    ] {
        let time = format!("2026-07-01T{hour}:00:00+00:00");
        assert_eq!(call(line).data(), json!([time, time]), "{line}");
    }
    call("oslo name=d zone=Mars")
        .has("`zone`")
        .has("Mars")
        .error("bad_request");
}

#[test]
fn buckets_follow_the_zones_clocks_and_calendar() {
    let project = Project::new();
    // A point each hour, for three days around each of Oslo's changes of 2026.
    let fill =
        "for _, first in ipairs({'2026-03-28T00:00:00+01:00', '2026-10-24T00:00:00+02:00'}) do
            for hour = 0, 71 do db.record('t', 1, {time = time.parse(first) + hour * 3600}) end
        end result = 0";
    lua(&project, fill).data();
    let code = "config.reduce, config.zone = 'count', 'Europe/Oslo'
        result = list.map(db.series('t', config), function(it) return it.time:sub(6) .. ' ' .. it.value end)";
    project.node("n", fetch("lua", code));
    for (options, expected) in [
        (
            "every=1d before=2026-03-30",
            json!(["03-28T00:00:00+01:00 24", "03-29T00:00:00+01:00 23"]),
        ),
        (
            "every=24h since=2026-10-25",
            json!(["10-25T00:00:00+02:00 25", "10-26T00:00:00+01:00 23"]),
        ),
        (
            "every=1w before=2026-05-01",
            json!(["03-23T00:00:00+01:00 47", "03-30T00:00:00+02:00 25"]),
        ),
        (
            "every=1mo",
            json!(["03-01T00:00:00+01:00 72", "10-01T00:00:00+02:00 72"]),
        ),
        (
            "every=3mo",
            json!(["01-01T00:00:00+01:00 72", "10-01T00:00:00+02:00 72"]),
        ),
        (
            "every=6h since=2026-10-25 before=2026-10-25T12:00",
            json!(["10-25T00:00:00+02:00 7", "10-25T06:00:00+01:00 6"]),
        ),
        (
            "every=2h since=2026-03-29 before=2026-03-29T04:00",
            json!(["03-29T00:00:00+01:00 2", "03-29T03:00:00+02:00 1"]),
        ),
        (
            "every=1h since=2026-10-25T02:00 before=2026-10-25T03:00",
            json!(["10-25T02:00:00+02:00 1", "10-25T02:00:00+01:00 1"]),
        ),
    ] {
        assert_eq!(
            project.json(&format!("call n {options}")).data(),
            expected,
            "{options}"
        );
    }
}

#[test]
fn a_window_back_from_now_ends_a_minute_ahead() {
    let code = "for _, ahead in ipairs({0, 40, 600}) do db.record('t', ahead, {time = time.now() + ahead}) end
        local function values(options) return list.map(db.series('t', options), 'value') end
        result = {values({since = '1h'}), values({since = '1h', before = time.now() + 900}), values({since = 0})}";
    let expected = json!([[0, 40], [0, 40, 600], [0, 40, 600]]);
    assert_eq!(lua(&Project::new(), code).data(), expected);
}

#[test]
fn wrong_arguments_are_named() {
    let project = Project::new();
    for (code, kind, named) in [
        ("db.get({})", "fence_error", "`key`"),
        ("db.set('k', 1, -1)", "fence_error", "`seconds`"),
        ("db.set('k', print)", "bad_result", "value"),
        ("db.record('t', '1')", "fence_error", "`number`"),
        (
            "db.record('t', 1, {time = 1700000000000})",
            "bad_request",
            "`time`",
        ),
        ("db.record('t', 1, {kep = '1d'})", "bad_request", "`kep`"),
        ("db.series('t', {every = 0})", "bad_request", "`every`"),
        (
            "db.series('t', {reduce = 'median'})",
            "bad_request",
            "median",
        ),
        (
            "db.series('t', {since = 'yesterday'})",
            "bad_request",
            "yesterday",
        ),
        ("db.series({'time', 't'})", "bad_request", "`time`"),
        (
            "db.migrate('m', 'create table t (a)')",
            "fence_error",
            "`steps`",
        ),
    ] {
        let reply = lua(&project, code);
        assert_eq!(reply.has(named).error(kind)["line"], 3, "{code}");
    }
}

#[test]
fn a_point_takes_at_most_30_bytes() {
    let project = Project::new();
    let code = "for n = 1, 25 do db.record('sensor ' .. n % 3, math.random()) end result = 0";
    let server = project.node("n", fetch("lua", code)).serve("--timeout 60s");
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| (0..25).for_each(|_| drop(server.get("/api/call/n").data())));
        }
    });
    let sizes = "select (select count(*) from moonfence_points) as points, sum(pgsize) as bytes
        from dbstat where name = 'moonfence_points'";
    let sizes = project.command("sql").arg(sizes).json().data()[0].take();
    assert_eq!(sizes["points"], 10_000);
    assert!(sizes["bytes"].as_i64().unwrap() <= 30 * 10_000, "{sizes}");
}

#[test]
fn a_full_file_takes_nothing_more_but_can_be_emptied() {
    let project = Project::new();
    let fill = "db.set('big', ('x'):rep(300000)) db.incr('count') db.record('t', 1)
        result = db.sql('create table t (a); insert into t values (1), (2)')";
    lua(&project, fill).data();
    let when_full = |code: &str| {
        project.node("n", fetch("lua", &format!("{code} result = 0")));
        project.json("call n --max-data 200KiB")
    };
    for adds in [
        "db.set('new', 1)",
        "db.incr('new')",
        "db.record('t', 2)",
        "db.sql('insert into t values (3)')",
        "db.sql('create table u (a)')",
        "db.sql('insert into t with recursive c(n) as (select 1 union all select n from c) select n from c')",
    ] {
        when_full(adds).has("--max-data").error("limit");
    }
    when_full("db.incr('count', 100) db.sql('delete from t where a = 1; update t set a = 3')")
        .data();
    when_full("db.set('big', nil) db.set('new', 1) db.record('t', 2)").data();
}

#[test]
fn a_job_has_a_data_folder_only_if_one_was_named() {
    let project = Project::new();
    project.node("count", fetch("lua", "result = db.incr('n')"));
    project.file("draft.yaml", "steps:\n  - id: one\n    tool: count\n");
    project.run("plan draft.yaml -o plan.json").success();
    project
        .run("apply plan.json --format json")
        .failure()
        .stdout_has("unavailable");
    project.run("apply plan.json --data data").success();
    assert_eq!(project.json("call count --data data").data(), 2);
}

#[test]
fn a_span_that_could_mean_something_else_is_refused_and_costs_no_point() {
    let project = Project::new();
    let call = |code| project.node("n", fetch("lua", code)).json("call n");
    call("db.record('t', 1, {time = time.now() - 3600}) result = 1").data();
    for code in [
        "db.record('t', 2, {keep = 500})",
        "db.record('t', 2, {keep = '500'})",
        "db.record('t', 2, {keep = '6M'})",
        "db.series('t', {every = '1M'})",
        "db.series('t', {since = '2025'})",
    ] {
        call(code).has("duration").error("bad_request");
    }
    call("db.record('t', 2, {keep = '6M'})").has("capital `M`");
    assert_eq!(call("result = #db.series('t', {every = 60})").data(), 1);
}

#[test]
fn pythons_naive_datetimes_are_local_and_a_timedelta_is_a_duration() {
    let code = "from datetime import timedelta
now, hour = datetime.now(), timedelta(hours=1)
db.record('t', 1, time=now - 2 * hour, keep=24 * hour)
db.record('t', 2, time=now)
db.record('winter', 3, time=datetime(2026, 1, 1, 9))
values = lambda **options: [point['value'] for point in db.series('t', options)]
result = [values(since=hour), values(before=hour), values(since=now - hour), db.series('winter')]";
    let project = Project::new();
    project.node("n", fetch("python", code));
    let reply = project.command("call n").env("TZ", "JST-9").json();
    let winter = json!({"time": "2026-01-01T00:00:00+00:00", "value": 3});
    assert_eq!(reply.data(), json!([[2], [1], [2], [winter]]));
}
