//! How a step runs: the `execution` block, and the settings that it comes to.

use std::time::Duration;

use super::connection::Connection;
use super::credentials::CredentialType;
use super::fields::{Fields, listed, refuse};
use crate::value::{Map, Value};

/// Wherever `apply` runs.
pub(crate) const DEFAULT_LOCATION: &str = "automation-service";

const MAX_ATTEMPTS: usize = 1_000;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);

/// A step's settings, with nothing left open.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Execution {
    pub connection: Connection,
    pub requires_credentials: bool,
    /// If this is not set, a step takes targets when it requires credentials.
    pub requires_target: Option<bool>,
    pub location: String,
    pub credential_type: Option<CredentialType>,
    /// For one attempt.
    pub timeout: Option<Duration>,
    pub attempts: usize,
    pub backoff: Duration,
}

/// An `execution` block as it was written.
#[derive(Default)]
pub(super) struct Block {
    pub requires_credentials: Option<bool>,
    pub location: Option<String>,
    pub connection: Option<Connection>,
    requires_target: Option<bool>,
    credential_type: Option<CredentialType>,
    timeout: Option<Duration>,
    attempts: Option<usize>,
    backoff: Option<Duration>,
}

impl Block {
    /// An empty block is absent.
    pub fn read(fields: Fields<'_>) -> Option<Self> {
        let fields = fields.mainly(&[
            "requires_credentials",
            "execution_location",
            "connection",
            "credential_type",
            "timeout",
            "retry",
        ]);
        let mut block = Self {
            requires_credentials: fields.flag("requires_credentials"),
            location: fields.name("execution_location"),
            credential_type: fields.choice("credential_type", "credential type"),
            timeout: fields.duration("timeout"),
            ..Self::default()
        };
        if block.timeout == Some(Duration::ZERO) {
            fields.add(refuse("`timeout` must be more than zero"));
        }
        match fields.get("connection") {
            Some(Value::String(_)) => block.connection = Connection::read(&fields, "connection"),
            _ => block.read_connection(fields.inner("connection")),
        }
        if fields.get("retry").is_some() {
            let retry = fields.inner("retry").mainly(&["attempts", "backoff"]);
            block.attempts = retry.require("attempts").count("attempts", MAX_ATTEMPTS);
            block.backoff = retry.duration("backoff");
        }
        let says_something = fields.map.keys().any(|key| fields.get(key).is_some());
        says_something.then_some(block)
    }

    fn read_connection(&mut self, fields: Fields<'_>) {
        let fields = fields.mainly(&["type", "requires_credentials", "requires_target_host"]);
        self.connection = Connection::read(&fields, "type");
        self.requires_target = fields.flag("requires_target_host");
        let inner = fields.flag("requires_credentials");
        match self.requires_credentials.zip(inner) {
            Some((outer, inner)) if outer != inner => fields.add(refuse(format!(
                "the two `requires_credentials` flags disagree: {inner} here, {outer} above"
            ))),
            _ => self.requires_credentials = self.requires_credentials.or(inner),
        }
    }

    /// The block that a guessed connection stands for.
    pub fn inferred(connection: Connection) -> Self {
        Self {
            connection: Some(connection),
            requires_credentials: Some(connection != Connection::Local),
            ..Self::default()
        }
    }

    /// Fills a connection that is left unsaid, and the flags that go with one, from a later block.
    pub fn or_connection_of(mut self, later: Option<&Self>) -> Self {
        if let (None, Some(later)) = (self.connection, later)
            && later.connection.is_some()
        {
            self.connection = later.connection;
            self.requires_target = self.requires_target.or(later.requires_target);
            if self.credential_type.is_none() {
                self.requires_credentials =
                    self.requires_credentials.or(later.requires_credentials);
            }
        }
        self
    }

    /// Fills in the defaults. Problems go to `fields`.
    pub fn settle(self, fields: &Fields<'_>) -> Execution {
        let connection = self.connection.unwrap_or(Connection::Local);
        let usable = connection.credential_types();
        if let Some(wanted) = self.credential_type.filter(|it| !usable.contains(it)) {
            let (name, wanted) = (connection.name(), wanted.name());
            let usable = listed(usable.iter().map(|it| it.name()));
            let message = format!("the connection `{name}` can't use a `{wanted}` credential");
            fields.add(refuse(message).with_hint(format!("it takes {usable}")));
        }
        Execution {
            connection,
            requires_credentials: self
                .requires_credentials
                .unwrap_or(self.credential_type.is_some()),
            requires_target: connection
                .is_remote()
                .then_some(true)
                .or(self.requires_target),
            location: self.location.unwrap_or_else(|| DEFAULT_LOCATION.into()),
            credential_type: self.credential_type,
            timeout: self.timeout,
            attempts: self.attempts.unwrap_or(1),
            backoff: self.backoff.unwrap_or(DEFAULT_BACKOFF),
        }
    }
}

impl Execution {
    /// Whether the tool says that running it twice is safe.
    pub fn may_repeat(&self) -> bool {
        self.attempts > 1
    }

    pub(super) fn needs_target(&self) -> bool {
        self.requires_target == Some(true)
    }

    /// Whether `--targets` serves a step that names none.
    pub(super) fn takes_targets(&self) -> bool {
        self.requires_target.unwrap_or(self.requires_credentials)
    }

    /// The block that settles to these settings.
    pub(super) fn to_map(&self) -> Map {
        let mut connection = map! {
            "type" => self.connection.name(),
            "requires_credentials" => self.requires_credentials,
        };
        connection.extend(self.requires_target.map(|it| ("requires_target_host", it)));
        let mut block = map! {
            "requires_credentials" => self.requires_credentials,
            "execution_location" => self.location.as_str(),
            "connection" => connection,
        };
        block.extend(
            self.credential_type
                .map(|it| ("credential_type", it.name())),
        );
        block.extend(self.timeout.map(|it| ("timeout", it.as_secs_f64())));
        if self.may_repeat() {
            let backoff = self.backoff.as_secs_f64();
            block.insert(
                "retry",
                map! {"attempts" => self.attempts, "backoff" => backoff},
            );
        }
        block
    }
}
