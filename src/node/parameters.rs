//! A caller's parameters, typed and laid over the defaults.

use std::collections::BTreeMap;

use super::Node;
use super::schema::{ANYTHING, Declaration, Declarations};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{json, read_boolean};
use crate::value::{Key, Map, Value};

pub(super) const A_LIST: &str = r#"a list, written as JSON: ["a", "b"]"#;
pub(super) const A_MAP: &str = r#"a map, written as JSON: {"a": 1}"#;

/// How every message about one parameter starts, before its name.
const ABOUT: &str = "the parameter `";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Parameter {
    /// From a command line, a query or a form: its type is yet to be settled.
    Text(String),
    Value(Value),
}

impl Parameter {
    /// Whether a key names an option or a middleware block, and so never reaches `config`.
    pub(crate) fn is_reserved(key: &str) -> bool {
        if !key.starts_with(char::is_uppercase) {
            return key.starts_with('_');
        }
        let (name, _) = key.split_once('.').unwrap_or((key, ""));
        name.ends_with("Config") || key.ends_with("Config")
    }

    /// Whether a typed value simply replaces its key's default, where no parameters are declared.
    /// Only text can be a quoted number, and only a map can hold one.
    pub(crate) fn is_plain(key: &str, is_text_or_map: bool, defaults: &Map) -> bool {
        let may_change = is_text_or_map && defaults.get(key).is_some_and(may_be_quoted);
        !key.bytes().any(|byte| byte == b'.') && !may_change
    }

    /// The name of the caller's own parameter that this error refuses, if it refuses one.
    pub(crate) fn refused_by(error: &Error) -> Option<&str> {
        let is_own = error.kind() == ErrorKind::BadRequest
            && error.line().is_none()
            && error.callers().next().is_none();
        let (name, _) = error.message().strip_prefix(ABOUT)?.split_once('`')?;
        is_own.then_some(name)
    }
}

impl Node {
    /// A call's registers: the defaults, with each parameter replacing its key.
    pub(crate) fn bind(&self, defaults: &Map, mut given: Vec<(Key, Parameter)>) -> Result<Map> {
        let declared = self.declared_parameters()?;
        let mut registers = defaults.clone();
        if (given.iter()).any(|(_, parameter)| matches!(parameter, Parameter::Text(_))) {
            self.gather_lists(defaults, declared, &mut given)?;
        }
        let mut nested = Vec::new();
        for (key, parameter) in given {
            match (parameter, declared) {
                // Typed already, and with no declaration to fit: there is nothing to check.
                (Parameter::Value(value), None)
                    if Parameter::is_plain(
                        &key,
                        matches!(value, Value::String(_) | Value::Map(_)),
                        defaults,
                    ) =>
                {
                    registers.set(key, value)
                }
                (parameter, _) => {
                    let bound = self.bind_one(&mut registers, defaults, declared, &key, parameter);
                    nested.extend(bound.map_err(|error| error.in_node(&self.slug))?);
                }
            }
        }
        for (name, declaration) in declared.into_iter().flat_map(Declarations::iter) {
            match registers.get_mut(name) {
                None | Some(Value::Null) if declaration.is_required => {
                    let message = format!("{ABOUT}{name}` is required");
                    return Err(ErrorKind::BadRequest.because(message).in_node(&self.slug));
                }
                // A map that dotted keys fill is checked once they are all in.
                Some(map) if nested.iter().any(|key| key == name) => (declaration.conform(map))
                    .map_err(|error| of_parameter(name, error).in_node(&self.slug))?,
                _ => {}
            }
        }
        Ok(registers)
    }

