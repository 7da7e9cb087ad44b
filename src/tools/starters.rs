//! The starter nodes, which the binary carries.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::error::{ErrorKind, Result};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../nodes/", $name)))),*]
    };
}

/// Each file's path under the nodes folder, and its text.
const STARTERS: &[(&str, &str)] = embed![
    "box.md",
    "counter-py.md",
    "counter.md",
    "dashboard.md",
    "disk-free.md",
    "disk-report.md",
    "doorbell-test.md",
    "doorbell.md",
    "fortune.md",
    "health.md",
    "hello-py.md",
    "hello.md",
    "morning.md",
    "notify-test.md",
    "notify.md",
    "poke-test-data.md",
    "poke-test-fixture.md",
    "sensor.md",
    "status.md",
    "temperature.md",
    "windows-service.md",
];

/// The paths, under the folder, that were written and that were there already.
#[derive(Default)]
pub(crate) struct Written {
    pub created: Vec<&'static str>,
    pub kept: Vec<&'static str>,
}

pub(crate) fn write_into(folder: &Path) -> Result<Written> {
    let mut written = Written::default();
    for (name, text) in STARTERS {
        let path = folder.join(name);
        let failed = |why| ErrorKind::Io.because(format!("can't write {}: {why}", path.display()));
        match create(&path, text).map_err(failed)? {
            true => written.created.push(name),
            false => written.kept.push(name),
        }
    }
    Ok(written)
}

/// Returns false, and changes nothing, if the file is there.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = match File::create_new(path) {
        Err(why) if why.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        opened => opened?,
    };
    // Half a file would be kept by the next `init` as if it were the user's.
    file.write_all(text.as_bytes())
        .inspect_err(|_| drop(fs::remove_file(path)))?;
    Ok(true)
}
