//! A file of code that fences share.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use super::check_slug;
use crate::error::{ErrorKind, Result};

/// One version of a Lua module.
pub(crate) struct Module {
    /// Equal for equal file and text: the key under which compiled code is kept.
    pub id: u64,
    /// Its path in the nodes folder.
    pub file: String,
    pub text: String,
}

impl Module {
    pub fn new(file: String, text: String) -> Arc<Self> {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let id = KEYS.hash_one((&file, &text));
        Arc::new(Self { id, file, text })
    }

    /// The name of the module in a file, whose path may lack its folder or its extension.
    pub fn name_of(file: &str) -> String {
        let stem = file.strip_suffix(".lua").unwrap_or(file);
        stem.strip_prefix("lib/").unwrap_or(stem).replace('/', ".")
    }

    /// Where `require` looks for a name.
    pub fn file_of(name: &str) -> Result<String> {
        let stem = format!("lib/{}", name.replace('.', "/"));
        check_slug(&stem)
            .map_err(|_| ErrorKind::BadRequest.because(format!("`{name}` is not a module name")))?;
        Ok(stem + ".lua")
    }
}
