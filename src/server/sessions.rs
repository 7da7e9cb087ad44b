//! The cookies of those who have signed in with one key.
//!
//! A cookie is `KEY-ID.START.SIGNATURE`. It is signed with the token and not stored, so it outlasts
//! a restart. The id is a signature of the key's definition, so any change to the key ends them all.

use jiff::Timestamp;
use parking_lot::Mutex;
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::formats::hex;

pub(super) const LIFETIME_DAYS: i64 = 90;
const LIFETIME: i64 = LIFETIME_DAYS * 24 * 3600 * 1_000_000;

/// A session is known by its start, in microseconds since 1970.
pub(super) struct Sessions {
    secret: hmac::Key,
    key_id: String,
    latest_start: Mutex<i64>,
}

impl Sessions {
    pub fn new(token: &str, definition: &str) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
        Self {
            key_id: hex(hmac::sign(&secret, definition.as_bytes()).as_ref()),
            secret,
            latest_start: Mutex::default(),
        }
    }

    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    pub fn key_id_in(cookie: &str) -> Option<&str> {
        cookie.split('.').next()
    }

    /// The cookie of a new session. No two share a start, or one sign-out would end both.
    pub fn start(&self) -> String {
        let mut latest = self.latest_start.lock();
        *latest = now().max(*latest + 1);
        self.cookie_of(*latest)
    }

    fn cookie_of(&self, start: i64) -> String {
        let signed = format!("{}.{start}", self.key_id);
        let signature = hex(hmac::sign(&self.secret, signed.as_bytes()).as_ref());
        format!("{signed}.{signature}")
    }

    /// `None` unless the cookie is just as it was given out, and within its lifetime.
    pub fn start_of(&self, cookie: &str) -> Option<i64> {
        let start = cookie.split('.').nth(1)?.parse().ok()?;
        let is_genuine = self.cookie_of(start).as_bytes().ct_eq(cookie.as_bytes());
        (bool::from(is_genuine) && start >= oldest_start()).then_some(start)
    }
}

pub(super) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// A session that started before this has expired.
pub(super) fn oldest_start() -> i64 {
    now() - LIFETIME
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_with_its_lifetime() {
        let sessions = Sessions::new("token", "key");
        let (old, recent) = (now() - LIFETIME - 1, now() - LIFETIME / 2);
        assert_eq!(sessions.start_of(&sessions.cookie_of(old)), None);
        assert_eq!(sessions.start_of(&sessions.cookie_of(recent)), Some(recent));
    }
}
