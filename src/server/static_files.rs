//! The files of `--static`.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};

use super::request::Request;
use super::response::{self, Response, with_header};
use super::{Server, base_path, files};
use crate::error::{ErrorKind, Result};

const INDEX: &str = "index.html";

impl Server {
    pub(super) async fn static_file(&self, request: &Request<'_>) -> Result<Response> {
        let uri = &request.head.uri;
        let absent = || ErrorKind::NotFound.because(format!("there is no file `{}`", uri.path()));
        let Some(root) = &self.static_folder else {
            return Err(absent().with_hint("this server was started without --static"));
        };
        let name = match uri.path().ends_with('/') {
            true => &[request.slug, INDEX].concat(),
            false => request.slug,
        };
        let failed = |why: io::Error| ErrorKind::Io.because(format!("can't read `{name}`: {why}"));
        let file = open(root, name).map_err(failed)?.ok_or_else(absent)?;
        let about = file.metadata().map_err(failed)?;
        if about.is_dir() && !uri.path().ends_with('/') {
            // Without the last slash, relative links in the folder's index would miss the folder.
            let query = uri.query().map_or(String::new(), |it| format!("?{it}"));
            let moved = response::empty(StatusCode::MOVED_PERMANENTLY);
            return Ok(with_header(
                moved,
                header::LOCATION,
                &base_path::public(format_args!("{}/{query}", uri.path())),
            ));
        }
        if !about.is_file() {
            return Err(absent());
        }
        let mut response = files::reply(request, file, &about).map_err(failed)?;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, media_type(name));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        Ok(response)
    }
}

/// `None` for what is absent, hidden or outside, by its name or by where its links lead.
fn open(root: &Path, name: &str) -> io::Result<Option<File>> {
    let is_hidden = |part: &[u8]| part.starts_with(b".");
    let parts = || name.split_terminator('/');
    if parts().any(|part| part.is_empty() || is_hidden(part.as_bytes())) {
        return Ok(None);
    }
    let open = |path: &Path, flags| {
        // Opening a pipe would otherwise wait for ever.
        let flags = flags | libc::O_NONBLOCK;
        File::options().read(true).custom_flags(flags).open(path)
    };
    let path = root.join(name);
    let mut folders = path
        .ancestors()
        .skip(1)
        .take(parts().count().saturating_sub(1));
    if !folders.any(Path::is_symlink)
        && let Ok(file) = open(&path, libc::O_NOFOLLOW)
    {
        return Ok(Some(file));
    }
    let (Ok(real), Ok(root)) = (fs::canonicalize(path), fs::canonicalize(root)) else {
        return Ok(None);
    };
    let is_shown = |inside: &Path| !inside.iter().any(|it| is_hidden(it.as_encoded_bytes()));
    let is_served = real.strip_prefix(root).is_ok_and(is_shown);
    is_served.then(|| open(&real, 0)).transpose()
}

fn media_type(name: &str) -> HeaderValue {
    let guess = mime_guess::from_path(name).first_raw();
    match guess.unwrap_or("application/octet-stream") {
        text if text.starts_with("text/") => {
            (format!("{text}; charset=utf-8").try_into()).unwrap_or(HeaderValue::from_static(text))
        }
        other => HeaderValue::from_static(other),
    }
}

/// Refuses a static folder that overlaps one of `folders`, or holds one of `secrets`.
pub(crate) fn check_folder(
    root: &Path,
    folders: &[(&str, &Path)],
    secrets: &[&Path],
) -> Result<()> {
    let refuse = |why: String| {
        Err(ErrorKind::BadRequest.because(format!("--static {} {why}", root.display())))
    };
    if !root.is_dir() {
        return refuse("is not a folder".to_owned());
    }
    let real = real_path(root);
    for (name, folder) in folders {
        let other = real_path(folder);
        if other.starts_with(&real) || real.starts_with(&other) {
            return refuse(format!("overlaps the {name} folder, {}", folder.display()));
        }
    }
    match secrets.iter().find(|file| lies_in(file, root)) {
        Some(file) => refuse(format!("holds {}, which is secret", file.display())),
        None => Ok(()),
    }
}

/// Whether a file is in a folder, or is reached through a link that is.
pub(crate) fn lies_in(file: &Path, folder: &Path) -> bool {
    let (folder, named) = (
        real_path(folder),
        std::path::absolute(file).unwrap_or_default(),
    );
    (named.ancestors().take(2)).any(|path| real_path(path).starts_with(&folder))
}

/// With its links followed, as far as it exists yet.
fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let resolve = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    path.ancestors().find_map(resolve).unwrap_or_default()
}
