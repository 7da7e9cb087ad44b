//! The hosts and groups that a plan's targets name.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::fields::{Fields, Problems, refuse};
use crate::error::Result;
use crate::value::{Map, Value};

/// The keys of a host that connections read. Any other key is the user's own, for fences.
const HOST_KEYS: [&str; 8] = [
    "address",
    "port",
    "username",
    "known_hosts",
    "ssh_config",
    "powershell",
    "url",
    "ca",
];

/// Those of a host's keys that name files.
pub(super) const PATH_KEYS: [&str; 3] = ["known_hosts", "ssh_config", "ca"];

#[derive(Default)]
pub(crate) struct Inventory {
    hosts: BTreeMap<String, Arc<Host>>,
    groups: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Host {
    pub name: String,
    /// The groups that it is in, whose credentials serve it.
    pub groups: Vec<String>,
    /// Its entry in the inventory, checked, and with whole paths.
    pub entry: Map,
}

impl Inventory {
    /// Relative paths start at `folder`.
    pub fn read(document: &Value, folder: &Path) -> Result<Self> {
        let problems = Problems::default();
        let fields = Fields::of(document, "the inventory", &problems).only(&["hosts", "groups"]);
        let (entries, lists) = (fields.inner("hosts"), fields.inner("groups"));
        let mut hosts = BTreeMap::new();
        for name in entries.map.keys() {
            let host = Host::read(name, entries.inner(name), folder);
            hosts.insert(name.to_owned(), Arc::new(host));
        }

        let mut groups = BTreeMap::new();
        for group in lists.map.keys() {
            let members = lists.names(group);
            if hosts.contains_key(group) && members != [group] {
                lists.add(refuse(format!("`{group}` is the name of a host too")));
            }
            for member in &members {
                match hosts.get_mut(member) {
                    Some(host) => Arc::make_mut(host).groups.push(group.to_owned()),
                    None => {
                        let error = refuse(format!("`{member}`, in `{group}`, is not a host"));
                        problems.add_unknown(&lists.place, error, member, hosts.keys());
                    }
                }
            }
            groups.insert(group.to_owned(), members);
        }
        problems.finish().map(|()| Self { hosts, groups })
    }

    /// The hosts that these names stand for, each once and in order.
    pub(super) fn expand(
        &self,
        names: &[String],
        place: &str,
        problems: &Problems,
    ) -> Vec<Arc<Host>> {
        let mut found = Vec::new();
        for name in names {
            match (self.hosts.get(name), self.groups.get(name)) {
                (Some(host), _) => found.push(host),
                (_, Some(members)) if members.is_empty() => {
                    problems.add(place, refuse(format!("the group `{name}` has no hosts")));
                }
                (_, Some(members)) => {
                    found.extend(members.iter().flat_map(|it| self.hosts.get(it)))
                }
                (None, None) => {
                    let error = refuse(format!("there is no host or group `{name}`"))
                        .with_hint("targets come from the file that --inventory names");
                    let known = self.hosts.keys().chain(self.groups.keys());
                    problems.add_unknown(place, error, name, known);
                }
            }
        }
        let mut seen = HashSet::new();
        found.retain(|host| seen.insert(&host.name));
        found.into_iter().cloned().collect()
    }
}

impl Host {
    pub(super) fn read(name: &str, fields: Fields<'_>, folder: &Path) -> Self {
        let fields = fields.mainly(&HOST_KEYS);
        let mut entry = Map::new();
        for (key, given) in fields.map.iter() {
            let value: Option<Value> = match key {
                "port" => fields.count(key, u16::MAX.into()).map(Value::from),
                _ if PATH_KEYS.contains(&key) => {
                    let path = fields.path(key, folder);
                    path.map(|path| path.display().to_string().into())
                }
                _ if HOST_KEYS.contains(&key) => fields.name(key).map(Value::from),
                _ => Some(given.clone()),
            };
            entry.extend(value.map(|value| (key, value)));
        }
        if !entry.contains_key("address") && fields.get("ansible_host").is_some() {
            let port = fields.count("ansible_port", u16::MAX.into());
            let ansibles = [
                ("address", fields.name("ansible_host").map(Value::from)),
                ("port", port.map(Value::from)),
                ("username", fields.name("ansible_user").map(Value::from)),
            ];
            for (key, value) in ansibles {
                let value = value.filter(|_| !entry.contains_key(key));
                entry.extend(value.map(|value| (key, value)));
            }
        }
        Self {
            name: name.to_owned(),
            groups: Vec::new(),
            entry,
        }
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.entry.get(key)?.as_str()
    }

    /// A host without an address goes by its name.
    pub(super) fn address(&self) -> &str {
        self.text("address").unwrap_or(&self.name)
    }

    pub(super) fn port(&self) -> Option<i64> {
        self.entry.get("port")?.as_int()
    }

    /// What a fence sees as `context.target`.
    pub(super) fn to_target(&self) -> Map {
        let mut target = map! {"name" => self.name.as_str()};
        let others = self.entry.iter().filter(|(key, _)| *key != "name");
        target.extend(others.map(|(key, value)| (key, value.clone())));
        target
    }
}
