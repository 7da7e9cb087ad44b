//! Leaves out the call of a cargo feature, and gives what a build without it answers. Modules and
//! fields that name an optional crate are left out with `cfg`.

use crate::error::{Error, ErrorKind};

/// The first expression in a build with the feature. Without it that is not compiled, so it may
/// name an optional crate, and what only it uses is not linked. In its place stands the second
/// expression, by default an `Err` that names the feature.
macro_rules! with_feature {
    ($feature:literal, $with:expr) => {
        with_feature!($feature, $with, Err($crate::features::missing($feature)))
    };
    ($feature:literal, $with:expr, $without:expr) => {{
        #[cfg(feature = $feature)]
        {
            $with
        }
        #[cfg(not(feature = $feature))]
        {
            $without
        }
    }};
}

/// The error for a feature that this build lacks.
#[allow(dead_code, reason = "a build with every feature lacks none")]
pub(crate) fn missing(feature: &str) -> Error {
    let message = format!("this build of moonfence lacks the `{feature}` feature");
    let hint = format!("build it with `--features {feature}`");
    ErrorKind::Unavailable.because(message).with_hint(hint)
}
