//! Tells an edit of data and prose from one that changes what a node does.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use crate::node::interpolation::{Mark, marks};
use crate::node::section::{Named, normalise};
use crate::node::{Fence, FenceKind, Metadata, Node};
use crate::value::Value;

impl Node {
    /// Whether anything runnable, a live substitution or include, a template or the metadata was
    /// added, changed, removed, or given another address; or whether a file was opened to strangers.
    pub(crate) fn changes_code_of(&self, old: &Self) -> bool {
        let opens_a_file = || !self.open_attachments().is_subset(&old.open_attachments());
        self.fingerprint() != old.fingerprint() || opens_a_file()
    }

    fn fingerprint(&self) -> u64 {
        // The hash has a random key that never leaves the process, so nobody can write changed code
        // that hashes like the old.
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        *self.fingerprint.get_or_init(|| Fingerprint::of(self, &KEY))
    }

    /// The runnable fences that `old` doesn't have, but for calls and requests.
    pub(crate) fn new_code(&self, old: &Self) -> Vec<&Fence> {
        let is_code = |fence: &&Fence| fence.runnable && !fence.kind.is_request();
        self.new_fences(old).filter(is_code).collect()
    }

    pub(super) fn new_fences<'a>(&'a self, old: &Self) -> impl Iterator<Item = &'a Fence> {
        fn identity(fence: &Fence) -> (&str, &str, bool, bool) {
            let is_template = fence.kind == FenceKind::Template;
            (&fence.info, &fence.body, fence.runnable, is_template)
        }
        let known: HashSet<_> = old.fences.iter().map(identity).collect();
        self.fences
            .iter()
            .filter(move |fence| !known.contains(&identity(fence)))
    }
}

/// A hash of all that is live in a node, each part with its address.
struct Fingerprint<'a> {
    node: &'a Node,
    key: &'a RandomState,
    hasher: DefaultHasher,
    /// The section or fence that each name leads to as the first step of a path.
    meanings: HashMap<String, Option<Named>>,
}

impl<'a> Fingerprint<'a> {
    fn of(node: &'a Node, key: &'a RandomState) -> u64 {
        let mut print = Self {
            node,
            key,
            hasher: key.build_hasher(),
            meanings: HashMap::new(),
        };
        print.add_metadata();
        let template = node.template().map(|it| (it.handlebars, it.source));
        print.add(("template", template));

        let mut nesting = Vec::new();
        for (index, section) in node.sections.iter().enumerate() {
            nesting.truncate(section.depth);
            nesting.push(index);
            let marks = node.prose_marks(section.heading.start..section.text_end);
            let mut live = marks.filter(|(_, mark)| is_live(mark)).peekable();
            if live.peek().is_none() && section.fences.is_empty() {
                continue;
            }
            let address = print.address_of(&nesting);
            for (span, _) in live {
                print.add(("prose", address, &node.text[span]));
            }
            for index in section.fences.clone() {
                let fence = &node.fences[index];
                let label = normalise(fence.label.as_deref().unwrap_or_default());
                let is_meant = print.is_meant_by(&label, Named::Fence(index));
                let is_config = node.is_config(fence);
                let address = key.hash_one((address, &fence.info, is_meant, is_config));
                print.add_fence(fence, address);
            }
        }
        print.hasher.finish()
    }

    fn add(&mut self, part: impl Hash) {
        part.hash(&mut self.hasher);
    }

    /// In a node with no runnable fence, keys such as `tags` are data. Only those that open access
    /// or start something count as code.
    fn add_metadata(&mut self) {
        let node = self.node;
        if node.is_note()
            && let Ok(metadata) = node.metadata()
        {
            let live = metadata
                .written
                .iter()
                .filter(|it| !Metadata::is_data(it.0));
            return live.for_each(|(key, value)| self.add(("key", key, value.to_string())));
        }
        let front_matter = (node.front_matter.as_ref()).map(|_| &node.text[..node.body().start]);
        let fence = node.metadata_fence.map(|index| &node.fences[index].body);
        self.add(("metadata", front_matter, fence));
    }

    /// A hash of the names that lead to a section. `nesting` is it and those that hold it.
    fn address_of(&mut self, nesting: &[usize]) -> u64 {
        let node = self.node;
        nesting.iter().fold(0, |outer, &index| {
            let name = node.sections[index].name.as_str();
            let is_meant = self.is_meant_by(name, Named::Section(index));
            self.key.hash_one((outer, name, is_meant))
        })
    }

    fn is_meant_by(&mut self, name: &str, named: Named) -> bool {
        let meaning = self.meanings.entry(name.to_owned());
        *meaning.or_insert_with(|| self.node.find(name).ok().flatten()) == Some(named)
    }

    fn add_fence(&mut self, fence: &Fence, address: u64) {
        let is_template = fence.kind == FenceKind::Template;
        if fence.runnable || is_template || fence.substitutes_text() && has_live_mark(&fence.body) {
            self.add(("fence", address, fence.runnable, &fence.body));
        }
        // An escape such as `\u0024` can spell a substitution too.
        let is_data = fence.kind == FenceKind::Data;
        if is_data
            && fence.body.contains(['$', '\\'])
            && let Ok(data) = self.node.data(fence)
        {
            self.add_strings(data.value, address);
        }
    }

    /// Adds each string that holds a substitution. All of the string is hashed, since its other
    /// text, such as a URL's host, decides where the substituted value is sent. List indexes are
    /// not hashed, so adding a plain item before it is no change of code.
    fn add_strings(&mut self, value: &Value, address: u64) {
        match value {
            Value::String(text) if has_live_mark(text) => self.add(("string", address, text)),
            Value::List(items) => items
                .iter()
                .for_each(|item| self.add_strings(item, address)),
            Value::Map(map) => {
                for (key, item) in map.iter() {
                    self.add_strings(item, self.key.hash_one((address, key)));
                }
            }
            _ => {}
        }
    }
}

fn is_live(mark: &Mark<'_>) -> bool {
    !matches!(mark, Mark::Escape { .. })
}

fn has_live_mark(text: &str) -> bool {
    marks(text, false).iter().any(|(_, mark)| is_live(mark))
}
