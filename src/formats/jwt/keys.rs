//! Reads secrets, PEM keys and key sets, and refuses one that is not of the algorithm's kind.
//!
//! PEM is read by rustls. The reader in `jsonwebtoken` recurses without a limit, so a malformed key
//! of a few kilobytes could overflow the stack.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, EncodingKey};
use memchr::memmem::find;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer, alg_id};
use rustls::server::ParsedCertificate;
use rustls::sign::public_key_to_spki;

use super::{Algorithm, invalid};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::without_bom;
use crate::value::{Map, Value};

pub(crate) enum Key {
    /// A secret, or PEM.
    Text(Vec<u8>),
    /// A JWKS: a map with a list of `keys`.
    Set(Map),
}

impl Key {
    pub(super) fn for_verifying(&self, algorithm: Algorithm, token: &str) -> Result<DecodingKey> {
        let text = match self {
            Self::Text(text) => text,
            Self::Set(set) => return pick(set, algorithm, token),
        };
        // Each kind's identifier, and the bytes that come before the key itself.
        let (identifier, header, make): (_, usize, fn(&[u8]) -> DecodingKey) = match algorithm {
            Algorithm::Hs256 => return secret(text, DecodingKey::from_secret),
            Algorithm::Rs256 => (alg_id::RSA_ENCRYPTION, 24, DecodingKey::from_rsa_der),
            Algorithm::Es256 => (alg_id::ECDSA_P256, 26, DecodingKey::from_ec_der),
            Algorithm::EdDsa => (alg_id::ED25519, 12, DecodingKey::from_ed_der),
        };
        let wrong = || {
            unfit(
                algorithm,
                "it is not a public key of that kind and size in PEM",
            )
        };
        let info = public_key_info(&without_margins(text)).ok_or_else(wrong)?;
        let key = info.get(header..);
        let key = key.filter(|key| public_key_to_spki(&identifier, key) == info);
        key.map(make).ok_or_else(wrong)
    }

    pub(super) fn for_signing(&self, algorithm: Algorithm) -> Result<EncodingKey> {
        let Self::Text(text) = self else {
            return Err(unfit(
                algorithm,
                "signing takes a secret or a private key in PEM",
            ));
        };
        let make: fn(&[u8]) -> EncodingKey = match algorithm {
            Algorithm::Hs256 => return secret(text, EncodingKey::from_secret),
            Algorithm::Rs256 => EncodingKey::from_rsa_der,
            Algorithm::Es256 => EncodingKey::from_ec_der,
            Algorithm::EdDsa => EncodingKey::from_ed_der,
        };
        match PrivateKeyDer::from_pem_slice(&without_margins(text)) {
            Ok(PrivateKeyDer::Sec1(_)) => Err(unfit(algorithm, "it is not in PKCS #8")
                .with_hint("convert it with `openssl pkey -in FILE`")),
            Ok(key) => Ok(make(key.secret_der())),
            Err(_) => Err(unfit(
                algorithm,
                "it is not an unencrypted private key in PEM",
            )),
        }
    }
}

pub(super) fn unfit(algorithm: Algorithm, why: &str) -> Error {
    ErrorKind::FenceError.because(format!(
        "the key can't be used for {}: {why}",
        algorithm.name()
    ))
}

/// Refuses a public key, with which anyone could sign if it were taken for a secret.
fn secret<K>(text: &[u8], make: fn(&[u8]) -> jsonwebtoken::errors::Result<K>) -> Result<K> {
    if find(text, b"-----BEGIN").is_some() || find(text, b"\"kty\"").is_some() {
        return Err(unfit(
            Algorithm::Hs256,
            "it is PEM or a JWKS as text, and not a secret",
        ));
    }
    make(text).map_err(|_| unfit(Algorithm::Hs256, "it is empty"))
}

/// PEM that was pasted into code is often indented.
fn without_margins(text: &[u8]) -> Vec<u8> {
    let lines = without_bom(text).split(|byte| *byte == b'\n');
    lines
        .map(<[u8]>::trim_ascii)
        .collect::<Vec<_>>()
        .join(&b'\n')
}

/// Some issuers publish their keys as certificates.
fn public_key_info(pem: &[u8]) -> Option<SubjectPublicKeyInfoDer<'static>> {
    SubjectPublicKeyInfoDer::from_pem_slice(pem)
        .ok()
        .or_else(|| {
            let certificate = CertificateDer::from_pem_slice(pem).ok()?;
            let parsed = ParsedCertificate::try_from(&certificate).ok()?;
            Some(parsed.subject_public_key_info())
        })
}

/// The key of a set that the token names by `kid`. A token without one needs a set with one key
/// for its algorithm.
fn pick(set: &Map, algorithm: Algorithm, token: &str) -> Result<DecodingKey> {
    let keys = set.get("keys").and_then(Value::as_list);
    let keys = keys.ok_or_else(|| unfit(algorithm, "a JWKS has a list of `keys`"))?;
    let header = jsonwebtoken::decode_header(token).map_err(|_| invalid("is malformed"))?;
    let (kind, curve) = match algorithm {
        Algorithm::Hs256 => ("oct", None),
        Algorithm::Rs256 => ("RSA", None),
        Algorithm::Es256 => ("EC", Some("P-256")),
        Algorithm::EdDsa => ("OKP", Some("Ed25519")),
    };
    let mut fitting = keys.iter().filter(|key| {
        let field = |name| key.get(name).and_then(Value::as_str);
        (field("kty"), field("crv")) == (Some(kind), curve)
            && field("use").is_none_or(|it| it == "sig")
            && field("alg").is_none_or(|it| it == algorithm.name())
            && (header.kid.is_none() || field("kid") == header.kid.as_deref())
    });
    let key = fitting.next();
    let key = key.ok_or_else(|| invalid(format!("has no {} key in the JWKS", algorithm.name())))?;
    if header.kid.is_none() && fitting.next().is_some() {
        return Err(invalid("has no `kid` to pick a key from the JWKS"));
    }
    let jwk = serde_json::from_str::<Jwk>(&key.to_string()).ok();
    let key = jwk.and_then(|jwk| DecodingKey::from_jwk(&jwk).ok());
    key.ok_or_else(|| unfit(algorithm, "its entry in the JWKS is malformed"))
}
