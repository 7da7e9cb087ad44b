//! A loop of small writes keeps one snapshot of `data.db`. Nobody else may notice that.

use crate::rig::*;

#[test]
fn two_processes_that_count_in_loops_lose_no_step() {
    let project = Project::new();
    let code = "for _ = 1, 3000 do db.incr('n') end result = db.get('n')";
    project.node("count", fetch("lua", code));
    let servers = [
        project.serve("--timeout 60s"),
        project.serve("--timeout 60s"),
    ];
    let highest = std::thread::scope(|scope| {
        let requests = servers
            .each_ref()
            .map(|it| it.request("GET", "/api/call/count"));
        let counting = requests.map(|request| scope.spawn(move || request.send().data().as_i64()));
        counting.map(|it| it.join().unwrap()).into_iter().max()
    });
    assert_eq!(highest, Some(Some(6000)));
}

#[test]
fn the_log_can_be_emptied_once_the_call_is_answered() {
    let project = Project::new();
    let code = "for n = 1, 50 do db.record('t', n) end result = 1";
    let server = project.node("n", fetch("lua", code)).serve("");
    server.get("/api/call/n").data();
    let checkpoint = "print(db.execute('pragma wal_checkpoint(truncate)').fetchone())";
    let checkpointed = outsider(&project, checkpoint).run();
    checkpointed.success().stdout_has("(0, 0, 0)");
}

#[test]
fn the_log_can_be_emptied_while_the_fence_computes_on() {
    let project = Project::new();
    let code = "for n = 1, 50 do db.incr('n') end while true do end";
    project.node("n", fetch("lua", code));
    project.node("read", fetch("lua", "result = db.get('n') or 0"));
    let _spinning = project.command("call n --timeout 60s").spawn();
    eventually("the writes", || {
        (project.json("call read").data() == 50).then_some(())
    });
    let checkpoint = "print(db.execute('pragma wal_checkpoint(truncate)').fetchone())";
    let checkpointed = outsider(&project, checkpoint).run();
    checkpointed.success().stdout_has("(0, 0, 0)");
}

#[test]
fn a_table_can_be_dropped_and_a_write_can_fail_in_the_middle_of_a_loop() {
    let code = "local counts = {}
        for round = 1, 3 do
          db.sql('create table t (n unique)')
          for n = 1, 40 do pcall(db.sql, 'insert into t values (?), (?)', {n, n % 30 + 100}) end
          counts[round] = db.sql('select count(*) as n from t')[1].n
          for n = 1, 10 do db.sql('delete from t where n = ?', {n}) end
          db.sql('drop table t')
        end
        result = counts";
    let project = Project::new();
    project.node("n", fetch("lua", code));
    assert_eq!(project.json("call n").data(), json!([60, 60, 60]));
}