    /// Makes one list of the texts given for a list's key, as a form's checkboxes send them.
    pub(super) fn gather_lists(
        &self,
        defaults: &Map,
        declared: Option<&Declarations>,
        given: &mut Vec<(Key, Parameter)>,
    ) -> Result<()> {
        let declaration = |key: &str| declared.and_then(|it| it.get(key)).unwrap_or(&ANYTHING);
        let mut lists: BTreeMap<Key, Vec<String>> = BTreeMap::new();
        // JSON stands for the whole list, unless it follows a plain item: then it is an item too.
        given.retain_mut(|(key, parameter)| match parameter {
            Parameter::Text(text)
                if declaration(key).is_list(defaults.get(key))
                    && (!text.trim_start().starts_with(['[', '{']) || lists.contains_key(key)) =>
            {
                lists
                    .entry(key.clone())
                    .or_default()
                    .push(std::mem::take(text));
                false
            }
            _ => true,
        });
        for (key, mut texts) in lists {
            // `a,b` may be one item or two, so alone it is refused as any list that isn't JSON.
            if matches!(&texts[..], [only] if only.is_empty() || only.contains(',')) {
                given.push((key, Parameter::Text(texts.remove(0))));
                continue;
            }
            let model = defaults.get(&key).and_then(|it| it.as_list()?.first());
            let of_items = declaration(&key).of_items();
            let read = |text| of_items.read(text, model, self.bounds.nesting.saturating_sub(1));
            let items: Result<Value> = texts.into_iter().map(read).collect();
            let items = items.map_err(|error| of_parameter(&key, error).in_node(&self.slug))?;
            given.push((key, Parameter::Value(items)));
        }
        Ok(())
    }

    /// Whether these lists and maps are allowed and stay as they are, whatever they hold.
    pub(crate) fn allows_whatever_is_in(&self, given: &[(Key, Parameter)]) -> bool {
        let defaults = self.config().ok().map(|config| config.value);
        let may_change = |(key, parameter): &(Key, Parameter)| {
            matches!(parameter, Parameter::Value(Value::Map(_)))
                && (defaults.and_then(|it| it.get(key))).is_some_and(may_be_quoted)
        };
        if given.iter().any(may_change) {
            return false;
        }
        let Ok(Some(declared)) = self.declared_parameters() else {
            return true;
        };
        given.iter().all(|(key, parameter)| match parameter {
            Parameter::Value(value @ (Value::List(_) | Value::Map(_))) => {
                (declared.get(key)).is_none_or(|it| it.allows_any_content(value))
            }
            _ => true,
        })
    }

    /// For a dotted key, gives the name of the map that it changed, which is still to be checked.
    pub(super) fn bind_one(
        &self,
        registers: &mut Map,
        defaults: &Map,
        declared: Option<&Declarations>,
        key: &str,
        parameter: Parameter,
    ) -> Result<Option<Key>> {
        let is_declared = |name| declared.is_some_and(|it| it.contains_key(name));
        let first = key.split('.').next().unwrap_or(key);
        // A JSON map may have keys such as `example.com`, which lead into nothing.
        let may_nest = matches!(parameter, Parameter::Text(_))
            || matches!(registers.get(first), Some(Value::Map(_)))
            || is_declared(first);
        let is_nested =
            first != key && may_nest && !defaults.contains_key(key) && !is_declared(key);
        let name = if is_nested { first } else { key };
        let declaration: &Declaration = match declared {
            Some(declared) => (declared.get(name)).ok_or_else(|| undeclared(name, declared))?,
            None => &ANYTHING,
        };
        let in_context = |error| of_parameter(key, error);
        let nesting = self.bounds.nesting;
        let mut value = match parameter {
            parameter if is_nested => {
                set_nested(registers, key, parameter, nesting).map_err(in_context)?;
                return Ok(Some(name.into()));
            }
            Parameter::Text(text) => declaration
                .read(text, defaults.get(key), nesting)
                .map_err(in_context)?,
            Parameter::Value(value) if declaration.is_open() => unquote(value, defaults.get(key)),
            Parameter::Value(value) => value,
        };
        if declared.is_some() {
            declaration.conform(&mut value).map_err(in_context)?;
        }
        registers.insert(key, value);
        Ok(None)
    }
}

fn of_parameter(key: &str, error: Error) -> Error {
    error.context(format_args!("{ABOUT}{key}`"))
}

/// Whether a default is a number or a boolean, or a map that holds one.
fn may_be_quoted(default: &Value) -> bool {
    match default {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => true,
        Value::Map(map) => map.iter().any(|(_, inner)| may_be_quoted(inner)),
        _ => false,
    }
}

