//! HTTPS, from a certificate and a key in PEM files.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;

use super::connection::Stream;
use crate::error::{ErrorKind, Result};

pub(crate) struct Tls(parking_lot::Mutex<tokio_rustls::TlsAcceptor>);

impl Tls {
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        Ok(Self(acceptor(certificate, key)?.into()))
    }

    /// New connections get the new certificate, and open ones keep the old.
    pub fn reload(&self, certificate: &Path, key: &Path) -> Result<()> {
        *self.0.lock() = acceptor(certificate, key)?;
        Ok(())
    }

    pub(super) async fn accept<'a>(
        &self,
        socket: &'a mut TcpStream,
    ) -> io::Result<Box<dyn Stream + 'a>> {
        let handshake = self.0.lock().accept(socket);
        Ok(Box::new(handshake.await?))
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<tokio_rustls::TlsAcceptor> {
    let unreadable = |what: &str, path: &Path, why: pem::Error| {
        ErrorKind::BadRequest.because(format!(
            "can't read a PEM {what} from {}: {why}",
            path.display()
        ))
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| match chain.is_empty() {
            true => Err(pem::Error::NoItemsFound),
            false => Ok(chain),
        })
        .map_err(|why| unreadable("certificate", certificate, why))?;
    let key =
        PrivateKeyDer::from_pem_file(key).map_err(|why| unreadable("private key", key, why))?;
    #[expect(deprecated, reason = "the other provider is several times the size")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|why| {
            ErrorKind::BadRequest.because(format!("--tls-cert and --tls-key can't be used: {why}"))
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
