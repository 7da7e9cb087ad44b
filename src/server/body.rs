//! A reply's body, which is handed to hyper in pieces.
//!
//! hyper copies each piece in behind the head, so that a small reply leaves in one `send`: that is
//! quicker than a vectored write. A connection keeps that buffer, which one large piece would swell.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

const PIECE: usize = 32 * 1024;

/// What is still to be sent.
#[derive(Default)]
pub(super) struct Body(pub Bytes);

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = match self.0.len() {
            0 => return Poll::Ready(None),
            1..=PIECE => std::mem::take(&mut self.0),
            _ => self.0.split_to(PIECE),
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}