/// Many senders quote every value. To a fence, `"false"` would be true and `"3"` not equal to 3.
fn unquote(mut value: Value, default: Option<&Value>) -> Value {
    if let (Value::Map(map), Some(Value::Map(defaults))) = (&mut value, default) {
        for (key, default) in defaults.iter() {
            if let Some(inner) = map.get_mut(key) {
                *inner = unquote(std::mem::replace(inner, Value::Null), Some(default));
            }
        }
    }
    let unquoted = match (&value, default) {
        (Value::String(text), Some(Value::Bool(_))) => read_boolean(text).map(Value::Bool),
        (Value::String(text), Some(Value::Int(_) | Value::Float(_))) => {
            read_number(text).filter(|number| number.to_string() == *text)
        }
        _ => None,
    };
    unquoted.unwrap_or(value)
}

fn undeclared(name: &str, declared: &Declarations) -> Error {
    let names: Vec<_> = declared.iter().map(|(name, _)| name).collect();
    let hint = match names[..] {
        [] => "this node takes no parameters".to_owned(),
        _ => format!("this node takes {}", names.join(", ")),
    };
    ErrorKind::BadRequest
        .because(format!("there is no parameter `{name}`"))
        .with_hint(hint)
        .suggest(name, names)
}

fn set_nested(registers: &mut Map, key: &str, given: Parameter, nesting: usize) -> Result<()> {
    let Some(levels_left) = nesting.checked_sub(key.split('.').count()) else {
        let message = format!("it is nested more than {nesting} levels deep");
        return Err(ErrorKind::Limit.because(message));
    };
    if key.split('.').any(str::is_empty) {
        return Err(ErrorKind::BadRequest.because("a name is missing beside a dot"));
    }
    let (parents, last) = key.rsplit_once('.').unwrap_or_default();
    let mut map = registers;
    for name in parents.split('.') {
        if matches!(map.get(name), None | Some(Value::Null)) {
            map.insert(name, Map::new());
        }
        map = match map.get_mut(name) {
            Some(Value::Map(inner)) => inner,
            _ => return Err(ErrorKind::BadRequest.because(format!("`{name}` is not a map"))),
        };
    }
    let value = match given {
        Parameter::Text(text) => read_like(text, map.get(last), levels_left)?,
        // Read again, for the levels that the key has used up.
        Parameter::Value(value) => {
            let value = json::parse(value.to_string().as_bytes(), levels_left)?;
            unquote(value, map.get(last))
        }
    };
    map.insert(last, value);
    Ok(())
}

/// Reads text as a value of the same type as `model`. With no model, or null, it stays text.
pub(super) fn read_like(text: String, model: Option<&Value>, nesting: usize) -> Result<Value> {
    let (value, expected) = match model {
        Some(Value::Bool(_)) => (read_boolean(&text).map(Value::Bool), "true or false"),
        Some(Value::Int(_)) => (read_number(&text), "a number"),
        Some(Value::Float(_)) => (read_float(&text), "a number"),
        Some(Value::List(_)) => (
            read_json(&text, nesting)?.filter(|value| value.as_list().is_some()),
            A_LIST,
        ),
        Some(Value::Map(_)) => (
            read_json(&text, nesting)?.filter(|value| value.as_map().is_some()),
            A_MAP,
        ),
        _ => return Ok(text.into()),
    };
    value.ok_or_else(|| misfit(&text, expected))
}

pub(super) fn misfit(text: &str, expected: &str) -> Error {
    let shown: String = text.chars().take(80).collect();
    let cut = if shown.len() < text.len() { "…" } else { "" };
    ErrorKind::BadRequest.because(format!("`{shown}{cut}` is not {expected}"))
}

/// Text is a number or a boolean only if it would print back the same.
pub(super) fn read_freely(text: &str) -> Value {
    read_number(text)
        .or_else(|| text.parse().ok().map(Value::Bool))
        .filter(|value| value.to_string() == text)
        .unwrap_or_else(|| text.into())
}

/// An integer past 64 bits is no number: rounding it would lose digits.
pub(super) fn read_number(text: &str) -> Option<Value> {
    if text.contains(['.', 'e', 'E']) {
        read_float(text)
    } else {
        text.trim().parse().ok().map(Value::Int)
    }
}

fn read_float(text: &str) -> Option<Value> {
    let number: f64 = text.trim().parse().ok()?;
    number.is_finite().then_some(Value::Float(number))
}

/// `None` if the text is not JSON; an error only if it is over a limit.
pub(super) fn read_json(text: &str, nesting: usize) -> Result<Option<Value>> {
    match json::parse(text.as_bytes(), nesting) {
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        parsed => Ok(parsed.ok()),
    }
}
