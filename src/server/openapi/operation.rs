//! Builds one operation of the OpenAPI document: what it takes, and what it gives.

use super::schema::{Schema, boolean, string, words};
use super::schemas;
use crate::value::{Map, Value};

const JSON: &str = "application/json";

#[derive(Default)]
pub(in crate::server) struct Operation {
    fields: Map,
    parameters: Vec<Map>,
    /// The request's body, by media type.
    body: Map,
    needs_body: bool,
    responses: Map,
    components: Map,
}

impl Operation {
    pub fn new(id: &str, summary: &str) -> Self {
        (Self::default().with("operationId", id)).with("summary", summary)
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field, value);
        self
    }

    pub fn without_token(self) -> Self {
        self.with("security", Value::List(Vec::new()))
    }

    pub fn path(self, name: &str, schema: Schema) -> Self {
        self.parameter("path", name, true, schema)
    }

    pub fn query(self, name: &str, schema: Schema) -> Self {
        self.parameter("query", name, false, schema)
    }

    pub fn required_query(self, name: &str, schema: Schema) -> Self {
        self.parameter("query", name, true, schema)
    }

    pub fn header(self, name: &str, description: &str) -> Self {
        self.parameter("header", name, false, string().about(description))
    }

    fn parameter(mut self, place: &str, name: &str, is_required: bool, schema: Schema) -> Self {
        let schema = schema.into_value(&mut self.components);
        let mut parameter = map! {"name" => name, "in" => place, "required" => is_required};
        parameter.extend((schema.get("description")).map(|text| ("description", text.clone())));
        parameter.insert("schema", schema);
        self.parameters.push(parameter);
        self
    }

    pub fn body(mut self, schema: Schema) -> Self {
        self.needs_body = true;
        self.optional_body(schema)
    }

    pub fn optional_body(mut self, schema: Schema) -> Self {
        self.body = self.content(JSON, schema);
        self
    }

    /// A body that is a URL-encoded form.
    pub fn form(mut self, schema: Schema) -> Self {
        self.needs_body = true;
        self.body = self.content("application/x-www-form-urlencoded", schema);
        self
    }

    /// The body's fields may come as a form too.
    pub fn or_form(mut self) -> Self {
        let same = self.body.get(JSON).cloned();
        for form in ["application/x-www-form-urlencoded", "multipart/form-data"] {
            self.body.insert(form, same.clone());
        }
        self
    }

    /// A response whose body isn't described.
    pub fn status(mut self, status: u16, description: &str) -> Self {
        (self.responses).insert(status.to_string(), map! {"description" => description});
        self
    }

    pub fn json(mut self, description: &str, schema: Schema) -> Self {
        let content = self.content(JSON, schema);
        self.response("200", description, content)
    }

    pub fn text(mut self, description: &str, media_type: &str) -> Self {
        let content = self.content(media_type, string());
        self.response("200", description, content)
    }

    /// The option and the response that every call has.
    pub fn call(mut self) -> Self {
        let mut content = self.content(JSON, schemas::called());
        content.extend(self.content("text/markdown", string()).into_entries());
        let format = words(&["json", "markdown"]).about("The envelope, or the data as markdown");
        let trace = boolean().about("Add the call's trace to the reply, for an admin");
        (self.query("_format", format).query("_trace", trace)).response(
            "200",
            "The call's data",
            content,
        )
    }

    /// Describes a call by POST, which may also persist or be queued.
    pub fn explicit_call(mut self) -> Self {
        let queued = self.content(JSON, schemas::one_run());
        self.call()
            .query(
                "_persist",
                boolean().about("Also write the parameters to the node's config"),
            )
            .query(
                "_background",
                boolean().about("Queue the call as a run, and answer at once"),
            )
            .response("202", "The queued run's id and status", queued)
    }

    fn response(mut self, status: &str, description: &str, content: Map) -> Self {
        let response = map! {"description" => description, "content" => content};
        self.responses.insert(status, response);
        self
    }

    fn content(&mut self, media_type: &str, schema: Schema) -> Map {
        map! {media_type => map! {"schema" => schema.into_value(&mut self.components)}}
    }

    /// Gives the operation, and adds the named schemas that it refers to to `components`.
    pub fn into_value(mut self, components: &mut Map) -> Value {
        let failure = self.content(JSON, schemas::failure());
        let mut operation = self.response("default", "What went wrong", failure);
        components.extend(operation.components.into_entries());
        operation.fields.insert("parameters", operation.parameters);
        if !operation.body.is_empty() {
            let body = map! {"required" => operation.needs_body, "content" => operation.body};
            operation.fields.insert("requestBody", body);
        }
        operation.fields.insert("responses", operation.responses);
        operation.fields.into()
    }
}
