//! What a call gives back.

use std::fmt;

use super::Outcome;
use crate::engines::Output;
use crate::error::Result;
use crate::formats::json;
use crate::value::Value;

/// A call's data, with what its fences printed.
pub struct Reply {
    pub(in crate::runtime) outcome: Outcome,
    pub(super) markdown: Option<String>,
    pub(super) logs: Vec<String>,
    pub(super) trace: Option<Box<Value>>,
}

impl Reply {
    /// The fence's result, after middleware.
    pub fn into_data(self) -> Value {
        // An engine's own JSON always parses.
        self.try_into_data().unwrap_or_default()
    }

    pub(crate) fn try_into_data(self) -> Result<Value> {
        self.outcome.output.into_value()
    }

    pub(crate) fn into_output(self) -> Output {
        self.outcome.output
    }

    /// Whether the call had the option `_background`, so that its data is a run's id and status.
    pub(crate) fn is_queued(&self) -> bool {
        self.outcome.source.is_queued
    }

    /// Whether the call ran a node that alerts when it falls silent.
    pub(crate) fn is_heartbeat(&self) -> bool {
        self.outcome.source.node.max_silence().is_some()
    }

    /// The data as markdown, if the call had the option `_format: markdown`.
    pub fn markdown(&self) -> Option<&str> {
        self.markdown.as_deref()
    }

    /// What the fences printed, a line each.
    pub fn logs(&self) -> &[String] {
        &self.logs
    }

    /// The envelope that the HTTP API sends: `data`, `metadata` and perhaps `logs` and `trace`.
    pub fn to_json(&self) -> Vec<u8> {
        const ENVELOPE_SIZE: usize = 160;
        let Outcome { output, source } = &self.outcome;
        let mut out = Vec::with_capacity(match output {
            Output::Json(data) => data.len() + ENVELOPE_SIZE,
            // A table is one string, with an escape for each line.
            Output::Tree(Value::String(text)) => text.len() + text.len() / 8 + ENVELOPE_SIZE,
            _ => 2 * ENVELOPE_SIZE,
        });
        if let (true, Output::Tree(run)) = (source.is_queued, output) {
            return format!(r#"{{"run":{run}}}"#).into_bytes();
        }
        out.extend_from_slice(br#"{"data":"#);
        output.write_json(&mut out);
        out.extend_from_slice(br#","metadata":{"type":"graphnode","slug":"#);
        json::write_str(&mut out, source.node.slug());
        out.extend_from_slice(br#","path":"#);
        json::write_str(&mut out, &source.section);
        out.extend_from_slice(br#","target_fence":"#);
        json::write_str(&mut out, &source.fence().info);
        out.push(b'}');
        if !self.logs.is_empty() {
            out.extend_from_slice(br#","logs":"#);
            json::write(&mut out, &self.logs);
        }
        if let Some(trace) = &self.trace {
            out.extend_from_slice(br#","trace":"#);
            json::write(&mut out, &**trace);
        }
        out.push(b'}');
        out
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.to_json()))
    }
}
