//! `slug:path`: its syntax.

use std::fmt;

use crate::error::{ErrorKind, Result};
use crate::formats::{Selector, Step};
use crate::value::Value;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// Empty for "this node".
    pub slug: String,
    pub path: Path,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Path {
    pub(super) root: Root,
    pub(super) steps: Vec<Step>,
}

/// What a path starts from: the document, or one of the names that begin with a dot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Document,
    /// The whole file, whatever its sections are called.
    Content,
    Meta,
    History,
    Links,
    Last,
    Runs,
    Outline,
}

const ROOTS: [(&str, Root); 7] = [
    (".content", Root::Content),
    (".meta", Root::Meta),
    (".outline", Root::Outline),
    (".history", Root::History),
    (".links", Root::Links),
    (".last", Root::Last),
    (".runs", Root::Runs),
];

/// Refuses a slug that isn't a plain path under the nodes folder.
pub(crate) fn check_slug(slug: &str) -> Result<()> {
    let parts = || slug.as_bytes().split(|byte| *byte == b'/');
    let fault = if slug.is_empty() {
        "it is empty"
    } else if slug.starts_with('/') || parts().any(|part| part == b"..") {
        "it leads outside the nodes folder"
    } else if parts().any(|part| matches!(part, b"" | b".")) {
        "a part of it is empty or `.`"
    } else if slug.bytes().any(|b| b == b'\\' || b.is_ascii_control()) {
        "it holds a backslash or a control character"
    } else {
        return Ok(());
    };
    let message = format!("`{}` is not a slug: {fault}", slug.escape_debug());
    Err(ErrorKind::BadRequest.because(message))
}

/// The parts of `slug:section` or `slug:path`, of which the second may be empty.
pub(crate) fn split_target(target: &str) -> (&str, &str) {
    // For so short a text, `split_once` takes longer to set up than this to search.
    match target.bytes().position(|byte| byte == b':') {
        Some(colon) => (&target[..colon], &target[colon + 1..]),
        None => (target, ""),
    }
}

/// The slug and the path of `slug:path`. A file's name may hold colons, as `Standup 10:30` does, so
/// the longest slug that names a node wins. Failing that, the first colon divides them.
pub(crate) fn split_address(address: &str, is_node: impl Fn(&str) -> bool) -> (&str, &str) {
    /// Each may cost a look at the disk, and a path's selectors may hold any number.
    const MAX_COLONS: usize = 4;
    let usual = split_target(address);
    if !usual.1.contains(':') && (usual.1.is_empty() || is_node(usual.0)) {
        return usual;
    }
    let colons = address.match_indices(':').take(MAX_COLONS).skip(1);
    let splits = colons.map(|(at, _)| (&address[..at], &address[at + 1..]));
    let splits: Vec<_> = splits.chain([(address, "")]).collect();
    let longest = splits.into_iter().rfind(|(slug, _)| is_node(slug));
    longest.unwrap_or(usual)
}

impl Address {
    /// From its two parts, of which the slug may hold colons.
    pub(crate) fn new(slug: &str, path: &str) -> Result<Self> {
        if !slug.is_empty() {
            check_slug(slug)?;
        }
        Ok(Self {
            slug: slug.to_owned(),
            path: Path::parse(path)?,
        })
    }
}

impl Path {
    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether this is `.content`.
    pub(crate) fn is_content(&self) -> bool {
        self.root == Root::Content
    }

    /// Reads names joined by dots, `[0]`, `["odd.key"]` and `[key=value]`. An empty path is `content`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        let text = text.unwrap_or("content");
        let malformed =
            |why: &str| ErrorKind::BadRequest.because(format!("`{text}` is not a path: {why}"));
        let mut path = Self {
            root: Root::Document,
            steps: Vec::new(),
        };
        let mut rest = text;
        if let Some(after_dot) = text.strip_prefix('.') {
            let (name, after) = text.split_at(1 + name_length(after_dot));
            let root = ROOTS.iter().find(|row| row.0.eq_ignore_ascii_case(name));
            let Some((_, root)) = root else {
                let names = ROOTS.map(|row| row.0);
                let error = malformed(&format!("only {} start with a dot", names.join(", ")));
                return Err(error.suggest(name, names));
            };
            if *root == Root::Content && !after.is_empty() {
                return Err(malformed("`.content` is text, which has no parts"));
            }
            (path.root, rest) = (*root, after);
        }
        while !rest.is_empty() {
            let after_dot = rest.strip_prefix('.');
            let may_be_name = after_dot.is_some() || rest.len() == text.len();
            rest = after_dot.unwrap_or(rest);
            let (step, after) = match (rest.strip_prefix('['), name_length(rest)) {
                (Some(inside), _) => bracketed(inside).ok_or_else(|| {
                    malformed(r#"brackets hold an index, `[0]`, a quoted key, `["a.b"]`, or `[key=value]`"#)
                })?,
                (None, 0) => return Err(malformed("a name is missing")),
                (None, _) if !may_be_name => return Err(malformed("a dot is missing")),
                (None, length) => (Step::Key(rest[..length].to_owned()), &rest[length..]),
            };
            path.steps.push(step);
            rest = after;
        }
        Ok(path)
    }
}

fn name_length(text: &str) -> usize {
    text.find(['.', '[', ']']).unwrap_or(text.len())
}

/// Reads what follows a `[`, up to and with the `]`.
fn bracketed(text: &str) -> Option<(Step, &str)> {
    let (first, rest) = word(text, &['=', ']'])?;
    let is_quoted = text.trim_start().starts_with(['"', '\'']);
    if let Some(rest) = rest.strip_prefix(']') {
        let step = match is_quoted {
            true => Step::Key(first),
            false if first.starts_with('+') => return None,
            false => Step::Index(first.parse().ok()?),
        };
        return Some((step, rest));
    }
    let (key, rest, is_part) = match (first.strip_suffix('~'), rest.strip_prefix('~')) {
        (Some(key), _) if !is_quoted => (key.trim_end(), rest, true),
        (_, after_tilde) => (&*first, after_tilde.unwrap_or(rest), after_tilde.is_some()),
    };
    let (text, rest) = word(rest.strip_prefix('=')?, &[']'])?;
    let key = Some(key.to_owned()).filter(|key| is_quoted || !key.is_empty())?;
    let selector = Selector { key, text, is_part };
    Some((Step::Match(selector.into()), rest.strip_prefix(']')?))
}

/// Reads text in quotes, or else up to one of `ends`, without the spaces around it.
fn word<'t>(text: &'t str, ends: &[char]) -> Option<(String, &'t str)> {
    let text = text.trim_start();
    let (word, rest) = if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        (strings.next()?.ok()?, &text[strings.byte_offset()..])
    } else if let Some(quoted) = text.strip_prefix('\'') {
        let (word, rest) = quoted.split_once('\'')?;
        (word.to_owned(), rest)
    } else {
        let (word, rest) = text.split_at(text.find(ends)?);
        (word.trim_end().to_owned(), rest)
    };
    Some((word, rest.trim_start()))
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.slug, self.path)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = ROOTS.iter().find(|row| row.1 == self.root);
        out.write_str(root.map_or("", |row| row.0))?;
        for (position, step) in self.steps.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Match(selector) => write!(out, "{selector}")?,
                Step::Key(key) if is_odd(key) => write!(out, "[{}]", Value::from(key.as_str()))?,
                Step::Key(key) if position == 0 && root.is_none() => out.write_str(key)?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}

fn is_odd(key: &str) -> bool {
    key.is_empty() || key.trim() != key || name_length(key) < key.len()
}
