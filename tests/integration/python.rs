//! Python's workers: what they survive, how they are shared, and that none is left behind.

use std::thread;

use crate::rig::*;

/// Runs its `code` parameter, so that one server can be put through many things.
const ANYTHING: &str = "import os, subprocess, sys, time\nresult = None\nexec(config['code'])";

/// Writes its own process id and a child's to `pids`, and spins in C.
const SPINNER: &str = "import os, re, subprocess
child = subprocess.Popen(['sleep', '600'])
with open('pids', 'w') as file: print(os.getpid(), child.pid, file=file)
print('spinning')
re.match('(a+)+b', 'a' * 80)";

fn project() -> Project {
    let project = Project::new();
    project.node("anything", fetch("python", ANYTHING));
    project
}

fn run(server: &Server, code: &str) -> Reply {
    server.call("anything", json!({"code": code}))
}

fn worker_pid(server: &Server) -> u64 {
    run(server, "result = os.getpid()").data().as_u64().unwrap()
}

/// The ids in the file `pids`, once a fence has written its line.
pub fn written_pids(project: &Project) -> Vec<u64> {
    let line = eventually("the fence to start", || {
        let text = std::fs::read_to_string(project.path("pids")).ok()?;
        text.ends_with('\n').then_some(text)
    });
    line.split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .collect()
}

pub fn assert_all_end(pids: &[u64]) {
    assert!(!pids.is_empty());
    for &pid in pids {
        eventually("a process to end", || (!is_running(pid)).then_some(()));
    }
}

#[test]
fn a_worker_is_kept_warm_even_after_an_exception_or_an_exit() {
    let project = project();
    let server = project.serve("");
    let pid = worker_pid(&server);
    for code in [
        "1 / 0",
        "sys.exit(3)",
        "exit()",
        "input()",
        "raise KeyboardInterrupt",
    ] {
        run(&server, code).error("fence_error");
        assert_eq!(worker_pid(&server), pid, "after {code}");
    }
}

#[test]
fn a_start_that_outlasts_one_call_serves_a_later_one() {
    let project = project();
    project.file(
        "slow",
        "#!/bin/sh\nsleep 1\necho a banner\nexec python3 \"$@\"\n",
    );
    project.program("chmod").args("+x slow").run().success();
    let server = project.serve("--python ./slow --timeout 300ms");
    run(&server, "pass").error("timeout");
    eventually("a warm worker", || {
        (run(&server, "pass").status == 200).then_some(())
    });
}

#[test]
fn a_crash_fails_only_its_own_call_and_says_why() {
    let project = project();
    let server = project.serve("");
    for (code, words) in [
        (
            "os.write(2, b'last words'); os._exit(9)",
            "status 9: last words",
        ),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
        ("os.fork() or time.sleep(600); os._exit(4)", "status 4"),
        ("os.closerange(3, 99)", "died"),
    ] {
        run(&server, code).has(words).error("fence_error");
        assert_eq!(run(&server, "result = 1").data(), 1);
    }
}

#[test]
fn an_idle_worker_that_died_is_replaced_unnoticed() {
    let project = project();
    let server = project.serve("");
    let pid = worker_pid(&server);
    project.program("kill").arg(pid.to_string()).run().success();
    assert_all_end(&[pid]);
    assert_ne!(worker_pid(&server), pid);
}

#[test]
fn floods_of_output_are_cut() {
    let project = project();
    let server = project.serve("--timeout 50s");
    for code in [
        "for _ in range(50): os.write(1, b'x ' * 50_000); os.write(2, b'y\\n' * 50_000)",
        "for i in range(100_000): print(i)",
        "sys.stderr.write('x' * 5_000_000)",
    ] {
        let reply = run(&server, code);
        assert_eq!(reply.has("logs cut").data(), Value::Null);
        assert!(reply.body.len() < 300_000);
    }
    assert_eq!(
        run(&server, "print('quiet')").field("logs"),
        json!(["quiet"])
    );
}

#[test]
fn every_way_of_printing_reaches_the_logs() {
    let project = project();
    let server = project.serve("");
    for code in [
        "print('é', end='')",
        "print('é', file=sys.stderr)",
        "sys.stdout.buffer.write('é\\n'.encode())",
        "subprocess.run(['echo', 'é'], stdout=sys.stdout)",
        "import logging; logging.basicConfig(format='%(message)s'); logging.warning('é')",
        "import logging; logging.warning('é')",
    ] {
        assert_eq!(run(&server, code).field("logs"), json!(["é"]), "{code}");
    }
}

