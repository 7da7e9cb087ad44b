//! The one check of a request's rights, against what its entry in the route table needs.

use hyper::http::request::Parts;

use super::Server;
use super::access::AccessHeaders;
use super::browser::Audience;
use super::dispatch::no_route;
use super::request::decode;
use super::routes::{Access, Route, Subject};
use crate::error::{Error, ErrorKind, Result};
use crate::node::{Metadata, attachment_type};
use crate::rights::{Right, Rights, no_such_node};
use crate::runtime::{Matched, entry_of, slug_of_fence};

impl Server {
    /// Sets `rights` to those of the request's key, and counts the request against its rate.
    /// Refuses one that a page of another site or, without a token, a proxy has sent.
    pub(super) fn identify(&self, route: &Route, head: &Parts, rights: &mut Rights) -> Result<()> {
        if route.access == Access::Webhook {
            return Ok(());
        }
        let headers = AccessHeaders::of(head);
        if !self.keys.are_set() {
            if !route.is_probe {
                headers.check_not_proxied()?;
            }
            headers.check_host()?;
        }
        if route.is_same_origin && (route.is_page || !headers.is_admitted_by(&self.cors)) {
            headers.check_origin(self.port)?;
        }
        if !self.keys.are_set() {
            *rights = Rights::ALL;
        } else if route.access != Access::Anyone {
            // A browser sends a cookie or a remembered password whichever page is asking.
            let key = match headers.is_from_other_origin(self.port) {
                true => (headers.bearer_token()).and_then(|token| self.keys.by_token(token)),
                false => (headers.authorization)
                    .and_then(|header| self.keys.by_authorization(header.as_bytes()))
                    .or_else(|| Some(self.session_of(head)?.0)),
            };
            if let Some(key) = key {
                *rights = key.rights.clone();
                key.count_request()?;
            }
        }
        Ok(())
    }

    /// Whether the rights are enough for the route. `name` is its path's parameter, still
    /// percent-encoded. The request's body has not been read yet.
    pub(super) fn authorize(
        &self,
        (route, name): (&Route, &str),
        matched: Option<&Matched>,
        head: &Parts,
        rights: &Rights,
    ) -> Result<()> {
        let require = |is_allowed: bool, lacked: std::fmt::Arguments<'_>| match is_allowed {
            true => Ok(()),
            false => Err(rights.refusal(lacked)),
        };
        match route.access {
            Access::Webhook if matched.is_some() || self.is_webhook(name) => Ok(()),
            Access::Webhook => Err(ErrorKind::NotFound.because("there is no such webhook")),
            Access::Anyone => Ok(()),
            _ if rights.is_admin() => Ok(()),
            Access::Page => self.authorize_page(name, rights),
            _ if rights.is_stranger() => Err(rights.refusal("a token")),
            Access::Admin => Err(rights.refusal("the right `admin`")),
            Access::AnyKey => Ok(()),
            Access::SomeNode(right) => {
                require(rights.may_some(right), format_args!("the right `{right}`"))
            }
            Access::Node(any_of, subject) => {
                self.authorize_node(any_of, subject, &decode(name)?, rights)
            }
            Access::Buttons => {
                let slug = &decode(name)?;
                let audience = Audience::of(rights, slug, &self.runtime);
                match rights.is_call_token() || audience.is_some_and(|it| it != Audience::Public) {
                    true => Ok(()),
                    false => Err(rights.refusal_of(Right::View, slug)),
                }
            }
            Access::OwnRoute => {
                let slugs = || matched.into_iter().flat_map(Matched::slugs);
                if slugs().any(|slug| rights.may(Right::Call, slug)) {
                    return Ok(());
                }
                Err(match slugs().find(|slug| rights.knows(slug)) {
                    Some(slug) => rights.refusal_of(Right::Call, slug),
                    None => no_route(head),
                })
            }
        }
    }

    fn authorize_node(
        &self,
        any_of: &[Right],
        subject: Subject,
        name: &str,
        rights: &Rights,
    ) -> Result<()> {
        let slug = match subject {
            Subject::Slug => name,
            Subject::Target => return self.authorize_call(name, rights),
            Subject::Fence => slug_of_fence(name).unwrap_or(name),
        };
        match any_of.iter().any(|right| rights.may(*right, slug)) {
            true => Ok(()),
            false => Err(rights.refusal_of(any_of[0], slug)),
        }
    }

    /// Checks a call of `slug` or `slug:section`. A suite may change anything, so only an admin
    /// calls one, by whatever name.
    pub(super) fn authorize_call(&self, target: &str, rights: &Rights) -> Result<()> {
        let store = self.runtime.store();
        let (slug, section) = store.split_address_for(target, rights);
        rights.check(Right::Call, slug)?;
        if rights.is_admin() || !target.contains(':') {
            return Ok(());
        }
        let node = store.node(slug)?;
        if store.split_address(target).0 != slug {
            // The call would reach a hidden node, so it fails as it would without that one.
            let absent = entry_of(&node, section).map_err(|error| error.in_node(slug));
            return absent.and(Err(no_such_node(target)));
        }
        let is_test = !section.is_empty()
            && entry_of(&node, section).is_ok_and(|fence| {
                node.section_at(fence.line) == Some("test")
                    || (node.section_span("test")).is_ok_and(|it| it.contains(&fence.span.start))
            });
        match is_test {
            true => Err(rights.refusal("the right `admin`, which running a `test` needs")),
            false => Ok(()),
        }
    }

    /// Whether a file may be had depends on the page that links to it, so its handler decides.
    fn authorize_page(&self, encoded_slug: &str, rights: &Rights) -> Result<()> {
        let slug = &decode(encoded_slug).unwrap_or_default();
        let is_allowed = rights.may(Right::View, slug)
            || self.is_open(slug, "public", |it| it.public)
            || (rights.may(Right::Call, slug)
                && self.is_open(slug, "call_page", |it| it.call_page))
            || attachment_type(slug).is_some();
        match is_allowed {
            true => Ok(()),
            false => Err(rights.refusal_of(Right::View, slug)),
        }
    }

    fn is_webhook(&self, encoded_slug: &str) -> bool {
        decode(encoded_slug).is_ok_and(|slug| self.is_open(&slug, "webhook", |it| it.webhook))
    }

    /// Whether a metadata key opens a node to strangers. To them, a node that is closed, one that
    /// is broken and one that is absent look the same.
    fn is_open(&self, slug: &str, key: &str, is_on: fn(&Metadata) -> bool) -> bool {
        let opens = || {
            let node = self.runtime.store().find(slug)?;
            node.map_or(Ok(false), |node| Ok(is_on(node.metadata()?)))
        };
        // With a colon, a call may go to a section of another node.
        self.runtime.store().split_address(slug).0 == slug
            && opens().unwrap_or_else(|error: Error| {
                if self.runtime.store().exists(slug) {
                    let error = error.to_string();
                    tracing::warn!(error, "can't tell whether `{key}` is set");
                }
                false
            })
    }
}
