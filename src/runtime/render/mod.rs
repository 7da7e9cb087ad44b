//! Works out a page: its substitutions, includes and fences.

pub(super) mod annotations;
mod button;
mod embed;
pub(super) mod figure;
pub(super) mod memory;
pub(super) mod page;
mod present;
pub(super) mod substitute;
mod waiting;

use std::ops::Range;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;

use self::annotations::Annotation;
use self::memory::PageMemory;
use super::peek::Reader;
use super::scope::{Expansion, RequestState, Scope};
use super::{Level, Page, Runtime, Viewer};
use crate::budget::Claim;
use crate::error::{Error, Result};
use crate::middleware::code_block;
use crate::node::interpolation::Mark;
use crate::node::{Fence, FenceKind, Piece};
use crate::rights::Rights;

/// How many of a page's fences, includes and substitutions are under way at once.
const CONCURRENCY: usize = 64;

/// How a page is to be shown.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct View {
    pub level: Level,
    pub without_metadata: bool,
    /// For a reader without a token, who sees no `config`, template or source, and only the kind
    /// of an error.
    pub is_public: bool,
    /// Whether the page gets [`Annotation`]s, and holds a place for each button.
    pub is_for_browser: bool,
}

impl View {
    pub const PUBLIC: Self = Self {
        level: Level::Rendered,
        without_metadata: true,
        is_public: true,
        is_for_browser: true,
    };

    /// Renders one page as a request of its own.
    pub async fn render(self, runtime: &Runtime, slug: &str, rights: &Rights) -> Result<Page> {
        let mut request = RequestState::new(runtime);
        request.rights = rights;
        let node = runtime.store().node(slug)?;
        let (expansion, mut scope) = (Expansion::default(), request.scope(self.level));
        scope.is_public = self.is_public;
        scope.viewer = self.is_for_browser.then_some(Viewer::Page);
        let reader = Reader::new(&node, &expansion, scope);
        match reader.render_section(None, self).await {
            Ok(page) if self.is_for_browser => {
                let page = page.with_footnotes_at_end();
                Ok((page.holding(expansion.memory.take())).with_logs(request.take_logs()))
            }
            Ok(page) => Ok(page.with_logs(request.take_logs())),
            Err(error) => Err(request.fail(error.in_node(slug))),
        }
    }
}

/// What stands in the place of one piece.
enum Replacement {
    Inline(String),
    Block(String),
    Included(Page),
}

impl<'a> Reader<'a> {
    /// Renders a section or the whole node, unless that is under way already.
    async fn render_section(self, section: Option<&str>, view: View) -> Result<Page> {
        let Self { node, scope, .. } = self;
        let span = section.map_or(Ok(0..node.text().len()), |name| node.section_span(name));
        let span = span.map_err(|error| error.in_node(node.slug()))?;
        let name = format!("{}:{}", node.slug(), section.unwrap_or("content"));
        let step = scope.step(&name)?;
        let trail = Some(&step);
        let inner = Reader::new(node, self.expansion, Scope { trail, ..scope });
        inner.render_span(span, view).await
    }

    /// Fails only if the text is over its limit or gets no memory; any other failure is shown in the page.
    pub fn render_span(self, span: Range<usize>, view: View) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            self.spend(span.len())?;
            let renderer = Renderer { reader: self, view };
            renderer.draw_for(&self.node.text()[span.clone()]).await?;
            let pieces = match view.is_public {
                true => self.node.public_pieces(span)?,
                false if self.scope.is_public => self.node.uncommented_pieces(span),
                false => self.node.pieces(span),
            };
            renderer.render(&pieces).await
        })
    }
}

#[derive(Clone, Copy)]
struct Renderer<'a> {
    reader: Reader<'a>,
    view: View,
}

