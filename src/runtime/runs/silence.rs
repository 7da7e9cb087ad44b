//! `alert: {silent: …}`: notes successes, and alerts when they stop coming.

use std::time::Duration;

use jiff::SignedDuration;

use super::Runs;
use crate::database::Outcome;
use crate::database::runs::heartbeats::{self, Overdue};
use crate::error::Result;

impl Runs {
    /// Notes the success of a node that has `silent`. A server saves those of a whole second
    /// together, so that a busy node doesn't write for each call.
    pub(crate) async fn note_success(&self, slug: &str) {
        if self.check_available().is_err() {
            return;
        }
        self.heard.lock().insert(slug.to_owned());
        if self.queue_events.get().is_none()
            && let Err(error) = self.save_successes().await
        {
            self.file().report(&error);
        }
    }

    pub(crate) async fn save_successes(&self) -> Result<()> {
        let heard = std::mem::take(&mut *self.heard.lock());
        let beat_of = |slug: &String| {
            let max_silence = self.store.node(slug).ok()?.max_silence()?;
            Some((self.alerts.verdict(slug, None, None)?, max_silence))
        };
        let beats: Vec<_> = heard.iter().filter_map(beat_of).collect();
        if beats.is_empty() {
            return Ok(());
        }
        let saving = self
            .file()
            .write_unsynced(self.limits.deadline(), move |it| {
                let alerts = beats
                    .iter()
                    .map(|(success, max)| heartbeats::beat(it, success, Some(*max)));
                alerts.collect::<Outcome<Vec<_>>>()
            });
        // Successes that are lost would later look like a silence.
        let alerts = saving
            .await
            .inspect_err(|_| self.heard.lock().extend(heard))?;
        alerts
            .into_iter()
            .for_each(|alert| self.announce_alert(alert));
        Ok(())
    }

    /// Watches these nodes, and no others. One whose rule can't be read now has `None`, and is
    /// watched as it was.
    pub(crate) async fn watch_for_silence(
        &self,
        nodes: Vec<(String, Option<Duration>)>,
    ) -> Result<()> {
        let mut dropped = self.read(heartbeats::watched_nodes).await?;
        dropped.retain(|old| nodes.iter().all(|(slug, _)| slug != old));
        if dropped.is_empty() && nodes.iter().all(|(_, max_silence)| max_silence.is_none()) {
            return Ok(());
        }
        let writing = self.write(move |connection| {
            for (slug, max_silence) in &nodes {
                if let Some(max_silence) = max_silence {
                    heartbeats::watch(connection, [slug, ""], *max_silence, false)?;
                }
            }
            (dropped.iter()).try_for_each(|slug| heartbeats::forget(connection, [slug, ""]))
        });
        writing.await
    }

    /// `since` is when this server began to listen, as `runs.db` counts time.
    pub(crate) async fn alert_of_silences(&self, since: i64) -> Result<()> {
        let overdue = self.read(move |it| heartbeats::overdue(it, since)).await?;
        let (mut failures, mut gone) = (Vec::new(), Vec::new());
        for check in overdue {
            if !self.store.exists(&check.slug) {
                gone.push(check);
                continue;
            }
            let length = SignedDuration::try_from(check.max_silence).unwrap_or_default();
            let key = Some(check.key).filter(|key| !key.is_empty());
            let problem = format!("no success for {length:#}");
            failures.extend(self.alerts.verdict(&check.slug, key, Some(problem)));
        }
        if failures.is_empty() && gone.is_empty() {
            return Ok(());
        }
        let writing = self.write(move |connection| {
            for Overdue { slug, key, .. } in &gone {
                heartbeats::forget(connection, [slug, key])?;
            }
            let alerts = failures
                .iter()
                .map(|it| heartbeats::raise(connection, it, since));
            alerts.collect::<Outcome<Vec<_>>>()
        });
        writing
            .await?
            .into_iter()
            .for_each(|alert| self.announce_alert(alert));
        Ok(())
    }
}
