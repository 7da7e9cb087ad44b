//! The two cargo features, `plans` and `nats`.
//!
//! `nats` brings a crate, so the modules that name it are left out with `cfg`. `plans` needs no
//! gate: every way into it calls [`require_plans`] first, and the optimiser drops what follows.

use crate::error::{Error, ErrorKind, Result};

#[inline]
pub(crate) fn require_plans() -> Result<()> {
    match cfg!(feature = "plans") {
        true => Ok(()),
        false => Err(missing("plans")),
    }
}

/// The error for a feature that this build lacks.
pub(crate) fn missing(feature: &str) -> Error {
    let message = format!("this build of moonfence lacks the `{feature}` feature");
    let hint = format!("build it with `--features {feature}`");
    ErrorKind::Unavailable.because(message).with_hint(hint)
}
