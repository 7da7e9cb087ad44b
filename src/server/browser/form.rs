//! The form that calls a node, made from its input schema.
//!
//! Every field is sent as text and typed by the server, as on the command line: JavaScript's
//! numbers would round a 64-bit integer.

use super::html::Text;
use crate::node::{Node, Parameter};
use crate::server::names;
use crate::value::Value;

const IN_BACKGROUND: &str =
    r#"<button type="submit" class="minor" data-background>Run in background</button>"#;

/// `given` is the page's query, which replaces defaults in the fields. `shown` is the HTML of the
/// call that it made.
pub(super) fn of(node: &Node, schema: &Value, given: &[(String, String)], shown: &str) -> String {
    let required = schema.items("required");
    let properties = schema.get("properties").and_then(Value::as_map);
    let is_field = |name: &str| properties.is_some_and(|all| all.contains_key(name));
    let mut given = texts_by_field(node, given, is_field);
    let mut field = |(name, schema): (&str, &Value)| {
        let given = given.extract_if(.., |(key, _)| key == name).last();
        let field = Field {
            name,
            schema,
            given: given.as_ref().map(|(_, text)| text.as_str()),
            is_required: required.iter().any(|it| it.as_str() == Some(name)),
        };
        field.to_html()
    };
    let fields: String = (properties.into_iter().flat_map(|all| all.iter()))
        .map(&mut field)
        .collect();
    // The result depends on the query's other keys too, so each gets a field. They stand apart,
    // since a live update renders the page without its query.
    let other_field = |(name, text): &(String, String)| {
        let (name, text) = (Text(name), Text(text));
        format!(
            "<label><span class=\"name\">{name}</span><textarea name=\"{name}\" class=\"line\" rows=\"1\" data-unless>\n{text}</textarea></label>"
        )
    };
    format!(
        r#"<section id="call" class="panel" data-keep data-path="/api/call/{path}"><form autocomplete="off"><div id="fields">{fields}</div>{others}<div class="buttons"><button type="submit">Call</button>{IN_BACKGROUND}</div><noscript>The form needs JavaScript.</noscript></form><div id="result" aria-live="polite">{shown}</div></section>"#,
        path = names::in_url(node.slug()),
        others = given.iter().map(other_field).collect::<String>(),
    )
}

/// The text that the query gives each field, read as a call reads it: `tags=x&tags=y` is one list,
/// and `addr.zip=9` changes the map `addr`. What a call would refuse stays as it was typed.
fn texts_by_field(
    node: &Node,
    query: &[(String, String)],
    is_field: impl Fn(&str) -> bool,
) -> Vec<(String, String)> {
    // A link must not make the reader's next call persist, or run in the background.
    let query = query.iter().filter(|(key, _)| !key.starts_with('_'));
    let field_of = |key: &str| {
        let outermost = key.split('.').next().unwrap_or(key);
        let name = [key, outermost].into_iter().find(|name| is_field(name));
        name.map(str::to_owned)
    };
    let of_fields = query.clone().filter(|(key, _)| field_of(key).is_some());
    let parameters = of_fields.map(|(key, text)| (key.into(), Parameter::Text(text.clone())));
    let bound = (node.config()).and_then(|it| node.bind(it.value, parameters.collect()));
    let mut texts: Vec<(String, String)> = Vec::new();
    for (key, text) in query {
        let value = field_of(key).and_then(|name| Some((bound.as_ref().ok()?.get(&name)?, name)));
        match (value, texts.iter_mut().find(|(known, _)| known == key)) {
            (Some((value, name)), _) => texts.push((name, text_of(value))),
            (None, Some((_, lines))) if is_field(key) => lines.extend(["\n", text]),
            (None, _) => texts.push((key.clone(), text.clone())),
        }
    }
    texts
}

fn text_of(value: &Value) -> String {
    match value {
        Value::List(_) | Value::Map(_) => format!("{value:#}"),
        _ => value.to_text().into_owned(),
    }
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    given: Option<&'a str>,
    is_required: bool,
}

