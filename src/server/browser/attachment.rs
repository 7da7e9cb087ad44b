//! Serves the images and PDFs of the nodes folder, at the paths that its pages link to.

use std::io::Read;
use std::os::unix::fs::MetadataExt;

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};

use super::reader::Reader;
use crate::error::{ErrorKind, Result};
use crate::runtime::Runtime;
use crate::server::Server;
use crate::server::request::Request;
use crate::server::response::{self, Response, with_header};

/// An SVG that is opened by itself is a document, which must neither run script nor load anything.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:";

impl Server {
    /// A reader without the full token names, as `page`, the node that links to the file.
    pub(super) async fn attachment(
        &self,
        request: &Request<'_>,
        media_type: &'static str,
    ) -> Result<Response> {
        let (path, rights) = (request.slug.to_owned(), request.rights);
        let page = request.lenient_query().remove("page").unwrap_or_default();
        let open = move |runtime: &Runtime| {
            let (reader, page) = (Reader::with(rights), page.to_text());
            let is_linked = || {
                let node = reader
                    .on(&page, runtime)
                    .and_then(|_| runtime.node(&page).ok());
                node.is_some_and(|node| node.open_attachments().contains(&path))
            };
            if reader != Reader::Owner && !is_linked() {
                return Err(rights.refusal());
            }
            let file = runtime.open_attachment(&path);
            let found = file.and_then(|file| Some((file.metadata().ok()?, file)));
            found.ok_or_else(|| ErrorKind::NotFound.because(format!("there is no file `{path}`")))
        };
        let (about, file) = self.runtime.off_thread(open).await?;
        let (size, media_type) = (about.len(), HeaderValue::from_static(media_type));
        let tag = format!("\"{size:x}-{:x}.{:x}\"", about.mtime(), about.mtime_nsec());
        let mut reply = response::with_type(media_type, "");
        if request
            .header(header::IF_NONE_MATCH)
            .is_some_and(|tags| tags.contains(&tag))
        {
            *reply.status_mut() = StatusCode::NOT_MODIFIED;
        } else {
            reply = response::with_file(reply, file.take(size));
        }
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "private, no-cache"),
            (header::ETAG, &tag),
        ];
        let add = |reply, (name, text)| with_header(reply, name, text);
        Ok(headers.into_iter().fold(reply, add))
    }
}
