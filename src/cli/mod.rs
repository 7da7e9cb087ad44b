//! The command line: turns arguments into calls of the runtime and the tools.

mod arguments;
mod client;
mod commands;
mod fleet;
mod input;
mod keys_file;
mod limit_flags;
mod log;
mod mail_flags;
mod mqtt_flags;
mod output;
mod progress;
mod report;
mod settings;
mod settings_file;
mod signals;

use std::process::ExitCode;
use std::time::Duration;

use arguments::Arguments;
use settings::Settings;

/// Calls nest on the stack, and so do Lua's own C calls. Only the pages in use take memory.
const STACK_SIZE: usize = 16 * 1024 * 1024;

/// How many tasks a busy thread polls before it checks for new I/O. A request takes three polls, and
/// tokio's default of 61 would break up the batches of `system::batches`.
const EVENT_INTERVAL: u32 = 255;

/// How long an idle blocking thread lives. tokio hands periodic jobs to its idle threads in rotation,
/// so a longer time would keep them all, and their Lua VMs, alive for good.
const BLOCKING_THREAD_KEEP_ALIVE: Duration = Duration::from_millis(250);

/// Threads for file I/O and other blocking work, not counting those that calls hold.
const BLOCKING_THREADS: usize = 512;

/// Runs the `moonfence` command on the process's arguments.
pub fn run() -> ExitCode {
    if crate::features::require_plans().is_ok()
        && let Some(status) = crate::plan::executor::answer_ssh_prompt()
    {
        return status;
    }
    let Arguments {
        command,
        mut settings,
    } = Arguments::from_environment();
    log::start(settings.verbose > 0);
    crate::system::pages::keep_few_free_pages();
    let outcome = executor(command.threads(), &settings).and_then(|executor| {
        let outcome = executor.block_on(async {
            signals::survive_file_size_limit();
            let outcome = command.run(&mut settings).await;
            settings.close_databases().await;
            outcome
        });
        // Whatever is left, such as a wait for a file's lock, has no caller any more.
        executor.shutdown_background();
        outcome
    });
    log::finish();
    match outcome.inspect_err(|error| report::fail(error, &settings)) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// A command that makes one request needs no other thread, and starts sooner without.
fn executor(threads: Option<usize>, settings: &Settings) -> crate::Result<tokio::runtime::Runtime> {
    let mut builder = match threads {
        Some(_) => tokio::runtime::Builder::new_multi_thread(),
        None => tokio::runtime::Builder::new_current_thread(),
    };
    builder
        .worker_threads(threads.unwrap_or(1))
        // A call holds a thread while it can't yield, or waits for memory.
        .max_blocking_threads(BLOCKING_THREADS + settings.limits().calls)
        .event_interval(EVENT_INTERVAL)
        .thread_stack_size(STACK_SIZE)
        .thread_keep_alive(BLOCKING_THREAD_KEEP_ALIVE)
        .enable_all()
        .build()
        .map_err(|why| crate::ErrorKind::Io.because(format!("can't start: {why}")))
}
