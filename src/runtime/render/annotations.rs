//! Buttons, charts and the like, which markdown can't express. They are kept beside a page's text,
//! by their offsets, so that no fence's result can forge one.

use crate::engines::Output;
use crate::middleware::TABLE_BLOCK;
use crate::node::{Node, Task};
use crate::runtime::Page;
use crate::runtime::call::Outcome;
use crate::value::Value;

/// Something that starts, ends or stands at one offset of a page's text.
#[derive(Debug, Clone)]
pub(crate) enum Annotation {
    /// The text of another node starts.
    Include(String),
    IncludeEnd,
    /// A result that is a string starts, whose line breaks are kept.
    Text,
    TextEnd,
    /// The text has a thematic break as its placeholder, as it does for the next two.
    Button {
        fence: u64,
        words: String,
        confirm: bool,
    },
    /// A fence that the page doesn't run, and why.
    Waiting(&'static str),
    /// A chart or a table.
    Figure(std::sync::Arc<super::figure::Figure>),
    /// At the checkbox of a task in the node's own text.
    Task {
        id: u64,
        path: String,
        text: String,
    },
}

impl Outcome {
    /// Its markdown, as a block with its annotations.
    pub(super) fn to_page(&self, markdown: &str) -> Page {
        let mut page = Page::default();
        page.push_block(markdown);
        match self.is_shown_as_text() {
            true => page.between(Annotation::Text, Annotation::TextEnd),
            false => page,
        }
    }

    fn is_shown_as_text(&self) -> bool {
        let is_string = match &self.output {
            Output::Tree(data) => data.as_str().is_some(),
            Output::Json(data) => data.starts_with(b"\""),
            // It is for a template.
            Output::Flat(_) => false,
        };
        is_string
            && !(self.sources()).any(|it| it.blocks.contains_key(TABLE_BLOCK) || it.has_template())
    }
}

impl Page {
    /// Annotates the tasks in the piece of the node's text that was just added.
    pub(super) fn annotate_tasks(&mut self, tasks: &[Task], node: &Node, piece: &str) {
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
            self.annotate_before_end(
                start + piece.len() - task.offset,
                Annotation::Task {
                    id: task.id,
                    path,
                    text,
                },
            );
        }
    }
}
