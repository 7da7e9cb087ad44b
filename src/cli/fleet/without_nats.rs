//! What the options for fleets answer in a build without the `nats` feature.

use std::sync::Arc;
use std::time::Duration;

use super::{BrokerFlags, SenderFlags};
use crate::cli::Settings;
use crate::error::Result;
use crate::features::missing;
use crate::plan::Plan;
use crate::plan::executor::{Location, Site};
use crate::runtime::Parameters;
use crate::value::Value;

impl BrokerFlags {
    pub async fn work(&self, _: String, _: usize, _: Duration, _: &Settings) -> Result<()> {
        Err(missing("nats"))
    }
}

impl SenderFlags {
    pub async fn location_for(
        &self,
        _: &Plan,
        _: Option<Arc<Site>>,
        _: &Settings,
    ) -> Result<Option<Arc<dyn Location>>> {
        match self.broker.nats {
            Some(_) => Err(missing("nats")),
            None => Ok(None),
        }
    }

    pub async fn call(&self, _: &str, _: &str, _: Parameters, _: &Settings) -> Result<Value> {
        Err(missing("nats"))
    }
}
