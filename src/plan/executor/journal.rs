//! The record of each job's start and outcome, which `--resume` goes on from.
//!
//! It is lines of JSON: a heading with the format's version and the plan's hash, then a `start` and
//! an `end` for each job. A last line without its line break was torn by a crash, and doesn't count.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Job, Outcome, Status};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::plan::document::Step;
use crate::plan::fields::refuse;
use crate::value::{Map, Value};

const VERSION: i64 = 1;

/// How every version's first line begins.
const SIGNATURE: &[u8] = br#"{"journal":"#;

pub(super) struct Journal {
    path: PathBuf,
    /// Locked for as long as it is open.
    file: Arc<File>,
    /// How many lines have been written. After a failure, which may leave half a line, no more are.
    written: Mutex<Result<usize>>,
    /// How many of them are on disk. One flush serves every job that was waiting for this lock.
    flushed: tokio::sync::Mutex<usize>,
}

/// The latest outcome of each step on each host in earlier applications, and its job's id.
#[derive(Default)]
pub(super) struct History(HashMap<(String, Option<String>), (Outcome, String)>);

pub(super) fn cut_off() -> Outcome {
    let error = ErrorKind::Unavailable
        .because("it was cut off midway, and may or may not have done its work")
        .with_hint("--resume runs it again only if its tool has `retry`");
    Outcome {
        attempts: 1,
        ..Status::Unknown.because(error)
    }
}

impl Journal {
    /// Unless it is to be resumed, the journal of an earlier application is replaced.
    pub fn open(path: &Path, plan: &str, resume: bool) -> Result<(Self, History)> {
        let failed = |why| failure(path, &why).with_hint("name another file with --journal");
        let mut access = File::options();
        access.read(true).append(true).create(true).mode(0o600);
        let mut file = access.open(path).map_err(failed)?;
        file.try_lock().map_err(|why| match why {
            TryLockError::WouldBlock => ErrorKind::Busy.because(format!(
                "this plan is being applied already: {} is locked",
                path.display()
            )),
            TryLockError::Error(why) => failed(why),
        })?;
        let mut reader = BufReader::new(&file);
        let start = reader.fill_buf().map_err(failed)?;
        if !start.starts_with(SIGNATURE) && !SIGNATURE.starts_with(start) {
            let message = format!("{} is there already, and is not a journal", path.display());
            return Err(refuse(message).with_hint("name another file with --journal"));
        }
        let (history, length) = match resume {
            true => History::read(reader, path, plan)?,
            false => Default::default(),
        };
        file.set_len(length).map_err(failed)?;
        if length == 0 {
            let heading = line(map! {"journal" => VERSION, "plan" => plan});
            file.write_all(&heading).map_err(failed)?;
            // So that the file's name outlives a power cut too. Not every file system can.
            let folder = std::path::absolute(path)
                .map_err(failed)?
                .with_file_name("");
            let _best_effort = File::open(folder).and_then(|folder| folder.sync_all());
        }
        let journal = Self {
            path: path.to_owned(),
            file: Arc::new(file),
            written: Mutex::new(Ok(0)),
            flushed: tokio::sync::Mutex::new(0),
        };
        Ok((journal, history))
    }

    /// Records a job's start, or with its outcome its end, and returns once that is on disk.
    pub async fn record(&self, job: &Job, outcome: Option<&Outcome>) -> Result<()> {
        let mut record = map! {
            "event" => if outcome.is_some() { "end" } else { "start" },
            "step" => job.step.as_str(),
            "host" => job.host_name(),
            "job" => job.id.as_str(),
        };
        if let Some(outcome) = outcome {
            record.extend(outcome.to_map().into_entries());
        }
        let number = self.append(&line(record))?;
        self.flush(number).await
    }

    fn append(&self, line: &[u8]) -> Result<usize> {
        let mut written = self.written.lock();
        let number = written.clone()? + 1;
        let outcome = (&*self.file).write_all(line);
        *written = outcome
            .map(|()| number)
            .map_err(|why| failure(&self.path, &why));
        written.clone()
    }

