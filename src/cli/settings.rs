//! The options that every command takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::input;
use super::limit_flags::LimitFlags;
use super::mail_flags::MailFlags;
use super::mqtt_flags::MqttFlags;
use super::output::Format;
use crate::database::Database;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::node::{Override, stem_of};
use crate::plan::executor::Site;
use crate::plan::{Credentials, Inventory, Keyring};
use crate::runtime::{Options, Runtime};
use crate::server::mcp::ToolSet;

/// Unless --python-workers says otherwise, each fork gets a worker, up to this many.
const MAX_PYTHON_WORKERS: usize = 64;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Settings {
    /// The nodes folder
    #[arg(
        long,
        global = true,
        env = "MOONFENCE_NODES",
        value_name = "DIR",
        default_value = "nodes"
    )]
    pub nodes: PathBuf,
    /// The data folder [default: .moonfence in the nodes folder]
    #[arg(long, global = true, env = "MOONFENCE_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A YAML map of options' names to values, which flags and variables beat
    #[arg(long, global = true, env = "MOONFENCE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// This machine's own value for a key of a node's config
    #[arg(long = "override", global = true, value_name = "SLUG:KEY=TEXT")]
    pub overrides: Vec<Override>,
    /// How to print the outcome
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
    /// Act on a running server, with MOONFENCE_TOKEN if it is set
    #[arg(long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// Read the token from this file, in place of MOONFENCE_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The credentials of hosts, groups and nodes
    #[arg(long, global = true, value_name = "FILE")]
    pub credentials: Option<PathBuf>,
    /// The Python interpreter
    #[arg(long, global = true, value_name = "PATH", default_value = "python3")]
    python: PathBuf,
    /// Write the parameters of every call to the node's config
    #[arg(long, global = true)]
    pub persist: bool,
    /// The node that is told of failed runs, for nodes without an `alert` of their own
    #[arg(long, global = true, value_name = "SLUG")]
    pub alert: Option<String>,
    /// Don't remember pokes, which then can't be undone
    #[arg(long, global = true)]
    no_history: bool,
    /// Log more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Refuse every write
    #[arg(long, global = true, help_heading = "Access")]
    pub read_only: bool,
    /// Run no fence: pages show their source, and calls are refused
    #[arg(long, global = true, help_heading = "Access")]
    pub no_run: bool,
    /// What `mcp` and `serve` offer to an agent
    #[arg(
        long,
        global = true,
        value_name = "SETS",
        value_enum,
        value_delimiter = ',',
        default_value = "nodes",
        help_heading = "Access"
    )]
    pub mcp_tools: Vec<ToolSet>,
    /// Let requests and fences change code, templates and metadata
    #[arg(long, global = true, help_heading = "Access")]
    allow_code: bool,
    /// Let Lua read this file or folder
    #[arg(long, global = true, value_name = "PATH", help_heading = "Access")]
    allow_read: Vec<PathBuf>,
    /// Let Lua and `${env:NAME}` read this variable
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    allow_env: Vec<String>,
    /// Let Lua and `http:` fences reach only the hosts named
    #[arg(
        long,
        global = true,
        value_name = "HOST",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    allow_net: Vec<String>,
    #[command(flatten)]
    pub mqtt_flags: MqttFlags,
    #[command(flatten)]
    mail_flags: MailFlags,
    #[command(flatten)]
    pub limit_flags: LimitFlags,
    /// Whether a path has been used as a slug, which settles the nodes folder.
    #[arg(skip)]
    folder_is_settled: bool,
    /// The databases that the command has used, to be closed when it ends.
    #[arg(skip)]
    databases: parking_lot::Mutex<Vec<Arc<Database>>>,
}

impl Settings {
    pub fn limits(&self) -> Limits {
        self.limit_flags.limits()
    }

    /// The runtime's options, without credentials or a broker.
    pub fn options(&self) -> Options {
        let options = Options::new(&self.nodes)
            .limits(self.limits())
            .overrides(self.overrides.clone())
            .python(&self.python)
            .persist(self.persist)
            .no_history(self.no_history)
            .alert(self.alert.clone())
            .read_only(self.read_only)
            .no_run(self.no_run)
            .allow_code(self.allow_code);
        let options = self.data.iter().fold(options, Options::data);
        let options = self.allow_read.iter().fold(options, Options::allow_read);
        let options = self.allow_env.iter().fold(options, Options::allow_env);
        self.allow_net.iter().fold(options, Options::allow_net)
    }

    pub fn credentials(&self) -> Result<Arc<Credentials>> {
        let Some(path) = &self.credentials else {
            return Ok(Arc::default());
        };
        let document = input::read_secret_data(path, &self.limits())?;
        Credentials::read(&document, &input::folder_of(path)).map(Arc::new)
    }

