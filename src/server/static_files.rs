//! The files of `--static`.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};

use super::Server;
use super::request::Request;
use super::response::{self, Body, Response, with_header};
use crate::error::{ErrorKind, Result};

const INDEX: &str = "index.html";

/// This much is read at once, on the request's own thread.
const SMALL: u64 = 64 * 1024;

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
            // Its page's relative links count from the slash.
            let query = uri.query().map_or(String::new(), |it| format!("?{it}"));
            let moved = response::empty(StatusCode::MOVED_PERMANENTLY);
            return Ok(with_header(
                moved,
                header::LOCATION,
                &format!("{}/{query}", uri.path()),
            ));
        }
        if !about.is_file() {
            return Err(absent());
        }
        // Some tools give every version of a file the same time of modification.
        let etag = format!(
            "\"{:x}-{:x}.{:x}\"",
            about.len(),
            about.ctime(),
            about.ctime_nsec()
        );
        let mut response = reply(request, file, about.len(), &etag).map_err(failed)?;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, media_type(name));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        headers.insert(header::ACCEPT_RANGES, HeaderValue::from_static("bytes"));
        headers.insert(
            header::X_CONTENT_TYPE_OPTIONS,
            HeaderValue::from_static("nosniff"),
        );
        Ok(with_header(response, header::ETAG, &etag))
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

fn reply(request: &Request<'_>, mut file: File, size: u64, etag: &str) -> io::Result<Response> {
    let is_known = |tags: String| tags == "*" || tags.contains(etag);
    if request.list(header::IF_NONE_MATCH).is_some_and(is_known) {
        return Ok(response::empty(StatusCode::NOT_MODIFIED));
    }
    let is_current = |_: &_| {
        request
            .header(header::IF_RANGE)
            .is_none_or(|tag| tag == etag)
    };
    let asked = request.header(header::RANGE).filter(is_current);
    let (mut response, length) = match asked.and_then(|text| read_range(&text, size)) {
        None => (response::empty(StatusCode::OK), size),
        Some(range) if range.is_empty() => {
            let refusal = response::empty(StatusCode::RANGE_NOT_SATISFIABLE);
            return Ok(with_header(
                refusal,
                header::CONTENT_RANGE,
                &format!("bytes */{size}"),
            ));
        }
        Some(Range { start, end }) => {
            file.seek(SeekFrom::Start(start))?;
            let (part, span) = (
                StatusCode::PARTIAL_CONTENT,
                format!("bytes {start}-{}/{size}", end - 1),
            );
            (
                with_header(response::empty(part), header::CONTENT_RANGE, &span),
                end - start,
            )
        }
    };
    if length > SMALL {
        return Ok(response::with_file(response, file.take(length)));
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes)?;
    *response.body_mut() = Body::Whole(bytes.into());
    Ok(response)
}

/// `None` for several ranges, or nonsense, which get the whole file. Empty if it is past the end.
fn read_range(text: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = text.strip_prefix("bytes=")?.trim().split_once('-')?;
    let number = |text: &str| text.parse::<u64>().ok();
    Some(match (first, last) {
        ("", count) => size.saturating_sub(number(count)?)..size,
        (first, "") => number(first)?..size,
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then_some(first..last.saturating_add(1).min(size))?
        }
    })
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

/// Refuses a folder that would give away one of these others, or one of these files.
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
    match secrets
        .iter()
        .find(|file| real_path(file).starts_with(&real))
    {
        Some(file) => refuse(format!("holds {}, which is secret", file.display())),
        None => Ok(()),
    }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::value::generate::config(512))]

        #[test]
        fn a_range_lies_within_its_file(text in "bytes=[0-9]{0,3}-?[0-9,-]{0,21}", size in 0..500_u64) {
            prop_assert!(read_range(&text, size).is_none_or(|it| it.is_empty() || it.end <= size));
        }
    }
}
