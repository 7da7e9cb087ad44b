//! JSON Schema: the shorthands that `params` adds to it, and the schema of a node's parameters.

mod declaration;

pub(super) use declaration::{ANYTHING, Declaration, Declarations};

use super::Node;
use crate::error::{ErrorKind, Result};
use crate::formats::{one_or_many, yaml};
use crate::value::{Map, Value};

const TYPES: [&str; 7] = [
    "string", "integer", "number", "boolean", "array", "object", "null",
];

/// The floats that fit in an `i64`.
const INTEGERS: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;

impl Node {
    /// Metadata `params`, if the node has it.
    pub(super) fn declared_parameters(&self) -> Result<Option<&Declarations>> {
        let compiled = self.metadata()?.params.get().and_then(|declared| {
            declared.map(Declarations::compile).transpose()?;
            Ok(declared)
        });
        compiled.map_err(|error| error.at(&self.slug, self.line_of_broken_parameter()))
    }

    /// The line of the first declaration that is wrong by itself, or else that of `params`.
    #[cold]
    fn line_of_broken_parameter(&self) -> usize {
        let written = (self.metadata().ok()).and_then(|it| it.params.written.as_ref()?.as_map());
        let is_broken = |(name, written): &(&str, &Value)| {
            let alone = map! {*name => (*written).clone()}.into();
            (Declarations::read("params", &alone).and_then(|it| it.compile())).is_err()
        };
        let broken = written.and_then(|all| all.iter().find(is_broken));
        // The parsed metadata has no places, so each key is looked for after the one before it.
        let after = |start: usize, key: &str| {
            let places = self.text[start..].match_indices(key);
            let is_key = |at: &usize| {
                let rest = self.text[at + key.len()..].trim_start_matches(['"', '\'', ' ']);
                !self.text[..*at].ends_with(char::is_alphanumeric)
                    && rest.starts_with([':', '=', '.', ']'])
            };
            places
                .map(|(at, _)| start + at)
                .find(is_key)
                .unwrap_or(start)
        };
        let params = after(0, "params");
        self.line_at(broken.map_or(params, |(name, _)| after(params, name)))
    }

    /// A JSON Schema of the parameters, made from the defaults, their comments and `params`.
    pub(crate) fn input_schema(&self) -> Result<Map> {
        let defaults = self.config()?.value;
        let declared = self.declared_parameters()?;
        let comments = self
            .config_fence()?
            .map(|fence| yaml::key_comments(&fence.body));
        let parameters: Vec<_> = match declared {
            Some(declared) => declared.iter().collect(),
            None => defaults.keys().map(|name| (name, &ANYTHING)).collect(),
        };
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, declaration) in parameters {
            let comment = comments.as_ref().and_then(|comments| comments.get(name));
            properties.insert(name, property(declaration, defaults.get(name), comment));
            if declaration.is_required {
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

fn property(declaration: &Declaration, default: Option<&Value>, comment: Option<&Value>) -> Map {
    let mut property = Map::new();
    let declared = declaration.schema.get("type").cloned();
    let of_default = default.map(type_of).filter(|name| *name != "null");
    let of_default = of_default.filter(|_| types_of(&declaration.schema).is_empty());
    property.extend((declared.or(of_default.map(Value::from))).map(|name| ("type", name)));
    property.extend(comment.map(|comment| ("description", comment.clone())));
    let keywords = declaration.schema.as_map().into_iter().flat_map(Map::iter);
    property.extend(keywords.map(|(keyword, value)| (keyword, value.clone())));
    property.extend(default.map(|default| ("default", default.clone())));
    property
}

/// Spells out the shorthands of `params` at every level: a bare type, a null for "anything", the
/// type `null` without quotes, and `required: true` on the property itself.
fn normalize(written: &Value) -> Value {
    let keywords = match written {
        Value::Map(keywords) => keywords,
        Value::Null => return Map::new().into(),
        types => return normalize(&map! {"type" => types.clone()}.into()),
    };
    let subschema = |written: &Value| match written {
        Value::Bool(_) => written.clone(),
        _ => normalize(written),
    };
    let type_name = |name: &Value| Value::from(&*name.to_text());
    let mut required = written.items("required").to_vec();
    let mut schema = Map::new();
    for (keyword, value) in keywords.iter() {
        let value = match (keyword, value) {
            ("type", Value::Null) | ("required", Value::Bool(_)) => continue,
            ("type", _) => match one_or_many(value) {
                [] => continue,
                [only] => type_name(only),
                names => names.iter().map(type_name).collect(),
            },
            ("items" | "additionalProperties" | "contains" | "not", _) => subschema(value),
            ("prefixItems" | "allOf" | "anyOf" | "oneOf", Value::List(branches)) => {
                branches.iter().map(subschema).collect()
            }
            ("properties" | "patternProperties" | "$defs", Value::Map(named)) => {
                for (name, property) in named.iter().filter(|_| keyword == "properties") {
                    let is_required = property.get("required") == Some(&Value::Bool(true));
                    if is_required && !required.contains(&name.into()) {
                        required.push(name.into());
                    }
                }
                let named = named.iter().map(|(name, it)| (name, subschema(it)));
                Value::Map(named.collect())
            }
            _ => value.clone(),
        };
        schema.insert(keyword, value);
    }
    if !required.is_empty() {
        schema.insert("required", required);
    }
    schema.into()
}

/// The types that a schema allows, by its own `type` or by those of all its alternatives. Empty if
/// it doesn't say.
fn types_of(schema: &Value) -> Vec<&str> {
    if let Some(names) = schema.get("type") {
        return one_or_many(names).iter().flat_map(Value::as_str).collect();
    }
    let alternatives = schema.items("anyOf").iter().chain(schema.items("oneOf"));
    let types: Vec<_> = alternatives.map(types_of).collect();
    match types.iter().any(Vec::is_empty) {
        true => Vec::new(),
        false => types.concat(),
    }
}

/// JSON Schema counts `3.0` as an integer, but a fence would print it and index with it as a float.
/// This converts each such float in a valid value.
fn settle_integers(schema: &Value, value: &mut Value) -> Result<()> {
    match value {
        Value::Float(number) if number.fract() == 0.0 => {
            let types = types_of(schema);
            if types.contains(&"integer") && !types.contains(&"number") {
                if !INTEGERS.contains(number) {
                    return Err(ErrorKind::BadRequest.because("an integer must fit in 64 bits"));
                }
                *value = Value::Int(*number as i64);
            }
        }
        Value::List(items) => {
            let rest = schema.get("items").into_iter().cycle();
            for (schema, item) in schema.items("prefixItems").iter().chain(rest).zip(items) {
                settle_integers(schema, item)?;
            }
        }
        Value::Map(map) => {
            let (named, rest) = (schema.get("properties"), schema.get("additionalProperties"));
            let schema_of = |key| named.and_then(|named| named.get(key)).or(rest);
            let schemas: Vec<_> = map.keys().map(schema_of).collect();
            for (schema, item) in schemas.into_iter().zip(map.values_mut()) {
                schema.map_or(Ok(()), |schema| settle_integers(schema, item))?;
            }
        }
        _ => {}
    }
    Ok(())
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
