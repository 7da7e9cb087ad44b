//! Pools of kept-alive connections, each set up when it is first needed.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::Identity;
use super::connector::Connector;
use crate::error::Result;

const IDLE_TIME: Duration = Duration::from_secs(20);
/// A request that writes is lost if the server closes its connection just then, as it can't be sent
/// again. So it takes only a connection that is too fresh for any server to give up on.
const IDLE_TIME_FOR_WRITES: Duration = Duration::from_millis(500);
const IDLE_CONNECTIONS_PER_HOST: usize = 64;

/// For plain and encrypted connections alike.
type AnyConnector = hyper_rustls::HttpsConnector<Connector>;

pub(super) type HyperRequest = hyper::Request<Full<Bytes>>;

struct Pool {
    reads: Client<AnyConnector, Full<Bytes>>,
    writes: Client<AnyConnector, Full<Bytes>>,
}

#[derive(Default)]
pub(super) struct Transport {
    plain: OnceLock<Pool>,
    /// A pool for each identity, since a connection keeps the client certificate that it began with.
    secure: parking_lot::RwLock<std::collections::HashMap<Identity, Pool>>,
}

impl Transport {
    pub fn start(&self, request: HyperRequest, identity: &Identity) -> Result<ResponseFuture> {
        if request.uri().scheme_str() == Some("https") {
            return self.start_secure(request, identity);
        }
        let plain = match self.plain.get() {
            Some(plain) => plain,
            None => {
                let connector = (Connector, Identity::trusting_nobody()?).into();
                self.plain.get_or_init(|| Pool::new(connector))
            }
        };
        Ok(plain.request(request))
    }

    fn start_secure(&self, request: HyperRequest, identity: &Identity) -> Result<ResponseFuture> {
        /// A plan may have a certificate for each of thousands of hosts.
        const MAX_POOLS: usize = 256;

        if let Some(secure) = self.secure.read().get(identity) {
            return Ok(secure.request(request));
        }
        let connector = hyper_rustls::HttpsConnectorBuilder::new()
            .with_tls_config(identity.to_config()?)
            .https_only()
            .enable_http1()
            .wrap_connector(Connector);
        let mut pools = self.secure.write();
        if pools.len() >= MAX_POOLS {
            pools.clear();
        }
        let secure = pools
            .entry(identity.clone())
            .or_insert_with(|| Pool::new(connector));
        Ok(secure.request(request))
    }
}

impl Pool {
    fn new(connector: AnyConnector) -> Self {
        let keeping = |idle_time: Duration| {
            Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(idle_time)
                .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
                // Devices send both forms, and curl and browsers read them.
                .http1_allow_obsolete_multiline_headers_in_responses(true)
                .http1_allow_spaces_after_header_name_in_responses(true)
                .build(connector.clone())
        };
        Self {
            reads: keeping(IDLE_TIME),
            writes: keeping(IDLE_TIME_FOR_WRITES),
        }
    }

    fn request(&self, request: HyperRequest) -> ResponseFuture {
        match request.method().is_safe() {
            true => self.reads.request(request),
            false => self.writes.request(request),
        }
    }
}
