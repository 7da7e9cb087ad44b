//! What stands under a node's page: its latest runs and pokes.

use super::{history, outcome, runs};
use crate::error::Result;
use crate::rights::Rights;
use crate::runtime::Runtime;

const MAX_ROWS: u32 = 10;

pub(super) async fn of(runtime: &Runtime, slug: &str, rights: &Rights) -> String {
    section("Runs", runs::rows(runtime, slug, MAX_ROWS, rights).await)
        + &section(
            "History",
            history::rows(runtime, slug, MAX_ROWS, rights).await,
        )
}

fn section(title: &str, rows: Result<String>) -> String {
    let content = match rows {
        Ok(rows) if rows.is_empty() => return rows,
        Ok(rows) => format!(r#"<ul class="panel">{rows}</ul>"#),
        Err(error) => outcome::problem(&error),
    };
    let id = title.to_lowercase();
    format!(r#"<section id="{id}"><h2 class="working">{title}</h2>{content}</section>"#)
}