#[test]
fn streams_directory_and_environment_are_put_back() {
    let project = project();
    let server = project.serve("");
    let look = "print('seen'); result = [os.getpid(), os.getcwd(), os.getenv('LEFT')]";
    let before = run(&server, look).json();
    for code in [
        "sys.stdout = None",
        "sys.stdout.close()",
        "import io; sys.stdout = io.TextIOWrapper(sys.stdout.detach())",
        "os.chdir('nodes')",
        "os.environ['LEFT'] = 'behind'",
    ] {
        assert_eq!(run(&server, code).data(), Value::Null);
        assert_eq!(run(&server, look).json(), before, "after {code}");
    }
}

#[test]
fn settings_of_the_process_are_put_back_in_the_same_worker() {
    let project = project();
    let server = project.serve("--timeout 50s");
    let look = "import asyncio, decimal, gc, locale, multiprocessing, resource, signal, socket
os.write(1, b'seen')
mask = os.umask(0)
os.umask(mask)
loop = asyncio.get_event_loop() if sys.version_info < (3, 14) else asyncio.new_event_loop()
result = [
    os.getpid(), mask, signal.getitimer(signal.ITIMER_REAL), time.localtime(0).tm_hour, time.tzname,
    repr(signal.getsignal(signal.SIGUSR1)), signal.pthread_sigmask(signal.SIG_BLOCK, []),
    decimal.getcontext().prec, socket.getdefaulttimeout(), sys.getrecursionlimit(), gc.isenabled(),
    resource.getrlimit(resource.RLIMIT_NOFILE), locale.setlocale(locale.LC_TIME), loop.is_closed(),
    multiprocessing.get_start_method(), subprocess.getoutput('echo $LEFT'), sys.gettrace() is None,
]";
    let before = run(&server, look);
    assert!(before.data().is_array());
    for code in [
        "os.umask(0o777)",
        "import signal; signal.alarm(300)",
        "import signal; signal.signal(signal.SIGUSR1, print)",
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])",
        "os.environ['TZ'] = 'ABC-7'; time.tzset()",
        "os.putenv('LEFT', 'behind')",
        "import decimal; decimal.getcontext().prec = 3",
        "import socket; socket.setdefaulttimeout(1)",
        "sys.setrecursionlimit(150)",
        "sys.settrace(lambda *_: None)",
        "import gc; gc.disable()",
        "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (99, r.getrlimit(r.RLIMIT_NOFILE)[1]))",
        "import locale; locale.setlocale(locale.LC_TIME, 'C.UTF-8')",
        "import asyncio; asyncio.run(asyncio.sleep(0))",
        "import asyncio; loop = asyncio.new_event_loop(); asyncio.set_event_loop(loop); loop.close()",
        "import multiprocessing; multiprocessing.set_start_method('spawn')",
        "os.dup2(os.open(os.devnull, os.O_WRONLY), 1)",
        "import threading; it = threading.Thread(target=int); it.start(); it.join()",
        "subprocess.run('true'); os.system('true')",
    ] {
        assert_eq!(run(&server, code).data(), Value::Null);
        assert_eq!(run(&server, look).json(), before.json(), "after {code}");
    }
    let draw_after_a_seed = || {
        run(&server, "import random; random.seed(1)").data();
        run(&server, "import random; result = random.random()").data()
    };
    assert_ne!(draw_after_a_seed(), draw_after_a_seed());
}

#[test]
fn what_a_call_leaves_running_ends_with_it() {
    let project = project();
    let server = project.serve("--timeout 50s");
    for (code, cause) in [
        (
            "import threading; threading.Thread(target=time.sleep, args=[600]).start()",
            "a thread",
        ),
        (
            "pids += [subprocess.Popen(['sleep', '600']).pid]",
            "a process",
        ),
        (
            "pids += [int(subprocess.getoutput('sleep 600 >/dev/null 2>&1 & echo $!'))]",
            "a process",
        ),
        (
            "os.system('sleep 600 & echo $! > pid'); pids += [int(open('pid').read())]",
            "a process",
        ),
        (
            "import asyncio; asyncio.new_event_loop().call_later(600, print)",
            "event loop",
        ),
        ("os.nice(1)", "for good"),
    ] {
        let reply = run(&server, &format!("result = pids = [os.getpid()]\n{code}"));
        let pids: Vec<u64> = serde_json::from_value(reply.has(cause).data()).unwrap();
        assert_all_end(&pids);
    }
}

#[test]
fn multiprocessing_finds_a_fences_functions_where_forkserver_is_the_default() {
    let project = Project::new();
    let code = "import concurrent.futures, multiprocessing, os, random
def square(x): return x * x
with multiprocessing.Pool(2, initializer=random.seed) as pool:
    result = pool.map(square, [2]) + pool.map(os.system, ['true'])
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('forkserver')) as pool:
    result += pool.map(square, [3])";
    project.node("n", fetch("python[timeout=20s]", code)).file(
        "site/sitecustomize.py",
        "import multiprocessing; multiprocessing.set_start_method('forkserver')",
    );
    let call = project.command("call n");
    let reply = call.env("PYTHONPATH", project.path("site")).json();
    assert_eq!(reply.data(), json!([4, 0, 9]));
}

