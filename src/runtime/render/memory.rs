//! What a page draws on the process's budget of memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::figure::Figure;
use crate::budget::{Budget, Claim, Share};
use crate::error::Result;
use crate::limits::{KIB, Limits};

/// A page that needs no more than this draws nothing, and so never waits.
const FREE: usize = 256 * KIB;
/// Text is held as a piece, in its page and in the reply.
const COPIES: usize = 3;
/// The markdown parser makes two nodes of 48 bytes for each sign of markup.
const BYTES_PER_SIGN: usize = 96;

/// The memory of one page, with all that it includes. It goes back when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct PageMemory {
    needed: AtomicUsize,
    /// One for each request, so that a page's pieces can wait without holding a lock.
    shares: Mutex<Vec<Share>>,
}

impl PageMemory {
    /// What text needs that goes out as it is.
    pub fn for_text(text: &str) -> usize {
        COPIES * text.len()
    }

    /// What markdown needs until it has gone out as HTML, which is about twice as long.
    pub fn for_markdown(markdown: &str) -> usize {
        const SIGNS: &[u8; 12] = b"\n|*_[]`<>&\\~";
        // Counting in a byte, with no branch, lets the compiler compare many bytes at once.
        let is_sign = |byte: &u8| SIGNS.iter().fold(0, |is, sign| is | u8::from(sign == byte));
        let count = |chunk: &[u8]| usize::from(chunk.iter().map(is_sign).sum::<u8>());
        let signs: usize = markdown.as_bytes().chunks(128).map(count).sum();
        2 * Self::for_text(markdown) + BYTES_PER_SIGN * signs
    }

    pub(super) fn for_figure(figure: &Figure) -> usize {
        COPIES * figure.footprint()
    }

    /// Draws this many more bytes, waiting for them if the claim may.
    pub async fn draw(&self, bytes: usize, claim: Claim, limits: &Limits) -> Result<()> {
        let before = self.needed.fetch_add(bytes, Relaxed);
        if before + bytes <= FREE {
            return Ok(());
        }
        // Any page within `--max-output` must be able to go through, if only alone.
        let budget = Budget::of(limits);
        let drawn_at = |needed: usize| needed.saturating_sub(FREE).min(budget.whole() / 2);
        let (more, mut share) = (
            drawn_at(before + bytes) - drawn_at(before),
            Share::default(),
        );
        Box::pin(share.grow(more, budget, claim, limits.timeout / 2)).await?;
        self.shares.lock().push(share);
        Ok(())
    }

    /// Moves what is drawn to a new owner.
    pub(super) fn take(&self) -> Self {
        Self {
            needed: self.needed.swap(0, Relaxed).into(),
            shares: std::mem::take(&mut *self.shares.lock()).into(),
        }
    }
}
