//! The certificate that a request shows, and the authority that it trusts.

use crate::value::{Map, Value};

/// The default shows none, and trusts the system's authorities.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    /// A certificate chain and its key, in PEM.
    pub(super) client: Option<(String, String)>,
    authority: Option<Authority>,
}

/// Certificates in PEM, which take the place of the system's.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Authority {
    Text(String),
    File(String),
}

impl Identity {
    /// From a `certificate` credential, and from the `ca` of that or of the target.
    pub fn of(credentials: &Map, target: &Map) -> Self {
        let text = |map: &Map, key| map.get(key).and_then(Value::as_str).map(str::to_owned);
        let authority = text(credentials, "ca").map(Authority::Text);
        Self {
            client: text(credentials, "cert")
                .and_then(|cert| Some((cert, text(credentials, "key")?))),
            authority: authority.or_else(|| text(target, "ca").map(Authority::File)),
        }
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Identity").finish_non_exhaustive()
    }
}

#[cfg(feature = "tls")]
mod tls {
    use std::fmt::Display;

    use hyper_rustls::ConfigBuilderExt;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use rustls::{ClientConfig, RootCertStore};

    use super::{Authority, Identity};
    use crate::error::{Error, ErrorKind, Result};

    impl Identity {
        pub(in crate::system::http) fn to_config(&self) -> Result<ClientConfig> {
            #[expect(deprecated, reason = "the other provider is several times the size")]
            let provider = rustls::crypto::ring::default_provider();
            let builder = ClientConfig::builder_with_provider(provider.into())
                .with_safe_default_protocol_versions()
                .map_err(|why| unusable("TLS", why))?;
            let builder = match &self.authority {
                Some(authority) => builder.with_root_certificates(authority.to_roots()?),
                None => builder.with_native_roots().map_err(|why| {
                    ErrorKind::Unavailable
                        .because(format!("HTTPS needs root certificates: {why}"))
                        .with_hint("install ca-certificates, or name a PEM file in SSL_CERT_FILE")
                })?,
            };
            let Some((cert, key)) = &self.client else {
                return Ok(builder.with_no_client_auth());
            };
            let chain = certificates(cert.as_bytes(), "the credential's `cert`")?;
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| {
                unusable("the credential's `key`", "it is not an unencrypted PEM key")
            })?;
            let config = builder.with_client_auth_cert(chain, key);
            config.map_err(|why| unusable("the credential's `cert` and `key`", why))
        }
    }

    impl Authority {
        fn to_roots(&self) -> Result<RootCertStore> {
            let (what, pem) = match self {
                Self::Text(text) => ("the credential's `ca`", text.clone().into_bytes()),
                Self::File(path) => (
                    &**path,
                    std::fs::read(path).map_err(|why| unusable(path, why))?,
                ),
            };
            let mut roots = RootCertStore::empty();
            for certificate in certificates(&pem, what)? {
                roots.add(certificate).map_err(|why| unusable(what, why))?;
            }
            Ok(roots)
        }
    }

    fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let found = found.ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| unusable(what, "it holds no PEM certificate"))
    }

    fn unusable(what: &str, why: impl Display) -> Error {
        ErrorKind::BadRequest.because(format!("can't use {what}: {why}"))
    }
}
