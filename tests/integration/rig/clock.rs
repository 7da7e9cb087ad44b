use std::path::PathBuf;

use super::{Invocation, Project};

/// A wall clock that stands where the test puts it, given to the binary through libfaketime.
pub struct Clock(PathBuf);

impl Clock {
    /// Times are in UTC, such as `2027-01-05 10:00:00`.
    pub fn new(project: &Project, time: &str) -> Self {
        let clock = Self(project.path("clock"));
        clock.set(time);
        clock
    }

    pub fn set(&self, time: &str) {
        let draft = self.0.with_extension("new");
        std::fs::write(&draft, time).unwrap();
        std::fs::rename(draft, &self.0).unwrap();
    }

    pub fn drive(&self, command: Invocation) -> Invocation {
        let folders = std::fs::read_dir("/usr/lib").unwrap().flatten();
        let library = folders
            .map(|folder| folder.path().join("faketime/libfaketimeMT.so.1"))
            .find(|path| path.exists())
            .expect("libfaketime is missing; `tests/run` installs it");
        (command.env("LD_PRELOAD", library).env("TZ", "UTC"))
            .env("FAKETIME_TIMESTAMP_FILE", &self.0)
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("NO_FAKE_STAT", "1")
    }
}
