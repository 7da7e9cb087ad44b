//! Works out a page: its substitutions, includes and fences.

mod exposure;
pub(super) mod page;
pub(super) mod present;
pub(super) mod substitute;

use std::ops::Range;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;

use super::scope::{Expansion, Scope, Session};
use super::{Level, Page, Runtime};
use crate::error::{Error, Result};
use crate::folder::NodeRef;
use crate::middleware::code_block;
use crate::node::interpolation::Mark;
use crate::node::{Fence, FenceKind, Piece};

/// How many of a page's fences, includes and substitutions are under way at once.
const CONCURRENCY: usize = 64;

/// How a page is to be shown.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct View {
    pub level: Level,
    pub without_metadata: bool,
    /// A reader without a token sees no workings, and of a failure only its kind.
    pub is_public: bool,
}

impl View {
    pub const PUBLIC: Self = Self {
        level: Level::Rendered,
        without_metadata: true,
        is_public: true,
    };
}

/// What stands in the place of one piece.
enum Replacement {
    Inline(String),
    Block(String),
    Included(Page),
}

impl Runtime {
    /// Renders one page as a request of its own.
    pub(crate) async fn render_page(&self, slug: &str, view: View) -> Result<Page> {
        let session = Session::new(self);
        let node = self.node(slug)?;
        let (expansion, scope) = (Expansion::default(), session.scope(view.level));
        match self
            .render_section(&node, None, view, &expansion, scope)
            .await
        {
            Ok(page) => Ok(page.with_logs(session.take_logs())),
            Err(error) => Err(session.fail(error.in_node(slug))),
        }
    }

    /// Renders a section or the whole node, unless that is under way already.
    async fn render_section(
        &self,
        node: &NodeRef,
        section: Option<&str>,
        view: View,
        expansion: &Expansion,
        scope: Scope<'_>,
    ) -> Result<Page> {
        let span = section.map_or(Ok(0..node.text().len()), |name| node.section_span(name));
        let span = span.map_err(|error| error.in_node(node.slug()))?;
        let name = format!("{}:{}", node.slug(), section.unwrap_or("content"));
        let step = scope.step(&name)?;
        let scope = Scope {
            trail: Some(&step),
            ..scope
        };
        self.render_span(node, span, view, expansion, scope).await
    }

    /// Fails only if the text is over its limit; any other failure is shown in the page.
    pub(super) fn render_span<'a>(
        &'a self,
        node: &'a NodeRef,
        span: Range<usize>,
        view: View,
        expansion: &'a Expansion,
        scope: Scope<'a>,
    ) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            let renderer = Renderer {
                runtime: self,
                node,
                view,
                expansion,
                scope,
            };
            expansion.spend(span.len(), self.limits().output_size)?;
            let pieces = match view.is_public {
                true => exposure::public_pieces(node, span)?,
                false => node.pieces(span),
            };
            renderer.render(&pieces).await
        })
    }
}

#[derive(Clone, Copy)]
struct Renderer<'a> {
    runtime: &'a Runtime,
    node: &'a NodeRef,
    view: View,
    expansion: &'a Expansion,
    scope: Scope<'a>,
}

