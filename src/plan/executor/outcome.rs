//! How one job ended.

use strum::{EnumString, IntoStaticStr};

use crate::error::Error;
use crate::runtime::Secrets;
use crate::value::{Map, Value};

/// From best to worst: a step has the worst status of its targets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// It wasn't started.
    Skipped,
    /// It was cut off midway, and may or may not have done its work.
    Unknown,
    /// There was no connection or no login, so it never started.
    Unreachable,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// An outcome of this status, with no attempt counted yet.
    pub fn because(self, error: Error) -> Outcome {
        Outcome {
            status: self,
            logs: error.logs().to_vec(),
            error: Some(error.with_logs(Vec::new())),
            ..Outcome::ok(Value::Null)
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Outcome {
    pub status: Status,
    pub data: Value,
    pub error: Option<Error>,
    /// What the last attempt printed.
    pub logs: Vec<String>,
    pub attempts: usize,
    pub duration_ms: usize,
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Status::Failed.because(error)
    }
}

impl Outcome {
    pub fn ok(data: Value) -> Self {
        Self {
            status: Status::Ok,
            data,
            error: None,
            logs: Vec::new(),
            attempts: 0,
            duration_ms: 0,
        }
    }

    pub(super) fn masked(self, secrets: &Secrets) -> Self {
        if secrets.is_empty() {
            return self;
        }
        Self {
            data: secrets.mask_value(self.data),
            error: self
                .error
                .map(|error| error.map_text(|text| secrets.mask(text))),
            logs: self.logs.iter().map(|line| secrets.mask(line)).collect(),
            ..self
        }
    }

    /// The fields of a target in a report.
    pub fn to_map(&self) -> Map {
        let mut fields = map! {
            "status" => self.status.name(),
            "data" => self.data.clone(),
            "error" => self.error.as_ref().map(Error::to_map),
            "attempts" => self.attempts,
            "duration_ms" => self.duration_ms,
        };
        if !self.logs.is_empty() {
            fields.insert("logs", self.logs.clone());
        }
        fields
    }

    /// The inverse of [`Self::to_map`]; `None` if the value is not an outcome.
    pub fn read(value: &Value) -> Option<Self> {
        let count = |key| usize::try_from(value.get(key)?.as_int()?).ok();
        let logs = value.items("logs");
        Some(Self {
            status: value.get("status")?.as_str()?.parse().ok()?,
            data: value.get("data")?.clone(),
            error: value.get("error")?.as_map().and_then(Error::from_map),
            logs: logs.iter().map(|line| line.to_text().into()).collect(),
            attempts: count("attempts")?,
            duration_ms: count("duration_ms")?,
        })
    }
}
