//! Builds the JSON Schemas of the OpenAPI document.

use crate::value::{Map, Value};

/// A schema, with the named schemas that it refers to.
#[derive(Clone, Default)]
pub(in crate::server) struct Schema {
    keywords: Map,
    components: Map,
}

pub(in crate::server) fn any() -> Schema {
    Schema::default()
}

pub(in crate::server) fn string() -> Schema {
    any().with("type", "string")
}

pub(in crate::server) fn integer() -> Schema {
    any().with("type", "integer")
}

pub(in crate::server) fn number() -> Schema {
    any().with("type", "number")
}

pub(in crate::server) fn boolean() -> Schema {
    any().with("type", "boolean")
}

pub(in crate::server) fn object() -> Schema {
    any().with("type", "object")
}

pub(in crate::server) fn words(words: &[&str]) -> Schema {
    string().with("enum", words.to_vec())
}

pub(in crate::server) fn list(items: Schema) -> Schema {
    any().with("type", "array").with_schema("items", items)
}

pub(in crate::server) fn one_of(alternatives: [Schema; 2]) -> Schema {
    let mut schema = any();
    let alternatives = alternatives.map(|it| it.into_value(&mut schema.components));
    schema.with("oneOf", alternatives.to_vec())
}

impl Schema {
    pub fn with(mut self, keyword: &str, value: impl Into<Value>) -> Self {
        self.keywords.insert(keyword, value);
        self
    }

    pub fn with_schema(mut self, keyword: &str, schema: Self) -> Self {
        let value = schema.into_value(&mut self.components);
        self.with(keyword, value)
    }

    pub fn about(self, description: &str) -> Self {
        self.with("description", description)
    }

    pub fn or_null(self) -> Self {
        match self.keywords.get("type").cloned() {
            Some(name) => self.with("type", vec![name, "null".into()]),
            None => one_of([self, any().with("type", "null")]),
        }
    }

    /// Adds a property that is always there.
    pub fn field(mut self, name: &str, schema: Self) -> Self {
        match self.keywords.get_mut("required") {
            Some(Value::List(names)) => names.push(name.into()),
            _ => self = self.with("required", vec![name]),
        }
        self.optional(name, schema)
    }

    pub fn optional(mut self, name: &str, schema: Self) -> Self {
        let value = schema.into_value(&mut self.components);
        match self.keywords.get_mut("properties") {
            Some(Value::Map(properties)) => drop(properties.insert(name, value)),
            _ => self = self.with("properties", map! {name => value}),
        }
        self
    }

    /// Moves it to `components/schemas`, where a generated client gets its type's name from.
    pub fn named(mut self, name: &str) -> Self {
        self.components.insert(name, self.keywords);
        self.keywords = map! {"$ref" => format!("#/components/schemas/{name}")};
        self
    }

    /// Gives the schema, and adds the named schemas that it refers to to `components`.
    pub fn into_value(self, components: &mut Map) -> Value {
        components.extend(self.components.into_entries());
        self.keywords.into()
    }
}

/// A node's input schema, or one of its properties.
impl From<&Value> for Schema {
    fn from(schema: &Value) -> Self {
        let mut keywords = schema.as_map().cloned().unwrap_or_default();
        drop_null_default(&mut keywords);
        if let Some(Value::Map(properties)) = keywords.get_mut("properties") {
            for property in properties.values_mut() {
                if let Value::Map(property) = property {
                    drop_null_default(property);
                }
            }
        }
        let components = Map::new();
        Self {
            keywords,
            components,
        }
    }
}

/// In a node a null default means that there is none. OpenAPI would hold it against the type.
fn drop_null_default(keywords: &mut Map) {
    if keywords.get("default") == Some(&Value::Null) {
        keywords.remove("default");
    }
}