impl<'a> Renderer<'a> {
    async fn render(self, pieces: &'a [Piece<'a>]) -> Result<Page> {
        let live: Vec<usize> = (0..pieces.len())
            .filter(|at| self.as_text(&pieces[*at]).is_none())
            .collect();
        let mut replacements = futures_util::stream::iter(live)
            .map(|at| self.replace(&pieces[at]))
            .buffered(CONCURRENCY);
        let spend = |bytes| self.reader.spend(bytes);
        let (mut page, node) = (Page::default(), self.reader.node);
        // Finding the tasks parses the whole node, which one without a bracket is spared.
        let has_boxes = self.is_annotated() && !self.view.is_public && node.text().contains('[');
        let tasks = match has_boxes {
            true => node.kept_tasks(),
            false => &[],
        };
        for piece in pieces {
            if let Some(text) = self.as_text(piece) {
                page.push_text(text);
                page.annotate_tasks(tasks, node, text);
                continue;
            }
            // Substituted and included text has been counted where it was read.
            match replacements.next().await {
                Some(Ok(Replacement::Inline(text))) => {
                    self.draw_for(&text).await?;
                    page.push_text(&text);
                }
                Some(Ok(Replacement::Block(text))) => {
                    spend(text.len() + page.indentation_for(&text))?;
                    self.draw_for(&text).await?;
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

    /// Waits for the memory that this markdown needs on its way out.
    async fn draw_for(self, markdown: &str) -> Result<()> {
        let bytes = match self.view.is_for_browser {
            true => PageMemory::for_markdown(markdown),
            false => PageMemory::for_text(markdown),
        };
        self.draw(bytes, Claim::of_call(self.reader.scope.nested))
            .await
    }

    async fn draw(self, bytes: usize, claim: Claim) -> Result<()> {
        let Reader {
            runtime, expansion, ..
        } = self.reader;
        expansion.memory.draw(bytes, claim, runtime.limits()).await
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
                let is_idle = !self.reader.runtime.policy().runs_fences();
                match is_idle && self.reader.scope.is_public {
                    true => Some(""),
                    false => (is_idle || below(Level::Data)).then_some(written),
                }
            }
            Piece::Fence { fence, written } => {
                (below(Level::Substituted) || !self.has_substitutions(fence)).then_some(written)
            }
        }
    }

    fn has_substitutions(self, fence: &Fence) -> bool {
        let is_data = matches!(fence.kind, FenceKind::Data);
        fence.body.contains("${")
            && (fence.substitutes_text() || (is_data && self.reader.node.data(fence).is_ok()))
    }

    fn replace(self, piece: &'a Piece<'a>) -> BoxFuture<'a, Result<Replacement>> {
        Box::pin(async move {
            match piece {
                Piece::Mark { mark, line, .. } => {
                    let replacement = self.follow(mark).await;
                    replacement.map_err(|error| error.at(self.reader.node.slug(), *line))
                }
                Piece::Fence { fence, .. } if fence.runnable => self.run(fence).await,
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
                let value = self.reader.look_up(address);
                Replacement::Inline(value.await?.to_text().into_owned())
            }
            Mark::Include { target } => {
                let (slug, section) = self.reader.runtime.store().split_include(target);
                Replacement::Included(self.include(slug, section).await?)
            }
            Mark::Escape { .. } | Mark::Env(_) => Replacement::Inline(String::new()),
        })
    }

    async fn include(self, slug: &str, section: Option<&str>) -> Result<Page> {
        self.reader.note_looking_further();
        let node = self.reader.runtime.store().node(slug)?;
        let included = Reader::new(&node, self.reader.expansion, self.reader.descend().await?);
        let view = View {
            without_metadata: true,
            ..self.view
        };
        let included = included.seeing(None);
        let page = included.render_section(section, view).await?;
        if !self.is_annotated() {
            return Ok(page);
        }
        let of_node =
            |page: Page| page.between(Annotation::Include(slug.to_owned()), Annotation::IncludeEnd);
        let mut page = of_node(page);
        if let Some(span) = section.and_then(|name| node.section_span(name).ok())
            && node.text()[span.clone()].contains("[^")
        {
            for span in node.kept_anchors().footnotes_outside(&span) {
                page.add_footnote(of_node(included.render_span(span, view).await?));
            }
        }
        Ok(page)
    }

    fn is_annotated(self) -> bool {
        self.view.is_for_browser
    }

    async fn run(self, fence: &Fence) -> Result<Replacement> {
        let mut reader = self.reader;
        reader.scope.direct = false;
        if self.is_annotated() {
            if let Some(annotation) = Box::pin(reader.in_place_of(fence, self.view)).await? {
                return Ok(Replacement::Included(Page::place_for(annotation)));
            }
        } else if let Some(words) = &fence.button {
            return Ok(Replacement::Block(format!("\\[{words}\\]")));
        }
        let outcome = reader.outcome_of(fence).await;
        if let (true, Err(error)) = (self.is_annotated(), &outcome)
            && let Some(page) = reader.in_place_of_failure(fence, error, self.view)
        {
            return Ok(Replacement::Included(page));
        }
        let outcome = outcome?;
        // The page keeps the result to its end. It is made already, so waiting would save nothing.
        self.draw(outcome.footprint(), Claim::Urgent).await?;
        if self.view.level == Level::Data {
            let data = outcome.output.clone().into_value()?;
            return Ok(Replacement::Block(code_block("json", &format!("{data:#}"))));
        }
        if self.is_annotated()
            && let Some(figure) = reader.scope.figure_of(&outcome)?
        {
            reader.spend(figure.footprint())?;
            self.draw(PageMemory::for_figure(&figure), Claim::Urgent)
                .await?;
            return Ok(Replacement::Included(Page::place_for(Annotation::Figure(
                figure.into(),
            ))));
        }
        let markdown = reader.scope.present(&outcome).await?;
        if !self.is_annotated() {
            return Ok(Replacement::Block(markdown));
        }
        reader.spend(markdown.len())?;
        self.draw_for(&markdown).await?;
        Ok(Replacement::Included(outcome.to_page(&markdown)))
    }

    /// A data fence is parsed and written anew, so that a substituted value can't add keys to it.
    async fn substitute_into(self, fence: &Fence) -> Result<String> {
        let (node, substituter) = (self.reader.node, self.reader.substituter(fence.line));
        let body = if matches!(fence.kind, FenceKind::Data) {
            let mut value = node.data(fence)?.value.clone();
            substituter.value(&mut value).await?;
            node.data_rewritten(fence, &value)?
        } else {
            let text = substituter.string(&fence.body, false).await?;
            text.to_text().into_owned()
        };
        Ok(code_block(&fence.type_name, &body))
    }

    fn show_error(self, page: &mut Page, piece: &Piece<'_>, error: Error) {
        let Reader { node, scope, .. } = self.reader;
        let is_block = matches!(piece, Piece::Fence { .. });
        if self.view.is_for_browser
            && let Some(awaited) = error.awaited().filter(|_| error.stops_view())
        {
            return page.push_waiting(awaited, is_block);
        }
        let error = scope.request.mask_error(error.in_node(node.slug()));
        page.push_error(error, is_block, self.view);
    }
}
