//! The cookies of those who have signed in with one key.
//!
//! A cookie is `KEY-ID.START.SIGNATURE`. It is signed with the token and not stored, so it outlasts
//! a restart. The id is a signature of the key's definition, so any change to the key ends them all.

use std::collections::HashSet;

use jiff::Timestamp;
use parking_lot::Mutex;
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::formats::hex;

pub(super) const LIFETIME_DAYS: i64 = 90;
const LIFETIME: i64 = LIFETIME_DAYS * 24 * 3600 * 1_000_000;

/// How many ended sessions are remembered. One more ends all of the key's sessions instead.
const MAX_ENDED: usize = 1000;

pub(super) struct Sessions {
    secret: hmac::Key,
    key_id: String,
    ended: Mutex<Ended>,
}

/// A session is known by its start, in microseconds since 1970.
#[derive(Default)]
struct Ended {
    starts: HashSet<i64>,
    all_before: i64,
}

impl Sessions {
    pub fn new(token: &str, definition: &str) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
        Self {
            key_id: hex(hmac::sign(&secret, definition.as_bytes()).as_ref()),
            ended: Mutex::default(),
            secret,
        }
    }

    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    pub fn key_id_in(cookie: &str) -> Option<&str> {
        cookie.split('.').next()
    }

    /// The cookie of a new session.
    pub fn start(&self) -> String {
        self.cookie_of(now())
    }

    pub fn is_valid(&self, cookie: &str) -> bool {
        self.start_of(cookie).is_some_and(|start| {
            let ended = self.ended.lock();
            start >= ended.all_before.max(now() - LIFETIME) && !ended.starts.contains(&start)
        })
    }

    pub fn end(&self, cookie: &str) {
        let mut ended = self.ended.lock();
        ended.starts.retain(|start| *start >= now() - LIFETIME);
        ended.starts.extend(self.start_of(cookie));
        if ended.starts.len() > MAX_ENDED {
            (ended.starts, ended.all_before) = (HashSet::new(), now());
        }
    }

    fn cookie_of(&self, start: i64) -> String {
        let signed = format!("{}.{start}", self.key_id);
        let signature = hex(hmac::sign(&self.secret, signed.as_bytes()).as_ref());
        format!("{signed}.{signature}")
    }

    /// `None` unless the cookie is just as it was given out.
    fn start_of(&self, cookie: &str) -> Option<i64> {
        let start = cookie.split('.').nth(1)?.parse().ok()?;
        let is_genuine = self.cookie_of(start).as_bytes().ct_eq(cookie.as_bytes());
        bool::from(is_genuine).then_some(start)
    }
}

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_with_its_lifetime_or_when_too_many_others_have() {
        let sessions = Sessions::new("token", "key");
        let (old, recent) = (now() - LIFETIME - 1, now() - LIFETIME / 2);
        assert!(!sessions.is_valid(&sessions.cookie_of(old)));
        for other in 1..=MAX_ENDED as i64 + 1 {
            assert!(sessions.is_valid(&sessions.cookie_of(recent)));
            sessions.end(&sessions.cookie_of(recent + other));
        }
        assert!(!sessions.is_valid(&sessions.cookie_of(recent)));
        assert!(sessions.is_valid(&sessions.start()));
    }
}
