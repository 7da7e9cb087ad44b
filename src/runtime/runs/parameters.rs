//! A run's parameters: stored as they were given, and shown as the fence gets them.

use std::sync::Arc;

use super::Runs;
use crate::database::runs::{Cause, Run};
use crate::error::Result;
use crate::formats::json;
use crate::limits::RUN_RESULT_SIZE;
use crate::node::{Node, Parameter};
use crate::runtime::Parameters;
use crate::runtime::call::parameters::Reserved;
use crate::runtime::secrets::mask_named_secrets;
use crate::system::clock;
use crate::value::{Key, Map, Value, with_bytes};

/// Where an MQTT message is among the parameters. No caller can give a key like it.
const MESSAGE: &str = "_message";
const MESSAGE_START: &str = r#"[["_message","#;

/// The stored parameters of the runs for a message that has arrived just now.
pub(crate) fn message_parameters(topic: &str, payload: &[u8], is_retained: bool) -> Arc<str> {
    let message = Value::from(message_fields(topic, payload, is_retained));
    format!("{MESSAGE_START}{message}]]").into()
}

/// `context.message`, for a message that has arrived just now.
pub(in crate::runtime) fn message_fields(topic: &str, payload: &[u8], is_retained: bool) -> Map {
    let mut message = with_bytes(map! {"topic" => topic}, "payload", payload);
    message.insert("retained", is_retained);
    message.insert(
        "received",
        format!("{:.6}", clock::now()).replace('Z', "+00:00"),
    );
    message
}

impl Runs {
    /// Refuses the parameters that a call would. Gives them as JSON, and sets what the run shows.
    pub(super) fn store_parameters(
        &self,
        node: &Node,
        given: &Parameters,
        run: &mut Run,
    ) -> Result<String> {
        let mut plain = given.clone();
        Reserved::take(&mut plain, &self.pipeline, &self.limits)?;
        let keys: Vec<_> = plain.iter().map(|(key, _)| key.clone()).collect();
        let config = node.config().map_err(|error| error.in_node(node.slug()))?;
        let (registers, mut typed) = (node.bind(config.value, plain)?, Map::new());
        for key in &keys {
            copy_key(&registers, &mut typed, key);
        }
        let typed = mask_named_secrets(typed.into()).to_string();
        match self.shown_parameters(typed) {
            Some(shown) => run.params = shown,
            None => run.is_truncated = true,
        }

        // Text takes its type from the config that the run finds, so it is marked with a third item.
        let entry = |(key, parameter): &(Key, Parameter)| match parameter {
            Parameter::Value(value) => vec![Value::from(&**key), value.clone()],
            Parameter::Text(text) => vec![Value::from(&**key), text.as_str().into(), "text".into()],
        };
        let stored = given.iter().filter(|(key, _)| !key.starts_with('_'));
        Ok(stored.map(entry).collect::<Value>().to_string())
    }

    /// Sets what a message's run shows, from what [`message_parameters`] gave.
    pub(super) fn show_message(&self, stored: &str, run: &mut Run) {
        let small = Some(stored).filter(|stored| stored.len() <= RUN_RESULT_SIZE);
        let message = small.and_then(|it| it.strip_prefix(MESSAGE_START)?.strip_suffix("]]"));
        let params = message.map(|message| format!(r#"{{"{MESSAGE}":{message}}}"#));
        match params.and_then(|params| self.shown_parameters(params)) {
            Some(shown) => run.params = shown,
            None => run.is_truncated = true,
        }
    }

    /// `None` if they are too long to keep.
    fn shown_parameters(&self, text: String) -> Option<String> {
        let text = Some(text).filter(|text| text.len() <= RUN_RESULT_SIZE)?;
        self.policy.secrets.mask_parameters(text)
    }

    /// A notifier that declares its parameters gets only those.
    pub(super) fn parameters_of(&self, run: &Run, stored: &str) -> Result<Parameters> {
        let mut given = restore(stored)?;
        if run.cause == Cause::Alert {
            let node = self.store.node(&run.slug)?;
            if let Some(declared) = node.metadata()?.params.get()? {
                given.retain(|(key, _)| declared.contains_key(key));
            }
        }
        Ok(given)
    }
}

pub(super) fn take_message(given: &mut Parameters) -> Option<Map> {
    match given.extract_if(.., |(key, _)| key == MESSAGE).last()? {
        (_, Parameter::Value(Value::Map(message))) => Some(message),
        _ => None,
    }
}

/// For a dotted key such as `smtp.port`, copies only that one entry of the map. The others are
/// stored defaults, which a caller who reads the run may have no right to see.
fn copy_key(from: &Map, to: &mut Map, key: &str) {
    if let Some(value) = from.get(key) {
        to.insert(key, value.clone());
    } else if let Some((first, rest)) = key.split_once('.')
        && let Some(Value::Map(inner)) = from.get(first)
    {
        let mut copied = match to.remove(first) {
            Some(Value::Map(copied)) => copied,
            _ => Map::new(),
        };
        copy_key(inner, &mut copied, rest);
        to.insert(first, copied);
    }
}

fn restore(stored: &str) -> Result<Parameters> {
    let Value::List(entries) = json::parse(stored.as_bytes(), usize::MAX)? else {
        return Ok(Vec::new());
    };
    let restore = |entry: Value| {
        let Value::List(items) = entry else {
            return None;
        };
        let mut items = items.into_iter();
        let key = items.next()?.as_str()?.into();
        match (items.next()?, items.next()) {
            (Value::String(text), Some(_)) => Some((key, Parameter::Text(text))),
            (value, _) => Some((key, Parameter::Value(value))),
        }
    };
    Ok(entries.into_iter().filter_map(restore).collect())
}
