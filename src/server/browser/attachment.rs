//! Serves the images and PDFs of the nodes folder, at the paths that its pages link to.

use hyper::header;

use super::audience::files_opened_by;
use crate::error::{ErrorKind, Result};
use crate::rights::Right;
use crate::runtime::Runtime;
use crate::server::request::Request;
use crate::server::response::{Response, with_header};
use crate::server::{Server, files};

/// An SVG that is opened by itself is a document, which must neither run script nor load anything.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:";

impl Server {
    /// A reader who may not peek at the file names, as `page`, the node that links to it.
    pub(super) async fn attachment(
        &self,
        request: &Request<'_>,
        media_type: &'static str,
    ) -> Result<Response> {
        let (path, rights) = (request.slug.to_owned(), request.rights.clone());
        let page = request.lenient_query().remove("page").unwrap_or_default();
        let open = move |runtime: &Runtime| {
            let is_linked = || files_opened_by(&page.to_text(), &rights, runtime).contains(&path);
            if !rights.may(Right::Peek, &path) && !is_linked() {
                return Err(rights.refusal_of(Right::Peek, &path));
            }
            let file = runtime.store().open_attachment(&path);
            let found = file.and_then(|file| Some((file.metadata().ok()?, file)));
            found.ok_or_else(|| ErrorKind::NotFound.because(format!("there is no file `{path}`")))
        };
        let (about, file) = self.runtime.off_thread(open).await?;
        let unreadable =
            |why| ErrorKind::Io.because(format!("can't read `{}`: {why}", request.slug));
        let reply = files::reply(request, file, &about).map_err(unreadable)?;
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "private, no-cache"),
        ];
        let add = |reply, (name, text)| with_header(reply, name, text);
        Ok(headers.into_iter().fold(reply, add))
    }
}
