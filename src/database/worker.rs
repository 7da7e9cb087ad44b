//! A thread with a queue, which is started by its first message.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SendError, Sender};
use std::time::Duration;

use parking_lot::Mutex;

use super::shared::Shared;
use super::work::Receipt;
use crate::error::Error;

/// How long a stop waits for the last messages to be dealt with.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The thread ends once this is stopped or dropped, and its queue is empty.
pub(super) struct Worker<M> {
    /// The queue, and word of the thread's end.
    running: Mutex<Option<(Sender<M>, Receipt<()>)>>,
}

impl<M> Default for Worker<M> {
    fn default() -> Self {
        let running = Mutex::default();
        Self { running }
    }
}

impl<M: Send + 'static> Worker<M> {
    /// Gives the message back if no thread can be started to `serve` it.
    pub fn send(
        &self,
        mut message: M,
        shared: &Arc<Shared>,
        serve: fn(&Shared, Receiver<M>),
    ) -> Result<(), (M, Error)> {
        let mut running = self.running.lock();
        if let Some((queue, _)) = &*running {
            match queue.send(message) {
                Ok(()) => return Ok(()),
                Err(SendError(returned)) => message = returned,
            }
        }
        let ((queue, arrivals), (end, ended)) = (mpsc::channel(), Receipt::new());
        let own = shared.clone();
        let thread = std::thread::Builder::new().name("database".to_owned());
        let started = thread.spawn(move || {
            serve(&own, arrivals);
            let _nobody_may_wait = end.send(Ok(()));
        });
        if let Err(why) = started {
            return Err((message, shared.location.failure(&why)));
        }
        drop(running.insert((queue, ended)).0.send(message));
        Ok(())
    }

    pub async fn stop(&self) {
        let running = self.running.lock().take();
        if let Some((queue, ended)) = running {
            drop(queue);
            let _may_be_locked_out = tokio::time::timeout(STOP_TIMEOUT, ended).await;
        }
    }
}
