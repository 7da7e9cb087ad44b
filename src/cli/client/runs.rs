//! What `moonfence runs` asks. Each method gives the reply of the HTTP API.

use std::time::Duration;

use super::Client;
use super::remote::json_of;
use crate::database::runs::history::Filter;
use crate::error::Result;
use crate::value::{Map, Value};

impl Client {
    pub async fn runs(&self, texts: [Option<String>; 4]) -> Result<Value> {
        match self {
            Self::Local(runtime) => {
                let runs = runtime.runs().list(Filter::read(texts)?).await?;
                Ok(map! {"runs" => runs}.into())
            }
            Self::Remote(server) => server.list("runs", Filter::KEYS, &texts).await,
        }
    }

    pub async fn run(&self, id: &str, wait: Duration) -> Result<Value> {
        match self {
            Self::Local(runtime) => runtime.runs().get(id, wait).await.map(reply),
            Self::Remote(server) => {
                let wait = wait.as_secs_f64().to_string();
                json_of(&server.send("runs", id, &[("wait", &wait)], None).await?)
            }
        }
    }

    pub async fn cancel_run(&self, id: &str) -> Result<Value> {
        match self {
            Self::Local(runtime) => runtime.runs().cancel(id).await.map(reply),
            Self::Remote(server) => server.post("runs", &format!("{id}/cancel")).await,
        }
    }

    pub async fn retry_run(&self, id: &str) -> Result<Value> {
        match self {
            Self::Local(runtime) => runtime.runs().retry(id).await.map(reply),
            Self::Remote(server) => server.post("runs", &format!("{id}/retry")).await,
        }
    }

    pub async fn retry_failed(&self, slug: &str) -> Result<Value> {
        match self {
            Self::Local(runtime) => {
                let count = runtime.runs().retry_failed(slug).await?;
                Ok(map! {"retried" => count as i64}.into())
            }
            Self::Remote(server) => server.post("retry-failed", slug).await,
        }
    }
}

fn reply(run: Map) -> Value {
    map! {"run" => run}.into()
}
