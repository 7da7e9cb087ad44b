//! `--base-path`: the path that the server answers under, as behind a proxy that it shares with others.
//!
//! It is taken off each request as that comes in, and put before each path that the server writes.

use std::fmt::Display;
use std::sync::OnceLock;

use hyper::Uri;

/// A process has one server, and nearly every part of a page writes a link.
static BASE_PATH: OnceLock<String> = OnceLock::new();

/// Reads the flag's value, and gives it with a first slash and no last one.
pub(crate) fn parse(text: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._~".contains(letter);
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.chars().all(is_plain);
    match text.trim_matches('/') {
        "" => Ok(String::new()),
        path if path.split('/').all(is_name) => Ok(format!("/{path}")),
        _ => Err("write a path such as /shop1, of letters, digits and `-._~`"),
    }
}

pub(crate) fn set(path: String) {
    BASE_PATH.get_or_init(|| path);
}

/// Empty if there is none.
pub(super) fn get() -> &'static str {
    BASE_PATH.get().map_or("", String::as_str)
}

/// One of the server's paths, as a client must ask for it.
pub(super) fn public(path: impl Display) -> String {
    format!("{}{path}", get())
}

/// A link that a node's author wrote. One that starts at the server's root gets the base path.
pub(super) fn resolve(link: &str) -> String {
    match link.starts_with('/') && !link.starts_with("//") {
        true => public(link),
        false => link.to_owned(),
    }
}

/// Takes the base path off a request's URI. False if the URI lies outside it.
pub(super) fn strip(uri: &mut Uri) -> bool {
    let rest = uri
        .path_and_query()
        .and_then(|whole| whole.as_str().strip_prefix(get()));
    let inside = rest
        .filter(|rest| rest.starts_with('/'))
        .and_then(|rest| rest.parse().ok());
    inside.map(|inside| *uri = inside).is_some()
}
