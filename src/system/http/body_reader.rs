//! Reads the body of a reply as it arrives, for `stream = true`.

use std::io::Write;
use std::mem::take;

use bytes::Bytes;
use encoding_rs::{Decoder, Encoding, UTF_8};
use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::body::Body;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use tokio::time::{Instant, timeout_at};

use super::{ReplyBody, RequestName, Response, gzip};
use crate::budget::Intake;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::describe_size;

/// A chunk is copied several times on its way through a fence. One this small stays in the
/// processor's cache, and the allocator reuses its memory instead of asking the system for more.
/// With its framing, it also fits one TCP segment when it is passed on.
const CHUNK: usize = 63 * 1024;

/// It asks the network for more only when it has handed over all that it holds, so a slow fence
/// slows the sender. Dropping it closes the connection.
pub(crate) struct BodyReader {
    incoming: Option<ReplyBody>,
    gzip_decoder: Option<MultiGzDecoder<Vec<u8>>>,
    /// What has come, and is still to be unpacked.
    received: Bytes,
    ready: Bytes,
    /// The reply's head, until the first line has settled the text's encoding.
    head: Option<Response>,
    /// Turns the body into UTF-8, once the first line has shown that it is in another encoding.
    transcoder: Option<Decoder>,
    request: RequestName,
    /// The most bytes of a chunk or a line.
    limit: usize,
    /// When the request's own timeout ends.
    deadline: Option<Instant>,
}

impl BodyReader {
    /// Takes over the reply's body, which is `incoming` unless it has been read already.
    pub(super) fn new(
        reply: &mut Response,
        incoming: Option<ReplyBody>,
        request: RequestName,
        limit: usize,
        deadline: Option<Instant>,
    ) -> Self {
        let incoming = incoming.filter(|body| !body.is_end_stream());
        let is_packed = incoming.is_some() && gzip::is_declared(reply);
        if is_packed {
            reply.headers.remove(CONTENT_ENCODING);
            reply.headers.remove(CONTENT_LENGTH);
        }
        Self {
            incoming,
            gzip_decoder: is_packed.then(|| MultiGzDecoder::new(Vec::new())),
            received: Bytes::new(),
            ready: take(&mut reply.body),
            head: Some(reply.clone()),
            transcoder: None,
            request,
            limit,
            deadline,
        }
    }

    /// Whatever has come, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let has_more = self.fill().await?;
        Ok(has_more.then(|| self.take_ready().into()))
    }

    /// One or more whole lines in UTF-8 with their line ends, or `None` at the end. The last may have
    /// no line end.
    pub async fn lines(&mut self, mut intake: Intake) -> Result<Option<Vec<u8>>> {
        if let Some(mut start) = self.head.take() {
            // The first line holds any byte order mark or XML declaration whole.
            start.body = (self.whole_lines(&mut intake).await?.unwrap_or_default()).into();
            let (encoding, bom_length) =
                Encoding::for_bom(&start.body).unwrap_or_else(|| (start.declared_encoding(), 0));
            self.transcoder =
                (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
            self.make_ready(
                [&start.body[bom_length..], &self.ready].concat().into(),
                false,
            );
        }
        self.whole_lines(&mut intake).await
    }

    async fn whole_lines(&mut self, intake: &mut Intake) -> Result<Option<Vec<u8>>> {
        let mut lines = Vec::new();
        while self.fill().await? {
            let first_end = memchr::memchr(b'\n', &self.ready);
            if lines.len() + first_end.unwrap_or(self.ready.len()) > self.limit {
                let why = format!("a line of the reply is over {}", describe_size(self.limit));
                let error = self.error(ErrorKind::Limit, &why);
                return Err(error.with_hint("read it with `chunks()`, or raise --max-output"));
            }
            // No more than the limit is taken, so that no later line can be over it unseen.
            let within = &self.ready[..self.ready.len().min(self.limit.saturating_add(1))];
            let last_end = memchr::memrchr(b'\n', within);
            let length = last_end.map_or(within.len(), |at| at + 1);
            intake.expect(lines.len() + length).await?;
            lines.extend_from_slice(&self.ready.split_to(length));
            if last_end.is_some() {
                break;
            }
        }
        Ok(Some(lines).filter(|lines| !lines.is_empty()))
    }

    fn take_ready(&mut self) -> Bytes {
        self.ready
            .split_to(self.ready.len().min(self.limit).min(CHUNK))
    }

    /// Waits until some bytes are ready. False at the end.
    async fn fill(&mut self) -> Result<bool> {
        while self.ready.is_empty() {
            let has_ended = self.received.is_empty() && !self.receive().await?;
            let unpacked = match (&mut self.gzip_decoder, has_ended) {
                (None, true) => {
                    self.make_ready(Bytes::new(), true);
                    self.transcoder = None;
                    return Ok(!self.ready.is_empty());
                }
                (None, false) => Ok(take(&mut self.received)),
                (Some(decoder), true) => {
                    let rest = decoder
                        .try_finish()
                        .map(|()| take(decoder.get_mut()).into());
                    self.gzip_decoder = None;
                    rest
                }
                (Some(decoder), false) => {
                    let stride = self.received.len().min(gzip::STRIDE);
                    (decoder.write_all(&self.received.split_to(stride)))
                        .and_then(|()| decoder.flush())
                        .map(|()| take(decoder.get_mut()).into())
                }
            };
            let unpacked = unpacked.map_err(|why| {
                let why = format!("its gzip can't be unpacked: {why}");
                self.error(ErrorKind::FenceError, &why)
            })?;
            self.make_ready(unpacked, false);
        }
        Ok(true)
    }

    fn make_ready(&mut self, bytes: Bytes, are_last: bool) {
        self.ready = match &mut self.transcoder {
            None => bytes,
            Some(transcoder) => {
                let room = transcoder.max_utf8_buffer_length(bytes.len());
                let mut text = String::with_capacity(room.unwrap_or_default());
                let _all_fits = transcoder.decode_to_string(&bytes, &mut text, are_last);
                text.into()
            }
        };
    }

    async fn receive(&mut self) -> Result<bool> {
        let Some(incoming) = &mut self.incoming else {
            return Ok(false);
        };
        let frame = match self.deadline {
            Some(deadline) => timeout_at(deadline, incoming.frame()).await,
            None => Ok(incoming.frame().await),
        };
        match frame {
            Ok(Some(Ok(frame))) => self.received = frame.into_data().unwrap_or_default(),
            Ok(None) => self.incoming = None,
            Ok(Some(Err(why))) => {
                let why = format!("the reply was cut short: {why}");
                return Err(self.error(ErrorKind::FenceError, &why));
            }
            Err(_) => {
                let why = "the reply didn't end within its timeout";
                return Err(self.error(ErrorKind::Timeout, why));
            }
        }
        Ok(self.incoming.is_some())
    }

    fn error(&self, kind: ErrorKind, why: &str) -> Error {
        self.request.explain(kind.because(why))
    }
}
