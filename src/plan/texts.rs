//! A plan's bundle as it travels: the text of nodes and modules, each with its hash.

use std::collections::BTreeMap;

use super::fields::{Fields, refuse};
use super::sha256;
use crate::engines::dialect;
use crate::error::Result;
use crate::folder::Bundle;
use crate::limits::Limits;
use crate::node::{Node, check_slug};
use crate::value::{Map, Value};

/// Texts by slug, or by a module's name.
pub(super) type ByName = BTreeMap<String, String>;

#[derive(Debug, PartialEq)]
pub(crate) struct Texts {
    nodes: ByName,
    modules: ByName,
    /// Equal for equal bundles.
    pub digest: String,
}

impl Texts {
    pub(super) fn new(nodes: ByName, modules: ByName) -> Self {
        let mut texts = Self {
            nodes,
            modules,
            digest: String::new(),
        };
        texts.digest = sha256(&texts.to_value().to_string());
        texts
    }

    pub(super) fn read(fields: Fields<'_>) -> Self {
        let fields = fields.only(&["nodes", "modules"]);
        Self::new(
            checked(&fields.inner("nodes")),
            checked(&fields.inner("modules")),
        )
    }

    pub fn to_value(&self) -> Value {
        let hashed = |texts: &ByName| -> Map {
            let entry = |text: &str| map! {"sha256" => sha256(text), "text" => text};
            texts
                .iter()
                .map(|(name, text)| (name, entry(text)))
                .collect()
        };
        map! {"nodes" => hashed(&self.nodes), "modules" => hashed(&self.modules)}.into()
    }

    pub(super) fn to_bundle(&self, limits: &Limits) -> Result<Bundle> {
        let mut bundle = Bundle::default();
        for (slug, text) in &self.nodes {
            check_slug(slug)?;
            bundle.add_node(Node::parse(slug, text.as_bytes(), limits, dialect)?);
        }
        for (name, text) in &self.modules {
            bundle.add_module(name, text);
        }
        Ok(bundle)
    }
}

fn checked(entries: &Fields<'_>) -> ByName {
    let mut texts = ByName::new();
    for (name, entry) in entries.map.iter() {
        let field = |key| entry.get(key).and_then(Value::as_str);
        match field("text").zip(field("sha256")) {
            Some((text, hash)) if sha256(text) == hash => {
                texts.insert(name.to_owned(), text.to_owned());
            }
            _ => entries.add(
                refuse(format!("the text of `{name}` doesn't match its hash"))
                    .with_hint("change the file in the nodes folder, and plan again"),
            ),
        }
    }
    texts
}
