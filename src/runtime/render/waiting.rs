//! What a page in the browser shows in place of a fence that it doesn't run.

use super::View;
use super::annotations::Annotation;
use super::page::code_span;
use crate::error::{Awaited, Error, ErrorKind, Result};
use crate::node::{Fence, FenceKind};
use crate::runtime::call::DEFAULT_SECTION;
use crate::runtime::call::execute::{check_side_effects, place};
use crate::runtime::peek::Reader;
use crate::runtime::{Page, compile_template};

impl Page {
    /// Says what a fence, or a substitution that would run one, is waiting for.
    pub(super) fn push_waiting(&mut self, awaited: Awaited, is_block: bool) {
        match is_block {
            true => self.push_page(Self::place_for(waiting_for(awaited))),
            false => self.push_text(r"\[waiting\]"),
        }
    }
}

fn waiting_for(awaited: Awaited) -> Annotation {
    Annotation::Waiting(match awaited {
        Awaited::Call => "This may change something, so it waits for a call.",
        Awaited::Message => "This waits for a message.",
        Awaited::Schedule => "This waits for its first scheduled run.",
        Awaited::Request | Awaited::Reply => "This waits for a request.",
    })
}

impl Reader<'_> {
    /// What stands for the `fetch` of a webhook or a route that failed after it had found no request.
    /// A typo would fail it too, so its author is also shown the error.
    pub(super) fn in_place_of_failure(
        self,
        fence: &Fence,
        error: &Error,
        view: View,
    ) -> Option<Page> {
        let metadata = self.node.metadata().ok()?;
        let answers_requests = (metadata.webhook || metadata.route.written.is_some())
            && self.node.entry(DEFAULT_SECTION).ok()?.id == fence.id;
        if !answers_requests || error.awaited() != Some(Awaited::Request) {
            return None;
        }
        let mut page = Page::place_for(waiting_for(Awaited::Request));
        if !view.is_public {
            let error = self.scope.request.mask_error(error.clone());
            let hint = error.hint().map(code_span).unwrap_or_default();
            let failure = code_span(&error.to_string());
            page.push_block(&format!("Without one, it stops at {failure} {hint}"));
        }
        Some(page)
    }

    /// What stands for a fence that a page doesn't run. Its author still learns if it is broken.
    pub(super) async fn in_place_of(self, fence: &Fence, view: View) -> Result<Option<Annotation>> {
        let Self { node, scope, .. } = self;
        let is_unbound = || {
            let bound = node.config().and_then(|it| node.bind(it.value, Vec::new()));
            bound.is_err_and(|error| error.kind() == ErrorKind::BadRequest)
        };
        let annotation = match (&fence.button, check_side_effects(node, fence, scope)) {
            (Some(words), _) => {
                let options = (fence.options.clone()).map_err(|it| place(it, node, fence))?;
                Annotation::Button {
                    fence: fence.id,
                    words: words.to_string(),
                    confirm: options.confirm,
                }
            }
            _ if scope.shows_last_run(node, fence) => return Ok(None),
            (_, Err(refusal)) if refusal.kind() == ErrorKind::Forbidden => {
                waiting_for(refusal.awaited().unwrap_or(Awaited::Call))
            }
            _ if is_unbound() => Annotation::Waiting("This waits for a call with its parameters."),
            _ => return Ok(None),
        };
        if !view.is_public {
            self.runtime.checker().compile(node, fence).await?;
            if !matches!(fence.kind, FenceKind::Call { .. }) {
                compile_template(node)?;
            }
        }
        Ok(Some(annotation))
    }
}
