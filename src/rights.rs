//! Who is asking, and what they may do with each node.
//!
//! Rights bind a request, and not the nodes that it reaches: a fence runs with its author's.

use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, ErrorKind, Result};
use crate::wildcards::Wildcards;

/// `Poke` includes `Peek`, which includes `View`.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Right {
    Call,
    View,
    Peek,
    Poke,
}

/// The rights of one caller. Clones are cheap.
#[derive(Clone)]
pub(crate) struct Rights(Holder);

#[derive(Clone)]
enum Holder {
    Operator,
    Stranger,
    Key(Arc<Grants>),
}

/// What a key is given.
#[derive(Default)]
pub(crate) struct Grants {
    pub name: String,
    pub is_admin: bool,
    /// `MOONFENCE_CALL_TOKEN` also reads any run by its id, and presses any page's buttons.
    pub is_call_token: bool,
    pub call: Patterns,
    pub view: Patterns,
    pub peek: Patterns,
    pub poke: Patterns,
    pub link_target: Option<LinkTarget>,
}

/// Gives the slug that another leads to, if that is or passes a symbolic link.
pub(crate) type LinkTarget = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

impl Grants {
    /// A text that differs whenever the name or a right does.
    pub fn describe(&self) -> String {
        let lists = [&self.call, &self.view, &self.peek, &self.poke].map(|it| &it.0);
        serde_json::json!([self.name, self.is_admin, lists]).to_string()
    }
}

/// Slugs in which `*` stands for any text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Patterns(Vec<String>);

impl Rights {
    /// Those of the command line, of a fence, and of anyone at a server that has no token.
    pub const ALL: Self = Self(Holder::Operator);
    /// Those of a request that shows no valid token.
    pub const NONE: Self = Self(Holder::Stranger);

    pub fn of_key(grants: Grants) -> Self {
        Self(Holder::Key(Arc::new(grants)))
    }

    /// Only the name of the key that started a run. Its rights were checked at that time.
    pub fn of_run(caller: Option<&str>) -> Self {
        caller.map_or(Self::ALL, |name| {
            Self::of_key(Grants {
                name: name.to_owned(),
                ..Grants::default()
            })
        })
    }

    fn grants(&self) -> Option<&Grants> {
        match &self.0 {
            Holder::Key(grants) => Some(grants),
            _ => None,
        }
    }

