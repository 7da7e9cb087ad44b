//! Warns of metadata that is silently not read, which may leave a node unguarded.

use super::Findings;
use crate::node::{FenceKind, Metadata, Node, is_conflict_copy};
use crate::value::Map;

pub(super) fn check(node: &Node, found: &mut Findings) {
    if is_conflict_copy(node.slug()) {
        let message =
            "this is a sync program's conflict copy, so it starts nothing and opens no route";
        found.warn(None, message, "merge it into the original, and delete it");
    }
    let Ok(metadata) = node.metadata() else {
        return;
    };
    let written = &metadata.written;
    let runs = node.is_meant_to_run();
    let vital = Metadata::KEYS.iter().filter(|it| it.1.is_checked(runs));
    let vital: Vec<_> = vital.map(|(key, _)| *key).collect();
    for key in written.keys().filter(|key| !vital.contains(key)) {
        // A note's keys are another tool's, unless they differ from ours only in style.
        let max_typos = if node.is_note() { 0 } else { 2 };
        let is_meant = |known: &&&str| Metadata::is_near_miss(key, known, max_typos);
        if let Some(meant) = vital.iter().find(is_meant) {
            let message = match *meant {
                "side_effects" => format!("the metadata key `{key}` is misspelt"),
                _ => format!("the metadata key `{key}` has no effect"),
            };
            found.warn(None, message, &format!("did you mean `{meant}`?"));
        }
    }
    let is_lost = |stray: &Map| {
        let mut keys = stray.keys();
        keys.any(|key| vital.contains(&key) && !written.contains_key(key))
    };
    for fence in node.fences().iter().filter(|it| it.kind == FenceKind::Data) {
        let stray = node
            .data(fence)
            .ok()
            .and_then(|it| it.value.get("metadata"));
        if stray.and_then(|it| it.as_map()).is_some_and(is_lost) {
            let hint = "move the fence right under the title, or use front matter";
            found.warn(fence.line, "this metadata is not read", hint);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_that_starts_or_guards_gets_a_hint() {
        for (key, role) in Metadata::KEYS {
            let text = format!("---\n{key}S: 1\n---\n## fetch\n```lua\n```\n");
            let mut found = Findings::default();
            let node = Node::parse(
                "n",
                text.as_bytes(),
                &Default::default(),
                crate::engines::dialect,
            )
            .unwrap();
            check(&node, &mut found);
            let hint = role
                .is_checked(true)
                .then(|| format!("did you mean `{key}`?"));
            assert_eq!(
                found.warnings.first().and_then(|it| it.hint()),
                hint.as_deref()
            );
        }
    }
}
