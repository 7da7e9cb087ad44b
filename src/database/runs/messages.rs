//! What an MQTT session keeps beside the broker, by its client id.

use rusqlite::{Connection, OptionalExtension, params};

use super::row::parsed;
use crate::database::Outcome;
use crate::value::Value;

/// A message that the broker has been relieved of, though its node hasn't dealt with it yet.
#[derive(Clone)]
pub(crate) struct Parked {
    pub number: i64,
    pub slug: String,
    /// `context.message`, as JSON.
    pub message: std::sync::Arc<str>,
}

impl Parked {
    pub fn save(&self, connection: &Connection, client: &str) -> Outcome<()> {
        let mut save =
            connection.prepare_cached("REPLACE INTO parked_messages VALUES (?, ?, ?, ?)")?;
        save.execute(params![client, self.number, self.slug, &*self.message])?;
        Ok(())
    }

    pub fn remove(&self, connection: &Connection, client: &str) -> Outcome<()> {
        let delete = "DELETE FROM parked_messages WHERE client = ? AND number = ? AND slug = ?";
        (connection.prepare_cached(delete)?).execute(params![client, self.number, self.slug])?;
        Ok(())
    }

    /// Oldest first.
    pub fn all(connection: &Connection, client: &str) -> Outcome<Vec<Self>> {
        let query =
            "SELECT number, slug, message FROM parked_messages WHERE client = ? ORDER BY number";
        let mut query = connection.prepare(query)?;
        let all = query.query_map([client], |row| {
            Ok(Self {
                number: row.get(0)?,
                slug: row.get(1)?,
                message: row.get::<_, String>(2)?.into(),
            })
        })?;
        Ok(all.collect::<Result<_, _>>()?)
    }
}

/// The filters that the broker has for the session, which it can't be asked for.
pub(crate) fn filters(connection: &Connection, client: &str) -> Outcome<Vec<String>> {
    let query = "SELECT filters FROM topic_filters WHERE client = ?";
    let text: Option<String> = connection
        .query_row(query, [client], |row| row.get(0))
        .optional()?;
    let list = parsed(text.as_deref());
    let filters = list.as_list().unwrap_or_default().iter();
    Ok(filters
        .map(|filter| filter.to_text().into_owned())
        .collect())
}

pub(crate) fn set_filters(
    connection: &Connection,
    client: &str,
    filters: &[String],
) -> Outcome<()> {
    let text = Value::from(filters.to_vec()).to_string();
    connection.execute("REPLACE INTO topic_filters VALUES (?, ?)", [client, &text])?;
    Ok(())
}
