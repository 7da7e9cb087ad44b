//! How much of a node is worked out before it is shown.

use std::str::FromStr;

use crate::error::{Error, ErrorKind};
use crate::node::Path;

/// Each level adds one thing to the level before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// The text as it is stored.
    Raw,
    /// `${slug:path}` is replaced.
    Substituted,
    /// `{{include:slug}}` is replaced.
    Interpolated,
    /// Runnable fences are replaced by their data.
    Data,
    /// The data is presented.
    #[default]
    Rendered,
}

/// Each level with its name and its other name, in the order of their declaration.
const NAMES: [(Level, &str, &str); 5] = [
    (Level::Raw, "raw", "seed"),
    (Level::Substituted, "substituted", "sprout"),
    (Level::Interpolated, "interpolated", "stalk"),
    (Level::Data, "data", "data"),
    (Level::Rendered, "rendered", "clouds"),
];

impl Level {
    /// The level of a peek or a poke that names none. `.content` is the file's own text, so that
    /// what is read there can be written back.
    pub(crate) fn default_for(path: &Path) -> Self {
        match path.is_content() {
            true => Self::Raw,
            false => Self::default(),
        }
    }

    /// The name that options and `context.mode` use.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_text = |name: &str| name.eq_ignore_ascii_case(text);
        let found = NAMES.iter().find(|row| is_text(row.1) || is_text(row.2));
        found.map(|row| row.0).ok_or_else(|| {
            let names = NAMES.map(|row| row.1);
            ErrorKind::BadRequest
                .because(format!("`{text}` is not a level: use {}", names.join(", ")))
                .suggest(text, names)
        })
    }
}
