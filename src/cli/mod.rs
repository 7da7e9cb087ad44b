//! The command line: turns arguments into calls of the runtime and the tools.

mod arguments;
mod client;
mod commands;
mod fleet;
mod input;
mod limit_flags;
mod log;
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

/// How many tasks a busy thread runs before it looks for new input. A request takes three turns, and
/// tokio's default of 61 would break up the server's batches.
const TURNS_PER_LOOK: u32 = 255;

/// Shorter than the pause between two looks for schedules. Spare threads take those in turn, and so
/// would keep each other, and their VMs, alive for good.
const SPARE_THREAD_LIFE: Duration = Duration::from_millis(250);

/// For work on files and the like.
const SPARE_THREADS: usize = 512;

/// Runs the `moonfence` command on the process's arguments.
pub fn run() -> ExitCode {
    if let Some(status) = crate::plan::executor::answer_ssh_prompt() {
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
        .max_blocking_threads(SPARE_THREADS + settings.limits().calls)
        .event_interval(TURNS_PER_LOOK)
        .thread_stack_size(STACK_SIZE)
        .thread_keep_alive(SPARE_THREAD_LIFE)
        .enable_all()
        .build()
        .map_err(|why| crate::ErrorKind::Io.because(format!("can't start: {why}")))
}
