//! Serves one connection, and closes it when it is slow or idle.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use super::connection_state::ConnectionState;
use super::hangup::HangupWatcher;
use super::{Server, response};
use crate::system::batches::{is_only_thread, let_others_go_first, when_woken};

/// At a shutdown, how long a client gets to finish sending a request or reading a reply.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// At a shutdown, how long an event stream gets, which has nothing left to finish.
const STREAM_GRACE_PERIOD: Duration = Duration::from_millis(40);

/// The most that a request's line and headers may take.
const MAX_HEAD_SIZE: usize = 256 * 1024;

/// A connection's socket, with or without TLS.
pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) async fn serve(
    server: &Arc<Server>,
    mut socket: TcpStream,
    state: Arc<ConnectionState>,
    mut stopping: watch::Receiver<()>,
) {
    let _best_effort = socket.set_nodelay(true);
    serve_socket(server, &mut socket, &state, &mut stopping).await;
    if state.is_streaming.load(Relaxed) && state.is_http_10.load(Relaxed) {
        // Such a reply ends where its connection does, so only a reset shows that it was cut short.
        let _best_effort = socket.set_zero_linger();
    }
    drop(socket);
    state.await_adopted_calls().await;
}

async fn serve_socket(
    server: &Arc<Server>,
    socket: &mut TcpStream,
    state: &Arc<ConnectionState>,
    stopping: &mut watch::Receiver<()>,
) {
    let stream = tokio::select! {
        biased;
        stream = Box::pin(open(server, socket)) => stream,
        _ = stopping.changed() => None,
    };
    let Some(mut stream) = stream else { return };
    let has_ended = serve_http(server, &mut *stream, state, stopping).await;
    if has_ended && state.has_unread_body.load(Relaxed) {
        let idle_timeout = server.runtime.limits().idle_timeout;
        tokio::select! {
            _ = Box::pin(timeout(idle_timeout, drain(stream))) => {}
            _ = stopping.changed() => {}
        }
    }
}

/// Reads and discards the rest of a refused body. Closing a socket with unread bytes resets the
/// connection, and a client that is still sending, such as a proxy, would never see the reply.
async fn drain(mut stream: Box<dyn Stream + '_>) {
    let mut ignored = [0; 16 * 1024];
    while let Ok(Ok(1..)) = timeout(GRACE_PERIOD, stream.read(&mut ignored)).await {}
}

/// Makes the TLS handshake, if there is one.
async fn open<'a>(server: &Server, socket: &'a mut TcpStream) -> Option<Box<dyn Stream + 'a>> {
    let Some(tls) = &server.tls else {
        return Some(Box::new(socket));
    };
    match timeout(server.runtime.limits().idle_timeout, tls.accept(socket)).await {
        Ok(Ok(stream)) => return Some(stream),
        Ok(Err(why)) => tracing::debug!("a TLS handshake failed: {why}"),
        Err(_) => tracing::debug!("a TLS handshake timed out"),
    }
    None
}

/// Serves requests until the connection ends. False if a timeout or a shutdown ended it.
pub(super) async fn serve_http(
    server: &Arc<Server>,
    stream: &mut dyn Stream,
    state: &Arc<ConnectionState>,
    stopping: &mut watch::Receiver<()>,
) -> bool {
    let is_only_thread = is_only_thread();
    let service = service_fn(move |request| async move {
        let_others_go_first(is_only_thread).await;
        let response = server.respond(request, state).await;
        let response = response::in_pieces(response).map(|body| state.send(body));
        let_others_go_first(is_only_thread).await;
        Ok::<_, Infallible>(response)
    });
    let mut connection = pin!(
        http1::Builder::new()
            // A call goes on to its end even if its caller hangs up, as a webhook's sender may.
            .half_close(true)
            // A small reply leaves in one plain `send`, which is quicker than a vectored write.
            .writev(false)
            .keep_alive(!state.is_over_limit)
            .max_buf_size(MAX_HEAD_SIZE)
            .header_read_timeout(None)
            .serve_connection(TokioIo::new(HangupWatcher::new(stream, state)), service)
    );
    let is_stopping = async {
        tokio::select! {
            () = state.stalled(server.runtime.limits().idle_timeout, true) => false,
            () = state.stalled_with_memory() => false,
            _ = stopping.changed() => true,
        }
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return true,
        is_stopping = when_woken(Box::pin(is_stopping)) => match is_stopping {
            true => connection.as_mut().graceful_shutdown(),
            false => return false,
        },
    }
    let _first_time = state.stop.set(());
    let grace_period = match state.is_watching.load(Relaxed) {
        true => STREAM_GRACE_PERIOD,
        false => GRACE_PERIOD,
    };
    tokio::select! {
        _ = connection => {}
        () = state.stalled(grace_period, false) => {}
    }
    false
}
