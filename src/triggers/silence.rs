//! Starts the alerts of the nodes and keys that have fallen silent.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;

use super::clock::Reading;
use super::{Runner, Trigger};
use crate::database::runs::now;
use crate::folder::TriggeredNodes;

const INTERVAL: Duration = Duration::from_secs(1);

/// When the clock is set by more than this, as a box with no battery does after its start, the time
/// counts afresh. Otherwise everything would seem to have been silent.
const MAX_CLOCK_JUMP: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Silence;

impl Trigger for Silence {
    async fn serve(runner: Arc<Runner>) {
        let (runs, file) = (runner.runtime.runs(), &runner.runtime.database().runs);
        let (mut triggered, mut clocks) = (runner.triggered(), Reading::now());
        let (mut since, mut is_watching) = (now(), true);
        loop {
            tokio::select! {
                biased;
                () = runner.stopped() => break,
                Ok(()) = triggered.changed() => is_watching = false,
                () = tokio::time::sleep(INTERVAL) => {}
            }
            let earlier = std::mem::replace(&mut clocks, Reading::now());
            if clocks.jump_since(earlier).abs() > MAX_CLOCK_JUMP {
                (since, is_watching) = (now(), false);
            }
            let checking = async {
                if !is_watching {
                    let nodes = rules_of(&triggered.borrow());
                    runs.watch_for_silence(nodes).await?;
                    is_watching = true;
                }
                runs.save_successes().await?;
                runs.alert_of_silences(since).await
            };
            checking.await.unwrap_or_else(|error| file.report(&error));
        }
        (runs.save_successes().await).unwrap_or_else(|error| file.report(&error));
    }
}

/// The nodes that have `silent`, and with `None` those too broken to tell.
fn rules_of(triggered: &TriggeredNodes) -> Vec<(String, Option<Duration>)> {
    let rules = triggered.iter().filter_map(|node| {
        let max_silence = match node.metadata.as_ref().map(|it| it.alert.get()) {
            Ok(Ok(alert)) if !node.is_blank => {
                Some(alert?.silent.filter(|_| node.may_be_triggered)?)
            }
            _ => None,
        };
        Some((node.slug.clone(), max_silence))
    });
    rules.collect()
}
