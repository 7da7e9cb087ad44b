use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Invocation, Reply, Run, Server, binary};

/// A working directory with a `nodes` folder, removed on drop.
pub struct Project {
    folder: TempDir,
}

/// A node that is only a `fetch` section. Its code starts on line 3.
pub fn fetch(info: &str, code: &str) -> String {
    format!("## fetch\n```{info}\n{code}\n```\n")
}

/// The same below some front matter.
pub fn fetch_under(metadata: &str, info: &str, code: &str) -> String {
    format!("---\n{metadata}\n---\n{}", fetch(info, code))
}

impl Project {
    pub fn new() -> Self {
        let project = Self::empty();
        fs::create_dir(project.path("nodes")).unwrap();
        project
    }

    /// Without a `nodes` folder.
    pub fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
        }
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    /// Writes `nodes/SLUG.md`.
    pub fn node(&self, slug: &str, text: impl AsRef<[u8]>) -> &Self {
        self.file(&format!("nodes/{slug}.md"), text)
    }

    /// Writes a file, and the folders above it.
    pub fn file(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// `moonfence ARGUMENTS`, to be given input or variables. The arguments are split at spaces,
    /// except inside single quotes.
    pub fn command(&self, arguments: &str) -> Invocation {
        self.program(&binary()).args(arguments)
    }

    /// Any other program, to be run in this folder.
    pub fn program(&self, program: &str) -> Invocation {
        Invocation::new(program, self.root())
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).run()
    }

    /// Runs a command with `--format json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Reply {
        self.command(arguments).json()
    }

    /// Starts `moonfence serve OPTIONS` on a free port.
    #[track_caller]
    pub fn serve(&self, options: &str) -> Server {
        self.command("serve").args(options).serve()
    }
}
