//! The server's tokens: what each allows, and where one appears in a request.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use percent_encoding::percent_decode;
use ring::digest::{Digest, SHA256, digest};

use super::access::Rights;

pub(crate) struct Tokens {
    full: Option<Token>,
    call: Option<Token>,
}

/// Only the hash is kept and compared, so the time that a comparison takes gives nothing away.
///
/// The fields are atomic so that SIGHUP can replace the token while requests read it without a
/// lock. A half-written hash matches nothing.
#[derive(Default)]
struct Token {
    hash: [AtomicU64; 4],
    length: AtomicUsize,
}

impl Tokens {
    pub fn new(full: Option<&str>, call: Option<&str>) -> Self {
        Self {
            full: full.map(Token::new),
            call: call.map(Token::new),
        }
    }

    /// Replaces the full token, if there is one.
    pub fn replace(&self, token: &str) {
        if let Some(full) = &self.full {
            full.set(token);
        }
    }

    pub(super) fn are_set(&self) -> bool {
        self.full.is_some() || self.call.is_some()
    }

    pub(super) fn rights_of(&self, authorization: Option<&HeaderValue>) -> Rights {
        if !self.are_set() {
            return Rights::Full;
        }
        let Some(shown) = authorization.and_then(|header| hash_of_token_in(header.as_bytes()))
        else {
            return Rights::None;
        };
        let fits = |token: &Option<Token>| token.as_ref().is_some_and(|it| it.has_hash(&shown));
        if fits(&self.full) {
            Rights::Full
        } else if fits(&self.call) {
            Rights::ListAndCall
        } else {
            Rights::None
        }
    }

    /// Whether a header or a cookie holds a token: plain, percent-encoded or as Basic credentials.
    pub(super) fn appear_in(&self, text: &[u8]) -> bool {
        self.full.iter().chain(&self.call).any(|token| {
            token.is_in(text)
                || (text.contains(&b'%') && token.is_in(&percent_decode(text).collect::<Vec<_>>()))
                || basic_credentials(text).is_some_and(|pair| token.is_in(&pair))
        })
    }
}

impl Token {
    fn new(text: &str) -> Self {
        let token = Self::default();
        token.set(text);
        token
    }

    fn set(&self, text: &str) {
        let digest = digest(&SHA256, text.as_bytes());
        for (own, word) in self.hash.iter().zip(words_of(&digest)) {
            own.store(word, Relaxed);
        }
        self.length.store(text.len(), Relaxed);
    }

    fn has_hash(&self, digest: &Digest) -> bool {
        let own = self.hash.iter().map(|word| word.load(Relaxed));
        own.eq(words_of(digest))
    }

    /// Whether the text holds the token, other than as a part of a longer word.
    fn is_in(&self, text: &[u8]) -> bool {
        let length = self.length.load(Relaxed).max(1);
        let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        text.windows(length).enumerate().any(|(at, window)| {
            !at.checked_sub(1).is_some_and(is_letter)
                && !is_letter(at + length)
                && self.has_hash(&digest(&SHA256, window))
        })
    }
}

fn words_of(digest: &Digest) -> impl Iterator<Item = u64> {
    let (words, _) = digest.as_ref().as_chunks();
    words.iter().copied().map(u64::from_le_bytes)
}

/// The hash of the bearer token, or of the Basic password.
fn hash_of_token_in(authorization: &[u8]) -> Option<Digest> {
    if let Some(token) = after_scheme("bearer ", authorization) {
        return Some(digest(&SHA256, token));
    }
    let pair = basic_credentials(authorization)?;
    let colon = pair.iter().position(|byte| *byte == b':')?;
    Some(digest(&SHA256, &pair[colon + 1..]))
}

/// The decoded `name:password`.
fn basic_credentials(authorization: &[u8]) -> Option<Vec<u8>> {
    let encoded = after_scheme("basic ", authorization)?;
    BASE64_STANDARD.decode(encoded).ok()
}

pub(super) fn after_scheme<'a>(scheme: &str, authorization: &'a [u8]) -> Option<&'a [u8]> {
    let (start, rest) = authorization.split_at_checked(scheme.len())?;
    (start.eq_ignore_ascii_case(scheme.as_bytes())).then_some(rest.trim_ascii())
}
