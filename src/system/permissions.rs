//! What the operator lets sandboxed fences reach.

use std::path::{Component, Path, PathBuf};

use crate::error::{ErrorKind, Result};

/// The files, variables and hosts named by `--allow-read`, `--allow-env` and `--allow-net`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Permissions {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Empty means every host.
    pub hosts: Vec<String>,
}

impl Permissions {
    /// The real path, with links followed, if it lies under an allowed one.
    pub fn readable(&self, path: &Path) -> Result<PathBuf> {
        let mut roots = self.paths.iter().filter_map(|root| resolve(root));
        resolve(path)
            .filter(|real| roots.any(|root| real.starts_with(root)))
            .ok_or_else(|| {
                let message = format!("reading `{}` needs --allow-read", path.display());
                let refusal = ErrorKind::Forbidden.because(message);
                match path.is_relative() && !self.paths.is_empty() {
                    true => refusal.with_hint("the path counts from the working directory"),
                    false => refusal,
                }
            })
    }

    /// An allowed variable's value, or `None` if it isn't set.
    pub fn variable(&self, name: &str) -> Result<Option<String>> {
        if !self.variables.iter().any(|allowed| allowed == name) {
            let message = format!("reading the variable `{name}` needs --allow-env {name}");
            return Err(ErrorKind::Forbidden.because(message));
        }
        Ok(std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// Refuses a host, as a URL writes it, that is named neither alone nor with this port.
    pub fn check_host(&self, host: &str, port: u16) -> Result<()> {
        if self.hosts.is_empty() {
            return Ok(());
        }
        let bare = host.trim_matches(['[', ']']);
        let spellings = [host, bare, &format!("{host}:{port}")];
        let names_it = |allowed: &String| {
            spellings
                .iter()
                .any(|name| name.eq_ignore_ascii_case(allowed))
        };
        if self.hosts.iter().any(names_it) {
            return Ok(());
        }
        Err(ErrorKind::Forbidden.because(format!("a request to `{host}` needs --allow-net {bare}")))
    }
}

/// Follows links as far as the path exists, so that a missing file is judged by its folder and a
/// refusal never tells whether a file is there.
fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let (real, missing) = path
        .ancestors()
        .find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)))?;
    let plain = |part: Component<'_>| matches!(part, Component::Normal(_));
    missing
        .components()
        .all(plain)
        .then(|| real.components().chain(missing.components()).collect())
}
