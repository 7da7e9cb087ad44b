//! The URL of a request that failed, of which only the host is sure to hold no secret.

use std::fmt;

use url::{Position, Url};

#[derive(Clone, PartialEq)]
pub(super) struct RequestUrl(pub Url);

impl RequestUrl {
    /// Where a word has what follows the host: after that host, or as a reply has echoed it.
    pub fn start_of_path_in(&self, word: &str) -> Option<usize> {
        let origin = self.0.origin().ascii_serialization() + "/";
        if word.starts_with(&origin) {
            return Some(origin.len() - 1);
        }
        let query = &self.0[Position::AfterPath..Position::AfterQuery];
        let parts = [self.0.path(), query].into_iter().filter(|it| it.len() > 1);
        parts.filter_map(|part| word.find(part)).min()
    }
}

impl fmt::Debug for RequestUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.origin().ascii_serialization())
    }
}
