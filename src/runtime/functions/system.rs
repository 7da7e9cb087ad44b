//! `env`, `fs` and `time.sleep`, for which Python has its own library.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Caller, Function};
use crate::engines::{Answer, Effect, Reach};
use crate::error::{ErrorKind, Result};
use crate::limits::describe_size;
use crate::system::clock;
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("env.get", Effect::Reads, Reach::Process)
            .summary("A variable named by `--allow-env`, or the default if it isn't set.")
            .returns("string?")
            .lua_only()
            .body(["name", "default"], variable),
        Function::declare("fs.read", Effect::Reads, Reach::Outside)
            .summary("The bytes of a file under a path named by `--allow-read`.")
            .returns("string")
            .lua_only()
            .async_body(["path"], |caller, (path,)| {
                Box::pin(with_path(caller, path, read))
            })
            .unchanged_in_tests(),
        Function::declare("fs.list", Effect::Reads, Reach::Outside)
            .summary("The sorted names in a folder under a path named by `--allow-read`.")
            .returns("string[]")
            .lua_only()
            .async_body(["path"], |caller, (path,)| {
                Box::pin(with_path(caller, path, list))
            })
            .unchanged_in_tests(),
        Function::declare("time.sleep", Effect::Reads, Reach::Process)
            .summary("Waits, while other calls run.")
            .lua_only()
            .async_body(["seconds"], |_, (duration,): (Duration,)| {
                Box::pin(async move {
                    tokio::time::sleep(duration).await;
                    Ok(Answer::Nothing)
                })
            })
            .mocked(|_, _, (duration,): (Duration,)| Box::pin(sleep_on_mocked_clock(duration))),
    ]
}

/// Moves a mocked clock on, so that a loop that waits for some time ends.
async fn sleep_on_mocked_clock(duration: Duration) -> Result<Answer> {
    let end = clock::mocked().and_then(|start| start.checked_add(duration).ok());
    tokio::time::sleep(duration).await;
    clock::set(end.max(clock::mocked()));
    Ok(Answer::Nothing)
}

fn variable(caller: &Caller<'_>, (name, default): (String, Value)) -> Result<Answer> {
    let Some(value) = caller.services().permissions.variable(&name)? else {
        return Ok(default.into());
    };
    Ok(Answer::Value(value.into()))
}

/// Takes the real path, and the most bytes that it may give.
type Work = fn(&Path, usize) -> io::Result<Answer>;

/// Does the work off the thread that serves requests, if the operator allowed the path.
async fn with_path(caller: &Caller<'_>, path: String, work: Work) -> Result<Answer> {
    let (path, services) = (PathBuf::from(path), caller.services());
    let permissions = services.permissions.clone();
    let most = services.limits.lua_memory;
    let task = move || {
        work(&permissions.readable(&path)?, most).map_err(|why| {
            let (kind, why) = match why.kind() {
                io::ErrorKind::NotFound => (ErrorKind::NotFound, "it doesn't exist".into()),
                io::ErrorKind::FileTooLarge => {
                    let limit = describe_size(most);
                    (ErrorKind::Limit, format!("it is over {limit}"))
                }
                _ => (ErrorKind::Io, why.to_string()),
            };
            kind.because(format!("`{}` can't be read: {why}", path.display()))
        })
    };
    let finished = tokio::task::spawn_blocking(task).await;
    finished.map_err(|why| ErrorKind::Io.because(why.to_string()))?
}

fn read(path: &Path, most: usize) -> io::Result<Answer> {
    // A pipe or a device could keep its thread waiting for good.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Files under /proc and /sys don't tell their length.
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take((most as u64).saturating_add(1));
    if file.read_to_end(&mut bytes)? > most {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(Answer::Bytes(bytes))
}

fn list(path: &Path, most: usize) -> io::Result<Answer> {
    let (mut names, mut size) = (Vec::new(), 0);
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        size += size_of::<String>() + name.len();
        if size > most {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        names.push(name);
    }
    names.sort_unstable();
    Ok(Answer::Value(names.into()))
}
