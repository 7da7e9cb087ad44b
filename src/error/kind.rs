//! The kinds of error, with their names and HTTP statuses.

/// What went wrong, in the terms that callers act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A malformed address, body, parameter or option, or a poke that would break the node.
    BadRequest,
    /// A missing or wrong token.
    Unauthorized,
    /// Something that this caller may not do.
    Forbidden,
    /// No such node, section, key or runnable fence.
    NotFound,
    /// An address with two matches.
    Ambiguous,
    /// `If-Match` or `if_value` doesn't match.
    Stale,
    /// A request or a file over its limit.
    TooLarge,
    /// A file's encoding or YAML, or the syntax of its code or template.
    BadNode,
    /// The fence raised, or its worker died.
    FenceError,
    /// The fence never assigned `result`.
    NoResult,
    /// The result holds something that isn't data.
    BadResult,
    /// Memory, depth or output over its limit.
    Limit,
    /// The disk refused.
    Io,
    /// Too many calls at once.
    Busy,
    /// A program or package that the fence needs is missing.
    Unavailable,
    /// Past the deadline.
    Timeout,
    /// A key has made more requests than its `rate` allows.
    RateLimited,
}

/// Each kind's name and HTTP status, in the order of their declaration.
const KINDS: [(ErrorKind, &str, u16); 17] = [
    (ErrorKind::BadRequest, "bad_request", 400),
    (ErrorKind::Unauthorized, "unauthorized", 401),
    (ErrorKind::Forbidden, "forbidden", 403),
    (ErrorKind::NotFound, "not_found", 404),
    (ErrorKind::Ambiguous, "ambiguous", 409),
    (ErrorKind::Stale, "stale", 412),
    (ErrorKind::TooLarge, "too_large", 413),
    (ErrorKind::BadNode, "bad_node", 422),
    (ErrorKind::FenceError, "fence_error", 500),
    (ErrorKind::NoResult, "no_result", 500),
    (ErrorKind::BadResult, "bad_result", 500),
    (ErrorKind::Limit, "limit", 500),
    (ErrorKind::Io, "io", 500),
    (ErrorKind::Busy, "busy", 503),
    (ErrorKind::Unavailable, "unavailable", 503),
    (ErrorKind::Timeout, "timeout", 504),
    (ErrorKind::RateLimited, "rate_limited", 429),
];

impl ErrorKind {
    /// The name that JSON and fences use, such as `not_found`.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub(crate) fn status(self) -> u16 {
        KINDS[self as usize].2
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        KINDS.iter().find(|row| row.1 == name).map(|row| row.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_of_kinds_is_in_declaration_order() {
        for (kind, name, _) in KINDS {
            assert_eq!(kind.name(), name);
        }
    }
}
