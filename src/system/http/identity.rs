//! The certificate that a request shows, and the authority that it trusts.

use std::path::Path;

use crate::error::{ErrorKind, Result};
use crate::limits::MIB;
use crate::system::Permissions;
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

    /// Trusts a request's own `ca`: PEM text, or the path of a file that fences may read.
    pub(super) fn trust(&mut self, ca: String, permissions: &Permissions) -> Result<()> {
        let pem = match ca.contains("-----BEGIN") {
            true => ca,
            false => read_pem(&permissions.readable(Path::new(&ca))?).map_err(|why| {
                ErrorKind::BadRequest.because(format!("can't use `{ca}` as a `ca`: {why}"))
            })?,
        };
        self.authority = Some(Authority::Text(pem));
        Ok(())
    }
}

fn read_pem(path: &Path) -> std::io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MIB as u64 {
        return Err(std::io::Error::other("it is not a file of at most 1 MiB"));
    }
    std::fs::read_to_string(path)
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Identity").finish_non_exhaustive()
    }
}

mod tls {
    use std::fmt::Display;
    use std::sync::Arc;

    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

    use super::{Authority, Identity};
    use crate::error::{Error, ErrorKind, Result};
    use crate::formats::without_bom;
    use crate::system::http::trust::Trust;

    impl Identity {
        /// For plain connections, which must work where there are no root certificates.
        pub(in crate::system) fn trusting_nobody() -> Result<ClientConfig> {
            let builder = builder()?.with_root_certificates(RootCertStore::empty());
            Ok(builder.with_no_client_auth())
        }

        pub(in crate::system) fn to_config(&self) -> Result<ClientConfig> {
            let builder = builder()?;
            let provider = builder.crypto_provider().clone();
            let trust = match &self.authority {
                Some(authority) => Trust::new(authority.certificates()?, provider)
                    .ok_or_else(|| unusable("the `ca`", "its certificate can't be read"))?,
                None => Trust::new(rustls_native_certs::load_native_certs().certs, provider)
                    .ok_or_else(no_roots)?,
            };
            let builder = (builder.dangerous()).with_custom_certificate_verifier(Arc::new(trust));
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
        fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
            match self {
                Self::Text(text) => certificates(text.as_bytes(), "the `ca`"),
                Self::File(path) => {
                    let pem = std::fs::read(path).map_err(|why| unusable(path, why))?;
                    certificates(&pem, path)
                }
            }
        }
    }

    fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
        #[expect(deprecated, reason = "the other provider is several times the size")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|why| unusable("TLS", why))
    }

    fn no_roots() -> Error {
        ErrorKind::Unavailable
            .because("HTTPS needs root certificates, and none was found")
            .with_hint("install ca-certificates, or name a PEM file in SSL_CERT_FILE")
    }

    fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
        let found = found.ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| unusable(what, "it holds no PEM certificate"))
    }

    fn unusable(what: &str, why: impl Display) -> Error {
        ErrorKind::BadRequest.because(format!("can't use {what}: {why}"))
    }
}
