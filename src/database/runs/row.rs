//! One run, as it is stored and as it is shown.

use std::time::Duration;

use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::database::fault::Outcome;
use crate::error::{ErrorKind, Result};
use crate::formats::{hex, json};
use crate::node::split_target;
use crate::value::{Map, Value};

#[derive(
    Debug, Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Status {
    Queued,
    Running,
    Ok,
    Failed,
    Cancelled,
    Interrupted,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// What is shown as a run's `trigger`.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Cause {
    Schedule,
    Background,
    Alert,
    Call,
    Webhook,
    Message,
}

impl Cause {
    /// Whether a caller or an alert asked for the run. Any other is a trigger's own.
    pub fn is_requested(self) -> bool {
        matches!(
            self,
            Self::Background | Self::Alert | Self::Call | Self::Webhook
        )
    }
}

/// Its longer parts are JSON, with their secrets masked.
#[derive(Clone)]
pub(crate) struct Run {
    pub id: String,
    pub slug: String,
    pub section: String,
    pub cause: Cause,
    pub status: Status,
    /// When its first attempt began, and until then when it was queued.
    pub time: i64,
    pub seconds: Option<f64>,
    pub attempts: u32,
    pub owner: Option<String>,
    pub is_truncated: bool,
    pub params: String,
    pub error: Option<String>,
    pub logs: Option<String>,
    pub data: Option<String>,
    /// Whether it has the only copy of a message. See [`super::held`].
    pub is_held: bool,
    /// The name of the key that started it.
    pub caller: Option<String>,
}

/// `is_held` is read from its index, since in the row it lies behind the long `given`.
pub(super) const COLUMNS: &str = "id, slug, section, cause, status, time, seconds, attempts, \
    owner, is_truncated, params, error, logs, data, \
    EXISTS (SELECT 1 FROM runs AS held INDEXED BY held_runs WHERE held.is_held AND held.number = runs.number), \
    caller";

pub(crate) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

impl Run {
    /// One that is to be queued, of `slug` or `slug:section`.
    pub fn new(target: &str, cause: Cause) -> Result<Self> {
        Self::of(split_target(target), cause)
    }

    /// The same for a target that has been divided, since its slug may hold colons.
    pub fn of((slug, section): (&str, &str), cause: Cause) -> Result<Self> {
        Ok(Self {
            id: random_name()?,
            slug: slug.to_owned(),
            section: section.to_owned(),
            cause,
            status: Status::Queued,
            time: now(),
            seconds: None,
            attempts: 0,
            owner: None,
            is_truncated: false,
            params: "{}".to_owned(),
            error: None,
            logs: None,
            data: None,
            is_held: false,
            caller: None,
        })
    }

    pub fn target(&self) -> String {
        target(&self.slug, &self.section)
    }

    /// `given` holds the parameters as the caller gave them, and is never shown. Gives false if
    /// the run is there already.
    pub fn insert(&self, connection: &Connection, given: &str, delay: Duration) -> Outcome<bool> {
        let mut insert = connection.prepare_cached(
            "INSERT INTO runs (id, slug, section, cause, status, time, attempts, owner, paused,
                 pause, size, is_truncated, params, given, ended, seconds, error, logs, data,
                 is_held, caller)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?6, ?9, ?10, ?11, ?12, ?13, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO NOTHING",
        )?;
        let added = insert.execute(params![
            self.id,
            self.slug,
            self.section,
            <&str>::from(self.cause),
            self.status.name(),
            self.time,
            self.attempts,
            self.owner,
            delay.as_micros() as i64,
            given.len() as i64,
            self.is_truncated,
            self.params,
            given,
            self.status.is_final().then(now),
            self.seconds,
            self.error,
            self.logs,
            self.data,
            self.is_held,
            self.caller,
        ])?;
        Ok(added > 0)
    }

    pub fn find(connection: &Connection, id: &str) -> Outcome<Option<Self>> {
        let query = format!("SELECT {COLUMNS} FROM runs WHERE id = ?");
        let mut query = connection.prepare_cached(&query)?;
        Ok(query.query_row([id], Self::read).optional()?)
    }

    /// The run, and the parameters that it was given, which are empty if they weren't kept.
    pub fn find_whole(connection: &Connection, id: &str) -> Outcome<Option<(Self, String)>> {
        let query = format!("SELECT {COLUMNS}, given FROM runs WHERE id = ?");
        let mut query = connection.prepare_cached(&query)?;
        let whole = query.query_row([id], |row| Ok((Self::read(row)?, row.get(16)?)));
        Ok(whole.optional()?)
    }

    /// From a row that starts with [`COLUMNS`].
    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            slug: row.get(1)?,
            section: row.get(2)?,
            cause: word(row, 3)?,
            status: word(row, 4)?,
            time: row.get(5)?,
            seconds: row.get(6)?,
            attempts: row.get(7)?,
            owner: row.get(8)?,
            is_truncated: row.get(9)?,
            params: row.get(10)?,
            error: row.get(11)?,
            logs: row.get(12)?,
            data: row.get(13)?,
            is_held: row.get(14)?,
            caller: row.get(15)?,
        })
    }

    pub fn to_map(&self) -> Map {
        let mut map = map! {
            "id" => &*self.id,
            "slug" => &*self.slug,
            "trigger" => <&str>::from(self.cause),
            "caller" => self.caller.as_deref(),
            "status" => self.status.name(),
            "time" => self.shown_time(),
            "seconds" => self.seconds,
            "attempts" => i64::from(self.attempts),
            "params" => parsed(Some(&self.params)),
            "data" => parsed(self.data.as_deref()),
            "error" => parsed(self.error.as_deref()),
            "logs" => parsed(self.logs.as_deref().or(Some("[]"))),
        };
        map.extend((!self.section.is_empty()).then_some(("section", &*self.section)));
        map.extend(self.is_truncated.then_some(("truncated", true)));
        map
    }

    pub fn started(&self) -> Timestamp {
        Timestamp::from_microsecond(self.time).unwrap_or_default()
    }

    pub(super) fn shown_time(&self) -> String {
        (self.started().strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00")).to_string()
    }
}

pub(super) fn target(slug: &str, section: &str) -> String {
    match section {
        "" => slug.to_owned(),
        _ => format!("{slug}:{section}"),
    }
}

pub(super) fn word<T>(row: &Row<'_>, column: usize) -> rusqlite::Result<T>
where
    T: std::str::FromStr<Err = strum::ParseError>,
{
    use rusqlite::{Error::FromSqlConversionFailure, types::Type};
    let text: String = row.get(column)?;
    (text.parse::<T>()).map_err(|why| FromSqlConversionFailure(column, Type::Text, why.into()))
}

pub(super) fn parsed(text: Option<&str>) -> Value {
    let value = text.and_then(|text| json::parse(text.as_bytes(), usize::MAX).ok());
    value.unwrap_or_default()
}

pub(super) fn random_name() -> Result<String> {
    let bytes = generate::<[u8; 16]>(&SystemRandom::new());
    let bytes = bytes.map_err(|_| ErrorKind::Io.because("the system gave no random bytes"))?;
    Ok(hex(&bytes.expose()))
}
