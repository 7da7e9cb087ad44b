//! The protocol between the engine and a worker.
//!
//! To the worker go lines of JSON: the setup, then requests, and answers to its questions. From it
//! come [`READY`], then frames: a tag, a length of eight bytes, and a payload. A request is met by
//! any number of logs and questions, and then by one result or failure.
//!
//! Results and arguments come packed by `marshal`. If they need converting first, they are asked for
//! again: a result by the request `convert`, and a question by the answer null.

use std::collections::HashSet;

use jiff::tz::TimeZone;
use serde::Serialize;

use super::Task;
use crate::engines::Signature;
use crate::formats::json;
use crate::limits::{Limits, describe_size};
use crate::system::zones;
use crate::value::{Map, Value};

/// The program for `python -c`. It first drops the working directory from the import path, where a
/// stray `json.py` would stand in for the standard one.
pub(super) const LAUNCHER: &str = "import sys; sys.path[:] = filter(None, sys.path); \
    import json; setup = json.loads(sys.stdin.buffer.readline()); \
    exec(setup['boot']); boot(setup)  # moonfence worker";

/// Ends whatever a wrapper script or `sitecustomize` printed before the worker took over.
pub(super) const READY: &[u8] = b"\0moonfence ready\0";

/// In the order of their imports.
const MODULES: [(&str, &str); 11] = [
    ("errors", include_str!("worker/errors.py")),
    ("values", include_str!("worker/values.py")),
    ("channel", include_str!("worker/channel.py")),
    ("surroundings", include_str!("worker/surroundings.py")),
    ("watching", include_str!("worker/watching.py")),
    ("leftovers", include_str!("worker/leftovers.py")),
    ("host", include_str!("worker/host.py")),
    ("fence", include_str!("worker/fence.py")),
    ("aws", include_str!("worker/aws.py")),
    ("library", include_str!("worker/library.py")),
    ("main", include_str!("worker/main.py")),
];

/// Bytes of source whose compiled form one worker keeps, each fence counting for a KiB more.
const COMPILED_BYTES: usize = 4 * 1024 * 1024;

const HEADER: usize = 9;

pub(super) enum Frame {
    Result(Vec<u8>),
    /// The fields of an error, as JSON.
    Failure(Vec<u8>),
    /// A call of a function: see `questions.rs`.
    Question(Vec<u8>),
    Log(Vec<u8>),
    /// What the fence did that makes its worker unfit for another call.
    Tainted(Vec<u8>),
}

/// Bytes that are not a frame.
pub(super) struct Garbled;

/// Removes the first frame from the buffer, once all of it is there.
pub(super) fn take_frame(buffer: &mut Vec<u8>, longest: usize) -> Result<Option<Frame>, Garbled> {
    let Some(([tag, length @ ..], rest)) = buffer.split_first_chunk::<HEADER>() else {
        return Ok(None);
    };
    let frame = match tag {
        b'R' => Frame::Result,
        b'F' => Frame::Failure,
        b'Q' => Frame::Question,
        b'L' => Frame::Log,
        b'S' => Frame::Tainted,
        _ => return Err(Garbled),
    };
    let length = usize::try_from(u64::from_le_bytes(*length))
        .ok()
        .filter(|length| *length <= longest)
        .ok_or(Garbled)?;
    let Some(payload) = rest.get(..length).map(<[u8]>::to_vec) else {
        return Ok(None);
    };
    buffer.drain(..HEADER + length);
    Ok(Some(frame(payload)))
}

/// The fences that a worker has compiled, whose source it need not be sent again.
#[derive(Default)]
pub(super) struct Compiled {
    ids: HashSet<u64>,
    bytes: usize,
}

impl Compiled {
    /// Call it only after a fence has succeeded, since a failure doesn't say whether it compiled.
    pub fn insert(&mut self, id: u64) {
        self.ids.insert(id);
    }

    /// Counts a source that is about to be sent; true if the worker must first forget the others.
    fn make_room(&mut self, source: &str) -> bool {
        let full = self.bytes > COMPILED_BYTES;
        if full {
            *self = Self::default();
        }
        self.bytes += source.len() + 1024;
        full
    }
}

/// The first line that every worker is sent.
pub(super) fn setup(limits: &Limits, library: Option<&str>, functions: &[Signature]) -> Vec<u8> {
    let describe = |(number, signature): (usize, &Signature)| {
        let parameters = signature.parameters.iter();
        let passing = parameters.map(|it| (it.name, <&str>::from(it.passing)));
        map! {
            "number" => number,
            "library" => signature.library,
            "name" => signature.name.as_str(),
            "parameters" => passing.collect::<Map>(),
        }
    };
    let functions = functions.iter().enumerate().filter(|it| it.1.is_in_python);
    let modules = MODULES.map(|(name, source)| vec![name, source]);
    let setup = map! {
        "boot" => include_str!("worker/boot.py"),
        "modules" => Vec::from(modules),
        "library" => library,
        "functions" => functions.map(describe).collect::<Value>(),
        "memory" => limits.python_memory,
        "nesting" => limits.nesting,
        "log_size" => limits.log_size,
        "output_size" => limits.output_size,
        "output_size_text" => describe_size(limits.output_size),
    };
    let mut line = Vec::new();
    write_line(&mut line, &setup);
    line
}

/// A request is the name of a method of the Python class `Worker`, and its arguments.
pub(super) fn write_request(out: &mut Vec<u8>, task: Task<'_>, compiled: &mut Compiled) {
    match task {
        Task::Run(job) => {
            let code = job.code;
            let source = (!compiled.ids.contains(&code.id)).then(|| {
                let forget_others = compiled.make_room(code.text);
                (code.text, code.first_line, forget_others)
            });
            let (context, request) = (job.context, job.context.request());
            let supplied = (!context.is_empty()).then_some([
                &context.credentials,
                &context.target,
                &request,
                &context.message,
            ]);
            let method = job.logs.transcript().map_or("run", |_| "run_logging_all");
            let zone = (job.caller.zone).and_then(|name| zones::named(name.as_str()?));
            let request = (
                method,
                code.id,
                source,
                code.slug,
                (job.mode, job.key_name),
                supplied,
                job.config,
                zone.as_ref().and_then(TimeZone::iana_name),
            );
            write_line(out, &request);
        }
        Task::Compile(code) => write_line(out, &("compile", code.slug, code.text, code.first_line)),
        Task::Aws {
            service,
            method,
            arguments,
        } => write_line(out, &("aws", service, method, arguments)),
    }
}

/// What the engine says about a frame.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Message {
    Value(Value),
    Error(Map),
    /// The request for the last result again, converted.
    Convert,
    /// Null: send the question again, converted, or let go of the last result.
    #[serde(untagged)]
    Nothing,
}

pub(super) fn write_line(out: &mut Vec<u8>, message: &impl Serialize) {
    json::write(out, message);
    out.push(b'\n');
}
