//! A server with no socket, for a suite's `mock.request`.

use std::net::Ipv4Addr;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join};
use tokio::sync::watch;

use super::connection_state::ConnectionState;
use super::{Keys, Plans, Server, connection};
use crate::error::Result;
use crate::runtime::{Options, Routes, Runtime};
use crate::system::{Permissions, http};

/// Answers one request as a server with no token would. It goes through a pipe, so that it is read
/// and answered by the very code that serves a socket.
pub(crate) fn serve_in_memory(
    runtime: Runtime,
    request: http::Request,
) -> BoxFuture<'static, Result<http::Response>> {
    Box::pin(async move {
        let client = http::Client::new(runtime.limits(), Permissions::default());
        let routes = Routes::of(&runtime.catalogue().summaries(), super::check_node_path);
        let plans = Plans::new(Options::new("").detach(), None, Arc::default());
        let server = Arc::new(Server::new(runtime, plans, Keys::none(), None, 80));
        server.routes.replace(routes);

        let (near_end, mut far_end) = tokio::io::duplex(usize::MAX);
        let serving = async move {
            let state = ConnectionState::new(Ipv4Addr::LOCALHOST.into(), false);
            let (_never_stops, mut stopping) = watch::channel(());
            connection::serve_http(&server, &mut far_end, &state, &mut stopping).await;
            drop(far_end);
            state.await_adopted_calls().await;
        };
        join(client.send_over(near_end, request), serving).await.0
    })
}