    async fn flush(&self, number: usize) -> Result<()> {
        let mut flushed = self.flushed.lock().await;
        if *flushed >= number {
            return Ok(());
        }
        let (written, file) = (self.written.lock().clone()?, self.file.clone());
        let outcome = tokio::task::spawn_blocking(move || file.sync_data()).await;
        if let Err(why) = outcome.unwrap_or_else(|why| Err(why.into())) {
            let error = failure(&self.path, &why);
            *self.written.lock() = Err(error.clone());
            return Err(error);
        }
        *flushed = written;
        Ok(())
    }
}

impl History {
    /// Reads a journal without taking or changing it.
    pub fn of(path: &Path, plan: &str) -> Result<Self> {
        match File::open(path) {
            Ok(file) => Ok(Self::read(BufReader::new(file), path, plan)?.0),
            Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(why) => Err(failure(path, &why)),
        }
    }

    /// Also gives the length of the complete lines, so that a torn last line can be cut off.
    fn read(mut reader: impl BufRead, path: &Path, plan: &str) -> Result<(Self, u64)> {
        let unusable = |why: &str| {
            refuse(format!("the journal {} {why}", path.display()))
                .with_hint("without --resume, the plan runs from its start")
        };
        let (mut history, mut length, mut line) = (Self::default(), 0, Vec::new());
        for number in 1.. {
            line.clear();
            reader
                .read_until(b'\n', &mut line)
                .map_err(|why| failure(path, &why))?;
            if !line.ends_with(b"\n") {
                break;
            }
            length += line.len() as u64;
            let damaged = || unusable(&format!("is damaged on line {number}"));
            let record = json::parse(&line, usize::MAX).map_err(|_| damaged())?;
            if number > 1 {
                history.add(&record).ok_or_else(damaged)?;
            } else if record.get("journal") != Some(&Value::Int(VERSION)) {
                return Err(unusable("was written by another version of moonfence"));
            } else if record.get("plan").and_then(Value::as_str) != Some(plan) {
                return Err(unusable("belongs to a different plan"));
            }
        }
        Ok((history, length))
    }

    fn add(&mut self, record: &Value) -> Option<()> {
        let step = record.get("step")?.as_str()?.to_owned();
        let host = record.get("host")?.as_str().map(str::to_owned);
        let outcome = match record.get("event")?.as_str()? {
            "start" => cut_off(),
            "end" => Outcome::read(record)?,
            _ => return None,
        };
        let job = record
            .get("job")
            .and_then(Value::as_str)
            .unwrap_or_default();
        self.0.insert((step, host), (outcome, job.to_owned()));
        Some(())
    }

    fn latest(&self, step: &Step, host: Option<&str>) -> Option<&(Outcome, String)> {
        let key = (step.outline.id.clone(), host.map(str::to_owned));
        self.0.get(&key)
    }

    /// The id of the job, if its outcome is unknown.
    pub fn unknown_job(&self, step: &Step, host: Option<&str>) -> Option<&str> {
        let (earlier, job) = self.latest(step, host)?;
        (earlier.status == Status::Unknown).then_some(job)
    }

    /// The recorded outcome, if resuming keeps it and doesn't run the job again.
    pub fn verdict(&self, step: &Step, host: Option<&str>) -> Option<Outcome> {
        let (earlier, _) = self.latest(step, host)?;
        let stands = match earlier.status {
            Status::Ok => true,
            Status::Unknown => !step.execution.may_repeat(),
            _ => false,
        };
        stands.then(|| earlier.clone())
    }
}

fn line(record: Map) -> Vec<u8> {
    let mut line = Vec::new();
    json::write(&mut line, &record);
    line.push(b'\n');
    line
}

fn failure(path: &Path, why: &io::Error) -> Error {
    ErrorKind::Io.because(format!("can't keep the journal {}: {why}", path.display()))
}
