//! Chooses a request's pool of connections, each of which is set up when it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use super::Identity;
use super::connector::Connector;
use super::pool::Pool;
use super::target::Target;
use crate::error::Result;

/// A plan may have a certificate for each of thousands of hosts.
const MAX_SECURE_POOLS: usize = 256;

#[derive(Default)]
pub(super) struct Transport {
    plain: OnceLock<Arc<Pool>>,
    /// A pool for each identity, since a connection keeps the client certificate that it began with.
    secure: RwLock<HashMap<Identity, Arc<Pool>>>,
}

impl Transport {
    pub fn pool_for(&self, target: &Target, identity: &Identity) -> Result<Arc<Pool>> {
        if target.url.scheme() == "https" {
            return self.secure_pool_for(identity);
        }
        if let Some(plain) = self.plain.get() {
            return Ok(plain.clone());
        }
        let connector = (Connector, Identity::trusting_nobody()?).into();
        Ok(self.plain.get_or_init(|| Pool::new(connector)).clone())
    }

    fn secure_pool_for(&self, identity: &Identity) -> Result<Arc<Pool>> {
        if let Some(secure) = self.secure.read().get(identity) {
            return Ok(secure.clone());
        }
        let connector = hyper_rustls::HttpsConnectorBuilder::new()
            .with_tls_config(identity.to_config()?)
            .https_only()
            .enable_http1()
            .wrap_connector(Connector);
        let mut pools = self.secure.write();
        if pools.len() >= MAX_SECURE_POOLS {
            pools.clear();
        }
        let entry = pools.entry(identity.clone());
        Ok(entry.or_insert_with(|| Pool::new(connector)).clone())
    }
}
