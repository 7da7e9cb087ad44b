//! The pages for a browser. Each is one reply, with its style and script inside.

mod activity;
mod attachment;
mod audience;
mod chart;
mod editor;
mod form;
mod html;
mod index;
mod markdown;
mod outcome;
mod surroundings;
mod version;
mod view;

use hyper::header::ACCEPT;
use hyper::http::request::Parts;

pub(super) use outcome::fragment;

use super::response::{self, Response};
use crate::error::{Error, ErrorKind};
use audience::Audience;
use html::Text;

/// A browser gets a page, and any other client the usual JSON.
pub(super) fn failure(head: &Parts, error: &Error) -> Response {
    let accepted = head.headers.get(ACCEPT).and_then(|it| it.to_str().ok());
    if !accepted.is_some_and(|types| types.contains("text/html")) {
        return response::error(error);
    }
    let title = error.kind().name().replace('_', " ");
    let explanation = match error.kind() {
        ErrorKind::Unauthorized => {
            "<p>Sign in with any name, and the token as the password.</p>".to_owned()
        }
        _ => outcome::problem(error),
    };
    let main = format!("<article><h1>{}</h1>{explanation}</article>", Text(&title));
    let document = html::Document::new(&title, Audience::Owner, main);
    response::as_failure(document.into_response(), error.kind())
}
