//! Runs that MQTT messages start, and `mqtt.publish`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::{BoxFuture, join_all};
use rumqttc::{Publish, QoS};

use super::Attempt;
use super::ending::End;
use super::start::require_explicit;
use crate::database::PendingSync;
use crate::database::runs::queue::Ending;
use crate::database::runs::{Cause, Run};
use crate::error::{ErrorKind, Result};
use crate::node::topics::is_topic;
use crate::runtime::scope::Scope;
use crate::runtime::{Reply, Runtime, Seat};
use crate::system::mqtt::Broker;
use crate::value::{Map, Value};

/// A node's history is pruned after its last run of a batch, and once for each so many before it,
/// which must be fewer than one pruning removes.
const PRUNE_EVERY: u32 = 50;

impl Runtime {
    pub(crate) fn broker(&self) -> Option<&Arc<Broker>> {
        self.0.policy.broker.as_ref()
    }

    /// Does the run for one message, with all its attempts. Its end is still to be recorded.
    pub(crate) async fn run_for_message<F: Future<Output = Seat>>(
        &self,
        (slug, message): (&str, &str),
        batch_sync: &PendingSync,
        take_seat: impl Fn() -> F,
        cut_off: impl Future<Output = ()>,
        mut observe: impl FnMut(&Result<Reply>),
    ) -> Result<Ending> {
        let mut run = Run::new(slug, Cause::Message)?;
        let given = self.store_message(message, &mut run);
        let mut attempt = Attempt::new(self, run, given);
        let (mut session, attempts) = (attempt.session(), AtomicU32::new(0));
        session.batch_sync = Some(batch_sync);
        let trying = async {
            loop {
                let seat = take_seat().await;
                let attempts = attempts.fetch_add(1, Ordering::Relaxed) + 1;
                let outcome = attempt.call(&session, &seat).await;
                drop(seat);
                observe(&outcome);
                let error = match outcome {
                    Ok(reply) => return End::Ok(reply.into_output()),
                    Err(error) => error,
                };
                let run = Run {
                    attempts,
                    ..attempt.run.clone()
                };
                match self.pause_before_retry(&run, Some(&error)) {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => return End::Failed(error),
                }
            }
        };
        let (Ok(end) | Err(end)) = attempt.supervise(trying, cut_off).await;
        drop(session);
        attempt.run.attempts = attempts.into_inner().max(1);
        Ok(attempt.finish(end))
    }

    /// Queues the ends now, to share the next commit. The future gives whether all are on disk.
    pub(crate) fn record_together(&self, mut endings: Vec<Ending>) -> BoxFuture<'static, bool> {
        let mut counts = HashMap::new();
        for ending in endings.iter_mut().rev() {
            let later: &mut u32 = counts.entry(ending.run.slug.clone()).or_default();
            ending.keep = ending.keep.filter(|_| later.is_multiple_of(PRUNE_EVERY));
            *later += 1;
        }
        let record = |ending| self.record(ending, false).recording;
        let recordings = join_all(endings.into_iter().map(record));
        Box::pin(async { !recordings.await.contains(&false) })
    }

    /// `mqtt.publish`
    pub(in crate::runtime) async fn publish(
        &self,
        topic: String,
        payload: Vec<u8>,
        options: Map,
        scope: Scope<'_>,
    ) -> Result<Value> {
        const OPTIONS: [&str; 2] = ["qos", "retain"];
        require_explicit("mqtt.publish", scope)?;
        let wrong = |message: String| ErrorKind::BadRequest.because(message);
        if !is_topic(&topic) {
            let topic = topic.escape_debug().to_string();
            return Err(wrong(format!(
                "`{topic:.200}` is no topic: it needs 1 to 65,535 bytes, and no `+`, `#` or control character"
            )));
        }
        let mut message = Publish::new(topic, QoS::AtLeastOnce, payload);
        for (key, value) in options.iter() {
            match (key, value) {
                (_, Value::Null) | ("qos", Value::Int(1)) => {}
                ("qos", Value::Int(0)) => message.qos = QoS::AtMostOnce,
                ("retain", Value::Bool(retain)) => message.retain = *retain,
                ("qos", _) => return Err(wrong(format!("`qos` is 0 or 1, not {value}"))),
                ("retain", _) => {
                    return Err(wrong(format!("`retain` is true or false, not {value}")));
                }
                _ => {
                    return Err(wrong(format!("`mqtt.publish` has no option `{key}`"))
                        .suggest(key, OPTIONS));
                }
            }
        }
        let no_broker = || {
            (ErrorKind::Unavailable.because("there is no MQTT broker"))
                .with_hint("name one with --mqtt")
        };
        self.broker()
            .ok_or_else(no_broker)?
            .publish(message)
            .await?;
        Ok(Value::Null)
    }
}
