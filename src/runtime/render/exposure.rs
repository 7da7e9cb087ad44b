//! A page for strangers: its prose and results, without what the node is made of.
//!
//! The workings are left out of the source, not cut from the rendered text, where a result that
//! opens a fence or a heading could move them out of the knife's way.

use std::ops::Range;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use pulldown_cmark::{Event, Parser, Tag};

use crate::error::{ErrorKind, Result};
use crate::folder::NodeRef;
use crate::node::{Fence, FenceKind, Node, Piece};
use crate::runtime::scope::{Expansion, Scope, Session};
use crate::runtime::{Level, Page, Runtime, View};

const VIEW: View = View {
    level: Level::Rendered,
    without_metadata: true,
    without_details: true,
};

/// How many of a page's stretches and includes are under way at once.
const CONCURRENCY: usize = 16;

enum Part {
    /// Holds no include, whose workings would be shown.
    Stretch(Range<usize>),
    Include {
        slug: String,
        section: Option<String>,
    },
}

impl Runtime {
    /// Leaves out the metadata and the other workings, those of included nodes too.
    pub(crate) async fn public_page(&self, slug: &str) -> Result<Page> {
        let session = Session::new(self);
        let (node, expansion) = (self.node(slug)?, Expansion::default());
        let page = self.show(&node, None, &expansion, session.scope(VIEW.level));
        page.await
            .map_err(|error| session.fail(error.in_node(slug)))
    }

    fn show<'a>(
        &'a self,
        node: &'a NodeRef,
        section: Option<&'a str>,
        expansion: &'a Expansion,
        scope: Scope<'a>,
    ) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            let name = format!("{}:{}", node.slug(), section.unwrap_or("content"));
            let step = scope.step(&name)?;
            let scope = Scope {
                trail: Some(&step),
                ..scope
            };
            let span = section.map_or(Ok(node.body()), |name| node.section_span(name))?;
            let parts = parts_of(node, span)?;
            let mut shown = futures_util::stream::iter(0..parts.len())
                .map(|at| self.show_part(node, &parts[at], expansion, scope))
                .buffered(CONCURRENCY);
            let mut page = Page::default();
            for part in &parts {
                match (part, shown.next().await) {
                    (Part::Stretch(span), Some(stretch)) => {
                        page.push_text(stretch?.text());
                        if node.text()[span.clone()].trim_end().ends_with(['`', '~']) {
                            page.push_text("\n");
                        }
                    }
                    (_, Some(Ok(included))) => {
                        let indentation = page.indentation_for(included.text());
                        expansion.spend(indentation, self.limits().output_size)?;
                        page.push_page(included);
                    }
                    (_, Some(Err(error))) => page.push_error(error, false, true),
                    (_, None) => break,
                }
            }
            Ok(page)
        })
    }

    async fn show_part(
        &self,
        node: &NodeRef,
        part: &Part,
        expansion: &Expansion,
        scope: Scope<'_>,
    ) -> Result<Page> {
        match part {
            Part::Stretch(span) => {
                self.render_span(node, span.clone(), VIEW, expansion, scope)
                    .await
            }
            Part::Include { slug, section } => {
                let node = self.node(if slug.is_empty() { node.slug() } else { slug })?;
                let scope = self.descend(expansion, scope).await?;
                self.show(&node, section.as_deref(), expansion, scope).await
            }
        }
    }
}

fn parts_of(node: &Node, span: Range<usize>) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut start = span.start;
    let the_end = span.end..span.end;
    for hidden in workings(node)?.into_iter().chain([the_end]) {
        let end = hidden.start.min(span.end);
        if start < end {
            split_at_includes(node, start..end, &mut parts);
        }
        start = start.max(hidden.end);
    }
    Ok(parts)
}

fn split_at_includes(node: &Node, span: Range<usize>, parts: &mut Vec<Part>) {
    let (mut start, mut at) = (span.start, span.start);
    for piece in node.pieces(span.clone()) {
        let end = at + written(&piece).len();
        if let Piece::Include { slug, section, .. } = piece {
            parts.extend([Part::Stretch(start..at), Part::Include { slug, section }]);
            start = end;
        }
        at = end;
    }
    parts.push(Part::Stretch(start..span.end));
}

fn written<'a>(piece: &Piece<'a>) -> &'a str {
    match *piece {
        Piece::Text(written)
        | Piece::Metadata(written)
        | Piece::Escaped { written, .. }
        | Piece::Substitution { written, .. }
        | Piece::Include { written, .. }
        | Piece::Fence { written, .. } => written,
    }
}

/// The spans to leave out, in order. With two `config` sections there is no page.
fn workings(node: &Node) -> Result<Vec<Range<usize>>> {
    let fetch = node.section_span("fetch").unwrap_or_default();
    let suite = node.entry("test").ok().map(|fence| fence.line);
    let is_working = |fence: &&Fence| match fence.kind {
        FenceKind::Template => true,
        FenceKind::Data => node
            .data(fence)
            .map_or(true, |it| it.value.get("slots").is_some()),
        _ if fence.runnable => suite == Some(fence.line),
        // What is switched off would show its source. Code elsewhere is a sample for the reader.
        FenceKind::Code | FenceKind::Other => fetch.contains(&fence.span.start),
        FenceKind::Call { .. } | FenceKind::Request => true,
    };
    let fences = node.fences().iter().filter(is_working);
    let mut spans: Vec<_> = fences.map(|fence| fence.span.clone()).collect();
    for name in ["config", "template"] {
        match node.section_span(name) {
            // The node is merely titled so.
            Ok(_) if name == "template" && node.template().is_none() => {}
            Ok(span) => spans.push(span),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    spans.extend(comments(node));
    spans.sort_unstable_by_key(|span| span.start);
    Ok(spans)
}

/// HTML comments: other viewers hide them, so their authors take them to be private.
fn comments(node: &Node) -> Vec<Range<usize>> {
    const OPENING: &str = "<!--";
    const CLOSING: &str = "-->";
    let offset = node.body().start;
    let (text, mut spans) = (&node.text()[node.body()], Vec::new());
    if !text.contains(OPENING) {
        return spans;
    }
    for (event, html) in Parser::new(text).into_offset_iter() {
        if !matches!(event, Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock)) {
            continue;
        }
        let mut at = html.start;
        while let Some(start) = text[at..html.end].find(OPENING).map(|found| at + found) {
            let length = text[start..html.end].find(CLOSING);
            at = length.map_or(html.end, |length| start + length + CLOSING.len());
            spans.push(offset + start..offset + at);
        }
    }
    spans
}
