//! What an MQTT session keeps beside the broker, by its client id: its filters and waiting messages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};

use crate::database::fault::Outcome;
use crate::node::topics::Subscription;

/// What the broker has for the session, which it can't be asked for.
#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    /// Every filter that the broker may have.
    pub filters: BTreeSet<String>,
    /// Those that it is known to have.
    pub confirmed: BTreeSet<String>,
    pub has_subscription_ids: bool,
    /// What each node wants, by slug, for when its metadata can't be read.
    pub subscribers: BTreeMap<String, Vec<Subscription>>,
}

impl Session {
    /// An empty one is always safe, since everything is then subscribed anew.
    pub fn load(connection: &Connection, client: &str) -> Outcome<Self> {
        let query = "SELECT session FROM mqtt_sessions WHERE client = ?";
        let text: Option<String> =
            (connection.query_row(query, [client], |row| row.get(0))).optional()?;
        let session = text.and_then(|text| serde_json::from_str(&text).ok());
        Ok(session.unwrap_or_default())
    }

    pub fn save(&self, connection: &Connection, client: &str) -> Outcome<()> {
        let text = serde_json::json!(self).to_string();
        connection.execute("REPLACE INTO mqtt_sessions VALUES (?, ?)", [client, &text])?;
        Ok(())
    }
}

/// A message that some nodes have yet to deal with. It is stored once, with a delivery for each.
pub(crate) struct Waiting {
    pub number: i64,
    pub size: usize,
    pub slugs: Vec<String>,
}

/// Oldest first.
pub(crate) fn waiting(connection: &Connection, client: &str) -> Outcome<Vec<Waiting>> {
    let mut query = connection.prepare(
        "SELECT number, octet_length(given), slug FROM deliveries JOIN messages USING (client, number)
         WHERE client = ? ORDER BY number",
    )?;
    let (mut rows, mut all) = (query.query([client])?, Vec::<Waiting>::new());
    while let Some(row) = rows.next()? {
        let (number, size, slug): (i64, u32, String) = row.try_into()?;
        match all.last_mut().filter(|last| last.number == number) {
            Some(last) => last.slugs.push(slug),
            None => all.push(Waiting {
                number,
                size: size as usize,
                slugs: vec![slug],
            }),
        }
    }
    Ok(all)
}

/// The parameters of a message's runs.
pub(crate) fn load(
    connection: &Connection,
    client: &str,
    number: i64,
) -> Outcome<Option<Arc<str>>> {
    let mut query =
        connection.prepare_cached("SELECT given FROM messages WHERE client = ? AND number = ?")?;
    Ok((query.query_row(params![client, number], |row| row.get(0))).optional()?)
}

/// What one commit adds and removes. A delivery is a slug and a message's number.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    pub client_id: Arc<str>,
    pub messages: Vec<(i64, Arc<str>)>,
    pub deliveries: Vec<(Arc<str>, i64)>,
    pub finished_messages: Vec<i64>,
    pub finished_deliveries: Vec<(Arc<str>, i64)>,
}

impl Changes {
    pub fn apply(&self, connection: &Connection) -> Outcome<()> {
        let client = &*self.client_id;
        let mut add = connection.prepare_cached("REPLACE INTO messages VALUES (?, ?, ?)")?;
        for (number, given) in &self.messages {
            add.execute(params![client, number, &**given])?;
        }
        let mut add = connection.prepare_cached("REPLACE INTO deliveries VALUES (?, ?, ?)")?;
        for (slug, number) in &self.deliveries {
            add.execute(params![client, number, &**slug])?;
        }
        let mut remove =
            connection.prepare_cached("DELETE FROM messages WHERE client = ? AND number = ?")?;
        for number in &self.finished_messages {
            remove.execute(params![client, number])?;
        }
        let mut remove = connection.prepare_cached(
            "DELETE FROM deliveries WHERE client = ? AND number = ? AND slug = ?",
        )?;
        for (slug, number) in &self.finished_deliveries {
            remove.execute(params![client, number, &**slug])?;
        }
        Ok(())
    }
}