    pub fn inventory(&self, path: Option<&Path>) -> Result<Option<Inventory>> {
        let Some(path) = path else {
            return Ok(None);
        };
        crate::features::require_plans()?;
        let document = input::read_data(path, &self.limits())?;
        Inventory::read(&document, &input::folder_of(path)).map(Some)
    }

    /// The site that runs a plan's jobs on this machine, `forks` at a time.
    pub fn site(&self, forks: usize) -> Result<Arc<Site>> {
        let mut setup = self.options().detach();
        let workers = self.limit_flags.python_workers;
        setup.limits_mut().python_workers = workers.unwrap_or(forks.min(MAX_PYTHON_WORKERS));
        Ok(Arc::new(Site::new(setup, self.credentials()?, forks)))
    }

    /// A runtime with the broker and the mail server, and with the credentials under `nodes:` in `--credentials`.
    pub fn runtime(&self) -> Result<Runtime> {
        self.runtime_from(self.options())
    }

    /// The same, for a command that adds to [`Self::options`].
    pub fn runtime_from(&self, options: Options) -> Result<Runtime> {
        let keyring = Keyring::new(self.credentials()?);
        let options = self.mail_flags.equip(self.mqtt_flags.equip(options)?)?;
        let runtime = Runtime::new(keyring.equip(options)?);
        self.databases.lock().push(runtime.database().clone());
        Ok(runtime)
    }

    /// The data folder alone, for a command that needs no nodes.
    pub fn database(&self) -> Result<Arc<Database>> {
        if self.data.is_none() {
            self.require_folder()?;
        }
        let database = self.options().database();
        self.databases.lock().push(database.clone());
        Ok(database)
    }

    /// Commits what is waiting. The last process to close a file also folds its log into it.
    pub async fn close_databases(&mut self) {
        for database in self.databases.get_mut().drain(..) {
            database.close().await;
        }
    }

    pub fn runtime_of_existing_folder(&self) -> Result<Runtime> {
        self.require_folder()?;
        self.runtime()
    }

    /// For commands about the whole folder, to which a missing one is a mistake and not just empty.
    pub fn require_folder(&self) -> Result<()> {
        if self.server.is_none() && !self.nodes.is_dir() {
            return Err(ErrorKind::NotFound
                .because(format!(
                    "there is no nodes folder `{}`",
                    self.nodes.display()
                ))
                .with_hint("name one with --nodes, or run `moonfence init`"));
        }
        Ok(())
    }

    pub fn token(&self) -> Result<Option<String>> {
        let Some(path) = &self.token_file else {
            return Ok(token_from("MOONFENCE_TOKEN"));
        };
        match input::read_text(path, self.limits().body_size)?.trim() {
            "" => Err(ErrorKind::BadRequest
                .because(format!("the token file {} is empty", path.display()))),
            token => Ok(Some(token.to_owned())),
        }
    }

    /// Turns `path/to/x.md:rest` into `slug:rest`. A file outside the nodes folder makes its own
    /// folder the nodes folder.
    pub fn locate(&mut self, address: &str) -> Result<String> {
        let mut colons = address.match_indices(':').map(|(at, _)| at);
        let end = colons.find(|at| stem_of(&address[..*at]).is_some());
        let (file, rest) = address.split_at(end.unwrap_or(address.len()));
        let Some(stem) =
            stem_of(file).filter(|stem| !stem.contains(':') || Path::new(file).is_file())
        else {
            return Ok(address.to_owned());
        };
        let is_first = !std::mem::replace(&mut self.folder_is_settled, true);
        let (folder, name) = stem.rsplit_once('/').unwrap_or((".", stem));
        let folder = Path::new(if folder.is_empty() { "/" } else { folder });
        if let (Ok(real), Ok(root)) = (folder.canonicalize(), self.nodes.canonicalize())
            && let Ok(inside) = real.strip_prefix(root)
        {
            return Ok(format!("{}{rest}", inside.join(name).display()));
        }
        if !Path::new(file).is_file() {
            // Not a path from here: a slug with its `.md` left on.
            return Ok(format!("{stem}{rest}"));
        }
        if !is_first {
            let message = format!(
                "{file} is outside {}, the folder of the first file",
                self.nodes.display()
            );
            return Err(ErrorKind::BadRequest
                .because(message)
                .with_hint("name their common folder with --nodes"));
        }
        self.nodes = folder.to_owned();
        self.no_history = true;
        Ok(format!("{name}{rest}"))
    }

    pub fn locate_all(&mut self, addresses: &[String]) -> Result<Vec<String>> {
        addresses
            .iter()
            .map(|address| self.locate(address))
            .collect()
    }
}

/// An empty variable counts as unset.
pub(super) fn token_from(variable: &str) -> Option<String> {
    let token = std::env::var(variable).ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
