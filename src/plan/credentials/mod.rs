//! The credentials file: which credential serves whom, and where its secrets are kept.

mod entry;
mod keyring;
mod source;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use entry::{Credential, CredentialType};
pub(crate) use keyring::Keyring;

use super::execution::Execution;
use super::fields::{Fields, Problems, listed, refuse};
use super::inventory::Host;
use crate::error::{Error, Result};
use crate::formats::one_or_many;
use crate::value::Value;

/// Each owner's credentials, at most one of a type.
type ByOwner = BTreeMap<String, Vec<Credential>>;

/// The file, checked. No variable, file or command is read until a [`Keyring`] needs it.
#[derive(Default)]
pub(crate) struct Credentials {
    hosts: ByOwner,
    groups: ByOwner,
    nodes: ByOwner,
}

impl Credentials {
    /// Relative paths, and commands, start at `folder`.
    pub fn read(document: &Value, folder: &Path) -> Result<Self> {
        let problems = Problems::default();
        let fields = Fields::of(document, "the credentials", &problems);
        let fields = fields.only(&["hosts", "groups", "nodes"]);
        let credentials = Self {
            hosts: read_section(&fields, "hosts", folder),
            groups: read_section(&fields, "groups", folder),
            nodes: read_section(&fields, "nodes", folder),
        };
        problems.finish().map(|()| credentials)
    }

    /// The files that keys and passwords are read from.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let owners = [&self.hosts, &self.groups, &self.nodes].into_iter();
        let credentials = owners.flat_map(ByOwner::values).flatten();
        credentials
            .flat_map(|it| &it.fields)
            .filter_map(|(name, source)| match source {
                source::Source::File(path) if !matches!(&**name, "cert" | "ca") => Some(&**path),
                _ => None,
            })
    }

    /// The credential for one run of a tool: none unless it requires one, else the host's own, else
    /// its group's. Without a host it is the tool's, under `nodes`.
    pub(super) fn choose<'a>(
        &'a self,
        tool: &str,
        host: Option<&Host>,
        execution: &Execution,
    ) -> Result<Option<&'a Credential>> {
        if !execution.requires_credentials {
            return Ok(None);
        }
        let types = match &execution.credential_type {
            Some(named) => std::slice::from_ref(named),
            None => execution.connection.credential_types(),
        };
        let best = |owners: &'a ByOwner, owner: &str| {
            let owned = owners.get(owner)?;
            let of_type = |wanted: &CredentialType| owned.iter().find(|it| it.kind == *wanted);
            types.iter().find_map(of_type)
        };
        let Some(host) = host else {
            let hint =
                "give the step `targets`, or the tool an entry under `nodes:` in --credentials";
            let absent = || missing(types, &format!("the tool `{tool}`")).with_hint(hint);
            return best(&self.nodes, tool).map(Some).ok_or_else(absent);
        };
        if let Some(own) = best(&self.hosts, &host.name) {
            return Ok(Some(own));
        }
        let of_group = |group: &String| best(&self.groups, group);
        let mut shared: Vec<_> = host.groups.iter().filter_map(of_group).collect();
        shared.dedup_by(|one, other| one.is_same_as(other));
        let owner = format!("the host `{}`", host.name);
        match shared[..] {
            [only] => Ok(Some(only)),
            [] => Err(missing(types, &owner).with_hint(
                "add one under `hosts:` or `groups:` in the file that --credentials names",
            )),
            _ => {
                let names = listed(shared.iter().map(|it| &it.name));
                Err(refuse(format!("{owner} could use any of {names}"))
                    .with_hint("give it a credential of its own"))
            }
        }
    }
}

fn missing(types: &[CredentialType], owner: &str) -> Error {
    let names: Vec<_> = types.iter().map(|it| it.name()).collect();
    refuse(format!(
        "there is no credential ({}) for {owner}",
        names.join(" or ")
    ))
}

fn read_section(file: &Fields<'_>, section: &str, folder: &Path) -> ByOwner {
    let mut owners = ByOwner::new();
    for (owner, entries) in file.inner(section).map.iter() {
        let name = format!("{section}.{owner}");
        let place = format!("the credential `{name}`");
        let owned = owners.entry(owner.to_owned()).or_default();
        for entry in one_or_many(entries) {
            let fields = Fields::of(entry, place.as_str(), file.problems);
            match Credential::read(&name, fields, folder) {
                Some(new) if owned.iter().any(|it| it.kind == new.kind) => {
                    let message = format!("it has two of the type `{}`", new.kind.name());
                    file.problems.add(&place, refuse(message));
                }
                new => owned.extend(new),
            }
        }
    }
    owners
}
