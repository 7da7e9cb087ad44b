//! A key's `rate`: how many requests it may make in a second, a minute or an hour.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{ErrorKind, Result};

#[derive(Debug, Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Rate {
    requests: u64,
    period: Duration,
}

impl Rate {
    pub(super) fn describe(self) -> String {
        format!("{} in {}s", self.requests, self.period.as_secs())
    }
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = || {
            let (count, unit) = text.split_once('/')?;
            let period = Duration::from_secs(match unit.trim() {
                "s" => 1,
                "m" => 60,
                "h" => 3600,
                _ => return None,
            });
            let requests = count.trim().parse().ok().filter(|count| *count > 0)?;
            Some(Self { requests, period })
        };
        read().ok_or("must be a count from 1 per `s`, `m` or `h`, such as 60/m")
    }
}

/// Counts requests in fixed windows. Each starts with the first request after the last has ended.
pub(super) struct RateLimiter {
    rate: Rate,
    window: Mutex<Window>,
}

struct Window {
    end: Instant,
    requests: u64,
}

impl RateLimiter {
    pub fn new(rate: Rate) -> Self {
        let (end, requests) = (Instant::now(), 0);
        let window = Mutex::new(Window { end, requests });
        Self { rate, window }
    }

    pub fn count(&self) -> Result<()> {
        let (Rate { requests, period }, now) = (self.rate, Instant::now());
        let mut window = self.window.lock();
        if now >= window.end {
            (window.end, window.requests) = (now + period, 0);
        }
        if window.requests < requests {
            window.requests += 1;
            return Ok(());
        }
        let wait = (window.end - now).min(period).as_secs_f64().ceil() as u32;
        let message = format!("this key may make {requests} requests in {period:?}");
        Err(ErrorKind::RateLimited
            .because(message)
            .with_hint(format!("try again in {wait}s"))
            .with_retry_after(wait))
    }
}
