//! Notices when the wall clock is set. A sleep follows the monotonic clock, and doesn't.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The two clocks may drift this far apart before sleepers are woken.
const MAX_DRIFT: SignedDuration = SignedDuration::from_millis(250);

/// Both clocks at one moment.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub wall: Timestamp,
    pub monotonic: Instant,
}

impl Reading {
    pub fn now() -> Self {
        Self {
            wall: Timestamp::now(),
            monotonic: Instant::now(),
        }
    }

    /// How far the wall clock was set forward between the two readings. A suspend counts too.
    pub fn jump_since(self, earlier: Self) -> SignedDuration {
        let elapsed = self.monotonic.duration_since(earlier.monotonic);
        self.wall.duration_since(earlier.wall + elapsed)
    }
}

/// Changes at each jump. One task reads the clock for all schedules, while any holds this.
pub(super) fn watch_for_jumps() -> watch::Receiver<()> {
    let (sender, jumps) = watch::channel(());
    let mut baseline = Reading::now();
    tokio::spawn(async move {
        while !sender.is_closed() {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = Reading::now();
            if now.jump_since(baseline).abs() > MAX_DRIFT {
                baseline = now;
                sender.send_replace(());
            }
        }
    });
    jumps
}
