//! Runtimes that have no nodes folder, for running a plan.

use super::call::parameters::Reserved;
use super::{Level, Options, Parameters, Runtime, scope::RequestState};
use crate::error::{ErrorKind, Result};
use crate::folder::{Bundle, Store};
use crate::limits::Limits;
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
    pub fn over(&self, mut bundle: Bundle) -> Runtime {
        bundle.apply(&self.0.overrides);
        Runtime::over(Store::Bundle(bundle), self.0.clone())
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub fn limits_mut(&mut self) -> &mut Limits {
        &mut self.0.limits
    }
}

/// The `config` that a call would give a fence, for one that runs on another machine.
pub(crate) async fn config_for(
    runtime: &Runtime,
    slug: &str,
    mut given: Parameters,
) -> Result<Map> {
    let count = given.len();
    Reserved::take(&mut given, runtime.pipeline(), runtime.limits())?;
    if given.len() < count {
        let message = "options and middleware blocks don't apply to a fence that runs over SSH";
        return Err(ErrorKind::BadRequest.because(message));
    }
    let (node, request) = (runtime.store().node(slug)?, RequestState::new(runtime));
    let registers = request.scope(Level::Rendered).bind_registers(&node, given);
    registers.await.map_err(|error| request.fail(error))
}
