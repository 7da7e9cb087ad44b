//! What a browser must know of a page that its markdown can't say, and that no result can forge.

use super::View;
use crate::engines::Output;
use crate::error::{Awaited, Error, ErrorKind, Result};
use crate::middleware::TABLE_BLOCK;
use crate::node::{Fence, FenceKind, Node, Task};
use crate::runtime::call::execute::{check_side_effects, place};
use crate::runtime::call::{DEFAULT_SECTION, Outcome};
use crate::runtime::peek::Reader;
use crate::runtime::{Page, Runtime};
use crate::value::Value;

/// Something that starts, ends or stands at one offset of a page's text.
#[derive(Debug, Clone)]
pub(crate) enum Note {
    /// The text of another node starts.
    Include(String),
    IncludeEnd,
    /// A result that is a string starts, whose line breaks are kept.
    Text,
    TextEnd,
    /// These two stand on a thematic break, which holds their place.
    Button {
        fence: u64,
        words: String,
        confirm: bool,
    },
    /// A fence that only a call can run, and why.
    Waiting(&'static str),
    /// It stands on a thematic break too.
    Figure(std::sync::Arc<super::figure::Figure>),
    /// On the box of a task in the node's own text.
    Task {
        path: String,
        text: String,
    },
}

impl Outcome {
    /// Its markdown, as a block with its notes.
    pub(super) fn to_page(&self, markdown: &str) -> Page {
        let mut page = Page::default();
        page.push_block(markdown);
        match self.is_shown_as_text() {
            true => page.between(Note::Text, Note::TextEnd),
            false => page,
        }
    }

    fn is_shown_as_text(&self) -> bool {
        let is_string = match &self.output {
            Output::Tree(data) => data.as_str().is_some(),
            Output::Json(data) => data.starts_with(b"\""),
        };
        is_string
            && !(self.sources()).any(|it| it.blocks.contains_key(TABLE_BLOCK) || it.has_template())
    }
}

impl Page {
    /// Notes the tasks in the piece of the node's text that was just added.
    pub(super) fn note_tasks(&mut self, tasks: &[Task], node: &Node, piece: &str) {
        let start = piece
            .as_ptr()
            .addr()
            .wrapping_sub(node.text().as_ptr().addr());
        let first = tasks.partition_point(|task| task.offset < start);
        let inside = |task: &&Task| task.offset - start < piece.len();
        for task in tasks[first..].iter().take_while(inside) {
            let text = task
                .value
                .get("text")
                .map(Value::to_text)
                .unwrap_or_default();
            let (path, text) = (task.path.clone(), text.into_owned());
            self.note_before_end(start + piece.len() - task.offset, Note::Task { path, text });
        }
    }
}

impl Page {
    /// Says what a fence, or a substitution that would run one, is waiting for.
    pub(super) fn push_waiting(&mut self, awaited: Awaited, is_block: bool) {
        match is_block {
            true => self.push_page(Self::place_for(waiting_for(awaited))),
            false => self.push_text(r"\[waiting\]"),
        }
    }
}

fn waiting_for(awaited: Awaited) -> Note {
    Note::Waiting(match awaited {
        Awaited::Call => "This may change something, so it waits for a call.",
        Awaited::Message => "This waits for a message.",
        Awaited::Schedule => "This waits for its first scheduled run.",
        Awaited::Request => "This waits for a request.",
    })
}

/// What stands for the `fetch` of a webhook or a route that failed because a page has no request.
pub(super) fn in_place_of_failure(node: &Node, fence: &Fence, error: &Error) -> Option<Note> {
    let metadata = node.metadata().ok()?;
    let answers_requests = (metadata.webhook || metadata.route.written.is_some())
        && node.entry(DEFAULT_SECTION).ok()?.id == fence.id;
    (answers_requests && error.awaited() == Some(Awaited::Request))
        .then(|| waiting_for(Awaited::Request))
}

impl Reader<'_> {
    /// What stands for a fence that a page doesn't run. Its author still learns if it is broken.
    pub(super) async fn in_place_of(self, fence: &Fence, view: View) -> Result<Option<Note>> {
        let Self { node, scope, .. } = self;
        let is_unbound = || {
            let bound = node.config().and_then(|it| node.bind(it.value, Vec::new()));
            bound.is_err_and(|error| error.kind() == ErrorKind::BadRequest)
        };
        let note = match (&fence.button, check_side_effects(node, fence, scope)) {
            (Some(words), _) => {
                let options = (fence.options.clone()).map_err(|it| place(it, node, fence))?;
                Note::Button {
                    fence: fence.id,
                    words: words.to_string(),
                    confirm: options.confirm,
                }
            }
            _ if scope.shows_last_run(node, fence) => return Ok(None),
            (_, Err(refusal)) if refusal.kind() == ErrorKind::Forbidden => {
                waiting_for(refusal.awaited().unwrap_or(Awaited::Call))
            }
            _ if is_unbound() => Note::Waiting("This waits for a call with its parameters."),
            _ => return Ok(None),
        };
        if !view.is_public {
            self.runtime.compile(node, fence).await?;
            if !matches!(fence.kind, FenceKind::Call { .. }) {
                Runtime::compile_template(node)?;
            }
        }
        Ok(Some(note))
    }
}