impl<'a> Renderer<'a> {
    async fn render(self, pieces: &'a [Piece<'a>]) -> Result<Page> {
        let live: Vec<usize> = (0..pieces.len())
            .filter(|at| self.as_text(&pieces[*at]).is_none())
            .collect();
        let mut replacements = futures_util::stream::iter(live)
            .map(|at| self.replace(&pieces[at]))
            .buffered(CONCURRENCY);
        let limit = self.runtime.limits().output_size;
        let spend = |bytes| self.expansion.spend(bytes, limit);
        let mut page = Page::default();
        for piece in pieces {
            if let Some(text) = self.as_text(piece) {
                page.push_text(text);
                continue;
            }
            // Substituted and included text has been counted where it was read.
            match replacements.next().await {
                Some(Ok(Replacement::Inline(text))) => page.push_text(&text),
                Some(Ok(Replacement::Block(text))) => {
                    spend(text.len() + page.indentation_for(&text))?;
                    page.push_block(&text);
                }
                Some(Ok(Replacement::Included(included))) => {
                    spend(page.indentation_for(included.text()))?;
                    page.push_page(included);
                }
                Some(Err(error)) => {
                    let before = page.text().len();
                    self.show_error(&mut page, piece, error);
                    spend(page.text().len().saturating_sub(before))?;
                }
                None => break,
            }
        }
        Ok(page)
    }

    /// The text of a piece that needs no work at this level.
    fn as_text(self, piece: &Piece<'a>) -> Option<&'a str> {
        let below = |level| self.view.level < level;
        match *piece {
            Piece::Text(text) => Some(text),
            Piece::Metadata(text) => Some(if self.view.without_metadata { "" } else { text }),
            Piece::Mark {
                ref mark, written, ..
            } => match mark {
                _ if below(Level::Substituted) => Some(written),
                Mark::Include { .. } | Mark::Escape { include: true }
                    if below(Level::Interpolated) =>
                {
                    Some(written)
                }
                Mark::Escape { .. } | Mark::Env(_) => Some(piece.unescaped()),
                Mark::Address(_) | Mark::Include { .. } => None,
            },
            Piece::Fence { fence, written } if fence.runnable => {
                below(Level::Data).then_some(written)
            }
            Piece::Fence { fence, written } => {
                (below(Level::Substituted) || !self.has_substitutions(fence)).then_some(written)
            }
        }
    }

    fn has_substitutions(self, fence: &Fence) -> bool {
        let is_data = matches!(fence.kind, FenceKind::Data);
        fence.body.contains("${")
            && (fence.substitutes_text() || (is_data && self.node.data(fence).is_ok()))
    }

    fn replace(self, piece: &'a Piece<'a>) -> BoxFuture<'a, Result<Replacement>> {
        Box::pin(async move {
            match piece {
                Piece::Mark { mark, line, .. } => {
                    let replacement = self.follow(mark).await;
                    replacement.map_err(|error| error.at(self.node.slug(), *line))
                }
                Piece::Fence { fence, .. } if fence.runnable => {
                    self.run(fence).await.map(Replacement::Block)
                }
                Piece::Fence { fence, .. } => {
                    self.substitute_into(fence).await.map(Replacement::Block)
                }
                _ => Ok(Replacement::Inline(String::new())),
            }
        })
    }

    async fn follow(self, mark: &Mark<'_>) -> Result<Replacement> {
        Ok(match mark {
            Mark::Address(address) => {
                let value = (self.runtime).look_up(self.node, address, self.expansion, self.scope);
                Replacement::Inline(value.await?.to_text().into_owned())
            }
            Mark::Include { slug, section } => {
                Replacement::Included(self.include(slug, *section).await?)
            }
            Mark::Escape { .. } | Mark::Env(_) => Replacement::Inline(String::new()),
        })
    }

    async fn include(self, slug: &str, section: Option<&str>) -> Result<Page> {
        let (runtime, expansion) = (self.runtime, self.expansion);
        let node = runtime.node(slug)?;
        let scope = Scope {
            registers: None,
            ..runtime.descend(expansion, self.scope).await?
        };
        let view = View {
            without_metadata: true,
            ..self.view
        };
        runtime
            .render_section(&node, section, view, expansion, scope)
            .await
    }

    async fn run(self, fence: &Fence) -> Result<String> {
        let scope = Scope {
            direct: false,
            ..self.scope
        };
        let outcome = self
            .runtime
            .outcome_of(self.node, fence, self.expansion, scope)
            .await?;
        if self.view.level == Level::Data {
            let data = outcome.output.clone().into_value()?;
            return Ok(code_block("json", &format!("{data:#}")));
        }
        self.runtime.present(&outcome, scope).await
    }

    /// A data fence is rewritten by way of its value, so that what is put in stays one value.
    async fn substitute_into(self, fence: &Fence) -> Result<String> {
        let substituter =
            self.runtime
                .substituter(self.node, fence.line, self.expansion, self.scope);
        let body = if matches!(fence.kind, FenceKind::Data) {
            let mut value = self.node.data(fence)?.value.clone();
            substituter.value(&mut value).await?;
            self.node.data_rewritten(fence, &value)?
        } else {
            substituter
                .string(&fence.body, false)
                .await?
                .to_text()
                .into_owned()
        };
        Ok(code_block(&fence.type_name, &body))
    }

    fn show_error(self, page: &mut Page, piece: &Piece<'_>, error: Error) {
        let error = self
            .scope
            .session
            .mask_error(error.in_node(self.node.slug()));
        let is_block = matches!(piece, Piece::Fence { .. });
        page.push_error(error, is_block, self.view.is_public);
    }
}
