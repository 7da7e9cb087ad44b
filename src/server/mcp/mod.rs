//! The Model Context Protocol: nodes as an agent's tools. This file serves a pair of streams.

mod built_in;
mod http;
mod lines;
mod message;
mod protocol;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{AbortHandle, Abortable, join_all};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::admission::Admission;
use crate::rights::Rights;
use crate::runtime::{Intent, Runtime};
use crate::triggers::metrics::Metrics;
use message::Message;

/// Messages that may be in hand beyond the calls and their queue, such as those being refused.
const SPARE_MESSAGES: usize = 64;

/// What an operator may offer.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum ToolSet {
    /// A tool for each graphnode
    Nodes,
    /// Find, query, peek, and list runs
    Read,
    /// Poke, move, remove and undo
    Write,
}

/// What the requests of one client share.
pub(crate) struct ToolServer {
    runtime: Runtime,
    offer: Vec<ToolSet>,
    intent: Intent,
    rights: Rights,
    /// The request queue. `None` over HTTP, where the request already holds a permit.
    admission: Option<Admission>,
    metrics: Option<Arc<Metrics>>,
    /// The requests that can still be cancelled, by their id as JSON.
    under_way: Mutex<HashMap<String, AbortHandle>>,
}

impl ToolServer {
    pub fn new(runtime: Runtime, offer: Vec<ToolSet>) -> Self {
        Self {
            admission: Some(super::admission(runtime.limits())),
            ..Self::unlimited(runtime, offer)
        }
    }

    fn unlimited(runtime: Runtime, mut offer: Vec<ToolSet>) -> Self {
        offer.retain(|set| *set != ToolSet::Nodes || runtime.policy().runs_fences());
        Self {
            // Arguments are saved only if the operator gave `--persist`.
            intent: match runtime.policy().persist {
                true => Intent::CallOrPersist,
                false => Intent::Call,
            },
            rights: Rights::ALL,
            admission: None,
            metrics: None,
            under_way: Mutex::default(),
            offer,
            runtime,
        }
    }

    /// Serves until the input ends or `stop`, and then until the calls under way are answered.
    pub async fn serve(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        stop: impl Future<Output = ()>,
    ) {
        let (replies, outbox) = mpsc::channel(1);
        let reading = async {
            let mut tasks = JoinSet::new();
            tokio::select! {
                () = Arc::new(self).read(input, replies, &mut tasks) => {}
                () = stop => {}
            }
            while tasks.join_next().await.is_some() {}
        };
        tokio::join!(reading, write(outbox, output));
    }

    async fn read(
        self: Arc<Self>,
        input: impl AsyncRead + Unpin,
        replies: mpsc::Sender<Vec<u8>>,
        tasks: &mut JoinSet<()>,
    ) {
        let limits = self.runtime.limits();
        let mut input = BufReader::with_capacity(64 * 1024, input);
        while let Some(line) = lines::next(&mut input, limits.body_size).await
            && !replies.is_closed()
        {
            let (messages, is_batch) = message::read_line(&line, limits);
            let answers: Vec<_> = messages.into_iter().map(|it| self.accept(it)).collect();
            let replies = replies.clone();
            tasks.spawn(async move {
                let answers = join_all(answers).await.into_iter().flatten().collect();
                if let Some(reply) = message::joined(answers, is_batch) {
                    let _client_has_left = replies.send(reply).await;
                }
            });
            while tasks.try_join_next().is_some() {}
            // A client that doesn't read its replies is made to wait.
            if tasks.len() > limits.calls + limits.queue + SPARE_MESSAGES {
                tasks.join_next().await;
            }
        }
    }

    /// Registers a request at once, so that a cancellation on the next line finds it. The
    /// future gives the reply, if there is to be one.
    fn accept(self: &Arc<Self>, message: Message) -> impl Future<Output = Option<Vec<u8>>> + use<> {
        let (handle, registration) = AbortHandle::new_pair();
        match &message {
            Message::Request { id, .. } => {
                self.under_way.lock().insert(id.to_string(), handle);
            }
            Message::Cancellation { id } => {
                if let Some(request) = self.under_way.lock().get(&id.to_string()) {
                    request.abort();
                }
            }
            Message::Ignored | Message::Invalid { .. } => {}
        }
        let server = self.clone();
        async move {
            match message {
                Message::Request { id, method, params } => {
                    let answering = Box::pin(server.answer(&method, params));
                    let outcome = Abortable::new(answering, registration).await;
                    server.under_way.lock().remove(&id.to_string());
                    Some(message::reply(id, outcome.ok()?))
                }
                Message::Invalid { id, error } => Some(message::reply(id, Err(error))),
                Message::Cancellation { .. } | Message::Ignored => None,
            }
        }
    }
}

/// Ends when there can be no more replies, or nobody reads them.
async fn write(mut outbox: mpsc::Receiver<Vec<u8>>, mut output: impl AsyncWrite + Unpin) {
    while let Some(mut line) = outbox.recv().await {
        line.push(b'\n');
        if output.write_all(&line).await.is_err() || output.flush().await.is_err() {
            return;
        }
    }
}
