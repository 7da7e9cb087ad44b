//! Which nested calls an engine may make by itself.

use super::DEFAULT_SECTION;
use super::execute::check_side_effects;
use crate::folder::NodeRef;
use crate::middleware::Invocation;
use crate::node::{FenceKind, Node};
use crate::profile;
use crate::runtime::scope::Scope;
use crate::value::Map;

impl Scope<'_> {
    /// The node and the number of the fence that a call of `target` would run, if [`Scope::call`]
    /// would only lay the parameters over `config`, hand that to the engine, and time it for a
    /// trace. So each step that is added there needs its condition here.
    pub(in crate::runtime) fn direct_callee(self, target: &str) -> Option<(NodeRef, usize)> {
        let runtime = self.runtime();
        if profile::is_on()
            || self.persists
            || self.depth >= runtime.limits().call_depth
            || runtime.mocks().is_some()
        {
            return None;
        }
        let (slug, section) = match runtime.store().split_address(target) {
            (slug, "") => (slug, DEFAULT_SECTION),
            named => named,
        };
        let node = runtime.store().find(slug).ok()??;
        let fence = node.entry(section).ok()?;
        let options = fence.options.as_ref().ok()?;
        let invocation = Invocation {
            fence_type: &fence.type_name,
            is_shell: false,
            slug: node.slug(),
            section,
            blocks: &Map::new(),
            content_type: None,
            limits: runtime.limits(),
            deadline: self.deadline,
        };
        let is_direct = fence.kind == FenceKind::Code
            && options.timeout.is_none()
            && options.cache.is_none()
            && has_no_rules_for_calls(&node)
            && node.config().is_ok_and(|config| !config.templated)
            && !runtime.policy().credentials.contains_key(node.slug())
            && !self.shows_last_run(&node, fence)
            && check_side_effects(&node, fence, self).is_ok()
            && runtime.pipeline().leaves_alone(&invocation);
        let position = is_direct.then(|| node.fence_on(fence.line))?;
        Some((node, position))
    }
}

fn has_no_rules_for_calls(node: &Node) -> bool {
    node.metadata().is_ok_and(|it| {
        it.params.written.is_none()
            && it.concurrency.written.is_none()
            && it.keep.written.is_none()
            && it.alert.written.is_none()
    })
}
