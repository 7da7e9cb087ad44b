//! Signing in and out, and the cookie that stands for a key in between.

use std::sync::Arc;

use cookie::{Cookie, CookieBuilder, SameSite};
use hyper::header::{COOKIE, LOCATION, ORIGIN, SET_COOKIE};
use hyper::http::request::Parts;
use hyper::http::uri::PathAndQuery;
use hyper::{Method, StatusCode};

use super::audience::Audience;
use super::html::{Document, Text};
use crate::error::{ErrorKind, Result};
use crate::rights::Rights;
use crate::server::access::AccessHeaders;
use crate::server::keys::Key;
use crate::server::request::{Request, lenient_pairs, malformed};
use crate::server::response::{self, Response, with_header};
use crate::server::sessions::LIFETIME_DAYS;
use crate::server::{Server, base_path};

/// The cookie's name goes on with the server's port, since a browser shares cookies between all
/// the ports of a host.
const COOKIE_PREFIX: &str = "moonfence-key-";

/// Whether a header holds the cookie of this server, or of another on the same host.
pub(in crate::server) fn mentions_cookie(header: &[u8]) -> bool {
    memchr::memmem::find(header, COOKIE_PREFIX.as_bytes()).is_some()
}

impl Server {
    pub(in crate::server) async fn sign_in(&self, request: &Request<'_>) -> Result<Response> {
        let fields = lenient_pairs(&String::from_utf8_lossy(&request.body));
        let field = |name: &str| fields.iter().find(|it| it.0 == name).map(|it| it.1.trim());
        let next = field("next").filter(|it| is_local(it)).unwrap_or("/");
        let token = field("token").ok_or_else(|| malformed("the form needs a `token`"))?;
        let Some(key) = self.keys.by_token(token.as_bytes()) else {
            let problem = r#"<p class="problem" role="alert">That is no key of this server.</p>"#;
            return Ok(form(next, problem));
        };
        let (session, lifetime) = (
            key.sessions.start(),
            cookie::time::Duration::days(LIFETIME_DAYS),
        );
        let cookie = self.cookie(&session, request).max_age(lifetime);
        Ok(redirect(next, cookie))
    }

    pub(in crate::server) async fn sign_out(&self, request: &Request<'_>) -> Result<Response> {
        if let Some((key, start)) = self.session_of(request.head) {
            self.sign_outs.add(key.name(), start, &self.runtime).await;
        }
        Ok(redirect("/", self.cookie("", request).removal()))
    }

    /// The key that a request's cookie stands for, and the start of that session.
    pub(in crate::server) fn session_of(&self, head: &Parts) -> Option<(Arc<Key>, i64)> {
        let name = self.cookie_name();
        head.headers.get_all(COOKIE).iter().find_map(|line| {
            let cookies = Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()));
            let own = cookies.flatten().filter(|cookie| cookie.name() == name);
            let mut sessions = own.filter_map(|cookie| self.keys.by_cookie(cookie.value()));
            sessions.find(|(key, start)| !self.sign_outs.has_ended(key.name(), *start))
        })
    }

    /// What a browser is shown in place of a page that needs a key.
    pub(super) fn sign_in_page(&self, head: &Parts) -> Response {
        let asked = head.uri.path_and_query().map(PathAndQuery::as_str);
        let next = asked.filter(|it| head.method == Method::GET && is_local(it));
        let next = next.unwrap_or("/");
        // The cookie didn't count if a link on another site led here, but it will for this link.
        let note = match AccessHeaders::of(head).is_from_other_origin(self.port) {
            true => format!(
                r#"<p>Signed in already? <a href="{}">Go on to the page</a>.</p>"#,
                Text(&base_path::public(next))
            ),
            false => String::new(),
        };
        form(next, &note)
    }

    fn cookie_name(&self) -> String {
        format!("{COOKIE_PREFIX}{}", self.port)
    }

    fn cookie<'a>(&self, value: &'a str, request: &Request<'_>) -> CookieBuilder<'a> {
        // Behind a proxy, only the browser knows that it speaks HTTPS.
        let origin = request.header(ORIGIN).unwrap_or_default();
        Cookie::build((self.cookie_name(), value))
            .path(base_path::public("/"))
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(self.tls.is_some() || origin.starts_with("https://"))
    }
}

/// Whether a browser would stay on this server. To one, `//host` and `/\host` name another.
fn is_local(target: &str) -> bool {
    let rest = target.strip_prefix('/');
    rest.is_some_and(|rest| !rest.starts_with(['/', '\\'])) && !target.contains(char::is_control)
}

fn redirect(target: &str, cookie: CookieBuilder<'_>) -> Response {
    let response = with_header(
        response::empty(StatusCode::SEE_OTHER),
        LOCATION,
        &base_path::public(target),
    );
    with_header(response, SET_COOKIE, &cookie.to_string())
}

/// `note` is HTML.
fn form(next: &str, note: &str) -> Response {
    let main = format!(
        r#"<article><h1>Sign in</h1>{note}<form id="sign-in" class="panel" method="post" action="{base}/api/sign-in"><input type="hidden" name="next" value="{next}"><label><span class="name">Token</span><input type="password" name="token" autocomplete="current-password" required autofocus></label><button type="submit">Sign in</button></form></article>"#,
        base = base_path::get(),
        next = Text(next),
    );
    let document = Document::new("Sign in", Audience::Public, &Rights::NONE, main);
    let response = response::as_failure(document.into_response(), ErrorKind::Unauthorized);
    response::without_password_prompt(response)
}
