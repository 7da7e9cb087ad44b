//! `moonfence serve`

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

use crate::cli::keys_file::KeysFile;
use crate::cli::settings::token_from;
use crate::cli::{Settings, output, signals};
use crate::error::{ErrorKind, Result};
use crate::folder::Aliases;
use crate::formats::parse_duration;
use crate::rights::{Grants, LinkTarget, Patterns};
use crate::server::static_files::{check_folder, lies_in};
use crate::server::{
    Cors, KeyDefinition, Keys, Network, Plans, Proxies, Server, SignOuts, Tls, base_path,
};

/// Connections that the kernel may hold until they are accepted.
const BACKLOG: u32 = 4096;

/// Descriptors for files, workers and outgoing requests, beside two for each connection.
const SPARE_DESCRIPTORS: u64 = 1024;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7778", value_parser = parse_address)]
    listen: SocketAddr,
    /// Answer under this path, such as /shop1, and put it in every link
    #[arg(long, value_name = "PATH", value_parser = base_path::parse)]
    base_path: Option<String>,
    /// Threads that answer requests [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
    /// The named keys of callers, and what each may do
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The hosts and groups for plans
    #[arg(long, value_name = "FILE")]
    inventory: Option<PathBuf>,
    /// Serve this folder's files to anyone, under /static/
    #[arg(long = "static", id = "static", value_name = "DIR")]
    static_folder: Option<PathBuf>,
    /// Let this origin's pages use the API and routes
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = Cors::read_origin)]
    cors: Vec<String>,
    /// Believe the X-Forwarded-For of this address or network
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    trust_proxy: Vec<Network>,
    /// Log the trace of each call or run that takes longer
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    slow: Option<Duration>,
}

impl Arguments {
    pub fn threads(&self) -> usize {
        self.threads
            .map_or_else(super::cores, |threads| threads.get().into())
    }

    pub async fn run(self, settings: &Settings) -> Result<()> {
        let token = settings.token()?;
        let keys = match self.read_keys(token.as_deref(), settings)? {
            none if none.is_empty() && self.keys.is_none() => Keys::none(),
            definitions => Keys::new(definitions)?,
        };
        settings.require_folder()?;
        let runtime = settings.runtime_from(settings.options().slow(self.slow))?;
        if let Err(error) = runtime.runs().alerts.check_default_notifier() {
            tracing::warn!("{}", error.message());
        }
        (runtime.policy().broker.iter()).try_for_each(|broker| broker.check_certificate())?;
        for error in runtime.checker().faults_in_overrides() {
            tracing::error!(hint = error.hint(), "{error}");
        }
        let plans = Plans::new(
            settings.options().detach(),
            settings.inventory(self.inventory.as_deref())?,
            settings.credentials()?,
        );
        let cors = Cors(self.cors.clone());
        if cors.is_for_anyone() && !keys.are_set() {
            return Err(ErrorKind::Forbidden
                .because("without a token, `--cors '*'` would let every site use the server")
                .with_hint("name the origins, or set MOONFENCE_TOKEN"));
        }
        let sign_outs = match keys.are_set() {
            true => SignOuts::load(&runtime).await,
            false => SignOuts::default(),
        };
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls = files
            .map(|(certificate, key)| Tls::load(certificate, key))
            .transpose()?;
        allow_descriptors(2 * runtime.limits().connections as u64 + SPARE_DESCRIPTORS);

        let (stop, mut hangups) = signals::stop_and_hangups()?;
        let refused =
            |why| ErrorKind::Io.because(format!("can't listen on {}: {why}", self.listen));
        let listener = listen(self.listen).map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        output::eprint(&format!("listening on {scheme}://{address}"));

        base_path::set(self.base_path.clone().unwrap_or_default());
        let mut server = Server::new(runtime.clone(), plans, keys, tls, address.port());
        server.sign_outs = sign_outs;
        server.cors = cors;
        server.proxies = Proxies(self.trust_proxy.clone());
        server.static_folder = self.static_folder.clone();
        let server = Arc::new(server.offering(settings.mcp_tools.clone()));
        let keep_reloading = async {
            let mut token = token;
            while hangups.recv().await.is_some() {
                self.reload(&server, &mut token, settings);
            }
        };
        tokio::select! {
            () = server.clone().serve(listener, stop) => {}
            () = keep_reloading => {}
        }
        runtime.shutdown().await;
        Ok(())
    }

