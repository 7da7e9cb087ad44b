//! What the reader of a node must know of a type of fence. Each engine describes its own.

use super::code::Syntax;

/// Finds the dialect that has a name, given in lower case.
pub(crate) type Dialects = fn(&str) -> Option<&'static Dialect>;

#[derive(Debug)]
pub(crate) struct Dialect {
    /// Its name, and then any other spellings.
    pub names: &'static [&'static str],
    pub body: Body,
    /// For code in which calls, modules and habits can be found without running it.
    pub syntax: Option<Syntax>,
    /// The connection through which a plan runs it on a target.
    pub connection: Option<&'static str>,
    /// Its result is a program's output, and it can't reach a target by itself.
    pub is_shell: bool,
    /// It takes one of the pool's worker processes.
    pub needs_worker: bool,
}

/// What a fence holds, and so when it runs.
#[derive(Debug)]
pub(crate) enum Body {
    /// Code, which runs under `fetch` without being marked to.
    Code,
    /// YAML that is substituted into, `${env:…}` included. It runs unless it is told not to.
    Request(Request),
    /// Any text, which runs only with `execute=true`.
    Text,
}

#[derive(Debug)]
pub(crate) struct Request {
    /// How its type is written, such as `http:method`.
    pub form: &'static str,
    /// The one spelling of what follows the first colon, and whether that fits the form.
    pub spell: fn(&str) -> (String, bool),
    /// The key whose value is a URL, into which values go percent-encoded.
    pub url_key: Option<&'static str>,
}

impl Dialect {
    pub const fn new(names: &'static [&'static str], body: Body) -> Self {
        Self {
            names,
            body,
            syntax: None,
            connection: None,
            is_shell: false,
            needs_worker: false,
        }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }
}
