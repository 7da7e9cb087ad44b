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

use super::activity::Activity;
use super::{Server, response};
use crate::system::batches::{is_only_thread, let_others_go_first, when_woken};

/// After a stop, how long a client gets to finish sending a request or reading a reply.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
const WATCHERS_TIME_TO_LEAVE: Duration = Duration::from_millis(40);

/// The most that a request's line and headers may take.
const LARGEST_HEAD: usize = 256 * 1024;

/// Plain or encrypted. One type for both keeps one copy of hyper's code, which is then inlined.
pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) async fn serve(
    server: &Server,
    socket: TcpStream,
    activity: Arc<Activity>,
    mut stopping: watch::Receiver<()>,
) {
    let _best_effort = socket.set_nodelay(true);
    let stream = tokio::select! {
        biased;
        stream = Box::pin(open(server, socket)) => stream,
        _ = stopping.changed() => None,
    };
    let Some(mut stream) = stream else { return };
    let has_ended = serve_http(server, &mut *stream, &activity, &mut stopping).await;
    if has_ended && activity.has_unread.load(Relaxed) {
        let patience = server.runtime.limits().idle_timeout;
        tokio::select! {
            _ = Box::pin(timeout(patience, drain(stream))) => {}
            _ = stopping.changed() => {}
        }
    }
}

/// Closing with unread bytes resets the connection, and a client that is still sending its body,
/// as a proxy is, then never sees the reply.
async fn drain(mut stream: Box<dyn Stream>) {
    let mut ignored = [0; 16 * 1024];
    while let Ok(Ok(1..)) = timeout(TIME_TO_LEAVE, stream.read(&mut ignored)).await {}
}

/// Makes the TLS handshake, if there is one.
async fn open(server: &Server, socket: TcpStream) -> Option<Box<dyn Stream>> {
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

/// False if the connection was cut short.
async fn serve_http(
    server: &Server,
    stream: &mut (dyn Stream + 'static),
    activity: &Arc<Activity>,
    stopping: &mut watch::Receiver<()>,
) -> bool {
    let is_only_thread = is_only_thread();
    let service = service_fn(move |request| async move {
        let_others_go_first(is_only_thread).await;
        let response = server.respond(request, activity).await;
        let response = response::in_pieces(response).map(|body| activity.send(body));
        let_others_go_first(is_only_thread).await;
        Ok::<_, Infallible>(response)
    });
    let mut connection = pin!(
        http1::Builder::new()
            // A call goes on to its end even if its caller hangs up, as a webhook's sender may.
            .half_close(true)
            // A small reply leaves in one plain `send`, which is quicker than a vectored write.
            .writev(false)
            .keep_alive(!activity.is_surplus)
            .max_buf_size(LARGEST_HEAD)
            .header_read_timeout(None)
            .serve_connection(TokioIo::new(stream), service)
    );
    let is_stopping = async {
        tokio::select! {
            () = activity.stalled(server.runtime.limits().idle_timeout, true) => false,
            () = activity.is_in_the_way() => false,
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
    let _first_time = activity.stop.set(());
    let time_to_leave = match activity.is_watching.load(Relaxed) {
        true => WATCHERS_TIME_TO_LEAVE,
        false => TIME_TO_LEAVE,
    };
    tokio::select! {
        _ = connection => {}
        () = activity.stalled(time_to_leave, false) => {}
    }
    false
}