impl Field<'_> {
    fn to_html(&self) -> String {
        let description = self.schema.get("description").map(Value::to_text);
        format!(
            r#"<label id="f-{name}"{kept}><span class="name">{name}{mark} <span class="quiet">{kind}</span></span>{control}<small class="quiet">{description}</small></label>"#,
            name = Text(self.name),
            kept = if self.given.is_some() {
                " data-keep"
            } else {
                ""
            },
            mark = if self.is_required { "*" } else { "" },
            kind = Text(self.kind()),
            control = self.control(),
            description = Text(&description.unwrap_or_default()),
        )
    }

    /// Empty if the schema allows several types, or any.
    fn kind(&self) -> &str {
        self.schema
            .get("type")
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    fn default(&self) -> Option<&Value> {
        self.schema.get("default").filter(|it| **it != Value::Null)
    }

    fn text(&self) -> String {
        match (self.given, self.default()) {
            (Some(given), _) => given.to_owned(),
            // An empty field shows how to fill it in.
            (_, Some(Value::List(items))) if items.is_empty() && self.kind() == "array" => {
                String::new()
            }
            (_, default) => default.map(text_of).unwrap_or_default(),
        }
    }

    /// Whether its default would come back as something else if it were sent as text: one that is
    /// worked out at each call, or has several types, or is named like an option of a call.
    fn is_lost_as_text(&self) -> bool {
        let is_text = self.default().is_none_or(|it| it.as_str().is_some());
        let has_several_types = self.kind().is_empty() && self.schema.get("type").is_some();
        self.text().contains("${")
            || (has_several_types && !is_text)
            || Parameter::is_reserved(self.name)
    }

    /// The script sends every field, but for one with `data-unless` that holds just that text.
    fn control(&self) -> String {
        let (text, kind) = (self.text(), self.kind());
        let mut attributes = format!(r#"name="{}" data-type="{}""#, Text(self.name), Text(kind));
        let has_value = self.given.is_some() || self.default().is_some();
        if self.given.is_none() && (!has_value || self.is_lost_as_text()) {
            attributes += &format!(r#" data-unless="{}""#, Text(&text));
        }
        let choices = self.schema.get("enum").and_then(Value::as_list);
        if let (None, "boolean", Some(_), "true" | "false") =
            (choices, kind, self.default(), &*text)
        {
            let state = if text == "true" { " checked" } else { "" };
            return format!(r#"<input type="checkbox" {attributes}{state}>"#);
        }
        // Only a text or a list can be empty.
        if (self.is_required && !has_value)
            || (has_value && !matches!(kind, "string" | "array" | ""))
        {
            attributes += " required";
        }
        let (value, rows) = (Text(&text), text.lines().count().clamp(1, 10));
        attributes += r#" autocapitalize="off" spellcheck="false""#;
        // A browser drops the line break that follows the tag.
        let area =
            |more| format!("<textarea {attributes} rows=\"{rows}\" {more}>\n{value}</textarea>");
        match (choices, kind) {
            (Some(choices), _) => select(&attributes, choices, &text),
            (_, "boolean") => select(&attributes, &[true.into(), false.into()], &text),
            (_, "integer" | "number") => {
                format!(r#"<input type="text" {attributes} value="{value}">"#)
            }
            (_, "array") => area(r#"placeholder='One item to a line, or JSON: ["a", "b"]'"#),
            (_, "object") => area(r#"placeholder='JSON: {"a": 1}'"#),
            // An `<input>` would join the lines that are pasted into it.
            _ => area(r#"class="line""#),
        }
    }
}

/// A value that is none of the choices, as when there is no default, is offered first.
fn select(attributes: &str, choices: &[Value], current: &str) -> String {
    let mut choices: Vec<_> = choices.iter().map(Value::to_text).collect();
    if !choices.iter().any(|choice| choice == current) {
        choices.insert(0, current.into());
    }
    let option = |choice: &str| {
        let state = if choice == current { " selected" } else { "" };
        format!(r#"<option value="{0}"{state}>{0}</option>"#, Text(choice))
    };
    let options: String = choices.iter().map(|choice| option(choice)).collect();
    format!("<select {attributes}>{options}</select>")
}
