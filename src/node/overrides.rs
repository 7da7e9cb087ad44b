//! `--override`: a machine's own values, which lie between a node's stored `config` and a caller's
//! parameters.

use std::str::FromStr;

use super::data::Parsed;
use super::{Node, Parameter, interpolation};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::limits::MAX_NESTING;
use crate::value::{Key, Map, Value};

/// `slug:key=text` or `slug:key:=JSON`.
#[derive(Debug, Clone)]
pub(crate) struct Override {
    pub slug: String,
    key: Key,
    value: Parameter,
}

/// What the overrides of one node make of it.
#[derive(Debug, Clone)]
pub(super) struct Overridden {
    keys: Vec<Key>,
    pub config: Result<Parsed>,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let wrong = || "an override is SLUG:KEY=TEXT or SLUG:KEY:=JSON".to_owned();
        let (address, text) = word.split_once('=').ok_or_else(wrong)?;
        let (address, value) = match address.strip_suffix(':') {
            Some(address) => {
                let value = json::parse(text.as_bytes(), MAX_NESTING);
                (
                    address,
                    Parameter::Value(value.map_err(|it| it.to_string())?),
                )
            }
            None => (address, Parameter::Text(text.to_owned())),
        };
        let parts = address.rsplit_once(':');
        let (slug, key) =
            (parts.filter(|(slug, key)| !slug.is_empty() && !key.is_empty())).ok_or_else(wrong)?;
        let (slug, key) = (slug.to_owned(), key.into());
        Ok(Self { slug, key, value })
    }
}

impl Node {
    /// The node with those of the overrides that are its own. Of two for one key, the later counts.
    pub(crate) fn with_overrides(mut self, all: &[Override]) -> Self {
        let own = all.iter().filter(|it| it.slug == self.slug);
        let own: Vec<_> = own.map(|it| (it.key.clone(), it.value.clone())).collect();
        self.overridden = (!own.is_empty()).then(|| {
            Box::new(Overridden {
                keys: own.iter().map(|(key, _)| key.clone()).collect(),
                config: self.overlay(own).map(|it| Parsed::new(it.into())),
            })
        });
        self
    }

    pub(crate) fn has_overrides(&self) -> bool {
        self.overridden.is_some()
    }

    /// Refuses a new version that changes an overridden key, since the change would have no effect.
    pub(crate) fn check_overrides_kept(&self, new: &Node) -> Result<()> {
        let (Some(overridden), Ok(before)) = (&self.overridden, self.stored_config()) else {
            return Ok(());
        };
        let after = new.stored_config().ok();
        for key in &overridden.keys {
            let old = find(before.value, key);
            // Adding a key that is missing mends its override.
            let is_mended = old.is_none() && overridden.config.is_err();
            if !is_mended && old != after.as_ref().and_then(|it| find(it.value, key)) {
                return Err(ErrorKind::Forbidden
                    .because(format!(
                        "`{key}` is overridden here, so a change would have no effect"
                    ))
                    .with_hint(
                        "change or remove its --override, or `override` in the settings file",
                    )
                    .in_node(&self.slug));
            }
        }
        Ok(())
    }

    fn overlay(&self, mut given: Vec<(Key, Parameter)>) -> Result<Map> {
        let (stored, declared) = (self.stored_config()?.value, self.declared_parameters()?);
        let refusal = |error: Error| {
            let error = error.with_kind(ErrorKind::BadNode);
            error.context("--override").in_node(&self.slug)
        };
        let mut config = stored.clone();
        (self.gather_lists(stored, declared, &mut given)).map_err(refusal)?;
        for (key, mut parameter) in given {
            // `params` limits what callers may set, and not the operator. Its types still hold.
            let declared = declared.filter(|it| it.contains_key(&key));
            if declared.is_none() && find(stored, &key).is_none() {
                let error = ErrorKind::BadNode.because(format!("`config` has no key `{key}`"));
                return Err(refusal(error.suggest(&key, dotted_keys(stored))));
            }
            escape(&mut parameter);
            (self.bind_one(&mut config, stored, declared, &key, parameter)).map_err(refusal)?;
        }
        Ok(config)
    }
}

/// As in a parameter, `${` in an override is only text.
fn escape(parameter: &mut Parameter) {
    match parameter {
        Parameter::Text(text) => *text = interpolation::escape(text),
        Parameter::Value(value) => {
            for text in interpolation::templated_mut(value) {
                *text = interpolation::escape(&text.to_text()).into();
            }
        }
    }
}

/// The value of a key, which may lead through maps as `smtp.host` does.
fn find<'a>(config: &'a Map, key: &str) -> Option<&'a Value> {
    config.get(key).or_else(|| {
        let mut names = key.split('.');
        let first = config.get(names.next()?)?;
        names.try_fold(first, Value::get)
    })
}

fn dotted_keys(config: &Map) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, value) in config.iter() {
        keys.push(key.to_owned());
        let inner = value.as_map().map(dotted_keys).unwrap_or_default();
        keys.extend(inner.iter().map(|inner| format!("{key}.{inner}")));
    }
    keys
}
