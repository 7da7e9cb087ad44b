//! Notices that the reader of a streamed reply has gone, without waiting for a write to fail.

use std::io;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::connection::Stream;
use super::connection_state::ConnectionState;

/// hyper is told not to read while it answers, so that a call outlives its caller. While a fence
/// streams its reply, this reads in hyper's place, and fails the connection at the end of the input.
pub(super) struct HangupWatcher<'a> {
    stream: &'a mut dyn Stream,
    state: &'a ConnectionState,
    /// The first byte of the next request, if looking for the end has read one.
    read_ahead: Option<u8>,
}

impl<'a> HangupWatcher<'a> {
    pub fn new(stream: &'a mut dyn Stream, state: &'a ConnectionState) -> Self {
        Self {
            stream,
            state,
            read_ahead: None,
        }
    }
}

impl AsyncRead for HangupWatcher<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.read_ahead.take_if(|_| buffer.remaining() > 0) {
            Some(byte) => buffer.put_slice(&[byte]),
            None => return Pin::new(&mut *self.stream).poll_read(task, buffer),
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for HangupWatcher<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(task, bytes)
    }

    /// hyper flushes each time that its task is woken, which the read below arranges for a hang-up.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.state.is_streaming.load(Relaxed) && self.read_ahead.is_none() {
            let mut byte = [0];
            let mut buffer = ReadBuf::new(&mut byte);
            if Pin::new(&mut *self.stream)
                .poll_read(task, &mut buffer)?
                .is_ready()
            {
                let byte = buffer.filled().first().ok_or(io::ErrorKind::BrokenPipe)?;
                self.read_ahead = Some(*byte);
            }
        }
        Pin::new(&mut *self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(task)
    }
}
