//! `fs`: the files that the operator allowed, read off the thread that serves requests.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Arguments, Functions, Reply};
use crate::error::{ErrorKind, Result};
use crate::limits::describe_size;
use crate::system::tasks;

pub(super) const FUNCTIONS: Functions = &[
    ("read", |arguments| with_path(arguments, read)),
    ("list", |arguments| with_path(arguments, list)),
];

/// Given the real path and the most bytes that it may give.
type Work = fn(&Path, usize) -> io::Result<Reply>;

fn with_path(arguments: &mut Arguments, work: Work) -> Result<Reply> {
    let path = PathBuf::from(arguments.text(1)?);
    let services = arguments.services();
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
    Ok(Reply::later(async {
        let finished = tasks::spawn_blocking(task).await;
        finished.map_err(|why| ErrorKind::Io.because(why.to_string()))?
    }))
}

fn read(path: &Path, most: usize) -> io::Result<Reply> {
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
    Ok(Reply::Bytes(bytes))
}

fn list(path: &Path, most: usize) -> io::Result<Reply> {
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
    Ok(Reply::value(names))
}
