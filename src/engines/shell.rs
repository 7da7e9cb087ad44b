//! `sh`, `bash` and `powershell` fences.
//!
//! The command line is always the same. The script and its config travel on standard input, so
//! neither shows in a process list, and the same bytes work through SSH.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::SetOnce;
use tokio::time::{timeout, timeout_at};

use super::{BuiltIn, Code, Engine, Job, Output, Product, Services, Transcript};
use crate::budget::Intake;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::limits::{Limits, describe_size};
use crate::node::{Body, Dialect};
use crate::system::process::{Pipes, ProcessGroup, exit_code, output_tail};
use crate::value::{Map, Value};

/// Reads all its input before it runs any of the script, which therefore can't read itself, and
/// can't run in part if a connection breaks.
const POSIX_LAUNCHER: &str = r#"eval "$(cat)" && eval "${moonfence_script?}""#;

const POWERSHELL_LAUNCHER: &str = "& ([ScriptBlock]::Create([Console]::In.ReadToEnd()))";

/// A script block that takes the script and its config, each as base64.
const POWERSHELL_RUNNER: &str = include_str!("shell.ps1");

/// Systems refuse to start any program under a larger environment, so what doesn't fit is a
/// variable of the shell alone.
const EXPORTED_BYTES: usize = 120 * 1024;

/// How long background processes may go on writing once the script has ended.
const LINGER: Duration = Duration::from_millis(250);

pub(super) static SH: BuiltIn = shell(&["sh"], "ssh");
pub(super) static BASH: BuiltIn = shell(&["bash"], "ssh");
pub(super) static POWERSHELL: BuiltIn = shell(&["powershell"], "powershell");

const fn shell(names: &'static [&'static str], connection: &'static str) -> BuiltIn {
    BuiltIn {
        dialect: Dialect {
            connection: Some(connection),
            is_shell: true,
            ..Dialect::new(names, Body::Code)
        },
        make: |parts| Arc::new(Shell(parts.services.clone())),
    }
}

pub(super) struct Shell(pub Arc<Services>);

impl Engine for Shell {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(run(job, &self.0.limits))
    }
}

/// What a program left behind.
pub(crate) struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit_code: i32,
}

async fn run(job: &Job<'_>, limits: &Limits) -> Result<Product> {
    if !job.context.target.is_empty() {
        return Err(ErrorKind::BadRequest
            .because("this shell fence is meant for a target, and would run here")
            .with_hint("make it the step's own tool, with the connection `ssh` or `powershell`"));
    }
    let (executable, arguments) = command_line(job.code.fence_type);
    let mut command = Command::new(executable);
    command.args(arguments);
    let input = input(job.code, job.config)?;
    let finished = capture(command, &input, job, limits).await?;
    let log = |error: &Error| (error.logs().iter()).for_each(|it| job.logs.push_for_caller(it));
    Ok(Output::Tree(result(finished).inspect_err(log)?).into())
}

/// The executable and arguments that run an [`input`]. No argument holds a single quote.
pub(crate) fn command_line(program: &str) -> (&str, &'static [&'static str]) {
    match program {
        "powershell" => (
            "pwsh",
            &[
                "-NoProfile",
                "-NonInteractive",
                "-Command",
                POWERSHELL_LAUNCHER,
            ],
        ),
        _ => (program, &["-c", POSIX_LAUNCHER]),
    }
}

/// The script and its config, as one stream for the standard input of [`command_line`].
pub(crate) fn input(code: Code<'_>, config: &Map) -> Result<Vec<u8>> {
    // The shell's own messages then give the lines of the markdown file.
    let script = "\n".repeat(code.first_line.saturating_sub(1)) + code.text;
    let mut config_json = Vec::new();
    json::write(&mut config_json, config);
    let stream = match code.fence_type {
        "powershell" => powershell_input(&script, &config_json),
        _ => posix_input(&script, config, &String::from_utf8_lossy(&config_json))?,
    };
    Ok(stream.into_bytes())
}

fn posix_input(script: &str, config: &Map, config_json: &str) -> Result<String> {
    if script.contains('\0') {
        return Err(ErrorKind::BadNode.because("the script holds a NUL character"));
    }
    let mut stream = String::new();
    let mut room = EXPORTED_BYTES;
    let mut assign = |name: &str, text: &str| {
        let start = match room.checked_sub(name.len() + text.len()) {
            Some(left) => {
                room = left;
                "export".to_owned()
            }
            None => format!("unset {name};"),
        };
        stream += &format!("{start} {name}={}\n", quote(text));
    };

    let mut keys_by_name = HashMap::new();
    for (key, value) in config.iter() {
        let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if let Some(other) = keys_by_name.insert(name.clone(), key) {
            let message = format!("the keys `{other}` and `{key}` would both be `$CONFIG_{name}`");
            let error = ErrorKind::BadRequest.because(message);
            return Err(error.with_hint("rename one of them"));
        }
        let text = match value {
            Value::Null => "".into(),
            _ => value.to_text(),
        };
        if text.contains('\0') {
            let message = format!("`{key}` holds a NUL character, which no shell variable can");
            return Err(ErrorKind::BadRequest.because(message));
        }
        assign(&format!("CONFIG_{name}"), &text);
    }
    assign("CONFIG", config_json);
    Ok(stream + &format!("moonfence_script={}\n", quote(script)))
}

pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// ASCII only, because PowerShell reads its input in the console's encoding.
fn powershell_input(script: &str, config_json: &[u8]) -> String {
    let script = BASE64_STANDARD.encode(script);
    let config = BASE64_STANDARD.encode(config_json);
    format!("& {{\n{POWERSHELL_RUNNER}}} '{script}' '{config}'\n")
}

/// Feeds a command its input and collects its output, within the deadline and the limit on output.
/// However this ends, no process of the command's group is left.
async fn capture(
    command: Command,
    input: &[u8],
    job: &Job<'_>,
    limits: &Limits,
) -> Result<Finished> {
    let name = command.as_std().get_program().display().to_string();
    let (mut group, pipes) = ProcessGroup::spawn(command).map_err(|why| {
        ErrorKind::Unavailable
            .because(format!("can't start `{name}`: {why}"))
            .with_hint(format!("install `{name}`, and put it on the PATH"))
    })?;
    let collecting = collect(&mut group, pipes, input, limits, job);
    timeout_at(job.deadline.into(), collecting)
        .await
        .unwrap_or_else(|_| Err(Error::timed_out()))
}

async fn collect(
    group: &mut ProcessGroup,
    pipes: Pipes,
    input: &[u8],
    limits: &Limits,
    job: &Job<'_>,
) -> Result<Finished> {
    let (is_nested, log) = (job.nested, job.logs.transcript());
    let (limit, exited) = (limits.output_size, SetOnce::new());
    let [mut for_stdout, mut for_stderr] = [(); 2].map(|()| Intake::new(limits, is_nested));
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let mut stdin = pipes.stdin;
        let feed = async move {
            // A program that stops reading says why in its status.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let mut streams = pin!(async {
            tokio::try_join!(
                feed,
                read_all(
                    pipes.stdout,
                    &mut stdout,
                    limit,
                    &mut for_stdout,
                    &exited,
                    log
                ),
                read_all(
                    pipes.stderr,
                    &mut stderr,
                    limit,
                    &mut for_stderr,
                    &exited,
                    log
                ),
            )
        });
        tokio::select! {
            closed = &mut streams => {
                closed?;
                group.wait().await
            }
            status = group.wait() => {
                let _first_time = exited.set(());
                timeout(LINGER, streams).await.ok().transpose()?;
                status
            }
        }
    };
    if stdout.len() + stderr.len() > limit {
        return Err(too_much_output(limit));
    }
    let exit_code = exit_code(status.map_err(lost)?);
    Ok(Finished {
        stdout,
        stderr,
        exit_code,
    })
}

async fn read_all(
    pipe: impl AsyncRead + Unpin,
    into: &mut Vec<u8>,
    limit: usize,
    intake: &mut Intake,
    exited: &SetOnce<()>,
    log: Option<&Transcript>,
) -> Result<()> {
    let mut pipe = pipe.take((limit as u64).saturating_add(1));
    let mut feed = log.map(Transcript::feed);
    while let count @ 1.. = pipe.read_buf(into).await.map_err(lost)? {
        if let Some(feed) = &mut feed {
            feed.add(&into[into.len() - count..]);
        }
        // Once the program has ended, only a pipe's worth is left. Waiting for memory then could
        // lose it to the deadline.
        tokio::select! {
            biased;
            room = intake.expect(into.len()) => room?,
            () = exited.wait() => {}
        }
    }
    if into.len() > limit {
        return Err(too_much_output(limit));
    }
    Ok(())
}

pub(crate) fn too_much_output(limit: usize) -> Error {
    let limit = describe_size(limit);
    ErrorKind::Limit.because(format!("the script wrote more than {limit}"))
}

fn lost(why: io::Error) -> Error {
    ErrorKind::FenceError.because(format!("lost touch with the script: {why}"))
}

/// The fence's result, or for a status other than 0 its error, without a place.
pub(crate) fn result(finished: Finished) -> Result<Value> {
    if finished.exit_code != 0 {
        let mut message = format!("the script exited with status {}", finished.exit_code);
        let complaint = output_tail(&finished.stderr);
        if !complaint.is_empty() {
            message = format!("{message}: {complaint}");
        }
        let printed = output_tail(&finished.stdout);
        let logs = printed.lines().map(str::to_owned).collect();
        return Err(ErrorKind::FenceError.because(message).with_logs(logs));
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Value::Map(map! {
        "stdout" => text(&finished.stdout),
        "stderr" => text(&finished.stderr),
        "exit_code" => finished.exit_code,
    }))
}
