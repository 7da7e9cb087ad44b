//! One credential, as the file describes it.

use std::path::Path;

use strum::{IntoStaticStr, VariantArray};

use super::source::Source;
use crate::plan::fields::{Fields, refuse};
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CredentialType {
    Password,
    SshKey,
    ApiKey,
    Certificate,
}

impl CredentialType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The fields that it must have, and those that it may.
    fn fields(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Password => (&["password"], &["username"]),
            Self::SshKey => (&["key"], &["username", "passphrase"]),
            Self::ApiKey => (&["key"], &["username"]),
            Self::Certificate => (&["cert", "key"], &["username", "ca"]),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Credential {
    /// Where it stands in the file, such as `groups.web`.
    pub name: String,
    pub kind: CredentialType,
    pub(super) fields: Vec<(String, Source)>,
}

impl Credential {
    pub(super) fn read(name: &str, fields: Fields<'_>, folder: &Path) -> Option<Self> {
        // YAML reads `{password: a,b}` as two keys, and `b` is part of the secret. So the
        // message doesn't name the key.
        if fields.map.iter().any(|(_, value)| *value == Value::Null) {
            let hint = "put quotes around a secret that holds a comma or starts with `#`";
            fields.add(refuse("one of its keys has no value").with_hint(hint));
            return None;
        }
        let kind: CredentialType = fields.require("type").choice("type", "credential type")?;
        let (required, optional) = kind.fields();
        let keys = [&["type"], required, optional].concat();
        let fields = fields.mainly(&keys);
        for key in required {
            fields.require(key);
        }
        let read = |key: &str| Some((key.to_owned(), Source::read(&fields, key, folder)?));
        let given = fields.map.keys().filter(|key| *key != "type");
        Some(Self {
            name: name.to_owned(),
            kind,
            fields: given.filter_map(read).collect(),
        })
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let has = |field| other.fields.contains(field);
        self.kind == other.kind
            && self.fields.len() == other.fields.len()
            && self.fields.iter().all(has)
    }
}
