//! Which node is told when another fails, and after how many failures.

use std::sync::Arc;

use crate::database::runs::alerts::Verdict;
use crate::error::{ErrorKind, Result};
use crate::folder::Store;
use crate::node::Node;
use crate::node::running::Alert;
use crate::runtime::entry_of;

pub(crate) struct AlertRules {
    pub(super) store: Arc<Store>,
    /// The notifier of nodes that name none.
    pub(super) default_notifier: Option<String>,
    /// How many alerts may wait in the queue.
    pub(super) max_waiting: usize,
}

impl AlertRules {
    /// Refuses an `alert` that would tell nobody.
    pub(crate) fn check_notifier(&self, node: &Node) -> Result<()> {
        let has_rule = (node.metadata()).is_ok_and(|it| matches!(it.alert.get(), Ok(Some(_))));
        if !has_rule || !node.is_meant_to_run() {
            return Ok(());
        }
        let Some(target) = self.alert_of(node.slug()).and_then(|alert| alert.call) else {
            let message = "`alert` names no other node to call, and there is no --alert";
            return Err(ErrorKind::BadNode.because(message));
        };
        self.check_is_callable(&target)
    }

    /// Refuses an `--alert` that names nothing that can be called.
    pub(crate) fn check_default_notifier(&self) -> Result<()> {
        (self.default_notifier.iter()).try_for_each(|target| self.check_is_callable(target))
    }

    fn check_is_callable(&self, target: &str) -> Result<()> {
        let (slug, section) = self.store.split_address(target);
        let found = self
            .store
            .node(slug)
            .and_then(|it| entry_of(&it, section).map(drop));
        found.map_err(|why| {
            why.restated(format!("`alert` can't call `{target}`: {}", why.message()))
        })
    }

    pub(super) fn verdict(
        &self,
        slug: &str,
        key: Option<String>,
        problem: Option<String>,
    ) -> Option<Verdict> {
        let alert = self.alert_of(slug)?;
        Some(Verdict {
            slug: slug.to_owned(),
            key,
            problem,
            notifier: alert.call?,
            after: alert.after,
            recover_after: alert.recover_after,
            max_waiting: self.max_waiting,
        })
    }

    /// The node's rule, whose notifier is the default one unless it names its own.
    fn alert_of(&self, slug: &str) -> Option<Alert> {
        let node = self.store.find(slug).ok().flatten();
        let metadata = node.as_ref().and_then(|node| node.metadata().ok());
        let own = metadata.and_then(|it| it.alert.or_warn(slug));
        let mut alert = own.cloned().unwrap_or_default();
        alert.call = match alert.call {
            Some(target) if target.starts_with(':') => Some(format!("{slug}{target}")),
            own => own.or_else(|| self.default_notifier.clone()),
        };
        Some(alert).filter(|alert| alert.call.as_ref().is_some_and(|target| target != slug))
    }
}
