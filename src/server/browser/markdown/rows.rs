//! A result whose rows are nodes or tasks, as a table with links and checkboxes.

use std::cell::OnceCell;

use super::Converter;
use crate::rights::{Right, Rights};
use crate::server::browser::html::Text;
use crate::server::browser::tick;
use crate::value::{Map, Value};

impl Converter<'_> {
    /// Every row is a map.
    pub(super) fn table_of_nodes(&self, rows: &[Value]) -> String {
        // A row from Lua lacks the keys whose values are null.
        let keys = rows.iter().filter_map(Value::as_map).flat_map(Map::keys);
        let columns = Map::from_iter(keys.map(|key| (key, Value::Null)));
        let is_of_tasks = (["address", "text", "done"].iter()).all(|key| columns.contains_key(key));
        let class = if is_of_tasks { " tasks" } else { "" };
        let mut html = format!("<div class=\"scroller{class}\"><table>\n<thead>\n<tr>");
        html.extend(columns.keys().map(|key| format!("<th>{}</th>", Text(key))));
        html += "</tr>\n</thead>\n<tbody>\n";
        let (store, deadline) = (
            self.conversion.runtime.store(),
            self.conversion.runtime.limits().deadline(),
        );
        let graph = OnceCell::new();
        // Anyone may have written a row, so its box must not tick a task other than the one shown.
        let checkbox = |row: &Value| {
            let (address, text) = (row.get("address")?.as_str()?, row.get("text")?.as_str()?);
            self.conversion.rights.may_some(Right::Poke).then_some(())?;
            let graph = graph.get_or_init(|| store.graph(&Rights::ALL, deadline).ok());
            let (slug, task) = graph.as_ref()?.task(address)?;
            (task.text == text && self.conversion.rights.may(Right::Poke, slug)).then(|| {
                tick::checkbox(
                    slug,
                    task.id,
                    &address[slug.len() + 1..],
                    text,
                    task.is_done(),
                )
            })
        };
        for row in rows {
            html += "<tr>";
            for column in columns.keys() {
                let value = row.get(column).filter(|it| **it != Value::Null);
                let text = value.map(Value::to_text).unwrap_or_default();
                let markup = match column {
                    "slug" | "target" => self.link_to(&text),
                    "done" => checkbox(row).or_else(|| fixed_checkbox(row)),
                    _ => None,
                };
                let plain = || Text(&text).to_string().replace('\n', "<br>");
                // A phone shows a task's row as a block, in which each cell names its column.
                let opening = match is_of_tasks {
                    true => format!(r#"<td data-column="{}">"#, Text(column)),
                    false => "<td>".to_owned(),
                };
                html.extend([&*opening, &markup.unwrap_or_else(plain), "</td>"]);
            }
            html += "</tr>\n";
        }
        html + "</tbody>\n</table></div>"
    }

    fn link_to(&self, slug: &str) -> Option<String> {
        let opening = (self.conversion.runtime.store().exists(slug))
            .then(|| self.links.node(slug, "", "").opening_tag())??;
        Some(format!("{opening}{}</a>", Text(slug)))
    }
}

/// As a task looks to a reader who may not tick it.
fn fixed_checkbox(row: &Value) -> Option<String> {
    row.get("address").and(row.get("text"))?;
    let state = match &*row.get("done")?.to_text() {
        "1" | "true" => " checked",
        "0" | "false" => "",
        _ => return None,
    };
    Some(format!(r#"<input disabled type="checkbox"{state}>"#))
}