    fn check_static_folder(&self, of_keys: &[PathBuf], settings: &Settings) -> Result<()> {
        let Some(root) = &self.static_folder else {
            return Ok(());
        };
        let mut folders = vec![("nodes", &*settings.nodes)];
        folders.extend(settings.data.as_deref().map(|data| ("data", data)));
        let credentials = settings.credentials()?;
        let given = [
            &settings.token_file,
            &settings.credentials,
            &self.tls_key,
            &settings.mqtt_flags.mqtt_key,
        ];
        let given = given.into_iter().filter_map(Option::as_deref);
        let given = given.chain(of_keys.iter().map(PathBuf::as_path));
        let secrets: Vec<_> = given.chain(credentials.secret_files()).collect();
        check_folder(root, &folders, &secrets)
    }

    /// Reads the keys and the certificate again, and keeps the old one of any that fails. Only
    /// regular files are read, since a pipe gives its contents once.
    fn reload(&self, server: &Server, token: &mut Option<String>, settings: &Settings) {
        let report = |what: &str, outcome: Result<()>| match outcome {
            Ok(()) => tracing::info!("reloaded the {what}"),
            Err(error) => tracing::warn!("kept the old {what}: {}", error.message()),
        };
        let replace_keys =
            |token: Option<&str>| server.replace_keys(self.read_keys(token, settings)?);
        if settings.token_file.as_deref().is_some_and(Path::is_file) {
            let replaced = (settings.token())
                .and_then(|new| replace_keys(new.as_deref()).map(|()| *token = new));
            report("token", replaced);
        }
        if (self.keys.as_deref()).is_some_and(|path| path.is_file() || !path.exists()) {
            report("keys", replace_keys(token.as_deref()));
        }
        if let (Some(tls), Some(certificate), Some(key)) =
            (&server.tls, &self.tls_cert, &self.tls_key)
            && certificate.is_file()
            && key.is_file()
        {
            report("certificate", tls.reload(certificate, key));
        }
    }

    /// The keys of `--keys`, and those of the full token and the call token.
    fn read_keys(&self, full: Option<&str>, settings: &Settings) -> Result<Vec<KeyDefinition>> {
        let call = token_from("MOONFENCE_CALL_TOKEN");
        let is_loopback = self.listen.ip().to_canonical().is_loopback();
        if full.is_none() && self.keys.is_none() && !is_loopback {
            return Err(ErrorKind::Forbidden
                .because(format!(
                    "{} is not a loopback address, so the server needs a token",
                    self.listen.ip()
                ))
                .with_hint("set MOONFENCE_TOKEN, or give --token-file or --keys"));
        }
        if full.is_some() && full == call.as_deref() {
            return Err(ErrorKind::BadRequest
                .because("MOONFENCE_CALL_TOKEN must differ from the full token"));
        }
        let mut file = match &self.keys {
            Some(path) if lies_in(path, &settings.nodes) => {
                let message = format!("--keys {} lies in the nodes folder", path.display());
                return Err(ErrorKind::BadRequest.because(message));
            }
            Some(path) => KeysFile::read(path, &settings.limits())?,
            None => KeysFile::default(),
        };
        self.check_static_folder(&file.secret_files, settings)?;
        let aliases = Aliases::new(settings.nodes.clone());
        let link_target: LinkTarget = Arc::new(move |slug: &str| aliases.target_of(slug));
        for key in &mut file.keys {
            key.grants.link_target = Some(link_target.clone());
        }
        let admin = Grants {
            name: "admin".into(),
            is_admin: true,
            ..Grants::default()
        };
        let caller = Grants {
            name: "call".into(),
            is_call_token: true,
            call: Patterns::from_iter(["*"]),
            ..Grants::default()
        };
        let built_in = [(full.map(String::from), admin), (call, caller)];
        let built_in = built_in.into_iter().filter_map(|(token, grants)| {
            Some(KeyDefinition {
                token: token?,
                grants,
                rate: None,
            })
        });
        Ok(built_in.chain(file.keys).collect())
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text
        .to_socket_addrs()
        .map_err(|why| format!("{why}; write it as 127.0.0.1:7778"))?;
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| "that name has no address".to_owned())
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Many systems start a process with fewer descriptors than the limit on connections needs.
pub(super) fn allow_descriptors(wanted: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        let _best_effort = setrlimit(Resource::Nofile, limit);
    }
}
