//! The server's keys: which one a token or a cookie stands for, and where a token appears in a request.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;
use percent_encoding::percent_decode;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::rate::{Rate, RateLimiter};
use super::sessions::Sessions;
use crate::error::{ErrorKind, Result};
use crate::rights::{Grants, Patterns, Rights};

/// A key as the operator has given it.
pub(crate) struct KeyDefinition {
    pub token: String,
    pub grants: Grants,
    pub rate: Option<Rate>,
}

pub(crate) struct Keys {
    /// `None` for a server that asks for no token.
    table: Option<RwLock<Table>>,
}

pub(super) struct Key {
    pub rights: Rights,
    pub sessions: Sessions,
    limiter: Option<RateLimiter>,
}

#[derive(Default)]
struct Table {
    by_name: HashMap<String, Arc<Key>>,
    by_token: HashMap<Digest, Arc<Key>>,
    by_id: HashMap<Digest, Arc<Key>>,
    token_lengths: BTreeSet<usize>,
    rolling_hashes: HashSet<u64>,
}

/// The SHA-256 of a secret. Only these are looked up, so the time taken tells nothing of a token.
struct Digest([u8; 32]);

impl Keys {
    /// For a server that asks for no token.
    pub fn none() -> Self {
        Self { table: None }
    }

    pub fn new(definitions: Vec<KeyDefinition>) -> Result<Self> {
        let table = Some(Table::new(definitions, &Table::default())?.into());
        Ok(Self { table })
    }

    /// A key that hasn't changed keeps its count of requests.
    pub(super) fn replace(&self, definitions: Vec<KeyDefinition>) -> Result<()> {
        if let Some(table) = &self.table {
            let new = Table::new(definitions, &table.read())?;
            *table.write() = new;
        }
        Ok(())
    }

    pub fn are_set(&self) -> bool {
        self.table.is_some()
    }

    pub(super) fn by_token(&self, token: &[u8]) -> Option<Arc<Key>> {
        let digest = Digest::of(token);
        self.table.as_ref()?.read().by_token.get(&digest).cloned()
    }

    /// The key, and the start of the cookie's session, which may have been signed out of since.
    pub(super) fn by_cookie(&self, cookie: &str) -> Option<(Arc<Key>, i64)> {
        let digest = Digest::of(Sessions::key_id_in(cookie)?.as_bytes());
        let key = self.table.as_ref()?.read().by_id.get(&digest).cloned()?;
        let start = key.sessions.start_of(cookie)?;
        Some((key, start))
    }

    /// The key whose token is the bearer token, or the Basic password.
    pub(super) fn by_authorization(&self, header: &[u8]) -> Option<Arc<Key>> {
        if let Some(token) = after_scheme("bearer ", header) {
            return self.by_token(token);
        }
        let pair = basic_credentials(header)?;
        let colon = pair.iter().position(|byte| *byte == b':')?;
        self.by_token(&pair[colon + 1..])
    }

    /// Whether the key of these rights has been changed or removed since they were looked up.
    pub(super) fn has_revoked(&self, rights: &Rights) -> bool {
        let Some((table, name)) = self.table.as_ref().zip(rights.name()) else {
            return false;
        };
        !(table.read().by_name.get(name)).is_some_and(|key| key.rights.is_same_key(rights))
    }

    /// The pages that any key's `view` names.
    pub(super) fn viewed(&self) -> Patterns {
        let table = self.table.as_ref().map(RwLock::read);
        let keys = table.iter().flat_map(|table| table.by_name.values());
        let distinct: BTreeSet<_> = keys.flat_map(|key| key.rights.viewed()).collect();
        distinct.into_iter().collect()
    }

    /// Whether a header or a cookie holds a token: plain, percent-encoded or as Basic credentials.
    pub(super) fn appear_in(&self, text: &[u8]) -> bool {
        let Some(table) = self.table.as_ref().map(RwLock::read) else {
            return false;
        };
        table.has_token_in(text)
            || (text.contains(&b'%')
                && table.has_token_in(&percent_decode(text).collect::<Vec<_>>()))
            || basic_credentials(text).is_some_and(|pair| table.has_token_in(&pair))
    }
}

impl Key {
    pub fn name(&self) -> &str {
        self.rights.name().unwrap_or_default()
    }

    /// Counts a request against the key's rate.
    pub fn count_request(&self) -> Result<()> {
        self.limiter.as_ref().map_or(Ok(()), RateLimiter::count)
    }
}

impl Table {
    fn new(definitions: Vec<KeyDefinition>, old: &Self) -> Result<Self> {
        let mut table = Self::default();
        for definition in definitions {
            let (token, name) = (definition.token, definition.grants.name.clone());
            let described = definition.grants.describe()
                + &definition.rate.map_or_else(String::new, Rate::describe);
            let sessions = Sessions::new(&token, &described);
            let id_digest = Digest::of(sessions.key_id().as_bytes());
            let key = old.by_id.get(&id_digest).cloned();
            let key = key.unwrap_or_else(|| {
                Arc::new(Key {
                    rights: Rights::of_key(definition.grants),
                    limiter: definition.rate.map(RateLimiter::new),
                    sessions,
                })
            });
            let token_digest = Digest::of(token.as_bytes());
            if let Some(other) = table.by_token.insert(token_digest, key.clone()) {
                let other = other.name();
                let message = format!("the keys `{other}` and `{name}` have the same token");
                return Err(ErrorKind::BadRequest.because(message));
            }
            if table.by_name.insert(name.clone(), key.clone()).is_some() {
                return Err(ErrorKind::BadRequest
                    .because(format!("two keys are named `{name}`"))
                    .with_hint("MOONFENCE_TOKEN is `admin`, and MOONFENCE_CALL_TOKEN is `call`"));
            }
            table.by_id.insert(id_digest, key);
            table.token_lengths.insert(token.len());
            (table.rolling_hashes).extend(rolling_hashes(token.as_bytes(), token.len()));
        }
        Ok(table)
    }

    /// Whether the text holds a token, other than as a part of a longer word.
    fn has_token_in(&self, text: &[u8]) -> bool {
        let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        // A stranger chooses the text, so the slow hash is kept for windows that a quick one lets through.
        self.token_lengths.iter().any(|&length| {
            rolling_hashes(text, length).enumerate().any(|(at, hash)| {
                !at.checked_sub(1).is_some_and(is_letter)
                    && !is_letter(at + length)
                    && self.rolling_hashes.contains(&hash)
                    && self
                        .by_token
                        .contains_key(&Digest::of(&text[at..at + length]))
            })
        })
    }
}

/// The Rabin-Karp hash of each window of this length. Its base is random, and stays in the process.
fn rolling_hashes(text: &[u8], length: usize) -> impl Iterator<Item = u64> {
    static BASE: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0) | 1);
    let (base, mut hash) = (*BASE, 0_u64);
    let weight_of_oldest = base.wrapping_pow(length as u32);
    text.iter().enumerate().filter_map(move |(at, byte)| {
        let oldest = at.checked_sub(length).map_or(0, |start| text[start]);
        hash = (hash.wrapping_mul(base).wrapping_add(u64::from(*byte)))
            .wrapping_sub(weight_of_oldest.wrapping_mul(u64::from(oldest)));
        (at + 1 >= length).then_some(hash)
    })
}

impl Digest {
    fn of(secret: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, secret).as_ref());
        Self(bytes)
    }
}

impl PartialEq for Digest {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Eq for Digest {}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.0);
    }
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
