//! Opens the TCP connection for a request: to its host, to a proxy, or through a proxy's tunnel.

use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::proxy::proxy_for;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(super) type Socket = TokioIo<TcpStream>;

#[derive(Clone)]
pub(super) struct Connector;

impl Service<Uri> for Connector {
    type Response = Socket;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Socket, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(connect(target))
    }
}

async fn connect(target: Uri) -> Result<Socket, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    Ok(match proxy_for(&target)? {
        None => tcp.call(target).await?,
        Some(proxy) if target.scheme_str() == Some("https") => {
            let login = proxy.basic_auth().cloned();
            let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            let mut tunnel = login.into_iter().fold(tunnel, Tunnel::with_auth);
            tunnel.call(target).await?
        }
        Some(proxy) => tcp.call(proxy.uri().clone()).await?,
    })
}
