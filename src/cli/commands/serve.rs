//! `moonfence serve`

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

use crate::cli::settings::token_from;
use crate::cli::{Settings, output, signals};
use crate::error::{ErrorKind, Result};
use crate::formats::parse_duration;
use crate::server::{Cors, Network, Plans, Proxies, Server, Tls, Tokens};

/// Connections that the kernel may hold until they are accepted.
const BACKLOG: u32 = 4096;

/// Descriptors for files, workers and outgoing requests, beside two for each connection.
const SPARE_DESCRIPTORS: u64 = 1024;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7778", value_parser = parse_address)]
    listen: SocketAddr,
    /// Threads that answer requests [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU8>,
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
        let [full, call] = self.tokens(settings)?;
        let tokens = Tokens::new(full.as_deref(), call.as_deref());
        settings.require_folder()?;
        let runtime = settings.runtime_from(settings.options().slow(self.slow))?;
        if let Err(error) = runtime.runs().alerts.check_default_notifier() {
            tracing::warn!("{}", error.message());
        }
        let plans = Plans::new(
            settings.options().detach(),
            settings.inventory(self.inventory.as_deref())?,
            settings.credentials()?,
        );
        let cors = Cors(self.cors.clone());
        if cors.is_for_anyone() && full.is_none() && call.is_none() {
            return Err(ErrorKind::Forbidden
                .because("without a token, `--cors '*'` would let every site use the server")
                .with_hint("name the origins, or set MOONFENCE_TOKEN"));
        }
        self.check_static_folder(settings)?;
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

        let mut server = Server::new(runtime.clone(), plans, tokens, tls, address.port());
        server.cors = cors;
        server.proxies = Proxies(self.trust_proxy.clone());
        server.static_folder = self.static_folder.clone();
        let server = Arc::new(server.offering(settings.mcp_tools.clone()));
        let keep_reloading = async {
            while hangups.recv().await.is_some() {
                self.reload(&server, settings);
            }
        };
        tokio::select! {
            () = server.clone().serve(listener, stop) => {}
            () = keep_reloading => {}
        }
        runtime.shutdown().await;
        Ok(())
    }

    fn check_static_folder(&self, settings: &Settings) -> Result<()> {
        let Some(root) = &self.static_folder else {
            return Ok(());
        };
        let mut folders = vec![("nodes", &*settings.nodes)];
        folders.extend(settings.data.as_deref().map(|data| ("data", data)));
        let credentials = settings.credentials()?;
        let given = [&settings.token_file, &settings.credentials, &self.tls_key];
        let given = given.into_iter().filter_map(Option::as_deref);
        let secrets: Vec<_> = given.chain(credentials.secret_files()).collect();
        crate::server::static_files::check_folder(root, &folders, &secrets)
    }

    /// Reads the token and the certificate again, and keeps the old one of any that fails. Only
    /// regular files are read, since a pipe gives its contents once.
    fn reload(&self, server: &Server, settings: &Settings) {
        let report = |what: &str, outcome: Result<()>| match outcome {
            Ok(()) => tracing::info!("reloaded the {what}"),
            Err(error) => tracing::warn!("kept the old {what}: {}", error.message()),
        };
        if settings.token_file.as_deref().is_some_and(Path::is_file) {
            let replace = |[full, _]: [Option<String>; 2]| {
                full.iter().for_each(|token| server.tokens.replace(token));
            };
            report("token", self.tokens(settings).map(replace));
        }
        if let (Some(tls), Some(certificate), Some(key)) =
            (&server.tls, &self.tls_cert, &self.tls_key)
            && certificate.is_file()
            && key.is_file()
        {
            report("certificate", tls.reload(certificate, key));
        }
    }

    /// The full token and the call token.
    fn tokens(&self, settings: &Settings) -> Result<[Option<String>; 2]> {
        let (full, call) = (settings.token()?, token_from("MOONFENCE_CALL_TOKEN"));
        if full.is_none() && !self.listen.ip().to_canonical().is_loopback() {
            return Err(ErrorKind::Forbidden
                .because(format!(
                    "{} is not a loopback address, so the server needs a token",
                    self.listen.ip()
                ))
                .with_hint("set MOONFENCE_TOKEN, or give --token-file"));
        }
        if full.is_some() && full == call {
            return Err(ErrorKind::BadRequest
                .because("MOONFENCE_CALL_TOKEN must differ from the full token"));
        }
        Ok([full, call])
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
