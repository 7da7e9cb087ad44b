//! A reply's body, which is handed to hyper in pieces.
//!
//! hyper copies each piece in behind the head, so that a small reply leaves in one `send`: that is
//! quicker than a vectored write. A connection keeps that buffer, so a large reply pauses between its
//! pieces for hyper to send them. For a slow reader, hyper stops taking them at its `max_buf_size`.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

const PIECE: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Body {
    rest: Bytes,
    is_due_to_pause: bool,
}

impl Body {
    pub fn new(rest: Bytes) -> Self {
        Self {
            rest,
            is_due_to_pause: false,
        }
    }

    pub fn len(&self) -> usize {
        self.rest.len()
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if std::mem::take(&mut self.is_due_to_pause) {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        let piece = match self.len() {
            0 => return Poll::Ready(None),
            1..=PIECE => std::mem::take(&mut self.rest),
            _ => self.rest.split_to(PIECE),
        };
        self.is_due_to_pause = !self.rest.is_empty();
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len() as u64)
    }
}
