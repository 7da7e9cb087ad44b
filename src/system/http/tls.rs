//! The TLS settings for an identity.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

use super::identity::{Authority, Identity};
use super::verifier::Verifier;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::without_bom;

impl Identity {
    /// For plain connections, which must work where there are no root certificates.
    pub(in crate::system) fn trusting_nobody() -> Result<ClientConfig> {
        let builder = builder()?.with_root_certificates(RootCertStore::empty());
        Ok(builder.with_no_client_auth())
    }

    pub(in crate::system) fn to_config(&self) -> Result<ClientConfig> {
        let builder = builder()?;
        let provider = builder.crypto_provider().clone();
        let verifier = match &self.authority {
            Some(authority) => Verifier::new(authority.certificates()?, provider)
                .ok_or_else(|| unusable("the `ca`", "its certificate can't be read"))?,
            None => Verifier::new(rustls_native_certs::load_native_certs().certs, provider)
                .ok_or_else(no_roots)?,
        };
        let builder = (builder.dangerous()).with_custom_certificate_verifier(Arc::new(verifier));
        let Some((cert, key)) = &self.client else {
            return Ok(builder.with_no_client_auth());
        };
        let chain = certificates(cert.as_bytes(), "the credential's `cert`")?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| unusable("the credential's `key`", "it is not an unencrypted PEM key"))?;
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
    #[expect(
        deprecated,
        reason = "ring is already a dependency, and needs no CMake"
    )]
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
