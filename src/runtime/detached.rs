//! Runtimes that have no nodes folder, for running a plan.

use super::{Given, Level, Options, Runtime, scope::Session};
use crate::error::{ErrorKind, Result};
use crate::folder::{Bundle, Store};
use crate::limits::Limits;
use crate::node::Node;
use crate::value::Map;

/// Options without their folder and without the nodes' own credentials. All that can be made of
/// them is a runtime over a bundle.
#[derive(Clone)]
pub(crate) struct Detached(Options);

impl Options {
    pub(crate) fn detach(mut self) -> Detached {
        {
            self.database = Some(self.database_in(self.data.clone()));
        }
        self.nodes.clear();
        self.policy = Default::default();
        Detached(self)
    }
}

impl Detached {
    pub fn over(&self, bundle: Bundle) -> Runtime {
        Runtime::over(Store::Bundle(bundle), self.0.clone())
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub fn limits_mut(&mut self) -> &mut Limits {
        &mut self.0.limits
    }
}

impl Runtime {
    /// The `config` that a call would give a fence, for one that runs on another machine.
    pub(crate) async fn config_for(&self, slug: &str, mut given: Given) -> Result<Map> {
        let count = given.len();
        self.take_reserved(&mut given)?;
        if given.len() < count {
            let message = "options and middleware blocks don't apply to a fence that runs over SSH";
            return Err(ErrorKind::BadRequest.because(message));
        }
        let (node, session) = (self.node(slug)?, Session::new(self));
        let registers = self.registers(&node, given, session.scope(Level::Rendered));
        registers.await.map_err(|error| session.fail(error))
    }

    /// Refuses the parameters that a call would, as far as that can be told without running anything.
    pub(crate) fn check_parameters(&self, node: &Node, mut given: Given) -> Result<()> {
        self.take_reserved(&mut given)?;
        let config = node.config().map_err(|error| error.in_node(node.slug()))?;
        node.bind(config.value, given).map(drop)
    }
}
