//! The checkbox of a task, and the poke that ticking it makes.

use std::time::Instant;

use compact_str::format_compact;

use super::html::Text;
use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::runtime::{Batch, By};
use crate::server::request::Request;
use crate::server::response::{self, Response};
use crate::server::{Server, names};

/// The script sends the box's id. With `autocomplete`, Back would restore a state that the file
/// no longer has.
pub(super) fn checkbox(slug: &str, id: u64, path: &str, text: &str, is_done: bool) -> String {
    let parts = [
        r#"<input type="checkbox" id="t-"#,
        &format_compact!("{id:x}"),
        r#"" autocomplete="off" data-path="/api/tick/"#,
        &names::in_url(slug),
        r#"" data-task=""#,
        &Text(path).escaped(),
        r#"" aria-label=""#,
        &Text(text).escaped(),
        if is_done { r#"" checked> "# } else { r#""> "# },
    ];
    parts.concat()
}

#[derive(serde::Deserialize)]
struct Tick {
    task: String,
    done: bool,
}

impl Server {
    /// A task is found by its id, since its index may have become another's since the page was shown.
    pub(in crate::server) async fn tick(&self, request: &Request<'_>) -> Result<Response> {
        let Tick { task, done } = read_options("a tick", &request.json_map()?)?;
        let id = (task.strip_prefix("t-")).and_then(|id| u64::from_str_radix(id, 16).ok());
        let deadline = self.runtime.limits().deadline();
        loop {
            let node = self.runtime.store().node(request.slug)?;
            let Some(task) = node.kept_tasks().iter().find(|it| Some(it.id) == id) else {
                return Err(ErrorKind::Stale
                    .because("the list has changed since it was shown, so nothing was written")
                    .with_hint("look at it, and tick again"));
            };
            let poke = map! {"path" => &*task.path, "value" => map! {"done" => done}};
            let mut batch = Batch::read(request.slug, poke, By::Http, false)?;
            batch.if_match = Some(node.etag().to_owned());
            batch.caller = request.rights.name().map(String::from);
            match self.runtime.pokes().apply_batch(batch).await {
                // The file changed between the search and the poke, perhaps by another tick.
                Err(error) if error.kind() == ErrorKind::Stale && Instant::now() < deadline => {}
                poked => return Ok(response::json(&poked?.into())),
            }
        }
    }
}
