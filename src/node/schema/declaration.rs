//! Metadata `params`: the parameters that a node takes, and the values that each allows.

use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};

use super::{TYPES, is_of_type, normalize, settle_integers, types_of};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_boolean;
use crate::node::parameters::{A_LIST, A_MAP, misfit, read_json, read_like, read_number};
use crate::value::{Map, Value};

/// The keywords that only describe a parameter, and forbid no value.
const ANNOTATIONS: [&str; 4] = ["description", "title", "default", "examples"];

/// The value of `params`, in the order that it was written.
#[derive(Debug)]
pub(crate) struct Declarations(Vec<(String, Declaration)>);

/// One entry of `params`.
#[derive(Debug)]
pub(in crate::node) struct Declaration {
    /// Plain JSON Schema, with the shorthands of `params` spelt out.
    pub schema: Value,
    pub is_required: bool,
    /// Empty if any type will do.
    types: Vec<&'static str>,
    /// Compiled at the first use, since the index reads the metadata of nodes that nobody calls.
    /// `None` if there is only a type to check.
    validator: OnceLock<Result<Option<Validator>>>,
}

/// Stands in for the declaration of a node that has no `params`.
pub(in crate::node) static ANYTHING: Declaration = Declaration {
    schema: Value::Null,
    is_required: false,
    types: Vec::new(),
    validator: OnceLock::new(),
};

impl Declarations {
    pub(in crate::node) fn read(key: &str, value: &Value) -> Result<Self> {
        let Value::Map(written) = value else {
            let message = format!("`{key}` must be a map, not {}", value.describe());
            return Err(ErrorKind::BadNode.because(message));
        };
        let read = |(name, written): (&str, &Value)| {
            let declaration = Declaration::new(written);
            let mut types = types_of(&declaration.schema).into_iter();
            match types.find(|it| !TYPES.contains(it)) {
                Some(unknown) => Err(ErrorKind::BadNode
                    .because(format!("`{key}.{name}` has the unknown type `{unknown}`"))
                    .with_hint(format!("the types are {}", TYPES.join(", ")))
                    .suggest(unknown, TYPES)),
                None => Ok((name.to_owned(), declaration)),
            }
        };
        written.iter().map(read).collect::<Result<_>>().map(Self)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(in crate::node) fn get(&self, name: &str) -> Option<&Declaration> {
        self.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    pub(in crate::node) fn iter(&self) -> impl Iterator<Item = (&str, &Declaration)> {
        self.0.iter().map(|(name, it)| (name.as_str(), it))
    }

    /// Fails with the first declaration that is not a valid JSON Schema.
    pub(in crate::node) fn compile(&self) -> Result<()> {
        self.iter().try_for_each(|(name, declaration)| {
            let compiled = declaration.validator().map(drop);
            compiled.map_err(|error| error.context(format_args!("`params.{name}`")))
        })
    }
}

impl Declaration {
    fn new(written: &Value) -> Self {
        let schema = normalize(written);
        let known = |name| TYPES.into_iter().find(|it| *it == name);
        Self {
            is_required: written.get("required") == Some(&Value::Bool(true)),
            types: types_of(&schema).into_iter().filter_map(known).collect(),
            schema,
            validator: OnceLock::new(),
        }
    }

    /// The declaration of a list's items.
    pub fn of_items(&self) -> Self {
        Self::new(self.schema.get("items").unwrap_or(&Value::Null))
    }

    /// Whether it names neither types nor choices.
    pub fn is_open(&self) -> bool {
        self.types.is_empty() && self.choices().is_empty()
    }

    pub fn is_list(&self, default: Option<&Value>) -> bool {
        match self.is_open() {
            true => matches!(default, Some(Value::List(_))),
            false => self.types == ["array"],
        }
    }

    /// Whether it allows this list or map, whatever that holds.
    pub fn allows_any_content(&self, value: &Value) -> bool {
        matches!(self.validator(), Ok(None)) && self.allows_type_of(value)
    }

    fn allows_type_of(&self, value: &Value) -> bool {
        self.types.is_empty() || self.types.iter().any(|name| is_of_type(value, name))
    }

    fn describe_types(&self) -> String {
        format!("of type {}", self.types.join(" or "))
    }

    fn choices(&self) -> &[Value] {
        match self.schema.get("const") {
            Some(only) => std::slice::from_ref(only),
            None => self.schema.items("enum"),
        }
    }

    /// Reads text as the first declared type that it fits, else as a choice or like the default.
    pub fn read(&self, text: String, default: Option<&Value>, nesting: usize) -> Result<Value> {
        if self.types.is_empty() {
            return match self.choices().iter().find(|it| it.to_text() == text) {
                Some(choice) => Ok(choice.clone()),
                None => read_like(text, default, nesting),
            };
        }
        for &name in &self.types {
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
        Err(match self.types[..] {
            ["array"] => misfit(&text, A_LIST),
            ["object"] => misfit(&text, A_MAP),
            _ => misfit(&text, &self.describe_types()),
        })
    }

    /// Checks a value, and turns a `3.0` that is declared an integer into `3`.
    ///
    /// No error quotes the value, since a dotted key mixes the caller's data with stored data.
    pub fn conform(&self, value: &mut Value) -> Result<()> {
        if !self.allows_type_of(value) {
            let message = format!("{} is not {}", value.describe(), self.describe_types());
            return Err(ErrorKind::BadRequest.because(message));
        }
        if let Some(validator) = self.validator()? {
            let instance = to_json(value);
            validator.validate(&instance).map_err(|it| refusal(&it))?;
        }
        settle_integers(&self.schema, value)
    }

    fn validator(&self) -> Result<Option<&Validator>> {
        let compiled = self.validator.get_or_init(|| compile(&self.schema));
        compiled.as_ref().map(Option::as_ref).map_err(Error::clone)
    }
}

fn compile(schema: &Value) -> Result<Option<Validator>> {
    let keywords = schema.as_map().into_iter().flat_map(Map::iter);
    let keywords = keywords.filter(|(keyword, _)| !ANNOTATIONS.contains(keyword));
    let assertions: Map = keywords.map(|(key, it)| (key, it.clone())).collect();
    if assertions.keys().all(|keyword| keyword == "type") {
        return Ok(None);
    }
    // Offline, a `$ref` to a URL or a file is an error, and is never fetched.
    let options = jsonschema::options().offline();
    let built = (options.should_validate_formats(true)).build(&to_json(&assertions.into()));
    built.map(Some).map_err(|why| {
        let place = why.instance_path();
        let at = if place.is_empty() { "" } else { " at " };
        ErrorKind::BadNode.because(format!("not a valid JSON Schema{at}{place}: {why}"))
    })
}

fn to_json(value: &Value) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn refusal(error: &ValidationError<'_>) -> Error {
    let subject = match error.instance_path() {
        place if place.is_empty() => "the value".to_owned(),
        place => format!("the value at {place}"),
    };
    ErrorKind::BadRequest.because(match error.kind() {
        // The crate's own message lists only the first few choices.
        ValidationErrorKind::Enum { options } => format!("{subject} is not one of {options}"),
        _ => error.masked_with(subject).to_string(),
    })
}
