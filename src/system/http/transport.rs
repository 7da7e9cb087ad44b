//! Pools of kept-alive connections, each set up when it is first needed.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::Identity;
use crate::error::Result;

const IDLE_TIME: Duration = Duration::from_secs(20);
const IDLE_CONNECTIONS_PER_HOST: usize = 64;

type Pool<C> = Client<C, Full<Bytes>>;
#[cfg(feature = "tls")]
type SecurePool = Pool<hyper_rustls::HttpsConnector<HttpConnector>>;
pub(super) type Message = hyper::Request<Full<Bytes>>;

#[derive(Default)]
pub(super) struct Transport {
    plain: OnceLock<Pool<HttpConnector>>,
    /// A connection has shown one certificate, so it serves only that identity.
    #[cfg(feature = "tls")]
    secure: parking_lot::RwLock<std::collections::HashMap<Identity, SecurePool>>,
}

impl Transport {
    pub fn start(&self, message: Message, identity: &Identity) -> Result<ResponseFuture> {
        if message.uri().scheme_str() == Some("https") {
            return with_feature!("tls", self.start_secure(message, identity));
        }
        Ok(self.plain.get_or_init(|| pool(tcp())).request(message))
    }

    #[cfg(feature = "tls")]
    fn start_secure(&self, message: Message, identity: &Identity) -> Result<ResponseFuture> {
        /// A plan may have a certificate for each of thousands of hosts.
        const MOST_POOLS: usize = 256;

        if let Some(secure) = self.secure.read().get(identity) {
            return Ok(secure.request(message));
        }
        let connector = hyper_rustls::HttpsConnectorBuilder::new()
            .with_tls_config(identity.to_config()?)
            .https_only()
            .enable_http1()
            .wrap_connector(tcp());
        let mut pools = self.secure.write();
        if pools.len() >= MOST_POOLS {
            pools.clear();
        }
        let secure = pools
            .entry(identity.clone())
            .or_insert_with(|| pool(connector));
        Ok(secure.request(message))
    }
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.enforce_http(false);
    connector
}

fn pool<C: Connect + Clone>(connector: C) -> Pool<C> {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIME)
        .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
        .build(connector)
}
