//! The client certificate that a request presents, and the authority that it trusts.

use std::path::Path;

use crate::error::{ErrorKind, Result};
use crate::limits::MIB;
use crate::system::Permissions;
use crate::value::{Map, Value};

/// The default presents none, and trusts the system's authorities.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    /// A certificate chain and its key, in PEM.
    pub(super) client: Option<(String, String)>,
    pub(super) authority: Option<Authority>,
}

/// Certificates in PEM, which take the place of the system's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Authority {
    Text(String),
    File(String),
}

impl Identity {
    /// From a `certificate` credential, and from the `ca` of that or of the target.
    pub fn of(credentials: &Map, target: &Map) -> Self {
        let text = |map: &Map, key| map.get(key).and_then(Value::as_str).map(str::to_owned);
        let authority = text(credentials, "ca").map(Authority::Text);
        Self {
            client: text(credentials, "cert")
                .and_then(|cert| Some((cert, text(credentials, "key")?))),
            authority: authority.or_else(|| text(target, "ca").map(Authority::File)),
        }
    }

    /// Trusts a request's own `ca`: PEM text, or the path of a file that fences may read.
    pub(super) fn trust(&mut self, ca: String, permissions: &Permissions) -> Result<()> {
        let pem = match ca.contains("-----BEGIN") {
            true => ca,
            false => read_pem(&permissions.readable(Path::new(&ca))?).map_err(|why| {
                ErrorKind::BadRequest.because(format!("can't use `{ca}` as a `ca`: {why}"))
            })?,
        };
        self.authority = Some(Authority::Text(pem));
        Ok(())
    }
}

fn read_pem(path: &Path) -> std::io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MIB as u64 {
        return Err(std::io::Error::other("it is not a file of at most 1 MiB"));
    }
    std::fs::read_to_string(path)
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Identity").finish_non_exhaustive()
    }
}
