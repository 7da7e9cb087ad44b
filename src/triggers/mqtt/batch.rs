//! What one commit puts on disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::delivery::Run;
use crate::database::PendingSync;
use crate::database::runs::messages::Changes;
use crate::runtime::Runtime;

/// How long a commit waits for another program's lock, before it is tried again.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Batch {
    pub runs: Vec<Run>,
    /// For each message that met a broken node: its slug and the fault, which count for `alert`.
    pub faults: Vec<(Arc<str>, String)>,
    pub changes: Changes,
    /// The number of the latest message that had arrived.
    pub up_to: i64,
}

pub(super) struct Committed {
    /// The messages up to this number may be acknowledged.
    pub safe_up_to: i64,
    /// If the disk refused: what must be offered to it again.
    pub refused: Option<Batch>,
}

impl Batch {
    pub async fn commit(mut self, runtime: &Runtime) -> Committed {
        let all_writes = PendingSync::default();
        let writers: Vec<_> = self
            .runs
            .iter_mut()
            .filter(|run| run.writes.is_due())
            .collect();
        writers
            .iter()
            .for_each(|run| all_writes.absorb(&run.writes));
        if let Err(error) = all_writes.wait().await {
            tracing::warn!("{} runs for messages failed: {error}", writers.len());
            for run in writers {
                runtime.runs().fail_unsynced(&mut run.ending, error.clone());
            }
        }
        let endings = self.runs.iter().map(|run| run.ending.clone()).collect();
        let changes = Arc::new(self.changes);
        let (own, deadline) = (changes.clone(), Instant::now() + COMMIT_TIMEOUT);
        let recording =
            runtime
                .runs()
                .record_together(endings, &self.faults, deadline, move |it| own.apply(it));
        if recording.await {
            return Committed {
                safe_up_to: self.up_to,
                refused: None,
            };
        }
        // A run that only lacks its record is done all the same, and its message needn't come again.
        self.runs
            .retain(|run| run.ending.run.is_held || run.ending.was_started_on_disk);
        let mut changes = Arc::unwrap_or_clone(changes);
        let failed = self.runs.iter().filter(|run| run.ending.run.is_held);
        let unsaved = changes.messages.drain(..).map(|(number, _)| number);
        let first_unsafe = failed.map(|run| run.number).chain(unsaved).min();
        changes.deliveries.clear();
        Committed {
            safe_up_to: first_unsafe.map_or(self.up_to, |number| number - 1),
            refused: Some(Self { changes, ..self }),
        }
    }
}
