//! Fills in credentials, and remembers their secrets in order to mask them.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::source::Source;
use super::{Credential, Credentials};
use crate::error::Result;
use crate::plan::fields::Problems;
use crate::runtime::{Options, Secrets};
use crate::value::{Map, Value};

const OPEN_FIELDS: [&str; 3] = ["username", "cert", "ca"];

/// A literal is a secret if its field's name holds one of these.
const SECRET_WORDS: [&str; 4] = ["key", "pass", "secret", "token"];

fn is_secret(field: &str, source: &Source) -> bool {
    match source {
        Source::Literal(_) => SECRET_WORDS
            .iter()
            .any(|word| field.to_lowercase().contains(word)),
        _ => !OPEN_FIELDS.contains(&field),
    }
}

/// Each variable, file and command is read once in its life, however many hosts share it.
pub(crate) struct Keyring {
    pub(in crate::plan) credentials: Arc<Credentials>,
    fetched: Mutex<HashMap<Source, String>>,
    secrets: RwLock<Secrets>,
}

impl Keyring {
    pub fn new(credentials: Arc<Credentials>) -> Self {
        Self {
            credentials,
            fetched: Mutex::default(),
            secrets: RwLock::default(),
        }
    }

    /// What a fence sees as `context.credentials`. It may block.
    pub(in crate::plan) fn fill(&self, credential: &Credential) -> Result<Map> {
        let mut filled = map! {"type" => credential.kind.name()};
        for (key, source) in &credential.fields {
            let text = self.fetch(source).map_err(|error| {
                let error = error.context(format_args!("the `{key}` of `{}`", credential.name));
                error.map_text(|text| self.secrets().mask(text))
            })?;
            if is_secret(key, source) {
                self.secrets.write().add(&text);
            }
            filled.insert(key, text);
        }
        let text = |key| filled.get(key).and_then(Value::as_str);
        if let Some((username, password)) = text("username").zip(text("password")) {
            // As HTTP's Basic scheme sends it.
            let pair = BASE64_STANDARD.encode(format!("{username}:{password}"));
            self.secrets.write().add(&pair);
        }
        Ok(filled)
    }

    /// A failure isn't remembered: a vault may be open by the next job.
    fn fetch(&self, source: &Source) -> Result<String> {
        match self.fetched.lock().entry(source.clone()) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => Ok(place.insert(source.fetch()?).clone()),
        }
    }

    /// Learns every secret of the file, and one from elsewhere. Gives what couldn't be read.
    pub(in crate::plan) fn fill_all(&self, another: Option<&str>) -> Vec<crate::Error> {
        self.secrets.write().add(another.unwrap_or_default());
        let file = &self.credentials;
        let sections = [&file.hosts, &file.groups, &file.nodes];
        let all = sections.into_iter().flat_map(|owners| owners.values());
        all.flatten().filter_map(|it| self.fill(it).err()).collect()
    }

    /// Those of every credential filled in so far.
    pub(in crate::plan) fn secrets(&self) -> RwLockReadGuard<'_, Secrets> {
        self.secrets.read()
    }

    /// Gives the nodes under `nodes:` their credentials, for calls outside plans. It may block.
    pub fn equip(self, options: Options) -> Result<Options> {
        let problems = Problems::default();
        let mut by_slug = HashMap::new();
        for (slug, owned) in &self.credentials.nodes {
            let Some(first) = owned.first() else { continue };
            let filled = problems.check(&format!("the node `{slug}`"), self.fill(first));
            by_slug.extend(filled.map(|filled| (slug.clone(), filled)));
        }
        problems.finish()?;
        Ok(options.credentials(by_slug, self.secrets.into_inner()))
    }
}
