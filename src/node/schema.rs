//! Metadata `params`: what it allows, and the JSON Schema of a node's parameters.

use super::Node;
use super::parameters::{misfit, read_json, read_like, read_number};
use crate::error::{ErrorKind, Result};
use crate::formats::{read_boolean, yaml};
use crate::value::{Map, Value};

const TYPES: [&str; 7] = [
    "string", "integer", "number", "boolean", "array", "object", "null",
];

/// One entry of `params`: a map, just a type's name, or null, which allows anything.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'a>(pub &'a Value);

impl<'a> Declaration<'a> {
    pub(super) fn is_required(self) -> bool {
        self.0.get("required") == Some(&Value::Bool(true))
    }

    /// Whether it names neither types nor choices.
    pub(super) fn is_open(self) -> bool {
        self.types().is_empty() && self.choices().is_none()
    }

    pub(super) fn is_list(self, default: Option<&Value>) -> bool {
        match self.is_open() {
            true => matches!(default, Some(Value::List(_))),
            false => self.type_names().eq(["array"]),
        }
    }

    fn types(self) -> &'a [Value] {
        match self.0.get("type").unwrap_or(self.0) {
            Value::List(names) => names,
            Value::Null | Value::Map(_) => &[],
            name => std::slice::from_ref(name),
        }
    }

    fn type_names(self) -> impl Iterator<Item = &'a str> {
        // In YAML, the type `null` is read as a null unless it is quoted.
        self.types().iter().map(|name| match name {
            Value::Null => "null",
            name => name.as_str().unwrap_or_default(),
        })
    }

    fn describe_types(self) -> String {
        let names: Vec<_> = self.type_names().collect();
        format!("of type {}", names.join(" or "))
    }

    pub(super) fn choices(self) -> Option<&'a [Value]> {
        self.0.get("enum")?.as_list()
    }

    /// Reads text as the first declared type that it fits, else as a choice or like the default.
    pub(super) fn read(
        self,
        text: String,
        default: Option<&Value>,
        nesting: usize,
    ) -> Result<Value> {
        if self.types().is_empty() {
            let mut choices = self.choices().unwrap_or_default().iter();
            return match choices.find(|choice| choice.to_text() == text) {
                Some(choice) => Ok(choice.clone()),
                None => read_like(text, default, nesting),
            };
        }
        for name in self.type_names() {
            let value = match name {
                "string" => return Ok(text.into()),
                "integer" | "number" => read_number(&text),
                "boolean" => read_boolean(&text).map(Value::Bool),
                _ => read_json(&text, nesting)?,
            };
            if let Some(value) = value.filter(|value| is_of_type(value, name)) {
                return Ok(value);
            }
        }
        Err(misfit(&text, &self.describe_types()))
    }

    pub(super) fn check(self, value: &Value) -> Result<()> {
        let refuse = |expected: String| Err(misfit(&value.to_string(), &expected));
        if !self.types().is_empty() && !self.type_names().any(|name| is_of_type(value, name)) {
            return refuse(self.describe_types());
        }
        if let Some(choices) = self.choices()
            && !choices.iter().any(|choice| is_same(choice, value))
        {
            return refuse(format!("one of {}", Value::from(choices.to_vec())));
        }
        let against = |keyword| self.0.get(keyword)?.as_float().zip(value.as_float());
        match (against("minimum"), against("maximum")) {
            (Some((least, number)), _) if number < least => refuse(format!("at least {least}")),
            (_, Some((most, number))) if number > most => refuse(format!("at most {most}")),
            _ => Ok(()),
        }
    }
}

fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Float(_), _) | (_, Value::Float(_)) => one.as_float() == other.as_float(),
        _ => one == other,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Int(_) => "integer",
        Value::Float(_) => "number",
        Value::String(_) | Value::Datetime(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) => "object",
    }
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match (value, name) {
        (Value::Int(_), "number") => true,
        (Value::Float(number), "integer") => number.fract() == 0.0,
        _ => type_of(value) == name,
    }
}

pub(super) fn read_declarations(key: &str, value: &Value) -> Result<Map> {
    let Value::Map(declared) = value else {
        let message = format!("`{key}` must be a map, not {}", value.describe());
        return Err(ErrorKind::BadNode.because(message));
    };
    for (parameter, declaration) in declared.iter() {
        let mut names = Declaration(declaration).type_names();
        if let Some(name) = names.find(|name| !TYPES.contains(name)) {
            return Err(ErrorKind::BadNode
                .because(format!("`{key}.{parameter}` has the unknown type `{name}`"))
                .with_hint(format!("the types are {}", TYPES.join(", ")))
                .suggest(name, TYPES));
        }
    }
    Ok(declared.clone())
}

impl Node {
    /// Metadata `params`, if the node is strict.
    pub(super) fn declared_parameters(&self) -> Result<Option<&Map>> {
        let declared = self.metadata()?.params.get();
        declared.map_err(|error| error.in_node(&self.slug))
    }

    /// A JSON Schema of the parameters, made from the defaults, their comments and `params`.
    pub(crate) fn input_schema(&self) -> Result<Map> {
        let defaults = self.config()?.value;
        let declared = self.declared_parameters()?;
        let comments = self
            .config_fence()?
            .map(|fence| yaml::key_comments(&fence.body));
        let mut properties = Map::new();
        let mut required = Vec::new();
        for name in declared.unwrap_or(defaults).keys() {
            let declaration = declared.and_then(|declared| declared.get(name));
            let declaration = Declaration(declaration.unwrap_or(&Value::Null));
            let default = defaults.get(name);
            let comment = comments.as_ref().and_then(|comments| comments.get(name));
            properties.insert(name, property(declaration, default, comment));
            if declaration.is_required() {
                required.push(name);
            }
        }
        let mut schema = map! {"type" => "object", "properties" => properties};
        if !required.is_empty() {
            schema.insert("required", required);
        }
        if declared.is_some() {
            schema.insert("additionalProperties", false);
        }
        Ok(schema)
    }
}

fn property(declaration: Declaration<'_>, default: Option<&Value>, comment: Option<&Value>) -> Map {
    let mut property = Map::new();
    let mut types: Vec<_> = declaration.type_names().collect();
    if types.is_empty() {
        types.extend(default.map(type_of).filter(|name| *name != "null"));
    }
    match types[..] {
        [] => None,
        [only] => property.insert("type", only),
        _ => property.insert("type", types),
    };
    property.extend(comment.map(|comment| ("description", comment.clone())));
    let keywords = declaration.0.as_map().into_iter().flat_map(Map::iter);
    let keywords = keywords.filter(|(keyword, _)| !matches!(*keyword, "type" | "required"));
    property.extend(keywords.map(|(keyword, value)| (keyword, value.clone())));
    property.extend(default.map(|default| ("default", default.clone())));
    property
}
