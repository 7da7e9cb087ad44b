//! Who a page is for.

use crate::runtime::Runtime;
use crate::server::access::Rights;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    Owner,
    /// Has the call token: sees what the public does, and may call.
    Staff,
    Public,
}

impl Audience {
    pub fn with(rights: Rights) -> Self {
        match rights {
            Rights::Full => Self::Owner,
            Rights::ListAndCall => Self::Staff,
            Rights::None => Self::Public,
        }
    }

    /// What this reader counts as on a node's page; `None` if that is closed to them.
    pub fn on(self, slug: &str, runtime: &Runtime) -> Option<Self> {
        if self == Self::Owner {
            return Some(self);
        }
        let node = runtime.store().find(slug).ok()??;
        let metadata = node.metadata().ok()?;
        match self {
            Self::Staff if metadata.call_page => Some(self),
            _ => metadata.public.then_some(Self::Public),
        }
    }
}
