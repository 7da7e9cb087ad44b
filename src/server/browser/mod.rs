//! The pages for a browser. Each is one reply, with its style and script inside.

mod activity;
mod attachment;
mod audience;
mod chart;
mod editor;
mod excerpt;
mod faults;
mod form;
mod history;
mod html;
mod index;
mod markdown;
mod marks;
mod outcome;
mod runs;
mod search;
mod sign_in;
mod surroundings;
mod tick;
mod tree;
mod version;
mod view;

use hyper::Method;
use hyper::header::ACCEPT;
use hyper::http::request::Parts;

pub(super) use audience::Audience;
pub(super) use outcome::{PressQuery, fragment};
pub(super) use sign_in::mentions_cookie;

use super::Server;
use super::response::{self, Response};
use crate::error::{Error, ErrorKind};
use crate::rights::Rights;
use html::Text;

fn accepted(head: &Parts) -> &str {
    let types = head.headers.get(ACCEPT).and_then(|it| it.to_str().ok());
    types.unwrap_or_default()
}

/// Whether a request is for a page or an image, as only a browser's is.
pub(super) fn is_browser(head: &Parts) -> bool {
    accepted(head).contains("text/html") || accepted(head).starts_with("image/")
}

impl Server {
    /// A browser is shown a page's error as a page. Wherever it needs a key, it gets the form to sign in.
    pub(super) fn failure_for_browser(
        &self,
        head: &Parts,
        is_page: bool,
        rights: &Rights,
        error: &Error,
    ) -> Response {
        let (kind, wants_page) = (error.kind(), accepted(head).contains("text/html"));
        let needs_key = kind == ErrorKind::Unauthorized && rights.is_stranger();
        if wants_page && needs_key && head.method == Method::GET {
            return self.sign_in_page(head);
        }
        if !(wants_page && is_page) {
            return response::without_password_prompt(response::error(error));
        }
        let (title, problem) = (kind.name().replace('_', " "), outcome::problem(error));
        let main = format!("<article><h1>{}</h1>{problem}</article>", Text(&title));
        let document = html::Document::new(&title, Audience::Owner, rights, main);
        response::as_failure(document.into_response(), kind)
    }
}