#[test]
fn numbers_of_numpy_are_data_and_its_containers_say_how_to_become_so() {
    let project = project();
    let server = project.serve("--timeout 50s");
    let result = |value: &str| {
        let imports = "import numpy as np, pandas as pd; frame = pd.DataFrame({'a': [1, 2]})";
        run(&server, &format!("{imports}\nresult = {value}"))
    };
    assert_eq!(
        result("[frame.a.sum(), np.float32(1.5), frame.a.mean(), frame.a.any(), {np.uint8(7): 1}]")
            .data(),
        json!([3, 1.5, 1.5, true, {"7": 1}])
    );
    for (value, words) in [
        ("frame", ".to_dict("),
        ("frame.a", ".tolist()"),
        ("np.zeros((2, 2))", ".tolist()"),
        ("[np.float32('nan')]", "`result[0]` is NaN"),
        ("np.uint64(2**63)", "64-bit"),
        ("np.timedelta64(1, 'D')", "timedelta64"),
    ] {
        result(value).has(words).error("bad_result");
    }
}

#[test]
fn workers_under_python_are_bounded_in_sum_and_others_wait_their_turn() {
    let project = Project::new();
    let code = "import os, time
open(f'started/{os.getpid()}', 'w').close()
while len(os.listdir('started')) < 2: time.sleep(0.01)
if config['k']: result = call('deep', k=config['k'] - 1)
else:
    while not os.path.exists('go'): time.sleep(0.01)
    result = 'bottom'";
    project
        .node("deep", fetch("python", code))
        .node("leaf", fetch("python", "import os; result = os.getpid()"))
        .node("lua", fetch("lua", "result = call('leaf')"));
    std::fs::create_dir(project.path("started")).unwrap();
    let server = project.serve("--python-workers 2 --max-depth 6 --timeout 50s");
    thread::scope(|scope| {
        let call = || server.call("deep", json!({"k": 5}));
        let callers = [scope.spawn(call), scope.spawn(call)];
        let ended = || callers.iter().position(|caller| caller.is_finished());
        let refused = eventually("a refusal", ended);
        project.file("go", "");
        let replies = callers.map(|caller| caller.join().unwrap());
        replies[refused].has("nested Python").error("limit");
    });
    assert_eq!(server.call("deep", json!({"k": 5})).data(), "bottom");
    thread::scope(|scope| {
        for _ in 0..30 {
            scope.spawn(|| assert!(server.call("lua", json!({})).data().is_u64()));
        }
    });
}

#[test]
fn threads_may_call_and_processes_may_fork() {
    let project = Project::new();
    let code = "import concurrent.futures, multiprocessing
def square(x): return x * x
with multiprocessing.get_context('fork').Pool(2) as pool:
    squares = pool.map(square, range(4))
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    result = list(pool.map(lambda x: call('next', x=x), squares))";
    project
        .node("n", fetch("python", code))
        .node("next", fetch("lua", "result = config.x + 1"));
    assert_eq!(project.json("call n").data(), json!([1, 2, 5, 10]));
}

#[test]
fn too_much_memory_is_a_limit() {
    let project = project();
    let server = project.serve("");
    run(&server, "bytearray(2 * 2**30)")
        .has("1 GiB")
        .error("limit");
    assert_eq!(
        run(&server, "result = len(bytearray(2**20))").data(),
        1 << 20
    );
}

#[test]
fn a_timeout_ends_the_worker_and_its_children_and_keeps_the_logs() {
    let project = project();
    project.node("spin", fetch("python[timeout=2s]", SPINNER));
    let server = project.serve("");
    worker_pid(&server);
    server.call("spin", json!({})).error("timeout");
    assert_all_end(&written_pids(&project));
    project.run("call spin").failure().stderr_has("spinning");
}

#[test]
fn nothing_outlives_a_killed_server() {
    let project = Project::new();
    project.node("spin", fetch("python[timeout=600s]", SPINNER));
    let mut server = project.serve("");
    let request = server.request("POST", "/api/call/spin");
    let caller = thread::spawn(|| request.try_send());
    let pids = written_pids(&project);
    assert!(pids.iter().all(|pid| is_running(*pid)));
    server.stop(Signal::KILL);
    assert_all_end(&pids);
    assert!(caller.join().unwrap().is_err());
}

#[test]
fn a_stopping_server_ends_its_workers() {
    let project = project();
    let mut server = project.serve("");
    let pid = worker_pid(&server);
    server.stop(Signal::TERM).success();
    assert!(!is_running(pid));
}

