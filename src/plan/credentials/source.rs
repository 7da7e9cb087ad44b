//! Where one secret is kept: in the file itself, a variable, another file or a command's output.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::formats::decode_text;
use crate::limits::describe_size;
use crate::plan::fields::{Fields, refuse};
use crate::system::process::{exit_code, output_tail};
use crate::value::Value;

/// Room for a long chain of certificates.
const MAX_SIZE: usize = 1024 * 1024;

/// Time for a person to unlock a vault.
const COMMAND_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Literal(String),
    Variable(String),
    File(PathBuf),
    /// The program, its arguments, and the folder that it runs in.
    Command(String, Vec<String>, PathBuf),
}

impl Source {
    pub fn read(credential: &Fields<'_>, key: &str, folder: &Path) -> Option<Self> {
        let value = credential.get(key)?;
        let only_key = value
            .as_map()
            .filter(|map| map.len() == 1)
            .and_then(|map| map.keys().next());
        match (value, only_key) {
            (Value::String(_) | Value::Int(_), _) => Some(Self::Literal(value.to_text().into())),
            (_, Some(place)) if value.get(place) != Some(&Value::Null) => {
                let fields = credential.inner(key).only(&["env", "file", "command"]);
                let variable = fields.name("env").map(Self::Variable);
                variable
                    .or_else(|| fields.path("file", folder).map(Self::File))
                    .or_else(|| Self::read_command(&fields, folder))
            }
            _ => {
                let message =
                    format!("`{key}` must be text, or one of `env`, `file` and `command`");
                credential.add(refuse(message).with_hint("put quotes around a literal"));
                None
            }
        }
    }

    fn read_command(fields: &Fields<'_>, folder: &Path) -> Option<Self> {
        let Some([program, arguments @ ..]) = fields.get("command")?.as_list() else {
            fields.add(refuse(
                "`command` must be a list, such as [pass, show, web]",
            ));
            return None;
        };
        let arguments = arguments.iter().map(|it| it.to_text().into()).collect();
        let program = program.to_text().into();
        Some(Self::Command(program, arguments, folder.to_owned()))
    }

    /// The secret, without the line break that ends a file or a command's output. It may block.
    pub fn fetch(&self) -> Result<String> {
        let (origin, bytes) = match self {
            Self::Literal(text) => return Ok(text.clone()),
            Self::Variable(name) => {
                let value = std::env::var_os(name).ok_or_else(|| io::Error::other("it is not set"));
                let bytes = value.map(|it| it.into_encoded_bytes());
                (format!("the variable {name}"), bytes)
            }
            Self::File(path) => (
                path.display().to_string(),
                File::open(path).and_then(read_all),
            ),
            Self::Command(program, arguments, folder) => {
                let output = output_of(Command::new(program).args(arguments).current_dir(folder));
                (format!("the output of `{program}`"), output)
            }
        };
        let bytes = bytes.map_err(|why| refuse(format!("can't read {origin}: {why}")))?;
        let text =
            decode_text(&bytes).map_err(|_| refuse(format!("{origin} is not UTF-8 text")))?;
        match text.trim_end_matches('\n') {
            "" => Err(refuse(format!("{origin} is empty"))),
            secret => Ok(secret.to_owned()),
        }
    }
}

fn read_all(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_SIZE {
        return Err(io::Error::other(format!(
            "it is over {}",
            describe_size(MAX_SIZE)
        )));
    }
    Ok(bytes)
}

/// The command stays in the terminal's process group, so that it can ask for a passphrase there.
fn output_of(command: &mut Command) -> io::Result<Vec<u8>> {
    let command = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let stdout = read_aside(child.stdout.take())?;
    let stderr = read_aside(child.stderr.take())?;
    let started = Instant::now();
    let too_slow = || io::Error::other(format!("it didn't end within {COMMAND_TIME:?}"));
    while child.try_wait()?.is_none() {
        if started.elapsed() >= COMMAND_TIME {
            child.kill().and_then(|()| child.wait())?;
            return Err(too_slow());
        }
        thread::sleep((started.elapsed() / 8).min(Duration::from_millis(50)));
    }
    let status = child.wait()?;
    let collect = |pipe: Pending| {
        let time_left = COMMAND_TIME.saturating_sub(started.elapsed());
        pipe.recv_timeout(time_left).map_err(|_| too_slow())?
    };
    let output = collect(stdout)?;
    if status.success() {
        return Ok(output);
    }
    let mut message = format!("it exited with status {}", exit_code(status));
    match output_tail(&collect(stderr)?).as_str() {
        "" => {}
        complaint => message += &format!(": {complaint}"),
    }
    Err(io::Error::other(message))
}

type Pending = mpsc::Receiver<io::Result<Vec<u8>>>;

fn read_aside(pipe: Option<impl Read + Send + 'static>) -> io::Result<Pending> {
    let pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(read_all(pipe)))?;
    Ok(receiver)
}
