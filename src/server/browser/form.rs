//! The form that calls a node, made from its input schema.
//!
//! Every field is sent as text and typed by the server, as on the command line: JavaScript's
//! numbers would round a 64-bit integer.

use super::html::Text;
use crate::runtime::is_reserved;
use crate::server::names;
use crate::value::Value;

const IN_BACKGROUND: &str =
    r#"<button type="submit" class="minor" data-background>Run in background</button>"#;

/// `given` replaces defaults in the fields; `shown` is the HTML of a call made already.
pub(super) fn of(slug: &str, schema: &Value, given: &[(String, String)], shown: &str) -> String {
    let required = schema.items("required");
    let properties = schema.get("properties").and_then(Value::as_map);
    let fields: String = (properties.into_iter().flat_map(|all| all.iter()))
        .map(|(name, schema)| {
            let given = given.iter().rfind(|(key, _)| key == name);
            let field = Field {
                name,
                schema,
                given: given.map(|(_, text)| text.as_str()),
                is_required: required.iter().any(|it| it.as_str() == Some(name)),
            };
            field.to_html()
        })
        .collect();
    format!(
        r#"<section id="call" class="panel" data-keep data-path="/api/call/{path}"><form><div id="fields">{fields}</div><div class="buttons"><button type="submit">Call</button>{background}</div><noscript>The form needs JavaScript.</noscript></form><div id="result" aria-live="polite">{shown}</div></section>"#,
        path = names::in_url(slug),
        background = IN_BACKGROUND,
    )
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
            (_, Some(default @ (Value::List(_) | Value::Map(_)))) => format!("{default:#}"),
            (_, default) => default.map(Value::to_text).unwrap_or_default().into_owned(),
        }
    }

    /// Whether its default would come back as something else if it were sent as text: one that is
    /// worked out at each call, or has several types, or is named like an option of a call.
    fn is_lost_as_text(&self) -> bool {
        let is_text = self.default().is_none_or(|it| it.as_str().is_some());
        let has_several_types = self.kind().is_empty() && self.schema.get("type").is_some();
        self.text().contains("${") || (has_several_types && !is_text) || is_reserved(self.name)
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
        // Only text can be empty.
        if (self.is_required && !has_value) || (has_value && !matches!(kind, "string" | "")) {
            attributes += " required";
        }
        let value = Text(&text);
        match (choices, kind) {
            (Some(choices), _) => select(&attributes, choices, &text),
            (_, "boolean") => select(&attributes, &[true.into(), false.into()], &text),
            _ if matches!(kind, "array" | "object") || text.contains('\n') => {
                let rows = text.lines().count().clamp(2, 10);
                // A browser drops the line break that follows the tag.
                format!(
                    "<textarea {attributes} rows=\"{rows}\" spellcheck=\"false\">\n{value}</textarea>"
                )
            }
            _ => format!(
                r#"<input type="text" {attributes} value="{value}" autocapitalize="off" spellcheck="false">"#
            ),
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
