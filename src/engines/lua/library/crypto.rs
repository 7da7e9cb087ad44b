//! `crypto`: hashes, signatures and random bytes.

use ::hmac::{Hmac, KeyInit, Mac};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac};
use sha1::Sha1;
use subtle::ConstantTimeEq;

use super::{Arguments, Functions, Return};
use crate::engines::lua::vm::{Index, Kind};
use crate::error::{ErrorKind, Result};
use crate::formats::hex;

pub(super) const FUNCTIONS: Functions = &[
    ("sha256", sha256),
    ("hmac", sign),
    ("equal", equal),
    ("random", random),
    ("uuid", uuid),
];

fn sha256(arguments: &mut Arguments) -> Result<Return> {
    let hash = digest::digest(&digest::SHA256, arguments.bytes(1)?);
    encoded(arguments, 2, hash.as_ref())
}

fn sign(arguments: &mut Arguments) -> Result<Return> {
    let name = arguments.text(1)?.to_ascii_lowercase().replace('-', "");
    let algorithm = match name.as_str() {
        "sha1" => return sign_with_sha1(arguments),
        "sha256" => hmac::HMAC_SHA256,
        "sha384" => hmac::HMAC_SHA384,
        "sha512" => hmac::HMAC_SHA512,
        _ => return Err(arguments.bad(1, "the hashes are sha1, sha256, sha384 and sha512")),
    };
    let key = hmac::Key::new(algorithm, arguments.bytes(2)?);
    let tag = hmac::sign(&key, arguments.bytes(3)?);
    encoded(arguments, 4, tag.as_ref())
}

/// Many webhooks are still signed so, and ring's SHA-1 is a tenth as fast.
fn sign_with_sha1(arguments: &Arguments) -> Result<Return> {
    let (key, message) = (arguments.bytes(2)?, arguments.bytes(3)?);
    let signer = Hmac::<Sha1>::new_from_slice(key);
    let signer = signer.map_err(|why| ErrorKind::FenceError.because(why.to_string()))?;
    let tag = signer.chain_update(message).finalize().into_bytes();
    encoded(arguments, 4, &tag)
}

/// The digest in the encoding that an argument names. An argument that is no string is ignored, so
/// that the count which `gsub` returns after its text does no harm.
fn encoded(arguments: &Arguments, position: Index, digest: &[u8]) -> Result<Return> {
    let encoding = match arguments.stack.kind(position) {
        Kind::String => arguments.bytes(position)?,
        _ => b"hex",
    };
    Ok(Return::Bytes(match encoding {
        b"hex" => hex(digest).into(),
        b"base64" => BASE64_STANDARD.encode(digest).into(),
        b"base64url" => BASE64_URL_SAFE_NO_PAD.encode(digest).into(),
        b"bytes" => digest.to_vec(),
        _ => {
            let why = "the encodings are hex, base64, base64url and bytes";
            return Err(arguments.bad(position, why));
        }
    }))
}

/// A missing signature equals nothing, not even another missing one.
fn equal(arguments: &mut Arguments) -> Result<Return> {
    if !arguments.is_given(1) || !arguments.is_given(2) {
        return Ok(Return::value(false));
    }
    let (left, right) = (arguments.bytes(1)?, arguments.bytes(2)?);
    Ok(Return::value(bool::from(left.ct_eq(right))))
}

fn random(arguments: &mut Arguments) -> Result<Return> {
    /// The system's generator can't be interrupted.
    const MAX_BYTES: usize = 1 << 20;
    let count = arguments.number(1)?;
    if count.fract() != 0.0 || !(0.0..=MAX_BYTES as f64).contains(&count) {
        return Err(arguments.bad(1, &format!("a count from 0 to {MAX_BYTES} expected")));
    }
    Ok(Return::Bytes(hex(&random_bytes(count as usize)?).into()))
}

fn uuid(_: &mut Arguments) -> Result<Return> {
    let mut bytes = random_bytes(16)?;
    // The version, 4, and the variant.
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
    Ok(Return::value(groups.join("-")))
}

fn random_bytes(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| ErrorKind::Unavailable.because("the system gives no random bytes"))?;
    Ok(bytes)
}
