//! What all engines of one runtime share.

use super::State;
use crate::limits::Limits;
use crate::system::{Permissions, http};

pub(crate) struct Services {
    pub limits: Limits,
    pub permissions: Permissions,
    pub state: State,
    /// The folder that Python fences can import from. A plan has none.
    pub python_library: Option<String>,
    pub http: http::Client,
    pub database: std::sync::Arc<crate::database::Database>,
}

impl Services {
    pub fn new(limits: Limits, permissions: Permissions) -> Self {
        Self {
            database: Default::default(),
            python_library: None,
            state: State::new(limits.state_size),
            http: http::Client::new(&limits, permissions.clone()),
            limits,
            permissions,
        }
    }
}
