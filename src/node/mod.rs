//! A node's text as sections, fences and byte spans. Nothing here reads or writes a file.

mod address;
mod anchors;
mod attachments;
mod blocking;
mod blocks;
pub(crate) mod code;
mod data;
mod dialect;
mod edit;
mod exposure;
mod extensions;
mod fence;
mod info;
pub(crate) mod interpolation;
mod links;
mod listing;
mod lookup;
mod metadata;
mod module;
mod names;
mod outline;
mod overrides;
mod parameters;
mod paths;
mod pieces;
mod references;
mod relink;
mod rereading;
pub(crate) mod route;
pub(crate) mod running;
mod schema;
mod section;
mod spelling;
mod structure;
mod tags;
mod targets;
#[cfg(test)]
mod tests;
pub(crate) mod topics;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) use address::{Address, Path, check_slug, split_address, split_target};
pub(crate) use anchors::{Anchors, HeadingIds, heading_id, marked_blocks};
pub(crate) use attachments::attachment_type;
pub(crate) use blocking::lock_if_large;
pub(crate) use data::Template;
pub(crate) use dialect::{Body, Dialect, Dialects, Request};
pub(crate) use edit::Patch;
pub(crate) use edit::{Edit, Edited, Operation};
pub(crate) use extensions::table_repairs;
pub(crate) use fence::{Fence, FenceKind};
pub(crate) use links::{Link, Links, local_path};
pub(crate) use listing::{Listing, is_done};
pub(crate) use lookup::Place;
pub(crate) use metadata::Metadata;
pub(crate) use module::Module;
pub(crate) use outline::Task;
pub(crate) use overrides::Override;
pub(crate) use parameters::Parameter;
pub(crate) use pieces::Piece;
pub(crate) use references::{Direction, Reference, Style};
pub(crate) use relink::{Renaming, Spellings, lines_quoting};
pub(crate) use spelling::{lower_case, split_id};
pub(crate) use tags::{split_tags, tag_at};
pub(crate) use targets::{ENDINGS, LinkTargets, is_conflict_copy, name_key, relative_to, stem_of};

use crate::error::Result;
use crate::formats::encoding::{self, Encoding};
use crate::limits::{Bounds, Limits};
use extensions::Masks;
use section::{Name, Section};

/// One markdown file, parsed. Its YAML and JSON are parsed when first read, so a broken fence
/// fails only its own readers.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    slug: String,
    text: String,
    encoding: Encoding,
    bounds: Bounds,
    dialects: Dialects,
    line_starts: Vec<usize>,
    front_matter: Option<FrontMatter>,
    /// In document order. The first has no heading and holds the whole body.
    sections: Vec<Section>,
    fences: Vec<Fence>,
    /// Every section name and label, sorted by name and then by position.
    names: Vec<Name>,
    /// Whether one of them has a dot, and so takes several steps of a path.
    has_dotted_names: bool,
    /// Fences, indented code, code spans and `%%` comments, in order: what is never substituted into.
    code: Vec<Range<usize>>,
    masks: Masks,
    comments: OnceLock<Vec<Range<usize>>>,
    title: Option<String>,
    metadata_fence: Option<usize>,
    metadata: OnceLock<Result<Arc<Metadata>>>,
    /// The two fences that every call looks up, by their place in `fences`.
    fetch_fence: OnceLock<Option<usize>>,
    config_fence: OnceLock<Result<Option<usize>>>,
    overridden: Option<Box<overrides::Overridden>>,
    /// A hash of all that is live, by which a poke that changes code is known.
    fingerprint: OnceLock<u64>,
}

#[derive(Debug, Clone)]
struct FrontMatter {
    /// The lines between the two rules.
    lines: Range<usize>,
    is_toml: bool,
    /// Where the body starts.
    end: usize,
}

impl Node {
    /// Parses a file. Only its encoding can make this fail.
    pub(crate) fn parse(
        slug: &str,
        bytes: &[u8],
        limits: &Limits,
        dialects: Dialects,
    ) -> Result<Self> {
        let bounds = Bounds::from(limits);
        let parse = || {
            let (text, encoding) = encoding::decode(bytes).map_err(|error| error.in_node(slug))?;
            Ok(Self::from_text(slug, text, encoding, bounds, dialects))
        };
        let size = bytes.len();
        blocking::in_place(size, || blocking::within_budget(size, bounds.budget, parse))
    }

    /// About how many bytes of memory it holds, with the data that has been read so far.
    pub(crate) fn footprint(&self) -> usize {
        let of_fence = |fence: &Fence| {
            let parsed = fence.parsed.get().and_then(|it| it.as_ref().ok());
            fence.body.len() + parsed.map_or(0, |it| it.footprint)
        };
        let contents = self.sections.iter().filter_map(|it| it.contents.get());
        self.text.len()
            + contents.map(|it| it.footprint()).sum::<usize>()
            + size_of_val(&self.line_starts[..])
            + size_of_val(&self.sections[..])
            + size_of_val(&self.names[..])
            + self.fences.iter().map(of_fence).sum::<usize>()
    }

    /// The file's bytes, in the encoding and with the line ends that it came with.
    pub(crate) fn bytes(&self) -> Cow<'_, [u8]> {
        self.encoding.encode(&self.text)
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.bytes().into_owned()
    }

    pub(crate) fn slug(&self) -> &str {
        &self.slug
    }

    /// The whole document, with LF line ends and no BOM. Every span counts in this text.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The line, from 1, that holds this byte.
    pub(crate) fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The text of the first heading, if it is of level one.
    pub(crate) fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub(crate) fn fences(&self) -> &[Fence] {
        &self.fences
    }

    /// Whether no fence runs, so that what looks like code or data may be only an example.
    pub(crate) fn is_note(&self) -> bool {
        !self.fences.iter().any(|fence| fence.runnable)
    }

    /// Whether the file holds nothing, as after a save that failed.
    pub(crate) fn is_blank(&self) -> bool {
        is_blank(&self.text)
    }

    /// The document after its front matter.
    pub(crate) fn body(&self) -> Range<usize> {
        self.front_matter.as_ref().map_or(0, |front| front.end)..self.text.len()
    }

    /// The index of the fence that opens on this line.
    pub(crate) fn fence_on(&self, line: usize) -> usize {
        self.fences.partition_point(|fence| fence.line < line)
    }

    /// Where a line starts, or the end of the text if there is no such line.
    fn start_of_line(&self, line: usize) -> usize {
        let start = self.line_starts.get(line - 1);
        start.copied().unwrap_or(self.text.len())
    }
}

/// A crash can leave a file full of zero bytes.
pub(crate) fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '\0')
}
