//! Shares work on many files among the processor's cores.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread;

/// Starting a thread takes about as long as reading ten files.
const MIN_CHUNK: usize = 256;
const MAX_THREADS: usize = 8;

/// Cuts the items into consecutive chunks, and gives the outcome for each, in order.
pub(super) fn map_chunks<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    if items.len() < 2 * MIN_CHUNK {
        return vec![work(items)];
    }
    let threads = (items.len() / MIN_CHUNK).min(MAX_THREADS).min(*CORES);
    let size = items.len().div_ceil(threads);
    let ((own, rest), work) = (items.split_at(size), &work);
    thread::scope(|scope| {
        let start = |chunk| {
            let started = thread::Builder::new().spawn_scoped(scope, move || work(chunk));
            (chunk, started)
        };
        let others: Vec<_> = rest.chunks(size).map(start).collect();
        let mut outcomes = vec![work(own)];
        for (chunk, started) in others {
            outcomes.push(match started {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => work(chunk),
            });
        }
        outcomes
    })
}