#[test]
fn a_full_queue_is_busy_and_recovers() {
    let project = project();
    let server = project.serve("--python-workers 1 --max-queue 1 --timeout 50s");
    let wait = "while not os.path.exists('go'): time.sleep(0.01)";
    thread::scope(|scope| {
        let callers: Vec<_> = (0..5).map(|_| scope.spawn(|| run(&server, wait))).collect();
        let refused = || callers.iter().any(|caller| caller.is_finished());
        eventually("a refusal", || refused().then_some(()));
        project.file("go", "");
        let replies = callers.into_iter().map(|caller| caller.join().unwrap());
        let (served, refused): (Vec<_>, Vec<_>) = replies.partition(|reply| reply.status == 200);
        assert!(!served.is_empty());
        refused[0].has("Python").error("busy");
    });
    assert_eq!(run(&server, "result = 1").data(), 1);
}

#[test]
fn nested_calls_never_queue_and_their_workers_go_away() {
    let project = project();
    let code =
        "import os\nk = config['k']\nresult = [os.getpid()] + (call('n', k=k - 1) if k else [])";
    project.node("n", fetch("python", code));
    let server = project.serve("--python-workers 1 --max-queue 1");
    let pids: Vec<u64> = serde_json::from_value(server.call("n", json!({"k": 3})).data()).unwrap();
    assert_eq!(pids.len(), 4);
    eventually("the surplus to go", || {
        (pids.iter().filter(|pid| is_running(**pid)).count() == 1).then_some(())
    });
}

#[test]
fn fences_that_call_their_own_server_do_not_deadlock() {
    let project = Project::new();
    let code = "from urllib.request import urlopen
result = json.load(urlopen(config['url'] + '/api/call/inner'))['data']";
    project
        .node("outer", fetch("python", code))
        .node("inner", fetch("python", "result = 'reached'"));
    let server = project.serve("--python-workers 2 --timeout 50s");
    let call = || server.call("outer", json!({"url": server.url})).data();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(call(), "reached"));
        }
    });
}

#[test]
fn a_fence_sees_neither_tokens_nor_modules_of_the_working_directory() {
    let project = project();
    project.file("json.py", "raise SystemExit('the wrong json')");
    let reply = project
        .command("call anything")
        .arg("code=result = [os.getenv('MOONFENCE_TOKEN'), os.getenv('ROOM')]")
        .env("MOONFENCE_TOKEN", "secret")
        .env("ROOM", "lab")
        .json();
    assert_eq!(reply.data(), json!([null, "lab"]));
}

#[test]
fn a_misspelt_key_of_config_gets_a_hint() {
    let project = Project::new();
    project.node("n", fetch("python", "result = config['prot']"));
    let error = project.json("call n port=1").error("fence_error");
    assert_eq!(error["hint"], "did you mean `port`?");
}

#[test]
fn without_python_only_python_is_unavailable() {
    let project = project();
    project.node("lua", fetch("lua", "result = 1"));
    for interpreter in ["./absent", "false"] {
        let call = |slug| project.json(&format!("call {slug} --python {interpreter}"));
        call("anything").has("--python").error("unavailable");
        assert_eq!(call("lua").data(), 1);
    }
}

#[test]
fn modules_of_the_nodes_folder_are_imported_last_and_afresh_after_an_edit() {
    let project = Project::new();
    let code = "import colorsys, shop\nresult = [shop.PRICE, hasattr(colorsys, 'rgb_to_hls')]";
    project.node("n", fetch("python", code));
    let server = project.serve("--python-workers 1");
    server.call("n", json!({})).has("shop").error("fence_error");
    project.file("nodes/lib/colorsys.py", "");
    project.file(
        "nodes/lib/shop.py",
        "from parts import tea\nPRICE = tea.PRICE\n",
    );
    for price in 1..=5 {
        project.file("nodes/lib/parts/tea.py", format!("PRICE = {price}\n"));
        assert_eq!(server.call("n", json!({})).data(), json!([price, true]));
    }
    assert!(!project.path("nodes/lib/__pycache__").exists());
}

#[test]
fn local_time_is_the_nodes_timezone_as_it_is_for_db() {
    let project = project();
    let code = "import time
db.record('x', 1, time=datetime.now())
stored = datetime.fromisoformat(db.series('x')[0]['time'])
result = [time.strftime('%z'), abs(time.time() - stored.timestamp()) < 600]";
    project.node("tokyo", fetch_under("timezone: Asia/Tokyo", "python", code));
    let command = project.command("serve --python-workers 1");
    let server = command.env("TZ", "America/Lima").serve();
    assert_eq!(
        server.call("tokyo", json!({})).data(),
        json!(["+0900", true])
    );
    assert_eq!(run(&server, "result = time.strftime('%z')").data(), "-0500");
}