    /// The key's name, which fences know as `context.caller`.
    pub fn name(&self) -> Option<&str> {
        self.grants().map(|grants| &*grants.name)
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.0, Holder::Operator) || self.grants().is_some_and(|it| it.is_admin)
    }

    pub fn is_stranger(&self) -> bool {
        matches!(self.0, Holder::Stranger)
    }

    pub fn is_call_token(&self) -> bool {
        self.grants().is_some_and(|grants| grants.is_call_token)
    }

    /// Whether both come from the same reading of one key.
    pub fn is_same_key(&self, other: &Self) -> bool {
        (self.grants().zip(other.grants())).is_some_and(|(own, other)| std::ptr::eq(own, other))
    }

    /// Of a symbolic link, the key needs the right to its target too.
    pub fn may(&self, right: Right, slug: &str) -> bool {
        let covers = |slug: &str| self.holds(right, |patterns| patterns.matches(slug));
        let target = || self.grants()?.link_target.as_ref()?(slug);
        self.may_all(right) || (covers(slug) && target().is_none_or(|target| covers(&target)))
    }

    /// Whether the right covers every node, so that a list needs no filter.
    pub fn may_all(&self, right: Right) -> bool {
        self.holds(right, |patterns| patterns.0.iter().any(|it| it == "*"))
    }

    /// Whether the right covers any slug at all.
    pub fn may_some(&self, right: Right) -> bool {
        self.holds(right, |patterns| !patterns.0.is_empty())
    }

    fn holds(&self, right: Right, covers: impl Fn(&Patterns) -> bool) -> bool {
        let is_granted = |key: &Grants| match right {
            Right::Call => covers(&key.call),
            Right::View => covers(&key.view) || covers(&key.peek) || covers(&key.poke),
            Right::Peek => covers(&key.peek) || covers(&key.poke),
            Right::Poke => covers(&key.poke),
        };
        self.is_admin() || self.grants().is_some_and(is_granted)
    }

    /// Whether the caller has any right to a node. If not, nothing may show that it exists.
    pub fn knows(&self, slug: &str) -> bool {
        self.may(Right::Call, slug) || self.may(Right::View, slug)
    }

    /// The pages that the key's own `view` names.
    pub fn viewed(&self) -> impl Iterator<Item = &String> {
        self.grants().into_iter().flat_map(|grants| &grants.view.0)
    }

    pub fn check(&self, right: Right, slug: &str) -> Result<()> {
        match self.may(right, slug) {
            true => Ok(()),
            false => Err(self.refusal_of(right, slug)),
        }
    }

    /// The error for a caller who lacks this right. It is the same whether or not the node exists.
    pub fn refusal_of(&self, right: Right, slug: &str) -> Error {
        match self.is_stranger() || self.knows(slug) {
            true => self.refusal(format_args!("the right `{right}` to `{slug}`")),
            false => no_such_node(slug),
        }
    }

    /// The error for a caller who lacks what is described, such as "the right `admin`".
    pub fn refusal(&self, lacked: impl std::fmt::Display) -> Error {
        match self.name() {
            Some(name) => ErrorKind::Forbidden.because(format!("the key `{name}` lacks {lacked}")),
            None => ErrorKind::Unauthorized
                .because("the token is missing or wrong")
                .with_hint(
                    "send `Authorization: Bearer TOKEN`; the command line reads MOONFENCE_TOKEN",
                ),
        }
    }

    /// Takes the paths out of the error of a node's request, unless the caller may read that node.
    /// This comes before the fence sees the error, since it may catch it and pass its message on.
    pub fn hide_url_paths(&self, error: Error, slug: &str) -> Error {
        match self.may(Right::Peek, slug) {
            true => error,
            false => error.without_url_paths(),
        }
    }

    /// Takes out of an error what a key may not learn: the nodes that it has no right to, and the
    /// text of one that it may not read, which a parser's message or a request's URL can hold.
    pub fn redact(&self, error: Error) -> Error {
        if self.is_stranger() || self.may_all(Right::Peek) {
            return error;
        }
        let (kind, slug) = (error.kind(), error.slug());
        let may_read = slug.map_or(self.may_some(Right::Peek), |it| self.may(Right::Peek, it));
        let knows_all = self.may_all(Right::Call) || self.may_all(Right::View);
        let mut shown = if slug.is_some_and(|slug| !self.knows(slug)) {
            kind.because("a node that this one uses has failed")
        } else if kind == ErrorKind::BadNode && !may_read {
            kind.because("the node is broken")
                .with_hint("`moonfence check` shows why")
        } else if let Some(start) = up_to_host(error.message()).filter(|_| !may_read) {
            kind.because(start)
        } else if error.missing().is_some() && !knows_all {
            // The hint names the nearest of all slugs.
            error.restated(error.message().to_owned()).without_hint()
        } else if error.callers().all(|(slug, _)| self.knows(slug)) {
            return error;
        } else {
            error.restated(error.message().to_owned())
        };
        if let Some(slug) = slug.filter(|slug| self.knows(slug)) {
            shown = (error.line().into_iter()).fold(shown.in_node(slug), Error::on_line);
        }
        let callers = error.callers().filter(|(slug, _)| self.knows(slug));
        let shown = callers.fold(shown, |shown, (slug, line)| shown.at(slug, line));
        shown.with_logs(error.logs().to_vec())
    }
}

/// A message as far as the host of its first URL. A fence's own message, or that of a Python
/// library, has its URL only as text. A path or a query may hold a secret, and what follows may be
/// a reply that echoes them.
fn up_to_host(message: &str) -> Option<String> {
    let (start, rest) = message.split_once("://")?;
    let authority = rest.split(['/', '?', '#', ' ']).next()?;
    let host = authority.rsplit('@').next()?;
    Some(format!("{start}://{host}/…"))
}

pub(crate) fn no_such_node(slug: &str) -> Error {
    let error = ErrorKind::NotFound.because(format!("there is no node `{slug}`"));
    error.with_missing(slug)
}

impl Patterns {
    /// An accent matches whether it is one character with its letter or not, as it does in a slug.
    pub fn matches(&self, slug: &str) -> bool {
        let any_fits = |slug: &str| (self.0.iter()).any(|it| Wildcards::Star.fit(it, slug.chars()));
        match slug.is_ascii() {
            true => any_fits(slug),
            false => any_fits(&slug.nfc().collect::<String>()),
        }
    }
}

impl<S: AsRef<str>> FromIterator<S> for Patterns {
    fn from_iter<I: IntoIterator<Item = S>>(patterns: I) -> Self {
        let composed = |pattern: S| pattern.as_ref().nfc().collect();
        Self(patterns.into_iter().map(composed).collect())
    }
}
